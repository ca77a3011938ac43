/* The argmin epilogue of assign_gemm.cu and assign_rounded.cu. It turns the GEMM's accumulators into labels
 * without leaving registers.
 *
 * A lane holds 2 rows by 2 centroids of each 16x8 accumulator fragment. For each row it keeps the minimum
 * estimate, and the candidates: the centroids whose estimates are within the error bound of that minimum. One
 * candidate is the label. Two go to the top-two recheck, and more to the next filter or the full recheck.
 * assign_pack.cuh orders the centroids so that a lane seldom needs another's values. An estimate here is
 * |c|^2 - 2 x.c, since |x|^2 cannot change the argmin. */
#pragma once

#include "kernels/cuda/cluster/assign_pack.cuh"

namespace kl {

/* KL_FILTER_IS_DECISIVE (error_bound.h) for one row, solved for the second estimate. `norm` is the row's
 * |x|^2. A centroid whose estimate is over above(minimum) cannot be the nearest. That holds only while
 * is_in_range(minimum), which is false for a NaN, or a row or centroid so far out that the bound fails. */
class Threshold {
  public:
    Threshold() = default;

    __device__ Threshold(float slope, float offset, float norm) : slope(slope), offset(offset), norm(norm) {}

    __device__ Threshold(kl_error_bound bound, float norm)
        : Threshold(1 / (1 - bound.margin), bound.margin * (2 * norm + bound.floor), norm)
    {
        offset *= slope;
    }

    __device__ float above(float minimum) const { return fmaf(minimum, slope, offset); }
    __device__ bool is_in_range(float minimum) const
    {
        return (norm <= KL_FILTER_MAX_NORM) & (above(minimum) < 7 * KL_FILTER_MAX_NORM - norm);
    }

    /* At most how much farther than the nearest centroid is any whose estimate is `runner_up` or more. Either
     * filter's error is a line in the squared distance D, whose slope is under `slope` - 1, and above() adds
     * twice its value at the nearest. So the two D differ by `gap` at least. The nearest's is under
     * `nearest`, where a hundredth of the norm covers what rounding does to all of a row's estimates alike.
     * The last hundredth covers this arithmetic. */
    __device__ float margin(float minimum, float runner_up) const
    {
        const float gap = __fdividef(fminf(runner_up, 8 * KL_FILTER_MAX_NORM) - above(minimum), slope),
                    nearest = fmaxf(above(minimum) + 1.01F * norm, 0) + 0x1p-10F;
        return gap > 0 ? 0.99F * __fdividef(gap, (nearest + gap) * rsqrtf(nearest + gap) +
                                                     nearest * rsqrtf(nearest))
                       : 0;
    }

  private:
    float slope, offset, norm;
};

/* A row's running minimum, and its candidates. `count` may include a few that a later minimum has ruled out.
 */
struct Candidates {
    float minimum = KL_FILTER_PADDING;
    int32_t count = 0, labels[2] = {}; /* two of the candidates */
    float runner_up =
        KL_FILTER_PADDING; /* for margins: the next estimate after the minimum, if `count` is 1 */

    /* Merges in the candidates of later centroids. `threshold` comes from the minimum of both. It
     * selects and never branches, since some lane nearly always has a new candidate. */
    __device__ Candidates with(Candidates later, float threshold) const
    {
        const float next = fminf(fminf(runner_up, later.runner_up), fmaxf(minimum, later.minimum));
        const int32_t added = later.minimum > threshold ? 0 : later.count;
        const int32_t kept = added > 0 ? labels[0] : labels[1];
        return {fminf(minimum, later.minimum),
                added + (minimum > threshold ? 0 : count),
                {added > 0 ? later.labels[0] : labels[0], added > 1 ? later.labels[1] : kept},
                next};
    }
};

/* What is the same for every thread's epilogue. */
struct EpilogueParams {
    kl_error_bound bound;
    const LaneSegment *segments;
    bool wide;
    int rows;
    AmbiguousRows ambiguous;
    TopTwoLists top_two; /* a list for each 16 rows */
    kl_row_margins margins;
};

/* Where the ambiguous rows go. */
enum Recheck {
    FULL, /* all to the full recheck */
    TOP_TWO_OR_FULL,
    TOP_TWO_OR_NONE /* those with over two candidates are the caller's to settle */
};

/* One lane's argmin for its two rows. Give it every tile of accumulators in order; it writes a set's labels
 * when that set's last fragment has passed, and with MARGINS the rows' margins too. */
template <Recheck RECHECK, bool MARGINS>
class ArgminEpilogue {
    static constexpr bool TOP_TWO = RECHECK != FULL;

