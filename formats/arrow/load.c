/* Parquet and Feather files. One is opened twice: for its schema, and then for the columns that are wanted.
 */
#include <stdlib.h>

#include "engine/core/memory.h"
#include "formats/arrow/import.h"
#include "formats/arrow/loader.h"
#include "formats/arrow/streams.h"
#include "formats/reader.h"

typedef struct {
    kl_job *job;
    const kl_input *input;
    const kl_arrow_module *module;
    struct ArrowSchema schema;
    int64_t rows;
} arrow_file;

/* Returns how many streams were opened, which is 0 if the job fails. */
static int64_t open_streams(arrow_file *file, const bool *wanted, struct ArrowArrayStream *streams)
{
    if (file->job->status != KL_OK) return 0;
    const kl_arrow_request request = {file->input->descriptor, wanted, file->job->threads};
    kl_arrow_reply reply = {.streams = streams};
    kl_arrow_error error;
    if (!file->module->read(request, &reply, &error))
        kl_fail_in_arrow(file->job, file->input->path, error.lacks_memory, error.message);
    file->rows = reply.rows;
    return reply.stream_count;
}

/* Returns false if the job fails, and then there is no schema to release. */
static bool open_file(kl_job *job, const kl_input *input, arrow_file *file)
{
    *file = (arrow_file){job, input, .module = kl_load_arrow_module(job, input->path)};
    struct ArrowArrayStream stream;
    if (open_streams(file, NULL, &stream) == 0) return false;
    if (stream.get_schema(&stream, &file->schema) != 0)
        kl_fail_in_arrow(job, input->path, false, "its schema is unknown");
    stream.release(&stream);
    return job->status == KL_OK;
}

/* Returns the column that a name or position means, or fails the job. */
static int64_t find_column(const arrow_file *file, const char *name)
{
    char names[600] = "", *end;
    for (int64_t j = 0; j < file->schema.n_children; j++) {
        const char *own = kl_arrow_name(file->schema.children[j]);
        if (strcmp(own, name) == 0 || (*name == '/' && strcmp(own, name + 1) == 0)) return j;
        kl_append_to_list(names, sizeof names, own);
    }
    const long position = strtol(name, &end, 10);
    if (end > name && !*end && position >= 0 && position < file->schema.n_children) return position;
    kl_fail(file->job, KL_INVALID, "%s has no column %s. Its columns are: %s", file->input->path, name,
            names);
    return -1;
}

static void want_named(const arrow_file *file, const char *const *names, int count, bool *wanted)
{
    for (int64_t j = 0; j < file->schema.n_children; j++)
        wanted[j] = kl_is_pandas_index(file->schema.children[j]);
    for (int64_t i = 0, j; i < count && (j = find_column(file, names[i])) >= 0; i++) {
        const kl_arrow_type type = kl_arrow_type_of(file->schema.children[j]);
        if (type.kind == KL_ARROW_UNREADABLE)
            kl_fail(file->job, KL_FILE_ERROR,
                    "column %s of %s is nested, and is not of lists of numbers, so it cannot be an array",
                    names[i], file->input->path);
        if (type.is_list && count > 1)
            kl_fail(file->job, KL_INVALID,
                    "column %s holds lists, which a table cannot. Load it alone, as a matrix: path=%s",
                    names[i], names[i]);
        wanted[j] = true;
    }
}

/* A stream has its columns in the file's order. */
static void put_in_order(const arrow_file *file, const char *const *names, int count, kl_value *table)
{
    for (int i = 0, placed = 0; i < count; i++) {
        const kl_field *found =
            kl_find_field(table, kl_arrow_name(file->schema.children[find_column(file, names[i])]));
        if (!found || found < table->fields + placed) continue;
        const kl_field moved = *found;
        table->fields[found - table->fields] = table->fields[placed];
        table->fields[placed++] = moved;
    }
}

static kl_value *read_columns(arrow_file *file, const kl_load_options *options)
{
    kl_job *job = file->job;
    bool *wanted = kl_allocate(job, file->schema.n_children, sizeof *wanted);
    if (!wanted) return NULL;
    if (options->object) want_named(file, &options->object, 1, wanted);
    else if (options->columns) want_named(file, options->columns, options->column_count, wanted);
    else kl_choose_arrow_columns(job, file->input->path, &file->schema, wanted);
    struct ArrowArrayStream *streams = kl_allocate(job, file->schema.n_children, sizeof *streams);
    const int64_t count = open_streams(file, wanted, streams);
    const kl_arrow_source source = {file->input->path, streams, count, file->rows, options->limit};
    kl_value *value = job->status == KL_OK ? kl_import_arrow(job, source) : NULL;
    kl_free(streams);
    kl_free(wanted);
    if (!value || value->kind != KL_TABLE) return value;
    put_in_order(file, options->columns, options->column_count, value);
    if (!options->object) return value;
    kl_value *column = kl_retain(value->fields[0].value);
    kl_release(value);
    return column;
}

kl_status kl_read_arrow(kl_job *job, const kl_input *input, const kl_load_options *options, kl_value **out)
{
    arrow_file file;
    if (options->object && options->columns)
        return kl_fail(job, KL_INVALID,
                       "path= loads one column as an array, and columns= several as a table. Keep one");
    if (!open_file(job, input, &file)) return job->status;
    kl_value *value = read_columns(&file, options);
    file.schema.release(&file.schema);
    return kl_deliver(job, value, out);
}

/* The file does not say how long a list is, unless all have one length, nor a stream how many rows it has. */
kl_status kl_list_arrow(kl_job *job, const kl_input *input, kl_objects *objects)
{
    arrow_file file;
    if (!open_file(job, input, &file)) return job->status;
    for (int64_t j = 0; j < file.schema.n_children; j++) {
        const kl_arrow_type type = kl_arrow_type_of(file.schema.children[j]);
        kl_add_object(job, objects, kl_arrow_name(file.schema.children[j]),
                      (kl_object){NULL,
                                  file.rows < 0       ? 0
                                  : type.fixed_length ? 2
                                                      : 1,
                                  {file.rows, type.fixed_length},
                                  type.offset_size ? "lists" : kl_arrow_type_name(&type),
                                  type.kind == KL_ARROW_UNREADABLE ? KL_UNUSABLE : KL_DATA});
    }
    file.schema.release(&file.schema);
    return job->status;
}
