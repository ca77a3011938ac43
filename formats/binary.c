/* Arrays that are contiguous in a file. What must be decoded or transposed passes through a small tile, so
 * the file needs no second copy in memory. */
#include "formats/binary.h"

#include "engine/core/parallel.h"
#include "engine/core/prefetch.h"
#include "formats/reader.h"
#include "formats/stream.h"

enum { TILE_BYTES = 128 << 10, STRIP = 16 };

typedef struct {
    const kl_input *input;
    const kl_layout *layout;
    int64_t first, rows, columns;
    char *to;
    atomic_bool failed;
} read_task;

int64_t kl_layout_columns(const kl_layout *layout)
{
    int64_t columns = 1;
    for (int i = 1; i < layout->ndim; i++) columns *= layout->shape[i];
    return columns;
}

double kl_stored_bytes(const kl_layout *layout)
{
    double bytes = layout->encoding.size;
    for (int i = 0; i < layout->ndim; i++) bytes *= (double)layout->shape[i];
    return bytes;
}

static void decode_tiles(void *state, int64_t first, int64_t end)
{
    read_task *task = state;
    const kl_encoding *encoding = &task->layout->encoding;
    int64_t size = encoding->size, length = TILE_BYTES / size;
    char tile[TILE_BYTES];
    for (int64_t at = first; at < end; at += length) {
        int64_t count = KL_MIN(length, end - at);
        if (!kl_peek(task->input, tile, task->layout->offset + (task->first * task->columns + at) * size,
                     count * size))
            task->failed = true;
        kl_decode(task->to + at * kl_dtype_size(kl_decoded_dtype(encoding)), tile, size, count, encoding);
    }
}

/* Maps a column of the array, a row-major index over all dimensions but the first, to its column-major index
 * in the file. */
static int64_t column_in_file(const kl_layout *layout, int64_t column)
{
    int64_t place = 0;
    for (int i = layout->ndim - 1; i >= 1; column /= layout->shape[i--])
        place = place * layout->shape[i] + column % layout->shape[i];
    return place;
}

/* Returns how many rows a tile has. Its columns are one cache line short of a power of two, or they would all
 * fall in one cache set. */
static int64_t tile_rows(const kl_layout *layout)
{
    return (TILE_BYTES / STRIP - 64) / layout->encoding.size;
}

/* Reads a tile a column at a time, and writes it a row at a time. */
static void transpose_tiles(void *state, int64_t first, int64_t end)
{
    read_task *task = state;
    const kl_layout *layout = task->layout;
    int64_t strips = kl_divide_up(task->columns, STRIP), size = layout->encoding.size,
            band = tile_rows(layout);
    char tile[TILE_BYTES];
    for (int64_t number = first; number < end; number++) {
        int64_t row = number / strips * band, rows = KL_MIN(band, task->rows - row);
        int64_t column = number % strips * STRIP, width = KL_MIN(STRIP, task->columns - column);
        for (int64_t j = 0; j < width; j++) {
            int64_t at = column_in_file(layout, column + j) * layout->shape[0] + task->first + row;
            if (!kl_peek(task->input, tile + j * rows * size, layout->offset + at * size, rows * size))
                task->failed = true;
        }
        for (int64_t i = 0; i < rows; i++)
            kl_decode(task->to + ((row + i) * task->columns + column) *
                                     kl_dtype_size(kl_decoded_dtype(&layout->encoding)),
                      tile + i * size, rows * size, width, &layout->encoding);
    }
}

kl_status kl_read_binary_rows(kl_job *job, const kl_input *input, const kl_layout *layout, int64_t first,
                              int64_t rows, void *to)
{
    read_task task = {input, layout, first, rows, kl_layout_columns(layout), to, false};
    int64_t row_bytes = task.columns * layout->encoding.size;
    if (layout->column_major && task.columns > 1)
        kl_in_parallel(job, kl_divide_up(rows, tile_rows(layout)) * kl_divide_up(task.columns, STRIP),
                       TILE_BYTES, transpose_tiles, &task);
    else if (!kl_is_native(&layout->encoding))
        kl_in_parallel(job, rows * task.columns, 1, decode_tiles, &task);
    else kl_read_at(job, input, to, layout->offset + first * row_bytes, rows * row_bytes);
    return task.failed ? kl_fail_to_read(job, input) : job->status;
}

static void read_streamed_rows(kl_job *job, kl_lazy_file *own, int64_t first, int64_t rows, void *to)
{
    kl_read_binary_rows(job, &own->input, &own->layout, first, rows, to);
}

typedef struct {
    kl_job *job;
    const kl_input *input;
    const kl_layout *layout;
} whole_file;

static void read_piece(void *state, int64_t first, int64_t rows, void *to)
{
    const whole_file *file = state;
    kl_read_binary_rows(file->job, file->input, file->layout, first, rows, to);
}

kl_value *kl_read_binary(kl_job *job, const kl_input *input, const kl_layout *layout, int64_t limit)
{
    if (kl_should_stream(job, input, layout, limit)) {
        kl_lazy_file *stream = kl_allocate(job, 1, sizeof *stream);
        if (stream) *stream = (kl_lazy_file){.layout = *layout, read_streamed_rows};
        return kl_streamed(job, stream, input, limit, layout->column_major ? tile_rows(layout) : 1);
    }
    kl_value *array =
        kl_first_rows(job, kl_decoded_dtype(&layout->encoding), layout->ndim, layout->shape, limit);
    if (array && (input->memory || layout->column_major))
        kl_read_binary_rows(job, input, layout, 0, kl_rows(array), array->data);
    else if (array) kl_fill_rows(job, array, read_piece, &(whole_file){job, input, layout});
    return kl_delivered(job, array);
}

kl_value *kl_from_column_major(kl_job *job, const void *data, kl_layout layout, int64_t limit)
{
    layout.column_major = true;
    return kl_read_binary(job, &(kl_input){.memory = data, .size = INT64_MAX}, &layout, limit);
}
