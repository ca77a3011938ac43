/* Nearest centroids for every set in one read of the rows.
 *
 * A tile of rows is turned so that each lane holds one row. Centroids are then broadcast, and finding the
 * two best needs no work across lanes, whatever k and however few the columns. */
#include "kernels/cpu/passes.h"
#include "kernels/cpu/simd.h"
#include "kernels/screen.h"

enum {
    VECTORS = VECTOR_REGISTERS / 8, /* with PANEL, fills three quarters of the registers with sums */
    PANEL = 6,
    TILE = VECTORS * FLOAT_LANES,
    PARTIAL = 32 /* columns in one partial dot product; longer ones would widen the screen's margin */
};

/* The sets' centroids end to end. */
typedef struct {
    int64_t count;
    float *panels;  /* [count / PANEL][column][PANEL]: -2 times the screen's coordinates */
    float *norms;   /* [count] */
    double *turned; /* [column][count]: as given, for confirming */
} centroids;

typedef struct {
    floats best[VECTORS], second[VECTORS];
    ints label[VECTORS];
} standings;

static void prepare_one(centroids *all, int64_t place, const double *centroid, int64_t columns,
                        const kl_assign_pass *pass)
{
    double norm = 0;
    for (int64_t j = 0; j < columns; j++) {
        double coordinate = (centroid[j] - pass->centre[j]) * pass->zoom;
        norm += coordinate * coordinate;
        all->turned[j * all->count + place] = centroid[j];
    }
    all->norms[place] = kl_screen_is_far(norm) ? KL_SCREEN_FAR : (float)norm;
    if (kl_screen_is_far(norm)) return;
    float *panel = all->panels + place / PANEL * PANEL * columns + place % PANEL;
    for (int64_t j = 0; j < columns; j++)
        panel[j * PANEL] = (float)(-2 * (centroid[j] - pass->centre[j]) * pass->zoom);
}

static centroids prepare(kl_device *device, int64_t columns, const kl_assign_pass *pass)
{
    centroids all = {0};
    for (int s = 0; s < pass->sets.count; s++) all.count += pass->sets.list[s].k;
    all.count = kl_round_up(all.count, PANEL);
    all.panels = kl_cpu_scratch(device, all.count * columns * 4);
    all.norms = kl_cpu_scratch(device, all.count * 4);
    all.turned = kl_cpu_scratch(device, all.count * columns * 8);
    int64_t place = 0;
    for (int s = 0; all.turned && s < pass->sets.count; s++) {
        kl_set set = pass->sets.list[s];
        for (int32_t c = 0; c < set.k; c++)
            prepare_one(&all, place++, pass->centroids + (set.first + c) * columns, columns, pass);
    }
    return all;
}

/* tile: [column][TILE]. Lanes past the block's end keep whatever they held. */
static void stage(float *restrict tile, floats norms[VECTORS], kl_block block, int64_t first, int rows,
                  const kl_assign_pass *pass)
{
    const double scale = pass->scale, zoom = pass->zoom, *centre = pass->centre;
    for (int64_t from = 0; from < block.columns; from += 64) {
        int64_t to = KL_MIN(from + 64, block.columns);
        for (int r = 0; r < rows; r++)
            for (int64_t j = from; j < to; j++)
                tile[j * TILE + r] =
                    (float)((kl_cpu_element(block, (first + r) * block.columns + j) * scale - centre[j]) *
                            zoom);
    }
    const floats *x = (const floats *)tile;
    UNROLLED for (int v = 0; v < VECTORS; v++) norms[v] = all_floats(0);
    for (int64_t j = 0; j < block.columns; j++, x += VECTORS)
        UNROLLED for (int v = 0; v < VECTORS; v++) norms[v] = multiply_add(x[v], x[v], norms[v]);
}

KL_INLINE void add_partial(floats scores[PANEL][VECTORS], const floats *x, const float *panel,
                           int64_t columns)
{
    floats sums[PANEL][VECTORS];
    UNROLLED for (int c = 0; c < PANEL; c++) UNROLLED for (int v = 0; v < VECTORS; v++) sums[c][v] =
        all_floats(0);
    for (int64_t j = 0; j < columns; j++, x += VECTORS, panel += PANEL) {
        UNROLLED for (int c = 0; c < PANEL; c++) UNROLLED for (int v = 0; v < VECTORS; v++) sums[c][v] =
            multiply_add(x[v], all_floats(panel[c]), sums[c][v]);
    }
    UNROLLED for (int c = 0; c < PANEL; c++) UNROLLED for (int v = 0; v < VECTORS; v++) scores[c][v] +=
        sums[c][v];
}

/* Estimates the distance from each row of the tile to the PANEL centroids from `place` on. */
static __attribute__((noinline)) void estimate(floats scores[PANEL][VECTORS], const float *tile,
                                               const floats norms[VECTORS], const centroids *all,
                                               int64_t place, int64_t columns)
{
    UNROLLED for (int c = 0; c < PANEL; c++) UNROLLED for (int v = 0; v < VECTORS; v++) scores[c][v] =
        norms[v] + all->norms[place + c];
    const float *panel = all->panels + place * columns;
    for (int64_t j = 0; j < columns; j += PARTIAL)
        add_partial(scores, (const floats *)(tile + j * TILE), panel + j * PANEL,
                    KL_MIN(PARTIAL, columns - j));
}

