/* Word vectors: a word and its numbers a line, as GloVe has them; under a line of two counts, as word2vec and
 * fastText do; or word2vec's binary form, in which the numbers are float32. */
#include "engine/core/memory.h"
#include "engine/core/parallel.h"
#include "engine/core/small_string.h"
#include "formats/cells.h"
#include "formats/decimal.h"
#include "formats/reader.h"

static const char BLANKS[] = " \t";

typedef struct {
    int64_t rows, columns, length; /* of the first line, if it is two counts; else all 0 */
} counts_line;

typedef struct {
    kl_job *job;
    const kl_input *input;
    counts_line declared;
    kl_text_file text;
    int64_t columns, lines, duplicates; /* `lines` counts lines with a word */
    kl_small_string first_duplicate;
    kl_texts *words;
    const char **numbers; /* where each row's numbers start */
    kl_value *array;
    const char *fault;        /* the first row of numbers that did not parse */
    const char *first_spaced; /* the first word with a space in it */
    atomic_bool is_rounded;   /* float32 has changed a digit, in a file with no line of counts */
} reading;

static counts_line read_counts(const char *line)
{
    uint64_t counts[2] = {0};
    const char *at = line;
    for (int i = 0; i < 2; i++, at += strspn(at, " \t\r")) {
        int64_t length = kl_take_digits(&at, &counts[i]);
        if (length == 0 || length > 10) return (counts_line){0};
    }
    if (*at != '\n' || counts[1] == 0) return (counts_line){0};
    return (counts_line){(int64_t)counts[0], (int64_t)counts[1], at + 1 - line};
}

/* Takes the line's next token. Returns false at the line's end. */
static bool next_token(const char **at, kl_text_cell *token)
{
    const char *start = *at + strspn(*at, BLANKS);
    *at = start + strcspn(start, " \t\r\n");
    *token = (kl_text_cell){.start = start, .end = *at};
    return *at > start;
}

static kl_number next_number(const char **at)
{
    kl_text_cell token;
    next_token(at, &token);
    return kl_parse_cell(token, '.', true);
}

static bool is_at_word(const char *at)
{
    kl_plain_number number;
    const char *end = kl_read_plain_number(at + strspn(at, BLANKS), '.', &number);
    return !(end && (*end == ' ' || *end == '\t')) && next_number(&at).kind == KL_WORD;
}

/* Returns where a line's word ends. It takes in the words that follow it, as in "new york", if `columns`
 * tokens are left; with 0, if any are. */
static const char *end_of_word(const char *line, int64_t columns)
{
    const char *end = line + strcspn(line, " \t\r\n"), *at = end;
    if (!is_at_word(end)) return end;
    int64_t tokens = 0;
    kl_text_cell token;
    while (next_token(&at, &token)) tokens++;
    for (; tokens > KL_MAX(columns, 1) && is_at_word(end); tokens--) next_token(&end, &token);
    return end;
}

/* Counts the numbers from `*at` to the line's end, or returns -1 if anything else is there. Sets
 * `needs_float64` if one would not survive float32. A token at the very end of the text may have been cut,
 * and is not checked. */
static int64_t count_numbers(const char **at, bool *needs_float64)
{
    int64_t count = 0;
    for (kl_text_cell token; next_token(at, &token); count++) {
        if (*token.end && kl_parse_cell(token, '.', false).kind == KL_WORD) return -1;
        kl_plain_number number;
        if (!kl_read_plain_number(token.start, '.', &number)) number.digits = UINT64_MAX;
        while (number.digits > 0 && number.digits % 10 == 0) number.digits /= 10;
        double size = fabs(kl_parse_cell(token, '.', true).real);
        *needs_float64 |= (number.digits >= 1000000000 && token.end - token.start > 9) ||
                          (size > 0 && (size < 1e-30 || size > 1e30));
    }
    return count;
}

