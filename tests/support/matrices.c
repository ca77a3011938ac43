#include "tests/support/matrices.h"

#include "engine/core/sparse.h"

kl_value *new_correlated(const char *name, kl_dtype dtype, int64_t rows, int64_t columns, double offset)
{
    kl_value *matrix = new_array(name, dtype, rows, columns);
    for (int64_t row = 0; row < rows; row++) {
        double before = 0;
        for (int64_t j = 0; j < columns; j++) {
            before = 0.6 * before + (random_uniform() - 0.5) * 60 / (double)(1 + j % 7 + j / 9 % 50);
            set_element(matrix, row * columns + j, before + offset);
        }
    }
    return matrix;
}

void new_sparse(const char *name, const char *dense, kl_dtype dtype, int64_t rows, int64_t columns,
                double share)
{
    kl_value *twin = new_array(dense, dtype, rows, columns);
    for (int64_t i = 0; i < rows * columns; i++)
        if (random_uniform() < share * (i / columns % 3 == i % columns % 3 ? 2 : 0.5))
            set_element(twin, i, (double)(1 + random_below(9)));
    bind_sparse_twin(name, twin);
}

void bind_sparse_twin(const char *name, const kl_value *twin)
{
    const int64_t rows = kl_rows(twin), columns = kl_columns(twin);
    const kl_dtype dtype = twin->dtype;
    int64_t count = 0;
    for (int64_t i = 0; i < rows * columns; i++) count += kl_real_at(twin, i) != 0;
    kl_job job;
    kl_job_begin(&job, &tested->context);
    const kl_sparse entries = {kl_vector(&job, KL_INT64, rows + 1), kl_vector(&job, KL_INT32, count),
                               kl_vector(&job, dtype, count)};
    for (int64_t i = 0, next = 0; i < rows * columns; i++) {
        if (kl_real_at(twin, i) != 0) {
            set_element(entries.indices, next, (double)(i % columns));
            set_element(entries.values, next++, kl_real_at(twin, i));
        }
        set_element(entries.starts, i / columns + 1, (double)next);
    }
    kl_value *matrix = kl_matrix_of_entries(&job, entries, columns);
    assert_non_null(kl_sparse_of(matrix));
    kl_bind(&job, &tested->workspace, name, matrix);
    kl_release(matrix);
    kl_job_free(&job);
}

kl_value *bound_to(const char *name)
{
    return kl_look_up(&tested->workspace, name)->value;
}

void assert_arrays_near(const char *got, const char *wanted, double tolerance)
{
    const kl_value *a = value_of(got), *b = value_of(wanted);
    assert_string_equal(kl_format_shape(a->ndim, a->shape).text, kl_format_shape(b->ndim, b->shape).text);
    for (int64_t i = 0; i < kl_elements(a); i++) assert_near(kl_real_at(a, i), kl_real_at(b, i), tolerance);
}
