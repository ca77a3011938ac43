/* Turns the tensor cores' estimates into labels.
 *
 * Each lane of a quad receives its own two columns of a tile's products. So four sets go side by side, one to
 * a lane, and no standing has to cross lanes. A set that has no others of its size is cut in quarters
 * instead. */
#pragma once

#include "kernels/cuda/assign.cuh"
#include "kernels/cuda/panel.cuh"

namespace kl {

constexpr int QUAD = 4;

/* One lane's part in a bundle of sets that go side by side. */
struct alignas(16) Course {
    LabelRows labels;
    int32_t set;   /* -1 if the lane is not to write labels */
    int32_t first; /* label */
    int32_t tiles;
    bool is_quarter;
};

/* An estimate carries in its low bits which of a lane's products in a panel it is. */
constexpr unsigned NUMBER_BITS = 2 * PANEL_TILES - 1;

/* The three least estimates. */
struct Podium {
    float best = KL_SCREEN_NOBODY, second = KL_SCREEN_NOBODY, third = KL_SCREEN_NOBODY;
    int32_t origins[2] = {}; /* of the first two: the label that is numbered 0 in their panel */

    __device__ void enter(float estimate)
    {
        const float loser = fmaxf(best, estimate);
        best = fminf(best, estimate);
        third = fminf(third, fmaxf(second, loser));
        second = fminf(second, loser);
    }

    /* Says where those came from that have entered since it was as `before`. */
    __device__ void trace(const Podium &before, int32_t origin)
    {
        if (second != before.second)
            origins[1] = best != before.best && second == before.best ? origins[0] : origin;
        if (best != before.best) origins[0] = origin;
    }

    __device__ int32_t label(int place) const
    {
        return origins[place] + int(__float_as_uint(place ? second : best) & NUMBER_BITS);
    }

    __device__ Podium with(Podium other) const
    {
        const Podium winner = other.best < best ? other : *this, loser = other.best < best ? *this : other;
        return {winner.best,
                fminf(winner.second, loser.best),
                fminf(fminf(winner.third, loser.second), fmaxf(winner.second, loser.best)),
                {winner.origins[0], loser.best < winner.second ? loser.origins[0] : winner.origins[1]}};
    }

    __device__ Podium with_lane(int distance) const
    {
        auto theirs = [&](auto own) { return __shfl_xor_sync(WHOLE_WARP, own, distance); };
        return with({theirs(best), theirs(second), theirs(third), {theirs(origins[0]), theirs(origins[1])}});
    }
};

/* What a judge works with. */
struct Court {
    kl_screen screen;
    const Course *courses; /* [bundle][QUAD], and then one of no sets */
    bool wide;
    int rows;
    Leftovers leftovers;
    Duels duels; /* a list for each warp */
};

/* Goes through the tiles in order, for a lane's two rows. Estimates lack the rows' norms. Without DUELS it
 * has no use for the third best, which saves a third of its work. */
template <bool DUELS>
class Judge {
  public:
    float norms[2];

    __device__ explicit Judge(const Court &court)
        : court(court), row(int(grid_thread() / WARP) * WARP_ROWS + lane() / QUAD)
    {
        begin_bundle();
    }

    __device__ void take(const Products &estimates)
    {
        for (int from = 0, end; from < PANEL_TILES && left > 0; from = end) {
            end = min(from + left, PANEL_TILES);
            const unsigned wanted = (1U << end) - (1U << from);
            const Podium before[] = {podiums[0], podiums[1]};
#pragma unroll
            for (int tile = 0; tile < PANEL_TILES; tile++)
                for (int i = 0; i < 4 && wanted >> tile & 1; i++)
                    podiums[i / 2].enter(__uint_as_float((__float_as_uint(estimates[tile][i]) & value_bits) |
                                                         unsigned(2 * tile + i % 2)));
            for (int r = 0; r < 2; r++) podiums[r].trace(before[r], next - 2 * from);
            next += 2 * (end - from);
            left -= end - from;
            if (left == 0) end_bundle();
        }
    }

    __device__ void finish() const
    {
        if (DUELS && lane() == 0) court.duels.counts[grid_thread() / WARP] = min(duels, court.duels.room);
    }

  private:
    const Court &court;
    const int row; /* the upper */
    /* Hidden from the compiler, which would else load each number into a register, and keep this as the
     * constant. */
    const unsigned value_bits = __shfl_xor_sync(WHOLE_WARP, ~NUMBER_BITS ^ threadIdx.x, 1) ^ threadIdx.x ^ 1;
    int bundle = 0, duels = 0, left; /* tiles, in the bundle */
    int32_t next, old_labels[2] = {};
    Podium podiums[2];

    /* The compiler can see that all lanes agree on what is read from this one. */
    __device__ const Course &first_course() const
    {
        return court.courses[bundle * QUAD];
    }
    __device__ Course own_course() const
    {
        return load_words(&first_course() + lane() % QUAD);
    }
    __device__ bool writes(const Course &own, int r) const
    {
        return own.set >= 0 && row + 8 * r < court.rows;
    }

    __device__ void begin_bundle()
    {
        const Course own = own_course();
        left = __ldg(&first_course().tiles);
        next = own.first;
        for (int r = 0; r < 2; r++) {
            podiums[r] = {};
            if (writes(own, r)) old_labels[r] = own.labels.old_label(row + 8 * r, court.wide);
        }
    }

    __device__ void end_bundle()
    {
        const Course own = own_course();
        for (int r = 0; !DUELS && r < 2; r++) podiums[r].third = 0, podiums[r].origins[1] = 0;
#pragma unroll 1
        for (int distance = 1; first_course().is_quarter && distance < QUAD; distance *= 2)
            for (Podium &podium : podiums) podium = podium.with_lane(distance);
        for (int r = 0; r < 2; r++) pronounce(own, r);
        bundle++;
        begin_bundle();
    }

    __device__ void pronounce(const Course &own, int r)
    {
        const Podium &podium = podiums[r];
        auto rules_out = [&](float estimate) -> bool {
            return KL_SCREEN_SETTLES(court.screen, podium.best + norms[r], estimate + norms[r], norms[r]);
        };
        if (writes(own, r)) own.labels.replace(row + 8 * r, court.wide, old_labels[r], podium.label(0));
        bool open = writes(own, r) & !rules_out(podium.second);
        if constexpr (DUELS) {
            const bool has_two = open & rules_out(podium.third);
            const unsigned lanes = __ballot_sync(WHOLE_WARP, has_two);
            const int place = duels + __popc(lanes & ((1U << lane()) - 1));
            duels += __popc(lanes);
            if (has_two && place < court.duels.room) {
                court.duels.lists[int64_t{row / WARP_ROWS} * court.duels.room + place] = {
                    row + 8 * r, own.set, {podium.label(0), podium.label(1)}};
                open = false;
            }
        }
        if (open) court.leftovers.leave_open(own.set, row + 8 * r);
    }
};

} // namespace kl
