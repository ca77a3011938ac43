#include "kernels/cpu/cluster/integer_filter.h"

enum { MIN_COLUMNS = 32, MAX_COLUMNS = 1 << 14, MIN_CENTROIDS = 32 };

/* A vector's length when rounded. Its elements fit 16 bits, and its dot products 32. */
static const float LENGTH = 32000;

/* Adding this rounds a float to an integer, which is left in its low bits. */
static const float SHIFTER = 0x1.8p23F;

/* The integer products are exact. This covers scaling them, and the operands' rounding to float32. */
static const float RELATIVE_ERROR = 12 * 0x1p-24F;

static kl_rounding round_centroid(const integer_centroids *rounded, const packed_centroids *all,
                                  int64_t place)
{
    const float *b = all->coordinates + place * all->columns,
                step = 2 * sqrtf(all->norms[place] + 0x1p-80F) / LENGTH;
    int16_t *numbers = (int16_t *)(rounded->numbers + place * rounded->pairs);
    float square = 0, lost = 0, along = 0;
#pragma omp simd reduction(+ : square, lost, along)
    for (int64_t j = 0; j < all->columns; j++) {
        const float whole = b[j] * (1 / step) + SHIFTER - SHIFTER, rest = b[j] - whole * step;
        numbers[j] = (int16_t)whole;
        square += b[j] * b[j];
        lost += rest * rest;
        along += b[j] * rest;
    }
    rounded->steps[place] = step;
    rounded->norms[place] = all->norms[place] - along / 2;
    return (kl_rounding){square, lost, along};
}

integer_centroids VARIANT(round_centroids)(kl_device *device, int threads, const packed_centroids *all)
{
    integer_centroids rounded = {.pairs = kl_divide_up(all->columns, 2)};
    if (all->columns < MIN_COLUMNS || all->columns > MAX_COLUMNS || all->count < MIN_CENTROIDS)
        return rounded;
    rounded.numbers = kl_cpu_scratch(device, all->count * (rounded.pairs + 2) * 4);
    if (!rounded.numbers) return rounded;
    rounded.steps = (float *)(rounded.numbers + all->count * rounded.pairs);
    rounded.norms = rounded.steps + all->count;
    float square = 0, lost = 0;
#pragma omp parallel for num_threads(threads)                                                                \
    reduction(max                                                                                            \
              : square, lost) if (all->count * all->columns > 1 << 16)
    for (int64_t place = 0; place < all->count; place++) {
        const kl_rounding own = round_centroid(&rounded, all, place);
        square = KL_MAX(square, own.square);
        lost = KL_MAX(lost, own.lost);
    }
    rounded.most = (kl_rounding){square, lost, 0};
    return rounded;
}

void VARIANT(round_tile)(integer_tile *rounded, const tile *rows, int64_t columns)
{
    typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES)));
    for (int v = 0; v < VECTORS; v++) {
        /* A row that is out of range, or has a NaN, is rounded to zeros. It is rechecked whatever its
         * estimates. */
        const words is_in_range = (words)(rows->norms[v] <= KL_FILTER_MAX_NORM);
        const floats step = float_roots(rows->norms[v] + 0x1p-80F) / LENGTH, inverse = 1 / step,
                     *x = (const floats *)rows->transposed + v;
        floats lost[2] = {0};
        for (int64_t j = 0; j < columns; j += 2) {
            floats shifted[2];
            UNROLLED for (int i = 0; i < 2; i++)
            {
                const floats value = j + i < columns ? x[(j + i) * VECTORS] : (floats){0};
                shifted[i] = multiply_add(value, inverse, all_floats(SHIFTER));
                const floats rest = multiply_add(SHIFTER - shifted[i], step, value);
                lost[i] = multiply_add(rest, rest, lost[i]);
            }
            rounded->numbers[j / 2 * VECTORS + v] =
                (ints)((((words)shifted[0] & 0xffff) | (words)shifted[1] << 16) & is_in_range);
        }
        rounded->steps[v] = step;
        rounded->errors[v] = float_roots(lost[0] + lost[1]);
    }
}

void VARIANT(bound_tile)(integer_tile *rounded, const floats norms[VECTORS], const integer_centroids *all)
{
    for (int v = 0; v < VECTORS; v++) {
        const floats dx = rounded->errors[v];
#pragma omp simd
        for (int lane = 0; lane < FLOAT_LANES; lane++) {
            const kl_threshold line =
                kl_rounding_threshold(norms[v][lane], dx[lane], all->most, RELATIVE_ERROR);
            ((float *)&rounded->slopes[v])[lane] = line.slope;
            ((float *)&rounded->offsets[v])[lane] = line.offset;
        }
    }
}

KL_INLINE void multiply_tile(bool by_vnni, floats scores[TILE_N][VECTORS], const integer_tile *rows,
                             const integer_centroids *all, const int32_t places[TILE_N])
{
    const int32_t *centroids[TILE_N];
    const ints *x = rows->numbers;
    ints sums[TILE_N][VECTORS];
    UNROLLED for (int c = 0; c < TILE_N; c++)
    {
        centroids[c] = all->numbers + places[c] * all->pairs;
        UNROLLED for (int v = 0; v < VECTORS; v++) sums[c][v] = (ints){0};
    }
    for (int64_t pair = 0, pairs = all->pairs; pair < pairs; pair++, x += VECTORS) {
        UNROLLED for (int c = 0; c < TILE_N; c++) UNROLLED for (int v = 0; v < VECTORS; v++) sums[c][v] =
            add_products_of_pairs(sums[c][v], x[v], centroids[c][pair] + (ints){0}, by_vnni);
    }
    UNROLLED for (int c = 0; c < TILE_N; c++) UNROLLED for (int v = 0; v < VECTORS; v++) scores[c][v] =
        multiply_add(__builtin_convertvector(sums[c][v], floats), rows->steps[v] * all->steps[places[c]],
                     all_floats(all->norms[places[c]]));
}

void VARIANT(estimate_in_integers)(floats scores[TILE_N][VECTORS], const integer_tile *rows,
                                   const integer_centroids *all, const int32_t places[TILE_N])
{
    if (has_vnni()) multiply_tile(true, scores, rows, all, places);
    else multiply_tile(false, scores, rows, all, places);
}
