/* Rows in groups. Each thread takes a run of the rows, with a table of its own. */
#include "kernels/data/groups.h"

#include "kernels/cpu/data/rows.h"

/* So many threads as leave each more rows than its table has entries. */
static int threads_for(const kl_device *device, int64_t rows, kl_block_groups groups)
{
    return (int64_t)groups.count * device->threads > rows ? 1 : kl_cpu_threads(device, rows);
}

/* A counting sort. */
void VARIANT(group_rows)(kl_device *device, const kl_group_rows_pass *pass)
{
    const double start = kl_now_ms();
    const kl_block_groups groups = pass->groups;
    const int parts = threads_for(device, pass->rows, groups);
    const int64_t stride = kl_round_up(groups.count + 1, 16), rows = pass->rows;
    int32_t *places = kl_cpu_scratch(device, parts * stride * 4),
            *found = kl_cpu_unset_scratch(device, rows * 4);
    if (places && found) {
#pragma omp parallel for num_threads(parts)
        for (int part = 0; part < parts; part++)
            for (int64_t row = rows * part / parts, end = rows * (part + 1) / parts; row < end; row++)
                places[part * stride + (found[row] = kl_group_of(&groups, row))]++;
        for (int32_t group = 0, next = 0; group <= groups.count; group++)
            for (int part = 0; part < parts; part++) {
                const int32_t count = places[part * stride + group];
                places[part * stride + group] = next;
                next += count;
            }
#pragma omp parallel for num_threads(parts)
        for (int part = 0; part < parts; part++)
            for (int64_t row = rows * part / parts, end = rows * (part + 1) / parts; row < end; row++)
                pass->listed[places[part * stride + found[row]]++] =
                    (kl_grouped_row){(int32_t)row, found[row]};
    }
    free(places);
    free(found);
    kl_cpu_record(device, "group", start, (kl_block){NULL, groups.dtype, rows, 1, 0}, 1);
}

KL_INLINE void add_distances(kl_dtype dtype, kl_entries rows, kl_centre_distances_pass pass, int64_t first)
{
    for (int64_t row = first; row < KL_MIN(first + STRIP, rows.block.rows); row++)
        kl_store_real(pass.sums, KL_FLOAT64, row,
                      pass.sums[row] + kl_centre_distance(dtype, &rows, &pass, row));
}

void VARIANT(centre_distances)(kl_device *device, kl_entries rows, const kl_centre_distances_pass *pass)
{
    const double start = kl_now_ms();
#pragma omp parallel for num_threads(kl_cpu_threads(device, rows.count))
    for (int64_t first = 0; first < rows.block.rows; first += STRIP) {
        KL_SPECIALISE(rows.block.dtype, add_distances, rows, *pass, first)
    }
    record_entries(device, "distances", start, rows, 1);
}

void VARIANT(group_argmin)(kl_device *device, const kl_group_argmin_pass *pass)
{
    const double start = kl_now_ms();
    const kl_block_groups groups = pass->groups;
    const int parts = threads_for(device, pass->rows, groups);
    const int64_t stride = kl_round_up(groups.count + 1, 4), rows = pass->rows,
                  bytes = parts * stride * (int64_t)sizeof(kl_least_row);
    kl_least_row *each = kl_cpu_unset_scratch(device, bytes);
    if (!each) return;
    memset(each, 0xff, (size_t)bytes);
#pragma omp parallel for num_threads(parts)
    for (int part = 0; part < parts; part++)
        for (int64_t row = rows * part / parts, end = rows * (part + 1) / parts; row < end; row++) {
            kl_least_row *own = &each[part * stride + kl_group_of(&groups, row)];
            const uint64_t key = kl_distance_key(pass->distances[row]);
            if (key < own->key) *own = (kl_least_row){key, (uint64_t)row};
        }
    for (int part = 0; part < parts; part++)
        for (int32_t group = 0; group < groups.count; group++)
            if (each[part * stride + group].key < pass->least[group].key)
                pass->least[group] = each[part * stride + group];
    free(each);
    kl_cpu_record(device, "argmin", start, (kl_block){NULL, KL_FLOAT64, rows, 1, 0}, 1);
}
