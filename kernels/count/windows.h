/* What the passes take that count k-mers, or any windows of states, when a table of them would be too large.
 */
#pragma once

#include "kernels/block.h"
#include "kernels/count/count.h"

/* Where each sequence lies among elements that are laid end to end. */
typedef struct {
    const int64_t *starts; /* [count + 1], or NULL if every sequence has `width` elements */
    int64_t count, width;
} kl_sequence_bounds;

/* Returns the number of the sequence that holds an element. */
KL_INLINE int64_t kl_sequence_holding(kl_sequence_bounds bounds, int64_t element)
{
    if (!bounds.starts) return element / bounds.width;
    int64_t sequence = 0;
    for (int64_t left = bounds.count; left > 1; left -= left / 2)
        sequence += bounds.starts[sequence + left / 2] <= element ? left / 2 : 0;
    return sequence;
}

KL_INLINE int64_t kl_sequence_end(kl_sequence_bounds bounds, int64_t sequence)
{
    return bounds.starts ? bounds.starts[sequence + 1] : (sequence + 1) * bounds.width;
}

/* Lists the keys of the windows that start in a block, in any order. A key is `length` states in a row, read
 * as digits of one number, the first most significant. No window spans two sequences or holds a missing
 * state. Windows read past the block's end. */
typedef struct {
    kl_value_rule states;
    int length;
    uint64_t key_count; /* states to the power of `length` */
    bool is_canonical;  /* the states are A, C, G and T, and a key is the lesser of a k-mer's and its reverse
                           complement's */
    kl_sequence_bounds sequences;
    uint32_t partition, partitions; /* only keys that hash to this partition are listed */
    uint64_t *keys;                 /* appended to */
    uint64_t *found;                /* how many `keys` holds; added to */
} kl_window_keys_pass;

/* Fibonacci hashing (Knuth), scaled to the number of partitions. */
KL_INLINE uint32_t kl_partition_of(uint64_t key, uint32_t partitions)
{
    return (uint32_t)((key * UINT64_C(0x9e3779b97f4a7c15) >> 32) * partitions >> 32);
}

/* Writes the keys of the windows that start at elements first..end-1 of the block, and returns how many. Each
 * key is rolled from the one before. */
KL_INLINE int kl_roll_window_keys(kl_dtype dtype, kl_block block, const kl_window_keys_pass *pass,
                                  int64_t first, int64_t end, uint64_t *keys)
{
    const kl_window_keys_pass own = *pass; /* a copy that `keys` cannot alias */
    const int top_shift = own.is_canonical ? 2 * (own.length - 1) : 0;
    int64_t sequence = kl_sequence_holding(own.sequences, block.first_row + first);
    int found = 0;
    for (int64_t at = first; at < end; sequence++) {
        const int64_t stop =
            KL_MIN(kl_sequence_end(own.sequences, sequence) - block.first_row, end + own.length - 1);
        uint64_t key = 0, reverse = 0;
        for (int64_t run = 0; at < stop; at++) {
            const uint64_t state = kl_value_slot(own.states, block.data, dtype, at);
            if (state >= own.states.bins) {
                key = 0;
                run = 0;
                continue;
            }
            const uint64_t oldest =
                ++run > own.length ? kl_value_slot(own.states, block.data, dtype, at - own.length) : 0;
            key = key * own.states.bins + (state - oldest * own.key_count);
            reverse = reverse >> 2 | (3 - state) << top_shift;
            if (run < own.length) continue;
            keys[found] = own.is_canonical ? KL_MIN(key, reverse) : key;
            found += kl_partition_of(keys[found], own.partitions) == own.partition;
        }
    }
    return found;
}

/* Copies the commonest runs, in their order: all whose count is over `least`, and the first `ties` whose
 * count equals it. */
typedef struct {
    const uint64_t *keys, *counts; /* [length] */
    int64_t length;
    uint64_t least;
    int64_t ties, kept;                /* `ties` is at least 1; `kept` is how many runs that makes in all */
    uint64_t *kept_keys, *kept_counts; /* [kept] */
} kl_commonest_pass;
