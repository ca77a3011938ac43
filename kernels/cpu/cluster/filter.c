#include "kernels/cpu/cluster/filter.h"

enum { PARTIAL_COLUMNS = 32 }; /* in one partial dot product; more would widen the error bound */

static void pack_centroid(const packed_centroids *all, int64_t place, const double *centroid,
                          const kl_assign_pass *pass)
{
    const double *origin = pass->origin, gain = pass->gain;
    float *coordinates = all->coordinates + place * all->columns;
    double norm = 0;
#pragma omp simd reduction(+ : norm)
    for (int64_t j = 0; j < all->columns; j++)
        norm += (centroid[j] - origin[j]) * gain * ((centroid[j] - origin[j]) * gain);
    all->norms[place] = kl_is_outlier(norm) ? KL_FILTER_OUTLIER_NORM : (float)norm;
    if (kl_is_outlier(norm)) return;
    for (int64_t j = 0; j < all->columns; j++)
        coordinates[j] = (float)(-2 * (centroid[j] - origin[j]) * gain);
}

packed_centroids VARIANT(pack_centroids)(kl_device *device, int threads, int64_t columns,
                                         const kl_assign_pass *pass)
{
    packed_centroids all = {
        .columns = columns,
        .bound = kl_error_bound_for(columns, PARTIAL_COLUMNS + 2, kl_divide_up(columns, PARTIAL_COLUMNS))};
    for (int s = 0; s < pass->sets.count; s++) all.count += pass->sets.list[s].k;
    all.coordinates = kl_cpu_scratch(device, all.count * columns * 4);
    all.norms = kl_cpu_scratch(device, all.count * 4);
#pragma omp parallel num_threads(threads) if (all.count * columns > 1 << 16)
    for (int64_t s = 0, place = 0; all.norms && s < pass->sets.count; place += pass->sets.list[s++].k) {
#pragma omp for nowait
        for (int32_t c = 0; c < pass->sets.list[s].k; c++)
            pack_centroid(&all, place + c, pass->centroids + (pass->sets.list[s].first + c) * columns, pass);
    }
    return all;
}

/* The filter's coordinates of four columns of a row, from column `j` on. */
KL_INLINE quad centred(kl_dtype dtype, const void *row, int64_t j, const double *origin, double scale,
                       double gain)
{
    double_quad offset, wide;
    quad single;
    memcpy(&offset, origin + j, sizeof offset);
    if (dtype == KL_FLOAT32) {
        memcpy(&single, (const float *)row + j, sizeof single);
        return (single * (float)scale - __builtin_convertvector(offset, quad)) * (float)gain;
    }
    memcpy(&wide, (const double *)row + j, sizeof wide);
    return __builtin_convertvector((wide * scale - offset) * gain, quad);
}

KL_INLINE void transpose_rows(kl_dtype dtype, float *restrict transposed, const char *const rows[TILE_M],
                              int64_t columns, const kl_assign_pass *pass)
{
    const double scale = pass->scale, gain = pass->gain, *restrict origin = pass->origin;
    int64_t j = 0;
    for (; j + 4 <= columns; j += 4) {
        UNROLLED for (int r = 0; r < TILE_M; r += 4)
        {
            quad square[4];
            UNROLLED for (int i = 0; i < 4; i++) square[i] =
                centred(dtype, rows[r + i], j, origin, scale, gain);
            transpose(square);
            UNROLLED for (int i = 0; i < 4; i++)
                memcpy(transposed + (j + i) * TILE_M + r, &square[i], sizeof(quad));
        }
    }
    for (; j < columns; j++)
        for (int r = 0; r < TILE_M; r++)
            transposed[j * TILE_M + r] =
                (float)((kl_read_real(rows[r], dtype, j) * scale - origin[j]) * gain);
}

void VARIANT(pack_rows)(tile *packed, kl_block block, const int32_t *rows, int count,
                        const kl_assign_pass *pass)
{
    const int64_t bytes = block.columns * kl_dtype_size(block.dtype);
    const char *starts[TILE_M];
    for (int r = 0; r < TILE_M; r++) starts[r] = (const char *)block.data + rows[r < count ? r : 0] * bytes;
    if (block.dtype == KL_FLOAT32)
        transpose_rows(KL_FLOAT32, packed->transposed, starts, block.columns, pass);
    else transpose_rows(KL_FLOAT64, packed->transposed, starts, block.columns, pass);

    floats norms[VECTORS] = {0};
    const floats *x = (const floats *)packed->transposed;
    for (int64_t j = 0; j < block.columns; j++, x += VECTORS)
        UNROLLED for (int v = 0; v < VECTORS; v++) norms[v] = multiply_add(x[v], x[v], norms[v]);
    memcpy(packed->norms, norms, sizeof norms);
}

void VARIANT(estimate)(floats scores[TILE_N][VECTORS], const tile *rows, const packed_centroids *all,
                       const int32_t places[TILE_N])
{
    const float *centroids[TILE_N];
    const floats *x = (const floats *)rows->transposed;
    const int64_t columns = all->columns;
    UNROLLED for (int c = 0; c < TILE_N; c++)
    {
        centroids[c] = all->coordinates + places[c] * columns;
        UNROLLED for (int v = 0; v < VECTORS; v++) scores[c][v] = rows->norms[v] + all->norms[places[c]];
    }
    for (int64_t j = 0; j < columns;) {
        floats sums[TILE_N][VECTORS];
        UNROLLED for (int c = 0; c < TILE_N; c++) UNROLLED for (int v = 0; v < VECTORS; v++) sums[c][v] =
            all_floats(0);
        for (int64_t end = KL_MIN(j + PARTIAL_COLUMNS, columns); j < end; j++, x += VECTORS) {
            UNROLLED for (int c = 0; c < TILE_N; c++) UNROLLED for (int v = 0; v < VECTORS; v++) sums[c][v] =
                multiply_add(x[v], all_floats(centroids[c][j]), sums[c][v]);
        }
        UNROLLED for (int c = 0; c < TILE_N; c++) UNROLLED for (int v = 0; v < VECTORS; v++) scores[c][v] +=
            sums[c][v];
    }
}
