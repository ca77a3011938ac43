/* Weka's ARFF: a line that declares each attribute, and then a row a line, either whole or as {INDEX VALUE,
 * ...}. */
#include <strings.h>

#include "engine/core/memory.h"
#include "engine/core/text_column.h"
#include "formats/reader.h"
#include "formats/scanner.h"

typedef struct {
    bool is_numeric;
    kl_texts *levels; /* of a nominal attribute */
    kl_value *numbers;
    kl_text_column texts;
} attribute;

typedef struct {
    kl_scanner from;
    kl_texts *names;
    attribute *attributes;
    char *word; /* the last word read, without its quotes and escapes */
    int64_t word_length;
    bool has_weights;
} arff_file;

bool kl_looks_like_arff(const kl_input *input)
{
    const char *at = kl_skip_bom(input->head);
    while (*(at += strspn(at, " \t\r\n")) == '%') at += strcspn(at, "\r\n");
    return strncasecmp(at, "@relation", 9) == 0 && strchr(" \t", at[9]);
}

static bool take_byte(kl_scanner *from, char wanted)
{
    if (kl_skip_spaces(from) != wanted) return false;
    from->at++;
    return true;
}

static char unescaped(char letter)
{
    return (char)(letter == 'n' ? '\n' : letter == 'r' ? '\r' : letter == 't' ? '\t' : letter);
}

static bool read_word(arff_file *in)
{
    kl_scanner *from = &in->from;
    const char quote = kl_skip_spaces(from), *start = from->at, *end = start + strcspn(start, " \t\n,%{}");
    const bool is_quoted = quote == '\'' || quote == '"';
    for (end = is_quoted ? ++start : end; is_quoted && *end != quote;
         end += 1 + (*end == '\\' && end[1] != '\n'))
        if (*end == '\n') return kl_refuse_line(from, "a quote is not closed");
    if (end == from->at) return kl_refuse_line(from, "a name or value is wanted. A missing value is ?");
    if (!kl_grow(from->job, &in->word, end - start + 1, 1)) return false;
    in->word_length = 0;
    for (const char *at = start; at < end; at++)
        in->word[in->word_length++] = (char)(is_quoted && *at == '\\' ? unescaped(*++at) : *at);
    in->word[in->word_length] = '\0';
    from->at = end + is_quoted;
    return from->job->status == KL_OK;
}

static void read_type(arff_file *in, attribute *to)
{
    kl_scanner *from = &in->from;
    if (take_byte(from, '{')) {
        to->levels = kl_texts_new(from->job);
        for (; !take_byte(from, '}') && read_word(in); take_byte(from, ','))
            kl_texts_intern(from->job, to->levels, in->word, in->word_length);
    } else if (read_word(in)) {
        const char *type = in->word;
        to->is_numeric =
            !strcasecmp(type, "numeric") || !strcasecmp(type, "real") || !strcasecmp(type, "integer");
        if (strcasecmp(type, "relational") == 0)
            kl_refuse_line(from, "a relational attribute cannot be a column");
        if (!to->is_numeric && strcasecmp(type, "string") != 0 && strcasecmp(type, "date") != 0)
            kl_refuse_line(
                from, "the type should be numeric, string, date or {LEVEL,...}. Quote a name with spaces");
    }
}

static void read_attribute(arff_file *in)
{
    kl_job *job = in->from.job;
    const int64_t count = in->names->count;
    if (count == KL_MAX_COLUMNS)
        kl_refuse_line(&in->from, "a table can have %d columns at most", KL_MAX_COLUMNS);
    if (!read_word(in) || !kl_grow(job, &in->attributes, count + 1, sizeof *in->attributes)) return;
    if (kl_texts_intern(job, in->names, in->word, in->word_length) == count)
        read_type(in, &in->attributes[count]);
    else kl_refuse_line(&in->from, "an earlier attribute has that name");
}

static bool read_header(arff_file *in)
{
    kl_scanner *from = &in->from;
    for (; kl_skip_to_content(from, '%'); kl_skip_line(from)) {
        if (in->names->count > 0 && kl_take_word(from, "@data")) return true;
        if (kl_take_word(from, "@attribute")) read_attribute(in);
        else if (!kl_take_word(from, "@relation")) break;
    }
    return kl_refuse_line(from, "@attribute is wanted, or after those, @data");
}

