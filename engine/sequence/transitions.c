/* Counts which state follows each context, in a dense table. */
#include "engine/count/tally.h"
#include "engine/sequence/chain.h"
#include "engine/sequence/stationary.h"
#include "engine/sequence/window_table.h"

typedef struct {
    kl_window_table windows; /* first, for kl_remove_crossings */
    kl_value *states;        /* one for each value of the range */
    kl_range range, clipped;
} transitions_plan;

/* Maps a slot of the table over the clipped range to the same window's slot over the full range. They differ
 * if the dtype cannot hold all of the range. */
static int64_t unclipped(const transitions_plan *plan, int64_t slot)
{
    int64_t held = plan->windows.rule.states.bins, states = kl_elements(plan->states), place = 0;
    if (held == states) return slot;
    for (int64_t digit = 0, weight = 1; digit <= plan->windows.rule.order;
         digit++, weight *= states, slot /= held)
        place += (slot % held + (int64_t)(plan->clipped.low - plan->range.low)) * weight;
    return place;
}

static kl_value *summarise(kl_job *job, const uint64_t *table, const void *state)
{
    const transitions_plan *plan = state;
    int64_t states = kl_elements(plan->states), contexts = 1, total = 0;
    for (int i = 0; i < plan->windows.rule.order; i++) contexts *= states;
    kl_value *count = kl_matrix(job, KL_INT64, contexts, states),
             *probability = kl_matrix(job, KL_FLOAT64, contexts, states);
    if (probability) {
        int64_t *counts = count->data;
        for (int64_t slot = 0; slot < plan->windows.rule.bins; slot++)
            counts[unclipped(plan, slot)] = (int64_t)table[slot];
        for (int64_t row = 0; row < contexts * states; row += states) {
            int64_t sum = 0;
            for (int64_t i = row; i < row + states; i++) sum += counts[i];
            for (int64_t i = row; i < row + states; i++)
                ((double *)probability->data)[i] = sum ? (double)counts[i] / (double)sum : (double)NAN;
            total += sum;
        }
    }
    kl_value *result = kl_result(job, KL_TRANSITIONS_RESULT);
    kl_add_field(job, result, "states", kl_retain(plan->states), 0);
    kl_add_field(job, result, "count", count, 0);
    kl_add_field(job, result, "probability", probability, 0);
    kl_add_field(job, result, "total", kl_integer(job, total), 0);
    kl_add_field(job, result, "order", kl_integer(job, plan->windows.rule.order), 0);
    kl_add_field(job, result, "lag", kl_integer(job, plan->windows.rule.lag), 0);
    return result;
}

/* Counts the windows of `array`. If `states` is NULL, the states are the range's own values. */
static kl_value *count_windows(kl_job *job, kl_value *sequences, kl_value *array, kl_value *states,
                               kl_transitions_options options)
{
    double size = kl_range_size(options.range);
    const char *blamed = options.order > 1     ? "order="
                         : options.range.given ? "range="
                                               : "the number of states";
    if (kl_check_bins(job, pow(size, options.order + 1), 24, blamed) != KL_OK) return NULL;

    transitions_plan plan = {{kl_bounds_of(sequences), .array = array},
                             kl_retain(states),
                             options.range,
                             .clipped = kl_clip_range(options.range, array->dtype)};
    plan.windows.rule = (kl_window_rule){kl_rule_for(plan.clipped), options.order, options.lag,
                                         (uint32_t)pow(kl_range_size(plan.clipped), options.order + 1)};
    if (!states) plan.states = kl_value_list(job, array, options.range, (int64_t)size);
    for (int64_t i = 0; !states && plan.states && i < (int64_t)size; i++)
        ((uint64_t *)plan.states->data)[i] = (uint64_t)(options.range.low + i);

    kl_value *result = kl_tally(job, array, kl_window_pass(plan.windows.rule),
                                (kl_tally_hooks){&plan, summarise, kl_remove_crossings});
    kl_release(plan.states);
    return result;
}

/* Whether each state begins or ends some window, which proves that it occurs. */
static bool shows_every_state(const kl_value *result)
{
    const kl_value *count = kl_get(result, "count");
    int64_t contexts = count->shape[0], states = count->shape[1];
    for (int64_t state = 0; state < states; state++) {
        bool seen = false;
        for (int64_t i = 0; i < contexts && !seen; i++)
            seen = kl_integer_at(count, i * states + state) || kl_integer_at(count, state * contexts + i);
        if (!seen) return false;
    }
    return true;
}

static kl_value *count_encoded(kl_job *job, kl_value *array, kl_transitions_options options)
{
    kl_value *states = NULL, *codes = NULL, *result = NULL;
    if (kl_encode(job, array, &states, &codes) == KL_OK) {
        options.range = (kl_range){false, 0, kl_elements(states) - 1};
        result = count_windows(job, array, codes, states, options);
    }
    kl_release(states);
    kl_release(codes);
    return result;
}

static kl_value *count_transitions(kl_job *job, kl_value *array, kl_transitions_options options)
{
    if (!array || kl_settle_range(job, array, &options.range) != KL_OK) return NULL;

    /* States mostly fill their range, so try that before paying to find out which occur. */
    kl_value *result = NULL;
    const double progress = job->progress;
    if (options.range.given || pow(kl_range_size(options.range), options.order + 1) <= 0x1p20)
        result = count_windows(job, array, array, NULL, options);
    if (job->status != KL_OK || options.range.given || (result && shows_every_state(result))) return result;
    kl_release(result);
    job->progress = progress;
    return count_encoded(job, array, options);
}

kl_status kl_transitions(kl_job *job, kl_value *value, kl_transitions_options options, kl_value **out)
{
    kl_value *sequences = kl_as_sequences(job, value, options.log, 24),
             *result = count_transitions(job, sequences, options);
    kl_release(sequences);
    if (job->status == KL_OK && options.order == 1)
        kl_add_field(job, result, "stationary", kl_stationary(job, result), 0);
    return kl_deliver(job, result, out);
}
