/* Loads delimited text. Numbers are stored while they are scanned, in the types that the first chunk
 * suggests. If the rest prove those wrong, the text is scanned again. */
#include "engine/core/operand.h"
#include "formats/delimited/doubts.h"

typedef struct {
    kl_survey survey;
    kl_texts *names;
    const kl_column_type *types;
    kl_dtype matrix_dtype; /* KL_DTYPES if the value is a table */
    kl_value *value;
    char *unquoted;
} reading;

/* Numbers with no header make a matrix, if one type holds them all unrounded. */
static kl_dtype matrix_dtype(const reading *at, const kl_column_type *types)
{
    kl_dtype common = types->dtype;
    bool has_long = false;
    for (int64_t j = 0; j < at->names->count; j++) {
        kl_dtype dtype = types[j].dtype;
        if (dtype == KL_DTYPES || at->survey.dialect.header) return KL_DTYPES;
        common = kl_promote(common, dtype);
        has_long |= (dtype == KL_INT64 && at->survey.columns[j].has_long) || dtype == KL_UINT64;
    }
    return has_long && common == KL_FLOAT64 ? KL_DTYPES : common;
}

/* Types the columns by the last scan. Returns whether the value in hand has those types. */
static bool keeps_its_types(reading *at)
{
    const kl_column_type *before = at->types;
    at->types = at->survey.job->status == KL_OK ? kl_type_columns(&at->survey, at->names) : NULL;
    if (!at->types) return true;
    const kl_dtype dtype_before = at->matrix_dtype;
    at->matrix_dtype = matrix_dtype(at, at->types);
    bool is_same = at->value && at->matrix_dtype == dtype_before;
    for (int64_t j = 0; is_same && at->matrix_dtype == KL_DTYPES && j < at->names->count; j++)
        is_same = at->types[j].dtype == before[j].dtype;
    return is_same;
}

static kl_value *make_matrix(const reading *at, kl_number_sink *sinks)
{
    int64_t count = at->names->count;
    kl_value *matrix = kl_matrix(at->survey.job, at->matrix_dtype, at->survey.rows, count);
    for (int64_t j = 0; matrix && j < count; j++)
        sinks[j] = (kl_number_sink){(char *)matrix->data + 8 * j, 8 * count, matrix->dtype == KL_FLOAT64};
    return matrix;
}

static kl_value *make_table(const reading *at, kl_number_sink *sinks)
{
    kl_job *job = at->survey.job;
    kl_value *table = kl_container(job, KL_TABLE);
    if (table && at->survey.dialect.has_row_names) table->row_names = kl_texts_new(job);
    for (int64_t j = 0; j < at->names->count && job->status == KL_OK; j++) {
        bool is_text = at->types[j].dtype == KL_DTYPES;
        kl_value *array = kl_vector(job, is_text ? KL_INT32 : at->types[j].dtype, at->survey.rows);
        if (array && is_text) array->symbols = kl_texts_new(job);
        if (array && !is_text) sinks[j] = (kl_number_sink){array->data, 8, array->dtype == KL_FLOAT64};
        if (array) array->row_names = kl_texts_retain(table->row_names);
        kl_add_field(job, table, kl_text(at->names, j), array, 0);
    }
    return table;
}

/* Makes a new value in the types last found, and scans all the text into it. */
static void store_numbers(reading *at)
{
    kl_survey *survey = &at->survey;
    kl_number_sink *sinks = kl_arena_alloc(&survey->arena, survey->dialect.columns, sizeof *sinks);
    if (!sinks) return;
    kl_release(at->value);
    at->value =
        (at->matrix_dtype == KL_DTYPES ? make_table : make_matrix)(at, sinks + survey->dialect.has_row_names);
    kl_begin_step(survey->job, 0.8);
    kl_scan_chunks(survey, survey->chunk_count, sinks);
}

/* Scans the text into a value with its names, in types that may yet prove wrong. A malformed record is left
 * as a fault in the survey. */
