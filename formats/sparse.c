/* CSR keeps the vectors that were read. CSC and COO are grouped into rows by a counting sort. Rows whose
 * columns do not rise are then sorted in place. Both sorts are stable, so duplicates are summed in the file's
 * order. */
#include "formats/sparse.h"

#include <stdlib.h>

#include "engine/core/memory.h"
#include "engine/core/parallel.h"
#include "engine/core/small_string.h"
#include "formats/reader.h"

static bool are_numbers(const kl_value *array)
{
    return array->kind == KL_ARRAY && !array->symbols;
}

static bool are_integers(const kl_value *array)
{
    return are_numbers(array) && (!kl_is_float(array->dtype) || kl_elements(array) == 0);
}

static int64_t stored_entries(const kl_stored_sparse *matrix)
{
    return KL_MIN(kl_elements(matrix->minor), kl_elements(matrix->values));
}

/* A line is a row of CSR, a column of CSC, or one entry of COO. */
static int64_t line_count(const kl_stored_sparse *matrix)
{
    return matrix->order == KL_SPARSE_COO ? stored_entries(matrix)
                                          : matrix->shape[matrix->order == KL_SPARSE_CSC];
}

typedef struct {
    int64_t major, first, end; /* its row, or its column in CSC; and its entries */
} line;

static line line_at(const kl_stored_sparse *matrix, int64_t number)
{
    int64_t stored = kl_integer_at(matrix->major, number);
    return matrix->order == KL_SPARSE_COO ? (line){stored, number, number + 1}
                                          : (line){number, stored, kl_integer_at(matrix->major, number + 1)};
}

typedef struct {
    const kl_stored_sparse *matrix;
    atomic_bool is_damaged, is_unsorted;
} survey;

static void survey_lines(void *state, int64_t first, int64_t end)
{
    survey *found = state;
    const kl_stored_sparse *matrix = found->matrix;
    const bool is_csc = matrix->order == KL_SPARSE_CSC;
    const int64_t entries = stored_entries(matrix);
    bool is_damaged = false, is_unsorted = false;
    for (int64_t number = first; number < end && !is_damaged; number++) {
        line at = line_at(matrix, number);
        is_damaged = at.major < 0 || at.major >= matrix->shape[is_csc] || at.first < 0 || at.end < at.first ||
                     at.end > entries;
        for (int64_t entry = at.first, previous = -1; entry < at.end && !is_damaged; entry++) {
            int64_t minor = kl_integer_at(matrix->minor, entry);
            is_damaged = minor < 0 || minor >= matrix->shape[!is_csc];
            is_unsorted |= minor <= previous;
            previous = minor;
        }
    }
    if (is_damaged) found->is_damaged = true;
    if (is_unsorted) found->is_unsorted = true;
}

/* Whether every index fits the shape. `is_sorted` says whether the indices rise strictly within each line. */
static bool is_sound(kl_job *job, const kl_stored_sparse *matrix, bool *is_sorted)
{
    if (matrix->shape[0] < 0 || matrix->shape[1] < 0 || !are_integers(matrix->major) ||
        !are_integers(matrix->minor) || !are_numbers(matrix->values))
        return false;
    const int64_t lines = line_count(matrix);
    if (kl_elements(matrix->major) - (matrix->order != KL_SPARSE_COO) != lines) return false;
    survey found = {matrix, false, false};
    kl_in_parallel(job, lines, 1 + stored_entries(matrix) / KL_MAX(lines, 1), survey_lines, &found);
    *is_sorted = !found.is_unsorted;
    return job->status == KL_OK && !found.is_damaged;
}

bool kl_is_canonical(kl_job *job, kl_sparse entries, const int64_t shape[2])
{
    const kl_stored_sparse matrix = {
        KL_SPARSE_CSR, {shape[0], shape[1]}, entries.starts, entries.indices, entries.values};
    bool is_sorted = false;
    return job->status == KL_OK && is_sound(job, &matrix, &is_sorted) && is_sorted &&
           entries.starts->dtype == KL_INT64 && entries.indices->dtype == KL_INT32 &&
           kl_integer_at(entries.starts, 0) == 0 &&
           kl_integer_at(entries.starts, shape[0]) == kl_elements(entries.indices) &&
           kl_elements(entries.indices) == kl_elements(entries.values);
}

static void copy_element(kl_value *to, int64_t place, const void *from, int64_t index)
{
    const int64_t size = kl_dtype_size(to->dtype);
    memmove((char *)to->data + place * size, (const char *)from + index * size, (size_t)size);
}

/* Integers wrap. */
static void add_element(kl_value *to, int64_t place, const kl_value *from, int64_t index)
{
    if (to->dtype == KL_FLOAT32) ((float *)to->data)[place] += ((const float *)from->data)[index];
    else if (to->dtype == KL_FLOAT64) ((double *)to->data)[place] += kl_real_at(from, index);
    else
        kl_write_integer(
            to->data, to->dtype, place,
            (int64_t)((uint64_t)kl_integer_at(to, place) + (uint64_t)kl_integer_at(from, index)));
}

