#include "kernels/cpu/cluster/filter.h"

enum { PARTIAL = 32 }; /* columns in one partial dot product; longer ones would widen the screen's margin */

static void screen_centroid(const screened *all, int64_t place, const double *centroid,
                            const kl_assign_pass *pass)
{
    const double *centre = pass->centre, zoom = pass->zoom;
    float *doubled = all->doubled + place * all->columns;
    double norm = 0;
#pragma omp simd reduction(+ : norm)
    for (int64_t j = 0; j < all->columns; j++)
        norm += (centroid[j] - centre[j]) * zoom * ((centroid[j] - centre[j]) * zoom);
    all->norms[place] = kl_screen_is_far(norm) ? KL_SCREEN_FAR : (float)norm;
    if (kl_screen_is_far(norm)) return;
    for (int64_t j = 0; j < all->columns; j++) doubled[j] = (float)(-2 * (centroid[j] - centre[j]) * zoom);
}

screened VARIANT(screen_centroids)(kl_device *device, int threads, int64_t columns,
                                   const kl_assign_pass *pass)
{
    screened all = {.columns = columns,
                    .screen = kl_screen_for(columns, PARTIAL + 2, kl_divide_up(columns, PARTIAL))};
    for (int s = 0; s < pass->sets.count; s++) all.count += pass->sets.list[s].k;
    all.doubled = kl_cpu_scratch(device, all.count * columns * 4);
    all.norms = kl_cpu_scratch(device, all.count * 4);
#pragma omp parallel num_threads(threads) if (all.count * columns > 1 << 16)
    for (int64_t s = 0, place = 0; all.norms && s < pass->sets.count; place += pass->sets.list[s++].k) {
#pragma omp for nowait
        for (int32_t c = 0; c < pass->sets.list[s].k; c++)
            screen_centroid(&all, place + c, pass->centroids + (pass->sets.list[s].first + c) * columns,
                            pass);
    }
    return all;
}

/* The screen's coordinates of four columns of a row, from column `j` on. */
KL_INLINE quad centred(kl_dtype dtype, const void *row, int64_t j, const double *centre, double scale,
                       double zoom)
{
    double_quad origin, doubled;
    quad single;
    memcpy(&origin, centre + j, sizeof origin);
    if (dtype == KL_FLOAT32) {
        memcpy(&single, (const float *)row + j, sizeof single);
        return (single * (float)scale - __builtin_convertvector(origin, quad)) * (float)zoom;
    }
    memcpy(&doubled, (const double *)row + j, sizeof doubled);
    return __builtin_convertvector((doubled * scale - origin) * zoom, quad);
}

KL_INLINE void turn_rows(kl_dtype dtype, float *restrict turned, const char *const rows[TILE],
                         int64_t columns, const kl_assign_pass *pass)
{
    const double scale = pass->scale, zoom = pass->zoom, *restrict centre = pass->centre;
    int64_t j = 0;
    for (; j + 4 <= columns; j += 4) {
        UNROLLED for (int r = 0; r < TILE; r += 4)
        {
            quad square[4];
            UNROLLED for (int i = 0; i < 4; i++) square[i] =
                centred(dtype, rows[r + i], j, centre, scale, zoom);
            transpose(square);
            UNROLLED for (int i = 0; i < 4; i++)
                memcpy(turned + (j + i) * TILE + r, &square[i], sizeof(quad));
        }
    }
    for (; j < columns; j++)
        for (int r = 0; r < TILE; r++)
            turned[j * TILE + r] = (float)((kl_read_real(rows[r], dtype, j) * scale - centre[j]) * zoom);
}

void VARIANT(stage)(tile *staged, kl_block block, const int32_t *rows, int count, const kl_assign_pass *pass)
{
    const int64_t bytes = block.columns * kl_dtype_size(block.dtype);
    const char *starts[TILE];
    for (int r = 0; r < TILE; r++) starts[r] = (const char *)block.data + rows[r < count ? r : 0] * bytes;
    if (block.dtype == KL_FLOAT32) turn_rows(KL_FLOAT32, staged->turned, starts, block.columns, pass);
    else turn_rows(KL_FLOAT64, staged->turned, starts, block.columns, pass);

    floats norms[VECTORS] = {0};
    const floats *x = (const floats *)staged->turned;
    for (int64_t j = 0; j < block.columns; j++, x += VECTORS)
        UNROLLED for (int v = 0; v < VECTORS; v++) norms[v] = multiply_add(x[v], x[v], norms[v]);
    memcpy(staged->norms, norms, sizeof norms);
}

void VARIANT(estimate)(floats scores[PANEL][VECTORS], const tile *rows, const screened *all,
                       const int32_t places[PANEL])
{
    const float *centroids[PANEL];
    const floats *x = (const floats *)rows->turned;
    const int64_t columns = all->columns;
    UNROLLED for (int c = 0; c < PANEL; c++)
    {
        centroids[c] = all->doubled + places[c] * columns;
        UNROLLED for (int v = 0; v < VECTORS; v++) scores[c][v] = rows->norms[v] + all->norms[places[c]];
    }
    for (int64_t j = 0; j < columns;) {
        floats sums[PANEL][VECTORS];
        UNROLLED for (int c = 0; c < PANEL; c++) UNROLLED for (int v = 0; v < VECTORS; v++) sums[c][v] =
            all_floats(0);
        for (int64_t end = KL_MIN(j + PARTIAL, columns); j < end; j++, x += VECTORS) {
            UNROLLED for (int c = 0; c < PANEL; c++) UNROLLED for (int v = 0; v < VECTORS; v++) sums[c][v] =
                multiply_add(x[v], all_floats(centroids[c][j]), sums[c][v]);
        }
        UNROLLED for (int c = 0; c < PANEL; c++) UNROLLED for (int v = 0; v < VECTORS; v++) scores[c][v] +=
            sums[c][v];
    }
}
