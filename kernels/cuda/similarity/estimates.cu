/* Every pair's score on a card with slow float64: an estimate with an error bound, and NaN where that leaves
 * the twelfth decimal in doubt. The canonical kernels then recheck those few, so the scores are the same on
 * every card.
 *
 * Cosines are a GEMM of unit rows in two 32-bit integer limbs: 64 x 64 pairs a block, and 4 x 4 a thread.
 * Soft cosines are the SpMM of soft_cosine.cu, as a compensated dot product of pairs of floats (Ogita, Rump
 * and Oishi, 2005). */
#include "kernels/cuda/float_pair.cuh"

namespace kl {
namespace {

constexpr int THREADS = 256, SIDE = 64, EACH = 4, DEPTH = 16;

/* Returns the estimate if any score within `error` of it rounds alike, and else NaN. */
__device__ double if_settled(double estimate, double error)
{
    return rint((estimate - error) * KL_SCORE_STEPS) == rint((estimate + error) * KL_SCORE_STEPS)
               ? estimate
               : double(NAN);
}

/* A unit row's element, in units of 2^-30 and 2^-54. */
struct alignas(8) Limbs {
    int32_t high, low;
};

struct UnitRows {
    Values<Limbs, EACH> at[DEPTH][SIDE / EACH];

    /* A thread converts four columns of one row. `factor` is that row's, from factor_of. */
    __device__ void fill(const kl_pair_operand &of, int64_t row, int64_t first_column, double scale,
                         double factor)
    {
        const int place = int(threadIdx.x) / 4;
        for (int j = int(threadIdx.x) % 4; j < DEPTH; j += 4) {
            double rest =
                first_column + j < of.columns
                    ? kl_scaled(of.dtype, kl_operand_row(&of, row), first_column + j, scale) * factor
                    : 0;
            const int32_t high = int32_t(kl_next_limb(&rest, 0x1p24));
            at[j][place / EACH].at[place % EACH] = {high, int32_t(kl_next_limb(&rest, 1))};
        }
    }
};

__device__ double factor_of(kl_length row)
{
    return row.length > 0 ? 0x1p30 / row.length : 0;
}

__global__ void __launch_bounds__(THREADS) cosines_kernel(kl_pair_range range, double error, double *scores)
{
    __shared__ UnitRows a, b;
    const int64_t down = kl_divide_up(range.rows, SIDE), top = blockIdx.x % down * SIDE,
                  left = blockIdx.x / down * SIDE,
                  row = range.first_row + min(top + threadIdx.x / 4, range.rows - 1),
                  column = range.first_column + min(left + threadIdx.x / 4, range.columns - 1);
    const kl_length lengths[] = {range.a.lengths[row], range.b.lengths[column]};
    const double factors[] = {factor_of(lengths[0]), factor_of(lengths[1])};
    const int y = int(threadIdx.x) / (SIDE / EACH), x = int(threadIdx.x) % (SIDE / EACH);
    int64_t highs[EACH * EACH] = {}, lows[EACH * EACH] = {};
    for (int64_t first = 0; first < range.a.columns; first += DEPTH) {
        __syncthreads();
        a.fill(range.a, row, first, lengths[0].scale, factors[0]);
        b.fill(range.b, column, first, lengths[1].scale, factors[1]);
        __syncthreads();
#pragma unroll 4
        for (int j = 0; j < DEPTH; j++) {
            const Values<Limbs, EACH> of_a = a.at[j][y], of_b = b.at[j][x];
            for (int n = 0; n < EACH * EACH; n++) {
                const Limbs p = of_a.at[n / EACH], q = of_b.at[n % EACH];
                highs[n] += int64_t{p.high} * q.high;
                lows[n] += int64_t{p.high} * q.low + int64_t{p.low} * q.high;
            }
        }
    }
#pragma unroll
    for (int n = 0; n < EACH * EACH; n++) {
        const int64_t i = top + y * EACH + n / EACH, j = left + x * EACH + n % EACH;
        if (i < range.rows && j < range.columns) {
            /* An estimate near 0 leaves the sign of a zero score in doubt. */
            const double estimate = double(highs[n] + (lows[n] >> 24)) * 0x1p-60;
            scores[i * range.columns + j] = fabs(estimate) > error
                                                ? kl_rounded_score(kl_clipped(if_settled(estimate, error)))
                                                : double(NAN);
        }
    }
}

/* A dot product of pairs of floats, with a running bound on its error. */
class CompensatedDot {
  public:
    __device__ void add(FloatPair a, FloatPair b)
    {
        const float product = a.high * b.high, sum = high + product, part = sum - high;
        const float lost = (high - (sum - part)) + (product - part),
                    rest = fmaf(a.low, b.high, fmaf(a.high, b.low, fmaf(a.high, b.high, -product)));
        high = sum;
        low += lost + rest;
        magnitude += fabsf(product);
        if (product != 0) slack += fabsf(low) + fabsf(lost);
    }

