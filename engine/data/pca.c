/* Principal components: the leading eigenvectors of the complete rows' covariance, and the rows projected on
 * them. */
#include <stdio.h>

#include "engine/core/computed.h"
#include "engine/core/operand.h"
#include "engine/data/columns.h"
#include "engine/data/covariance.h"
#include "engine/data/rows.h"
#include "engine/data/steps.h"

/* Sparse rows are centred after they are multiplied, which cancels if a column's mean dwarfs its spread. Only
 * a column with every entry stored can be far like that, and so it can be moved without filling anything in.
 */
static bool is_far_from_origin(kl_moments moments)
{
    const double deviations = 32;
    return moments.origin * moments.origin * (double)moments.count >
           deviations * deviations * moments.squares;
}

/* Returns a sparse matrix with such columns moved to the origin. */
static kl_value *moved_to_origin(kl_job *job, const kl_value *matrix, const kl_moments *moments)
{
    const kl_sparse *sparse = kl_sparse_of(matrix);
    kl_value *values = kl_vector(job, KL_FLOAT64, kl_elements(sparse->values));
    const int64_t count = values ? kl_elements(values) : 0;
#pragma omp parallel for num_threads(job->threads) if (count > 1 << 16)
    for (int64_t entry = 0; entry < count; entry++) {
        const kl_moments *column = &moments[((const int32_t *)sparse->indices->data)[entry]];
        ((double *)values->data)[entry] =
            kl_real_at(sparse->values, entry) - (column->origin != 0 ? column->origin / column->unit : 0);
    }
    return kl_with_entries(job, matrix, values);
}

static void take_means(kl_value *means, const kl_moments *moments)
{
    for (int64_t j = 0; moments && j < kl_elements(means); j++)
        ((double *)means->data)[j] = kl_mean(moments[j]);
}

/* Returns the rows that the components are fitted to, and their moments. `means` receives the complete rows'
 * means, before any column is moved. */
static kl_value *prepared_rows(kl_job *job, kl_value *array, kl_moments **moments, kl_value *means)
{
    const int64_t columns = kl_columns(array);
    *moments = kl_moments_of(job, array, columns);
    if (kl_refuse_infinite_columns(job, array, *moments) != KL_OK) return NULL;
    take_means(means, *moments);
    bool has_missing = false, is_far = false;
    for (int64_t j = 0; j < columns; j++) {
        has_missing |= (*moments)[j].missing > 0;
        is_far |= kl_sparse_of(array) && is_far_from_origin((*moments)[j]);
    }
    if (!has_missing && !is_far) return kl_retain(array);
    kl_value *prepared =
        has_missing
            ? kl_reduced_rows(job, array, columns,
                              (kl_row_pass){KL_ROW_NORM, KL_WRITE_COMPLETE, .dtype = kl_real_dtype(array)})
            : moved_to_origin(job, array, *moments);
    kl_free(*moments);
    *moments = kl_moments_of(job, prepared, columns);
    if (has_missing) take_means(means, *moments);
    return kl_delivered(job, prepared);
}

static kl_texts *component_names(kl_job *job, int64_t count)
{
    kl_texts *names = kl_texts_new(job);
    for (int64_t c = 0; job->status == KL_OK && c < count; c++) {
        char name[24];
        kl_texts_add(job, names, name, snprintf(name, sizeof name, "pc%ld", c + 1));
    }
    return names;
}

/* Each component has its largest entry positive, as in scikit-learn. Of entries that tie but for rounding,
 * the first counts. */
static kl_value *loadings_of(kl_job *job, const double *vectors, int64_t count, const kl_value *array)
{
    const int64_t size = kl_columns(array);
    kl_value *loadings = kl_matrix(job, KL_FLOAT64, count, size);
    if (!loadings) return NULL;
    for (int64_t c = 0; c < count; c++) {
        const double *vector = vectors + c * size;
        int64_t largest = 0;
        for (int64_t j = 0; j < size; j++)
            largest = fabs(vector[j]) > fabs(vector[largest]) * (1 + 1e-12) ? j : largest;
        for (int64_t j = 0; j < size; j++)
            ((double *)loadings->data)[c * size + j] = vector[largest] < 0 ? 0 - vector[j] : vector[j];
    }
    loadings->row_names = component_names(job, count);
    loadings->column_names = kl_texts_retain(array->column_names);
    return kl_delivered(job, loadings);
}

typedef struct {
    kl_computed computed;
    kl_value *input, *scales, *matrix, *offsets;
    double unit;
} projection;

static void project(kl_job *job, const kl_computed *computed, kl_part rows, void *to, kl_findings *found)
{
    (void)found;
    const projection *own = (const projection *)computed;
    kl_arena arena = {.job = job};
    const kl_row_reader reader = kl_row_reader_open(&arena, own->input, kl_columns(own->input), KL_AS_STORED);
    kl_multiply_pass pass = {
        {kl_whole_on_device(job, own->scales), own->unit, kl_whole_on_device(job, own->offsets)},
        kl_whole_on_device(job, own->matrix),
        computed->columns,
        NULL};
    for (kl_row_cursor at = kl_rows_of(&reader, rows, (double)pass.width); kl_next_rows(&at);) {
        pass.to = kl_place_of_row(computed, to, at.rows.block.first_row - rows.first);
        job->device->backend->multiply(job->device, at.rows, &pass);
    }
    kl_arena_free(&arena);
}