typedef struct {
    int64_t row, column;
    const kl_value *values;
    int64_t index;
} stored_entry;

/* Visits the entries of the first `rows` rows, in the file's order. */
KL_INLINE void visit_entries(kl_job *job, const kl_stored_sparse *matrix, int64_t rows,
                             void (*visit)(void *state, stored_entry entry), void *state)
{
    enum { LINES_A_CHECK = 256 };
    const bool is_csc = matrix->order == KL_SPARSE_CSC;
    for (int64_t number = 0, lines = line_count(matrix); number < lines; number++) {
        if (number % LINES_A_CHECK == 0 && kl_check(job) != KL_OK) return;
        line at = line_at(matrix, number);
        for (int64_t index = at.first; index < at.end; index++) {
            int64_t minor = kl_integer_at(matrix->minor, index);
            stored_entry entry = {is_csc ? minor : at.major, is_csc ? at.major : minor, matrix->values,
                                  index};
            if (entry.row < rows) visit(state, entry);
        }
    }
}

static void add_to_dense(void *state, stored_entry entry)
{
    kl_value *dense = state;
    add_element(dense, entry.row * dense->shape[1] + entry.column, entry.values, entry.index);
}

static void count_entry(void *state, stored_entry entry)
{
    ((int64_t *)((kl_sparse *)state)->starts->data)[entry.row + 1]++;
}

/* starts[row + 1] is where the row's next entry goes, and so ends as the next row's start. */
static void place_entry(void *state, stored_entry entry)
{
    kl_sparse *to = state;
    int64_t place = ((int64_t *)to->starts->data)[entry.row + 1]++;
    ((int32_t *)to->indices->data)[place] = (int32_t)entry.column;
    copy_element(to->values, place, entry.values->data, entry.index);
}

static kl_sparse grouped_by_row(kl_job *job, const kl_stored_sparse *matrix, int64_t rows)
{
    kl_sparse to = {kl_vector(job, KL_INT64, KL_MIN(rows, INT64_MAX - 1) + 1), NULL, NULL};
    visit_entries(job, matrix, rows, count_entry, &to);
    if (job->status != KL_OK) return to;
    int64_t *starts = to.starts->data, total = 0;
    for (int64_t row = 0; row < rows; row++) {
        int64_t count = starts[row + 1];
        starts[row + 1] = total;
        total += count;
    }
    to.indices = kl_vector(job, KL_INT32, total);
    to.values = kl_vector(job, matrix->values->dtype, total);
    visit_entries(job, matrix, rows, place_entry, &to);
    return to;
}

static void convert_elements(void *state, int64_t first, int64_t end)
{
    kl_value *const *pair = state, *to = pair[0], *from = pair[1];
    for (int64_t i = first; i < end; i++) kl_convert(to->data, to->dtype, from->data, from->dtype, i);
}

/* Replaces an array by a vector of its first `count` elements as `dtype`, unless it is that already. */
static void fit_vector(kl_job *job, kl_value **array, kl_dtype dtype, int64_t count)
{
    kl_value *from = *array;
    if (job->status != KL_OK || (from->dtype == dtype && from->ndim == 1 && from->shape[0] == count)) return;
    *array = kl_vector(job, dtype, count);
    if (*array) kl_in_parallel(job, count, 1, convert_elements, (kl_value *[]){*array, from});
    kl_release(from);
}

static void drop_spare_entries(kl_job *job, kl_sparse *entries)
{
    if (job->status != KL_OK) return;
    const int64_t count = kl_integer_at(entries->starts, kl_elements(entries->starts) - 1);
    fit_vector(job, &entries->indices, KL_INT32, count);
    if (job->status == KL_OK) fit_vector(job, &entries->values, entries->values->dtype, count);
}

/* Moves the parts out of a CSR matrix. */
static kl_sparse adopted(kl_job *job, kl_stored_sparse *matrix, int64_t rows)
{
    kl_sparse entries = {matrix->major, matrix->minor, matrix->values};
    matrix->major = matrix->minor = matrix->values = NULL;
    fit_vector(job, &entries.starts, KL_INT64, rows + 1);
    drop_spare_entries(job, &entries);
    return entries;
}

typedef struct {
    int64_t place; /* in its row, before the sort */
    int32_t column;
    char value[8];
} sorted_entry;

static int by_column(const void *a, const void *b)
{
    const sorted_entry *x = a, *y = b;
    return x->column != y->column ? (x->column > y->column) - (x->column < y->column)
                                  : (x->place > y->place) - (x->place < y->place);
}

typedef struct {
    kl_sparse entries;
    atomic_bool has_duplicates, lacks_memory;
} row_sort;

static void sort_row(row_sort *task, int64_t first, int64_t count)
{
    const int64_t size = kl_dtype_size(task->entries.values->dtype);
    int32_t *columns = (int32_t *)task->entries.indices->data + first;
    char *values = (char *)task->entries.values->data + first * size;
    sorted_entry *sorted = malloc((size_t)count * sizeof *sorted);
    if (!sorted) {
        task->lacks_memory = true;
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        sorted[i] = (sorted_entry){i, columns[i], {0}};
        memcpy(sorted[i].value, values + i * size, (size_t)size);
    }
    qsort(sorted, (size_t)count, sizeof *sorted, by_column);
    for (int64_t i = 0; i < count; i++) {
        columns[i] = sorted[i].column;
        memcpy(values + i * size, sorted[i].value, (size_t)size);
        if (i > 0 && columns[i] == columns[i - 1] && !task->has_duplicates) task->has_duplicates = true;
    }
    free(sorted);
}

