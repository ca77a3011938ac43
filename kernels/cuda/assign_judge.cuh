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
    int32_t set;    /* -1 if the lane is not to write labels */
    int32_t first;  /* label */
    int32_t length; /* two for each of the bundle's tiles */
    bool is_quarter;
};

/* The three least estimates. */
struct Podium {
    float best = KL_SCREEN_NOBODY, second = KL_SCREEN_NOBODY, third = KL_SCREEN_NOBODY;

    __device__ void enter(float estimate)
    {
        const float loser = fmaxf(best, estimate);
        best = fminf(best, estimate);
        third = fminf(third, fmaxf(second, loser));
        second = fminf(second, loser);
    }
};

struct Verdict : Podium {
    int32_t labels[2];

    __device__ Verdict with(Verdict other) const
    {
        const Verdict winner = other.best < best ? other : *this, loser = other.best < best ? *this : other;
        return {{winner.best, fminf(winner.second, loser.best),
                 fminf(fminf(winner.third, loser.second), fmaxf(winner.second, loser.best))},
                {winner.labels[0], loser.best < winner.second ? loser.labels[0] : winner.labels[1]}};
    }

    __device__ Verdict with_lane(int distance) const
    {
        auto theirs = [&](auto own) { return __shfl_xor_sync(WHOLE_WARP, own, distance); };
        return with({{theirs(best), theirs(second), theirs(third)}, {theirs(labels[0]), theirs(labels[1])}});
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
        for (int from = 0, end; from < PANEL_TILES && stop > 0; from = end) {
            end = min(from + (stop - at) / 2, PANEL_TILES);
            const unsigned first_number = unsigned(at - 2 * from), wanted = (1U << end) - (1U << from);
#pragma unroll
            for (int tile = 0; tile < PANEL_TILES; tile++)
                for (int i = 0; i < 4 && wanted >> tile & 1; i++)
                    podiums[i / 2].enter(
                        numbered(estimates[tile][i], first_number + unsigned(2 * tile + i % 2)));
            at += 2 * (end - from);
            if (at == stop) end_group();
        }
    }

    __device__ void finish() const
    {
        if (DUELS && lane() == 0) court.duels.counts[grid_thread() / WARP] = min(duels, court.duels.room);
    }

  private:
    const Court &court;
    const int row; /* the upper */
    int bundle = 0, duels = 0;
    int at, stop; /* along the course: the next tile, and the group's end */
    int32_t old_labels[2] = {};
    Podium podiums[2];
    Verdict verdicts[2];

    /* The compiler can see that all lanes agree on these. */
    __device__ int length() const
    {
        return __ldg(&court.courses[bundle * QUAD].length);
    }
    __device__ bool is_quartered() const
    {
        return court.courses[bundle * QUAD].is_quarter;
    }

    __device__ Course own_course() const
    {
        return load_words(court.courses + bundle * QUAD + lane() % QUAD);
    }
    __device__ bool writes(const Course &own, int r) const
    {
        return own.set >= 0 && row + 8 * r < court.rows;
    }

    __device__ void begin_bundle()
    {
        const Course own = own_course();
        at = 0;
        stop = min(length(), GROUP);
        for (int r = 0; r < 2; r++)
            if (writes(own, r)) old_labels[r] = own.labels.old_label(row + 8 * r, court.wide);
    }

    __device__ void end_group()
    {
        const Course own = own_course();
        const int32_t first = own.first + ((at - 1) & -GROUP);
        for (int r = 0; r < 2; r++) {
            const Podium &podium = podiums[r];
            const Verdict latest = {
                {podium.best, podium.second, DUELS ? podium.third : 0},
                {first + number_of(podium.best), DUELS ? first + number_of(podium.second) : 0}};
            verdicts[r] = at <= GROUP ? latest : verdicts[r].with(latest);
            podiums[r] = {};
        }
        stop = min(length(), at + GROUP);
        if (at < length()) return;
#pragma unroll 1
        for (int distance = 1; is_quartered() && distance < QUAD; distance *= 2)
            for (Verdict &verdict : verdicts) verdict = verdict.with_lane(distance);
        for (int r = 0; r < 2; r++) pronounce(own, r);
        bundle++;
        begin_bundle();
    }

    __device__ void pronounce(const Course &own, int r)
    {
        const Verdict &verdict = verdicts[r];
        auto rules_out = [&](float estimate) -> bool {
            return KL_SCREEN_SETTLES(court.screen, verdict.best + norms[r], estimate + norms[r], norms[r]);
        };
        if (writes(own, r)) own.labels.replace(row + 8 * r, court.wide, old_labels[r], verdict.labels[0]);
        bool open = writes(own, r) & !rules_out(verdict.second);
        if constexpr (DUELS) {
            const bool has_two = open & rules_out(verdict.third);
            const unsigned lanes = __ballot_sync(WHOLE_WARP, has_two);
            const int place = duels + __popc(lanes & ((1U << lane()) - 1));
            duels += __popc(lanes);
            if (has_two && place < court.duels.room) {
                court.duels.lists[int64_t{row / WARP_ROWS} * court.duels.room + place] = {
                    row + 8 * r, own.set, {verdict.labels[0], verdict.labels[1]}};
                open = false;
            }
        }
        if (open) court.leftovers.leave_open(own.set, row + 8 * r);
    }
};

} // namespace kl