    __device__ double value() const { return double(high) + double(low); }

    /* With u = 2^-24: splitting the operands, leaving out their lows' product and rounding `rest` cost under
     * 12 u^2 of each product. Each addition to `low` costs u of its result. The canonical sum of `terms` has
     * its own error. */
    __device__ double error(int terms) const
    {
        return double(fmaf(magnitude, 12 * 0x1p-48F + float(terms + 8) * 0x1p-53F,
                           fmaf(slack, 1.01F * 0x1p-24F, 0x1p-80F)));
    }

  private:
    float high = 0, low = 0, magnitude = 0, slack = 0;
};

/* A factor over 2^40 could make another's underflow matter, so it spoils its sums. */
__device__ FloatPair factor_as_pair(double value)
{
    const FloatPair pair = FloatPair::of(value);
    return {fabsf(pair.high) <= 0x1p40F ? pair.high : NAN, pair.low};
}

__global__ void split_queries_kernel(kl_soft_cosine_pass pass, const double *expanded, int64_t size,
                                     FloatPair *pairs)
{
    const int64_t i = grid_thread(), query = i / (int64_t{WARP} * pass.matrix.own.terms) * WARP + lane();
    if (i >= size) return;
    pairs[i] = kl_bits_of(expanded[i])
                   ? factor_as_pair(expanded[i] * pass.query_inverse_norms[pass.first_row + query])
                   : FloatPair{};
}

/* A warp takes a document and a group of queries. Each lane splits one of 32 weights, for all to use. */
__global__ void __launch_bounds__(THREADS)
    soft_cosines_kernel(kl_soft_cosine_pass pass, const FloatPair *expanded)
{
    const kl_csr &csr = pass.documents;
    const int64_t warp = grid_thread() / WARP, document = warp % csr.count, row = warp / csr.count * WARP;
    if (row >= pass.rows) return;
    expanded += row * pass.matrix.own.terms + lane();
    const int64_t start = csr.starts[document];
    const int length = int(csr.starts[document + 1] - start);
    CompensatedDot dot;
    for (int first = 0; first < length; first += WARP) {
        const FloatPair own = factor_as_pair(csr.weights[start + min(first + lane(), length - 1)] *
                                             pass.document_inverse_norms[document]);
#pragma unroll 4
        for (int i = 0; i < min(WARP, length - first); i++)
            dot.add(load(expanded + int64_t{csr.terms[start + first + i]} * WARP),
                    {__shfl_sync(WHOLE_WARP, own.high, i), __shfl_sync(WHOLE_WARP, own.low, i)});
    }
    /* A score that is to be clipped is left for the recheck, which counts those. */
    const double score = kl_rounded_score(if_settled(dot.value(), dot.error(length)));
    if (row + lane() < pass.rows)
        pass.scores[(row + lane()) * csr.count + document] = score == 0         ? 0
                                                             : fabs(score) <= 1 ? score
                                                                                : double(NAN);
}

} // namespace

void estimate_cosines(kl_device *device, const kl_pair_range &range, double *scores)
{
    /* In units of 2^-53: the canonical dot product and its division; scaling and rounding each element; and
     * leaving out the low limbs' products. */
    const double columns = double(range.a.columns),
                 error = 0x1p-53 * ((columns / KL_PARTIALS + 12) + (8 + sqrt(columns) / 2) + columns / 512);
    const int64_t blocks = kl_divide_up(range.rows, SIDE) * kl_divide_up(range.columns, SIDE);
    launch(device, {"cosines", range.rows * range.columns * 8, blocks, THREADS}, cosines_kernel, range, error,
           scores);
}

void estimate_soft_cosines(kl_device *device, const kl_soft_cosine_pass &pass, const double *expanded,
                           int64_t size)
{
    Scratch scratch(device);
    FloatPair *pairs = scratch.take<FloatPair>(size);
    launch(device, {"spread", size * 16, kl_divide_up(size, THREADS), THREADS}, split_queries_kernel, pass,
           expanded, size, pairs);
    launch(device,
           {"products", pass.rows * pass.documents.count * 8,
            kl_divide_up(kl_round_up(pass.rows, WARP) * pass.documents.count, THREADS), THREADS},
           soft_cosines_kernel, pass, pairs);
}

} // namespace kl