static void read_cell(arff_file *in, int64_t row, int64_t column)
{
    kl_scanner *from = &in->from;
    attribute *to = &in->attributes[column];
    const bool is_quoted = kl_skip_spaces(from) == '\'' || *from->at == '"';
    if (!read_word(in)) return;
    const bool is_missing = !is_quoted && strcmp(in->word, "?") == 0;
    double number = (double)NAN;
    if (!is_missing && (to->is_numeric ? kl_parse_real(in->word, &number) != in->word + in->word_length
                                       : to->levels && kl_texts_find(to->levels, in->word) < 0))
        kl_refuse_line(from, "%s is %s, and cannot be \"%s\"", kl_text(in->names, column),
                       to->is_numeric ? "numeric" : "nominal", kl_excerpt(in->word, in->word_length).text);
    if (to->is_numeric) ((double *)to->numbers->data)[row] = number;
    else kl_add_text(from->job, &to->texts, is_missing ? NULL : in->word, in->word_length);
}

static void read_whole_row(arff_file *in, int64_t row)
{
    for (int64_t column = 0; column < in->names->count && in->from.job->status == KL_OK; column++) {
        if (column > 0) take_byte(&in->from, ',');
        if (kl_skip_spaces(&in->from) == '\n')
            kl_refuse_line(&in->from, "it has %ld of the %ld values", column, in->names->count);
        read_cell(in, row, column);
    }
}

/* An omitted number is 0, and an omitted nominal value is the first level. */
static void read_sparse_row(arff_file *in, int64_t row)
{
    kl_scanner *from = &in->from;
    for (int64_t column = -1; !take_byte(from, '}') && kl_scan_integer(from, column + 1, in->names->count - 1,
                                                                       "an attribute's index", &column);
         take_byte(from, ','))
        read_cell(in, row, column);
    for (attribute *each = in->attributes; each < in->attributes + in->names->count; each++) {
        const char *first = each->levels && each->levels->count > 0 ? kl_text(each->levels, 0) : NULL;
        if (!each->is_numeric && each->texts.count == row)
            kl_add_text(from->job, &each->texts, first, first ? (int64_t)strlen(first) : 0);
    }
}

static void read_rows(arff_file *in, int64_t limit)
{
    kl_scanner *from = &in->from;
    int64_t rows = 0;
    for (kl_scanner ahead = *from; !(limit && rows == limit) && kl_skip_to_content(&ahead, '%');
         kl_skip_line(&ahead))
        rows++;
    kl_fits_in_memory(from->job, 8 * (double)rows * (double)in->names->count, from->input->path);
    for (attribute *each = in->attributes; each < in->attributes + in->names->count; each++)
        if (each->is_numeric) each->numbers = kl_vector(from->job, KL_FLOAT64, rows);
    for (int64_t row = 0; row < rows && kl_skip_to_content(from, '%'); row++, kl_skip_line(from)) {
        (take_byte(from, '{') ? read_sparse_row : read_whole_row)(in, row);
        take_byte(from, ',');
        if (take_byte(from, '{')) in->has_weights = true;
        else kl_expect_line_end(from, '%');
    }
    if (in->has_weights) kl_note(from->job, "the rows' weights are left out");
}

kl_status kl_read_arff(kl_job *job, const kl_input *input, const kl_load_options *options, kl_value **out)
{
    arff_file in = {.names = kl_texts_new(job)};
    kl_scanner_open(job, input, "ARFF", (kl_text_options){0}, &in.from);
    if (read_header(&in)) read_rows(&in, options->limit);
    kl_value *table = kl_container(job, KL_TABLE);
    for (int64_t j = 0; in.names && j < in.names->count; j++) {
        attribute *each = &in.attributes[j];
        kl_add_field(job, table, kl_text(in.names, j),
                     each->is_numeric ? each->numbers : kl_finish_text_column(job, &each->texts), 0);
        kl_texts_release(each->levels);
    }
    kl_texts_release(in.names);
    kl_free(in.attributes);
    kl_free(in.word);
    kl_free(in.from.text.bytes);
    return kl_deliver(job, table, out);
}