static void scan_with_first_types(reading *at)
{
    kl_survey *survey = &at->survey;
    kl_release(at->value);
    kl_texts_release(at->names);
    at->value = NULL;
    at->names = kl_name_columns(survey);
    kl_begin_step(survey->job, 0);
    kl_scan_chunks(survey, 1, NULL);
    if (!survey->found[KL_FAULTS].count && !keeps_its_types(at)) store_numbers(at);
}

static void store_text(reading *at, int64_t row, int64_t j, kl_text_cell cell)
{
    kl_job *job = at->survey.job;
    const kl_syntax *syntax = &at->survey.dialect.syntax;
    const kl_column_type type = at->types[j];
    kl_value *array = at->value->fields[j].value;
    kl_cell_kind kind = type.is_prose ? KL_WORD : kl_parse_cell_in(&syntax->notation, cell, false).kind;
    bool missing = kind == KL_EMPTY || (kind == KL_NOT_AVAILABLE && !(type.is_forced && cell.quoted));
    cell = kl_unquote(job, syntax, cell, &at->unquoted);
    ((int32_t *)array->data)[row] =
        missing ? -1 : kl_texts_gather(job, array->symbols, cell.start, cell.end - cell.start);
}

/* Stores a chunk's row names, and the text among its first `count` columns. Only the job's thread may. */
static void store_texts_of_chunk(reading *at, const kl_chunk *part, int64_t count)
{
    kl_job *job = at->survey.job;
    const kl_syntax *syntax = &at->survey.dialect.syntax;
    const char *next = part->start;
    for (int64_t row = part->first_row; row < part->first_row + part->rows; row++) {
        next = kl_skip_to_record(syntax, next);
        kl_text_cell cell = {0};
        if (at->survey.dialect.has_row_names) {
            cell = kl_unquote(job, syntax, kl_next_cell(syntax, &next), &at->unquoted);
            kl_texts_add(job, at->value->row_names, cell.start, cell.end - cell.start);
        }
        for (int64_t j = 0; j < count; j++) {
            cell = cell.last ? (kl_text_cell){next, next, .last = true} : kl_next_cell(syntax, &next);
            if (at->types[j].dtype == KL_DTYPES) store_text(at, row, j, cell);
        }
        if (!cell.last) next = kl_end_of_record(syntax, next);
    }
}

static void store_texts(reading *at)
{
    const kl_survey *survey = &at->survey;
    kl_job *job = survey->job;
    int64_t count = at->names->count, chunks = survey->chunk_count;
    while (count > 0 && at->types[count - 1].dtype != KL_DTYPES) count--;
    if (count == 0 && !survey->dialect.has_row_names) return;
    kl_begin_step(job, 1);
    for (int64_t i = 0; i < chunks && kl_advance(job, (double)i / (double)chunks) == KL_OK; i++)
        store_texts_of_chunk(at, &survey->chunks[i], count);
    for (int64_t j = 0; j < count; j++) {
        kl_value *array = at->value->fields[j].value;
        if (array->symbols) kl_texts_sort(job, array->symbols, array->data, survey->rows);
    }
}

kl_status kl_read_delimited(kl_job *job, const kl_input *input, const kl_load_options *options,
                            kl_value **out)
{
    reading at = {0};
    if (kl_survey_open(job, input, options, &at.survey) == KL_OK) {
        do scan_with_first_types(&at);
        while (kl_reconsider_dialect(&at.survey));
    }
    if (!keeps_its_types(&at)) store_numbers(&at);
    if (job->status == KL_OK) {
        kl_note_doubts(&at.survey);
        kl_note_columns(&at.survey, at.names, at.types);
        store_texts(&at);
    }
    kl_point_to_documents(&at.survey, at.types);
    kl_texts_release(at.names);
    kl_free(at.unquoted);
    kl_survey_free(&at.survey);
    return kl_deliver(job, at.value, out);
}
