/* Writes Parquet. The module pulls the value's rows as an Arrow C stream, so a lazy array is written by
 * blocks. Missing numbers and text are nulls, and row names are pandas' index. */
#include <errno.h>

#include "engine/core/grid.h"
#include "engine/core/lazy.h"
#include "engine/core/packed_text.h"
#include "formats/arrow/loader.h"
#include "formats/reader.h"

typedef struct {
    kl_job *job;
    kl_grid grid;
    int64_t column_count; /* with the row names, which come last */
    int64_t next_row;
    kl_arena arena; /* the schema's */
    kl_buffer block;
    const kl_value *blocked; /* the lazy array that `block` is of */
} exporter;

/* Returns the dtype of a column of numbers, or KL_DTYPES for text. */
static kl_dtype dtype_of(const kl_grid *grid, int64_t column)
{
    if (column == grid->column_count || grid->columns[column].texts || grid->columns[column].names)
        return KL_DTYPES;
    const kl_value *array = grid->columns[column].array;
    return !array                                                                   ? KL_INT64
           : kl_has_elements(array) && !array->symbols && !kl_is_packed_text(array) ? array->dtype
                                                                                    : KL_DTYPES;
}

/* A parent's memory holds its children. */
static void release_schema(struct ArrowSchema *schema)
{
    schema->release = NULL;
}

static void release_column(struct ArrowArray *column)
{
    column->release = NULL;
}

static void release_batch(struct ArrowArray *batch)
{
    kl_arena_free(batch->private_data);
    kl_free(batch->private_data);
    batch->release = NULL;
}

/* Metadata is a count of pairs, and then each key and value after its length, all as int32. */
static const char *pandas_metadata(kl_arena *arena)
{
    static const char key[] = "pandas",
                      value[] = "{\"index_columns\": [\"" KL_PANDAS_INDEX
                                "\"], \"column_indexes\": [], \"columns\": [{\"name\": null, "
                                "\"field_name\": \"" KL_PANDAS_INDEX "\", \"pandas_type\": \"unicode\", "
                                "\"numpy_type\": \"object\", \"metadata\": null}]}";
    const int32_t sizes[] = {1, sizeof key - 1, sizeof value - 1};
    char *metadata = kl_arena_alloc(arena, sizeof sizes + sizeof key + sizeof value, 1);
    if (!metadata) return NULL;
    char *to = stpcpy(mempcpy(metadata, sizes, 2 * sizeof *sizes), key);
    memcpy(mempcpy(to, sizes + 2, sizeof *sizes), value, sizeof value);
    return metadata;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema)
{
    static const char *const formats[KL_DTYPES + 1] = {"c", "s", "i", "l", "C", "S", "I", "L", "f", "g", "U"};
    exporter *own = stream->private_data;
    const char *metadata = own->grid.row_names ? pandas_metadata(&own->arena) : NULL;
    struct ArrowSchema **children =
                           kl_arena_alloc(&own->arena, own->column_count, sizeof(struct ArrowSchema *)),
                       *columns = kl_arena_alloc(&own->arena, own->column_count, sizeof *columns);
    if (!columns) return ENOMEM;
    for (int64_t j = 0; j < own->column_count; j++) {
        columns[j] =
            (struct ArrowSchema){formats[dtype_of(&own->grid, j)],
                                 j < own->grid.column_count ? kl_text(own->grid.names, j) : KL_PANDAS_INDEX,
                                 .flags = ARROW_FLAG_NULLABLE, .release = release_schema};
        children[j] = &columns[j];
    }
    *schema =
        (struct ArrowSchema){"+s", "", metadata, 0, own->column_count, children, .release = release_schema};
    return 0;
}

static void set_null(struct ArrowArray *column, uint8_t *validity, int64_t row)
{
    validity[row / 8] &= (uint8_t) ~(1 << row % 8);
    column->null_count++;
}

static void fill_numbers(exporter *own, kl_arena *arena, int64_t j, struct ArrowArray *to, uint8_t *validity)
{
    const kl_grid_column from = own->grid.columns[j];
    const kl_dtype dtype = dtype_of(&own->grid, j);
    const int64_t size = kl_dtype_size(dtype), repeats = KL_MAX(from.repeats, 1),
                  first = own->next_row / repeats, last = (own->next_row + to->length - 1) / repeats,
                  place = from.stride ? from.first % from.stride : 0;
    if (from.array != own->blocked) own->block.count = 0;
    own->blocked = from.array;
    const char *rows = from.array
                           ? kl_elements_at(own->job, from.array, from.first - place + first * from.stride,
                                            (last - first + 1) * from.stride, &own->block)
                           : NULL;
    char *numbers = kl_arena_alloc(arena, to->length, size);
    to->buffers[1] = numbers;
    for (int64_t i = 0; numbers && i < to->length; i++) {
        const int64_t row = repeats == 1 ? i : (own->next_row + i) / repeats - first;
        if (rows) memcpy(numbers + i * size, rows + (row * from.stride + place) * size, (size_t)size);
        else ((int64_t *)numbers)[i] = first + row;
        if (kl_is_float(dtype) && isnan(kl_read_real(numbers, dtype, i))) set_null(to, validity, i);
    }
}

