/* A privatised histogram. Each block of 1,024 threads counts into shared memory and flushes once, so global
 * memory sees one coalesced read of the input, and one atomic for each slot that the block met.
 *
 * A table too large for that is cut into 64 partitions. Each block then lists its elements under their
 * partitions, in 16 bits, and a second kernel counts each list in shared memory. */
#include "kernels/cuda/count/tables.cuh"
#include "kernels/cuda/elements.cuh"

namespace kl {
namespace {

template <kl_dtype D>
struct ByValue {
    static constexpr int AHEAD = 0;
    kl_value_rule rule;
    __device__ uint32_t slot(const Element<D> *values, int i, const Element<D> *) const
    {
        return kl_value_slot(rule, values, D, i);
    }
};

/* Bins in float32 where that holds the elements exactly, and falls back to float64 for a value near an edge.
 */
template <kl_dtype D>
struct ByInterval {
    static constexpr int AHEAD = 0;
    static constexpr bool IS_HELD = D == KL_FLOAT32 || sizeof(Element<D>) <= 2;
    kl_interval_rule rule;
    float per_step, offset; /* map the middle of bin i to i */
    float sure;             /* float32 decides within this distance of a bin's middle */

    explicit ByInterval(kl_interval_rule rule)
        : rule(rule), per_step(float(rule.per_step)), offset(float(-rule.first * rule.per_step - 0.5))
    {
        sure = isnormal(per_step) ? 0.5F - (float(rule.bins) + fabsf(offset) + 1) * 0x1p-22F : -1;
    }

    __device__ uint32_t slot(const Element<D> *values, int i, const Element<D> *) const
    {
        if (!IS_HELD) return kl_interval_slot(rule, double(values[i]));
        constexpr float SHIFTER = 0x1.8p23F;
        float place = fmaf(float(values[i]), per_step, offset), shifted = place + SHIFTER;
        uint32_t bin = __float_as_uint(shifted) - __float_as_uint(SHIFTER);
        if (bin < rule.bins && fabsf(place - (shifted - SHIFTER)) < sure) return bin;
        return exact_slot(rule, float(values[i]));
    }

