/* The argmin epilogue of assign_gemm.cu. It turns the GEMM's accumulators into labels without leaving
 * registers.
 *
 * A lane holds 2 rows by 2 centroids of each 16x8 accumulator fragment. For each row it keeps the minimum
 * estimate, and the candidates: the centroids whose estimates are within the error bound of that minimum. One
 * candidate is the label. Two go to the top-two recheck, and more to the full recheck. assign_pack.cuh orders
 * the centroids so that a lane seldom needs another's values. An estimate here is |c|^2 - 2 x.c, since |x|^2
 * cannot change the argmin. */
#pragma once

#include "kernels/cuda/cluster/assign_pack.cuh"

namespace kl {

/* KL_FILTER_IS_DECISIVE (error_bound.h) for one row, solved for the second estimate. `norm` is the row's
 * |x|^2. A centroid whose estimate is over above(minimum) cannot be the nearest. That holds only while
 * is_in_range(minimum), which is false for a NaN, or a row or centroid so far out that the bound fails. */
class Threshold {
  public:
    Threshold() = default;

    __device__ Threshold(kl_error_bound bound, float norm)
        : slope(1 / (1 - bound.margin)), offset(bound.margin * (2 * norm + bound.floor) * slope),
          limit(norm <= KL_FILTER_MAX_NORM ? 7 * KL_FILTER_MAX_NORM - norm : -INFINITY)
    {
    }

    __device__ float above(float minimum) const { return fmaf(minimum, slope, offset); }
    __device__ bool is_in_range(float minimum) const { return above(minimum) < limit; }

  private:
    float slope, offset, limit;
};

/* A row's running minimum, and its candidates. `count` may include a few that a later minimum has ruled out.
 */
struct Candidates {
    float minimum = KL_FILTER_PADDING;
    int32_t count = 0, labels[2] = {}; /* two of the candidates */

    /* Merges in the candidates of later centroids. `threshold` comes from the minimum of both. */
    __device__ Candidates with(Candidates later, float threshold) const
    {
        if (later.minimum > threshold) return *this;
        return {fminf(minimum, later.minimum),
                later.count + (minimum > threshold ? 0 : count),
                {later.labels[0], later.count > 1 ? later.labels[1] : labels[0]}};
    }
};

/* What is the same for every thread's epilogue. */
struct EpilogueParams {
    kl_error_bound bound;
    const LaneSegment *segments;
    bool wide;
    int rows;
    AmbiguousRows ambiguous;
    TopTwoLists top_two; /* a list for each warp */
};

/* One lane's argmin for its two rows. Give it every tile of accumulators in order; it writes a set's labels
 * when that set's last fragment has passed. Without TOP_TWO, every ambiguous row goes to the full recheck. */
template <bool TOP_TWO>
class ArgminEpilogue {
  public:
    Threshold thresholds[2];

    __device__ explicit ArgminEpilogue(const EpilogueParams &params)
        : params(params), row(int(grid_thread() / WARP) * MMA_M + lane() / QUAD)
    {
        begin_group();
    }

    __device__ void consume(const Accumulators &estimates)
    {
        for (int from = 0, end; from < N_FRAGMENTS && fragments_left > 0; from = end) {
            end = min(from + fragments_left, N_FRAGMENTS);
            next_label += 2 * (end - from);
            scan_fragments(estimates, (1U << end) - (1U << from));
            fragments_left -= end - from;
            if (fragments_left == 0) end_group();
        }
    }

    __device__ void finish() const
    {
        if (TOP_TWO && lane() == 0)
            params.top_two.counts[grid_thread() / WARP] = min(top_two, params.top_two.capacity);
    }

  private:
    const EpilogueParams &params;
    const int row; /* the lane's upper row; its lower is 8 further on */
    int group = 0, top_two = 0;
    int fragments_left; /* in the current set group */
    int32_t next_label; /* the label after those scanned, in this lane's segment */
    int32_t old_labels[2] = {};
    Candidates candidates[2];

    /* The group's first segment. Its address is warp-uniform, so branches on its members do not diverge. */
    __device__ const LaneSegment &first_segment() const { return params.segments[group * QUAD]; }
    __device__ LaneSegment own_segment() const { return load_words(&first_segment() + lane() % QUAD); }
    __device__ bool writes(const LaneSegment &own, int r) const
    {
        return own.set >= 0 && row + 8 * r < params.rows;
    }

