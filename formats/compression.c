#include "formats/compression.h"

#include <unistd.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "engine/core/memory.h"

enum { PACKED_BYTES = 128 << 10 };

typedef enum { SOUND, CUT_SHORT, DAMAGED, LACKS_MEMORY } condition;

struct kl_decompressor {
    kl_job *job;
    const kl_input *input;
    int64_t offset; /* how much of the file has been taken */
    condition condition;
    gzFile gzip;
    ZSTD_DCtx *zstd;
    ZSTD_inBuffer packed;
    bool is_within_frame;
    char buffer[PACKED_BYTES];
};

/* zstd --long makes windows of up to 2 GiB, which the library takes only if asked. */
static ZSTD_DCtx *open_zstd(const kl_job *job)
{
    ZSTD_DCtx *zstd = ZSTD_createDCtx();
    if (zstd && kl_has_room(job, 0x1p31)) ZSTD_DCtx_setParameter(zstd, ZSTD_d_windowLogMax, 31);
    return zstd;
}

static gzFile open_gzip(const kl_input *input)
{
    int copy = dup(input->descriptor);
    lseek(copy, 0, SEEK_SET);
    gzFile gzip = gzdopen(copy, "rb");
    if (!gzip) close(copy);
    return gzip;
}

kl_decompressor *kl_decompressor_open(kl_job *job, const kl_input *input)
{
    kl_decompressor *from = kl_allocate(job, 1, sizeof *from);
    if (!from) return NULL;
    from->job = job;
    from->input = input;
    if (input->compression == KL_GZIP) from->gzip = open_gzip(input);
    if (input->compression == KL_ZSTD) from->zstd = open_zstd(job);
    if (input->compression && !from->gzip && !from->zstd) from->condition = LACKS_MEMORY;
    return from;
}

void kl_decompressor_close(kl_decompressor *from)
{
    if (from && from->gzip) gzclose(from->gzip);
    if (from) ZSTD_freeDCtx(from->zstd);
    kl_free(from);
}

static int64_t read_plain(kl_decompressor *from, void *to, int64_t bytes)
{
    bytes = KL_MIN(bytes, from->input->size - from->offset);
    if (!kl_peek(from->input, to, from->offset, bytes)) from->condition = CUT_SHORT;
    from->offset += bytes;
    return from->condition == SOUND ? bytes : 0;
}

static int64_t read_gzip(kl_decompressor *from, void *to, int64_t bytes)
{
    int got = gzread(from->gzip, to, (unsigned)bytes), error;
    gzerror(from->gzip, &error);
    if (error != Z_OK)
        from->condition = error == Z_BUF_ERROR ? CUT_SHORT : error == Z_MEM_ERROR ? LACKS_MEMORY : DAMAGED;
    from->offset = gzoffset(from->gzip);
    return KL_MAX(got, 0);
}

static int64_t read_zstd(kl_decompressor *from, void *to, int64_t bytes)
{
    ZSTD_outBuffer out = {to, (size_t)bytes, 0};
    while (out.pos < out.size && from->condition == SOUND) {
        if (from->packed.pos == from->packed.size)
            from->packed =
                (ZSTD_inBuffer){from->buffer, (size_t)read_plain(from, from->buffer, PACKED_BYTES), 0};
        if (from->packed.size == 0 && !from->is_within_frame) break;
        const size_t before = out.pos, left = ZSTD_decompressStream(from->zstd, &out, &from->packed);
        const ZSTD_ErrorCode error = ZSTD_getErrorCode(left);
        from->is_within_frame = left != 0;
        if (error == ZSTD_error_memory_allocation || error == ZSTD_error_frameParameter_windowTooLarge)
            from->condition = LACKS_MEMORY;
        else if (error != ZSTD_error_no_error) from->condition = DAMAGED;
        else if (left != 0 && from->packed.size == 0 && out.pos == before) from->condition = CUT_SHORT;
    }
    return (int64_t)out.pos;
}

static int64_t read_next(kl_decompressor *from, void *to, int64_t bytes)
{
    if (from->condition != SOUND) return 0;
    return (from->gzip ? read_gzip : from->zstd ? read_zstd : read_plain)(from, to, bytes);
}

int64_t kl_decompress(kl_decompressor *from, void *to, int64_t bytes)
{
    const kl_input *input = from->input;
    const int64_t got = read_next(from, to, bytes);
    if (from->condition == LACKS_MEMORY)
        kl_fail(from->job, KL_NO_MEMORY, "there is not enough memory to decompress %s", input->path);
    else if (from->condition != SOUND && !input->compression) kl_fail_to_read(from->job, input);
    else if (from->condition != SOUND)
        kl_fail(from->job, KL_FILE_ERROR, "%s is %s, but is %s. Fetch or make it again", input->path,
                input->compression == KL_GZIP ? "gzipped" : "in zstd",
                from->condition == CUT_SHORT ? "cut short" : "damaged");
    return kl_advance(from->job, (double)from->offset / (double)KL_MAX(input->size, 1)) == KL_OK ? got : 0;
}

static kl_compression compression_of(const kl_input *input)
{
    uint32_t magic = 0;
    if (input->head_length >= 4) memcpy(&magic, input->head, sizeof magic);
    if (magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START)
        return KL_ZSTD;
    return (magic & 0xffffff) == 0x088b1f ? KL_GZIP : KL_UNCOMPRESSED;
}

void kl_decompress_head(kl_job *job, kl_input *input)
{
    input->compression = compression_of(input);
    kl_decompressor *from = input->compression ? kl_decompressor_open(job, input) : NULL;
    if (!from) return;
    input->head_length = (int)read_next(from, input->head, sizeof input->head - 1);
    input->head[input->head_length] = '\0';
    kl_decompressor_close(from);
}
