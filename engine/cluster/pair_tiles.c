#include "engine/cluster/pair_tiles.h"

#include "engine/core/parallel.h"

enum { MAX_JOINT_KEYS = 1 << 17 };

/* Tiles are float32 if that holds the elements exactly, and the squares of their largest and least
 * differences stay in range. */
static void choose_type(kl_tiling *tiling)
{
    const kl_points *points = tiling->labels->points;
    kl_extent extent = points->array->extent;
    double largest =
        fmax(-kl_extent_low(extent, points->array->dtype), kl_extent_high(extent, points->array->dtype));
    double least = extent.tiniest == UINT64_MAX ? 1 : kl_from_bits(extent.tiniest);
    bool is_held =
        points->source.dtype == KL_FLOAT32 || (!kl_is_float(points->array->dtype) && largest <= 0x1p24);
    tiling->dtype = is_held && largest <= least * 0x1p80 ? KL_FLOAT32 : KL_FLOAT64;
    tiling->scale =
        tiling->dtype == KL_FLOAT32 && largest > 0 ? ldexp(1, 50 - ilogb(largest)) : points->scale;
}

kl_tiling kl_tiling_for(kl_arena *arena, kl_label_store *labels, kl_sets sets)
{
    kl_tiling tiling = {.labels = labels};
    kl_part own = labels->source.own;
    int64_t columns = labels->points->columns;
    choose_type(&tiling);
    tiling.rows = kl_elements_at(labels->job, labels->points->array, own.first * columns,
                                 (own.end - own.first) * columns, kl_arena_buffer(arena));
    kl_gather_labels(labels, sets);
    return tiling;
}

static int32_t label_in(const kl_tiling *tiling, int s, int64_t row)
{
    return kl_label(kl_host_labels(tiling->labels), tiling->chosen[s].slot, row);
}

int64_t *kl_labelled_rows(kl_arena *arena, const kl_tiling *tiling, int64_t *count)
{
    int64_t all = kl_columns(tiling->labels->on_host), *rows = kl_arena_alloc(arena, all, sizeof *rows);
    *count = 0;
    for (int64_t row = 0; rows && row < all; row++)
        if (label_in(tiling, 0, row) != KL_NO_LABEL) rows[(*count)++] = row;
    return rows;
}

/* Combines each local row's labels into one sort key, from as many of the sets before `*end` as suit one
 * counting sort. Lowers `*end` past those sets, and returns the number of possible keys. */
static int64_t make_keys(const kl_tiling *tiling, int *end, int32_t *keys)
{
    const int last = *end - 1;
    int64_t range = tiling->chosen[--*end].k, rows = kl_columns(tiling->labels->on_host);
    while (*end > 0 && range * tiling->chosen[*end - 1].k <= MAX_JOINT_KEYS)
        range *= tiling->chosen[--*end].k;
#pragma omp parallel for num_threads(tiling->labels->job->threads) if (rows * (last - *end) > 1 << 16)
    for (int64_t row = 0; row < rows; row++) {
        keys[row] = 0;
        for (int s = *end; s <= last; s++)
            keys[row] = keys[row] * tiling->chosen[s].k + label_in(tiling, s, row);
    }
    return range;
}

/* An LSD radix sort: stable counting sorts, with the sets that have fewest clusters last. */
int64_t *kl_sorted_by_labels(kl_arena *arena, const kl_tiling *tiling, const int64_t *rows, int64_t count)
{
    int64_t *sorted = NULL, *lists[2] = {kl_arena_alloc(arena, count, sizeof **lists),
                                         kl_arena_alloc(arena, count, sizeof **lists)};
    int32_t *keys = kl_arena_alloc(arena, kl_columns(tiling->labels->on_host), sizeof *keys);
    for (int end = tiling->count; end > 0 && kl_check(arena->job) == KL_OK; rows = sorted) {
        int64_t range = make_keys(tiling, &end, keys),
                *places = kl_allocate(arena->job, range + 1, sizeof *places);
        if (!places) break;
        sorted = lists[sorted == lists[0]];
        for (int64_t i = 0; i < count; i++) places[keys[rows[i]] + 1]++;
        for (int64_t key = 0; key < range; key++) places[key + 1] += places[key];
        for (int64_t i = 0; i < count; i++) sorted[places[keys[rows[i]]]++] = rows[i];
        kl_free(places);
    }
    return sorted;
}