    /* Updates both rows' candidates from the fragments whose bits are set in `wanted`. Comparisons are the
     * costly part, so each estimate takes one for the minimum, and is then tested by the sign bit of its
     * difference from the threshold. */
    __device__ void scan_fragments(const Accumulators &estimates, unsigned wanted)
    {
        auto for_each = [&](auto visit) {
#pragma unroll
            for (int fragment = 0; fragment < N_FRAGMENTS; fragment++)
                for (int i = 0; i < 4 && wanted >> fragment & 1; i++) visit(i / 2, estimates[fragment][i]);
        };
        float minimum[] = {KL_FILTER_PADDING, KL_FILTER_PADDING}, threshold[2];
        unsigned rejected[] = {~0U, ~0U}; /* a bit for each estimate, with the last one lowest */
        for_each([&](int r, float estimate) { minimum[r] = fminf(minimum[r], estimate); });
        for (int r = 0; r < 2; r++)
            threshold[r] = thresholds[r].above(fminf(minimum[r], candidates[r].minimum));
        for_each([&](int r, float estimate) {
            rejected[r] = __funnelshift_l(__float_as_uint(threshold[r] - estimate), rejected[r], 1);
        });
        for (int r = 0; r < 2; r++) {
            const int kept = int(~rejected[r]);
            candidates[r] = candidates[r].with(
                {minimum[r],
                 __popc(kept),
                 {next_label - WARP + __clz(kept), TOP_TWO ? next_label - __ffs(kept) : 0}},
                threshold[r]);
        }
    }

    /* One butterfly step of merging a quad's candidates, for a set that is split across its lanes. */
    __device__ void merge_lanes(int r, int distance)
    {
        auto theirs = [&](auto own) { return __shfl_xor_sync(WHOLE_WARP, own, distance); };
        const Candidates own = candidates[r],
                         other = {theirs(own.minimum),
                                  theirs(own.count),
                                  {theirs(own.labels[0]), TOP_TWO ? theirs(own.labels[1]) : 0}};
        candidates[r] = own.with(other, thresholds[r].above(fminf(own.minimum, other.minimum)));
    }

    __device__ void begin_group()
    {
        const LaneSegment own = own_segment();
        fragments_left = __ldg(&first_segment().fragments);
        next_label = own.first;
        for (int r = 0; r < 2; r++) {
            candidates[r] = {};
            if (writes(own, r)) old_labels[r] = own.labels.old_label(row + 8 * r, params.wide);
        }
    }

    __device__ void end_group()
    {
        const LaneSegment own = own_segment();
#pragma unroll 1
        for (int distance = 1; first_segment().is_split && distance < QUAD; distance *= 2)
            for (int r = 0; r < 2; r++) merge_lanes(r, distance);
        for (int r = 0; r < 2; r++) write_label(own, r);
        group++;
        begin_group();
    }

    /* Stores a candidate as row r's label. If the row is ambiguous, also queues it for the recheck that will
     * correct that. */
    __device__ void write_label(const LaneSegment &own, int r)
    {
        const Candidates &found = candidates[r];
        const bool is_in_range = thresholds[r].is_in_range(found.minimum);
        if (writes(own, r)) own.labels.replace(row + 8 * r, params.wide, old_labels[r], found.labels[0]);
        bool is_ambiguous = writes(own, r) & !(is_in_range & (found.count == 1));
        if constexpr (TOP_TWO) {
            const bool has_two = is_ambiguous & is_in_range & (found.count == 2);
            const unsigned lanes = __ballot_sync(WHOLE_WARP, has_two);
            const int place = top_two + __popc(lanes & ((1U << lane()) - 1));
            top_two += __popc(lanes);
            if (has_two && place < params.top_two.capacity) {
                params.top_two.lists[int64_t{row / MMA_M} * params.top_two.capacity + place] = {
                    row + 8 * r, own.set, {found.labels[0], found.labels[1]}};
                is_ambiguous = false;
            }
        }
        if (is_ambiguous) params.ambiguous.mark(own.set, row + 8 * r);
    }
};

} // namespace kl
