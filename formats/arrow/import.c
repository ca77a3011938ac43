#include "formats/arrow/import.h"

#include <errno.h>
#include <stdio.h>

#include "engine/core/memory.h"
#include "engine/core/text_column.h"
#include "formats/arrow/column.h"

typedef struct {
    kl_job *job;
    struct ArrowArrayStream *stream;
    kl_arrow_source source;
    struct ArrowSchema schema;
    bool *wanted;
    kl_arrow_column *columns;
    struct ArrowArray *held; /* batches that were fetched to be counted */
    int64_t held_count, held_taken;
} importer;

void kl_fail_in_arrow(kl_job *job, const char *name, bool lacks_memory, const char *message)
{
    const int length = (int)KL_MIN(strcspn(message, "\n"), 300);
    if (lacks_memory)
        kl_fail(job, KL_NO_MEMORY, "there is not enough memory to read %s (%.*s)", name, length, message);
    else
        kl_fail(job, KL_FILE_ERROR,
                "%s is cut short, damaged, or more than Arrow can read (%.*s). Fetch or save it again", name,
                length, message);
}

static bool succeeded(importer *in, int error)
{
    const char *message = error ? in->stream->get_last_error(in->stream) : NULL;
    if (error)
        kl_fail_in_arrow(in->job, in->source.name, error == ENOMEM, message ? message : strerror(error));
    return !error;
}

void kl_choose_arrow_columns(kl_job *job, const char *name, const struct ArrowSchema *schema, bool *wanted)
{
    char lists[300] = "", nested[300] = "";
    int64_t flat_count = 0, list_count = 0, last_list = 0;
    for (int64_t j = 0; j < schema->n_children; j++) {
        const kl_arrow_type type = kl_arrow_type_of(schema->children[j]);
        wanted[j] = type.kind != KL_ARROW_UNREADABLE && !type.is_list;
        flat_count += wanted[j] && !kl_is_pandas_index(schema->children[j]);
        list_count += type.is_list;
        if (type.is_list) last_list = j;
        if (!wanted[j])
            kl_append_to_list(type.is_list ? lists : nested, sizeof lists,
                              kl_arrow_name(schema->children[j]));
    }
    if (nested[0]) kl_note(job, "nested columns are left out: %s", nested);
    if (flat_count == 0 && list_count == 1) wanted[last_list] = true;
    else if (flat_count == 0 && list_count > 1)
        kl_fail(job, KL_INVALID, "%s holds only columns of lists, so name one with path=: %s", name, lists);
    else if (flat_count == 0)
        kl_fail(job, KL_FILE_ERROR, "%s has no column of numbers or text%s%s", name,
                nested[0] ? ", only nested ones: " : "", nested);
    else if (list_count > 0)
        kl_note(job,
                "columns of lists are left out: %s. Where the lists have one length, path=%s loads them as a "
                "matrix",
                lists, kl_arrow_name(schema->children[last_list]));
}

/* Returns false at the stream's end, or if the job fails. */
static bool fetch(importer *in, struct ArrowArray *batch)
{
    return kl_check(in->job) == KL_OK && succeeded(in, in->stream->get_next(in->stream, batch)) &&
           batch->release;
}

static int64_t hold_and_count(importer *in)
{
    int64_t rows = 0;
    while (!(in->source.limit && rows >= in->source.limit) &&
           kl_grow(in->job, &in->held, in->held_count + 1, sizeof *in->held) &&
           fetch(in, &in->held[in->held_count]))
        if (__builtin_add_overflow(rows, in->held[in->held_count++].length, &rows))
            kl_fail_in_arrow(in->job, in->source.name, false, "it has too many rows");
    return KL_MAX(rows, 0);
}

static void gather(importer *in, int64_t rows)
{
    for (int64_t done = 0; done < rows && kl_advance(in->job, (double)done / (double)rows) == KL_OK;) {
        struct ArrowArray batch = {0};
        if (in->held_taken < in->held_count) batch = in->held[in->held_taken++];
        else if (!fetch(in, &batch))
            kl_fail_in_arrow(in->job, in->source.name, false, "it has fewer rows than it declares");
        if (!batch.release) break;
        const int64_t count = KL_MIN(batch.length, rows - done);
        for (int64_t j = 0; j < in->schema.n_children && in->job->status == KL_OK; j++)
            if (in->wanted[j]) kl_append_arrow_rows(&in->columns[j], batch.children[j], batch.offset, count);
        done += count;
        batch.release(&batch);
    }
}

