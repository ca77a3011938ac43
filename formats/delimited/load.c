/* Delimited text is read twice: once for a survey, and once here, to store the cells where they belong. */
#include "engine/core/operand.h"
#include "engine/core/parallel.h"
#include "formats/delimited/columns.h"

/* Where a column's cells go: into `array` from `first` on, `stride` apart. */
typedef struct {
    kl_value *array;
    int64_t first, stride;
} column;

typedef struct {
    const kl_survey *survey;
    kl_texts *names, *row_names;
    const kl_column_type *types;
    column *columns;
    char *unquoted;
} reading;

/* Returns one dtype for all the columns, or KL_DTYPES if some are text or it would round some. */
static kl_dtype common_dtype(const reading *at)
{
    kl_dtype common = at->types->dtype;
    bool has_long = false;
    for (int64_t j = 0; j < at->names->count; j++) {
        kl_dtype dtype = at->types[j].dtype;
        if (dtype == KL_DTYPES) return KL_DTYPES;
        common = kl_promote(common, dtype);
        has_long |= (dtype == KL_INT64 && at->survey->columns[j].has_long) || dtype == KL_UINT64;
    }
    return has_long && common == KL_FLOAT64 ? KL_DTYPES : common;
}

static kl_value *make_matrix(reading *at, kl_dtype dtype)
{
    int64_t count = at->names->count;
    kl_value *matrix = kl_matrix(at->survey->job, dtype, at->survey->rows, count);
    for (int64_t j = 0; matrix && j < count; j++) at->columns[j] = (column){matrix, j, count};
    return matrix;
}

static kl_value *make_table(reading *at)
{
    kl_job *job = at->survey->job;
    if (at->survey->dialect.has_row_names) at->row_names = kl_texts_new(job);
    kl_value *table = kl_container(job, KL_TABLE);
    for (int64_t j = 0; j < at->names->count && job->status == KL_OK; j++) {
        bool is_text = at->types[j].dtype == KL_DTYPES;
        kl_value *array = kl_vector(job, is_text ? KL_INT32 : at->types[j].dtype, at->survey->rows);
        if (array && is_text) array->symbols = kl_texts_new(job);
        if (array) array->row_names = kl_texts_retain(at->row_names);
        at->columns[j] = (column){array, 0, 1};
        kl_add_field(job, table, kl_text(at->names, j), array, 0);
    }
    if (table) table->row_names = kl_texts_retain(at->row_names);
    return table;
}

/* Warns if the last row looks like a spreadsheet's totals, which would be counted as data. */
static void note_total(const kl_survey *survey)
{
    static const char *const words[] = {"total", "totals", "grand total", "sum", "average", "mean"};
    const kl_chunk *part = survey->chunks + survey->chunk_count - 1;
    while (!part->last) part--;
    const char *next = part->last;
    kl_text_cell cell = kl_next_cell(&next, survey->dialect.separator);
    while (cell.start == cell.end && !cell.last) cell = kl_next_cell(&next, survey->dialect.separator);
    cell.end -= cell.end > cell.start && cell.end[-1] == ':';
    if (survey->rows > 2 && !cell.last && kl_is_among(cell, words, KL_LENGTH(words)))
        kl_note(
            survey->job,
            "the last row, \"%s\", looks like a summary, and is read as data. To leave it out, add limit=%ld",
            kl_line_excerpt(part->last).text, survey->rows - 1);
}

/* Whether the text starts with several words to each line or separator. */
static bool looks_like_prose(const kl_text_file *text)
{
    enum { MAX_BYTES = 1 << 16, MIN_WORDS = 3 };
    int64_t words = 0, breaks = 0;
    for (int64_t i = 1; text->bytes && i < KL_MIN(text->length, MAX_BYTES); i++) {
        unsigned char before = (unsigned char)text->bytes[i - 1], byte = (unsigned char)text->bytes[i];
        words += before == ' ' && ((byte >= 'a' && byte <= 'z') || byte >= 0x80);
        breaks += before != '\n' && strchr("\n\t,;|", byte);
    }
    return words >= MIN_WORDS * KL_MAX(breaks, 1);
}

/* Suggests format=documents for prose, which here loads as one column of text, or is cut at its commas, or
 * fails for having lines of all lengths. */
static void point_to_documents(const reading *at, const kl_input *input, const kl_load_options *options)
{
    kl_job *job = at->survey->job;
    if (options->format != KL_ANY_FORMAT || options->option_for[KL_CSV] || options->delimited.prose_column ||
        !looks_like_prose(&at->survey->text))
        return;
    bool named_as_table = kl_has_extension(input->path, ".csv .tsv .tab .csv.gz .tsv.gz");
    if (job->status == KL_FILE_ERROR && !named_as_table)
        kl_advise(job, ". If it is prose, with a document on each line, add format=documents");
    if (job->status != KL_OK || (named_as_table && at->names->count > 1)) return;
    for (int64_t j = 0; j < at->names->count; j++)
        if (at->types[j].dtype != KL_DTYPES) return;
    kl_note(
        job,
        "this looks like prose, and is read as a table. For a document on each line, add format=documents");
}

