/* Arrays that lie whole in a file, in either byte order and either layout. */
#include "engine/core/memory.h"
#include "engine/core/parallel.h"
#include "formats/reader.h"

void kl_widen_halves(void *data, int64_t count)
{
    for (int64_t i = count; i-- > 0;) {
        uint16_t half;
        memcpy(&half, (char *)data + 2 * i, sizeof half);
        int exponent = half >> 10 & 31, fraction = half & 1023;
        float magnitude = exponent == 0 ? (float)fraction * 0x1p-24F
                                        : (float)(fraction + 1024) * (float)(1U << exponent) * 0x1p-25F;
        if (exponent == 31) magnitude = fraction ? NAN : INFINITY;
        float value = half >> 15 ? -magnitude : magnitude;
        memcpy((char *)data + 4 * i, &value, sizeof value);
    }
}

typedef struct {
    void *data;
    int64_t size;
} swap_task;

static void swap_bytes(void *state, int64_t first, int64_t end)
{
    const swap_task task = *(swap_task *)state;
    for (int64_t i = first; task.size == 2 && i < end; i++)
        ((uint16_t *)task.data)[i] = __builtin_bswap16(((uint16_t *)task.data)[i]);
    for (int64_t i = first; task.size == 4 && i < end; i++)
        ((uint32_t *)task.data)[i] = __builtin_bswap32(((uint32_t *)task.data)[i]);
    for (int64_t i = first; task.size == 8 && i < end; i++)
        ((uint64_t *)task.data)[i] = __builtin_bswap64(((uint64_t *)task.data)[i]);
}

typedef struct {
    const kl_input *input;
    const kl_raw_options *layout;
    kl_value *array;
    int64_t size; /* of an element in the file */
    int64_t band; /* the rows in a tile */
    atomic_bool failed;
} turn_task;

/* Where a column of the array, which runs over all dimensions but the first, lies among the file's. */
static int64_t column_in_file(const kl_value *array, int64_t column)
{
    int64_t place = 0;
    for (int i = array->rank - 1; i >= 1; column /= array->shape[i--])
        place = place * array->shape[i] + column % array->shape[i];
    return place;
}

enum { TILE_BYTES = 128 << 10, STRIP = 16 };

KL_INLINE void turn_tile(int64_t size, char *to, const char *tile, int64_t rows, int64_t width,
                         int64_t columns)
{
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < width; j++)
            memcpy(to + (i * columns + j) * size, tile + (j * rows + i) * size, (size_t)size);
}

/* Reads a tile a column at a time and writes it a row at a time, so the file needs no second copy in memory.
 */
static void turn_tiles(void *state, int64_t first, int64_t end)
{
    turn_task *task = state;
    int64_t columns = kl_columns(task->array), strips = kl_divide_up(columns, STRIP), size = task->size;
    char tile[TILE_BYTES];
    for (int64_t number = first; number < end; number++) {
        int64_t row = number / strips * task->band, rows = KL_MIN(task->band, kl_rows(task->array) - row);
        int64_t column = number % strips * STRIP, width = KL_MIN(STRIP, columns - column);
        for (int64_t j = 0; j < width; j++) {
            int64_t at = column_in_file(task->array, column + j) * task->layout->shape[0] + row;
            if (!kl_peek(task->input, tile + j * rows * size, task->layout->offset + at * size, rows * size))
                task->failed = true;
        }
        char *to = (char *)task->array->data + (row * columns + column) * size;
        if (size == 4) turn_tile(4, to, tile, rows, width, columns);
        else if (size == 8) turn_tile(8, to, tile, rows, width, columns);
        else turn_tile(size, to, tile, rows, width, columns);
    }
}

kl_status kl_read_binary(kl_job *job, const kl_input *input, const kl_raw_options *layout, bool half,
                         int64_t limit, kl_value **out)
{
    int64_t shape[KL_MOST_DIMENSIONS], size = half ? 2 : kl_dtype_size(layout->dtype);
    memcpy(shape, layout->shape, sizeof shape);
    if (limit) shape[0] = KL_MIN(shape[0], limit);
    kl_value *array = kl_array(job, layout->dtype, layout->rank, shape);
    if (!array) return job->status;

    if (layout->column_major && kl_columns(array) > 1) {
        turn_task task = {input, layout, array, size, TILE_BYTES / STRIP / size, false};
        kl_in_parallel(job, kl_divide_up(shape[0], task.band) * kl_divide_up(kl_columns(array), STRIP),
                       TILE_BYTES, turn_tiles, &task);
        if (task.failed)
            kl_fail(job, KL_FILE_ERROR, "%s could not be read to its end. Did it change meanwhile?",
                    input->path);
    } else {
        kl_read_at(job, input, array->data, layout->offset, kl_elements(array) * size);
    }
    if (layout->big_endian)
        kl_in_parallel(job, kl_elements(array), 1, swap_bytes, &(swap_task){array->data, size});
    if (half && job->status == KL_OK) kl_widen_halves(array->data, kl_elements(array));
    return kl_deliver(job, array, out);
}