static void fill_texts(exporter *own, kl_arena *arena, int64_t j, struct ArrowArray *to, uint8_t *validity)
{
    const kl_grid *grid = &own->grid;
    int64_t *offsets = kl_arena_alloc(arena, to->length + 1, sizeof *offsets);
    kl_buffer *bytes = kl_arena_buffer(arena);
    for (int64_t i = 0; i < to->length && own->job->status == KL_OK; i++) {
        kl_cell cell = j < grid->column_count
                           ? kl_grid_cell(grid, own->next_row + i, j)
                           : (kl_cell){KL_CELL_TEXT, .text = kl_text(grid->row_names, own->next_row + i)};
        if (kl_is_missing_text(&cell)) set_null(to, validity, i);
        const char *text = kl_cell_text(&cell);
        offsets[i + 1] = offsets[i] + (int64_t)strlen(text);
        if (kl_grow(own->job, &bytes->data, offsets[i + 1] + 1, 1))
            memcpy(bytes->data + offsets[i], text, strlen(text) + 1);
    }
    to->buffers[1] = offsets;
    to->buffers[2] = bytes ? bytes->data : NULL;
}

static struct ArrowArray *export_column(exporter *own, kl_arena *arena, int64_t j, int64_t rows)
{
    const bool is_text = dtype_of(&own->grid, j) == KL_DTYPES;
    const void **buffers = kl_arena_alloc(arena, 3, sizeof *buffers);
    uint8_t *validity = kl_arena_alloc(arena, kl_divide_up(rows, 8), 1);
    struct ArrowArray *column = kl_arena_alloc(arena, 1, sizeof *column);
    if (!column) return NULL;
    buffers[0] = memset(validity, 0xff, (size_t)kl_divide_up(rows, 8));
    *column =
        (struct ArrowArray){rows, .n_buffers = 2 + is_text, .buffers = buffers, .release = release_column};
    (is_text ? fill_texts : fill_numbers)(own, arena, j, column, validity);
    return column;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *batch)
{
    static const void *no_validity[] = {NULL};
    exporter *own = stream->private_data;
    const int64_t rows =
        KL_MIN(own->grid.rows - own->next_row, KL_MAX(1, kl_host_scratch(own->job) / 4 / own->column_count));
    *batch = (struct ArrowArray){0};
    if (rows == 0) return 0;
    kl_advance(own->job, (double)own->next_row / (double)own->grid.rows);
    kl_arena *arena = kl_allocate(own->job, 1, sizeof *arena);
    if (!arena) return ECANCELED;
    arena->job = own->job;
    *batch = (struct ArrowArray){rows,
                                 .n_buffers = 1,
                                 own->column_count,
                                 no_validity,
                                 kl_arena_alloc(arena, own->column_count, sizeof(struct ArrowArray *)),
                                 .release = release_batch,
                                 arena};
    for (int64_t j = 0; j < own->column_count && own->job->status == KL_OK; j++)
        batch->children[j] = export_column(own, arena, j, rows);
    own->next_row += rows;
    if (own->job->status == KL_OK) return 0;
    release_batch(batch);
    return ECANCELED;
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    return ((exporter *)stream->private_data)->job->message;
}

static void release_stream(struct ArrowArrayStream *stream)
{
    stream->release = NULL;
}

static void name_column(kl_job *job, kl_grid *grid, const char *name)
{
    kl_texts_release(grid->names);
    grid->names = kl_texts_new(job);
    kl_texts_add(job, grid->names, name, (int64_t)strlen(name));
}

kl_status kl_write_parquet(kl_job *job, kl_value *value, const kl_output *output, kl_save_options options)
{
    const kl_arrow_module *module = kl_load_arrow_module(job, output->path);
    exporter own = {job, .arena = {.job = job}};
    if (kl_grid_of(job, value, &own.grid) == KL_OK && own.grid.column_count == 0)
        kl_fail(job, KL_INVALID, "this value has no table to save");
    if (value->kind == KL_ARRAY && value->ndim < 2 && options.name) name_column(job, &own.grid, options.name);
    if (value->kind == KL_ARRAY && value->ndim > 2)
        kl_note(job, "Parquet has two dimensions, so each row holds all the rest");
    own.column_count = own.grid.column_count + (own.grid.row_names != NULL);
    struct ArrowArrayStream stream = {get_schema, get_next, get_last_error, release_stream, &own};
    kl_arrow_error error;
    if (job->status == KL_OK && !module->write_parquet(fileno(output->file), &stream, &error))
        kl_fail(job, error.lacks_memory ? KL_NO_MEMORY : KL_FILE_ERROR, "cannot write %s: %s", output->path,
                error.message);
    kl_free(own.block.data);
    kl_arena_free(&own.arena);
    kl_grid_free(&own.grid);
    return job->status;
}
