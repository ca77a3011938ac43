/* Four ways to count that are here to be compared: two divisions of the work, each done plainly and done
 * with care for memory. N is the number of elements and V of values. */
#include "kernels/cuda/elements.cuh"

namespace kl {
namespace {

struct Matrix {
    const void *data;
    int64_t count, width;
    kl_value_rule rule;
    uint32_t slots;
};

/* A thread owns one value and reads the whole matrix for it: N * V reads, on only V threads. */
template <kl_dtype D>
__global__ void __launch_bounds__(1024) per_value_naive(Matrix matrix, uint64_t *table)
{
    int64_t own = grid_thread();
    if (own >= matrix.slots) return;
    uint32_t found = 0;
    for (int64_t i = 0; i < matrix.count; i++) found += kl_value_slot(matrix.rule, matrix.data, D, i) == own;
    table[own] += found;
}

constexpr int STAGE = 4096;

/* As in per_value_naive a thread owns one value, but its block reads only its own chunk of the matrix, once,
 * into shared memory, where one broadcast serves a warp. With more values than threads, `groups` blocks share
 * a chunk. */
template <kl_dtype D>
__global__ void __launch_bounds__(1024) per_value(Matrix matrix, unsigned groups, uint64_t *table)
{
    __shared__ __align__(16) uint32_t stage[STAGE];
    __shared__ uint32_t extras[KL_EXTRA_SLOTS];
    unsigned group = blockIdx.x % groups, chunk = blockIdx.x / groups, chunks = gridDim.x / groups;
    uint32_t own = group * blockDim.x + threadIdx.x, found = 0;
    for (unsigned extra = threadIdx.x; extra < KL_EXTRA_SLOTS; extra += blockDim.x) extras[extra] = 0;

    int64_t stages = kl_divide_up(matrix.count, STAGE);
    for (int64_t number = stages * chunk / chunks; number < stages * (chunk + 1) / chunks; number++) {
        __syncthreads();
        for (unsigned i = threadIdx.x; i < STAGE; i += blockDim.x) {
            int64_t index = number * STAGE + i;
            uint32_t slot =
                index < matrix.count ? kl_value_slot(matrix.rule, matrix.data, D, index) : UINT32_MAX;
            if (slot - matrix.rule.bins < KL_EXTRA_SLOTS) atomicAdd(&extras[slot - matrix.rule.bins], 1);
            stage[i] = slot;
        }
        __syncthreads();
#pragma unroll 32
        for (int i = 0; i < STAGE; i++) found += stage[i] == own;
    }
    if (own < matrix.rule.bins) add_to(table + own, found);
    for (unsigned extra = threadIdx.x; group == 0 && extra < KL_EXTRA_SLOTS; extra += blockDim.x)
        add_to(table + matrix.rule.bins + extra, extras[extra]);
}

/* A thread owns one tile and a table in global memory. Neighbours read 16 elements apart, and each
 * element costs a read and a write of the table. */
template <kl_dtype D>
__global__ void __launch_bounds__(1024) per_tile_naive(Matrix matrix, int64_t tiles, uint32_t *tables)
{
    int64_t tile = grid_thread();
    if (tile >= tiles) return;
    uint32_t *own = tables + tile * matrix.slots;
    for (uint32_t slot = 0; slot < matrix.slots; slot++) own[slot] = 0;
    for (int line = 0; line < KL_TILE_SIZE; line++) {
        kl_tile_line part = kl_line_of_tile(matrix.count, matrix.width, tile, line);
        for (int i = 0; i < part.length; i++)
            own[kl_value_slot(matrix.rule, matrix.data, D, part.first + i)]++;
    }
}

using Exchange = uint16_t[WARP][KL_TILE_SIZE + 2]; /* padded to an odd number of banks */

/* As in per_tile_naive a thread counts its own tile. But its warp reads a line of its 32 tiles coalesced, and
 * hands the elements to their owners through shared memory, where the block's one table also lives. */
template <kl_dtype D>
__global__ void __launch_bounds__(1024) per_tile(Matrix matrix, int64_t tiles, uint32_t *tables)
{
    extern __shared__ uint32_t table[];
    Exchange &exchange = reinterpret_cast<Exchange *>(table + matrix.slots)[threadIdx.x / WARP];
    for (uint32_t slot = threadIdx.x; slot < matrix.slots; slot += blockDim.x) table[slot] = 0;
    __syncthreads();

    for (int64_t tile = grid_thread(); tile - lane() < tiles; tile += grid_threads()) {
        for (int line = 0; line < KL_TILE_SIZE; line++) {
            kl_tile_line own = kl_line_of_tile(matrix.count, matrix.width, tile, line);
#pragma unroll
            for (int load = 0; load < KL_TILE_SIZE; load++) {
                int owner = 2 * load + lane() / KL_TILE_SIZE, i = lane() % KL_TILE_SIZE;
                int64_t index = min(__shfl_sync(WHOLE_WARP, own.first, owner) + i, matrix.count - 1);
                exchange[owner][i] = uint16_t(kl_value_slot(matrix.rule, matrix.data, D, index));
            }
            __syncwarp();
            for (int i = 0; i < own.length; i++) atomicAdd(&table[exchange[lane()][i]], 1);
            __syncwarp();
        }
    }
    __syncthreads();
    for (uint32_t slot = threadIdx.x; slot < matrix.slots; slot += blockDim.x)
        tables[blockIdx.x * matrix.slots + slot] = table[slot];
}

/* Sums the private tables, on a single thread. */
__global__ void sum_tables(const uint32_t *__restrict__ tables, int64_t count, uint32_t slots,
                           uint64_t *__restrict__ table)
{
    for (uint32_t slot = 0; slot < slots; slot++) {
        uint64_t sum = 0;
#pragma unroll 16
        for (int64_t i = 0; i < count; i++) sum += tables[i * slots + slot];
        table[slot] += sum;
    }
}

template <kl_dtype D>
void by_value(kl_device *device, Launch shape, Matrix matrix, const kl_count_pass *pass)
{
    if (pass->strategy == KL_PER_VALUE_NAIVE) {
        shape.threads = shape.threads ? shape.threads : 128;
        shape.blocks = kl_divide_up(matrix.slots, shape.threads);
        launch(device, shape, per_value_naive<D>, matrix, pass->table);
        return;
    }
    shape.threads = shape.threads ? shape.threads : int(KL_MIN(1024, kl_round_up(matrix.rule.bins, WARP)));
    int64_t groups = kl_divide_up(matrix.rule.bins, shape.threads);
    int64_t chunks = kl_divide_up(resident_blocks(device, per_value<D>, shape.threads, 0), groups);
    shape.blocks = groups * KL_MIN(chunks, kl_divide_up(matrix.count, STAGE));
    launch(device, shape, per_value<D>, matrix, unsigned(groups), pass->table);
}

template <kl_dtype D>
void by_tile(kl_device *device, Launch shape, Matrix matrix, const kl_count_pass *pass)
{
    bool naive = pass->strategy == KL_PER_TILE_NAIVE;
    int64_t tiles = kl_tile_count(matrix.count, matrix.width);
    shape.threads = shape.threads ? shape.threads : naive ? 128 : 1024;
    shape.blocks = kl_divide_up(tiles, shape.threads);
    if (!naive) {
        shape.blocks = KL_MIN(shape.blocks, state_of(device).multiprocessors);
        shape.shared = matrix.slots * 4 + shape.threads / WARP * int64_t{sizeof(Exchange)};
    }
    int64_t table_count = naive ? tiles : shape.blocks;
    Scratch scratch(device);
    uint32_t *tables = scratch.take<uint32_t>(table_count * matrix.slots);
    launch(device, shape, naive ? per_tile_naive<D> : per_tile<D>, matrix, tiles, tables);
    launch(device, {"sum-tables", 0, 1, 1}, sum_tables, tables, table_count, matrix.slots, pass->table);
}

} // namespace

void count_by_strategy(kl_device *device, kl_block block, const kl_count_pass *pass)
{
    Matrix matrix = {block.data, block.rows * block.columns, pass->width, pass->rule.value, pass->slots};
    Launch shape = {kl_strategy_name(pass->strategy), bytes_of(block), 0, pass->block_threads};
    with_width(block.dtype, [&](auto type) {
        constexpr kl_dtype D = decltype(type)::dtype;
        if (pass->strategy == KL_PER_VALUE_NAIVE || pass->strategy == KL_PER_VALUE)
            by_value<D>(device, shape, matrix, pass);
        else by_tile<D>(device, shape, matrix, pass);
    });
}

} // namespace kl
