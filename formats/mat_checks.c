#include "formats/mat_checks.h"

#include <libdeflate.h>
#include <matio.h>
#include <zlib.h>

#include "engine/core/memory.h"
#include "formats/reader.h"

enum { HEADER = 128, TAG = 8 };

static uint32_t word_at(const kl_input *input, int64_t offset, bool big_endian)
{
    uint32_t word = 0;
    kl_peek(input, &word, offset, sizeof word);
    return big_endian ? __builtin_bswap32(word) : word;
}

static bool has_header(const kl_input *input)
{
    return input->head_length >= HEADER &&
           (memcmp(input->head + 124, "\0\1IM", 4) == 0 || memcmp(input->head + 124, "\1\0MI", 4) == 0);
}

bool kl_looks_like_mat(const kl_input *input)
{
    return has_header(input) && !memchr(input->head, '\0', 4);
}

/* Returns the offset at which the variable at `at` ends, or -1 if none can start there. */
static double end_of_variable(const kl_input *input, int64_t at)
{
    if (has_header(input)) return (double)at + 8 + word_at(input, at + 4, input->head[126] == 'M');
    bool big = word_at(input, at, false) > 9999;
    uint32_t type = word_at(input, at, big), precision = type / 10 % 10;
    if (type / 1000 != big || type / 100 % 10 || precision > 5 || type % 10 > 2) return -1;
    double elements = (double)word_at(input, at + 4, big) * word_at(input, at + 8, big) *
                      (word_at(input, at + 12, big) ? 2 : 1);
    return (double)at + 20 + word_at(input, at + 16, big) +
           elements * (const int[]){8, 4, 4, 2, 2, 1}[precision];
}

kl_status kl_check_mat_size(kl_job *job, const kl_input *input)
{
    double end = has_header(input) ? HEADER : 0;
    while (end >= 0 && end < (double)input->size) end = end_of_variable(input, (int64_t)end);
    if (end <= 0)
        kl_fail(job, KL_FILE_ERROR,
                "%s is not a MAT file that MATLAB 4 to 7.3 would write. From Octave, save it with -v7",
                input->path);
    if (end > (double)input->size)
        kl_fail(job, KL_FILE_ERROR,
                "%s is cut short: it should have %s bytes or more, and it has %s. Fetch or save it again",
                input->path, kl_format_large_count(end).text, kl_format_count(input->size).text);
    return job->status;
}

/* Whether libdeflate, which is some times quicker than zlib but needs room for all of it, finds the stream
 * whole. */
static bool is_whole_at_once(kl_job *job, const kl_input *input, int64_t at, int64_t packed, int64_t size)
{
    char *buffer = kl_has_room(job, (double)(packed + size)) ? kl_allocate(job, packed + size, 1) : NULL;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool is_whole = buffer && inflater && kl_read_at(job, input, buffer, at, packed) == KL_OK &&
                    libdeflate_zlib_decompress(inflater, buffer, (size_t)packed, buffer + packed,
                                               (size_t)size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    kl_free(buffer);
    return is_whole;
}

/* A compressed variable is a zlib stream, which starts with a tag that gives its size. Some versions of
 * MATLAB leave out the stream's end and checksum, and then only the size can be checked. */
static bool is_whole(kl_job *job, const kl_input *input, int64_t start, int64_t end)
{
    enum { MAX_RATIO = 1032 }; /* of deflate */
    Bytef packed[1 << 15], unpacked[1 << 15];
    z_stream stream = {0};
    int outcome = inflateInit(&stream);
    int64_t size = 0;
    for (int64_t at = start; outcome == Z_OK && kl_check(job) == KL_OK;) {
        if (stream.avail_in == 0) {
            stream.next_in = packed;
            stream.avail_in = (uInt)KL_MIN((int64_t)sizeof packed, end - at);
            if (!kl_peek(input, packed, at, stream.avail_in)) kl_fail_to_read(job, input);
            at += stream.avail_in;
        }
        stream.next_out = unpacked;
        stream.avail_out = sizeof unpacked;
        outcome = inflate(&stream, Z_NO_FLUSH);
        if (size || stream.total_out < TAG) continue;
        uint32_t length;
        memcpy(&length, unpacked + 4, sizeof length);
        size = TAG + (int64_t)(input->head[126] == 'M' ? __builtin_bswap32(length) : length);
        if (outcome == Z_OK && size / MAX_RATIO < end - start &&
            is_whole_at_once(job, input, start, end - start, size))
            outcome = Z_STREAM_END;
    }
    if (outcome == Z_MEM_ERROR) kl_fail(job, KL_NO_MEMORY, "not enough memory");
    inflateEnd(&stream);
    return outcome == Z_STREAM_END || (outcome == Z_BUF_ERROR && (int64_t)stream.total_out == size);
}

kl_status kl_check_mat_variables(kl_job *job, const kl_input *input, int64_t first, int64_t end)
{
    int64_t at = HEADER;
    for (int64_t i = 0; has_header(input) && i < end && at < input->size && job->status == KL_OK; i++) {
        const int64_t next = (int64_t)end_of_variable(input, at);
        if (i >= first && word_at(input, at, input->head[126] == 'M') == MAT_T_COMPRESSED &&
            !is_whole(job, input, at + TAG, next))
            kl_fail(job, KL_FILE_ERROR,
                    "%s is damaged: the variable at byte %s fails its checksum. Fetch or save it again",
                    input->path, kl_format_count(at).text);
        at = next;
    }
    return job->status;
}