typedef struct {
    const kl_tiling *tiling;
    const int64_t *rows;
    kl_tiles tiles;
} pack_task;

/* A row's elements lie KL_PAIR_TILE apart, from `at` on. */
KL_INLINE void pack_row(kl_dtype dtype, const pack_task *task, int64_t row, int64_t at)
{
    const kl_tiling *tiling = task->tiling;
    const int64_t columns = tiling->labels->points->columns;
    const double scale = tiling->scale;
    const void *rows = tiling->rows;
    void *packed = task->tiles.packed->data;
    const bool is_float32 = tiling->dtype == KL_FLOAT32;
    for (int64_t j = 0; j < columns; j++, at += KL_PAIR_TILE) {
        double value = kl_read_real(rows, dtype, row * columns + j) * scale;
        if (is_float32) ((float *)packed)[at] = (float)value;
        else ((double *)packed)[at] = value;
    }
}

static void pack_rows(void *state, int64_t first, int64_t end)
{
    const pack_task *task = state;
    const kl_points *points = task->tiling->labels->points;
    for (int64_t i = first; i < end; i++) {
        KL_SPECIALISE(points->array->dtype, pack_row, task, task->rows[i],
                      i / KL_PAIR_TILE * KL_PAIR_TILE * points->columns + i % KL_PAIR_TILE)
    }
}

/* Packs the tiles on the GPU, so that they are never on the host. Returns false, having done nothing, unless
 * the GPU has all the rows and room for the tiles. */
static bool pack_on_gpu(const pack_task *task, int64_t count)
{
    const kl_points *points = task->tiling->labels->points;
    const kl_value *array = points->array;
    kl_job *job = points->job;
    if (!job->device->is_gpu || kl_ranks(job) > 1 || array->copy.uploaded < kl_bytes(array) ||
        2 * (kl_tiles_bytes(task->tiles) + 8 * count) > kl_gpu_room(job))
        return false;
    kl_arena arena = {.job = job};
    kl_pack_pass pass = {kl_uploaded(&arena, task->rows, count * 8), count, task->tiling->scale,
                         task->tiling->dtype, kl_resident_output(job, task->tiles.packed).device};
    if (job->status == KL_OK)
        job->device->backend->pack_tiles(
            job->device, (kl_block){array->copy.memory, array->dtype, points->rows, points->columns, 0},
            &pass);
    kl_arena_free(&arena);
    return true;
}

static void pack_labels(void *state, int64_t first, int64_t end)
{
    const pack_task *task = state;
    const kl_tiling *tiling = task->tiling;
    kl_labels labels = {task->tiles.labels->data, kl_columns(task->tiles.labels), tiling->labels->wide};
    uint32_t *ends = task->tiles.ends->data;
    const int64_t count = kl_tiled_rows(task->tiles);
    for (int s = 0; s < tiling->count; s++) {
        for (int64_t i = first; i < end; i++) {
            int32_t label = label_in(tiling, s, task->rows[i]);
            kl_set_label(labels, s, i, label);
            if (i + 1 == count || (i + 1) % KL_PAIR_FLUSH_ROWS == 0 ||
                label != label_in(tiling, s, task->rows[i + 1]))
                ends[i] |= 1U << s;
        }
    }
}

/* Makes each set flush once KL_PAIR_FLUSH_RUNS runs are pending in it. */
static void limit_runs(uint32_t *ends, int64_t count, int sets)
{
    int pending[KL_PAIR_SETS] = {0};
    for (int64_t i = 0; i < count; i++) {
        for (int s = 0; ends[i] && s < sets; s++) {
            ends[i] |= (uint32_t)(++pending[s] == KL_PAIR_FLUSH_RUNS) << s;
            pending[s] = ends[i] >> s & 1 ? 0 : pending[s];
        }
    }
}

