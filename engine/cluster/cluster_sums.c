#include "engine/cluster/cluster_sums.h"

static int64_t words_a_centroid(const kl_cluster_sums *sums)
{
    return sums->points->limbs.count * sums->points->columns;
}

/* The word of a mirror at which the sizes start; and likewise `moved` and the shifts. */
static int64_t sizes_at(const kl_cluster_sums *sums)
{
    return sums->centroid_count * words_a_centroid(sums);
}

static int64_t moved_at(const kl_cluster_sums *sums)
{
    return sizes_at(sums) + sums->centroid_count;
}

static int64_t shifts_at(const kl_cluster_sums *sums)
{
    return moved_at(sums) + sums->set_count;
}

static kl_mirror words(kl_mirror all, int64_t first, int64_t count)
{
    return kl_mirror_part(all, first * 8, count * 8);
}

static kl_mirror sums_of(const kl_cluster_sums *sums, kl_mirror all, kl_set set)
{
    return words(all, set.first * words_a_centroid(sums), set.k * words_a_centroid(sums));
}

static kl_mirror sizes_of(const kl_cluster_sums *sums, kl_mirror all, kl_set set)
{
    return words(all, sizes_at(sums) + set.first, set.k);
}

static kl_mirror all_shifts(const kl_cluster_sums *sums)
{
    return words(sums->own, shifts_at(sums), sums->centroid_count);
}

/* Ranks may differ in whether they keep their labels, and so in whether they accumulate from zero. Each
 * therefore keeps its own sums, and the all-reduce adds up those, not their changes. */
static bool is_distributed(const kl_cluster_sums *sums)
{
    return kl_ranks(sums->points->job) > 1;
}

kl_cluster_sums kl_cluster_sums_open(kl_arena *arena, const kl_points *points, kl_sets all)
{
    kl_cluster_sums sums = {points, all.centroids, .set_count = all.count};
    sums.own = kl_mirror_alloc(arena, shifts_at(&sums) + all.centroids, 8);
    sums.total = is_distributed(&sums) ? kl_mirror_alloc(arena, shifts_at(&sums), 8) : sums.own;
    sums.sizes = words(sums.total, sizes_at(&sums), all.centroids).host;
    sums.moved = words(sums.total, moved_at(&sums), all.count).host;
    sums.shifts = all_shifts(&sums).host;
    return sums;
}

void kl_begin_accumulation(kl_cluster_sums *sums, kl_sets sets, bool from_zero)
{
    kl_job *job = sums->points->job;
    kl_fill(job, words(sums->own, moved_at(sums), sums->set_count), 0);
    for (int s = 0; from_zero && s < sets.count; s++) {
        kl_fill(job, sums_of(sums, sums->own, sets.host_list[s]), 0);
        kl_fill(job, sizes_of(sums, sums->own, sets.host_list[s]), 0);
    }
}

/* Completes a pass that has its sets and labels, and queues it. `table` is `own` or `total`. */
static void accumulate(const kl_cluster_sums *sums, kl_mirror table, kl_block block, kl_accumulate_pass pass)
{
    kl_job *job = sums->points->job;
    if (job->status != KL_OK) return;
    pass.limbs = sums->points->limbs;
    pass.sums = table.device;
    pass.sizes = pass.sums + sizes_at(sums);
    pass.moved = pass.sums + moved_at(sums);
    job->device->backend->accumulate(job->device, block, &pass);
}

void kl_accumulate(kl_cluster_sums *sums, kl_sets sets, kl_block block, kl_labels labels, kl_labels previous)
{
    accumulate(sums, sums->own, block, (kl_accumulate_pass){sets, labels, .previous = previous});
}

void kl_accumulate_nested(kl_cluster_sums *sums, kl_sets sets, kl_block block, kl_labels labels, int step)
{
    kl_sets later = {sets.list + step, sets.host_list + step, sets.count - step, sets.centroids};
    sets.count = step;
    kl_accumulate(sums, sets, block, labels, (kl_labels){0});
    accumulate(sums, sums->own, block, (kl_accumulate_pass){later, labels, labels, .slots_back = step});
}

void kl_prefix_sum_nested(kl_cluster_sums *sums, kl_sets sets, int step)
{
    kl_job *job = sums->points->job;
    int64_t *own = sums->own.device;
    const kl_prefix_sum_pass passes[] = {{sets, step, words_a_centroid(sums), own},
                                         {sets, step, 1, own + sizes_at(sums)}};
    for (int i = 0; i < KL_LENGTH(passes) && job->status == KL_OK; i++)
        job->device->backend->prefix_sum_sets(job->device, &passes[i]);
}

kl_status kl_end_accumulation(kl_cluster_sums *sums)
{
    kl_job *job = sums->points->job;
    int64_t first = is_distributed(sums) ? 0 : sizes_at(sums);
    if (kl_download(job, words(sums->own, first, sums->own.bytes / 8 - first)) != KL_OK ||
        !is_distributed(sums))
        return job->status;
    memcpy(sums->total.host, sums->own.host, (size_t)sums->total.bytes);
    kl_allreduce_sum(job, sums->total.host, shifts_at(sums));
    kl_upload(job, sums->total);
    return job->status;
}

/* A block of one row, with all that its accumulation reads, so that one upload serves. */
typedef struct {
    kl_set set;
    int32_t from, to;
    double row[];
} row_move;

void kl_move_row(kl_cluster_sums *sums, kl_set set, int64_t row, int32_t from, int32_t to)
{
    const kl_points *points = sums->points;
    const void *values = kl_row_at(points, row);
    const int64_t bytes = (int64_t)sizeof(row_move) + 8 * points->columns;
    kl_arena arena = {.job = points->job};
    row_move *move = kl_arena_alloc(&arena, 1, bytes);
    if (move) *move = (row_move){set, from, to};
    for (int64_t j = 0; move && j < points->columns; j++)
        move->row[j] = kl_read_real(values, points->array->dtype, j);
    row_move *placed = (row_move *)kl_uploaded(&arena, move, bytes);
    if (points->job->status == KL_OK) {
        const kl_block block = {placed->row, KL_FLOAT64, 1, points->columns, row};
        const kl_accumulate_pass pass = {{&placed->set, &set, 1, sums->centroid_count},
                                         {&placed->to, 0, true},
                                         .previous = {&placed->from, 0, true}};
        accumulate(sums, sums->total, block, pass);
        if (is_distributed(sums) && kl_is_own_row(points, row)) accumulate(sums, sums->own, block, pass);
    }
    kl_arena_free(&arena);
}

void kl_update_centroids(kl_cluster_sums *sums, kl_sets sets, double *centroids, kl_double_double *means,
                         bool moves)
{
    const kl_points *points = sums->points;
    kl_job *job = points->job;
    const int64_t *total = sums->total.device;
    kl_update_pass pass = {sets,
                           points->columns,
                           points->scale,
                           points->limbs,
                           total,
                           total + sizes_at(sums),
                           moves,
                           points->spherical,
                           centroids,
                           means,
                           all_shifts(sums).device};
    if (sets.count > 0 && job->status == KL_OK) job->device->backend->update_centroids(job->device, &pass);
}

void kl_download_shifts(kl_cluster_sums *sums)
{
    kl_download(sums->points->job, all_shifts(sums));
}
