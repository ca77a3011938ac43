/* FASTA, whose records each start with a `>` line, and FASTQ, whose qualities are checked and dropped. Case
 * does not matter, and in DNA anything but A, C, G and T is missing. */
#include <ctype.h>

#include "engine/core/memory.h"
#include "engine/core/sequences.h"
#include "engine/core/small_string.h"
#include "formats/reader.h"

enum { MISSING = UINT8_MAX };

typedef struct {
    kl_job *job;
    const kl_input *input;
    kl_text_file text;
    const char *line; /* the next to be read */
    int64_t line_number;
    bool is_fastq;
    bool ran_out; /* the part of the file that was read ends before the records wanted do */

    int64_t length;         /* of the symbols, which are squeezed to the start of the text */
    int64_t *starts, count; /* of the records */
    kl_texts *names;
    int64_t letters[UINT8_MAX + 1];
} records;

/* Takes the next line, and returns its length without the spaces at its end. */
static int64_t take_line(records *at, const char **line)
{
    const char *end = strchr(*line = at->line, '\n');
    at->line = end + 1;
    if (++at->line_number % 65536 == 0)
        kl_advance(at->job, (double)(end - at->text.bytes) / (double)at->text.length);
    while (end > *line && (end[-1] == ' ' || end[-1] == '\t')) end--;
    return end - *line;
}

static void refuse_line(const records *at, const char *why, const char *text)
{
    kl_fail(at->job, KL_FILE_ERROR, "line %ld of %s is not %s: %s \"%s\"", at->line_number, at->input->path,
            at->is_fastq ? "FASTQ" : "FASTA", why, kl_excerpt(text, (int64_t)strcspn(text, "\n")).text);
}

static void start_record(records *at, const char *name)
{
    if (kl_texts_add(at->job, at->names, name, (int64_t)strcspn(name, " \t\n")) >= 0 &&
        kl_grow(at->job, &at->starts, at->count + 2, sizeof *at->starts))
        at->starts[at->count++] = at->length;
}

static void add_letters(records *at, const char *line)
{
    char *to = at->text.bytes + at->length;
    for (; *line != '\n'; line++) {
        unsigned char letter = (unsigned char)(*line >= 'a' && *line <= 'z' ? *line - 'a' + 'A' : *line);
        if ((letter >= 'A' && letter <= 'Z') || strchr("*-.?", letter)) {
            *to++ = (char)letter;
            at->letters[letter]++;
        } else if (letter != ' ' && letter != '\t' && !isdigit(letter)) {
            refuse_line(at, "a sequence cannot hold", line);
            return;
        }
    }
    at->length = to - at->text.bytes;
}

static void gather_fasta(records *at, int64_t limit)
{
    for (const char *line; *at->line && at->job->status == KL_OK;) {
        take_line(at, &line);
        line += strspn(line, " \t");
        if (*line == '>' && at->count == limit) return;
        if (*line == '>') start_record(at, line + 1);
        else if (*line == ';' || *line == '#' || *line == '\n') continue;
        else if (at->count == 0) refuse_line(at, "a line that starts with > must come before", line);
        else add_letters(at, line);
    }
}

/* Qualities may start with @ or +, so only their number tells where a record ends. */
static void take_read(records *at, const char *header)
{
    const int64_t first = at->length, first_line = at->line_number;
    const char *line = header;
    start_record(at, header + 1);
    while (*at->line && at->job->status == KL_OK && (take_line(at, &line), *line != '+'))
        add_letters(at, line);
    const bool has_plus = *line == '+';
    int64_t lacking = at->length - first;
    while (*at->line && lacking > 0) lacking -= take_line(at, &line);
    if (lacking == 0 && has_plus) return;
    at->ran_out = at->text.is_partial && !*at->line;
    if (!at->ran_out)
        kl_fail(
            at->job, KL_FILE_ERROR,
            "the read on line %ld of %s does not have a quality for each of its %ld letters. The file is %s",
            first_line, at->input->path, at->length - first, *at->line ? "damaged" : "cut short");
}

static void gather_fastq(records *at, int64_t limit)
{
    for (const char *line; *at->line && at->count < limit && at->job->status == KL_OK;) {
        if (take_line(at, &line) == 0) continue;
        if (*line == '@') take_read(at, line);
        else refuse_line(at, "a read must start with @, not", line);
    }
    at->ran_out |= at->text.is_partial && at->count < limit;
}

