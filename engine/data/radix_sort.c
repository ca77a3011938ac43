/* Most significant digit first. A run's digit is the top bits of each key's distance above the run's least,
 * so no pass is spent on bits that its keys share. Runs too long for the cache are split by all the threads,
 * and the rest are each finished by one. */
#include "engine/data/radix_sort.h"

#include "engine/core/memory.h"

enum { MAX_DIGIT_BITS = 11, BUCKETS = 1 << MAX_DIGIT_BITS, SHORT_RUN = 32, LONG_RUN = 1 << 18 };

/* Rows at `at`, with as much room at `other`. They are to end in one or the other. */
typedef struct {
    kl_keyed_row *at, *other;
    int64_t count;
    bool must_move;
} run;

typedef struct {
    uint64_t least;
    int shift, buckets; /* 1 bucket if the keys are all equal */
} digit;

static digit digit_for(uint64_t least, uint64_t greatest, int64_t count)
{
    if (least >= greatest) return (digit){least, 0, 1};
    const int bits = KL_MIN(MAX_DIGIT_BITS, 62 - __builtin_clzll((uint64_t)count | 16)),
              shift = KL_MAX(0, 64 - __builtin_clzll(greatest - least) - bits);
    return (digit){least, shift, (int)((greatest - least) >> shift) + 1};
}

static void count_digits(const kl_keyed_row *rows, int64_t count, digit by, int64_t *counts)
{
    memset(counts, 0, (size_t)by.buckets * sizeof *counts);
    for (int64_t i = 0; i < count; i++) counts[(rows[i].key - by.least) >> by.shift]++;
}

static void scatter(const kl_keyed_row *rows, int64_t count, digit by, int64_t *places, kl_keyed_row *to)
{
    for (int64_t i = 0; i < count; i++) to[places[(rows[i].key - by.least) >> by.shift]++] = rows[i];
}

/* Turns each of so many parts' counts into its places. Once the last part has scattered, its places are the
 * buckets' ends. */
static void place_buckets(int64_t *counts, int parts, digit by)
{
    int64_t next = 0;
    for (int bucket = 0; bucket < by.buckets; bucket++)
        for (int64_t *own = counts + bucket; own < counts + (int64_t)parts * BUCKETS; own += BUCKETS) {
            const int64_t count = *own;
            *own = next;
            next += count;
        }
}

static run bucket_of(run whole, const int64_t *ends, int bucket)
{
    const int64_t first = bucket ? ends[bucket - 1] : 0;
    return (run){whole.other + first, whole.at + first, ends[bucket] - first, !whole.must_move};
}

static void insertion_sort(run own)
{
    kl_keyed_row *to = own.must_move ? own.other : own.at;
    for (int64_t i = 0, place; i < own.count; i++) {
        const kl_keyed_row next = own.at[i];
        for (place = i; place > 0 && to[place - 1].key > next.key; place--) to[place] = to[place - 1];
        to[place] = next;
    }
}

/* Each level takes at least three bits off the keys' range, so it recurses some twenty deep at most. */
static void sort_alone(run own)
{
    if (own.count <= SHORT_RUN) {
        insertion_sort(own);
        return;
    }
    uint64_t least = UINT64_MAX, greatest = 0;
    for (int64_t i = 0; i < own.count; i++) {
        least = KL_MIN(least, own.at[i].key);
        greatest = KL_MAX(greatest, own.at[i].key);
    }
    const digit by = digit_for(least, greatest, own.count);
    if (by.buckets == 1) {
        insertion_sort(own);
        return;
    }
    int64_t ends[BUCKETS];
    count_digits(own.at, own.count, by, ends);
    place_buckets(ends, 1, by);
    scatter(own.at, own.count, by, ends, own.other);
    for (int bucket = 0; bucket < by.buckets; bucket++) sort_alone(bucket_of(own, ends, bucket));
}

static digit split_together(const kl_job *job, run own, int64_t *counts)
{
    const int parts = job->threads;
    uint64_t least = UINT64_MAX, greatest = 0;
#pragma omp parallel for num_threads(parts) reduction(min : least) reduction(max : greatest)
    for (int64_t i = 0; i < own.count; i++) {
        least = KL_MIN(least, own.at[i].key);
        greatest = KL_MAX(greatest, own.at[i].key);
    }
    const digit by = digit_for(least, greatest, own.count);
    for (int round = 0; round < 2; round++) {
        if (round == 1) place_buckets(counts, parts, by);
#pragma omp parallel for num_threads(parts)
        for (int64_t part = 0; part < parts; part++) {
            const int64_t first = own.count * part / parts, count = own.count * (part + 1) / parts - first;
            if (round == 0) count_digits(own.at + first, count, by, counts + part * BUCKETS);
            for (int64_t done = 0; round == 1 && done < count && !kl_cancelled(job); done += LONG_RUN)
                scatter(own.at + first + done, KL_MIN(LONG_RUN, count - done), by, counts + part * BUCKETS,
                        own.other);
        }
    }
    return by;
}

/* `is_whole` says that the rows may end in either place. Returns whether they were left at `other`, if so. */
static bool sort_together(kl_job *job, run own, bool is_whole)
{
    int64_t *counts = kl_allocate(job, (int64_t)job->threads * BUCKETS, sizeof *counts);
    if (!counts) return false;
    const digit by = split_together(job, own, counts);
    const int64_t *ends = counts + (int64_t)(job->threads - 1) * BUCKETS;
    const bool is_sorted = by.shift == 0;
    if (is_sorted && !own.must_move && !is_whole)
        kl_copy_in_parallel(own.at, own.other, own.count * (int64_t)sizeof *own.at, job->threads);
    if (!is_sorted && kl_check(job) == KL_OK) {
#pragma omp parallel for num_threads(job->threads) schedule(dynamic)
        for (int bucket = 0; bucket < by.buckets; bucket++) {
            const run part = bucket_of(own, ends, bucket);
            if (part.count < LONG_RUN && !kl_cancelled(job)) sort_alone(part);
        }
        for (int bucket = 0; bucket < by.buckets && kl_check(job) == KL_OK; bucket++) {
            const run part = bucket_of(own, ends, bucket);
            if (part.count >= LONG_RUN) sort_together(job, part, false);
            if (is_whole) kl_advance(job, (double)ends[bucket] / (double)own.count);
        }
    }
    kl_free(counts);
    return is_sorted;
}

kl_status kl_radix_sort(kl_job *job, kl_keyed_rows *list)
{
    const run whole = {list->rows, list->spare, list->count, false};
    kl_begin_step(job, 1);
    if (list->count < LONG_RUN) sort_alone(whole);
    else if (sort_together(job, whole, true)) *list = (kl_keyed_rows){list->spare, list->rows, list->count};
    return kl_check(job);
}
