/* Distinct values and their counts: by hashing while they are few, and otherwise by an MSD radix sort. One
 * pass partitions the keys into buckets that fit the cache; each bucket is then sorted and run-length encoded
 * there. */
#include "kernels/cpu/passes.h"

enum { PARTITION_BITS = 11, BUCKETS = 1 << PARTITION_BITS, SORT_BITS = 16, FEW = 24, PIECE = 1 << 16 };

static int bit_length(uint64_t value)
{
    return value ? 64 - __builtin_clzll(value) : 0;
}

static void insertion_sort(uint64_t *keys, int64_t count)
{
    for (int64_t i = 1; i < count; i++) {
        uint64_t key = keys[i];
        int64_t at = i;
        for (; at > 0 && keys[at - 1] > key; at--) keys[at] = keys[at - 1];
        keys[at] = key;
    }
}

/* Sorts `from` into `to`, and overwrites `from`. Each level takes its bits from the keys' own range, so ids
 * that cluster cost no more than ids that do not. */
static void sort_into(uint64_t *restrict from, uint64_t *restrict to, int64_t count)
{
    uint64_t low = UINT64_MAX, high = 0;
    for (int64_t i = 0; i < count; i++) {
        low = KL_MIN(low, from[i]);
        high = KL_MAX(high, from[i]);
    }
    int bits = KL_MIN(SORT_BITS, bit_length((uint64_t)count)),
        shift = KL_MAX(0, bit_length(high - low) - bits);
    uint32_t ends[(1 << bits) + 1];
    memset(ends, 0, sizeof ends);
    for (int64_t i = 0; i < count; i++) ends[((from[i] - low) >> shift) + 1]++;
    for (int bucket = 0; bucket < 1 << bits; bucket++) ends[bucket + 1] += ends[bucket];
    for (int64_t i = 0; i < count; i++) to[ends[(from[i] - low) >> shift]++] = from[i];
    if (shift == 0) return;

    for (int64_t bucket = 0, first = 0; bucket < 1 << bits; first = ends[bucket++]) {
        int64_t length = ends[bucket] - first;
        if (length <= FEW || memcmp(to + first, to + first + 1, (size_t)(length - 1) * sizeof *to) == 0)
            continue;
        memcpy(from + first, to + first, (size_t)length * sizeof *to);
        sort_into(from + first, to + first, length);
    }
    insertion_sort(to, count); /* only the short buckets are still out of order */
}

/* Run-length encodes sorted keys in place. Returns the number of runs. */
static int64_t find_runs(uint64_t *restrict keys, uint64_t *restrict counts, int64_t count)
{
    int64_t last = 0;
    uint64_t previous = keys[0];
    for (int64_t i = 0; i < count; i++) {
        uint64_t key = keys[i];
        last += key != previous;
        keys[last] = previous = key;
        counts[last] = (uint64_t)i + 1;
    }
    for (int64_t run = last; run > 0; run--) counts[run] -= counts[run - 1];
    return last + 1;
}

/* Scatters keys to their buckets. With `partitioned` NULL, it only counts each bucket's keys into `places`.
 */
KL_INLINE void partition(kl_dtype dtype, const void *data, const kl_distinct_pass *pass, int64_t first,
                         int64_t end, uint32_t *restrict places, uint64_t *restrict partitioned)
{
    const uint64_t low = pass->low, missing = pass->missing;
    const int shift = KL_MAX(0, bit_length(pass->high - low) - PARTITION_BITS);
    for (int64_t i = first; i < end; i++) {
        uint64_t key = kl_distinct_key(data, dtype, i, missing);
        uint32_t place = places[(key - low) >> shift]++;
        if (!partitioned) continue;
        partitioned[place] = key;
        __builtin_prefetch(partitioned + place + 8, 1);
    }
}

static bool partition_all(kl_device *device, kl_block block, const kl_distinct_pass *pass, int threads,
                          uint32_t (*places)[BUCKETS], uint64_t *partitioned)
{
    int64_t count = block.rows * block.columns;
#pragma omp parallel for num_threads(threads) schedule(static)
    for (int share = 0; share < threads; share++) {
        int64_t end = count * (share + 1) / threads;
        for (int64_t first = count * share / threads; first < end; first += PIECE) {
            if (device->hooks.cancelled(device->hooks.owner)) break;
            KL_SPECIALISE(block.dtype, partition, block.data, pass, first, KL_MIN(first + PIECE, end),
                          places[share], partitioned)
        }
    }
    return !device->hooks.cancelled(device->hooks.owner);
}

/* Turns each thread's bucket sizes into the places where its keys go, by a prefix sum. */
static void lay_out(uint32_t (*places)[BUCKETS], int threads, int64_t starts[BUCKETS + 1])
{
    uint32_t next = 0;
    for (int bucket = 0; bucket < BUCKETS; bucket++) {
        starts[bucket] = next;
        for (int share = 0; share < threads; share++) {
            uint32_t size = places[share][bucket];
            places[share][bucket] = next;
            next += size;
        }
    }
    starts[BUCKETS] = next;
}