static int64_t count_of(const records *found, const char *letters)
{
    int64_t count = 0;
    for (; *letters; letters++) count += found->letters[(int)*letters];
    return count;
}

/* Most of a protein's letters are also codes for bases, or for doubt between bases. But DNA has few of those
 * for doubt, none of a protein's own save by mishap, and about as many pyrimidines as purines. */
static bool is_protein(const records *found)
{
    const int64_t bases = count_of(found, "ACGTUN"), own = count_of(found, "EFIJLOPQZ"),
                  others = own + count_of(found, "BDHKMRSVWY"),
                  letters = bases + others + found->letters['X'];
    const bool lacks_pyrimidines = 10 * count_of(found, "CTU") < count_of(found, "AG");
    return kl_has_extension(found->input->path, ".faa") || 2 * bases < letters ||
           (own > 0 && 10 * bases < 9 * letters) || (own > 1 && 100 * own > letters) ||
           (lacks_pyrimidines && (own > 0 || 10 * others > letters));
}

static const char *alphabet_of(const records *found)
{
    if (!found->is_fastq && is_protein(found)) return "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    return found->letters['U'] > found->letters['T'] ? "ACGU" : "ACGT";
}

static kl_value *sequences_of(records *found)
{
    kl_job *job = found->job;
    kl_value *sequences = kl_vector(job, KL_UINT8, found->length);
    if (!sequences) return NULL;
    sequences->symbols = kl_texts_new(job);
    sequences->row_names = kl_texts_retain(found->names);
    uint8_t codes[UINT8_MAX + 1];
    memset(codes, MISSING, sizeof codes);
    int64_t missing = found->length;
    const char *alphabet = alphabet_of(found);
    for (const char *letter = alphabet; *letter; letter++) {
        if (found->letters[(int)*letter] == 0) continue;
        codes[(int)*letter] = (uint8_t)kl_texts_add(job, sequences->symbols, letter, 1);
        missing -= found->letters[(int)*letter];
    }
    for (int64_t i = 0; i < found->length; i++)
        ((uint8_t *)sequences->data)[i] = codes[(uint8_t)found->text.bytes[i]];
    if (missing)
        kl_note(job, "symbols other than %s are missing: %s of them%s",
                strlen(alphabet) == 4 ? alphabet : "letters", kl_format_count(missing).text,
                strlen(alphabet) == 4 && !found->is_fastq && count_of(found, "DEFHIKLMPQRSVWY")
                    ? ". If these are proteins, end the file's name in .faa"
                    : "");
    found->starts[found->count] = found->length;
    return kl_cut_into_sequences(job, sequences,
                                 kl_vector_from(job, KL_INT64, found->count + 1, found->starts));
}

/* With `min_lines`, reads only the file's start. Returns NULL, without failing the job, if that is too
 * little. */
static kl_value *read_records(kl_job *job, const kl_input *input, bool is_fastq, int64_t limit,
                              int64_t min_lines)
{
    records found = {job, input, .is_fastq = is_fastq, .names = kl_texts_new(job)};
    if (kl_read_text(job, input, (kl_text_options){.min_lines = min_lines}, &found.text) == KL_OK) {
        kl_begin_step(job, 1);
        found.line = found.text.bytes;
        (is_fastq ? gather_fastq : gather_fasta)(&found, limit ? limit : INT64_MAX);
    }
    if (found.count == 0 && !found.ran_out)
        kl_fail(job, KL_FILE_ERROR, "%s holds no record: no line starts with %c", input->path,
                is_fastq ? '@' : '>');
    kl_value *sequences = job->status == KL_OK && !found.ran_out ? sequences_of(&found) : NULL;
    kl_free(found.starts);
    kl_texts_release(found.names);
    kl_free(found.text.bytes);
    return sequences;
}

/* A read nearly always takes four lines, so a limit needs little of a large FASTQ file. */
kl_status kl_read_fasta(kl_job *job, const kl_input *input, const kl_load_options *options, kl_value **out)
{
    const char *start = kl_skip_bom(input->head);
    const bool is_fastq = start[strspn(start, " \t\r\n")] == '@';
    kl_value *sequences = NULL;
    if (is_fastq && options->limit && options->limit < INT32_MAX)
        sequences = read_records(job, input, true, options->limit, 4 * options->limit);
    if (!sequences && job->status == KL_OK) sequences = read_records(job, input, is_fastq, options->limit, 0);
    return kl_deliver(job, sequences, out);
}
