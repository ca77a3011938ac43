/* Counts widely scattered values: the device finds each block's runs, and they are merged with those so far.
 */
#include "engine/count/runs.h"

#include "engine/core/parallel.h"
#include "engine/core/source.h"
#include "engine/count/device_runs.h"

enum { FIRST_CPU_BLOCK = 1 << 21, MAX_BLOCK = 1 << 27, MERGE_PARTS = 64 };

void kl_runs_free(kl_runs *runs)
{
    kl_release(runs->keys);
    kl_release(runs->counts);
    *runs = (kl_runs){0};
}

kl_runs kl_new_runs(kl_job *job, int64_t capacity)
{
    return (kl_runs){.keys = kl_vector(job, KL_UINT64, capacity),
                     .counts = kl_vector(job, KL_INT64, capacity)};
}

kl_value *kl_head_of(kl_job *job, kl_value *vector, int64_t length)
{
    if (length >= kl_elements(vector) / 2) return kl_view(job, vector, 0, length);
    return kl_vector_from(job, vector->dtype, length, vector->data);
}

static int64_t lower_bound(const kl_runs *runs, uint64_t key)
{
    int64_t low = 0;
    for (int64_t high = runs->length; low < high;) {
        int64_t middle = low + (high - low) / 2;
        if (((const uint64_t *)runs->keys->data)[middle] < key) low = middle + 1;
        else high = middle;
    }
    return low;
}

/* Two sorted lists, cut at the same keys into parts that merge independently. */
typedef struct {
    const kl_runs *a, *b;
    kl_runs *merged; /* NULL while the parts' lengths are being found */
    int64_t a_cuts[MERGE_PARTS + 1], b_cuts[MERGE_PARTS + 1], places[MERGE_PARTS + 1];
} merge_task;

static void merge_parts(void *state, int64_t first, int64_t end)
{
    merge_task *task = state;
    const uint64_t *a = task->a->keys->data, *b = task->b->keys->data;
    const int64_t *a_counts = task->a->counts->data, *b_counts = task->b->counts->data;
    uint64_t *keys = task->merged ? task->merged->keys->data : NULL;
    int64_t *counts = task->merged ? task->merged->counts->data : NULL;
    for (int64_t part = first; part < end; part++) {
        int64_t i = task->a_cuts[part], j = task->b_cuts[part], a_end = task->a_cuts[part + 1],
                b_end = task->b_cuts[part + 1];
        int64_t place = keys ? task->places[part] : 0;
        for (; i < a_end || j < b_end; place++) {
            bool from_a = j == b_end || (i < a_end && a[i] <= b[j]),
                 from_b = i == a_end || (j < b_end && b[j] <= a[i]);
            if (keys) {
                keys[place] = from_a ? a[i] : b[j];
                counts[place] = (from_a ? a_counts[i] : 0) + (from_b ? b_counts[j] : 0);
            }
            i += from_a;
            j += from_b;
        }
        if (!keys) task->places[part + 1] = place;
    }
}

static kl_runs merge(kl_job *job, const kl_runs *a, const kl_runs *b)
{
    merge_task task = {.a = a, .b = b};
    for (int part = 1; part <= MERGE_PARTS; part++) {
        task.b_cuts[part] = b->length * part / MERGE_PARTS;
        task.a_cuts[part] = part < MERGE_PARTS
                                ? lower_bound(a, ((const uint64_t *)b->keys->data)[task.b_cuts[part]])
                                : a->length;
    }
    int64_t weight = 4 * (a->length + b->length) / MERGE_PARTS;
    kl_in_parallel(job, MERGE_PARTS, weight, merge_parts, &task);
    for (int part = 0; part < MERGE_PARTS; part++) task.places[part + 1] += task.places[part];
    kl_runs merged = kl_new_runs(job, task.places[MERGE_PARTS]);
    merged.length = task.places[MERGE_PARTS];
    task.merged = &merged;
    kl_in_parallel(job, MERGE_PARTS, weight, merge_parts, &task);
    return merged;
}

void kl_merge_runs(kl_job *job, kl_runs *runs, kl_runs more)
{
    if (more.length == 0 && runs->keys) {
        kl_runs_free(&more);
        return;
    }
    if (runs->length == 0 || job->status != KL_OK) {
        kl_runs_free(runs);
        *runs = more;
        return;
    }
    kl_stage outer = kl_begin_stage(job, 0);
    kl_runs merged = merge(job, runs, &more);
    kl_end_stage(job, outer);
    kl_runs_free(runs);
    kl_runs_free(&more);
    *runs = merged;
}

