/* Delimited text. The body is cut into chunks of whole records, which are read twice, on all threads: once to
 * learn each column's type and each chunk's rows, and once to store the cells where they belong. */
#include <stdlib.h>

#include "engine/core/memory.h"
#include "engine/core/operand.h"
#include "engine/core/parallel.h"
#include "engine/core/words.h"
#include "formats/decimal.h"
#include "formats/dialect.h"

enum { CHUNK_BYTES = 1 << 20 };

typedef struct {
    int64_t kinds[KL_WORD + 1];  /* how many cells are of each */
    bool has_negative, has_long; /* an integer that float64 would round */
    int64_t placeholders;        /* words that stand for a missing number */
    kl_text_cell first_word, first_placeholder;
} column_survey;

typedef struct {
    const char *start, *end;
    int64_t first_row, rows;
    const char *last;  /* record */
    const char *fault; /* its first record of another length, or with an open quote */
    column_survey *columns;
} chunk;

/* Where a column's cells go: into `array` from `first` on, `stride` apart. */
typedef struct {
    kl_value *array;
    int64_t first, stride;
    bool is_prose;  /* no cell is missing */
    bool is_forced; /* to be text, so that a quoted NA is not missing */
} column;

typedef struct {
    kl_job *job;
    kl_arena arena;
    const char *path;
    kl_text_file text;
    kl_dialect dialect;
    chunk *chunks;
    int64_t chunk_count, rows;
    column *columns;
    kl_texts *names, *row_names;
    char *unquoted;
} reading;

/* Without quotes any line end is a record's, and a chunk's end can be found without reading it. */
static kl_status cut_into_chunks(reading *at, int64_t limit)
{
    const char *next = at->dialect.body, *end = at->text.bytes + at->text.length;
    int64_t size = KL_MAX(CHUNK_BYTES, 1024 * at->dialect.columns), rows = 0;
    bool must_read = limit || strchr(next, '"');
    at->chunks = kl_take(&at->arena, (end - next) / size + 1, sizeof *at->chunks);
    while (at->chunks && next < end && !(limit && rows == limit) && kl_check(at->job) == KL_OK) {
        const char *start = next;
        if (!must_read) next = strchr(start + KL_MIN(size, end - start - 1), '\n') + 1;
        for (; must_read && next - start < size && !(limit && rows == limit) &&
               *(next = kl_skip_to_record(next, at->dialect.separator));
             rows++)
            kl_skip_record(&next, at->dialect.separator);
        at->chunks[at->chunk_count++] =
            (chunk){.start = start,
                    .end = next,
                    .columns = kl_take(&at->arena, at->dialect.columns, sizeof(column_survey))};
    }
    return at->job->status;
}

/* Takes the next cell if it is a number in its commonest form, with nothing around it. Nearly all are. */
KL_INLINE bool take_plain_number(const kl_dialect *dialect, const char **next, kl_number *number, bool *last)
{
    kl_plain_number plain;
    const char *end = kl_read_plain_number(*next, dialect->decimal, &plain);
    if (!end || (*end != dialect->separator && *end != '\n') || (*end == ' ' && end[1] <= ' ') ||
        (plain.whole && plain.digits > INT64_MAX) || dialect->separator == dialect->decimal)
        return false;
    *number = (kl_number){plain.whole ? KL_INTEGER : KL_REAL, **next == '-' ? -plain.digits : plain.digits,
                          plain.value};
    *last = *end == '\n';
    *next = end + 1;
    return true;
}

/* False if the record is at fault. Empty cells past the last column are let be. */
static bool survey_record(const kl_dialect *dialect, const char **next, column_survey *columns)
{
    int64_t j = 0;
    for (kl_text_cell cell = {0}; !cell.last; j++) {
        kl_number number;
        if (!take_plain_number(dialect, next, &number, &cell.last)) {
            cell = kl_next_cell(next, dialect->separator);
            number = kl_parse_cell(cell, dialect->decimal, false);
        }
        if (cell.unclosed || (j >= dialect->columns && number.kind != KL_EMPTY)) return false;
        if (j >= dialect->columns) continue;
        if (number.kind == KL_WORD && kl_is_placeholder(cell)) {
            if (columns[j].placeholders++ == 0) columns[j].first_placeholder = cell;
        } else if (columns[j].kinds[number.kind]++ == 0 && number.kind == KL_WORD) {
            columns[j].first_word = cell;
        }
        if (number.kind != KL_INTEGER) continue;
        columns[j].has_negative |= (int64_t)number.bits < 0;
        columns[j].has_long |= number.bits + (UINT64_C(1) << 53) > UINT64_C(1) << 54;
    }
    return j >= dialect->columns;
}