  public:
    Threshold thresholds[2];
    unsigned unsettled = 0; /* under TOP_TWO_OR_NONE: bit r is set if row r is left ambiguous in some set */

    /* `list` is the warp's among the top-two lists. */
    __device__ ArgminEpilogue(const EpilogueParams &params, const int (&rows)[2], int list)
        : params(params), rows{rows[0], rows[1]}, list(list)
    {
        begin_group();
    }

    __device__ void consume(const Accumulators &estimates)
    {
        if (fragments_left > N_FRAGMENTS) return scan_whole<1>(&estimates);
        for (int from = 0, end; from < N_FRAGMENTS && fragments_left > 0; from = end) {
            end = min(from + fragments_left, N_FRAGMENTS);
            next_label += 2 * (end - from);
            scan_fragments<1>(&estimates, (1U << end) - (1U << from));
            fragments_left -= end - from;
            if (fragments_left == 0) end_group();
        }
    }

    __device__ void consume(const Accumulators (&tiles)[2])
    {
        if (fragments_left > 2 * N_FRAGMENTS) return scan_whole<2>(tiles);
#pragma unroll
        for (const Accumulators &tile : tiles) consume(tile);
    }

    /* Returns the length of the warp's top-two list. */
    __device__ int finish() const
    {
        const int count = min(top_two, params.top_two.capacity);
        if (TOP_TWO && lane() == 0 && count > 0) params.top_two.counts[list] = count;
        return count;
    }

  private:
    const EpilogueParams &params;
    const int rows[2]; /* the lane's upper and lower rows, which are past the block's end if it has none */
    const int list;
    int group = 0, top_two = 0;
    int fragments_left; /* in the current set group */
    int32_t next_label; /* the label after those scanned, in this lane's segment */
    Candidates candidates[2];

    /* The group's first segment. Its address is warp-uniform, so branches on its members do not diverge. */
    __device__ const LaneSegment &first_segment() const
    {
        return params.segments[group * QUAD];
    }
    __device__ LaneSegment own_segment() const
    {
        return load_words(&first_segment() + lane() % QUAD);
    }
    __device__ bool writes(const LaneSegment &own, int r) const
    {
        return own.set >= 0 && rows[r] < params.rows;
    }

    /* Updates both rows' candidates from the fragments whose bits are set in `wanted`. Comparisons are the
     * costly part, so each estimate takes one for the minimum, and is then tested by the sign bit of its
     * difference from the threshold. */
    template <int TILES>
    __device__ void scan_fragments(const Accumulators *estimates, unsigned wanted)
    {
        static_assert(2 * TILES * N_FRAGMENTS <= 32, "each of a row's estimates takes a bit of one word");
        auto for_each = [&](auto visit) {
#pragma unroll
            for (int fragment = 0; fragment < TILES * N_FRAGMENTS; fragment++)
                for (int i = 0; i < 4 && wanted >> fragment & 1; i++)
                    visit(i / 2, estimates[fragment / N_FRAGMENTS][fragment % N_FRAGMENTS][i]);
        };
        float minimum[] = {KL_FILTER_PADDING, KL_FILTER_PADDING}, threshold[2];
        unsigned rejected[] = {~0U, ~0U}; /* a bit for each estimate, with the last one lowest */
        for_each([&](int r, float estimate) { minimum[r] = fminf(minimum[r], estimate); });
        for (int r = 0; r < 2; r++)
            threshold[r] = thresholds[r].above(fminf(minimum[r], candidates[r].minimum));
        int closest[] = {INT32_MAX,
                         INT32_MAX}; /* as integers, the least negative float is the least of all */
        for_each([&](int r, float estimate) {
            const int lead = __float_as_int(threshold[r] - estimate);
            rejected[r] = __funnelshift_l(unsigned(lead), rejected[r], 1);
            closest[r] = min(closest[r], lead);
        });
        for (int r = 0; r < 2; r++) {
            const int kept = int(~rejected[r]);
            candidates[r] = candidates[r].with(
                {minimum[r],
                 __popc(kept),
                 {next_label - WARP + __clz(kept), TOP_TWO ? next_label - __ffs(kept) : 0},
                 MARGINS && closest[r] < 0 ? threshold[r] - __int_as_float(closest[r]) : KL_FILTER_PADDING},
                threshold[r]);
        }
    }

