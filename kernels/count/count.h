/* What the counting passes take, and the rules that give each element its slot in a table. */
#pragma once

#include <math.h>

#include "kernels/dtype.h"

/* A table has `bins` slots, and then these extra ones. */
enum { KL_SLOT_OUTSIDE, KL_SLOT_ABOVE, KL_SLOT_MISSING, KL_SLOT_FRACTION, KL_EXTRA_SLOTS };

#define KL_MAX_BINS (INT64_C(1) << 30)

/* The integers low..low+bins-1, all of which the elements' type can hold (a float's: int64). */
typedef struct {
    uint64_t low; /* two's complement */
    uint32_t bins;
} kl_value_rule;

KL_INLINE uint32_t kl_value_slot(kl_value_rule rule, const void *data, kl_dtype dtype, int64_t index)
{
    if (kl_is_float(dtype)) {
        double value = kl_read_real(data, dtype, index);
        if (isnan(value)) return rule.bins + KL_SLOT_MISSING;
        if (!(value >= -0x1p63 && value < 0x1p63)) return rule.bins + KL_SLOT_OUTSIDE;
        if ((double)(int64_t)value != value) return rule.bins + KL_SLOT_FRACTION;
    }
    /* Wrapping in the type's own width sends what is below `low` past the end, signed or not. */
    uint64_t bits = (uint64_t)kl_read_integer(data, dtype, index);
    if (kl_is_float(dtype) || kl_dtype_size(dtype) == 8) return (uint32_t)KL_MIN(bits - rule.low, rule.bins);
    uint32_t offset = ((uint32_t)bits - (uint32_t)rule.low) & (UINT32_MAX >> (32 - 8 * kl_dtype_size(dtype)));
    return KL_MIN(offset, rule.bins);
}

/* Equal intervals from `first` to `last`, each wider than the rounding of its edges. What lies below them
 * goes to KL_SLOT_OUTSIDE. */
typedef struct {
    double first, last, step, per_step;
    uint32_t bins;
} kl_interval_rule;

KL_INLINE double kl_edge(kl_interval_rule rule, double index)
{
    return index * rule.step + rule.first;
}

/* Rounding can misplace a value only about the edge nearest to it, so one comparison with that edge, as it
 * is printed, makes the bin exact. */
KL_INLINE uint32_t kl_interval_slot(kl_interval_rule rule, double value)
{
    const double shifter = 0x1.8p52;
    double nearest = (value - rule.first) * rule.per_step + shifter;
    uint32_t bin = (uint32_t)kl_bits_of(nearest) - (value < kl_edge(rule, nearest - shifter));
    bin = KL_MIN(bin, rule.bins - 1);
    bin = value > rule.last ? rule.bins + KL_SLOT_ABOVE : bin;
    bin = value < rule.first ? rule.bins + KL_SLOT_OUTSIDE : bin;
    return value != value ? rule.bins + KL_SLOT_MISSING : bin;
}

/* A window is `order` states in a row and the one `lag` after the last, read as digits of one number. */
typedef struct {
    kl_value_rule states;
    int order;
    int64_t lag;
    uint32_t bins; /* states to the power of order + 1 */
} kl_window_rule;

/* The slot of a window with this code. `worst` is the highest slot that any of its elements has among the
 * states. */
KL_INLINE uint32_t kl_window_code_slot(kl_window_rule rule, uint32_t code, uint32_t worst)
{
    return worst < rule.states.bins ? code : rule.bins + (worst - rule.states.bins);
}

KL_INLINE uint32_t kl_window_slot(kl_window_rule rule, const void *data, kl_dtype dtype, int64_t index)
{
    uint32_t code = kl_value_slot(rule.states, data, dtype, index), worst = code;
    for (int place = 1; place <= rule.order; place++) {
        int64_t at = index + (place < rule.order ? place : place - 1 + rule.lag);
        uint32_t state = kl_value_slot(rule.states, data, dtype, at);
        code = code * rule.states.bins + state;
        worst = KL_MAX(worst, state);
    }
    return kl_window_code_slot(rule, code, worst);
}

typedef enum { KL_BY_VALUE, KL_BY_INTERVAL, KL_BY_WINDOW } kl_rule_kind;

/* Ways to divide a count by value among threads. All but the first exist to be compared. */
typedef enum {
    KL_AUTO,
    KL_PER_VALUE_NAIVE,
    KL_PER_VALUE,
    KL_PER_TILE_NAIVE,
    KL_PER_TILE,
    KL_STRATEGIES
} kl_strategy;

