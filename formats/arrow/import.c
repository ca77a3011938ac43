#include "formats/arrow/import.h"

#include <stdio.h>

#include "engine/core/memory.h"
#include "engine/core/text_column.h"
#include "formats/arrow/streams.h"

typedef struct {
    kl_job *job;
    kl_arrow_source source;
    kl_arena arena;
    kl_arrow_stream *streams;
    kl_arrow_column *columns; /* of all the streams, in order */
    int64_t column_count;
} importer;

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
    for (int64_t j = 0; j < in->column_count; j++) {
        kl_value *array = in->columns[j].job ? kl_finish_arrow_column(&in->columns[j]) : NULL;
        if (array && array->ndim == 1 && !row_names && strcmp(in->columns[j].name, KL_PANDAS_INDEX) == 0)
            row_names = row_names_of(job, array);
        else if (array) add_column(job, table, taken, in->columns[j].name, array);
        else if (in->columns[j].job) kl_append_to_list(binary, sizeof binary, in->columns[j].name);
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

static kl_status plan_columns(importer *in, int64_t rows)
{
    kl_job *job = in->job;
    int64_t count = 0;
    for (int64_t i = 0; i < in->source.stream_count; i++) count += in->streams[i].schema.n_children;
    struct ArrowSchema all = {.children = kl_arena_alloc(&in->arena, count, sizeof(struct ArrowSchema *))};
    bool *wanted = kl_arena_alloc(&in->arena, count, sizeof *wanted);
    in->columns = kl_arena_alloc(&in->arena, count, sizeof *in->columns);
    if (!in->columns) return job->status;
    for (kl_arrow_stream *each = in->streams; each < in->streams + in->source.stream_count; each++) {
        each->columns = in->columns + all.n_children;
        for (int64_t j = 0; j < each->schema.n_children; j++)
            all.children[all.n_children++] = each->schema.children[j];
    }
    kl_choose_arrow_columns(job, in->source.name, &all, wanted);
    double row_bytes = 0;
    for (int64_t j = 0; j < count; j++) {
        if (!wanted[j]) continue;
        in->columns[j] = (kl_arrow_column){job, kl_arrow_name(all.children[j]),
                                           kl_arrow_type_of(all.children[j]), .rows = rows};
        row_bytes += (double)kl_dtype_size(in->columns[j].type.encoding.dtype);
    }
    in->column_count = count;
    if (job->status == KL_OK && !kl_fits_in_memory(job, (double)rows * row_bytes, in->source.name))
        kl_advise(job, ". To read a part of it, add columns= or limit=");
    return job->status;
}

static kl_value *import_streams(importer *in)
{
    const kl_arrow_source *source = &in->source;
    for (int64_t i = 0; i < source->stream_count; i++)
        if (kl_open_arrow_stream(in->job, source->name, &in->streams[i]) != KL_OK) return NULL;
    int64_t rows = source->rows < 0 ? kl_count_arrow_rows(in->job, source->name, in->streams, source->limit)
                                    : source->rows;
    if (source->limit) rows = KL_MIN(rows, source->limit);
    if (plan_columns(in, rows) == KL_OK)
        kl_drain_arrow_streams(in->job, source->name, in->streams, source->stream_count, rows);
    kl_value *table = table_of_columns(in);
    if (!table || table->fields[0].value->ndim == 1) return table;
    kl_value *matrix = kl_retain(table->fields[0].value);
    kl_release(table);
    return matrix;
}

kl_value *kl_import_arrow(kl_job *job, kl_arrow_source source)
{
    importer in = {job, source, .arena = {.job = job}};
    in.streams = kl_arena_alloc(&in.arena, source.stream_count, sizeof *in.streams);
    for (int64_t i = 0; in.streams && i < source.stream_count; i++) in.streams[i].stream = &source.streams[i];
    kl_value *value = in.streams ? import_streams(&in) : NULL;
    for (int64_t i = 0; i < source.stream_count; i++)
        kl_close_arrow_stream(in.streams ? &in.streams[i] : &(kl_arrow_stream){.stream = &source.streams[i]});
    kl_arena_free(&in.arena);
    return value;
}
