/* A file opened for reading at any offset. A pipe is first copied into memory. */
#pragma once

#include "engine/core/job.h"
#include "engine/core/small_string.h"

typedef enum { KL_UNCOMPRESSED, KL_GZIP, KL_ZSTD } kl_compression;

typedef struct {
    const char *path;
    int descriptor;
    const char *memory; /* if set, the bytes are here and there is no file */
    int64_t size;
    kl_compression compression;
    bool copied, is_folder;
    bool may_stream; /* an array too large for memory may stay in the file */
    char head[4097]; /* the file's start, decompressed, and a NUL */
    int head_length;
    bool is_sheet; /* a worksheet spelled as CSV: a line is a row, whatever line ends its quoted cells hold */
} kl_input;

/* Close the input whatever this returns. */
kl_status kl_input_open(kl_job *job, const char *path, kl_input *input);

/* Replaces a compressed input with its bytes in memory, for a reader that seeks. */
kl_status kl_input_decompress(kl_job *job, kl_input *input);

void kl_input_close(kl_input *input);

/* Makes an input that borrows `memory`, and needs no closing. */
void kl_input_in_memory(const char *path, const char *memory, int64_t size, kl_input *input);

/* Returns a path to the open file, or to the pipe's copy, for a library that takes only paths. */
kl_small_string kl_name_to_reopen(const kl_input *input);

/* Fails the job with a read error. Call it when kl_peek has returned false. */
kl_status kl_fail_to_read(kl_job *job, const kl_input *input);

/* Reads on the calling thread, which may be any. Returns false if the bytes could not all be read. */
bool kl_peek(const kl_input *input, void *to, int64_t offset, int64_t bytes);

/* Reads on all the job's threads. */
kl_status kl_read_at(kl_job *job, const kl_input *input, void *to, int64_t offset, int64_t bytes);

/* A whole text file as UTF-8, with no byte-order mark, each line ended by LF, and a NUL after the last. It
 * may be compressed; in UTF-8, UTF-16 with its mark, or else Windows-1252; with LF, CRLF or CR. */
typedef struct {
    char *bytes; /* for kl_free */
    int64_t length;
    bool is_partial; /* the file may go on */
    bool is_sheet;   /* as its input is */
} kl_text_file;

enum { KL_LONGEST_LINE = 64 << 20 };

typedef struct {
    int64_t min_lines;    /* if set, reading may stop after this many lines */
    bool has_short_lines; /* a line over KL_LONGEST_LINE bytes is refused before the file is read */
    bool keeps_bytes;     /* what is not UTF-8 is left as it is */
} kl_text_options;

/* Free `text->bytes` whatever these two return. */
kl_status kl_read_text(kl_job *job, const kl_input *input, kl_text_options options, kl_text_file *text);
kl_status kl_read_text_at(kl_job *job, const char *path, kl_text_file *text);

/* Reads a file's bytes unchanged, but decompressed, and adds a NUL. If `min_bytes` is set, reading may stop
 * after that many. */
kl_status kl_read_bytes(kl_job *job, const kl_input *input, double min_bytes, kl_text_file *text);

/* Skips UTF-8's byte-order mark, if the text starts with one. */
static inline const char *kl_skip_bom(const char *text)
{
    return strncmp(text, "\xef\xbb\xbf", 3) == 0 ? text + 3 : text;
}

/* Returns the number, from 1, of the line that holds `at`. */
int64_t kl_line_of(const kl_text_file *text, const char *at);

/* Returns what follows the first `count` lines. */
const char *kl_after_lines(const kl_text_file *text, int64_t count);
