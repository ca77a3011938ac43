/* The expression machine. A thread runs the program on four elements at once, which spreads the cost of
 * decoding and keeps four loads in flight. The top of its stack is in registers, and the rest in local
 * memory, which stays in the L1 cache. The program is a kernel parameter, so a warp reads it from the
 * constant cache and never diverges on it. */
#include "kernels/cuda/data/rows.cuh"

namespace kl {
namespace {

constexpr int WIDTH = 4;

struct Values {
    double each[WIDTH];
};

template <typename Make>
__device__ __forceinline__ Values values_of(Make make)
{
    Values made;
#pragma unroll
    for (int i = 0; i < WIDTH; i++) made.each[i] = make(i);
    return made;
}

/* `entry(i)` is the thread's element i. */
template <typename Entry>
__device__ __forceinline__ Values load(kl_opcode opcode, const kl_entries &rows, const kl_operand &from,
                                       Entry entry)
{
    if (opcode == KL_OP_CONSTANT) return values_of([&](int) { return from.constant; });
    int64_t at[WIDTH];
#pragma unroll
    for (int i = 0; i < WIDTH; i++) at[i] = entry(i);
    if (from.broadcast != KL_BY_ELEMENT) {
#pragma unroll
        for (int64_t &index : at) index = kl_operand_index(&rows, from.broadcast, index);
    }
    if (from.dtype == KL_FLOAT32)
        return values_of([&](int i) { return kl_read_real(from.data, KL_FLOAT32, at[i]); });
    if (from.dtype == KL_FLOAT64)
        return values_of([&](int i) { return kl_read_real(from.data, KL_FLOAT64, at[i]); });
    if (opcode == KL_OP_LOAD)
        return values_of([&](int i) { return kl_read_real(from.data, from.dtype, at[i]); });
    return values_of([&](int i) { return kl_integer_part(opcode, from.data, from.dtype, at[i]); });
}

#define OPERATE(name, arity, formula)                                                                        \
    case KL_OP_##name:                                                                                       \
        below -= (arity)-1;                                                                                  \
        top = values_of([&](int i) {                                                                         \
            [[maybe_unused]] const double c = top.each[i], a = (arity) > 1 ? stack[below].each[i] : c,       \
                                          b = (arity) > 2 ? stack[below + 1].each[i] : c;                    \
            return formula;                                                                                  \
        });                                                                                                  \
        break;
#define UNARY(name, formula) OPERATE(name, 1, formula)
#define BINARY(name, formula) OPERATE(name, 2, formula)
#define TERNARY(name, formula) OPERATE(name, 3, formula)

__global__ void __launch_bounds__(DATA_THREADS, 3)
    evaluate_kernel(const __grid_constant__ kl_entries rows, const __grid_constant__ kl_evaluate_pass pass)
{
    const int64_t first = int64_t{blockIdx.x} * DATA_THREADS * WIDTH + threadIdx.x;
    Values stack[KL_MAX_STACK], top = {};
    int below = -1; /* values under the top */
    unsigned read_missing = 0;
    for (int at = 0; at < pass.program.length; at++) {
        const auto opcode = kl_opcode(pass.program.instructions[at].opcode);
        switch (opcode) {
            KL_EACH_UNARY(UNARY)
            KL_EACH_BINARY(BINARY)
            KL_EACH_TERNARY(TERNARY)
        default:
            const kl_operand &operand = pass.program.operands[pass.program.instructions[at].operand];
            if (opcode == KL_OP_LOOK_UP) {
                top = values_of([&](int i) { return kl_looked_up(&operand, top.each[i]); });
            } else {
                if (below++ >= 0) stack[below - 1] = top;
                top = load(opcode, rows, operand,
                           [&](int i) { return min(first + i * DATA_THREADS, rows.count - 1); });
            }
#pragma unroll
            for (int i = 0; i < WIDTH; i++) read_missing |= unsigned(top.each[i] != top.each[i]) << i;
        }
    }
    int undefined = 0;
#pragma unroll
    for (int i = 0; i < WIDTH; i++) {
        if (first + i * DATA_THREADS >= rows.count) break;
        kl_store_real(pass.to, pass.dtype, first + i * DATA_THREADS, top.each[i]);
        undefined += top.each[i] != top.each[i] && !(read_missing >> i & 1);
    }
    if (!__any_sync(WHOLE_WARP, undefined)) return;
    const double total = sum_across_warp(double(undefined));
    if (lane() == 0) add_to(pass.undefined, total);
}

} // namespace

void evaluate(kl_device *device, kl_entries rows, const kl_evaluate_pass *pass)
{
    static_assert(sizeof rows + sizeof *pass <= 4096);
    launch(device,
           {"evaluate", kl_evaluated_bytes(&rows, pass), kl_divide_up(rows.count, DATA_THREADS * WIDTH),
            DATA_THREADS},
           evaluate_kernel, rows, *pass);
}

} // namespace kl
