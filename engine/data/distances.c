#include "engine/data/distances.h"

#include "engine/core/computed.h"

enum { ENTRY_WORK = 8 };

typedef struct {
    kl_computed computed;
    kl_groups groups;
    kl_centred_columns sets[KL_MAX_COLUMN_SETS];
    kl_value *norms[KL_MAX_COLUMN_SETS];
    int count;
} distance_array;

static void add_set(kl_job *job, const distance_array *own, int index, kl_part rows, double *to)
{
    kl_arena arena = {.job = job};
    const kl_centred_columns set = own->sets[index];
    const kl_row_reader reader = kl_row_reader_open(&arena, set.rows, kl_columns(set.centres), KL_AS_STORED);
    const kl_group_reader groups = kl_group_reader_open(&arena, &own->groups);
    kl_centre_distances_pass pass = {.centres = kl_whole_on_device(job, set.centres),
                                     .norms = kl_whole_on_device(job, own->norms[index])};
    for (int64_t first = rows.first, count;
         first < rows.end &&
         kl_advance(job, (double)(first - rows.first) / (double)(rows.end - rows.first)) == KL_OK;
         first += count) {
        count = kl_grouped_rows_in_block(&groups, &reader, (kl_part){first, rows.end}, ENTRY_WORK);
        pass.groups = kl_read_groups(&groups, first, count);
        pass.sums = to + (first - rows.first);
        const kl_entries block = kl_read_rows(&reader, first, count);
        if (job->status == KL_OK) job->device->backend->centre_distances(job->device, block, &pass);
    }
    kl_arena_free(&arena);
}

static void compute(kl_job *job, const kl_computed *computed, kl_part rows, void *to, kl_findings *found)
{
    (void)found;
    const distance_array *own = (const distance_array *)computed;
    const kl_outer_step outer = kl_begin_inner_step(job);
    kl_fill(job, (kl_mirror){NULL, to, 8 * (rows.end - rows.first)}, 0);
    for (int i = 0; i < own->count; i++) add_set(job, own, i, rows, to);
    kl_end_inner_step(job, outer);
}

static kl_value *squared_lengths(kl_job *job, const kl_value *centres)
{
    kl_value *norms = kl_vector(job, KL_FLOAT64, kl_rows(centres));
    for (int64_t i = 0, count = kl_elements(centres), columns = kl_columns(centres); norms && i < count;
         i++) {
        double *sum = (double *)norms->data + i / columns;
        const double c = kl_real_at(centres, i);
        if (!isnan(c)) *sum = fma(c, c, *sum);
    }
    return norms;
}

kl_value *kl_centre_distances(kl_job *job, const kl_centred_columns *sets, int count, const kl_groups *groups)
{
    distance_array *own = kl_computed_new(job, sizeof *own, compute, KL_FLOAT64, 1);
    if (!own) return NULL;
    kl_computed *computed = &own->computed;
    own->groups =
        (kl_groups){kl_add_input(job, computed, groups->labels, KL_DENSE_INPUT),
                    groups->values ? kl_add_input(job, computed, groups->values, KL_UNCACHED_INPUT) : NULL,
                    .count = groups->count};
    for (own->count = 0; own->count < count; own->count++) {
        const kl_centred_columns set = sets[own->count];
        kl_value *norms = squared_lengths(job, set.centres);
        own->sets[own->count] =
            (kl_centred_columns){kl_add_input(job, computed, set.rows, KL_STORED_INPUT),
                                 kl_add_input(job, computed, set.centres, KL_UNCACHED_INPUT)};
        own->norms[own->count] = kl_add_input(job, computed, norms, KL_UNCACHED_INPUT);
        kl_release(norms);
    }
    return kl_computed_array(job, computed, 1, (int64_t[]){kl_elements(groups->labels)});
}

kl_value *kl_nearest_rows(kl_job *job, kl_value *distances, const kl_groups *groups)
{
    if (job->status != KL_OK) return NULL;
    kl_arena arena = {.job = job};
    kl_keep_inputs_resident(job, distances, KL_AS_DENSE);
    const kl_row_reader reader = kl_row_reader_open(&arena, distances, 1, KL_AS_DENSE);
    const kl_group_reader labels = kl_group_reader_open(&arena, groups);
    const kl_mirror in_block = kl_mirror_alloc(&arena, groups->count, sizeof(kl_least_row));
    uint64_t *least = kl_arena_alloc(&arena, groups->count, sizeof *least);
    kl_value *nearest = kl_vector(job, KL_INT64, groups->count);
    if (nearest) memset(least, 0xff, (size_t)groups->count * sizeof *least);
    for (int64_t first = 0, rows = kl_elements(distances), count;
         first < rows && kl_advance(job, (double)first / (double)rows) == KL_OK; first += count) {
        count = kl_grouped_rows_in_block(&labels, &reader, (kl_part){first, rows}, 16 * ENTRY_WORK);
        const kl_outer_step outer = kl_begin_inner_step(job);
        const double *block = kl_read_rows(&reader, first, count).block.data;
        kl_end_inner_step(job, outer);
        const kl_group_argmin_pass pass = {kl_read_groups(&labels, first, count), count, block,
                                           in_block.device};
        kl_fill(job, in_block, 0xff);
        if (job->status == KL_OK) job->device->backend->group_argmin(job->device, &pass);
        if (kl_download(job, in_block) != KL_OK) break;
        for (int32_t group = 0; group < groups->count; group++) {
            const kl_least_row found = ((const kl_least_row *)in_block.host)[group];
            if (found.key >= least[group]) continue;
            least[group] = found.key;
            ((int64_t *)nearest->data)[group] = first + (int64_t)found.row;
        }
    }
    kl_arena_free(&arena);
    return kl_delivered(job, nearest);
}
