#include "kernels/cpu/cluster/margins.h"

#include "kernels/cpu/cluster/assign_tile.h"

enum { TRIAL_PASSES = 6, GROUPS_A_RUN = 16 };

/* A tile of a group's rows, rounded once for all the passes. */
typedef struct {
    floats norms[VECTORS], steps[VECTORS], errors[VECTORS];
    ints numbers[]; /* [pair][VECTORS] */
} kept_tile;

/* The arrays that follow a kl_margins, and what one pass adds. */
typedef struct {
    kl_block block;
    const kl_assign_pass *pass;
    int32_t k;
    double *centroids; /* [k][column]: those that the margins hold for */
    int32_t *order;    /* [row]: the groups' rows */
    float *margins;    /* [group][k]; 0 for a centroid that may be some row's nearest */
    char *tiles;       /* the rows in that order, as kept_tile */
    float *shifts;     /* [k]: upper bounds, in the filter's coordinates */
    bool has_labels;   /* the rows' labels are the nearest of `centroids` */
} plan;

/* A counting sort, with the rows that have no label first. */
static void group_rows(kl_device *device, const plan *on)
{
    int32_t *ends = kl_cpu_scratch(device, (on->k + 2) * 4);
    if (!ends) return;
    const kl_labels labels = on->pass->labels;
    const int32_t slot = on->pass->sets.list->slot;
    for (int32_t row = 0; row < on->block.rows; row++) ends[kl_label(labels, slot, row) + 2]++;
    for (int32_t label = 0; label < on->k; label++) ends[label + 2] += ends[label + 1];
    for (int32_t row = 0; row < on->block.rows; row++)
        on->order[ends[kl_label(labels, slot, row) + 1]++] = row;
    free(ends);
}

/* The tile that starts at `order[first]`. */
static kept_tile *tile_at(const plan *on, int64_t first)
{
    return (kept_tile *)(on->tiles + first * (kl_divide_up(on->block.columns, 2) + 3) * 4);
}

static void keep_tiles(kl_device *device, const plan *on)
{
    const int64_t words = on->block.columns * TILE_M;
    float *memory = kl_cpu_unset_scratch(device, device->threads * words * 4);
#pragma omp parallel for num_threads(device->threads)
    for (int64_t first = 0; first < (memory ? on->block.rows : 0); first += TILE_M) {
        kept_tile *kept = tile_at(on, first);
        tile rows = {.transposed = memory + omp_get_thread_num() * words};
        integer_tile rounded = {.numbers = kept->numbers};
        VARIANT(pack_rows)
        (&rows, on->block, on->order + first, (int)KL_MIN(TILE_M, on->block.rows - first), on->pass);
        VARIANT(round_tile)(&rounded, &rows, on->block.columns);
        memcpy(kept->norms, rows.norms, sizeof kept->norms);
        memcpy(kept->steps, rounded.steps, sizeof kept->steps);
        memcpy(kept->errors, rounded.errors, sizeof kept->errors);
    }
    free(memory);
}

static void take_tile(worker *at, kept_tile *kept)
{
    at->rounded_rows.numbers = kept->numbers;
    memcpy(at->rows.norms, kept->norms, sizeof kept->norms);
    memcpy(at->rounded_rows.steps, kept->steps, sizeof kept->steps);
    memcpy(at->rounded_rows.errors, kept->errors, sizeof kept->errors);
}

static void measure_shifts(plan *on)
{
    const int64_t columns = on->block.columns, first = on->pass->sets.list->first * columns;
    const double *now = on->pass->centroids + first, *last = on->pass->last_centroids;
    const size_t bytes = (size_t)(on->k * columns) * sizeof *now;
    on->has_labels = last && memcmp((const void *)(last + first), (const void *)on->centroids, bytes) == 0;
    for (int64_t c = 0; c < on->k; c++) {
        double square = 0;
        int has_moved = 0;
#pragma omp simd reduction(+ : square) reduction(| : has_moved)
        for (int64_t j = c * columns; j < (c + 1) * columns; j++) {
            const double step = (now[j] - on->centroids[j]) * on->pass->gain;
            square += step * step;
            has_moved |= now[j] != on->centroids[j];
        }
        on->shifts[c] = !has_moved         ? 0
                        : square < 0x1p200 ? 1.001F * (float)sqrt(square) + 0x1p-60F
                                           : INFINITY;
    }
    memcpy(on->centroids, now, bytes);
}