kl_tiles kl_pack_tiles(const kl_tiling *tiling, const int64_t *rows, int64_t count)
{
    kl_job *job = tiling->labels->job;
    int64_t columns = tiling->labels->points->columns, padded = kl_round_up(count, KL_PAIR_TILE);
    kl_tiles tiles = {kl_matrix(job, tiling->dtype, padded / KL_PAIR_TILE, columns * KL_PAIR_TILE),
                      kl_matrix(job, tiling->labels->wide ? KL_INT32 : KL_UINT8, tiling->count, padded),
                      kl_vector(job, KL_UINT32, padded), kl_integer(job, count)};
    if (job->status != KL_OK) return tiles;
    pack_task task = {tiling, rows, tiles};
    if (!pack_on_gpu(&task, count)) {
        kl_touch_in_parallel(tiles.packed->data, kl_bytes(tiles.packed), job->threads);
        kl_in_parallel(job, count, 8 * columns, pack_rows, &task);
    }
    memset(tiles.labels->data, 0xff, (size_t)kl_bytes(tiles.labels));
    kl_in_parallel(job, count, 8 * (int64_t)tiling->count, pack_labels, &task);
    if (tiling->count > 1) limit_runs(tiles.ends->data, count, tiling->count);
    return tiles;
}

kl_tiles kl_retain_tiles(kl_tiles tiles)
{
    return (kl_tiles){kl_retain(tiles.packed), kl_retain(tiles.labels), kl_retain(tiles.ends),
                      kl_retain(tiles.rows)};
}

void kl_release_tiles(kl_tiles tiles)
{
    kl_release(tiles.packed);
    kl_release(tiles.labels);
    kl_release(tiles.ends);
    kl_release(tiles.rows);
}

kl_tiles kl_ring_shift_tiles(kl_job *job, kl_tiles tiles)
{
    tiles.packed = kl_ring_shift(job, tiles.packed);
    tiles.labels = kl_ring_shift(job, tiles.labels);
    tiles.ends = kl_ring_shift(job, tiles.ends);
    tiles.rows = kl_ring_shift(job, tiles.rows);
    return tiles;
}

kl_placed_tiles kl_place_tiles(kl_arena *arena, kl_tiles tiles, int64_t first, int64_t count, bool is_cached)
{
    kl_dtype dtype = tiles.packed->dtype;
    int64_t padded = kl_round_up(count, KL_PAIR_TILE), width = kl_columns(tiles.packed),
            size = kl_dtype_size(tiles.labels->dtype), row_length = width / KL_PAIR_TILE,
            all = kl_columns(tiles.labels);
    is_cached |= !arena->job->device->is_gpu;
    kl_caching caching = is_cached ? KL_CACHE_ALWAYS : KL_CACHE_NEVER;
    kl_part rows = {first, first + padded}, elements = {rows.first * row_length, rows.end * row_length};
    kl_placed_tiles placed = {
        {kl_part_on_device(arena, tiles.packed, elements, caching), dtype, padded / KL_PAIR_TILE, width, 0},
        {NULL, is_cached ? all : padded, size > 1},
        {(char *)tiles.labels->data + first * size, all, size > 1},
        kl_part_on_device(arena, tiles.ends, rows, caching)};
    if (is_cached) {
        placed.labels.data = (void *)kl_part_on_device(arena, tiles.labels, rows, caching);
        return placed;
    }
    kl_mirror labels = kl_mirror_alloc(arena, kl_rows(tiles.labels) * padded, size);
    for (int64_t s = 0; arena->job->status == KL_OK && s < kl_rows(tiles.labels); s++)
        memcpy((char *)labels.host + s * padded * size,
               (const char *)tiles.labels->data + (s * all + first) * size, (size_t)(padded * size));
    kl_upload(arena->job, labels);
    placed.labels.data = labels.device;
    return placed;
}