KL_INLINE const char *kl_strategy_name(kl_strategy strategy)
{
    switch (strategy) {
    case KL_PER_VALUE_NAIVE: return "per-value-naive";
    case KL_PER_VALUE: return "per-value";
    case KL_PER_TILE_NAIVE: return "per-tile-naive";
    case KL_PER_TILE: return "per-tile";
    default: return "auto";
    }
}

enum { KL_TILE_SIZE = 16, KL_MAX_STRATEGY_BINS = 2048 };

/* Tiles cover `count` elements in rows of `width`, and are numbered across and then down. */
KL_INLINE int64_t kl_tile_count(int64_t count, int64_t width)
{
    return kl_divide_up(width, KL_TILE_SIZE) * kl_divide_up(count, width * KL_TILE_SIZE);
}

typedef struct {
    int64_t first;
    int length; /* less than KL_TILE_SIZE at the matrix's edges, down to 0 */
} kl_tile_line;

KL_INLINE kl_tile_line kl_line_of_tile(int64_t count, int64_t width, int64_t tile, int line)
{
    uint32_t across = (uint32_t)kl_divide_up(width, KL_TILE_SIZE);
    int64_t row = (int64_t)((uint32_t)tile / across) * KL_TILE_SIZE + line;
    int64_t column = (int64_t)((uint32_t)tile % across) * KL_TILE_SIZE;
    int64_t first = KL_MIN(row * width + column, count), left = KL_MIN(width - column, count - first);
    kl_tile_line part = {first, (int)KL_MIN(left, (int64_t)KL_TILE_SIZE)};
    return part;
}

/* Counts a block of at most 2^30 elements. Windows start in the block and may read past its end. */
typedef struct {
    kl_rule_kind kind;
    union {
        kl_value_rule value;
        kl_interval_rule interval;
        kl_window_rule window;
    } rule;
    uint32_t slots; /* the rule's bins + KL_EXTRA_SLOTS */
    kl_strategy strategy;
    int64_t width;     /* of the matrix that tiles cover; its last row may be short */
    int block_threads; /* on a GPU; 0 leaves it to the kernel */
    uint64_t *table;   /* [slots], added to */
} kl_count_pass;

enum { KL_HAS_MISSING = 1, KL_HAS_INFINITY = 2, KL_HAS_FRACTION = 4 };

/* An array's range and kinds of value, found in one read. */
typedef struct {
    uint64_t low, high; /* keys of the finite extremes; low > high if there are none */
    uint64_t tiniest;   /* the bits of a float array's least magnitude above 0 */
    uint64_t flags;
} kl_extent;

KL_INLINE kl_extent kl_no_extent(void)
{
    kl_extent extent = {UINT64_MAX, 0, UINT64_MAX, 0};
    return extent;
}

KL_INLINE kl_extent kl_join_extents(kl_extent a, kl_extent b)
{
    kl_extent both = {KL_MIN(a.low, b.low), KL_MAX(a.high, b.high), KL_MIN(a.tiniest, b.tiniest),
                      a.flags | b.flags};
    return both;
}

KL_INLINE kl_extent kl_extent_of(const void *data, kl_dtype dtype, int64_t index)
{
    kl_extent extent = kl_no_extent();
    double value = kl_read_real(data, dtype, index);
    if (!kl_is_float(dtype)) {
        extent.low = extent.high = kl_integer_key((uint64_t)kl_read_integer(data, dtype, index), dtype);
    } else if (fabs(value) < (double)INFINITY) {
        extent.low = extent.high = kl_real_key(value);
        if (value != 0) extent.tiniest = kl_bits_of(fabs(value));
        if (rint(value) != value) extent.flags = KL_HAS_FRACTION;
    } else {
        extent.flags = value != value ? KL_HAS_MISSING : KL_HAS_INFINITY;
    }
    return extent;
}

/* Finds the distinct values of a block of integers or whole floats, at most 2^30 of them, and counts each. */
typedef struct {
    uint64_t low, high; /* integer keys that bound the values */
    uint64_t missing;   /* the key that a NaN gets, within those bounds and unlike any value's */
    uint64_t *keys;     /* [elements]: receives the distinct keys, rising */
    uint64_t *counts;   /* [elements]: receives how often each occurs */
    int64_t *found;     /* receives how many there are */

    /* If this is set, the pass may leave out keys that are not among so many commonest, other than `missing`.
     * It then sets found[1] to their number. */
    int64_t top;
} kl_distinct_pass;

KL_INLINE uint64_t kl_distinct_key(const void *data, kl_dtype dtype, int64_t index, uint64_t missing)
{
    if (kl_is_float(dtype) && isnan(kl_read_real(data, dtype, index))) return missing;
    return kl_integer_key((uint64_t)kl_read_integer(data, dtype, index), dtype);
}
