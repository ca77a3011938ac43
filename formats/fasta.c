/* FASTA: records that each start with a `>` line. Case does not matter, and in DNA anything but A, C, G and T
 * is missing. */
#include <ctype.h>

#include "engine/core/memory.h"
#include "engine/core/small_string.h"
#include "formats/reader.h"

enum { MISSING = UINT8_MAX };

typedef struct {
    int64_t length;         /* of the symbols, which are squeezed to the start of the text */
    int64_t *starts, count; /* of the records */
    kl_texts *names;
    int64_t letters[UINT8_MAX + 1];
} records;

static void start_record(kl_job *job, records *found, const char *name, int64_t length)
{
    if (kl_texts_add(job, found->names, name, length) >= 0 &&
        kl_grow(job, &found->starts, found->count + 2, sizeof *found->starts))
        found->starts[found->count++] = found->length;
}

static kl_status gather(kl_job *job, const kl_input *input, kl_text_file *text, int64_t limit, records *found)
{
    int64_t number = 1;
    for (char *line = text->bytes, *end; *line && job->status == KL_OK; line = end + 1, number++) {
        end = strchr(line, '\n');
        line += strspn(line, " \t");
        if (number % 65536 == 0) kl_advance(job, (double)(line - text->bytes) / (double)text->length);
        if (*line == '>' && limit && found->count == limit) break;
        if (*line == '>') start_record(job, found, line + 1, (int64_t)strcspn(line + 1, " \t\n"));
        if (*line == '>' || *line == ';' || *line == '#') continue;
        for (const char *at = line; at < end; at++) {
            unsigned char letter = (unsigned char)(*at >= 'a' && *at <= 'z' ? *at - 'a' + 'A' : *at);
            if (letter == ' ' || letter == '\t' || isdigit(letter)) continue;
            if (found->count == 0 || !((letter >= 'A' && letter <= 'Z') || strchr("*-.?", letter)))
                return kl_fail(
                    job, KL_FILE_ERROR, "line %ld of %s is not FASTA: %s \"%s\"", number, input->path,
                    found->count ? "a sequence cannot hold" : "a line that starts with > must come before",
                    kl_excerpt(at, end - at).text);
            text->bytes[found->length++] = (char)letter;
            found->letters[letter]++;
        }
    }
    if (found->count == 0)
        kl_fail(job, KL_FILE_ERROR, "%s holds no FASTA record: no line starts with >", input->path);
    return job->status;
}

/* Chooses the alphabet: nucleotides if nearly all letters are, or if most are and none is one that only
 * proteins use. */
static const char *alphabet_of(const records *found)
{
    int64_t bases = 0, protein_only = 0, letters = 0;
    for (int letter = 'A'; letter <= 'Z'; letter++) {
        letters += found->letters[letter];
        if (strchr("ACGTUN", letter)) bases += found->letters[letter];
        if (strchr("EFIJLOPQZ", letter)) protein_only += found->letters[letter];
    }
    if (10 * bases < 9 * letters && (protein_only > 0 || 2 * bases < letters))
        return "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    return found->letters['U'] > found->letters['T'] ? "ACGU" : "ACGT";
}

static kl_value *sequences_of(kl_job *job, const kl_text_file *text, records *found)
{
    kl_value *sequences = kl_vector(job, KL_UINT8, found->length);
    if (!sequences) return NULL;
    sequences->kind = KL_SEQUENCES;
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
        ((uint8_t *)sequences->data)[i] = codes[(uint8_t)text->bytes[i]];
    if (missing)
        kl_note(job, "symbols other than %s are missing: %s of them",
                strlen(alphabet) == 4 ? alphabet : "letters", kl_format_count(missing).text);
    found->starts[found->count] = found->length;
    kl_add_field(job, sequences, "starts", kl_vector_from(job, KL_INT64, found->count + 1, found->starts), 0);
    return sequences;
}

kl_status kl_read_fasta(kl_job *job, const kl_input *input, const kl_load_options *options, kl_value **out)
{
    kl_text_file text;
    records found = {.names = kl_texts_new(job)};
    kl_value *sequences = NULL;
    if (kl_read_text(job, input, (kl_text_options){0}, &text) == KL_OK) {
        kl_begin_step(job, 1);
        if (gather(job, input, &text, options->limit, &found) == KL_OK)
            sequences = sequences_of(job, &text, &found);
    }
    kl_free(found.starts);
    kl_texts_release(found.names);
    kl_free(text.bytes);
    return kl_deliver(job, sequences, out);
}