static void survey_chunks(void *state, int64_t first, int64_t end)
{
    const reading *at = state;
    for (chunk *part = at->chunks + first; part < at->chunks + end; part++) {
        int64_t rows = 0;
        for (const char *next = part->start;
             !part->fault && (next = kl_skip_to_record(next, at->dialect.separator)) < part->end; rows++) {
            const char *record = part->last = next;
            if (!survey_record(&at->dialect, &next, part->columns)) part->fault = record;
        }
        part->rows = rows;
    }
}

static kl_status refuse_record(const reading *at, const char *record)
{
    int64_t line = kl_line_of(&at->text, record), cells = 0;
    kl_words excerpt = kl_line_excerpt(record);
    for (kl_text_cell cell = {0}; !cell.last; cells++) {
        cell = kl_next_cell(&record, at->dialect.separator);
        if (cell.unclosed)
            return kl_fail(at->job, KL_FILE_ERROR, "line %ld of %s opens a quote that is never closed: %s",
                           line, at->path, excerpt.text);
    }
    return kl_fail(at->job, KL_FILE_ERROR,
                   "line %ld of %s has %ld cell%s where the lines above have %ld: \"%s\". Mend the line, or "
                   "give sep=, skip= or limit=",
                   line, at->path, cells, cells == 1 ? "" : "s", at->dialect.columns, excerpt.text);
}

/* Leaves the whole file's survey in the first chunk's. */
static kl_status survey(reading *at)
{
    kl_stage(at->job, 0.5);
    kl_in_parallel(at->job, at->chunk_count, CHUNK_BYTES, survey_chunks, at);
    for (chunk *part = at->chunks; at->job->status == KL_OK && part < at->chunks + at->chunk_count; part++) {
        if (part->fault) return refuse_record(at, part->fault);
        part->first_row = at->rows;
        at->rows += part->rows;
        for (int64_t j = 0; part > at->chunks && j < at->dialect.columns; j++) {
            column_survey *all = &at->chunks->columns[j], *more = &part->columns[j];
            if (all->kinds[KL_WORD] == 0) all->first_word = more->first_word;
            if (all->placeholders == 0) all->first_placeholder = more->first_placeholder;
            all->placeholders += more->placeholders;
            for (int kind = 0; kind <= KL_WORD; kind++) all->kinds[kind] += more->kinds[kind];
            all->has_negative |= more->has_negative;
            all->has_long |= more->has_long;
        }
    }
    if (at->rows == 0)
        kl_fail(at->job, KL_FILE_ERROR, "%s has a header and no rows. If its one line is data, add header=no",
                at->path);
    return at->job->status;
}

/* The cell's own text, which lasts until the next call. */
static kl_text_cell unquote(reading *at, kl_text_cell cell)
{
    if (!cell.quoted || !memchr(cell.start, '"', (size_t)(cell.end - cell.start)) ||
        !kl_grow(at->job, &at->unquoted, cell.end - cell.start, 1))
        return cell;
    char *to = at->unquoted;
    for (const char *from = cell.start; from < cell.end; from += *from == '"' ? 2 : 1) *to++ = *from;
    return (kl_text_cell){.start = at->unquoted, .end = to, .last = cell.last};
}

/* A column with no name, or with one that is taken, is told apart by its position. */
static kl_status name_columns(reading *at)
{
    kl_job *job = at->job;
    const char *header = at->dialect.header;
    at->names = kl_texts_new(job);
    if (header && at->dialect.has_row_names && !at->dialect.header_is_short)
        kl_next_cell(&header, at->dialect.separator);
    for (int64_t j = 0; j < at->dialect.columns - at->dialect.has_row_names && job->status == KL_OK; j++) {
        kl_text_cell cell =
            header ? unquote(at, kl_next_cell(&header, at->dialect.separator)) : (kl_text_cell){0};
        if (cell.start != cell.end && kl_texts_intern(job, at->names, cell.start, cell.end - cell.start) == j)
            continue;
        for (int64_t number = j; job->status == KL_OK && at->names->count == j; number++) {
            char name[256];
            int length = snprintf(name, sizeof name, "%s_%ld",
                                  cell.start != cell.end ? kl_cell_excerpt(cell).text : "column", number);
            kl_texts_intern(job, at->names, name, length);
        }
    }
    return job->status;
}