/* The canonical distance's choice for one row. */
static int32_t confirm(kl_block block, int64_t row, const centroids *all, int64_t place, int32_t k,
                       double scale)
{
    enum { SPAN = 64 };
    double best = (double)INFINITY;
    int32_t label = KL_NO_LABEL;
    for (int32_t first = 0; first < k; first += SPAN) {
        double sums[SPAN] = {0};
        int count = KL_MIN(SPAN, k - first);
        for (int64_t j = 0; j < block.columns; j++) {
            double x = kl_cpu_element(block, row * block.columns + j);
            const double *column = all->turned + j * all->count + place + first;
            for (int c = 0; c < count; c++) sums[c] = kl_distance_step(sums[c], x, scale, column[c]);
        }
        for (int c = 0; c < count; c++) {
            if (sums[c] < best || (label == KL_NO_LABEL && sums[c] == best)) {
                best = sums[c];
                label = first + c;
            }
        }
    }
    return label;
}

KL_INLINE void replace_labels(const kl_assign_pass *pass, int32_t slot, int64_t first, int rows,
                              const int32_t *labels)
{
    int64_t at = slot * pass->labels.stride + first, before_at = slot * pass->before.stride + first;
    if (pass->labels.wide) {
        int32_t *kept = (int32_t *)pass->labels.data + at;
        memcpy((int32_t *)pass->before.data + before_at, kept, (size_t)rows * sizeof *kept);
        memcpy(kept, labels, (size_t)rows * sizeof *kept);
    } else {
        uint8_t *restrict kept = (uint8_t *)pass->labels.data + at;
        memcpy((uint8_t *)pass->before.data + before_at, kept, (size_t)rows);
        for (int r = 0; r < rows; r++) kept[r] = (uint8_t)labels[r];
    }
}

KL_INLINE void rank(standings *now, const floats scores[VECTORS], int32_t label)
{
    UNROLLED for (int v = 0; v < VECTORS; v++)
    {
        now->label[v] = pick_ints(scores[v] < now->best[v], label + (ints){0}, now->label[v]);
        now->second[v] = lesser(now->second[v], greater(now->best[v], scores[v]));
        now->best[v] = lesser(now->best[v], scores[v]);
    }
}

KL_INLINE void assign_tile(kl_block block, int64_t first, int rows, float *tile, const centroids *all,
                           const kl_assign_pass *pass)
{
    kl_screen screen = kl_screen_for(block.columns, PARTIAL + 2, kl_divide_up(block.columns, PARTIAL));
    floats norms[VECTORS], scores[PANEL][VECTORS];
    stage(tile, norms, block, first, rows, pass);

    int64_t place = 0;
    int in_panel = PANEL;
    for (int s = 0; s < pass->sets.count; s++) {
        kl_set set = pass->sets.list[s];
        standings now = {0};
        UNROLLED for (int v = 0; v < VECTORS; v++) now.best[v] = now.second[v] = all_floats(KL_SCREEN_NOBODY);
        for (int32_t c = 0; c < set.k; c++) {
            if (in_panel == PANEL) {
                estimate(scores, tile, norms, all, place + c, block.columns);
                in_panel = 0;
            }
            rank(&now, scores[in_panel++], c);
        }

        float best[TILE], second[TILE], norm[TILE];
        int32_t labels[TILE];
        uint32_t settled[TILE], all_settled = 1;
        memcpy(best, now.best, sizeof best);
        memcpy(second, now.second, sizeof second);
        memcpy(labels, now.label, sizeof labels);
        memcpy(norm, norms, sizeof norm);
#pragma omp simd reduction(& : all_settled)
        for (int r = 0; r < TILE; r++)
            all_settled &= settled[r] = kl_screen_settles(screen, best[r], second[r], norm[r]);
        for (int r = 0; !all_settled && r < rows; r++)
            if (!settled[r]) labels[r] = confirm(block, first + r, all, place, set.k, pass->scale);
        replace_labels(pass, set.slot, first, rows, labels);
        place += set.k;
    }
}

void VARIANT(assign)(kl_device *device, kl_block block, const kl_assign_pass *pass)
{
    double start = kl_now_ms();
    centroids all = prepare(device, block.columns, pass);
    int threads = kl_cpu_threads(device, block.rows * all.count * block.columns / 8);
    float *tiles = kl_cpu_scratch(device, threads * block.columns * TILE * 4);
    if (tiles) {
#pragma omp parallel for num_threads(threads) schedule(guided, 4)
        for (int64_t first = 0; first < block.rows; first += TILE) {
            float *tile = tiles + omp_get_thread_num() * block.columns * TILE;
            if (first + TILE <= block.rows) assign_tile(block, first, TILE, tile, &all, pass);
            else assign_tile(block, first, (int)(block.rows - first), tile, &all, pass);
        }
    }
    free(tiles);
    free(all.panels);
    free(all.norms);
    free(all.turned);
    kl_cpu_record(device, "assign", start, block, 1);
}