/* Merges all ranks' runs on every rank, by ring shifts. */
static void merge_other_ranks(kl_job *job, kl_runs *runs)
{
    if (!runs->keys) *runs = kl_new_runs(job, 0);
    if (kl_ranks(job) == 1 || job->status != KL_OK) return;
    kl_value *keys = kl_view(job, runs->keys, 0, runs->length),
             *counts = kl_view(job, runs->counts, 0, runs->length);
    for (int step = 1; step < kl_ranks(job) && job->status == KL_OK; step++) {
        keys = kl_ring_shift(job, keys);
        counts = kl_ring_shift(job, counts);
        if (counts)
            kl_merge_runs(job, runs,
                          (kl_runs){kl_retain(keys), kl_retain(counts), .length = kl_elements(keys)});
    }
    kl_release(keys);
    kl_release(counts);
}

/* Counts a whole array that is one block on a GPU, and downloads only the commonest runs if there are many.
 */
static kl_runs commonest_of_block(kl_job *job, kl_block block, kl_distinct_pass pass, bool has_missing,
                                  int64_t top)
{
    enum { FEW_RUNS = 1 << 14 };
    kl_arena arena = {.job = job};
    pass.top = top;
    kl_device_runs found = kl_find_device_runs(&arena, block, pass);
    int64_t missing = 0;
    if (has_missing && job->status == KL_OK)
        kl_copy_from_device(job, &missing, found.counts + --found.length, 8);
    const int64_t distinct = found.length + found.dropped;
    if (distinct + missing == block.rows) {
        found.length = KL_MIN(found.length, top); /* every count is 1, and ties go by value */
    } else if (found.length > KL_MAX(top, FEW_RUNS)) {
        kl_runs spectrum = kl_spectrum_of(job, found, block.rows, block.rows / 2);
        found = kl_commonest_runs(&arena, found, &spectrum, top);
        kl_runs_free(&spectrum);
    }
    kl_runs runs = kl_download_runs(job, found);
    runs.missing = missing;
    runs.dropped = distinct - runs.length;
    kl_arena_free(&arena);
    return runs;
}

kl_status kl_find_runs(kl_job *job, kl_value *array, kl_range range, int64_t top, kl_runs *runs)
{
    /* No float is the largest int64, so NaN can always have the key after the highest. */
    kl_distinct_pass pass = {.low = kl_integer_key((uint64_t)range.low, array->dtype),
                             .high = kl_integer_key((uint64_t)range.high, array->dtype)};
    bool has_missing = array->extent.flags & KL_HAS_MISSING;
    if (has_missing) pass.missing = ++pass.high;

    kl_arena arena = {.job = job};
    kl_source source = kl_source_of_elements(&arena, array);
    *runs = (kl_runs){0};
    source.max_rows = MAX_BLOCK;
    if (array->lazy || job->context->settings.memory || job->context->settings.gpu_memory)
        kl_source_allow(&source, 16);
    int64_t largest = source.max_rows;
    if (!job->device->is_gpu) source.max_rows = KL_MIN(largest, FIRST_CPU_BLOCK);
    kl_begin_step(job, 1);
    for (kl_cursor at = kl_blocks(&source, (kl_cost){0}); kl_next_block(&at);) {
        if (top && job->device->is_gpu && at.block.rows == source.rows && kl_ranks(job) == 1)
            *runs = commonest_of_block(job, at.block, pass, has_missing, top);
        else kl_merge_runs(job, runs, kl_runs_of_block(job, at.block, pass));
        /* Blocks stay small while the runs are few, and grow with them so that merging costs less than
         * sorting. If the first block shows many runs, sorting it again with the rest is cheaper than merging
         * it. */
        source.max_rows = KL_MIN(KL_MAX(source.max_rows, 64 * runs->length), largest);
        if (at.number == 1 && at.block.rows == FIRST_CPU_BLOCK && source.max_rows >= source.rows &&
            !kl_is_last_block(&at)) {
            kl_runs_free(runs);
            at.block.rows = 0;
        }
    }
    merge_other_ranks(job, runs);
    if (job->status == KL_OK && has_missing && !runs->missing)
        runs->missing = kl_integer_at(runs->counts, --runs->length);
    kl_arena_free(&arena);
    return job->status;
}
