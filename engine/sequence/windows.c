/* Windows that are few enough are counted in a dense table. Otherwise their keys are listed on the device,
 * and hashed or sorted there. If the list would not fit, the keys are partitioned by a hash, and the
 * sequences are read once for each partition. A partition is cut down to its commonest windows before it is
 * downloaded. */
#include "engine/sequence/windows.h"

#include "engine/count/device_runs.h"
#include "engine/count/tally.h"
#include "engine/sequence/window_table.h"

enum {
    MIN_LISTED = 1 << 14,
    MAX_CPU_LISTED = 1 << 28,
    MAX_GPU_LISTED = 1 << 30,
    CPU_BYTES_A_KEY = 40,
    GPU_BYTES_A_KEY = 56,
    SPECTRUM_SLICE = 1 << 24
};

typedef struct {
    kl_job *job;
    const kl_chain *chain;
    kl_window_options options;
    kl_window_counts *counts;
    uint64_t key_count;
    int64_t places;   /* where a window lies within one sequence */
    int64_t capacity; /* how many keys may be sorted at once */
} counter;

uint64_t kl_possible_windows(uint64_t states, int64_t length)
{
    uint64_t count = 1;
    while (length-- > 0) count *= states;
    return count;
}

int kl_longest_window(int64_t states)
{
    int length = 0;
    for (uint64_t room = UINT64_MAX; (room /= (uint64_t)KL_MAX(states, 2)) > 0;) length++;
    return length;
}

/* Adds to the counts some windows that are not yet among them. */
static void add_windows(const counter *at, kl_device_runs runs)
{
    kl_job *job = at->job;
    if (job->status != KL_OK || runs.length == 0) return;
    kl_arena arena = {.job = job};
    const kl_runs spectrum =
        kl_spectrum_of(job, runs, at->places, KL_MIN(SPECTRUM_SLICE, at->capacity / 4 + 1));
    at->counts->distinct += runs.length;
    if (at->options.top && runs.length > at->options.top)
        runs = kl_commonest_runs(&arena, runs, &spectrum, at->options.top);
    kl_merge_runs(job, &at->counts->windows, kl_download_runs(job, runs));
    kl_merge_runs(job, &at->counts->spectrum, spectrum);
    kl_arena_free(&arena);
}

static uint64_t reverse_complement(uint64_t key, int length)
{
    uint64_t reverse = 0;
    for (int place = 0; place < length; place++, key >>= 2) reverse = reverse << 2 | (3 - (key & 3));
    return reverse;
}

static void count_in_table(counter *at)
{
    kl_job *job = at->job;
    at->capacity = KL_MAX((int64_t)at->key_count, MIN_LISTED);
    kl_arena arena = {.job = job};
    const kl_window_table plan = {kl_bounds_of(at->chain->sequences),
                                  at->chain->codes,
                                  {at->chain->rule, at->options.length - 1, 1, (uint32_t)at->key_count}};
    const uint64_t *table = kl_fill_table(&arena, plan.array, kl_window_pass(plan.rule),
                                          (kl_tally_hooks){&plan, NULL, kl_remove_crossings});
    kl_runs runs = kl_new_runs(job, KL_MIN(at->places, (int64_t)at->key_count));
    for (uint64_t key = 0; job->status == KL_OK && key < at->key_count; key++) {
        const uint64_t twin = at->options.is_canonical ? reverse_complement(key, at->options.length) : key;
        const uint64_t count = twin < key ? 0 : table[key] + (twin > key ? table[twin] : 0);
        if (count == 0) continue;
        ((uint64_t *)runs.keys->data)[runs.length] = key;
        ((uint64_t *)runs.counts->data)[runs.length++] = count;
    }
    add_windows(at, kl_upload_runs(&arena, &runs));
    kl_runs_free(&runs);
    kl_arena_free(&arena);
}

/* The passes' arguments and memory, which serve every partition. */
typedef struct {
    kl_source source;
    kl_window_keys_pass listing;
    kl_distinct_pass sorting;
    kl_mirror listed, distinct; /* the two passes' `found` */
} sorter;

static int64_t fetched(kl_job *job, kl_mirror number)
{
    return kl_download(job, number) == KL_OK ? *(const int64_t *)number.host : 0;
}

/* Sorts the listed keys, and empties the list. */
static kl_device_runs sort_listed(kl_job *job, const sorter *by)
{
    const int64_t listed = fetched(job, by->listed);
    if (listed == 0) return (kl_device_runs){0};
    job->device->backend->distinct(job->device, (kl_block){by->listing.keys, KL_UINT64, listed, 1, 0},
                                   &by->sorting);
    kl_fill(job, by->listed, 0);
    return (kl_device_runs){by->sorting.keys, by->sorting.counts, .length = fetched(job, by->distinct)};
}

/* Only the starts of the block's own sequences are uploaded. */
static void list_keys(const counter *at, kl_window_keys_pass pass, kl_block block)
{
    kl_arena arena = {.job = at->job};
    const kl_sequence_bounds all = pass.sequences;
    if (all.starts) {
        const int64_t first = kl_sequence_holding(all, block.first_row);
        pass.sequences.count = kl_sequence_holding(all, block.first_row + block.rows - 1) - first + 1;
        pass.sequences.starts = kl_uploaded(&arena, all.starts + first, (pass.sequences.count + 1) * 8);
    }
    if (at->job->status == KL_OK) at->job->device->backend->window_keys(at->job->device, block, &pass);
    kl_arena_free(&arena);
}

/* A few very common windows can overfill their partition. Its list is then sorted early, and set aside on the
 * host. */
