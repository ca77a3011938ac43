/* Turning a matrix that is in memory. */
#include "engine/core/operand.h"
#include "engine/core/parallel.h"
#include "engine/data/select.h"

enum { SIDE = 32 };

typedef struct {
    const char *by_columns;
    kl_value *matrix;
} turning;

/* The pieces are square tiles, which both sides can keep in the cache. */
KL_INLINE void turn_tiles_of(kl_dtype dtype, const turning *task, int64_t first, int64_t end)
{
    int64_t rows = kl_rows(task->matrix), columns = kl_columns(task->matrix),
            across = kl_divide_up(columns, SIDE), size = kl_dtype_size(dtype);
    char *to = task->matrix->data;
    const char *from = task->by_columns;
    for (int64_t tile = first; tile < end; tile++) {
        int64_t top = tile / across * SIDE, left = tile % across * SIDE;
        for (int64_t j = left; j < KL_MIN(left + SIDE, columns); j++)
            for (int64_t i = top; i < KL_MIN(top + SIDE, rows); i++)
                memcpy(to + (i * columns + j) * size, from + (j * rows + i) * size, (size_t)size);
    }
}

static void turn_tiles(void *state, int64_t first, int64_t end)
{
    const turning *task = state;
    KL_SPECIALISE(task->matrix->dtype, turn_tiles_of, task, first, end)
}

void kl_fill_from_column_major(kl_job *job, kl_value *matrix, const void *by_columns)
{
    kl_in_parallel(job, kl_divide_up(kl_rows(matrix), SIDE) * kl_divide_up(kl_columns(matrix), SIDE),
                   (int64_t)SIDE * SIDE, turn_tiles, &(turning){by_columns, matrix});
}

kl_status kl_transpose(kl_job *job, kl_value *value, kl_value **out)
{
    kl_value *array = kl_as_numbers(job, value);
    kl_value *turned = array ? kl_matrix(job, array->dtype, kl_columns(array), kl_rows(array)) : NULL;
    if (!turned) return job->status;
    turned->row_names = kl_texts_retain(array->column_names);
    turned->column_names = kl_texts_retain(array->row_names);
    kl_fill_from_column_major(job, turned, array->data);
    return kl_deliver(job, turned, out);
}
