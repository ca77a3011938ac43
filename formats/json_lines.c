#include "formats/json_lines.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>

#include "engine/core/memory.h"
#include "engine/core/small_string.h"
#include "engine/core/text_column.h"

typedef struct {
    kl_job *job;
    const kl_input *input;
    const kl_text_file *text;
    const char *next;
    int64_t line;
    json_t *object; /* NULL on a blank line */
} line_reader;

/* JSON has no infinity, so one is carried as a string that starts with a noncharacter. */
#define INFINITE "\xef\xbf\xbf"

static bool is_too_long_for_int64(const char *token, size_t length)
{
    char *end;
    errno = 0;
    (void)strtoll(token, &end, 10);
    return errno == ERANGE && end == token + length;
}

/* Writes a line as JSON that jansson takes. Python's NaN becomes null, and its infinities and longest
 * integers become strings. */
static void write_strictly(FILE *to, const char *line)
{
    for (size_t length; *line != '\n'; line += length) {
        length = KL_MAX(1, strcspn(line, "\"{}[]:, \t\n"));
        if (*line == '"') {
            for (length = 1; line[length] != '"' && line[length] != '\n'; length++)
                length += line[length] == '\\' && line[length + 1] != '\n';
            length += line[length] == '"';
        }
        const size_t sign = *line == '-';
        if (length == 3 && strncmp(line, "NaN", 3) == 0) fputs("null", to);
        else if (length == 8 + sign && strncmp(line + sign, "Infinity", 8) == 0)
            fprintf(to, "\"" INFINITE "%sinf\"", sign ? "-" : "");
        else if (length > 18 && is_too_long_for_int64(line, length))
            fprintf(to, "\"%.*s\"", (int)length, line);
        else fwrite(line, 1, length, to);
    }
}

static json_t *parse_line(const char *line, json_error_t *error)
{
    json_t *parsed = json_loadb(line, strcspn(line, "\n"), 0, error);
    char *strict = NULL;
    size_t length;
    FILE *memory = !parsed && *line == '{' ? open_memstream(&strict, &length) : NULL;
    if (!memory) return parsed;
    write_strictly(memory, line);
    if (fclose(memory) == 0) parsed = json_loadb(strict, length, 0, error);
    free(strict);
    return parsed;
}

bool kl_is_json_lines(const kl_input *input, const kl_text_file *text)
{
    json_t *first = parse_line(text->bytes + strspn(text->bytes, " \t\n"), NULL);
    bool is_object = json_is_object(first);
    json_decref(first);
    return is_object || kl_has_extension(input->path, KL_JSON_LINES_EXTENSIONS " .json");
}

/* Parses the next line. Each call frees the previous line's object, so call it until it returns false. */
static bool next_line(line_reader *at, bool wanted)
{
    json_decref(at->object);
    at->object = NULL;
    if (++at->line % 1024 == 0)
        kl_advance(at->job, (double)(at->next - at->text->bytes) / (double)at->text->length);
    if (!wanted || !*at->next || at->job->status != KL_OK) return false;
    const char *line = at->next + strspn(at->next, " \t");
    at->next = strchr(line, '\n') + 1;
    if (*line == '\n') return true;
    json_error_t error = {.text = "it is a list"};
    at->object = parse_line(line, &error);
    if (json_is_object(at->object)) return true;
    kl_fail(at->job, KL_FILE_ERROR,
            "line %ld of %s is not a JSON object (%s). Each line must be one whole object", at->line,
            at->input->path, at->object ? "it is a list" : error.text);
    return next_line(at, false);
}

static const json_t *cell_at(const json_t *records, int64_t row, const char *key)
{
    return json_object_get(json_array_get(records, (size_t)row), key);
}

static bool is_missing(const json_t *cell)
{
    return !cell || json_is_null(cell);
}

static bool is_infinite(const json_t *cell)
{
    return json_is_string(cell) && strncmp(json_string_value(cell), INFINITE, strlen(INFINITE)) == 0;
}

static const char *text_of(const json_t *cell)
{
    return is_infinite(cell) ? json_string_value(cell) + strlen(INFINITE) : json_string_value(cell);
}

static double real_of(const json_t *cell)
{
    if (is_infinite(cell)) return *text_of(cell) == '-' ? -(double)INFINITY : (double)INFINITY;
    return is_missing(cell) ? (double)NAN : json_number_value(cell) + json_is_true(cell);
}

/* Numbers and flags among the text are spelled as JSON has them. */
static kl_value *texts_of(kl_job *job, const json_t *records, int64_t rows, const char *key)
{
    kl_text_column column = {0};
    for (int64_t row = 0; job->status == KL_OK && row < rows; row++) {
        const json_t *cell = cell_at(records, row, key);
        char *spelled = is_missing(cell) || json_is_string(cell) ? NULL : json_dumps(cell, JSON_ENCODE_ANY);
        const char *text = spelled ? spelled : text_of(cell);
        kl_add_text(job, &column, text, text ? (int64_t)strlen(text) : 0);
        free(spelled);
    }
    return kl_finish_text_column(job, &column);
}

/* Returns a key's column: integers if all its cells are, else floats if all are numbers, else text. NULL if
 * some are lists or objects. */
