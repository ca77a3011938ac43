/* Turns a text file, however it was saved, into the one form that the readers take. */
#include <iconv.h>
#include <utf8proc.h>

#include "engine/core/memory.h"
#include "engine/core/parallel.h"
#include "formats/compression.h"
#include "formats/input.h"

enum { SPARE = 2 + 8 }; /* for a last line end and the NUL, and for kl_read_padded_number */

/* Adds a piece of the file to the current line's length, `*open_line`, and fails the job past the limit.
 * Returns false if a line ends in the piece. */
static bool track_line_length(kl_job *job, const kl_input *input, const char *piece, int64_t length,
                              int64_t *open_line)
{
    bool goes_on = !memchr(piece, '\n', (size_t)length) && !memchr(piece, '\r', (size_t)length);
    *open_line = goes_on ? *open_line + length : 0;
    if (*open_line > KL_LONGEST_LINE)
        kl_fail(job, KL_FILE_ERROR,
                "%s has a line of over %s, which is the limit. Write a row a line; or if it is binary, add "
                "format=raw dtype=TYPE",
                input->path, kl_format_size(KL_LONGEST_LINE).text);
    return goes_on;
}

/* Refuses an overlong line before the file is read. It seeks a line end every KL_LONGEST_LINE / 8 bytes,
 * which in an ordinary file reads next to nothing. */
static void probe_lines(kl_job *job, const kl_input *input)
{
    char piece[1 << 16];
    for (int64_t at = 0, open_line = 0; job->status == KL_OK && kl_peek(input, piece, at, sizeof piece);)
        at += track_line_length(job, input, piece, sizeof piece, &open_line) ? (int64_t)sizeof piece
                                                                             : KL_LONGEST_LINE / 8;
}

/* Reads until it has `bytes` bytes or `options.min_lines` lines, or to the end. */
static void read_decompressed(kl_job *job, const kl_input *input, double bytes, kl_text_options options,
                              kl_text_file *text)
{
    int64_t lines = options.min_lines ? options.min_lines : INT64_MAX, open_line = 0;
    enum { PIECE = 1 << 20 };
    kl_decompressor *file = kl_decompressor_open(job, input);
    int64_t got = PIECE;
    while (file && got == PIECE && (double)text->length < bytes && lines >= 0 &&
           kl_grow(job, &text->bytes, text->length + PIECE + SPARE, 1)) {
        got = kl_decompress(file, text->bytes + text->length, PIECE);
        for (int i = 0; lines < INT64_MAX && i < got; i++) lines -= text->bytes[text->length + i] == '\n';
        if (options.has_short_lines && got > 0)
            track_line_length(job, input, text->bytes + text->length, got, &open_line);
        text->length += got;
    }
    text->is_partial = got == PIECE;
    while (text->is_partial && lines < 0 && text->bytes[text->length - 1] != '\n')
        text->bytes[--text->length] = '\0';
    kl_decompressor_close(file);
}

typedef struct {
    const kl_text_file *text;
    atomic_bool is_unusual;
} plainness_check;

static void check_plainness(void *state, int64_t first, int64_t end)
{
    plainness_check *check = state;
    const signed char *bytes = (const signed char *)check->text->bytes;
    uint8_t is_unusual = 0;
    if (check->is_unusual) return;
    for (int64_t i = first; i < end; i++) is_unusual |= (bytes[i] <= 0) | (bytes[i] == '\r');
    if (is_unusual) check->is_unusual = true;
}

/* Whether the text is ASCII with no CR or NUL, as most large files are. One pass on all threads then saves
 * three on one. */
static bool is_plain(kl_job *job, const kl_text_file *text)
{
    plainness_check check = {text, false};
    kl_begin_step(job, 0);
    kl_in_parallel(job, text->length, 1, check_plainness, &check);
    return !check.is_unusual;
}

/* Returns the first byte that is not UTF-8, or NULL. */
static const char *first_invalid_byte(const kl_text_file *text)
{
    const utf8proc_uint8_t *bytes = (const utf8proc_uint8_t *)text->bytes;
    for (int64_t at = 0; at < text->length;) {
        uint64_t eight = UINT64_MAX;
        if (at + 8 <= text->length) memcpy(&eight, bytes + at, 8);
        utf8proc_int32_t character;
        int64_t length = eight & UINT64_C(0x8080808080808080)
                             ? utf8proc_iterate(bytes + at, text->length - at, &character)
                             : 8;
        if (length < 0) return text->bytes + at;
        at += length;
    }
    return NULL;
}

/* Converts the text to UTF-8. What the encoding leaves undefined becomes the replacement character. */
static void recode(kl_job *job, const kl_input *input, kl_text_file *text, const char *encoding, size_t unit)
{
    size_t in_left = (size_t)text->length, out_left = 3 * in_left;
    char *recoded = kl_allocate(job, (int64_t)out_left + SPARE, 1), *in = text->bytes, *out = recoded;
    if (!recoded) return;
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1) {
        kl_fail(job, KL_FILE_ERROR, "%s is in %s, which this system cannot convert. Save it as UTF-8",
                input->path, encoding);
    } else {
        while (iconv(converter, &in, &in_left, &out, &out_left) == (size_t)-1 && in_left >= unit) {
            out = mempcpy(out, "\xef\xbf\xbd", 3);
            out_left -= 3;
            in += unit;
            in_left -= unit;
        }
        iconv_close(converter);
    }
    kl_free(text->bytes);
    *text = (kl_text_file){recoded, out - recoded, .is_partial = text->is_partial};
}