static void sort_rows(void *state, int64_t first, int64_t end)
{
    row_sort *task = state;
    const int64_t *starts = task->entries.starts->data;
    const int32_t *columns = task->entries.indices->data;
    for (int64_t row = first; row < end; row++) {
        int64_t entry = starts[row] + 1;
        while (entry < starts[row + 1] && columns[entry - 1] < columns[entry]) entry++;
        if (entry < starts[row + 1]) sort_row(task, starts[row], starts[row + 1] - starts[row]);
    }
}

static void sum_duplicates(kl_job *job, kl_sparse *entries, int64_t rows)
{
    int64_t *starts = entries->starts->data, kept = 0;
    int32_t *columns = entries->indices->data;
    for (int64_t row = 0, entry = 0; row < rows && kl_check(job) == KL_OK; starts[++row] = kept)
        for (; entry < starts[row + 1]; entry++) {
            if (kept > starts[row] && columns[kept - 1] == columns[entry]) {
                add_element(entries->values, kept - 1, entries->values, entry);
                continue;
            }
            columns[kept] = columns[entry];
            copy_element(entries->values, kept++, entries->values->data, entry);
        }
    drop_spare_entries(job, entries);
}

static void sort_columns(kl_job *job, kl_sparse *entries, int64_t rows)
{
    enum { STEPS_AN_ENTRY = 16 };
    if (job->status != KL_OK) return;
    row_sort task = {*entries, false, false};
    kl_in_parallel(job, rows, 1 + STEPS_AN_ENTRY * kl_elements(entries->values) / KL_MAX(rows, 1), sort_rows,
                   &task);
    if (task.lacks_memory) kl_fail(job, KL_NO_MEMORY, "there is not enough memory to sort a row's entries");
    if (task.has_duplicates && job->status == KL_OK) sum_duplicates(job, entries, rows);
}

/* An element is 0 plus its entries, as in SciPy's toarray, so a stored -0 reads as 0. */
static void clear_negative_zeros(void *state, int64_t first, int64_t end)
{
    const kl_value *values = state;
    const int64_t size = kl_dtype_size(values->dtype);
    for (int64_t i = first; i < end; i++)
        if (kl_real_at(values, i) == 0) memset((char *)values->data + i * size, 0, (size_t)size);
}

static kl_value *matrix_of(kl_job *job, kl_stored_sparse *matrix, int64_t limit, bool is_sorted)
{
    const int64_t rows = limit ? KL_MIN(limit, matrix->shape[0]) : matrix->shape[0];
    const kl_dtype dtype = matrix->values->dtype;
    if (!kl_suits_sparse(rows, matrix->shape[1], 0, dtype)) { /* too narrow, or too wide for int32 */
        kl_value *dense = kl_first_rows(job, dtype, 2, matrix->shape, limit);
        visit_entries(job, matrix, rows, add_to_dense, dense);
        return kl_delivered(job, dense);
    }
    const bool is_adopted = matrix->order == KL_SPARSE_CSR && kl_integer_at(matrix->major, 0) == 0;
    kl_sparse entries = is_adopted ? adopted(job, matrix, rows) : grouped_by_row(job, matrix, rows);
    if (!is_sorted || matrix->order == KL_SPARSE_COO) sort_columns(job, &entries, rows);
    if (job->status == KL_OK && kl_is_float(dtype))
        kl_in_parallel(job, kl_elements(entries.values), 1, clear_negative_zeros, entries.values);
    return kl_matrix_of_entries(job, entries, matrix->shape[1]);
}

kl_value *kl_matrix_of_stored(kl_job *job, const char *name, kl_stored_sparse matrix, int64_t limit)
{
    kl_value *value = NULL;
    bool is_sorted = false;
    kl_outer_step outer = kl_begin_inner_step(job);
    if (job->status == KL_OK && !is_sound(job, &matrix, &is_sorted))
        kl_fail(job, KL_FILE_ERROR, "the sparse matrix %s is damaged: its indices do not fit its shape, %s",
                name, kl_format_shape(2, matrix.shape).text);
    if (job->status == KL_OK) {
        value = matrix_of(job, &matrix, limit, is_sorted);
        if (job->status == KL_NO_MEMORY) kl_explain(job, "the sparse matrix %s cannot be loaded: ", name);
        if (job->status == KL_NO_MEMORY && !strstr(job->message, "limit="))
            kl_advise(job, ". To read only its first rows, add limit=");
    }
    kl_end_inner_step(job, outer);
    if (value && !kl_sparse_of(value)) kl_note(job, "%s is sparse, and is loaded dense", name);
    kl_release(matrix.major);
    kl_release(matrix.minor);
    kl_release(matrix.values);
    return value;
}
