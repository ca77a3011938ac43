/* A privatised histogram. Each block of 1,024 threads counts into shared memory and flushes once, so global
 * memory sees one coalesced read of the input, and one atomic for each slot that the block met. */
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

extern __shared__ uint32_t shared_words[];

/* A shared-memory table with every slot, replicated 2^copy_bits times. Lanes on different replicas use
 * different banks. */
struct WholeTable {
    uint32_t slots;
    int copy_bits;
    uint64_t *totals;

    __host__ __device__ int64_t words() const { return int64_t{slots} << copy_bits; }
    __device__ uint32_t copy_of(uint32_t number) const { return number & ((1U << copy_bits) - 1); }
    __device__ void add(uint32_t slot) const
    {
        atomicAdd(shared_words + copy_of(threadIdx.x) + (slot << copy_bits), 1);
    }

    /* Blocks finish together, so each starts at another slot, to spread the contention. */
    __device__ void flush() const
    {
        uint32_t start = slots / gridDim.x * blockIdx.x / WARP * WARP;
        for (uint32_t i = threadIdx.x; i < slots; i += blockDim.x) {
            uint32_t slot = start + i < slots ? start + i : start + i - slots, sum = 0;
            for (uint32_t copy = 0; copy < 1U << copy_bits; copy++)
                sum += shared_words[(slot << copy_bits) + copy_of(copy + slot)];
            add_to(totals + slot, sum);
        }
    }
};

/* A direct-mapped cache in shared memory, for more slots than fit. The first slot to reach a line keeps it,
 * and the others go to global atomics. Frequent values tend to come first, and theirs are the atomics that
 * would contend. */
struct CachedTable {
    uint32_t lines; /* a power of two */
    uint64_t *totals;

    __host__ __device__ int64_t words() const { return 2 * int64_t{lines}; }

    __device__ void add(uint32_t slot) const
    {
        uint32_t line = (slot ^ (slot >> 13)) & (lines - 1), tag = slot + 1;
        uint32_t owner = *static_cast<volatile uint32_t *>(shared_words + line);
        if (owner == 0) owner = atomicCAS(shared_words + line, 0, tag);
        if (owner == 0 || owner == tag) atomicAdd(shared_words + lines + line, 1);
        else add_to(totals + slot, 1);
    }

    __device__ void flush() const
    {
        for (uint32_t line = threadIdx.x; line < lines; line += blockDim.x)
            if (shared_words[line]) add_to(totals + shared_words[line] - 1, shared_words[lines + line]);
    }
};

template <typename T, typename Rule, typename Table>
__global__ void __launch_bounds__(1024) count_kernel(const T *data, int64_t count, Rule rule, Table table)
{
    for (uint32_t word = threadIdx.x; word < table.words(); word += blockDim.x) shared_words[word] = 0;
    __syncthreads();
    for_each_element<Rule::AHEAD>(data, count, [&](const T *values, int i, int64_t index) {
        table.add(rule.slot(values, i, data + index));
    });
    __syncthreads();
    table.flush();
}

template <typename T, typename Rule, typename Table>
void count_into(kl_device *device, kl_block block, int threads, Rule rule, Table table)
{
    auto kernel = count_kernel<T, Rule, Table>;
    int64_t shared = table.words() * 4, blocks = element_blocks(device, kernel, block, threads, shared);
    /* Each block flushes its whole table, so a large one is worth having only once a multiprocessor. */
    if (shared > 40 << 10) blocks = KL_MIN(blocks, gpu_of(device).multiprocessors * int64_t{1024} / threads);
    launch(device, {"count", bytes_of(block), blocks, threads, shared}, kernel,
           static_cast<const T *>(block.data), block.rows * block.columns, rule, table);
}

template <template <kl_dtype> typename Rule, kl_dtype D, typename Parameters>
void count_by(kl_device *device, kl_block block, const kl_count_pass *pass, Type<D>, Parameters parameters)
{
    constexpr int64_t ROOM_FOR_COPIES = 36 << 10;
    int threads = pass->block_threads ? pass->block_threads : 1024;
    int64_t room = shared_memory(device);
    WholeTable whole = {pass->slots, 0, pass->table};
    if (whole.words() * 4 <= room) {
        while (whole.copy_bits < 5 && whole.words() * 8 <= KL_MIN(room, ROOM_FOR_COPIES)) whole.copy_bits++;
        count_into<Element<D>>(device, block, threads, Rule<D>{parameters}, whole);
    } else {
        CachedTable cached = {1, pass->table};
        while (cached.words() * 8 <= room) cached.lines *= 2;
        count_into<Element<D>>(device, block, threads, Rule<D>{parameters}, cached);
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