static int64_t reduce_buckets(kl_device *device, const kl_distinct_pass *pass, int threads,
                              const int64_t *starts)
{
    int64_t runs[BUCKETS] = {0}, found = 0;
#pragma omp parallel for num_threads(threads) schedule(dynamic, 4)
    for (int bucket = 0; bucket < BUCKETS; bucket++) {
        int64_t first = starts[bucket], count = starts[bucket + 1] - first;
        if (count == 0 || device->hooks.cancelled(device->hooks.owner)) continue;
        sort_into(pass->counts + first, pass->keys + first, count);
        runs[bucket] = find_runs(pass->keys + first, pass->counts + first, count);
    }
    for (int bucket = 0; bucket < BUCKETS; found += runs[bucket++]) {
        if (found == starts[bucket]) continue;
        memmove(pass->keys + found, pass->keys + starts[bucket], (size_t)runs[bucket] * 8);
        memmove(pass->counts + found, pass->counts + starts[bucket], (size_t)runs[bucket] * 8);
    }
    return found;
}

enum { HASH_BITS = 15, LINES = 1 << HASH_BITS, MAX_HASHED = LINES / 4 };

typedef struct {
    struct line {
        uint64_t key, count;
    } lines[LINES];
    int64_t used;
} hash_table;

/* Adds to a key's count, with linear probing. Returns false once the table is too full to be quick. */
KL_INLINE bool add_to_table(hash_table *table, uint64_t key, uint64_t count)
{
    uint64_t at = kl_mix(key) >> (64 - HASH_BITS);
    while (table->lines[at].key != key && table->lines[at].count != 0) at = (at + 1) % LINES;
    if (table->lines[at].count == 0 && ++table->used > MAX_HASHED) return false;
    table->lines[at] = (struct line){key, table->lines[at].count + count};
    return true;
}

KL_INLINE void hash_share(kl_dtype dtype, const void *data, uint64_t missing, int64_t first, int64_t end,
                          hash_table *table)
{
    for (int64_t i = first; i < end && add_to_table(table, kl_distinct_key(data, dtype, i, missing), 1);) i++;
}

static int by_key(const void *a, const void *b)
{
    uint64_t x = ((const struct line *)a)->key, y = ((const struct line *)b)->key;
    return (x > y) - (x < y);
}

/* Returns false if there are too many distinct values, which is mostly found within the first few thousand.
 */
static bool count_by_hashing(kl_device *device, kl_block block, const kl_distinct_pass *pass, int threads)
{
    int64_t count = block.rows * block.columns;
    hash_table *tables = kl_cpu_scratch(device, threads * (int64_t)sizeof *tables);
    if (!tables) return false;
#pragma omp parallel for num_threads(threads) schedule(static)
    for (int share = 0; share < threads; share++) {
        KL_SPECIALISE(block.dtype, hash_share, block.data, pass->missing, count * share / threads,
                      count * (share + 1) / threads, &tables[share])
    }
    bool few = true;
    for (int share = 0; share < threads; share++) {
        few &= tables[share].used <= MAX_HASHED;
        for (const struct line *line = tables[share].lines;
             few && share > 0 && line < tables[share].lines + LINES; line++)
            few = line->count == 0 || add_to_table(tables, line->key, line->count);
    }
    if (few) {
        size_t found = 0;
        for (int at = 0; at < LINES; at++)
            if (tables->lines[at].count != 0) tables->lines[found++] = tables->lines[at];
        qsort(tables->lines, found, sizeof *tables->lines, by_key);
        for (size_t i = 0; i < found; i++) {
            pass->keys[i] = tables->lines[i].key;
            pass->counts[i] = tables->lines[i].count;
        }
        *pass->found = (int64_t)found;
    }
    free(tables);
    return few;
}

void VARIANT(distinct)(kl_device *device, kl_block block, const kl_distinct_pass *pass)
{
    double start = kl_now_ms();
    int threads = kl_cpu_threads(device, block.rows * block.columns);
    uint32_t(*places)[BUCKETS] = kl_cpu_scratch(device, threads * (int64_t)sizeof *places);
    *pass->found = 0;
    if (places && !count_by_hashing(device, block, pass, threads) &&
        partition_all(device, block, pass, threads, places, NULL)) {
        int64_t starts[BUCKETS + 1];
        lay_out(places, threads, starts);
        if (partition_all(device, block, pass, threads, places, pass->counts))
            *pass->found = reduce_buckets(device, pass, threads, starts);
    }
    free(places);
    kl_cpu_record(device, "sort", start, block, 1);
}
