/* Updates clusters' exact sums with the rows that changed label, as a sort and a segmented reduction.
 *
 * A block of 256 threads takes one set, a strip of 32, 64 or 128 columns, and a chunk of the rows. For each
 * span of 2,048 rows it counting-sorts the arrivals and departures by cluster. So every lane has work however
 * few rows moved, and each cluster's segment is summed in registers before one atomic. */
#include "kernels/cuda/cluster/limb_table.cuh"
#include "kernels/cuda/elements.cuh"

namespace kl {
namespace {

constexpr int THREADS = 256, ROWS_EACH = 8, SPAN = THREADS * ROWS_EACH, MAX_SHARED_SIZES = 1024;
constexpr int SPANS = 8; /* scanned together, and sorted together if at most SPAN of their rows changed */

/* A row's arrival in a cluster, or its departure. */
struct Entry {
    static constexpr int ROW_BITS = 14, LABEL_BITS = 31 - ROW_BITS;
    static_assert(SPANS * SPAN == 1 << ROW_BITS);
    uint32_t bits;

    static __device__ Entry of(unsigned row, unsigned departs, unsigned label)
    {
        return {row | departs << ROW_BITS | label << (ROW_BITS + 1)};
    }
    __device__ int row() const { return int(bits % (1 << ROW_BITS)); } /* from the first of the spans */
    __device__ bool departs() const { return bits >> ROW_BITS & 1; }
    __device__ int32_t label() const { return int32_t(bits >> (ROW_BITS + 1)); } /* the label's low bits */
};

struct Changes {
    Entry entries[2 * SPAN];
    int starts[THREADS]; /* by label, modulo THREADS */
    int of_warp[THREADS / WARP];
    int moved; /* by the block so far */
    int32_t sizes[MAX_SHARED_SIZES];
};

/* Eight byte labels, as the two aligned words that they lie in. Eight more must follow them. */
struct LabelBytes {
    uint64_t words[2];
    unsigned shift;

    LabelBytes() = default;

    __device__ LabelBytes(kl_labels labels, int32_t slot, int64_t first)
    {
        const auto address =
            reinterpret_cast<uintptr_t>(labels.data) + uint64_t(slot * labels.stride + first);
        for (int i = 0; i < 2; i++)
            words[i] = __ldg(reinterpret_cast<const uint64_t *>(address & ~uintptr_t{7}) + i);
        shift = unsigned(address & 7) * 8;
    }

