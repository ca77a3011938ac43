/* What the kernels of an assignment share: the centroids' layout, and the screen's standings. */
#pragma once

#include "kernels/cuda/panel.cuh"
#include "kernels/screen.h"

namespace kl {

constexpr int GROUP_TILES = 4, GROUP = GROUP_TILES * TILE_CENTROIDS;
constexpr int NARROW_COLUMNS = 4;

/* A set, with all that the inner loop would otherwise have to work out. */
struct alignas(16) PlacedSet {
    int32_t k, place;
    char *labels, *before;
};

/* A row that only two centroids are left to compete for. */
struct alignas(16) Duel {
    int32_t row, set, labels[2];
};

/* The centroids, each set padded to whole tiles and the last to a whole panel; and what the screen leaves. */
struct Prepared {
    kl_screen screen;
    PlacedSet *sets;
    PanelChunk *panels; /* [panel][chunk]: -2 times the screen's coordinates */
    float4 *narrow;     /* [place]: the same in float32, in place of those, if the rows are narrow */
    float *norms;       /* [place] */
    double *turned;     /* [column][place]: as given, for confirming */
    void *centre;       /* in the rows' type, padded to whole chunks */
    int64_t places;
    int chunks;

    uint32_t *open; /* [set][words]: a bit for each row that is to meet all the set's centroids */
    int64_t words;
    Duel *duels; /* [row / WARP_ROWS][duels_a_warp] */
    int *duel_counts, duels_a_warp;
};

void assign_narrow(kl_device *device, kl_block block, const kl_assign_pass &pass, const Prepared &prepared);
void assign_wide(kl_device *device, kl_block block, const kl_assign_pass &pass, Prepared prepared);

/* Each gives rows the canonical distance's choice. The first may leave some open for the second. */
void settle_duels(kl_device *device, kl_block block, const kl_assign_pass &pass, const Prepared &prepared);
void confirm_labels(kl_device *device, kl_block block, const kl_assign_pass &pass, const Prepared &prepared);

/* The two least estimates. Each carries its centroid's number within the group in its low five bits. */
struct Standing {
    float best, second;

    __device__ Standing with(Standing other) const
    {
        return {fminf(best, other.best), fminf(fminf(second, other.second), fmaxf(best, other.best))};
    }
};

__device__ inline float numbered(float estimate, unsigned number)
{
    return __uint_as_float((__float_as_uint(estimate) & ~(GROUP - 1U)) | number);
}

__device__ inline void leave_open(const Prepared &prepared, int s, int64_t row)
{
    atomicOr(prepared.open + s * prepared.words + row / WARP, 1U << row % WARP);
}

/* The old label comes from far away. Nothing may look at it before it is stored again. */
__device__ inline int32_t raw_label(const PlacedSet &set, int64_t row, bool wide)
{
    return wide ? reinterpret_cast<int32_t *>(set.labels)[row] : reinterpret_cast<uint8_t *>(set.labels)[row];
}

} // namespace kl
