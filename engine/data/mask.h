/* The rows that a condition keeps, counted by tile so that each tile can be listed on its own. */
#pragma once

#include "engine/core/memory.h"
#include "engine/core/value.h"

enum { KL_MASK_TILE = 1 << 12 };

typedef struct {
    const kl_value *holds;  /* a row is kept if its entry is neither 0 nor missing */
    const int64_t *offered; /* the rows to look at, or NULL for the first so many */
    int64_t tiles, kept;
    int64_t *before; /* [tiles + 1]: the rows kept in earlier tiles */
} kl_mask;

/* Looks at `count` rows, and notes how many of their entries are missing. */
kl_mask kl_mask_of(kl_arena *arena, const kl_value *holds, const int64_t *offered, int64_t count);

/* Lists one tile's kept rows, and returns how many they are. */
int64_t kl_list_tile(const kl_mask *mask, int64_t tile, int64_t *to);

void kl_list_kept_rows(const kl_job *job, const kl_mask *mask, int64_t *to);
