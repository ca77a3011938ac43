/* Chooses a Markov chain's order by BIC (Katz, 1981). The sequences are read once, for the windows of the
 * highest order. Each lower order's counts are those with the oldest state summed out. */
#include "engine/core/memory.h"
#include "engine/core/small_string.h"
#include "engine/data/radix_sort.h"
#include "engine/sequence/windows.h"
#include "kernels/data/elementary.h"

/* Throughout, a window is a kl_keyed_row whose `row` is its count. Its key's last digit is the next state,
 * and the others are the context. */

static double log_likelihood_of(const kl_keyed_rows *windows, uint64_t states)
{
    const kl_keyed_row *each = windows->rows;
    double sum = 0;
    for (int64_t first = 0, end = 0; first < windows->count; first = end) {
        const uint64_t context = each[first].key - each[first].key % states;
        int64_t seen = 0;
        while (end < windows->count && each[end].key - context < states) seen += each[end++].row;
        for (int64_t i = first; i < end && end - first > 1; i++)
            sum += (double)each[i].row * kl_scaled_log((double)each[i].row / (double)seen, 1, 0);
    }
    return sum;
}

/* Merges the windows whose keys are equal modulo `key_count`. */
static void sum_out_oldest(kl_job *job, kl_keyed_rows *windows, uint64_t key_count)
{
    for (int64_t i = 0; i < windows->count; i++) windows->rows[i].key %= key_count;
    if (kl_radix_sort(job, windows) != KL_OK) return;
    kl_keyed_row *each = windows->rows;
    int64_t last = 0;
    for (int64_t i = 1; i < windows->count; i++) {
        if (each[i].key == each[last].key) each[last].row += each[i].row;
        else each[++last] = each[i];
    }
    windows->count = last + 1;
}

static kl_value *log_likelihoods(kl_job *job, const kl_runs *highest, uint64_t states,
                                 kl_markov_options options)
{
    kl_arena arena = {.job = job};
    kl_keyed_rows windows = {kl_arena_alloc(&arena, highest->length, sizeof *windows.rows),
                             kl_arena_alloc(&arena, highest->length, sizeof *windows.rows), highest->length};
    kl_value *each = kl_vector(job, KL_FLOAT64, options.order_count);
    for (int64_t i = 0; each && i < highest->length; i++)
        windows.rows[i] =
            (kl_keyed_row){(uint64_t)kl_integer_at(highest->keys, i), kl_integer_at(highest->counts, i)};
    for (int64_t i = options.order_count; i-- > 0 && job->status == KL_OK;) {
        const kl_stage outer = kl_begin_stage(job, 1 / (double)(i + 1));
        if (i + 1 < options.order_count)
            sum_out_oldest(job, &windows, kl_possible_windows(states, options.orders[i] + 1));
        if (job->status == KL_OK) ((double *)each->data)[i] = log_likelihood_of(&windows, states);
        kl_end_stage(job, outer);
    }
    kl_arena_free(&arena);
    return each;
}

static kl_value *result_of(kl_job *job, const kl_window_counts *found, uint64_t states,
                           kl_markov_options options)
{
    const int64_t count = options.order_count;
    const bool fits_int64 =
        kl_possible_windows(states, options.orders[count - 1]) * (states - 1) <= INT64_MAX;
    kl_value *fits = log_likelihoods(job, &found->windows, states, options),
             *parameters = kl_vector(job, fits_int64 ? KL_INT64 : KL_UINT64, count),
             *bic = kl_vector(job, KL_FLOAT64, count);
    int64_t best = 0;
    for (int64_t i = 0; bic && i < count; i++) {
        ((uint64_t *)parameters->data)[i] = kl_possible_windows(states, options.orders[i]) * (states - 1);
        ((double *)bic->data)[i] =
            kl_real_at(parameters, i) * kl_scaled_log((double)found->total, 1, 0) - 2 * kl_real_at(fits, i);
        if (kl_real_at(bic, i) < kl_real_at(bic, best)) best = i;
    }
    if (count > 1 && best == count - 1)
        kl_note(job, "the best order is the highest that was tried, so a higher one may be better still");
    kl_value *result = kl_result(job, KL_MARKOV_RESULT);
    kl_add_field(job, result, "order", kl_vector_from(job, KL_INT64, count, options.orders), KL_COLUMN);
    kl_add_field(job, result, "log_likelihood", fits, KL_COLUMN);
    kl_add_field(job, result, "parameters", parameters, KL_COLUMN);
    kl_add_field(job, result, "bic", bic, KL_COLUMN);
    kl_add_field(job, result, "best_order", kl_integer(job, options.orders[best]), 0);
    kl_add_field(job, result, "total", kl_integer(job, found->total), 0);
    return result;
}

static kl_value *score_orders(kl_job *job, const kl_chain *chain, kl_markov_options options)
{
    const int64_t highest = options.orders[options.order_count - 1],
                  most = kl_longest_window(chain->rule.bins) - 1;
    if (highest > most) {
        kl_fail(job, KL_INVALID,
                "a context and its next state are counted in 64 bits, so with %s states the order can be %ld "
                "at most. Give order=0..%ld",
                kl_format_count(chain->rule.bins).text, most, most);
        return NULL;
    }
    kl_window_counts found;
    const kl_stage outer = kl_begin_stage(job, 0.7);
    if (kl_count_windows(job, chain, (kl_window_options){.length = (int)highest + 1}, &found) == KL_OK &&
        found.total == 0)
        kl_fail(job, KL_INVALID,
                highest ? "order %ld needs %ld states in a row, with none missing, and no sequence has them. "
                          "Give a lower order="
                        : "order %ld needs %ld state, and there is none",
                highest, highest + 1);
    kl_end_stage(job, outer);
    kl_value *result = job->status == KL_OK && chain->rule.bins > 0
                           ? result_of(job, &found, chain->rule.bins, options)
                           : NULL;
    kl_window_counts_free(&found);
    return result;
}

kl_status kl_markov(kl_job *job, kl_value *value, kl_markov_options options, kl_value **out)
{
    kl_chain chain;
    kl_value *result = NULL;
    if (kl_chain_of(job, kl_as_sequences(job, value, options.log, 64), &chain) == KL_OK)
        result = score_orders(job, &chain, options);
    kl_chain_free(&chain);
    return kl_deliver(job, result, out);
}
