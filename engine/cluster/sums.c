#include "engine/cluster/sums.h"

static int64_t words_a_centroid(const kl_fits *fits)
{
    return fits->points->limbs.count * fits->points->columns;
}

/* Where the sizes start among the sums, and so on. */
static int64_t sizes_at(const kl_fits *fits)
{
    return fits->centroid_count * words_a_centroid(fits);
}

static int64_t moved_at(const kl_fits *fits)
{
    return sizes_at(fits) + fits->centroid_count;
}

static int64_t shifts_at(const kl_fits *fits)
{
    return moved_at(fits) + fits->count;
}

static kl_mirror words(kl_mirror all, int64_t first, int64_t count)
{
    return kl_mirror_part(all, first * 8, count * 8);
}

static kl_mirror sums_of(const kl_fits *fits, kl_mirror all, kl_set set)
{
    return words(all, set.first * words_a_centroid(fits), set.k * words_a_centroid(fits));
}

static kl_mirror sizes_of(const kl_fits *fits, kl_mirror all, kl_set set)
{
    return words(all, sizes_at(fits) + set.first, set.k);
}

static kl_mirror all_shifts(const kl_fits *fits)
{
    return words(fits->own_sums, shifts_at(fits), fits->centroid_count);
}

/* Ranks may differ in whether they keep their labels, so each keeps its own sums, and those are what is
 * added. */
static bool has_own_sums(const kl_fits *fits)
{
    return kl_ranks(fits->job) > 1;
}

void kl_sums_open(kl_fits *fits)
{
    fits->own_sums = kl_mirror_alloc(&fits->arena, shifts_at(fits) + fits->centroid_count, 8);
    fits->sums = has_own_sums(fits) ? kl_mirror_alloc(&fits->arena, shifts_at(fits), 8) : fits->own_sums;
    fits->sizes = words(fits->sums, sizes_at(fits), fits->centroid_count).host;
    fits->moved = words(fits->sums, moved_at(fits), fits->count).host;
    fits->shifts = all_shifts(fits).host;
}

void kl_begin_moves(kl_fits *fits, kl_sets sets, bool afresh)
{
    kl_fill(fits->job, words(fits->own_sums, moved_at(fits), fits->count), 0);
    for (int s = 0; afresh && s < sets.count; s++) {
        kl_fill(fits->job, sums_of(fits, fits->own_sums, sets.host_list[s]), 0);
        kl_fill(fits->job, sizes_of(fits, fits->own_sums, sets.host_list[s]), 0);
    }
}

static void move(kl_fits *fits, kl_sets sets, kl_block block, kl_labels before, int slots_back)
{
    int64_t *sums = fits->own_sums.device;
    kl_accumulate_pass pass = {sets,
                               kl_place_for_labels(fits, block),
                               before,
                               slots_back,
                               fits->points->limbs,
                               sums,
                               sums + sizes_at(fits),
                               sums + moved_at(fits)};
    if (fits->job->status == KL_OK) fits->job->device->backend->accumulate(fits->job->device, block, &pass);
}

/* Fits that share most of their seeds begin with most of their labels alike. So each sums only the rows in
 * which it differs from the one before, and is given that one's sums in the end. */
static void move_from_fit_before(kl_fits *fits, kl_sets sets, kl_block block)
{
    const int step = fits->seed_step;
    kl_sets later = {sets.list + step, sets.host_list + step, sets.count - step, sets.centroids};
    sets.count = step;
    move(fits, sets, block, (kl_labels){0}, 0);
    move(fits, later, block, kl_place_for_labels(fits, block), step);
}

static void carry_to_fits_after(kl_fits *fits, kl_sets sets)
{
    int64_t *sums = fits->own_sums.device;
    const kl_prefix_sum_pass passes[] = {{sets, fits->seed_step, words_a_centroid(fits), sums},
                                         {sets, fits->seed_step, 1, sums + sizes_at(fits)}};
    for (int i = 0; i < KL_LENGTH(passes) && fits->job->status == KL_OK; i++)
        fits->job->device->backend->prefix_sum_sets(fits->job->device, &passes[i]);
    fits->seed_step = 0;
}

