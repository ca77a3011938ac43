#include "engine/core/operand.h"
#include "engine/core/parallel.h"
#include "engine/core/small_string.h"
#include "engine/core/wording.h"
#include "engine/count/runs.h"
#include "engine/count/tally.h"

typedef struct {
    kl_value *array;
    kl_count_options options;
    kl_range clipped; /* the values that have a slot */
} count_plan;

typedef struct {
    kl_value *values, *counts;
    int64_t total, distinct, outside, missing;
} listing;

static kl_value *result_of(kl_job *job, listing list, const count_plan *plan)
{
    if (plan->options.top) kl_keep_commonest(job, &list.values, &list.counts, plan->options.top);
    kl_value *result = kl_result(job, KL_COUNT_RESULT);
    kl_add_field(job, result, "value", list.values, KL_COLUMN);
    kl_add_field(job, result, "count", list.counts, KL_COLUMN);
    kl_add_field(job, result, "total", kl_integer(job, list.total), 0);
    kl_add_field(job, result, "distinct", kl_integer(job, list.distinct), 0);
    kl_add_field(job, result, "outside", kl_integer(job, list.outside), 0);
    kl_add_field(job, result, "missing", kl_integer(job, list.missing), 0);
    return result;
}

static kl_value *summarise_table(kl_job *job, const uint64_t *table, const void *state)
{
    const count_plan *plan = state;
    kl_range range = plan->options.range;
    int64_t bins = kl_rule_for(plan->clipped).bins;
    listing list = {.outside = (int64_t)table[bins + KL_SLOT_OUTSIDE],
                    .missing = (int64_t)table[bins + KL_SLOT_MISSING]};
    if (plan->array->symbols) list = (listing){.missing = list.outside};
    for (int64_t slot = 0; slot < bins; slot++) {
        list.total += (int64_t)table[slot];
        list.distinct += table[slot] > 0;
    }

    const bool is_cut = plan->options.top && plan->options.top <= list.distinct;
    int64_t length = is_cut ? plan->options.top : range.given ? (int64_t)kl_range_size(range) : list.distinct;
    list.values = kl_value_list(job, plan->array, range, length);
    list.counts = kl_vector(job, KL_INT64, length);
    if (job->status != KL_OK) return result_of(job, list, plan);
    uint64_t *values = list.values->data, *counts = list.counts->data;
    if (is_cut) {
        int64_t *slots = kl_commonest(job, (const int64_t *)table, bins, length);
        for (int64_t i = 0; slots && i < length; i++) {
            values[i] = (uint64_t)plan->clipped.low + (uint64_t)slots[i];
            counts[i] = table[slots[i]];
        }
        kl_free(slots);
    } else if (range.given) {
        for (int64_t i = 0; i < length; i++) values[i] = (uint64_t)range.low + (uint64_t)i;
        memcpy(counts + (plan->clipped.low - range.low), table, (size_t)bins * sizeof *table);
    } else {
        for (int64_t slot = 0; slot < bins; slot++) {
            if (table[slot] == 0) continue;
            *values++ = (uint64_t)range.low + (uint64_t)slot;
            *counts++ = table[slot];
        }
    }
    return result_of(job, list, plan);
}

/* Returns the width of the matrix that tiles cover. An array too thin for whole tiles, or so wide that a band
 * of them is long work, is read as 1024 columns. */
static int64_t width_for_tiles(const kl_value *array)
{
    int64_t columns = kl_columns(array);
    return columns >= KL_TILE_SIZE && columns <= 1 << 14 && kl_rows(array) >= KL_TILE_SIZE ? columns : 1024;
}

static kl_value *count_in_table(kl_job *job, count_plan *plan)
{
    kl_count_options options = plan->options;
    double bins = kl_range_size(options.range);
    if (options.strategy != KL_AUTO && bins > KL_MAX_STRATEGY_BINS)
        kl_fail(job, KL_INVALID,
                "strategy=%s takes a range of up to %d values, and this one has %.0f. Narrow it with range=, "
                "or use strategy=auto",
                kl_strategy_name(options.strategy), KL_MAX_STRATEGY_BINS, bins);
    if (job->status != KL_OK ||
        kl_check_bins(job, bins, 24, kl_format_option(job, "range", "").text) != KL_OK)
        return NULL;

    plan->clipped = kl_clip_range(options.range, plan->array->dtype);
    kl_value_rule rule = kl_rule_for(plan->clipped);
    kl_count_pass pass = {.kind = KL_BY_VALUE,
                          .rule.value = rule,
                          .slots = rule.bins + KL_EXTRA_SLOTS,
                          .strategy = rule.bins ? options.strategy : KL_AUTO,
                          .width = width_for_tiles(plan->array),
                          .block_threads = options.block_threads};
    return kl_tally(job, plan->array, pass, (kl_tally_hooks){plan, summarise_table, NULL});
}

