/* format=sequences: delimited text with one sequence on each line, of any length. The states are numbers if
 * all are whole numbers, and otherwise text. */
#include <utf8proc.h>

#include "engine/core/memory.h"
#include "engine/core/sequences.h"
#include "engine/core/text_column.h"
#include "formats/delimited/dialect.h"
#include "formats/reader.h"

typedef struct {
    kl_job *job;
    const char *path;
    kl_text_file text;
    kl_syntax syntax;
    kl_text_column states;
    int64_t *starts, count; /* of the sequences */
    char *unquoted;
} reading;

/* Lines have no common length to go by, so it is the mark that cuts most of them, or else spaces. */
static char guess_separator(kl_syntax syntax, const char *start)
{
    char best = ' ';
    int most = 0;
    for (const char *mark = "\t;,|"; *mark; mark++) {
        kl_sample sample;
        syntax.separator = *mark;
        kl_take_sample(&syntax, start, &sample);
        int cut = 0;
        for (int i = 0; i < sample.count; i++) cut += sample.records[i].cells > 1;
        if (cut > most) best = *mark;
        most = KL_MAX(most, cut);
    }
    return best;
}

/* Empty cells at a line's end are a spreadsheet's padding, and no part of the sequence. */
static const char *take_cells(reading *at, const char *next)
{
    int64_t filled = at->states.count;
    for (kl_text_cell cell = {0}; !cell.last && at->job->status == KL_OK;) {
        cell = kl_next_cell(&at->syntax, &next);
        if (cell.unclosed)
            kl_fail(at->job, KL_FILE_ERROR,
                    "line %ld of %s opens a quote that is never closed. If it is plain text, add quote=none",
                    kl_line_of(&at->text, cell.start), at->path);
        const kl_cell_kind kind = kl_parse_cell_in(&at->syntax.notation, cell, false).kind;
        const kl_text_cell plain = kl_unquote(at->job, &at->syntax, cell, &at->unquoted);
        kl_add_text(at->job, &at->states, kind == KL_EMPTY || kind == KL_NOT_AVAILABLE ? NULL : plain.start,
                    plain.end - plain.start);
        if (kind != KL_EMPTY) filled = at->states.count;
    }
    at->states.count = filled;
    return next;
}

static const char *take_characters(reading *at, const char *next)
{
    for (utf8proc_ssize_t length; *next != '\n'; next += length) {
        length = utf8proc_iterate((const utf8proc_uint8_t *)next, -1, &(utf8proc_int32_t){0});
        length = KL_MAX(length, 1);
        const kl_notation *notation = &at->syntax.notation;
        const bool is_missing =
            notation->missing_words &&
            kl_parse_cell_in(notation, (kl_text_cell){next, .end = next + length}, false).kind ==
                KL_NOT_AVAILABLE;
        kl_add_text(at->job, &at->states, is_missing ? NULL : next, length);
    }
    return next + 1;
}

static void take_lines(reading *at, const char *next, int64_t limit)
{
    kl_job *job = at->job;
    const char *comment = NULL;
    kl_begin_step(job, 1);
    while (*next && at->count < limit && kl_grow(job, &at->starts, at->count + 2, sizeof *at->starts)) {
        const kl_line_kind kind = kl_kind_of_line(&at->syntax, next);
        if (kind == KL_COMMENT && at->count > 0 && !comment && !at->syntax.comment) comment = next;
        if (kl_is_skipped(&at->syntax, kind)) {
            next = kl_next_line(next);
            continue;
        }
        next = (at->syntax.separator == KL_NO_MARK ? take_characters : take_cells)(at, next);
        at->starts[++at->count] = at->states.count;
        if (job->status != KL_OK ||
            (at->count % 4096 == 0 &&
             kl_advance(job, (double)(next - at->text.bytes) / (double)at->text.length) != KL_OK))
            return;
    }
    if (at->count == 0) kl_fail(job, KL_FILE_ERROR, "%s holds no sequence", at->path);
    if (comment)
        kl_note(job,
                "line %ld of %s starts with #, so it is skipped as a comment. To read such lines, add "
                "comment=none",
                kl_line_of(&at->text, comment), at->path);
}

/* Whether the first of several sequences shares no state with the others, as a header or a title would not.
 */