void kl_move_block(kl_fits *fits, kl_sets sets, kl_block block, bool afresh)
{
    if (fits->seed_step) move_from_fit_before(fits, sets, block);
    else
        move(fits, sets, block,
             (kl_labels){afresh ? NULL : fits->labels_before, fits->source.max_rows, fits->wide}, 0);
}

kl_status kl_end_moves(kl_fits *fits, kl_sets sets)
{
    kl_job *job = fits->job;
    if (fits->seed_step) carry_to_fits_after(fits, sets);
    int64_t first = has_own_sums(fits) ? 0 : sizes_at(fits);
    if (kl_download(job, words(fits->own_sums, first, fits->own_sums.bytes / 8 - first)) != KL_OK)
        return job->status;
    if (has_own_sums(fits)) memcpy(fits->sums.host, fits->own_sums.host, (size_t)fits->sums.bytes);
    if (kl_allreduce_sum(job, fits->sums.host, shifts_at(fits)) == KL_OK && has_own_sums(fits))
        kl_upload(job, fits->sums);
    return job->status;
}

void kl_pull_sums(kl_fits *fits, const kl_fit *fit)
{
    kl_download(fits->job, sums_of(fits, fits->sums, fit->set));
}

static void transfer(const kl_fits *fits, int64_t *sums, const void *row, int64_t loses, int64_t gains)
{
    const kl_points *points = fits->points;
    sums[sizes_at(fits) + gains]++;
    sums[sizes_at(fits) + loses]--;
    for (int64_t j = 0; j < points->columns; j++) {
        double rest = kl_read_real(row, points->array->dtype, j) * points->limbs.unit;
        for (int limb = 0; limb < points->limbs.count; limb++) {
            int64_t part = kl_next_limb(&rest, points->limbs.radix);
            sums[gains * words_a_centroid(fits) + limb * points->columns + j] += part;
            sums[loses * words_a_centroid(fits) + limb * points->columns + j] -= part;
        }
    }
}

void kl_move_row(kl_fits *fits, const kl_fit *fit, int64_t row, int32_t from, int32_t to)
{
    const void *values = kl_row_at(fits->points, row);
    transfer(fits, fits->sums.host, values, fit->set.first + from, fit->set.first + to);
    if (has_own_sums(fits) && kl_is_own_row(fits, row))
        transfer(fits, fits->own_sums.host, values, fit->set.first + from, fit->set.first + to);
}

void kl_push_sums(kl_fits *fits, const kl_fit *fit)
{
    const kl_mirror both[] = {fits->sums, fits->own_sums};
    for (int i = 0; i < 1 + has_own_sums(fits); i++) {
        kl_upload(fits->job, sums_of(fits, both[i], fit->set));
        kl_upload(fits->job, sizes_of(fits, both[i], fit->set));
    }
}

void kl_find_means(kl_fits *fits, kl_sets sets, bool moves_centroids)
{
    const kl_points *points = fits->points;
    const int64_t *sums = fits->sums.device;
    kl_update_pass pass = {sets,
                           points->columns,
                           points->scale,
                           points->limbs,
                           sums,
                           sums + sizes_at(fits),
                           moves_centroids,
                           points->spherical,
                           fits->centroids.device,
                           fits->means.device,
                           all_shifts(fits).device};
    if (sets.count > 0 && fits->job->status == KL_OK)
        fits->job->device->backend->update_centroids(fits->job->device, &pass);
}

void kl_pull_means(kl_fits *fits, kl_sets sets)
{
    kl_set last = sets.host_list[sets.count - 1];
    int64_t first = sets.host_list->first * fits->points->columns,
            count = (last.first + last.k) * fits->points->columns - first;
    kl_download(fits->job, words(fits->centroids, first, count));
    kl_download(fits->job, words(fits->means, 2 * first, 2 * count));
    kl_download(fits->job, all_shifts(fits));
}
