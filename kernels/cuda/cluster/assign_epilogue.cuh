/* Turns the tensor cores' estimates into labels. */
#pragma once

#include "kernels/cuda/cluster/assign_pack.cuh"

namespace kl {

/* KL_SCREEN_SETTLES turned round, for one row: the least estimate rules out those above a bar. */
class Bar {
  public:
    Bar() = default;

    __device__ Bar(kl_screen screen, float norm)
        : gain(1 / (1 - screen.margin)), slack(screen.margin * (2 * norm + screen.floor) * gain),
          highest(norm <= KL_SCREEN_REACH ? 7 * KL_SCREEN_REACH - norm : -INFINITY)
    {
    }

    __device__ float over(float least) const { return fmaf(least, gain, slack); }
    __device__ bool holds(float least) const { return over(least) < highest; }

  private:
    float gain, slack, highest;
};

/* The centroids that are not ruled out, and perhaps a few that are. */
struct Shortlist {
    float least = KL_SCREEN_NOBODY;
    int32_t count = 0, labels[2] = {}; /* two of them */

    /* `bar` is over the least of both. */
    __device__ Shortlist with(Shortlist later, float bar) const
    {
        if (later.least > bar) return *this;
        return {fminf(least, later.least),
                later.count + (least > bar ? 0 : count),
                {later.labels[0], later.count > 1 ? later.labels[1] : labels[0]}};
    }
};

/* What a judge works with. */
struct Court {
    kl_screen screen;
    const Course *courses;
    bool wide;
    int rows;
    Leftovers leftovers;
    Duels duels; /* a list for each warp */
};

/* Goes through the tiles in order, for a lane's two rows. Estimates lack the rows' norms. Without DUELS, any
 * row in doubt is left open. */
template <bool DUELS>
class Judge {
  public:
    Bar bars[2];

    __device__ explicit Judge(const Court &court)
        : court(court), row(int(grid_thread() / WARP) * WARP_ROWS + lane() / QUAD)
    {
        begin_bundle();
    }

    __device__ void take(const Products &estimates)
    {
        for (int from = 0, end; from < PANEL_TILES && left > 0; from = end) {
            end = min(from + left, PANEL_TILES);
            next += 2 * (end - from);
            take_tiles(estimates, (1U << end) - (1U << from));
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
    int bundle = 0, duels = 0;
    int left;     /* tiles, in the bundle */
    int32_t next; /* label, along the course */
    int32_t old_labels[2] = {};
    Shortlist lists[2];

    /* The compiler can see that all lanes agree on what is read from this one. */
    __device__ const Course &first_course() const { return court.courses[bundle * QUAD]; }
    __device__ Course own_course() const { return load_words(&first_course() + lane() % QUAD); }
    __device__ bool writes(const Course &own, int r) const
    {
        return own.set >= 0 && row + 8 * r < court.rows;
    }

    /* Comparisons are the dear part, so each estimate meets one to find the least, and then gives the sign of
     * its difference from the bar. */
    __device__ void take_tiles(const Products &estimates, unsigned wanted)
    {
        auto for_each = [&](auto visit) {
#pragma unroll
            for (int tile = 0; tile < PANEL_TILES; tile++)
                for (int i = 0; i < 4 && wanted >> tile & 1; i++) visit(i / 2, estimates[tile][i]);
        };
        float least[] = {KL_SCREEN_NOBODY, KL_SCREEN_NOBODY}, bar[2];
        unsigned out[] = {~0U, ~0U}; /* a bit each, the last lowest */
        for_each([&](int r, float estimate) { least[r] = fminf(least[r], estimate); });
        for (int r = 0; r < 2; r++) bar[r] = bars[r].over(fminf(least[r], lists[r].least));
        for_each([&](int r, float estimate) {
            out[r] = __funnelshift_l(__float_as_uint(bar[r] - estimate), out[r], 1);
        });
        for (int r = 0; r < 2; r++) {
            const int in = int(~out[r]);
            lists[r] = lists[r].with(
                {least[r], __popc(in), {next - WARP + __clz(in), DUELS ? next - __ffs(in) : 0}}, bar[r]);
        }
    }

    __device__ void join_quarters(int r, int distance)
    {
        auto theirs = [&](auto own) { return __shfl_xor_sync(WHOLE_WARP, own, distance); };
        const Shortlist own = lists[r], other = {theirs(own.least),
                                                 theirs(own.count),
                                                 {theirs(own.labels[0]), DUELS ? theirs(own.labels[1]) : 0}};
        lists[r] = own.with(other, bars[r].over(fminf(own.least, other.least)));
    }

    __device__ void begin_bundle()
    {
        const Course own = own_course();
        left = __ldg(&first_course().tiles);
        next = own.first;
        for (int r = 0; r < 2; r++) {
            lists[r] = {};
            if (writes(own, r)) old_labels[r] = own.labels.old_label(row + 8 * r, court.wide);
        }
    }

    __device__ void end_bundle()
    {
        const Course own = own_course();
#pragma unroll 1
        for (int distance = 1; first_course().is_quarter && distance < QUAD; distance *= 2)
            for (int r = 0; r < 2; r++) join_quarters(r, distance);
        for (int r = 0; r < 2; r++) pronounce(own, r);
        bundle++;
        begin_bundle();
    }

    __device__ void pronounce(const Course &own, int r)
    {
        const Shortlist &list = lists[r];
        const bool holds = bars[r].holds(list.least);
        if (writes(own, r)) own.labels.replace(row + 8 * r, court.wide, old_labels[r], list.labels[0]);
        bool open = writes(own, r) & !(holds & (list.count == 1));
        if constexpr (DUELS) {
            const bool has_two = open & holds & (list.count == 2);
            const unsigned lanes = __ballot_sync(WHOLE_WARP, has_two);
            const int place = duels + __popc(lanes & ((1U << lane()) - 1));
            duels += __popc(lanes);
            if (has_two && place < court.duels.room) {
                court.duels.lists[int64_t{row / WARP_ROWS} * court.duels.room + place] = {
                    row + 8 * r, own.set, {list.labels[0], list.labels[1]}};
                open = false;
            }
        }
        if (open) court.leftovers.leave_open(own.set, row + 8 * r);
    }
};

} // namespace kl
