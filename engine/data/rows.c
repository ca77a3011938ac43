#include "engine/data/rows.h"

#include "engine/core/computed.h"
#include "engine/core/operand.h"

enum { ENTRY_WORK = 16 };

typedef struct {
    kl_computed computed;
    kl_value *input;
    int64_t columns;
    kl_row_form form;
    kl_row_pass pass;
} reduction;

static void reduce(kl_job *job, const kl_computed *computed, kl_part rows, void *to, kl_findings *found)
{
    (void)found;
    const reduction *own = (const reduction *)computed;
    kl_arena arena = {.job = job};
    const kl_row_reader reader = kl_row_reader_open(&arena, own->input, own->columns, own->form);
    kl_row_pass pass = own->pass;
    if (own->columns == 0 && pass.output == KL_WRITE_STATISTIC)
        kl_fill(job, (kl_mirror){NULL, to, (rows.end - rows.first) * kl_dtype_size(pass.dtype)}, 0);
    for (kl_row_cursor at = kl_rows_of(&reader, rows, ENTRY_WORK); kl_next_rows(&at);) {
        pass.to = kl_place_of_row(computed, to, at.rows.block.first_row - rows.first);
        job->device->backend->reduce_rows(job->device, at.rows, &pass);
    }
    kl_arena_free(&arena);
}

kl_value *kl_reduced_rows(kl_job *job, kl_value *array, int64_t columns, kl_row_pass pass)
{
    const bool is_statistic = pass.output == KL_WRITE_STATISTIC;
    reduction *own = kl_computed_new(job, sizeof *own, reduce, pass.dtype, is_statistic ? 1 : columns);
    if (!own) return NULL;
    own->input = kl_add_input(job, &own->computed, array, is_statistic ? KL_STORED_INPUT : KL_DENSE_INPUT);
    own->columns = columns;
    own->form = is_statistic ? KL_AS_STORED : KL_AS_DENSE;
    own->pass = pass;
    if (is_statistic)
        return kl_computed_array(job, &own->computed, 2,
                                 (int64_t[]){columns ? kl_elements(array) / columns : kl_rows(array), 1});
    return kl_with_names_of(array, kl_computed_array(job, &own->computed, array->ndim, array->shape));
}

static void divide_entries(kl_job *job, void *state, kl_entries rows, void *to)
{
    kl_row_pass *pass = state;
    pass->to = to;
    job->device->backend->reduce_rows(job->device, rows, pass);
}

kl_value *kl_divided_sparse_rows(kl_job *job, kl_value *matrix, kl_row_pass pass)
{
    return kl_mapped_entries(job, matrix, pass.dtype, ENTRY_WORK, divide_entries, &pass);
}

kl_status kl_refuse_infinite_rows(kl_job *job, kl_value *array)
{
    const kl_sparse *sparse = kl_sparse_of(array);
    kl_extent extent = {0};
    if (job->status == KL_OK && kl_is_float(array->dtype))
        kl_find_extent(job, sparse ? sparse->values : array, &extent);
    return extent.flags & KL_HAS_INFINITY ? kl_refuse_infinity(job, array, kl_columns(array)) : job->status;
}
