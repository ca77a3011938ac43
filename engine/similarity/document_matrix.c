#include "engine/similarity/document_matrix.h"

#include "engine/core/memory.h"
#include "engine/core/parallel.h"
#include "engine/core/small_string.h"
#include "engine/core/sparse.h"
#include "engine/data/steps.h"
#include "engine/similarity/documents.h"
#include "engine/similarity/term_counts.h"

typedef struct {
    int64_t rows;
    const int64_t *starts; /* the documents' CSR rows */
    const int32_t *terms;
    const double *weights;
    const double *idf;      /* [column], or NULL */
    const int32_t *columns; /* [vocabulary]: each term's column, or -1 */
    kl_sparse made;
} conversion;

/* Gives a column to each term that is frequent enough. Returns the columns' names. */
static kl_texts *choose_columns(kl_job *job, const kl_value *csr, int64_t min_count, int32_t *columns)
{
    const kl_texts *vocabulary = kl_vocabulary(csr);
    bool by_documents;
    kl_value *counts = kl_term_counts(job, csr, &by_documents);
    kl_texts *names = kl_texts_new(job);
    int64_t largest = 0;
    for (int64_t term = 0; job->status == KL_OK && term < vocabulary->count; term++) {
        const char *text = kl_text(vocabulary, term);
        const int64_t count = kl_integer_at(counts, term);
        columns[term] =
            count < min_count ? -1 : (int32_t)kl_texts_add(job, names, text, (int64_t)strlen(text));
        largest = KL_MAX(largest, count);
    }
    if (largest == 0)
        kl_fail(job, KL_INVALID, "these documents hold no terms. Check load's column= and stopwords=");
    else if (largest < min_count)
        kl_fail(job, KL_INVALID, "min_count=%ld leaves no terms, since the largest count is %ld. Lower it",
                min_count, largest);
    else if (by_documents && min_count > 1)
        kl_note(job, "the terms' weights are not counts, so min_count= counts each term once a document");
    kl_release(counts);
    return names;
}

/* Returns an entry's weight before its row is scaled. It is 0 for an entry that is not to be stored. */
static double weight_at(const conversion *task, int64_t entry)
{
    const int32_t term = task->terms[entry];
    return task->columns[term] < 0 ? 0
                                   : task->weights[entry] * (task->idf ? task->idf[task->columns[term]] : 1);
}

static void allocate_entries(kl_job *job, conversion *task)
{
    task->made.starts = kl_vector(job, KL_INT64, task->rows + 1);
    if (!task->made.starts) return;
    int64_t *starts = task->made.starts->data, stored = 0, empty = 0, first_empty = 0;
    for (int64_t row = 0; row < task->rows; row++) {
        for (int64_t at = task->starts[row]; at < task->starts[row + 1]; at++)
            stored += weight_at(task, at) != 0;
        starts[row + 1] = stored;
        if (stored == starts[row] && empty++ == 0) first_empty = row;
    }
    if (empty)
        kl_note(job, "%s of the rows %s all 0, having no term with any weight; the first is row %ld",
                kl_format_count(empty).text, empty == 1 ? "is" : "are", first_empty);
    task->made.indices = kl_vector(job, KL_INT32, stored);
    task->made.values = kl_vector(job, KL_FLOAT64, stored);
}

/* The values are first divided by the largest, so that their squares cannot all underflow. */
static void scale_to_unit_length(double *values, int64_t count)
{
    double largest = 0, squares = 0;
    for (int64_t i = 0; i < count; i++) largest = fmax(largest, fabs(values[i]));
    for (int64_t i = 0; i < count; i++) {
        values[i] /= largest;
        squares += values[i] * values[i];
    }
    const double length = sqrt(squares);
    for (int64_t i = 0; i < count; i++) values[i] /= length;
}