/* Parses and stores the next cell. Returns whether it was its record's last. */
KL_INLINE bool store_number(const kl_dialect *dialect, const char **next, const column *into, int64_t row)
{
    bool is_real = into->array->dtype == KL_FLOAT64, last;
    kl_number number;
    if (!kl_take_plain_number(dialect, next, &number, &last)) {
        kl_text_cell cell = kl_next_cell(next, dialect->separator);
        number = kl_parse_cell(cell, dialect->decimal, is_real);
        last = cell.last;
    }
    if (is_real) ((double *)into->array->data)[into->first + row * into->stride] = number.real;
    else ((uint64_t *)into->array->data)[into->first + row * into->stride] = number.bits;
    return last;
}

static void store_numbers(void *state, int64_t first, int64_t end)
{
    const reading *at = state;
    const kl_dialect *dialect = &at->survey->dialect;
    for (const kl_chunk *part = at->survey->chunks + first; part < at->survey->chunks + end; part++) {
        const char *next = part->start;
        for (int64_t row = part->first_row; row < part->first_row + part->rows; row++) {
            next = kl_skip_to_record(next, dialect->separator);
            bool last = false;
            for (int64_t j = -(int64_t)dialect->has_row_names; !last; j++) {
                bool is_number = j >= 0 && j < at->names->count && !at->columns[j].array->symbols;
                last = is_number ? store_number(dialect, &next, &at->columns[j], row)
                                 : kl_next_cell(&next, dialect->separator).last;
            }
        }
    }
}

static void store_row_name(reading *at, kl_text_cell cell)
{
    cell = kl_unquote(at->survey->job, cell, &at->unquoted);
    kl_texts_add(at->survey->job, at->row_names, cell.start, cell.end - cell.start);
}

static void store_text(reading *at, int64_t row, int64_t j, kl_text_cell cell)
{
    kl_job *job = at->survey->job;
    kl_column_type type = at->types[j];
    kl_value *array = at->columns[j].array;
    kl_cell_kind kind =
        type.is_prose ? KL_WORD : kl_parse_cell(cell, at->survey->dialect.decimal, false).kind;
    bool missing = kind == KL_EMPTY || (kind == KL_NOT_AVAILABLE && !(type.is_forced && cell.quoted));
    cell = kl_unquote(job, cell, &at->unquoted);
    ((int32_t *)array->data)[row] =
        missing ? -1 : kl_texts_intern(job, array->symbols, cell.start, cell.end - cell.start);
}

/* Stores a chunk's text and row names, which only the job's thread may do. */
static void store_texts(reading *at, const kl_chunk *part)
{
    const kl_dialect *dialect = &at->survey->dialect;
    const char *next = part->start;
    for (int64_t row = part->first_row; row < part->first_row + part->rows; row++) {
        next = kl_skip_to_record(next, dialect->separator);
        kl_text_cell cell = {0};
        for (int64_t j = -(int64_t)dialect->has_row_names; !cell.last; j++) {
            cell = kl_next_cell(&next, dialect->separator);
            if (j < 0) store_row_name(at, cell);
            else if (j < at->names->count && at->columns[j].array->symbols) store_text(at, row, j, cell);
        }
    }
}

static void store(reading *at)
{
    const kl_survey *survey = at->survey;
    kl_job *job = survey->job;
    int64_t chunks = survey->chunk_count;
    bool has_text = at->row_names;
    for (int64_t j = 0; j < at->names->count; j++) has_text |= at->columns[j].array->symbols != NULL;
    kl_begin_step(job, has_text ? 0.7 : 1);
    kl_in_parallel(job, chunks, KL_CHUNK_BYTES, store_numbers, at);
    kl_begin_step(job, 1);
    for (int64_t i = 0; has_text && i < chunks && kl_advance(job, (double)i / (double)chunks) == KL_OK; i++)
        store_texts(at, &survey->chunks[i]);
    for (int64_t j = 0; j < at->names->count; j++)
        if (at->columns[j].array->symbols)
            kl_texts_sort(job, at->columns[j].array->symbols, at->columns[j].array->data, survey->rows);
}

/* Numbers with no header make an array, if one type holds them all. Anything else makes a table. */
kl_status kl_read_delimited(kl_job *job, const kl_input *input, const kl_load_options *options,
                            kl_value **out)
{
    kl_survey survey;
    reading at = {.survey = &survey};
    kl_value *value = NULL;
    if (kl_survey_text(job, input, options, &survey) == KL_OK) at.names = kl_name_columns(&survey);
    if (job->status == KL_OK) at.types = kl_type_columns(&survey, at.names, &options->delimited);
    if (job->status == KL_OK) {
        kl_dtype common = survey.dialect.header ? KL_DTYPES : common_dtype(&at);
        at.columns = kl_arena_alloc(&survey.arena, at.names->count, sizeof *at.columns);
        value = common == KL_DTYPES ? make_table(&at) : make_matrix(&at, common);
    }
    if (job->status == KL_OK && !options->limit) note_total(&survey);
    if (job->status == KL_OK) store(&at);
    point_to_documents(&at, input, options);
    kl_texts_release(at.names);
    kl_texts_release(at.row_names);
    kl_free(at.unquoted);
    kl_survey_free(&survey);
    return kl_deliver(job, value, out);
}
