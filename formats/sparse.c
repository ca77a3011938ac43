#include "formats/sparse.h"

#include "engine/core/small_string.h"
#include "formats/reader.h"

static bool are_integers(const kl_value *array)
{
    return array->kind == KL_ARRAY && !array->symbols &&
           (!kl_is_float(array->dtype) || kl_elements(array) == 0);
}

/* Returns false if the entry lies outside the matrix. */
static bool add_entry(kl_value *dense, const kl_stored_sparse *matrix, int64_t major, int64_t entry)
{
    int64_t minor = kl_integer_at(matrix->minor, entry), row = matrix->order == KL_SPARSE_CSC ? minor : major,
            column = matrix->order == KL_SPARSE_CSC ? major : minor;
    if (row < 0 || row >= matrix->shape[0] || column < 0 || column >= matrix->shape[1]) return false;
    if (row >= dense->shape[0]) return true;
    int64_t at = row * matrix->shape[1] + column;
    if (dense->dtype == KL_FLOAT32)
        ((float *)dense->data)[at] += ((const float *)matrix->values->data)[entry];
    else if (dense->dtype == KL_FLOAT64) ((double *)dense->data)[at] += kl_real_at(matrix->values, entry);
    else
        kl_write_integer(
            dense->data, dense->dtype, at,
            (int64_t)((uint64_t)kl_integer_at(dense, at) + (uint64_t)kl_integer_at(matrix->values, entry)));
    return true;
}

static bool add_entries(kl_job *job, kl_value *dense, const kl_stored_sparse *matrix)
{
    bool is_coo = matrix->order == KL_SPARSE_COO;
    int64_t entries = KL_MIN(kl_elements(matrix->minor), kl_elements(matrix->values)),
            lines = is_coo ? entries : matrix->shape[matrix->order == KL_SPARSE_CSC];
    if (kl_elements(matrix->major) != lines + !is_coo) return false;
    for (int64_t line = 0; line < lines && kl_check(job) == KL_OK; line++) {
        int64_t first = is_coo ? line : kl_integer_at(matrix->major, line),
                end = is_coo ? line + 1 : kl_integer_at(matrix->major, line + 1);
        if (first < 0 || end < first || end > entries) return false;
        for (int64_t entry = first; entry < end; entry++)
            if (!add_entry(dense, matrix, is_coo ? kl_integer_at(matrix->major, line) : line, entry))
                return false;
    }
    return true;
}

kl_value *kl_densify(kl_job *job, const char *name, kl_stored_sparse matrix, int64_t limit)
{
    if (job->status != KL_OK) return NULL;
    bool is_valid = matrix.shape[0] >= 0 && matrix.shape[1] >= 0 && are_integers(matrix.major) &&
                    are_integers(matrix.minor) && matrix.values->kind == KL_ARRAY && !matrix.values->symbols;
    kl_value *dense = is_valid ? kl_first_rows(job, matrix.values->dtype, 2, matrix.shape, limit) : NULL;
    kl_explain(job, "%s is sparse, and is loaded dense: ", name);
    if (!dense || !add_entries(job, dense, &matrix))
        kl_fail(job, KL_FILE_ERROR, "the sparse matrix %s is damaged: its indices do not fit its shape, %s",
                name, kl_format_shape(2, matrix.shape).text);
    kl_note(job, "%s is sparse, and is loaded dense", name);
    return kl_delivered(job, dense);
}
