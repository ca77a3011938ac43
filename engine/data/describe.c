/* The columns' moments as a result, a row for each column and group. */
#include "engine/core/grid.h"
#include "engine/core/memory.h"
#include "engine/core/operand.h"
#include "engine/core/sparse.h"
#include "engine/data/columns.h"
#include "engine/data/moments.h"

static kl_value *description(kl_job *job, const kl_grid *grid, const kl_moments *moments,
                             const kl_value *groups)
{
    static const char *const fields[] = {"count", "missing", "min", "max", "mean", "std"};
    int64_t count = grid->column_count * (groups ? kl_elements(groups) : 1);
    const char **names = kl_allocate(job, count, sizeof *names);
    kl_value *result = kl_result(job, KL_PLAIN_RESULT),
             *group = groups ? kl_vector(job, groups->dtype, count) : NULL;
    kl_value *column = grid->has_names ? NULL : kl_vector(job, KL_INT64, count), *lists[KL_LENGTH(fields)];
    for (int i = 0; i < KL_LENGTH(fields); i++)
        lists[i] = kl_vector(job, i < 2 ? KL_INT64 : KL_FLOAT64, count);
    if (group) group->symbols = kl_texts_retain(groups->symbols);
    for (int64_t i = 0; job->status == KL_OK && i < count; i++) {
        kl_moments one = moments[i];
        const double numbers[] = {(double)one.count, (double)one.missing, one.low,
                                  one.high,          kl_mean(one),        kl_deviation(one)};
        for (int f = 0; f < KL_LENGTH(fields); f++)
            kl_convert((int64_t *)lists[f]->data + i, lists[f]->dtype,
                       isnan(numbers[f]) ? &(const double){KL_NAN} : &numbers[f], KL_FLOAT64, 0);
        names[i] = kl_text(grid->names, i % grid->column_count);
        if (column) ((int64_t *)column->data)[i] = i % grid->column_count;
        if (group) ((int64_t *)group->data)[i] = kl_integer_at(groups, i / grid->column_count);
    }
    kl_add_field(job, result, "group", group, KL_COLUMN);
    kl_add_field(job, result, "column", column ? column : kl_text_vector(job, names, count), KL_COLUMN);
    for (int i = 0; i < KL_LENGTH(fields); i++) kl_add_field(job, result, fields[i], lists[i], KL_COLUMN);
    kl_free(names);
    return result;
}

kl_status kl_describe(kl_job *job, kl_value *value, kl_value *by, kl_value **out)
{
    kl_value *array = kl_as_numbers(job, value), *result = NULL;
    if (!array || kl_choose_device(job, 64 * (double)kl_stored_entries(array)) != KL_OK) return job->status;
    kl_groups groups = {0};
    if (by) kl_groups_open(job, by, kl_rows(array), &groups);
    kl_moments *moments = kl_moments_by_group(job, array, kl_columns(array), by ? &groups : NULL);
    kl_grid grid;
    if (kl_grid_of(job, array, &grid) == KL_OK) result = description(job, &grid, moments, groups.values);
    kl_grid_free(&grid);
    kl_free(moments);
    kl_groups_close(&groups);
    return kl_deliver(job, result, out);
}