/* Returns NULL for an index that is just 0, 1, 2... Takes over the reference. */
static kl_texts *row_names_of(kl_job *job, kl_value *index)
{
    bool counts = !index->symbols;
    for (int64_t i = 0; counts && i < kl_elements(index); i++) counts = kl_real_at(index, i) == (double)i;
    kl_texts *names = counts ? NULL : kl_names_of_vector(job, index);
    kl_release(index);
    return names;
}

/* A column with no name, or with one that is taken, is told apart by its position. */
static void add_column(kl_job *job, kl_value *table, kl_texts *taken, const char *name, kl_value *array)
{
    const int64_t position = taken->count;
    if (*name) kl_texts_intern(job, taken, name, (int64_t)strlen(name));
    for (int64_t number = position; job->status == KL_OK && taken->count == position; number++) {
        char numbered[256];
        kl_texts_intern(job, taken, numbered,
                        snprintf(numbered, sizeof numbered, "%.200s_%ld", *name ? name : "column", number));
    }
    kl_add_field(job, table, job->status == KL_OK ? kl_text(taken, position) : "", array, 0);
}

static kl_value *table_of_columns(importer *in)
{
    kl_job *job = in->job;
    kl_value *table = kl_container(job, KL_TABLE);
    kl_texts *taken = kl_texts_new(job), *row_names = NULL;
    char binary[300] = "";
    for (int64_t j = 0; j < in->schema.n_children; j++) {
        kl_value *array = in->wanted[j] ? kl_finish_arrow_column(&in->columns[j]) : NULL;
        if (array && array->ndim == 1 && !row_names && kl_is_pandas_index(in->schema.children[j]))
            row_names = row_names_of(job, array);
        else if (array) add_column(job, table, taken, in->columns[j].name, array);
        else if (in->wanted[j]) kl_append_to_list(binary, sizeof binary, in->columns[j].name);
    }
    kl_texts_release(taken);
    if (binary[0]) kl_note(job, "columns of bytes that are not text are left out: %s", binary);
    if (job->status == KL_OK && table->field_count == 0)
        kl_fail(job, KL_FILE_ERROR, "%s has no column of numbers or text, only bytes: %s", in->source.name,
                binary);
    for (int i = 0; job->status == KL_OK && i < table->field_count; i++)
        table->fields[i].value->row_names = kl_texts_retain(row_names);
    if (table) table->row_names = row_names;
    return kl_delivered(job, table);
}

static kl_value *import_columns(importer *in)
{
    kl_job *job = in->job;
    kl_choose_arrow_columns(job, in->source.name, &in->schema, in->wanted);
    int64_t rows = in->source.rows < 0 ? hold_and_count(in) : in->source.rows;
    if (in->source.limit) rows = KL_MIN(rows, in->source.limit);
    double row_bytes = 0;
    for (int64_t j = 0; j < in->schema.n_children; j++) {
        const struct ArrowSchema *column = in->schema.children[j];
        in->columns[j] =
            (kl_arrow_column){job, kl_arrow_name(column), kl_arrow_type_of(column), .rows = rows};
        if (in->wanted[j]) row_bytes += (double)kl_dtype_size(in->columns[j].type.encoding.dtype);
    }
    if (job->status == KL_OK && !kl_fits_in_memory(job, (double)rows * row_bytes, in->source.name))
        kl_advise(job, ". To read a part of it, add columns= or limit=");
    gather(in, rows);
    kl_value *table = table_of_columns(in);
    if (!table || table->fields[0].value->ndim == 1) return table;
    kl_value *matrix = kl_retain(table->fields[0].value);
    kl_release(table);
    return matrix;
}

kl_value *kl_import_arrow(kl_job *job, struct ArrowArrayStream *stream, kl_arrow_source source)
{
    importer in = {job, stream, .source = source};
    if (succeeded(&in, stream->get_schema(stream, &in.schema)) && strcmp(in.schema.format, "+s") != 0)
        kl_fail(job, KL_INVALID, "%s is an Arrow array, not a table", source.name);
    in.wanted = kl_allocate(job, in.schema.n_children, sizeof *in.wanted);
    in.columns = kl_allocate(job, in.schema.n_children, sizeof *in.columns);
    kl_value *value = in.columns ? import_columns(&in) : NULL;
    for (int64_t i = in.held_taken; i < in.held_count; i++) in.held[i].release(&in.held[i]);
    kl_free(in.held);
    kl_free(in.columns);
    kl_free(in.wanted);
    if (in.schema.release) in.schema.release(&in.schema);
    stream->release(stream);
    return value;
}