static bool starts_apart(kl_job *job, const kl_value *states, const reading *at)
{
    bool *is_in_first = states && at->count > 2 ? kl_allocate(job, states->symbols->count, 1) : NULL;
    if (!is_in_first) return false;
    const int32_t *codes = states->data;
    bool is_shared = false;
    for (int64_t i = 0; i < kl_elements(states) && !is_shared; i++) {
        if (codes[i] >= 0 && i < at->starts[1]) is_in_first[codes[i]] = true;
        else if (codes[i] >= 0) is_shared = is_in_first[codes[i]];
    }
    kl_free(is_in_first);
    return !is_shared;
}

/* Returns each symbol's number, or NULL if any is not a whole number that float64 holds. One like 007 is a
 * code. */
static kl_value *numbers_of(kl_job *job, const kl_texts *symbols, const kl_notation *notation)
{
    kl_value *numbers = kl_vector(job, KL_FLOAT64, symbols->count);
    for (int64_t i = 0; numbers && i < symbols->count; i++) {
        const char *text = kl_text(symbols, i);
        const kl_text_cell cell = {text, .end = text + kl_text_length(symbols, i)};
        const double number = ((double *)numbers->data)[i] = kl_parse_cell_in(notation, cell, true).real;
        const bool is_code =
            (text[0] == '0' && text[1] >= '0' && text[1] <= '9') || kl_is_exponent_code(cell);
        if (fabs(number) < 0x1p53 && number == rint(number) && !is_code) continue;
        kl_release(numbers);
        return NULL;
    }
    return numbers;
}

/* Takes over a vector of text, and returns it as numbers if it can be: int64, or float64 if any is missing.
 */
static kl_value *as_numbers_if_whole(kl_job *job, kl_value *texts, const kl_notation *notation)
{
    kl_value *numbers = texts ? numbers_of(job, texts->symbols, notation) : NULL;
    if (!numbers) return texts;
    const int32_t *codes = texts->data;
    bool has_missing = false;
    for (int64_t i = 0; i < kl_elements(texts); i++) has_missing |= codes[i] < 0;
    kl_value *states = kl_vector(job, has_missing ? KL_FLOAT64 : KL_INT64, kl_elements(texts));
    for (int64_t i = 0, count = states ? kl_elements(states) : 0; i < count; i++) {
        if (has_missing) ((double *)states->data)[i] = codes[i] < 0 ? KL_NAN : kl_real_at(numbers, codes[i]);
        else ((int64_t *)states->data)[i] = kl_integer_at(numbers, codes[i]);
    }
    kl_release(numbers);
    kl_release(texts);
    return states;
}

kl_status kl_read_ragged(kl_job *job, const kl_input *input, const kl_load_options *options, kl_value **out)
{
    const kl_delimited_options *own = &options->delimited;
    reading at = {
        job, input->path,
        .syntax = {own->separator, .quote = (char)(own->quote ? own->quote : '"'),
                   .trusts_quotes = own->quote, .keeps_blanks = own->blank == KL_KEEP_BLANKS,
                   .comment = own->comment, .max_cells = INT64_MAX,
                   .notation = {(char)(own->decimal ? own->decimal : '.'),
                                (char)(own->thousands ? own->thousands : KL_NO_MARK), own->missing_words,
                                .missing_word_count = own->missing_word_count}}};
    if (own->text_columns)
        kl_fail(job, KL_INVALID, "text= names columns, and sequences have none. Leave it out");
    if (job->status == KL_OK && kl_read_text(job, input, (kl_text_options){0}, &at.text) == KL_OK) {
        const char *start = kl_after_preamble(&at.text, own->skip, &at.syntax.separator);
        if (!at.syntax.separator) at.syntax.separator = guess_separator(at.syntax, start);
        if (own->header == KL_HEADER && *(start = kl_skip_to_record(&at.syntax, start)))
            start = kl_end_of_record(&at.syntax, start);
        take_lines(&at, start, options->limit ? options->limit : INT64_MAX);
    }
    if (job->status == KL_OK && !own->separator && at.states.count == at.count)
        kl_note(job, "no line has a separator, so each is a sequence of one state. To take each character as "
                     "a state, add sep=none");
    kl_value *states = kl_finish_text_column(job, &at.states);
    if (own->header == KL_DETECT_HEADER && starts_apart(job, states, &at))
        kl_note(job, "the first line is read as a sequence, though its states are in no other. If it is a "
                     "header or a title, add header=yes");
    kl_value *sequences = kl_cut_into_sequences(job, as_numbers_if_whole(job, states, &at.syntax.notation),
                                                kl_vector_from(job, KL_INT64, at.count + 1, at.starts));
    kl_free(at.starts);
    kl_free(at.unquoted);
    kl_free(at.text.bytes);
    return kl_deliver(job, sequences, out);
}