static bool has_binary_rows(const kl_input *input, counts_line declared)
{
    const char *at = input->head + declared.length;
    next_number(&at);
    int64_t count = count_numbers(&at, &(bool){false});
    if (!declared.length || count == declared.columns) return false;
    for (int64_t i = declared.length; i < input->head_length; i++)
        if ((unsigned char)input->head[i] < ' ' && (!input->head[i] || !strchr("\t\r\n", input->head[i])))
            return true;
    return count < 0 && kl_has_extension(input->path, ".bin .bin.gz");
}

bool kl_looks_like_vectors(const kl_input *input)
{
    enum { MIN_COLUMNS = 5 };
    const char *at = kl_skip_bom(input->head);
    counts_line declared = read_counts(at);
    if (has_binary_rows(input, declared)) return true;
    int lines = 0, words = 0;
    for (at += declared.length; *(at += strspn(at, " \t\r\n")); lines++) {
        const char *after = at;
        words += next_number(&after).kind == KL_WORD;
        at = declared.length ? end_of_word(at, declared.columns) : after;
        int64_t count = count_numbers(&at, &(bool){false});
        bool was_cut = !*at && input->head_length == sizeof input->head - 1;
        if (lines == 0 && (declared.length ? count != declared.columns && !(was_cut && count > 0)
                                           : count < MIN_COLUMNS || *after != ' '))
            return false;
        at += strcspn(at, "\r\n");
    }
    return 2 * words > lines || (lines > 0 && declared.columns > 1);
}

static void add_row(reading *at, const char *word, const char *numbers)
{
    int64_t row = at->words->count;
    at->lines++;
    if (kl_texts_intern(at->job, at->words, word, numbers - word) != row) {
        if (at->duplicates++ == 0) at->first_duplicate = kl_excerpt(word, numbers - word);
    } else if (kl_grow(at->job, &at->numbers, row + 1, sizeof *at->numbers)) {
        at->numbers[row] = numbers;
    }
    if (at->lines % 4096 == 0)
        kl_advance(at->job, (double)(numbers - at->text.bytes) / (double)at->text.length);
}

/* Whether a binary row's word has a space in it. The rest of the word would then be read as the start of the
 * vector, and make its numbers absurdly large. */
static bool word_has_space(const char *vector, int64_t columns)
{
    const float absurd = 1e12F;
    const char *end = vector;
    while ((unsigned char)*end > ' ') end++;
    bool is_absurd = false;
    for (int64_t j = 0; *end == ' ' && end > vector && j < columns; j++) {
        float number;
        memcpy(&number, vector + 4 * j, sizeof number);
        is_absurd |= !(fabsf(number) < absurd);
    }
    return is_absurd;
}

/* Some writers end each vector with a newline, and some do not. */
static void find_binary_rows(reading *at, int64_t limit)
{
    const char *next = at->text.bytes + at->declared.length, *end = at->text.bytes + at->text.length;
    at->columns = at->declared.columns;
    while (at->lines < KL_MIN(at->declared.rows, limit) && at->job->status == KL_OK) {
        next += strspn(next, "\n");
        const char *space = next + strcspn(next, " ");
        if (*space != ' ' || end - space <= 4 * at->columns) return;
        if (word_has_space(space + 1, at->columns))
            kl_fail(at->job, KL_FILE_ERROR,
                    "in %s, the word that starts \"%s\" has a space in it, which this format cannot hold. "
                    "Save it with _ for the space",
                    at->input->path, kl_excerpt(next, space - next).text);
        add_row(at, next, space);
        next = space + 1 + 4 * at->columns;
    }
    if (at->lines < limit && next + strspn(next, "\r\n") < end)
        kl_fail(at->job, KL_FILE_ERROR,
                "%s has %s bytes after the %s vectors of %ld float32 that its first line declares",
                at->input->path, kl_format_count(end - next).text, kl_format_count(at->lines).text,
                at->columns);
}