static kl_value *projected_rows(kl_job *job, const kl_centred_rows *rows, const kl_value *loadings)
{
    if (job->status != KL_OK) return NULL;
    const int64_t count = kl_rows(loadings), size = rows->columns;
    kl_arena arena = {.job = job};
    double *matrix = kl_arena_alloc(&arena, size * count, sizeof *matrix),
           *offsets = kl_arena_alloc(&arena, count, sizeof *offsets);
    projection *own = kl_computed_new(job, sizeof *own, project, KL_FLOAT64, count);
    if (own) {
        for (int64_t j = 0; j < size; j++)
            for (int64_t c = 0; c < count; c++) {
                matrix[j * count + c] = ((const double *)loadings->data)[c * size + j];
                offsets[c] += kl_scaled_mean(rows, j) * matrix[j * count + c];
            }
        own->input = kl_add_input(job, &own->computed, rows->array, KL_STORED_INPUT);
        own->scales =
            kl_add_constants(job, &own->computed, rows->scales, size * (int64_t)sizeof *rows->scales);
        own->matrix = kl_add_constants(job, &own->computed, matrix, 8 * size * count);
        own->offsets = kl_add_constants(job, &own->computed, offsets, 8 * count);
        own->unit = rows->unit;
    }
    kl_arena_free(&arena);
    kl_value *array = kl_computed_array(job, (kl_computed *)own, 2, (int64_t[]){kl_rows(rows->array), count});
    if (!array) return NULL;
    array->row_names = kl_texts_retain(rows->array->row_names);
    array->column_names = kl_texts_retain(loadings->row_names);
    return kl_evaluated(job, array, NULL);
}

/* Returns the loadings, and fills in `explained`. */
static kl_value *find_components(kl_job *job, const kl_centred_rows *rows, kl_value *explained)
{
    if (job->status != KL_OK) return NULL;
    kl_arena arena = {.job = job};
    const int64_t count = kl_elements(explained);
    double trace = 0;
    kl_begin_step(job, kl_sparse_of(rows->array) ? 0 : 0.5);
    const kl_symmetric_operator scatter = kl_scatter_operator(&arena, rows, &trace);
    kl_begin_step(job, 0.8);
    const kl_eigenpairs leading = kl_leading_eigenpairs(&arena, &scatter, count);
    kl_value *loadings = loadings_of(job, leading.vectors, count, rows->array);
    for (int64_t c = 0; loadings && c < count; c++)
        ((double *)explained->data)[c] = trace > 0 ? fmin(fmax(leading.values[c], 0) / trace, 1) : 0;
    if (loadings && leading.error > 0)
        kl_note(job,
                "the solver stopped before it converged: a component's share of the variance may be out by "
                "%.1g of "
                "itself. Many components have nearly the same share",
                leading.error);
    kl_arena_free(&arena);
    return loadings;
}

kl_status kl_pca(kl_job *job, kl_value *value, int64_t dimensions, kl_value **out)
{
    kl_value *array = kl_as_numbers(job, value);
    if (!array) return job->status;
    const int64_t columns = kl_columns(array);
    if (dimensions > columns)
        return kl_fail(job, KL_INVALID, "dims=%ld is more than the %ld columns", dimensions, columns);
    const double work = kl_sparse_of(array) ? 2000 : 128 + (double)KL_MIN(columns, 4096);
    kl_choose_device(job, work * (double)kl_stored_entries(array));

    kl_moments *moments = NULL;
    const kl_stage outer = kl_begin_stage(job, 0.15);
    kl_value *means = kl_vector(job, KL_FLOAT64, columns),
             *prepared = prepared_rows(job, array, &moments, means), *projected = NULL;
    kl_end_stage(job, outer);
    if (prepared && moments->count < 2)
        kl_fail(job, KL_INVALID, "pca needs two rows with nothing missing, and there are %ld",
                moments->count);

    kl_arena arena = {.job = job};
    kl_value *explained = kl_vector(job, KL_FLOAT64, dimensions), *loadings = NULL;
    if (job->status == KL_OK) {
        const kl_centred_rows rows = kl_centre_rows(&arena, prepared, moments);
        loadings = find_components(job, &rows, explained);
        kl_begin_step(job, 1);
        projected = projected_rows(job, &rows, loadings);
    }
    kl_add_field(job, projected, "explained", explained, 0);
    kl_add_field(job, projected, "loadings", loadings, 0);
    kl_value *step = kl_new_step(job, KL_PCA_STEP, array);
    kl_add_field(job, step, "means", means, 0);
    kl_add_field(job, step, "loadings", step ? kl_retain(loadings) : NULL, 0);
    kl_remember(job, projected, value, step);
    kl_arena_free(&arena);
    kl_release(prepared);
    kl_free(moments);
    return kl_deliver(job, projected, out);
}

kl_value *kl_repeat_projection(kl_job *job, const kl_value *step, kl_value *matrix)
{
    const kl_value *means = kl_get(step, "means");
    const kl_centred_rows rows = {matrix, kl_elements(means), .unit = 1,
                                  .scales = kl_allocate(job, kl_elements(means), sizeof *rows.scales)};
    for (int64_t j = 0; rows.scales && j < rows.columns; j++)
        rows.scales[j] = (kl_column_scale){1, kl_real_at(means, j), 0};
    kl_value *projected = projected_rows(job, &rows, kl_get(step, "loadings"));
    kl_free(rows.scales);
    return projected;
}