    /* Not inlined, or it would be computed for every element and then discarded. */
    static __device__ __noinline__ uint32_t exact_slot(kl_interval_rule rule, float value)
    {
        return kl_interval_slot(rule, double(value));
    }
};

/* First-order transitions, whose two elements are already in registers. */
template <kl_dtype D>
struct ByPair {
    static constexpr int AHEAD = 1;
    kl_window_rule rule;
    __device__ uint32_t slot(const Element<D> *values, int i, const Element<D> *) const
    {
        return kl_window_slot({rule.states, 1, 1, rule.bins}, values, D, i);
    }
};

/* Longer windows, whose elements are read again from the cache. */
template <kl_dtype D>
struct ByWindow {
    static constexpr int AHEAD = 0;
    kl_window_rule rule;
    __device__ uint32_t slot(const Element<D> *, int, const Element<D> *at) const { return read(rule, at); }
    static __device__ __noinline__ uint32_t read(kl_window_rule rule, const Element<D> *at)
    {
        return kl_window_slot(rule, at, D, 0);
    }
};

template <typename T, typename Rule, typename Table>
__global__ void __launch_bounds__(1024) count_kernel(const T *data, int64_t count, Rule rule, Table table)
{
    for (uint32_t word = threadIdx.x; word < table.words(); word += blockDim.x) shared_words[word] = 0;
    __syncthreads();
    auto add = [&](const T *values, int i, int64_t index) { table.add(rule.slot(values, i, data + index)); };
    if constexpr (std::is_same_v<Table, WholeTable>) {
        for_each_element<Rule::AHEAD>(data, count, add);
    } else {
        for_each_element<Rule::AHEAD>(data, count, add, [&] { table.drain(); });
    }
    __syncthreads();
    table.flush();
}

/* A block takes one partition's lists from a share of the `writers`. */
__global__ void __launch_bounds__(1024)
    count_lists_kernel(Partitions partitions, uint32_t writers, uint64_t *totals)
{
    constexpr uint32_t COUNT = Partitions::COUNT;
    const uint32_t p = blockIdx.x % COUNT, shares = gridDim.x / COUNT;
    for (uint32_t place = threadIdx.x; place <= partitions.places; place += blockDim.x)
        shared_words[place] = 0;
    __syncthreads();
    for (uint32_t writer = blockIdx.x / COUNT; writer < writers; writer += shares) {
        const uint32_t length = __ldg(partitions.lengths + writer * COUNT + p),
                       ahead = min(writer + 2 * shares, writers - 1);
        const uint4 *list = partitions.lists + size_t{writer * COUNT + p} * partitions.capacity,
                    *later = partitions.lists + size_t{ahead * COUNT + p} * partitions.capacity;
        for (uint32_t i = threadIdx.x; i < length; i += blockDim.x) {
            const uint4 eight = __ldg(list + i);
            prefetch_to_l2(later + i);
            for (uint32_t two : {eight.x, eight.y, eight.z, eight.w}) {
                atomicAdd(shared_words + (two & 0xffff), 1);
                atomicAdd(shared_words + (two >> 16), 1);
            }
        }
    }
    __syncthreads();
    for (uint32_t place = threadIdx.x; place < partitions.places; place += blockDim.x)
        add_to(totals + Partitions::slot_of(p, place), shared_words[place]);
}

template <typename T, typename Rule, typename Table>
Launch shape_for(kl_device *device, kl_block block, int threads, const Table &table)
{
    const int64_t shared = table.words() * 4;
    int64_t blocks = element_blocks(device, count_kernel<T, Rule, Table>, block, threads, shared);
    /* Each block flushes its whole table, so a large one is worth having only once a multiprocessor. */
    if (shared > 40 << 10)
        blocks = KL_MIN(blocks, state_of(device).multiprocessors * int64_t{1024} / threads);
    return {"count", bytes_of(block), blocks, threads, shared};
}

template <typename T, typename Rule, typename Table>
void count_into(kl_device *device, kl_block block, int threads, Rule rule, Table table)
{
    launch(device, shape_for<T, Rule>(device, block, threads, table), count_kernel<T, Rule, Table>,
           static_cast<const T *>(block.data), block.rows * block.columns, rule, table);
}

/* Counts by partitions, or returns false if a partition's table or the lists would not fit. A block whose
 * lists are too long is halved, for as long as it has more elements than the table has slots. */
template <typename T, typename Rule>
bool count_by_partitions(kl_device *device, kl_block block, const kl_count_pass *pass, Rule rule)
{
    constexpr uint32_t COUNT = Partitions::COUNT, RUN = Partitions::RUN, VECTOR = Partitions::VECTOR;
    const uint32_t places = uint32_t(kl_divide_up(pass->slots, COUNT * RUN)) * RUN;
    const int64_t list_shared = (places + 1) * int64_t{4}, count = block.rows * block.columns;
    if (list_shared > shared_memory(device) || places > UINT16_MAX) return false;

    /* A bucket is a quarter over its mean fill. An odd number of vectors spreads the buckets over the banks.
     */
    const int threads = pass->block_threads ? pass->block_threads : 1024;
    const uint32_t vectors = uint32_t(kl_divide_up(threads * STRETCH_OF<T> * 5 / 4, COUNT * VECTOR)) | 1;
    PartitionedTable table = {2048, vectors * VECTOR, {places, 0, nullptr, nullptr}, pass->table};
    while (table.words() * 4 > shared_memory(device)) table.lines /= 2;
    const int64_t blocks = shape_for<T, Rule>(device, block, threads, table).blocks,
                  rounds = kl_divide_up(bytes_of(block), blocks * threads * 64),
                  drains = rounds * (64 / int{sizeof(T)} / STRETCH_OF<T>)+1;
    table.partitions.capacity = uint32_t(drains * vectors);
    if (blocks * drains * vectors * COUNT * int64_t{sizeof(uint4)} > scratch_room(device)) {
        if (count / 2 < pass->slots) return false;
        for (int64_t first : {int64_t{0}, count / 2}) {
            const kl_block half = {static_cast<const T *>(block.data) + first, block.dtype,
                                   first ? count - first : count / 2, 1, 0};
            kl::count(device, half, pass);
        }
        return true;
    }

    Scratch scratch(device);
    table.partitions.lists = scratch.take<uint4>(blocks * COUNT * table.partitions.capacity);
    table.partitions.lengths = scratch.take<uint32_t>(blocks * COUNT);
    count_into<T>(device, block, threads, rule, table);
    const int64_t shares =
        KL_MAX(1, KL_MIN(blocks, resident_blocks(device, count_lists_kernel, 1024, list_shared) / COUNT));
    launch(device, {"count-lists", 0, shares * COUNT, 1024, list_shared}, count_lists_kernel,
           table.partitions, uint32_t(blocks), pass->table);
    return true;
}

template <template <kl_dtype> typename Rule, kl_dtype D, typename Parameters>
void count_by(kl_device *device, kl_block block, const kl_count_pass *pass, Type<D>, Parameters parameters)
{
    constexpr int64_t ROOM_FOR_COPIES = 36 << 10;
    const int threads = pass->block_threads ? pass->block_threads : 1024;
    const int64_t room = shared_memory(device);
    const Rule<D> rule{parameters};
    WholeTable whole = {pass->slots, 0, pass->table};
    if (whole.words() * 4 <= room) {
        while (whole.copy_bits < 5 && whole.words() * 8 <= KL_MIN(room, ROOM_FOR_COPIES)) whole.copy_bits++;
        count_into<Element<D>>(device, block, threads, rule, whole);
    } else if (block.rows > 0 && !count_by_partitions<Element<D>>(device, block, pass, rule)) {
        PartitionedTable cache_alone = {1, 0, {}, pass->table};
        while (cache_alone.words() * 8 <= room) cache_alone.lines *= 2;
        count_into<Element<D>>(device, block, threads, rule, cache_alone);
    }
}

} // namespace

void count(kl_device *device, kl_block block, const kl_count_pass *pass)
{
    if (pass->strategy != KL_AUTO) count_by_strategy(device, block, pass);
    else if (pass->kind == KL_BY_VALUE)
        with_width(block.dtype,
                   [&](auto type) { count_by<ByValue>(device, block, pass, type, pass->rule.value); });
    else if (pass->kind == KL_BY_INTERVAL)
        with_type(block.dtype,
                  [&](auto type) { count_by<ByInterval>(device, block, pass, type, pass->rule.interval); });
    else if (pass->rule.window.order == 1 && pass->rule.window.lag == 1)
        with_width(block.dtype,
                   [&](auto type) { count_by<ByPair>(device, block, pass, type, pass->rule.window); });
    else
        with_width(block.dtype,
                   [&](auto type) { count_by<ByWindow>(device, block, pass, type, pass->rule.window); });
}

} // namespace kl
