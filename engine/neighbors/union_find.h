/* Disjoint sets of rows, joined by size, with path halving. */
#pragma once

#include "engine/core/memory.h"

/* [row]: its parent, or at a root minus the set's size. */
static inline int32_t *kl_singletons(kl_arena *arena, int64_t count)
{
    int32_t *sets = kl_arena_alloc(arena, count, sizeof *sets);
    for (int64_t i = 0; sets && i < count; i++) sets[i] = -1;
    return sets;
}

static inline int32_t kl_root(int32_t *sets, int32_t row)
{
    while (sets[row] >= 0) {
        if (sets[sets[row]] >= 0) sets[row] = sets[sets[row]];
        row = sets[row];
    }
    return row;
}

/* Joins the sets of two different roots, and returns the root of their union. */
static inline int32_t kl_unite(int32_t *sets, int32_t a, int32_t b)
{
    const int32_t larger = sets[a] <= sets[b] ? a : b, smaller = larger == a ? b : a;
    sets[larger] += sets[smaller];
    sets[smaller] = larger;
    return larger;
}