static void refuse_line(const reading *at, const char *numbers)
{
    int64_t line = kl_line_of(&at->text, numbers), count = 0;
    for (kl_text_cell token; next_token(&numbers, &token); count++)
        if (!isfinite((float)kl_parse_cell(token, '.', true).real))
            kl_fail(at->job, KL_FILE_ERROR,
                    "line %ld of %s has \"%s\" where a finite number should be. A line is one word, and then "
                    "its numbers",
                    line, at->input->path, kl_cell_excerpt(token).text);
    if (at->columns <= 0)
        kl_fail(at->job, KL_FILE_ERROR,
                "line %ld of %s has no numbers after its word. Spaces or tabs must separate them", line,
                at->input->path);
    kl_fail(at->job, KL_FILE_ERROR,
            "line %ld of %s has %ld number%s where the lines above %s %ld. Mend or remove it", line,
            at->input->path, count, count == 1 ? "" : "s", at->lines ? "have" : "declare", at->columns);
}

static kl_dtype find_text_rows(reading *at, int64_t limit)
{
    enum { SAMPLED_BYTES = 1 << 16 };
    const char *next = at->text.bytes, *second = next + read_counts(next).length;
    bool needs_float64 = false;

    /* With one column, two counts could as well be a word and its number. */
    at->declared = read_counts(next);
    next_number(&second);
    if (count_numbers(&second, &needs_float64) == 1 && at->declared.columns != 1)
        at->declared = (counts_line){0};
    at->columns = at->declared.columns;
    for (next += at->declared.length;
         *(next += strspn(next, " \t\n")) && at->lines < limit && at->job->status == KL_OK;
         next = strchr(next, '\n')) {
        const char *numbers = end_of_word(next, at->columns), *sampled = numbers;
        if (!at->first_spaced && numbers > next + strcspn(next, " \t\n")) at->first_spaced = next;
        int64_t count = at->lines == 0 || next - at->text.bytes < SAMPLED_BYTES
                            ? count_numbers(&sampled, &needs_float64)
                            : 0;
        if (at->lines == 0 && !at->columns) at->columns = count;
        if (at->columns <= 0 || strchr(numbers, '\n') - numbers < 2 * at->columns) refuse_line(at, numbers);
        else add_row(at, next, numbers);
    }
    return needs_float64 ? KL_FLOAT64 : KL_FLOAT32;
}

/* Whether the nearest float32 would be written with the same digits. */
static bool survives_float32(kl_plain_number number)
{
    return number.digits < 1000000 ||
           2 * fabs((double)(float)number.value - number.value) * (double)number.digits <= fabs(number.value);
}

/* Returns false unless the line is exactly the row's finite numbers. */
static bool parse_row(reading *in, int64_t row)
{
    const char *at = in->numbers[row];
    const int64_t columns = in->columns, first = row * columns;
    kl_value *array = in->array;
    const bool checks_digits = !in->declared.length && array->dtype == KL_FLOAT32;
    for (int64_t j = 0; j < columns; j++) {
        while (*at == ' ' || *at == '\t') at++;
        kl_plain_number number;
        const char *end = kl_read_padded_number(at, '.', &number);
        if (end && (*end == ' ' || *end == '\t' || *end == '\n')) at = end;
        else number = (kl_plain_number){.value = next_number(&at).real};
        if (checks_digits && !survives_float32(number)) in->is_rounded = true;
        if (!(fabs(number.value) <= (array->dtype == KL_FLOAT32 ? FLT_MAX : DBL_MAX))) return false;
        if (array->dtype == KL_FLOAT32) ((float *)array->data)[first + j] = (float)number.value;
        else ((double *)array->data)[first + j] = number.value;
    }
    return at[strspn(at, BLANKS)] == '\n';
}

static void parse_rows(void *state, int64_t first, int64_t end)
{
    reading *at = state;
    for (int64_t row = first; row < end; row++) {
        if (parse_row(at, row)) continue;
#pragma omp critical(vectors_fault)
        if (!at->fault || at->numbers[row] < at->fault) at->fault = at->numbers[row];
        return;
    }
}

static void copy_rows(void *state, int64_t first, int64_t end)
{
    const reading *at = state;
    for (int64_t row = first; row < end; row++)
        memcpy((float *)at->array->data + row * at->columns, at->numbers[row] + 1, (size_t)at->columns * 4);
}

