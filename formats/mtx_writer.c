/* Writes Matrix Market: a sparse matrix in the coordinate format, and a dense one in the array format. */
#include "engine/core/grid.h"
#include "engine/core/lazy.h"
#include "engine/core/operand.h"
#include "engine/core/sparse.h"
#include "formats/reader.h"

enum { LINES_A_CHECK = 1 << 14 };

/* unsigned-integer is SciPy's addition to the format, for numbers that int64 cannot hold. */
static void put_banner(FILE *file, const char *format, kl_dtype dtype)
{
    fprintf(file, "%%%%MatrixMarket matrix %s %s general\n", format,
            kl_is_float(dtype)   ? "real"
            : dtype == KL_UINT64 ? "unsigned-integer"
                                 : "integer");
}

/* Ends a line with an element. A flag is written as its number. */
static void put_number(FILE *file, const kl_value *array, int64_t index)
{
    kl_cell cell = kl_cell_of(&(kl_value){.dtype = array->dtype, .data = array->data}, index);
    fprintf(file, "%s\n", kl_cell_text(&cell));
}

static bool may_go_on(kl_job *job, FILE *file, int64_t line, int64_t lines)
{
    return line < lines && (line % LINES_A_CHECK ||
                            (!ferror(file) && kl_advance(job, (double)line / (double)lines) == KL_OK));
}

static void put_coordinates(kl_job *job, FILE *file, const kl_value *matrix)
{
    const kl_sparse *entries = kl_sparse_of(matrix);
    const int64_t count = kl_elements(entries->values), *starts = entries->starts->data;
    put_banner(file, "coordinate", matrix->dtype);
    fprintf(file, "%ld %ld %ld\n", kl_rows(matrix), kl_columns(matrix), count);
    for (int64_t entry = 0, row = 0; may_go_on(job, file, entry, count); entry++) {
        while (entry >= starts[row + 1]) row++;
        fprintf(file, "%ld %ld ", row + 1, kl_integer_at(entries->indices, entry) + 1);
        put_number(file, entries->values, entry);
    }
}

/* The array format is column-major, so a lazy array is first read into memory. */
static void put_array(kl_job *job, FILE *file, kl_value *array)
{
    kl_value *whole = kl_in_memory(job, array);
    if (!whole) {
        kl_advise(job, ". Or save it as .npy");
        return;
    }
    const int64_t rows = kl_rows(whole), columns = kl_columns(whole);
    put_banner(file, "array", whole->dtype);
    fprintf(file, "%ld %ld\n", rows, columns);
    for (int64_t place = 0; may_go_on(job, file, place, rows * columns); place++)
        put_number(file, whole, place % rows * columns + place / rows);
    kl_release(whole);
}

kl_status kl_write_mtx(kl_job *job, kl_value *value, const kl_output *output, kl_save_options options)
{
    (void)options;
    kl_value *array = kl_as_numbers(job, value);
    if (!array) return job->status;
    if (array->row_names || array->column_names)
        kl_note(job,
                "a .mtx file has no place for the names of rows and columns. To keep them, save as .npz");
    if (array->ndim > 2) kl_note(job, "Matrix Market has two dimensions, so each row holds all the rest");
    if (kl_sparse_of(array)) put_coordinates(job, output->file, array);
    else put_array(job, output->file, array);
    return job->status;
}