static void fill_rows(void *state, int64_t first, int64_t end)
{
    const conversion *task = state;
    const int64_t *starts = task->made.starts->data;
    int32_t *indices = task->made.indices->data;
    double *values = task->made.values->data;
    for (int64_t row = first; row < end; row++) {
        for (int64_t at = task->starts[row], next = starts[row]; at < task->starts[row + 1]; at++) {
            const double weight = weight_at(task, at);
            if (weight == 0) continue;
            indices[next] = task->columns[task->terms[at]];
            values[next++] = weight;
        }
        scale_to_unit_length(values + starts[row], starts[row + 1] - starts[row]);
    }
}

/* `columns` has each of the documents' terms' column, or -1. */
static kl_value *matrix_of(kl_job *job, const kl_value *documents, const int32_t *columns,
                           const kl_value *step)
{
    if (job->status != KL_OK) return NULL;
    const kl_value *csr = kl_documents(documents), *idf = kl_get(step, "idf");
    conversion task = {.rows = kl_rows(documents),
                       .starts = kl_get(csr, "starts")->data,
                       .terms = kl_get(csr, "terms")->data,
                       .weights = kl_get(csr, "weights")->data,
                       .idf = idf ? idf->data : NULL,
                       .columns = columns};
    allocate_entries(job, &task);
    if (job->status == KL_OK)
        kl_in_parallel(job, task.rows, 32 * (1 + task.starts[task.rows] / (task.rows + 1)), fill_rows, &task);
    kl_value *matrix = kl_matrix_of_entries(job, task.made, kl_step_writes(step)->count);
    if (matrix) {
        matrix->row_names = kl_texts_retain(documents->row_names);
        matrix->column_names = kl_texts_retain(kl_step_writes(step));
    }
    return matrix;
}

static kl_value *idf_of_columns(kl_job *job, const kl_value *csr, const int32_t *columns, int64_t count)
{
    kl_value *of_terms = kl_idf_of(job, csr), *idf = kl_vector(job, KL_FLOAT64, count);
    for (int64_t term = 0; idf && term < kl_elements(of_terms); term++)
        if (columns[term] >= 0) ((double *)idf->data)[columns[term]] = kl_real_at(of_terms, term);
    kl_release(of_terms);
    return idf;
}

kl_status kl_document_matrix(kl_job *job, const kl_value *documents, kl_document_matrix_options options,
                             kl_value **out)
{
    const kl_value *csr = kl_as_documents(job, documents);
    if (!csr || kl_choose_device(job, 0) != KL_OK) return job->status;
    int32_t *columns = kl_allocate(job, kl_vocabulary(csr)->count, sizeof *columns);
    kl_value *step = kl_new_step(job, KL_TERMS_STEP, NULL);
    if (step) step->row_names = choose_columns(job, csr, options.min_count, columns);
    kl_add_field(job, step, "keeps_case", kl_flag(job, kl_term_options_of(csr).keeps_case), 0);
    if (job->status == KL_OK && options.tfidf)
        kl_add_field(job, step, "idf", idf_of_columns(job, csr, columns, kl_step_writes(step)->count), 0);
    kl_value *matrix = matrix_of(job, documents, columns, step);
    kl_free(columns);
    return kl_deliver(job, kl_remember(job, matrix, NULL, step), out);
}

kl_value *kl_repeat_terms(kl_job *job, const kl_value *step, const kl_value *documents)
{
    const kl_value *csr = kl_as_documents(job, documents);
    if (!csr) return NULL;
    const bool keeps_case = kl_integer_at(kl_get(step, "keeps_case"), 0);
    if (kl_term_options_of(csr).keeps_case != keeps_case)
        kl_fail(job, KL_INVALID, "the model's documents were loaded with case=%s. Load the new ones so too",
                keeps_case ? "keep" : "fold");
    const kl_texts *vocabulary = kl_vocabulary(csr);
    kl_texts_index(job, kl_step_writes(step));
    int32_t *columns = kl_allocate(job, vocabulary->count, sizeof *columns);
    for (int64_t term = 0; columns && term < vocabulary->count; term++)
        columns[term] = (int32_t)kl_texts_find(kl_step_writes(step), kl_text(vocabulary, term));
    kl_value *matrix = matrix_of(job, documents, columns, step);
    kl_free(columns);
    return matrix;
}