static void check_rows(const reading *at, int64_t limit)
{
    if (at->declared.length && at->lines != KL_MIN(at->declared.rows, limit))
        kl_fail(at->job, KL_FILE_ERROR, "the first line of %s declares %s words, and it has %s. %s",
                at->input->path, kl_format_count(at->declared.rows).text, kl_format_count(at->lines).text,
                at->lines < at->declared.rows ? "It is cut short: fetch it again, or give limit="
                                              : "Mend that line");
    if (at->lines == 0) kl_fail(at->job, KL_FILE_ERROR, "%s holds no word vectors", at->input->path);
    if (at->first_spaced)
        kl_note(
            at->job, "the word on line %ld is taken to have spaces in it: \"%s\"",
            kl_line_of(&at->text, at->first_spaced),
            kl_excerpt(at->first_spaced, end_of_word(at->first_spaced, at->columns) - at->first_spaced).text);
    if (at->duplicates)
        kl_note(at->job, "of duplicate words the first is kept; %s dropped, starting with \"%s\"",
                kl_format_count(at->duplicates).text, at->first_duplicate.text);
}

static void store_rows(reading *at, kl_dtype dtype, bool is_binary)
{
    kl_release(at->array);
    at->array = at->job->status == KL_OK ? kl_matrix(at->job, dtype, at->words->count, at->columns) : NULL;
    if (!at->array) return;
    at->array->is_vectors = true;
    at->array->row_names = kl_texts_retain(at->words);
    kl_begin_step(at->job, 1);
    kl_in_parallel(at->job, at->words->count, 8 * at->columns, is_binary ? copy_rows : parse_rows, at);
}

/* A table of names and measurements can look like vectors, though those are seldom so narrow. */
static void point_to_tables(const reading *at, const kl_load_options *options)
{
    enum { USUAL_COLUMNS = 25 };
    if (options->format != KL_ANY_FORMAT || at->declared.length || kl_has_extension(at->input->path, ".vec"))
        return;
    if (at->job->status == KL_FILE_ERROR && at->columns > 0)
        kl_advise(at->job, ". If it is a table, add format=csv");
    if (at->job->status == KL_OK && (at->columns < USUAL_COLUMNS || at->is_rounded))
        kl_note(at->job,
                "each line is taken for a word and its vector, in %s. If it is a table, add format=csv",
                kl_dtype_names[at->array->dtype]);
}

kl_status kl_read_vectors(kl_job *job, const kl_input *input, const kl_load_options *options, kl_value **out)
{
    enum { MAX_WORD_BYTES = 256 };
    reading at = {
        .job = job, .input = input, .declared = read_counts(input->head), .words = kl_texts_new(job)};
    bool is_binary = has_binary_rows(input, at.declared);
    int64_t limit = options->limit ? KL_MIN(options->limit, INT32_MAX) : INT64_MAX;
    kl_text_options wanted = {
        .has_short_lines = true, .keeps_bytes = true, .min_lines = options->limit ? limit + 1 : 0};
    if (is_binary)
        kl_read_bytes(job, input,
                      options->limit ? (double)limit * (double)(4 * at.declared.columns + MAX_WORD_BYTES) : 0,
                      &at.text);
    else kl_read_text(job, input, wanted, &at.text);

    kl_dtype dtype = KL_FLOAT32;
    kl_begin_step(job, 0.4);
    if (job->status == KL_OK && is_binary) find_binary_rows(&at, limit);
    else if (job->status == KL_OK) dtype = find_text_rows(&at, limit);
    check_rows(&at, limit);
    store_rows(&at, dtype, is_binary);
    if (at.is_rounded && !at.fault) store_rows(&at, KL_FLOAT64, false);
    if (at.fault) refuse_line(&at, at.fault);
    point_to_tables(&at, options);
    kl_texts_release(at.words);
    kl_free(at.numbers);
    kl_free(at.text.bytes);
    return kl_deliver(job, at.array, out);
}
