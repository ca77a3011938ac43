/* Updates clusters' sums for the rows that changed label.
 *
 * A block serves one set, 32 columns and one stretch of the rows. It first gathers the changed rows into a
 * queue, so that every lane has work however few they are. */
#include "kernels/cuda/digit_table.cuh"
#include "kernels/cuda/elements.cuh"

namespace kl {
namespace {

constexpr int THREADS = 256, ROWS_EACH = 8, SPAN = THREADS * ROWS_EACH, MOST_SHARED_SIZES = 1024;

struct Changes {
    uint16_t rows[SPAN]; /* from the span's first */
    int count;
    int32_t sizes[MOST_SHARED_SIZES];
};

__device__ int32_t label_before(const kl_move_pass &pass, kl_set set, int64_t row)
{
    return pass.before.data ? kl_label(pass.before, set.slot, row) : KL_NO_LABEL;
}

__device__ void resize(Changes &changes, const kl_move_pass &pass, kl_set set, int32_t label, int amount)
{
    if (label == KL_NO_LABEL) return;
    if (label < MOST_SHARED_SIZES) atomicAdd(&changes.sizes[label], amount);
    else add_to(pass.sizes + set.first + label, amount);
}

__device__ void queue_changes(Changes &changes, const kl_move_pass &pass, kl_set set, int64_t first,
                              int64_t end, bool resizing)
{
    int32_t to[ROWS_EACH], from[ROWS_EACH];
#pragma unroll
    for (int i = 0; i < ROWS_EACH; i++) {
        int64_t row = min(first + i * THREADS + threadIdx.x, end - 1);
        to[i] = kl_label(pass.labels, set.slot, row);
        from[i] = label_before(pass, set, row);
    }
#pragma unroll
    for (int i = 0; i < ROWS_EACH; i++) {
        int offset = i * THREADS + int(threadIdx.x);
        if (to[i] == from[i] || first + offset >= end) continue;
        changes.rows[atomicAdd(&changes.count, 1)] = uint16_t(offset);
        if (!resizing) continue;
        resize(changes, pass, set, to[i], 1);
        resize(changes, pass, set, from[i], -1);
    }
}

/* `x` starts at the span's first row and the table's first column. */
template <typename T>
__device__ void apply_changes(const Changes &changes, int count, const DigitTable &table, const T *x,
                              const kl_move_pass &pass, kl_set set, int64_t first)
{
    constexpr int IN_FLIGHT = 4;
    int lane_bits = 32 - __clz(table.width - 1), column = int(threadIdx.x) & ((1 << lane_bits) - 1),
        stride = THREADS >> lane_bits;
    if (column >= table.width) return;
    for (int change = int(threadIdx.x) >> lane_bits; change < count; change += IN_FLIGHT * stride) {
        T values[IN_FLIGHT];
        int32_t to[IN_FLIGHT], from[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            int offset = changes.rows[min(change + i * stride, count - 1)];
            values[i] = __ldg(x + offset * table.columns + column);
            to[i] = kl_label(pass.labels, set.slot, first + offset);
            from[i] = label_before(pass, set, first + offset);
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++)
            if (change + i * stride < count)
                table.move(double(values[i]), pass.digits, column, to[i], from[i]);
    }
}

template <typename T>
__global__ void __launch_bounds__(THREADS)
    move_kernel(kl_block block, kl_move_pass pass, int capacity, int64_t stretch)
{
    extern __shared__ uint32_t table_memory[];
    __shared__ Changes changes;
    int64_t strips = kl_divide_up(block.columns, WARP), task = blockIdx.x / pass.sets.count;
    kl_set set = pass.sets.list[blockIdx.x % pass.sets.count];
    int64_t first_column = task % strips * WARP, begin = task / strips * stretch,
            end = min(begin + stretch, block.rows);
    bool resizing = first_column == 0;

    DigitTable table(table_memory, capacity, set.k, int(min(int64_t{WARP}, block.columns - first_column)),
                     pass.sums + int64_t{set.first} * pass.digits.count * block.columns + first_column,
                     block.columns, pass.digits.count);
    for (int label = int(threadIdx.x); label < min(set.k, MOST_SHARED_SIZES); label += THREADS)
        changes.sizes[label] = 0;

    int64_t moved = 0;
    for (int64_t first = begin; first < end; first += SPAN) {
        if (threadIdx.x == 0) changes.count = 0;
        __syncthreads();
        queue_changes(changes, pass, set, first, end, resizing);
        __syncthreads();
        moved += changes.count;
        apply_changes(changes, changes.count, table,
                      static_cast<const T *>(block.data) + first * block.columns + first_column, pass, set,
                      first);
        __syncthreads();
    }
    if (moved == 0) return;
    table.flush();
    if (!resizing) return;
    for (int label = int(threadIdx.x); label < min(set.k, MOST_SHARED_SIZES); label += THREADS)
        add_to(pass.sizes + set.first + label, changes.sizes[label]);
    if (threadIdx.x == 0) add_to(pass.moved + set.slot, moved);
}

} // namespace

void move(kl_device *device, kl_block block, const kl_move_pass *pass)
{
    int64_t room = KL_MIN(shared_memory(device), 48 << 10) - int64_t{sizeof(Changes)} - 64;
    int capacity =
        DigitTable::capacity(pass->sets, KL_MIN(block.columns, WARP), KL_MIN(pass->digits.count, 2), room);
    with_float(block.dtype, [&](auto element) {
        auto kernel = move_kernel<decltype(element)>;
        int64_t tasks = pass->sets.count * kl_divide_up(block.columns, WARP);
        int64_t stretches = kl_divide_up(4 * resident_blocks(device, kernel, THREADS, capacity * 8), tasks);
        int64_t stretch = kl_round_up(kl_divide_up(block.rows, stretches), SPAN);
        launch(device, {"move", 0, tasks * kl_divide_up(block.rows, stretch), THREADS, capacity * 8}, kernel,
               block, *pass, capacity, stretch);
    });
}

} // namespace kl