    /* The usual case for a large k: tiles within one set group, with no masks. */
    template <int TILES>
    __device__ void scan_whole(const Accumulators *estimates)
    {
        next_label += 2 * TILES * N_FRAGMENTS;
        fragments_left -= TILES * N_FRAGMENTS;
        scan_fragments<TILES>(estimates, ~0U);
    }

    /* One butterfly step of merging a quad's candidates, for a set that is split across its lanes. */
    __device__ void merge_lanes(int r, int distance)
    {
        auto theirs = [&](auto own) { return __shfl_xor_sync(WHOLE_WARP, own, distance); };
        const Candidates own = candidates[r],
                         other = {theirs(own.minimum),
                                  theirs(own.count),
                                  {theirs(own.labels[0]), TOP_TWO ? theirs(own.labels[1]) : 0},
                                  MARGINS ? theirs(own.runner_up) : 0};
        candidates[r] = own.with(other, thresholds[r].above(fminf(own.minimum, other.minimum)));
    }

    __device__ void begin_group()
    {
        fragments_left = __ldg(&first_segment().fragments);
        next_label = __ldg(&params.segments[group * QUAD + lane() % QUAD].first);
        for (Candidates &of_row : candidates) of_row = {};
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
        if (writes(own, r)) kl_set_label({own.labels, 0, params.wide}, 0, rows[r], found.labels[0]);
        bool is_ambiguous = writes(own, r) & !(is_in_range & (found.count == 1));
        if (MARGINS && writes(own, r))
            static_cast<__half *>(params.margins.data)[own.slot * params.margins.stride + rows[r]] =
                __float2half_rd(is_ambiguous ? 0 : thresholds[r].margin(found.minimum, found.runner_up));
        if constexpr (TOP_TWO) {
            const bool has_two = is_ambiguous & is_in_range & (found.count == 2);
            const unsigned lanes = __ballot_sync(WHOLE_WARP, has_two);
            const int place = top_two + __popc(lanes & ((1U << lane()) - 1));
            top_two += __popc(lanes);
            if (has_two && place < params.top_two.capacity) {
                params.top_two.lists[int64_t{list} * params.top_two.capacity + place] = {
                    rows[r], own.set, {found.labels[0], found.labels[1]}};
                is_ambiguous = false;
            }
        }
        if (RECHECK == TOP_TWO_OR_NONE) unsettled |= unsigned{is_ambiguous} << r;
        else if (is_ambiguous) params.ambiguous.mark(own.set, rows[r]);
    }
};

/* The rows that go to each filter. */
struct FilterRows {
    RowList due;       /* for the first */
    RowList unsettled; /* what the one-product filter leaves; its `rows` is null if there is no such filter */
    const kl_filter_account *account;

    __device__ RowList for_three_products() const
    {
        return unsettled.rows && !account->has_given_up ? unsettled : due;
    }
};

/* The one-product filter. It fills `rows.unsettled`, and as many top-two lists as there are groups of 16
 * rows. */
void filter_rounded(kl_device *device, kl_block block, const kl_assign_pass &pass,
                    const PackedCentroids &packed, const EpilogueParams &params, FilterRows rows);

} // namespace kl
