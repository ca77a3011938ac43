/* Matrix Market: a banner, comments, a line of sizes, and then either entries with their coordinates or every
 * element by columns. A symmetric matrix has only its lower triangle. */
#include <strings.h>

#include "engine/core/memory.h"
#include "formats/binary.h"
#include "formats/cell_ranger.h"
#include "formats/reader.h"
#include "formats/scanner.h"
#include "formats/sparse.h"

typedef struct {
    bool has_coordinates, is_pattern, is_symmetric, is_skew;
    kl_dtype dtype;
    int64_t shape[2], entries;
} mtx_header;

bool kl_looks_like_mtx(const kl_input *input)
{
    const char *text = kl_skip_bom(input->head);
    return *text == '%' && strncasecmp(text + strspn(text, "%"), "MatrixMarket", 12) == 0;
}

static void read_banner(kl_scanner *from, mtx_header *header)
{
    from->at += strspn(from->at, "%");
    if (!kl_take_word(from, "MatrixMarket") || !kl_take_word(from, "matrix"))
        kl_refuse_line(from, "it should start with %%%%MatrixMarket matrix");
    header->has_coordinates = kl_take_word(from, "coordinate");
    if (!header->has_coordinates && !kl_take_word(from, "array"))
        kl_refuse_line(from, "coordinate or array is wanted");

    header->is_pattern = header->has_coordinates && kl_take_word(from, "pattern");
    if (header->is_pattern || kl_take_word(from, "real") || kl_take_word(from, "double"))
        header->dtype = KL_FLOAT64;
    else if (kl_take_word(from, "integer")) header->dtype = KL_INT64;
    else if (kl_take_word(from, "unsigned-integer")) header->dtype = KL_UINT64;
    else if (kl_take_word(from, "complex")) kl_refuse_object(from->job, from->input, NULL, "complex");
    else kl_refuse_line(from, "real, integer or pattern is wanted");

    header->is_skew = header->dtype != KL_UINT64 && kl_take_word(from, "skew-symmetric");
    header->is_symmetric =
        header->is_skew || kl_take_word(from, "symmetric") || kl_take_word(from, "hermitian");
    if (!header->is_symmetric && !kl_take_word(from, "general"))
        kl_refuse_line(from, "general, symmetric or skew-symmetric is wanted");
    kl_skip_line(from);
}

static bool read_sizes(kl_scanner *from, mtx_header *header)
{
    kl_skip_to_content(from, '%');
    kl_scan_integer(from, 0, INT32_MAX, "the number of rows", &header->shape[0]);
    kl_scan_integer(from, 0, INT32_MAX, "the number of columns", &header->shape[1]);
    const int64_t rows = header->shape[0], columns = header->shape[1];
    if (header->has_coordinates)
        kl_scan_integer(from, 0, INT64_MAX, "the number of entries", &header->entries);
    else
        header->entries =
            header->is_symmetric ? rows * (header->is_skew ? rows - 1 : rows + 1) / 2 : rows * columns;
    if (header->is_symmetric && rows != columns) kl_refuse_line(from, "a symmetric matrix must be square");
    return kl_expect_line_end(from, '%') && kl_expect_numbers(from, (double)header->entries);
}

/* Sets an element to the one across the diagonal. */
static void mirror(const mtx_header *header, kl_value *array, int64_t to, int64_t from)
{
    uint64_t *bits = array->data; /* every dtype here has 8 bytes */
    if (!header->is_skew) memcpy(bits + to, bits + from, sizeof *bits);
    else if (header->dtype == KL_FLOAT64) ((double *)array->data)[to] = 0 - kl_real_at(array, from);
    else bits[to] = -bits[from];
}

static kl_value *read_array(kl_scanner *from, const mtx_header *header, int64_t limit)
{
    const int64_t rows = header->shape[0], columns = header->shape[1];
    kl_value *elements = kl_vector(from->job, header->dtype, rows * columns); /* by columns */
    for (int64_t j = 0; rows > 0 && j < columns && from->job->status == KL_OK; j++)
        for (int64_t i = header->is_symmetric ? j + header->is_skew : 0; i < rows; i++) {
            kl_skip_to_content(from, '%');
            if (!kl_scan_element(from, elements, j * rows + i)) break;
            if (header->is_symmetric && i != j) mirror(header, elements, i * rows + j, j * rows + i);
        }
    const kl_layout layout = {kl_native(header->dtype), 2, {rows, columns}, 0, true};
    kl_value *matrix =
        from->job->status == KL_OK ? kl_from_column_major(from->job, elements->data, layout, limit) : NULL;
    kl_release(elements);
    return matrix;
}

/* Returns the first `count` elements of a vector, whose reference it takes over. */
static kl_value *first_of(kl_job *job, kl_value *vector, int64_t count)
{
    kl_value *view = kl_view(job, vector, 0, count);
    kl_release(vector);
    return view;
}

static kl_value *read_coordinates(kl_scanner *from, const mtx_header *header, int64_t limit)
{
    kl_job *job = from->job;
    const int64_t room = header->entries * (1 + header->is_symmetric);
    kl_value *rows = kl_vector(job, KL_INT32, room), *columns = kl_vector(job, KL_INT32, room),
             *values = kl_vector(job, header->dtype, room);
    int64_t count = 0;
    for (int64_t entry = 0, row, column; entry < header->entries; entry++, count++) {
        kl_skip_to_content(from, '%');
        if (!kl_scan_integer(from, 1, header->shape[0], "an entry's row", &row) ||
            !kl_scan_integer(from, 1, header->shape[1], "an entry's column", &column) ||
            !(header->is_pattern || kl_scan_element(from, values, count)) || !kl_expect_line_end(from, '%'))
            break;
        if (header->is_pattern) ((double *)values->data)[count] = 1;
        kl_write_integer(rows->data, KL_INT32, count, row - 1);
        kl_write_integer(columns->data, KL_INT32, count, column - 1);
        if (!header->is_symmetric || row == column) continue;
        count++;
        kl_write_integer(rows->data, KL_INT32, count, column - 1);
        kl_write_integer(columns->data, KL_INT32, count, row - 1);
        mirror(header, values, count, count - 1);
    }
    const kl_stored_sparse stored = {KL_SPARSE_COO,
                                     {header->shape[0], header->shape[1]},
                                     first_of(job, rows, count),
                                     first_of(job, columns, count),
                                     first_of(job, values, count)};
    return kl_matrix_of_stored(job, from->input->path, stored, limit);
}

kl_status kl_read_mtx(kl_job *job, const kl_input *input, const kl_load_options *options, kl_value **out)
{
    kl_scanner from;
    mtx_header header = {0};
    kl_value *matrix = NULL;
    kl_scanner_open(job, input, "Matrix Market", (kl_text_options){0}, &from);
    read_banner(&from, &header);
    if (read_sizes(&from, &header))
        matrix = (header.has_coordinates ? read_coordinates : read_array)(&from, &header, options->limit);
    if (kl_skip_to_content(&from, '%'))
        kl_refuse_line(&from, "only %s entries were declared", kl_format_count(header.entries).text);
    kl_free(from.text.bytes);
    if (job->status == KL_OK) kl_name_from_cell_ranger(job, input, header.shape, matrix);
    return kl_deliver(job, matrix, out);
}