static void keys_to_values(void *state, int64_t first, int64_t end)
{
    for (int64_t i = first; i < end; i++) ((uint64_t *)state)[i] ^= KL_SIGN_BIT;
}

static kl_value *count_scattered(kl_job *job, const count_plan *plan)
{
    kl_runs runs;
    kl_value *result = NULL;
    if (kl_find_runs(job, plan->array, plan->options.range, plan->options.top, &runs) == KL_OK) {
        if (plan->array->dtype != KL_UINT64)
            kl_in_parallel(job, runs.length, 1, keys_to_values, runs.keys->data);
        if (plan->options.range.high <= INT64_MAX) runs.keys->dtype = KL_INT64;
        listing list = {kl_head_of(job, runs.keys, runs.length), kl_head_of(job, runs.counts, runs.length),
                        .total = kl_elements(plan->array) - runs.missing,
                        .distinct = runs.length + runs.dropped, .missing = runs.missing};
        result = result_of(job, list, plan);
    }
    kl_runs_free(&runs);
    return result;
}

static bool suits_table(const count_plan *plan)
{
    return plan->options.range.given || plan->options.strategy != KL_AUTO || plan->array->symbols ||
           kl_suits_table(kl_range_size(plan->options.range), (double)kl_elements(plan->array));
}

/* Counts over a range guessed from the first elements, since finding the true range would read twice an array
 * that cannot stay on the device. Returns NULL, without failing the job, if there is no guess or it proves
 * wrong. */
static kl_value *count_by_guess(kl_job *job, count_plan plan)
{
    enum { SAMPLE = 4096, MAX_WIDTH = 4096 };
    const kl_value *array = plan.array;
    bool is_costly = array->lazy || job->context->settings.gpu_memory || kl_bytes(array) > INT64_C(1) << 32;
    if (!is_costly || array->has_extent || array->symbols || plan.options.range.given ||
        plan.options.strategy != KL_AUTO)
        return NULL;
    int64_t sample[SAMPLE], count = KL_MIN(SAMPLE, kl_elements(array));
    if (kl_fetch_elements(job, array, 0, count, sample) != KL_OK) return NULL;
    kl_extent seen = kl_no_extent();
    for (int64_t i = 0; i < count; i++) seen = kl_join_extents(seen, kl_extent_of(sample, array->dtype, i));
    double low = kl_extent_low(seen, array->dtype), high = kl_extent_high(seen, array->dtype),
           width = high - low + 1;
    if (seen.low > seen.high || seen.flags & ~(uint64_t)KL_HAS_MISSING || width > MAX_WIDTH ||
        fmax(-low, high) > 0x1p52)
        return NULL;
    plan.options.range =
        kl_clip_range((kl_range){false, (int64_t)(low - width), (int64_t)(high + width)}, array->dtype);
    kl_value *result = count_in_table(job, &plan);
    if (job->status == KL_OK && kl_integer_at(kl_get(result, "outside"), 0) == 0) return result;
    kl_release(result);
    return NULL;
}

kl_status kl_count(kl_job *job, kl_value *value, kl_count_options options, kl_value **out)
{
    count_plan plan = {kl_as_symbols(job, value), options, {0}};
    if (!plan.array) return job->status;
    if (kl_choose_device(job, 16 * (double)kl_elements(plan.array)) != KL_OK) return job->status;
    kl_value *guessed = count_by_guess(job, plan);
    if (guessed || kl_settle_range(job, plan.array, &plan.options.range) != KL_OK)
        return kl_deliver(job, guessed, out);
    return kl_deliver(job, suits_table(&plan) ? count_in_table(job, &plan) : count_scattered(job, &plan),
                      out);
}