    __device__ uint64_t value() const { return words[0] >> shift | words[1] << 1 << (63 - shift); }
};

__device__ int32_t label_of(const kl_accumulate_pass &pass, kl_set set, int64_t row, bool before)
{
    return !before              ? kl_label(pass.labels, set.slot, row)
           : pass.previous.data ? kl_label(pass.previous, set.slot - pass.slots_back, row)
                                : KL_NO_LABEL;
}

/* Returns a bit for each of `count` rows from `first` on, up to ROWS_EACH, set if its label changed. */
template <typename Label>
__device__ unsigned compare_singly(const kl_accumulate_pass &pass, kl_set set, int64_t first, int64_t count)
{
    const Label *now = static_cast<const Label *>(pass.labels.data) + set.slot * pass.labels.stride + first,
                *before = static_cast<const Label *>(pass.previous.data) +
                          (set.slot - pass.slots_back) * pass.previous.stride + first;
    unsigned changed = 0;
#pragma unroll
    for (int i = 0; i < ROWS_EACH; i++) {
        const int at = int(min(int64_t{i}, count - 1));
        changed |= unsigned{__ldg(now + at) != (pass.previous.data ? __ldg(before + at) : Label(KL_NO_LABEL))}
                   << i;
    }
    return changed & ((1U << min(count, int64_t{ROWS_EACH})) - 1);
}

/* Returns a bit for each of a thread's rows in the spans from `first` on, set if its label changed. Byte
 * labels are compared by words, but for the block's last few. Several spans' loads are in flight at once. */
__device__ uint64_t changed_rows(const kl_accumulate_pass &pass, kl_set set, int64_t first, int64_t end,
                                 int64_t block_end)
{
    constexpr int IN_FLIGHT = 4;
    const int64_t words_end = pass.labels.wide ? 0 : min(end, block_end - ROWS_EACH) / ROWS_EACH * ROWS_EACH;
    const kl_labels previous = pass.previous.data ? pass.previous : pass.labels;
    first += threadIdx.x * ROWS_EACH;
    uint64_t changed = 0;
#pragma unroll 1
    for (int span = 0; span < SPANS && first + span * SPAN < words_end; span += IN_FLIGHT) {
        LabelBytes now[IN_FLIGHT], before[IN_FLIGHT];
        for (int i = 0; i < IN_FLIGHT; i++) {
            const int64_t row = min(first + (span + i) * SPAN, words_end - ROWS_EACH);
            now[i] = LabelBytes(pass.labels, set.slot, row);
            before[i] = LabelBytes(previous, set.slot - pass.slots_back, row);
        }
        for (int i = 0; i < IN_FLIGHT; i++) {
            const unsigned bits =
                kl_differing_bytes(now[i].value(), pass.previous.data ? before[i].value() : UINT64_MAX);
            changed |= uint64_t{first + (span + i) * SPAN < words_end ? bits : 0} << (span + i) * ROWS_EACH;
        }
    }
#pragma unroll 1
    for (int span = 0; span < SPANS && first + span * SPAN < end && words_end < end; span++) {
        const int64_t row = first + span * SPAN;
        if (row < words_end) continue;
        changed |= uint64_t{pass.labels.wide ? compare_singly<int32_t>(pass, set, row, end - row)
                                             : compare_singly<uint8_t>(pass, set, row, end - row)}
                   << span * ROWS_EACH;
    }
    return changed;
}

template <typename Visit>
__device__ void for_each_entry(uint64_t changed, const kl_accumulate_pass &pass, kl_set set, int64_t first,
                               Visit visit)
{
    for (; changed; changed &= changed - 1) {
        unsigned bit = unsigned(__ffsll(int64_t(changed)) - 1),
                 row = bit / ROWS_EACH * SPAN + threadIdx.x * ROWS_EACH + bit % ROWS_EACH;
        int32_t to = label_of(pass, set, first + row, false), from = label_of(pass, set, first + row, true);
        if (to != KL_NO_LABEL) visit(row, 0U, unsigned(to));
        if (from != KL_NO_LABEL) visit(row, 1U, unsigned(from));
    }
}

/* Sorts the changed rows' entries by label, with the whole block. Returns the number of entries. */
__device__ int sort_changes(Changes &changes, uint64_t changed, const kl_accumulate_pass &pass, kl_set set,
                            int64_t first)
{
    changes.starts[threadIdx.x] = 0;
    __syncthreads();
    for_each_entry(changed, pass, set, first, [&](unsigned, unsigned, unsigned label) {
        atomicAdd(&changes.starts[label % THREADS], 1);
    });
    __syncthreads();
    int own = changes.starts[threadIdx.x], end = own, count = 0;
    for (int distance = 1; distance < WARP; distance *= 2) {
        int earlier = __shfl_up_sync(WHOLE_WARP, end, distance);
        if (lane() >= distance) end += earlier;
    }
    if (lane() == WARP - 1) changes.of_warp[threadIdx.x / WARP] = end;
    __syncthreads();
    for (unsigned warp = 0; warp < THREADS / WARP; warp++) {
        if (warp == threadIdx.x / WARP) changes.starts[threadIdx.x] = count + end - own;
        count += changes.of_warp[warp];
    }
    __syncthreads();
    for_each_entry(changed, pass, set, first, [&](unsigned row, unsigned departs, unsigned label) {
        changes.entries[atomicAdd(&changes.starts[label % THREADS], 1)] = Entry::of(row, departs, label);
    });
    __syncthreads();
    return count;
}

/* A lane's running sum for one cluster's segment: EACH columns, WARP apart, in the two limbs that nearly all
 * values fit. */
template <int EACH>
struct Run {
    int32_t label = KL_NO_LABEL, size = 0;
    int64_t parts[EACH][2] = {};