static void count_partition(const counter *at, const sorter *by)
{
    kl_job *job = at->job;
    kl_runs early = {0};
    kl_begin_step(job, 0.3);
    for (kl_cursor next = kl_blocks(&by->source, (kl_cost){.work = 64, .reach = at->options.length - 1});
         kl_next_block(&next);) {
        if (at->capacity < at->places && fetched(job, by->listed) + next.block.rows > at->capacity)
            kl_merge_runs(job, &early, kl_download_runs(job, sort_listed(job, by)));
        list_keys(at, by->listing, next.block);
    }
    kl_arena arena = {.job = job};
    kl_device_runs runs = sort_listed(job, by);
    if (early.length > 0) {
        kl_merge_runs(job, &early, kl_download_runs(job, runs));
        runs = kl_upload_runs(&arena, &early);
    }
    add_windows(at, runs);
    kl_runs_free(&early);
    kl_arena_free(&arena);
}

static int64_t keys_that_fit(const kl_job *job, int64_t wanted)
{
    if (job->device->is_gpu)
        return KL_MIN(KL_MIN(wanted, MAX_GPU_LISTED), KL_MAX(kl_gpu_room(job) / GPU_BYTES_A_KEY, MIN_LISTED));
    int64_t keys = KL_MIN(wanted, MAX_CPU_LISTED);
    while (keys > MIN_LISTED && !kl_has_room(job, (double)keys * CPU_BYTES_A_KEY)) keys -= keys / 4;
    return keys;
}

/* The shorter the list, the more often the sequences are read. So they stay on a GPU only if they leave it
 * most of the room. */
static void place_sequences(const counter *at, kl_source *source)
{
    if (at->job->status != KL_OK || !at->job->device->is_gpu) return;
    kl_source_place(source);
    const int64_t room = kl_gpu_room(at->job);
    if (room >= KL_MIN(at->places * GPU_BYTES_A_KEY, 3 * kl_bytes(source->array))) return;
    kl_evict(at->chain->sequences);
    kl_evict(source->array);
}

static void count_by_sorting(counter *at)
{
    kl_job *job = at->job;
    kl_arena arena = {.job = job};
    sorter by = {.source = kl_source_of_elements(&arena, at->chain->codes),
                 .listed = kl_mirror_alloc(&arena, 1, 8),
                 .distinct = kl_mirror_alloc(&arena, 1, 8)};
    const kl_sequence_bounds bounds = kl_bounds_of(at->chain->sequences);
    if (bounds.starts && bounds.count * 8 > kl_block_scratch(job)) kl_source_allow(&by.source, 8);
    place_sequences(at, &by.source);
    at->capacity = keys_that_fit(job, at->places);

    /* Each partition is planned to leave room for a block, and for chance. */
    const int64_t partitions = at->capacity < at->places ? kl_divide_up(at->places, at->capacity * 7 / 8) : 1;
    if (partitions > 1) by.source.max_rows = KL_MIN(by.source.max_rows, at->capacity / 16);
    by.listing = (kl_window_keys_pass){at->chain->rule,
                                       at->options.length,
                                       at->key_count,
                                       at->options.is_canonical,
                                       bounds,
                                       0,
                                       (uint32_t)partitions,
                                       kl_device_alloc(&arena, at->capacity, 8),
                                       by.listed.device};
    by.sorting = (kl_distinct_pass){.high = at->key_count - 1,
                                    .keys = kl_device_alloc(&arena, at->capacity, 8),
                                    .counts = kl_device_alloc(&arena, at->capacity, 8),
                                    .found = by.distinct.device};
    kl_forecast_stage(job, "counting", partitions > 1 ? "With more memory, it would take fewer passes" : "");
    for (; by.listing.partition < partitions && job->status == KL_OK; by.listing.partition++) {
        const kl_stage outer = kl_begin_stage(job, 1 / (double)(partitions - by.listing.partition));
        count_partition(at, &by);
        kl_end_stage(job, outer);
    }
    kl_arena_free(&arena);
}

static int64_t places_in(kl_sequence_bounds sequences, int length)
{
    if (!sequences.starts) return sequences.count * KL_MAX(0, sequences.width - length + 1);
    int64_t places = 0;
    for (int64_t i = 0; i < sequences.count; i++)
        places += KL_MAX(0, sequences.starts[i + 1] - sequences.starts[i] - length + 1);
    return places;
}

kl_status kl_count_windows(kl_job *job, const kl_chain *chain, kl_window_options options,
                           kl_window_counts *counts)
{
    *counts = (kl_window_counts){kl_new_runs(job, 0), .spectrum = kl_new_runs(job, 0)};
    if (job->status != KL_OK) return job->status;
    counter at = {job,
                  chain,
                  options,
                  counts,
                  .key_count = kl_possible_windows(chain->rule.bins, options.length),
                  .places = places_in(kl_bounds_of(chain->sequences), options.length)};
    if (at.places > 0 && at.key_count > 0) {
        const double bins = (double)at.key_count;
        if (kl_suits_table(bins, (double)at.places) && kl_has_room(job, CPU_BYTES_A_KEY * bins) &&
            (!job->device->is_gpu || GPU_BYTES_A_KEY * bins <= (double)kl_gpu_room(job)))
            count_in_table(&at);
        else count_by_sorting(&at);
    }
    for (int64_t i = 0; job->status == KL_OK && i < counts->spectrum.length; i++)
        counts->total += kl_integer_at(counts->spectrum.keys, i) * kl_integer_at(counts->spectrum.counts, i);
    counts->missing = at.places - counts->total;
    return job->status;
}

void kl_window_counts_free(kl_window_counts *counts)
{
    kl_runs_free(&counts->windows);
    kl_runs_free(&counts->spectrum);
}