/* Drops the byte-order mark, and makes each line end LF. */
static void normalise_lines(kl_text_file *text)
{
    char *bytes = text->bytes;
    int64_t from = kl_skip_bom(bytes) - bytes, to = 0, end = text->length;
    while (from < end) {
        const char *carriage = memchr(bytes + from, '\r', (size_t)(end - from));
        int64_t length = (carriage ? carriage - bytes : end) - from;
        if (to != from) memmove(bytes + to, bytes + from, (size_t)length);
        to += length;
        from += length;
        if (!carriage) break;
        from += from + 1 < end && bytes[from + 1] == '\n' ? 2 : 1;
        bytes[to++] = '\n';
    }
    text->length = to;
}

static void normalise(kl_job *job, const kl_input *input, kl_text_options options, kl_text_file *text)
{
    if (text->length >= 2 && memcmp(text->bytes, "\xff\xfe", 2) == 0) recode(job, input, text, "UTF-16LE", 2);
    else if (text->length >= 2 && memcmp(text->bytes, "\xfe\xff", 2) == 0)
        recode(job, input, text, "UTF-16BE", 2);
    if (job->status != KL_OK) return;
    normalise_lines(text);
    const char *nul = memchr(text->bytes, '\0', (size_t)text->length),
               *invalid = nul || options.keeps_bytes ? NULL : first_invalid_byte(text);
    if (nul)
        kl_fail(job, KL_FILE_ERROR,
                "line %ld of %s holds a NUL byte, so it is not text that can be read. If it is UTF-16 or "
                "UTF-32, save it as UTF-8%s",
                kl_line_of(text, nul), input->path,
                options.has_short_lines ? "; if binary, add format=raw dtype=TYPE" : "");
    if (!invalid) return;
    kl_note(job,
            "line %ld of %s is not UTF-8, so the whole file is read as Windows-1252. If letters look wrong, "
            "mend that line, or save the file as UTF-8",
            kl_line_of(text, invalid), input->path);
    recode(job, input, text, "WINDOWS-1252", 1);
}

static void end_last_line(kl_text_file *text)
{
    char *bytes = text->bytes;
    if (text->length > 0 && bytes[text->length - 1] == '\x1a') text->length--; /* DOS's end of file */
    if (text->length > 0 && bytes[text->length - 1] != '\n') bytes[text->length++] = '\n';
    bytes[text->length] = '\0';
}

static kl_status read_prefix(kl_job *job, const kl_input *input, double bytes, kl_text_options options,
                             kl_text_file *text)
{
    *text = (kl_text_file){0};
    kl_begin_step(job, 0.2);
    if (input->is_folder) kl_fail(job, KL_FILE_ERROR, "%s is a folder. Name a file in it", input->path);
    if (options.has_short_lines && !input->compression && !options.min_lines) probe_lines(job, input);
    if (job->status != KL_OK) return job->status;
    if (input->compression || bytes > 0 || options.min_lines) {
        read_decompressed(job, input, bytes > 0 ? bytes : (double)INFINITY, options, text);
    } else {
        if (!kl_fits_in_memory(job, (double)input->size, input->path)) return job->status;
        *text = (kl_text_file){kl_allocate(job, input->size + SPARE, 1), .length = input->size};
        if (text->bytes) kl_read_at(job, input, text->bytes, 0, input->size);
    }
    return job->status;
}

kl_status kl_read_bytes(kl_job *job, const kl_input *input, double min_bytes, kl_text_file *text)
{
    return read_prefix(job, input, min_bytes, (kl_text_options){0}, text);
}

kl_status kl_read_text(kl_job *job, const kl_input *input, kl_text_options options, kl_text_file *text)
{
    if (memchr(input->head, '\0', (size_t)input->head_length)) options.min_lines = 0; /* UTF-16 */
    if (read_prefix(job, input, 0, options, text) != KL_OK) return job->status;
    if (!is_plain(job, text)) normalise(job, input, options, text);
    if (job->status == KL_OK) end_last_line(text);
    text->is_sheet = input->is_sheet;
    return job->status;
}

kl_status kl_read_text_at(kl_job *job, const char *path, kl_text_file *text)
{
    kl_input input;
    *text = (kl_text_file){0};
    if (kl_input_open(job, path, &input) == KL_OK) kl_read_text(job, &input, (kl_text_options){0}, text);
    kl_input_close(&input);
    return job->status;
}

/* Whether a byte ends a line. `is_in_cell` carries the state of a sheet's quotes from one byte to the next.
 */
static bool ends_line(const kl_text_file *text, char byte, bool *is_in_cell)
{
    *is_in_cell ^= text->is_sheet && byte == '"';
    return byte == '\n' && !*is_in_cell;
}

int64_t kl_line_of(const kl_text_file *text, const char *at)
{
    int64_t line = 1;
    bool is_in_cell = false;
    for (const char *byte = text->bytes; byte < at; byte++) line += ends_line(text, *byte, &is_in_cell);
    return line;
}

const char *kl_after_lines(const kl_text_file *text, int64_t count)
{
    const char *at = text->bytes;
    for (bool is_in_cell = false; count > 0 && *at; at++) count -= ends_line(text, *at, &is_in_cell);
    return at;
}