    template <typename T>
    __device__ void add(const T (&values)[EACH], bool departs, kl_limbs format, const LimbTable &table,
                        int column)
    {
        const double unit =
            departs ? -format.unit : format.unit; /* limbs round to even, so they negate exactly */
        double rests[EACH];
        bool has_more = false;
        size += departs ? -1 : 1;
        for (int i = 0; i < EACH; i++) {
            rests[i] = double(values[i]) * unit;
            for (int64_t &part : parts[i]) part += kl_next_limb(&rests[i], format.radix);
            has_more |= rests[i] != 0;
        }
        if (!has_more) return;
#pragma unroll
        for (int i = 0; i < EACH; i++)
            for (int limb = 2; rests[i] != 0 && limb < format.count; limb++)
                table.add(label, limb, column + i * WARP, kl_next_limb(&rests[i], format.radix));
    }

    __device__ void flush_to(const LimbTable &table, int column) const
    {
#pragma unroll
        for (int i = 0; i < EACH; i++)
            for (int limb = 0; limb < 2; limb++)
                if (parts[i][limb] != 0 && limb < table.limbs)
                    table.add(label, limb, column + i * WARP, parts[i][limb]);
    }
};

/* Reduces the sorted entries. Each group of lanes, one to a column, takes a slice of them. `x` starts at the
 * spans' first row and the table's first column. */
template <int EACH, typename T>
__device__ void apply_changes(Changes &changes, int count, const LimbTable &table, const T *x,
                              const kl_accumulate_pass &pass, kl_set set, int64_t first, bool counts_sizes)
{
    constexpr int IN_FLIGHT = 4;
    const int lane_bits = 32 - __clz(min(table.width, WARP) - 1),
              column = int(threadIdx.x) & ((1 << lane_bits) - 1),
              slice = ((count << lane_bits) + THREADS - 1) / THREADS,
              begin = (int(threadIdx.x) >> lane_bits) * slice, end = min(begin + slice, count);
    if (column >= table.width) return;
    Run<EACH> run;
    auto flush = [&](int32_t next) {
        run.flush_to(table, column);
        if (counts_sizes && column == 0 && run.size != 0) {
            if (run.label < MAX_SHARED_SIZES) atomicAdd(&changes.sizes[run.label], run.size);
            else add_to(pass.sizes + set.first + run.label, run.size);
        }
        run = {next};
    };
    for (int at = begin; at < end; at += IN_FLIGHT) {
        Entry entries[IN_FLIGHT];
        T values[IN_FLIGHT][EACH];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            entries[i] = changes.entries[min(at + i, end - 1)];
            const T *row = x + entries[i].row() * table.columns + column;
            for (int j = 0; j < EACH; j++)
                values[i][j] = j == 0 || column + j * WARP < table.width ? __ldg(row + j * WARP) : 0;
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            if (at + i >= end) break;
            int32_t label = set.k <= 1 << Entry::LABEL_BITS
                                ? entries[i].label()
                                : label_of(pass, set, first + entries[i].row(), entries[i].departs());
            if (label != run.label) flush(label);
            run.add(values[i], entries[i].departs(), pass.limbs, table, column);
        }
    }
    flush(KL_NO_LABEL);
}

template <typename T, int EACH>
__global__ void __launch_bounds__(THREADS, EACH == 4 ? 3 : 4)
    accumulate_kernel(kl_block block, kl_accumulate_pass pass, int capacity, int64_t chunk_rows)
{
    extern __shared__ uint32_t table_memory[];
    __shared__ Changes changes;
    constexpr int64_t STRIP = EACH * WARP;
    int64_t strips = kl_divide_up(block.columns, STRIP), task = blockIdx.x / pass.sets.count;
    kl_set set = pass.sets.list[blockIdx.x % pass.sets.count];
    int64_t first_column = task % strips * STRIP, begin = task / strips * chunk_rows,
            end = min(begin + chunk_rows, block.rows);
    bool counts_sizes = first_column == 0;

    LimbTable table(table_memory, EACH > 1 ? 0 : capacity, set.k,
                    int(min(STRIP, block.columns - first_column)),
                    pass.sums + int64_t{set.first} * pass.limbs.count * block.columns + first_column,
                    block.columns, pass.limbs.count);
    table.clear();
    for (int label = int(threadIdx.x); label < min(set.k, MAX_SHARED_SIZES); label += THREADS)
        changes.sizes[label] = 0;

    if (threadIdx.x == 0) changes.moved = 0;
    int moved = 0;
    for (int64_t first = begin; first < end; first += SPANS * SPAN) {
        const uint64_t changed = changed_rows(pass, set, first, end, block.rows);
        __syncthreads();
        if (changed) atomicAdd(&changes.moved, __popcll(changed));
        __syncthreads();
        const int count = changes.moved - moved;
        moved += count;
        for (uint64_t part = count <= SPAN ? UINT64_MAX : UINT8_MAX; count > 0 && part;
             part = count <= SPAN ? 0 : part << ROWS_EACH)
            apply_changes<EACH>(changes, sort_changes(changes, changed & part, pass, set, first), table,
                                static_cast<const T *>(block.data) + first * block.columns + first_column,
                                pass, set, first, counts_sizes);
    }
    if (moved == 0) return;
    __syncthreads();
    table.flush();
    if (!counts_sizes) return;
    for (int label = int(threadIdx.x); label < min(set.k, MAX_SHARED_SIZES); label += THREADS)
        add_to(pass.sizes + set.first + label, changes.sizes[label]);
    if (threadIdx.x == 0) add_to(pass.moved + set.slot, moved);
}

__global__ void prefix_sum_kernel(kl_prefix_sum_pass pass, int64_t longest)
{
    if (grid_thread() < pass.step * longest)
        kl_prefix_sum_word(&pass, int(grid_thread() / longest), grid_thread() % longest);
}

} // namespace