static kl_value *column_of(kl_job *job, const json_t *records, const char *key)
{
    int64_t rows = (int64_t)json_array_size(records);
    bool are_integers = true, has_text = false, has_reals = false, has_long = false;
    for (int64_t row = 0; row < rows; row++) {
        const json_t *cell = cell_at(records, row, key);
        if (json_is_array(cell) || json_is_object(cell)) return NULL;
        are_integers &= json_is_integer(cell) || json_is_boolean(cell);
        has_text |= json_is_string(cell) && !is_infinite(cell);
        has_reals |= json_is_real(cell) || is_infinite(cell);
        has_long |= (uint64_t)json_integer_value(cell) + (UINT64_C(1) << 53) > UINT64_C(1) << 54;
    }
    const bool would_round = has_long && !are_integers && !has_text;
    if (would_round)
        kl_note(job,
                has_reals
                    ? "column %s is float64, which rounds its long integers"
                    : "column %s is read as text, since no numeric type holds all its long integers exactly",
                key);
    if (has_text || (would_round && !has_reals)) return texts_of(job, records, rows, key);
    kl_value *column = kl_vector(job, are_integers ? KL_INT64 : KL_FLOAT64, rows);
    for (int64_t row = 0; column && row < rows; row++) {
        const json_t *cell = cell_at(records, row, key);
        if (are_integers) ((int64_t *)column->data)[row] = json_integer_value(cell) + json_is_true(cell);
        else ((double *)column->data)[row] = real_of(cell);
    }
    return column;
}

kl_value *kl_table_of_json_lines(kl_job *job, const kl_input *input, const kl_text_file *text, int64_t limit,
                                 const char *wanted)
{
    json_t *records = json_array(), *cell;
    kl_texts *keys = kl_texts_new(job);
    const char *key;
    for (line_reader at = {job, input, text, .next = text->bytes};
         next_line(&at, !limit || (int64_t)json_array_size(records) < limit);) {
        if (at.object && json_array_append(records, at.object) != 0)
            kl_fail(job, KL_NO_MEMORY, "not enough memory");
        json_object_foreach(at.object, key, cell) kl_texts_intern(job, keys, key, (int64_t)strlen(key));
    }
    kl_value *table = kl_container(job, KL_TABLE);
    char nested[300] = "";
    for (int64_t i = 0; kl_check(job) == KL_OK && i < keys->count; i++) {
        kl_value *column = column_of(job, records, kl_text(keys, i));
        if (!column && strcmp(kl_text(keys, i), wanted) == 0)
            kl_fail(job, KL_FILE_ERROR,
                    "in %s, \"%s\" holds lists or objects, not text. Join each into one string", input->path,
                    wanted);
        if (!column) kl_append_to_list(nested, sizeof nested, kl_text(keys, i));
        kl_add_field(job, table, kl_text(keys, i), column, 0);
    }
    if (nested[0]) kl_note(job, "keys that hold lists or objects are left out: %s", nested);
    kl_texts_release(keys);
    json_decref(records);
    return table;
}

/* Adds one line's map as a CSR row, and writes its terms and a NUL to `spelled`. */
static void add_map_as_row(const line_reader *at, kl_csr_builder *builder, FILE *spelled)
{
    const double max_weight = 1e100; /* so that sums of products fit */
    const char *term, *separator = "";
    json_t *weight;
    double largest = 0;
    json_object_foreach(at->object, term, weight)
    {
        if (!json_is_number(weight))
            kl_fail(at->job, KL_FILE_ERROR,
                    "on line %ld of %s, \"%s\" is not a number, so the line is no map of terms to weights. "
                    "To read a key's text, add column=%s",
                    at->line, at->input->path, term, term);
        largest = fmax(largest, fabs(json_number_value(weight)));
        kl_csr_add_term(builder, term, json_number_value(weight));
        fprintf(spelled, "%s%s", separator, term);
        separator = " ";
    }
    if (largest > max_weight || (largest > 0 && largest < 1 / max_weight))
        kl_fail(at->job, KL_FILE_ERROR,
                "the largest weight on line %ld of %s is %g, and must be from 1e-100 to 1e100. Scale them",
                at->line, at->input->path, largest);
    fputc('\0', spelled);
    kl_csr_end_row(builder);
}

/* Whether case folding would change some term. If not, queries are case-folded. */
static bool has_capitals(kl_job *job, const kl_texts *terms)
{
    kl_term folded = {0};
    bool found = false;
    for (int64_t i = 0; !found && job->status == KL_OK && i < terms->count; i++)
        found = kl_fold(job, kl_text(terms, i), &folded) && strcmp(folded.text, kl_text(terms, i)) != 0;
    kl_free(folded.text);
    return found;
}

kl_value *kl_documents_of_maps(kl_job *job, const kl_input *input, const kl_text_file *text, int64_t limit,
                               kl_term_options options)
{
    char *spelled = NULL;
    size_t length;
    FILE *memory = open_memstream(&spelled, &length);
    if (!memory) kl_fail(job, KL_NO_MEMORY, "not enough memory");
    kl_csr_builder builder = kl_csr_builder_open(job, options);
    for (line_reader at = {job, input, text, .next = text->bytes};
         next_line(&at, !limit || builder.count < limit);)
        add_map_as_row(&at, &builder, memory);
    if (memory && fclose(memory) != 0) kl_fail(job, KL_NO_MEMORY, "not enough memory");
    builder.options.keeps_case |= has_capitals(job, builder.vocabulary);

    const char **lines = kl_allocate(job, builder.count, sizeof *lines);
    for (int64_t i = 0; lines && i < builder.count; i++)
        lines[i] = i ? strchr(lines[i - 1], '\0') + 1 : spelled;
    kl_value *table = kl_container(job, KL_TABLE), *terms = kl_text_vector(job, lines, builder.count),
             *csr = kl_csr_builder_close(&builder, terms);
    kl_add_field(job, table, "terms", terms, 0);
    if (table) table->table.documents = csr;
    kl_free(lines);
    free(spelled);
    return table;
}
