/* What the counts share: running a rule over an array, and deciding which integers to give a slot. */
#pragma once

#include "engine/core/source.h"
#include "engine/count/count.h"

typedef struct {
    const void *plan;
    kl_value *(*summarise)(kl_job *job, const uint64_t *table,
                           const void *plan); /* final or partial; NULL only for kl_fill_table */
    void (*amend)(kl_job *job, uint64_t *table, const void *plan); /* corrects this rank's table; or NULL */
} kl_tally_hooks;

/* Runs the pass over all the array, and all-reduces its table. Returns that, in the arena, or NULL if the job
 * fails. */
const uint64_t *kl_fill_table(kl_arena *arena, kl_value *array, kl_count_pass pass, kl_tally_hooks hooks);

/* Whether a dense table beats sorting, as it does while it is small, or small beside the data. */
static inline bool kl_suits_table(double bins, double elements)
{
    return bins <= 0x1p16 || bins <= KL_MIN(0x1p22, 4 * elements) || bins <= KL_MIN(0x1p26, elements / 8);
}

/* Runs the pass over all the array, and returns the summary of its table, [pass.slots]. An observer is shown
 * summaries of the table so far. Where the rule wants integers, a fraction fails the job. */
kl_value *kl_tally(kl_job *job, kl_value *array, kl_count_pass pass, kl_tally_hooks hooks);

/* Refuses a table of `bins` bins of `bytes_each` bytes if it is too large. The message blames `option`. */
kl_status kl_check_bins(kl_job *job, double bins, double bytes_each, const char *option);

/* Decides which integers to count. For text, they are its symbols' numbers. A range that was not given
 * becomes the array's min to max, which is empty (low > high) if every element is missing. */
kl_status kl_settle_range(kl_job *job, kl_value *array, kl_range *range);

static inline double kl_range_size(kl_range range)
{
    return (double)(range.high - range.low + 1);
}

/* Returns the part of a range that `dtype` can hold, which is what a kl_value_rule takes. It may be empty. */
kl_range kl_clip_range(kl_range range, kl_dtype dtype);

static inline kl_value_rule kl_rule_for(kl_range clipped)
{
    return (kl_value_rule){(uint64_t)clipped.low, (uint32_t)(clipped.high - clipped.low + 1)};
}

/* Returns a new vector for listing `length` values of the array that lie in the range. */
kl_value *kl_value_list(kl_job *job, const kl_value *array, kl_range range, int64_t length);