/* Says why a column that looks numeric is text, and warns where NA may be Namibia or North America. */
static void note_words(const reading *at, const column_survey *found, const char *name, int64_t numbers)
{
    kl_text_cell word = found->first_word;
    kl_words excerpt = kl_cell_excerpt(word);
    bool has_unit = kl_is_number_with_unit(word, at->dialect.decimal);
    if (found->kinds[KL_NOT_AVAILABLE] && word.end - word.start == 2 &&
        strspn(word.start, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == 2)
        kl_note(at->job,
                "in column %s, NA is taken for missing. If it is a code like %s, quote it and add text=%s",
                name, excerpt.text, name);
    if (at->job->note_count < KL_MOST_NOTES && (has_unit || numbers >= found->kinds[KL_WORD]))
        kl_note(at->job, "column %s is read as text, because of \"%s\" on line %ld (%s such of %s cells)%s",
                name, excerpt.text, kl_line_of(&at->text, word.start),
                kl_count_words(found->kinds[KL_WORD]).text, kl_count_words(at->rows).text,
                has_unit ? ". Save the numbers without their signs or units"
                : kl_is_number(kl_parse_cell(word, at->dialect.decimal == '.' ? ',' : '.', false).kind)
                    ? ". If that is its decimal mark, add decimal="
                    : "");
}

/* KL_DTYPES stands for text. */
static kl_dtype type_of(const reading *at, const column_survey *found, const char *name)
{
    const int64_t *kinds = found->kinds;
    int64_t numbers = kinds[KL_INTEGER] + kinds[KL_LARGE_INTEGER] + kinds[KL_HUGE_INTEGER] + kinds[KL_REAL];
    if (kinds[KL_WORD]) note_words(at, found, name, numbers);
    if (kinds[KL_WORD] || (found->placeholders && !numbers)) return KL_DTYPES;
    if (kinds[KL_INTEGER] == at->rows) return KL_INT64;
    if (kinds[KL_INTEGER] + kinds[KL_LARGE_INTEGER] == at->rows && !found->has_negative) return KL_UINT64;
    bool would_round = found->has_long || kinds[KL_LARGE_INTEGER] || kinds[KL_HUGE_INTEGER];
    if (would_round && !kinds[KL_REAL]) {
        kl_note(at->job,
                "column %s is read as text, since no numeric type holds all its long integers exactly", name);
        return KL_DTYPES;
    }
    if (would_round)
        kl_note(at->job,
                "column %s is float64, which rounds its long integers. To keep them exact, add text=%s", name,
                name);
    kl_text_cell first = found->first_placeholder;
    if (found->placeholders && at->job->note_count < KL_MOST_NOTES)
        kl_note(at->job,
                "in column %s, \"%s\" on line %ld is taken for a missing number (%s such). If it is not, add "
                "text=%s",
                name, kl_cell_excerpt(first).text, kl_line_of(&at->text, first.start),
                kl_count_words(found->placeholders).text, name);
    return KL_FLOAT64;
}

/* A spreadsheet's row of sums would be counted as data. */
static void note_total(const reading *at)
{
    static const char *const words[] = {"total", "totals", "grand total", "sum", "average", "mean"};
    const chunk *part = at->chunks + at->chunk_count - 1;
    while (!part->last) part--;
    const char *next = part->last;
    kl_text_cell cell = kl_next_cell(&next, at->dialect.separator);
    while (cell.start == cell.end && !cell.last) cell = kl_next_cell(&next, at->dialect.separator);
    cell.end -= cell.end > cell.start && cell.end[-1] == ':';
    if (at->rows > 2 && !cell.last && kl_is_among(cell, words, KL_LENGTH(words)))
        kl_note(
            at->job,
            "the last row, \"%s\", looks like a summary, and is read as data. To leave it out, add limit=%ld",
            kl_line_excerpt(part->last).text, at->rows - 1);
}

/* Makes a column text, and gives its number. It is named, or given by its position. */
static int64_t force_text(const reading *at, const char *option, const char *wanted, kl_dtype *types)
{
    int64_t j = kl_texts_find(at->names, wanted);
    if (j < 0 && wanted[0] && !wanted[strspn(wanted, "0123456789")]) j = strtoll(wanted, NULL, 10);
    if (j >= 0 && j < at->names->count) {
        types[j] = KL_DTYPES;
        at->columns[j].is_forced = true;
        return j;
    }
    char names[400] = "";
    for (j = 0; j < at->names->count; j++) kl_list_words(names, sizeof names, kl_text(at->names, j));
    kl_fail(at->job, KL_INVALID, "%s= names %s, which is none of the %ld columns of %s: %s", option, wanted,
            at->names->count, at->path, names);
    return -1;
}

/* Numbers with no header make an array, unless one type for all would round some. Anything else makes a
 * table. */
static kl_value *make_value(reading *at, const kl_delimited_options *options)
{
    kl_job *job = at->job;
    int64_t count = at->names->count;
    const column_survey *surveys = at->chunks->columns + at->dialect.has_row_names;
    kl_dtype *types = kl_take(&at->arena, count, sizeof *types), common = KL_INT8;
    at->columns = kl_take(&at->arena, count, sizeof *at->columns);
    if (at->dialect.has_row_names) at->row_names = kl_texts_new(job);
    if (job->status != KL_OK) return NULL;
    for (int i = 0; i < options->text_column_count; i++)
        force_text(at, "text", options->text_columns[i], types);
    int64_t prose = options->prose_column ? force_text(at, "column", options->prose_column, types) : -1;
    bool has_long = false;
    for (int64_t j = 0; j < count; j++) {
        if (types[j] != KL_DTYPES) types[j] = type_of(at, &surveys[j], kl_text(at->names, j));
        common = j == 0                                  ? types[j]
                 : KL_MAX(types[j], common) == KL_DTYPES ? KL_DTYPES
                                                         : kl_promote(common, types[j]);
        has_long |= (types[j] == KL_INT64 && surveys[j].has_long) || types[j] == KL_UINT64;
    }

    if (!at->dialect.header && common != KL_DTYPES && !(has_long && common == KL_FLOAT64)) {
        kl_value *matrix = kl_matrix(job, common, at->rows, count);
        for (int64_t j = 0; j < count; j++)
            at->columns[j] = (column){.array = matrix, .first = j, .stride = count};
        return matrix;
    }
    kl_value *table = kl_container(job, KL_TABLE);
    for (int64_t j = 0; j < count && job->status == KL_OK; j++) {
        kl_value *array = kl_vector(job, types[j] == KL_DTYPES ? KL_INT32 : types[j], at->rows);
        if (array && types[j] == KL_DTYPES) array->symbols = kl_texts_new(job);
        if (array) array->row_names = kl_texts_retain(at->row_names);
        at->columns[j] = (column){array, 0, 1, j == prose, at->columns[j].is_forced};
        kl_add_field(job, table, kl_text(at->names, j), array, 0);
    }
    if (table) table->row_names = kl_texts_retain(at->row_names);
    return table;
}

/* Takes the next cell, and says whether it was its record's last. */
KL_INLINE bool store_number(const kl_dialect *dialect, const char **next, const column *into, int64_t row)
{
    bool is_real = into->array->dtype == KL_FLOAT64, last;
    kl_number number;
    if (!take_plain_number(dialect, next, &number, &last)) {
        kl_text_cell cell = kl_next_cell(next, dialect->separator);
        number = kl_parse_cell(cell, dialect->decimal, is_real);
        last = cell.last;
    }
    if (is_real) ((double *)into->array->data)[into->first + row * into->stride] = number.real;
    else ((uint64_t *)into->array->data)[into->first + row * into->stride] = number.bits;
    return last;
}

static void store_text(reading *at, const column *into, int64_t row, kl_text_cell cell)
{
    kl_cell_kind kind = into->is_prose ? KL_WORD : kl_parse_cell(cell, at->dialect.decimal, false).kind;
    bool missing = kind == KL_EMPTY || (kind == KL_NOT_AVAILABLE && !(into->is_forced && cell.quoted));
    cell = unquote(at, cell);
    ((int32_t *)into->array->data)[row] =
        missing ? -1 : kl_texts_intern(at->job, into->array->symbols, cell.start, cell.end - cell.start);
}

/* Stores either the chunk's numbers, or its text and row names, which only the job's thread may do. */
static void store_chunk(reading *at, const chunk *part, bool text)
{
    const char *next = part->start;
    for (int64_t row = part->first_row; row < part->first_row + part->rows; row++) {
        next = kl_skip_to_record(next, at->dialect.separator);
        kl_text_cell cell = {0};
        for (int64_t j = -(int64_t)at->dialect.has_row_names; !cell.last; j++) {
            const column *into = j >= 0 && j < at->names->count ? &at->columns[j] : NULL;
            if (into && !text && !into->array->symbols) {
                cell.last = store_number(&at->dialect, &next, into, row);
                continue;
            }
            cell = kl_next_cell(&next, at->dialect.separator);
            if (j < 0 && text) {
                cell = unquote(at, cell);
                kl_texts_add(at->job, at->row_names, cell.start, cell.end - cell.start);
            }
            if (into && text && into->array->symbols) store_text(at, into, row, cell);
        }
    }
}

static void store_numbers(void *state, int64_t first, int64_t end)
{
    reading *at = state;
    for (int64_t i = first; i < end; i++) store_chunk(at, &at->chunks[i], false);
}

static void store(reading *at)
{
    kl_job *job = at->job;
    bool has_text = at->row_names;
    for (int64_t j = 0; j < at->names->count; j++) has_text |= at->columns[j].array->symbols != NULL;
    kl_stage(job, has_text ? 0.7 : 1);
    kl_in_parallel(job, at->chunk_count, CHUNK_BYTES, store_numbers, at);
    kl_stage(job, 1);
    for (int64_t i = 0;
         has_text && i < at->chunk_count && kl_advance(job, (double)i / (double)at->chunk_count) == KL_OK;
         i++)
        store_chunk(at, &at->chunks[i], true);
    for (int64_t j = 0; j < at->names->count; j++)
        if (at->columns[j].array->symbols)
            kl_texts_sort(job, at->columns[j].array->symbols, at->columns[j].array->data, at->rows);
}

static bool has_open_quote(const reading *at, const char *end)
{
    for (const char *next = at->dialect.body; next < end;)
        if (kl_next_cell(&next, at->dialect.separator).unclosed) return true;
    return false;
}

/* With a limit, the file's start is tried first. Its rows may run past that, since not every line is one. */
static kl_status find_records(reading *at, const kl_input *input, const kl_load_options *options,
                              bool tries_start)
{
    enum { SPARE_LINES = 2000 };
    kl_job *job = at->job;
    kl_text_options wanted = {.has_short_lines = true};
    if (tries_start) wanted.least_lines = options->limit + options->delimited.skip + SPARE_LINES;
    if (kl_read_text(job, input, wanted, &at->text) != KL_OK) return job->status;
    if (kl_detect_dialect(job, at->path, &at->text, &options->delimited, &at->dialect) != KL_OK)
        return job->status;
    if (at->dialect.columns > KL_MOST_COLUMNS)
        return kl_fail(job, KL_FILE_ERROR,
                       "%s has %s columns, and the limit is %s. Write a row a line, or save it as .npy",
                       at->path, kl_count_words(at->dialect.columns).text,
                       kl_count_words(KL_MOST_COLUMNS).text);
    if (cut_into_chunks(at, options->limit) != KL_OK || !at->text.is_partial) return job->status;
    const char *end = at->chunk_count ? at->chunks[at->chunk_count - 1].end : "";
    if (*end && !has_open_quote(at, end)) return KL_OK;
    kl_free(at->text.bytes);
    at->chunk_count = 0;
    return find_records(at, input, options, false);
}

kl_status kl_read_delimited(kl_job *job, const kl_input *input, const kl_load_options *options,
                            kl_value **out)
{
    reading at = {.job = job, .arena.job = job, .path = input->path};
    kl_value *value = NULL;
    bool tries_start =
        options->limit && options->limit < input->size && options->delimited.skip < input->size;
    if (find_records(&at, input, options, tries_start) == KL_OK && survey(&at) == KL_OK &&
        name_columns(&at) == KL_OK)
        value = make_value(&at, &options->delimited);
    if (job->status == KL_OK && !options->limit) note_total(&at);
    if (job->status == KL_OK) store(&at);
    kl_texts_release(at.names);
    kl_texts_release(at.row_names);
    kl_free(at.unquoted);
    kl_free(at.text.bytes);
    kl_arena_free(&at.arena);
    return kl_deliver(job, value, out);
}