/* An upper bound on how far the nearest centroid of any of a group's rows has shifted. */
static float drift_of(const plan *on, const int32_t *rows, int count, const float *margins)
{
    float drift = 0;
    for (int r = 0; on->has_labels && r < count; r++) {
        const int32_t label = kl_label(on->pass->labels, on->pass->sets.list->slot, rows[r]);
        if (label != KL_NO_LABEL) drift = KL_MAX(drift, on->shifts[label]);
    }
    for (int32_t c = 0; !on->has_labels && c < on->k; c++)
        if (!(margins[c] > 0)) drift = KL_MAX(drift, on->shifts[c]);
    return drift;
}

/* Shrinks a group's margins, and lists the centroids that have none left. Returns whether a label may have
 * changed. */
static bool list_rivals(const plan *on, float *restrict margins, float drift, candidates list)
{
    const float *restrict shifts = on->shifts;
    float largest = 0;
#pragma omp simd
    for (int32_t c = 0; c < on->k; c++) margins[c] = margins[c] * (1 - 0x1p-21F) - (shifts[c] + drift);
    int32_t count = 0;
    for (int32_t c = 0; c < on->k; c++) {
        list.places[count] = c;
        count += !(margins[c] > 0);
    }
    for (int32_t i = 0; i < count; i++) largest = KL_MAX(largest, shifts[list.places[i]]);
    memset(list.places + count, 0, TILE_N * sizeof *list.places);
    list.ends[0] = count;
    return largest > 0 || !on->has_labels;
}

/* Lowers each candidate's `excess` to the least by which its estimate passes a row's threshold in this tile,
 * and returns an upper bound on the rows' squared distances to their nearest. By rounding_bound.h, that is
 * under the threshold plus the row's norm, and a candidate's squared distance is greater by at least its
 * excess; 2% covers the rounding in both. */
static float measure_tile(const worker *at, floats *excess)
{
    for (int32_t i = 0; i < at->list.ends[0]; i++) UNROLLED for (int v = 0; v < VECTORS; v++)
        {
            const floats own = at->scores[i][v] - at->thresholds[v];
            excess[i] = (floats)pick_ints(own >= excess[i], (ints)excess[i], (ints)own & (own > 0));
        }
    float reach = 0x1p-40F;
    for (int r = 0; r < TILE_M; r++) {
        const float own = ((const float *)at->thresholds)[r] + 1.02F * ((const float *)at->rows.norms)[r];
        reach = own > reach ? own : reach;
    }
    return reach;
}

/* Labels a group's rows among its candidates. Returns false if it had to leave them without margins. */
static bool assign_group(const plan *on, worker *at, int64_t start, int count, float *margins, floats *excess)
{
    const int32_t listed = at->list.ends[0];
    const bool in_integers = at->balance >= 0;
    float reach = 0;
    for (int32_t i = 0; i < listed; i++) excess[i] = all_floats(in_integers ? KL_FILTER_MAX_NORM : 0);
    for (int64_t first = start; first < start + count; first += TILE_M) {
        const int in_tile = (int)KL_MIN(TILE_M, start + count - first);
        if (in_integers) {
            take_tile(at, tile_at(on, first));
            VARIANT(label_tile_in_integers)(at, on->order + first, in_tile);
            reach = fmaxf(reach, measure_tile(at, excess));
        } else {
            VARIANT(pack_rows)(&at->rows, at->block, on->order + first, in_tile, at->pass);
            VARIANT(label_tile)(at, on->order + first, in_tile);
        }
    }
    for (int32_t i = 0; i < listed; i++) {
        float least = KL_FILTER_MAX_NORM;
#pragma omp simd reduction(min : least)
        for (int lane = 0; lane < FLOAT_LANES; lane++)
            least = KL_MIN(least, ((const float *)&excess[i])[lane]);
        margins[at->list.places[i]] = least > 0 ? 0.98F * least / (sqrtf(reach + least) + sqrtf(reach)) : 0;
    }
    return in_integers;
}