void prefix_sum_sets(kl_device *device, const kl_prefix_sum_pass *pass)
{
    const int64_t longest = pass->sets.host_list[pass->sets.count - 1].k * pass->words;
    launch(device, {"move", 0, kl_divide_up(pass->step * longest, THREADS), THREADS}, prefix_sum_kernel,
           *pass, longest);
}

void accumulate(kl_device *device, kl_block block, const kl_accumulate_pass *pass)
{
    int64_t room = KL_MIN(shared_memory(device), 56 << 10) - int64_t{sizeof(Changes)} - 64;
    /* Wide rows have few slices, whose segments are then long enough to go straight to global atomics. */
    const int each = block.columns > 2 * WARP ? 4
                     : block.columns > WARP   ? 2
                                              : 1,
              capacity = each > 1 ? 0
                                  : LimbTable::capacity(pass->sets, block.columns,
                                                        KL_MIN(pass->limbs.count, 2), room);
    with_float(block.dtype, [&](auto element) {
        using T = decltype(element);
        auto kernel = each == 4   ? accumulate_kernel<T, 4>
                      : each == 2 ? accumulate_kernel<T, 2>
                                  : accumulate_kernel<T, 1>;
        int64_t tasks = pass->sets.count * kl_divide_up(block.columns, each * WARP);
        int64_t chunks = kl_divide_up(8 * resident_blocks(device, kernel, THREADS, capacity * 8), tasks);
        int64_t chunk_rows = kl_round_up(kl_divide_up(block.rows, chunks), SPAN);
        launch(device, {"move", 0, tasks * kl_divide_up(block.rows, chunk_rows), THREADS, capacity * 8},
               kernel, block, *pass, capacity, chunk_rows);
    });
}

} // namespace kl
