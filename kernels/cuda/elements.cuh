/* Dispatch from a run-time dtype to a kernel's instance, and a vectorised grid-stride loop over elements. */
#pragma once

#include <type_traits>

#include "kernels/cuda/runtime.cuh"

namespace kl {

template <kl_dtype D>
struct Type;

#define KL_DEFINE_TYPE(D, T, unused)                                                                         \
    template <>                                                                                              \
    struct Type<D> {                                                                                         \
        using Element = T;                                                                                   \
        static constexpr kl_dtype dtype = D;                                                                 \
    };
KL_EACH_DTYPE(KL_DEFINE_TYPE, 0)

template <kl_dtype D>
using Element = typename Type<D>::Element;

/* Calls visit(Type<dtype>{}). */
template <typename Visit>
void with_type(kl_dtype dtype, Visit visit)
{
#define KL_VISIT(D, T, unused)                                                                               \
    if (dtype == D) visit(Type<D>{});
    KL_EACH_DTYPE(KL_VISIT, 0)
}

/* Like with_type, but a signed integer is visited as unsigned, which halves the integer instances. */
template <typename Visit>
void with_width(kl_dtype dtype, Visit visit)
{
    with_type(dtype, [&](auto type) {
        constexpr kl_dtype D = decltype(type)::dtype;
        visit(Type<(D <= KL_INT64 ? kl_dtype(D + KL_UINT8) : D)>{});
    });
}

/* Calls visit(float{}) or visit(double{}). */
template <typename Visit>
void with_float(kl_dtype dtype, Visit visit)
{
    if (dtype == KL_FLOAT32) visit(float{});
    else visit(double{});
}

struct NoPause {
    __device__ void operator()() const {}
};

/* The most elements that a thread of for_each_element visits between two calls of `pause`. */
template <typename T>
constexpr int STRETCH_OF = KL_MIN(16, 64 / int{sizeof(T)});

/* Divides `count` elements, at most 2^30, among the grid, and calls visit(values, i, index) for each.
 * values[i] is element `index`, in a register, and AHEAD (0 or 1) more follow it. Each thread has four
 * 16-byte loads in flight. After each stretch, all of a block's threads call `pause`. If there is one, the
 * next loads are prefetched, so that they go on during it. */
template <int AHEAD = 0, typename T, typename Visit, typename Pause = NoPause>
__device__ void for_each_element(const T *__restrict__ data, int64_t count, Visit visit, Pause pause = {})
{
    constexpr int WIDTH = 16 / sizeof(T), IN_FLIGHT = 4;
    int64_t head = min(count, int64_t((16 - reinterpret_cast<uintptr_t>(data) % 16) % 16 / sizeof(T)));
    const int vectors = int((count - head) / WIDTH), stride = int(grid_threads());
    const uint4 *aligned = reinterpret_cast<const uint4 *>(data + head);
    int64_t tail = head + int64_t{vectors} * WIDTH;

    for (int first = int(grid_thread()); first - int(threadIdx.x) < vectors; first += IN_FLIGHT * stride) {
        uint4 loaded[IN_FLIGHT];
        T ahead[IN_FLIGHT] = {};
#pragma unroll
        for (int load = 0; load < IN_FLIGHT; load++) {
            int vector = min(first + load * stride, vectors - 1);
            loaded[load] = __ldg(aligned + vector);
            if (AHEAD && (lane() == WARP - 1 || vector == vectors - 1))
                ahead[load] = __ldg(reinterpret_cast<const T *>(aligned + vector + 1));
        }
#pragma unroll
        for (int load = 0; load < IN_FLIGHT; load++) {
            int vector = first + load * stride;
            if (!std::is_same_v<Pause, NoPause> && vector + IN_FLIGHT * stride < vectors)
                prefetch_to_l2(aligned + vector + IN_FLIGHT * stride);
            T values[WIDTH + 1];
            memcpy(values, &loaded[load], 16);
            if (AHEAD) values[WIDTH] = T(__shfl_down_sync(WHOLE_WARP, +values[0], 1));
            if (AHEAD && (lane() == WARP - 1 || vector == vectors - 1)) values[WIDTH] = ahead[load];
            if (vector < vectors) {
#pragma unroll
                for (int i = 0; i < WIDTH; i++) visit(values, i, head + int64_t{vector} * WIDTH + i);
            }
            if ((load + 1) * WIDTH % STRETCH_OF<T> == 0) pause();
        }
    }
    for (int64_t odd = grid_thread(); odd < head + count - tail; odd += grid_threads()) {
        int64_t index = odd < head ? odd : tail + odd - head;
        T values[2] = {data[index], data[index + AHEAD]};
        visit(values, 0, index);
    }
}

/* The grid size for a kernel that uses for_each_element: at most one wave. */
template <typename Kernel>
int64_t element_blocks(kl_device *device, Kernel kernel, kl_block block, int threads, int64_t shared = 0)
{
    return KL_MIN(resident_blocks(device, kernel, threads, shared),
                  kl_divide_up(bytes_of(block), threads * int64_t{64}));
}

} // namespace kl