/* Returns the number of centroids that were compared with a group, summed over the groups. */
static int64_t assign_groups(kl_device *device, const plan *on, const packed_centroids *all,
                             const integer_centroids *rounded)
{
    const int64_t rows = on->block.rows, run = GROUPS_A_RUN * KL_MARGIN_ROWS, places = on->k + 2 * TILE_N,
                  vector_words = (on->block.columns + places) * TILE_M + places * FLOAT_LANES,
                  words = kl_round_up(vector_words + 2 * places + 1, 16);
    int32_t *memory = kl_cpu_unset_scratch(device, device->threads * words * 4);
    int64_t compared = 0;
#pragma omp parallel for num_threads(device->threads) schedule(dynamic) reduction(+ : compared)
    for (int64_t start = 0; start < (memory ? rows : 0); start += run) {
        int32_t *own = memory + omp_get_thread_num() * words, *scores = own + on->block.columns * TILE_M,
                *listed = own + vector_words;
        worker at = {on->block,
                     0,
                     on->pass,
                     all,
                     rounded,
                     .rows.transposed = (float *)own,
                     .list = {listed + 1, .ends = listed},
                     .scores = (floats(*)[VECTORS])scores,
                     .shortlisted = listed + 1 + places};
        for (int64_t first = start; first < KL_MIN(start + run, rows); first += KL_MARGIN_ROWS) {
            float *margins = on->margins + first / KL_MARGIN_ROWS * on->k;
            const int count = (int)KL_MIN(KL_MARGIN_ROWS, rows - first);
            if (!list_rivals(on, margins, drift_of(on, on->order + first, count, margins), at.list)) continue;
            const bool is_measured =
                assign_group(on, &at, first, count, margins, (floats *)(scores + places * TILE_M));
            compared += is_measured ? at.list.ends[0] : on->k;
        }
    }
    free(memory);
    return compared;
}

bool VARIANT(assign_by_margins)(kl_device *device, kl_block block, const kl_assign_pass *pass)
{
    kl_margins *kept = pass->margins;
    if (kept->has_given_up || kept->passes++ == 0) return false;
    const kl_set set = *pass->sets.list;
    plan on = {block, pass, set.k, (double *)(kept + 1), .shifts = kl_cpu_scratch(device, set.k * 4)};
    on.order = (int32_t *)(on.centroids + set.k * block.columns);
    on.margins = (float *)(on.order + block.rows);
    on.tiles = (char *)(on.margins + set.k * kl_divide_up(block.rows, KL_MARGIN_ROWS));
    on.tiles += -(uintptr_t)on.tiles % VECTOR_BYTES;
    packed_centroids all = VARIANT(pack_centroids)(device, device->threads, block.columns, pass);
    const integer_centroids rounded =
        all.norms ? VARIANT(round_centroids)(device, device->threads, &all) : (integer_centroids){0};
    const bool has_filter = rounded.numbers;
    if (has_filter) {
        if (kept->passes == 2) {
            group_rows(device, &on);
            keep_tiles(device, &on);
        }
        measure_shifts(&on);
        save_previous_labels(pass, 0, block.rows);
        const int64_t compared = assign_groups(device, &on, &all, &rounded);
        kept->has_given_up =
            kept->passes == TRIAL_PASSES && 2 * compared * KL_MARGIN_ROWS > block.rows * set.k;
    }
    free(on.shifts);
    free(rounded.numbers);
    free(all.coordinates);
    free(all.norms);
    return has_filter;
}
