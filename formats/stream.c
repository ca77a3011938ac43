#include "formats/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

static int64_t rows_of(const kl_layout *layout, int64_t limit)
{
    return limit ? KL_MIN(layout->shape[0], limit) : layout->shape[0];
}

static double bytes_of(const kl_layout *layout, int64_t limit)
{
    double bytes =
        (double)rows_of(layout, limit) * (double)kl_dtype_size(kl_decoded_dtype(&layout->encoding));
    for (int i = 1; i < layout->ndim; i++) bytes *= (double)layout->shape[i];
    return bytes;
}

/* No real data compresses by `max_compression_ratio`. A file that claims to only declares its data, so it is
 * not streamed, and is refused for its size. */
bool kl_should_stream(const kl_job *job, const kl_input *input, const kl_layout *layout, int64_t limit)
{
    const double max_compression_ratio = 2000, bytes = bytes_of(layout, limit);
    return input->may_stream && layout->ndim > 0 && bytes > 0 &&
           bytes < max_compression_ratio * (double)input->size && kl_wants_lazy(job, bytes);
}

static bool has_changed(const kl_lazy_file *stream)
{
    struct stat now;
    return fstat(stream->input.descriptor, &now) != 0 || now.st_size != stream->input.size ||
           now.st_mtim.tv_sec != stream->modified.tv_sec || now.st_mtim.tv_nsec != stream->modified.tv_nsec;
}

/* A write updates the file's mtime before its bytes, so checking again after the read misses no change. */
static kl_status read_stream(kl_job *job, kl_lazy *lazy, int64_t first, int64_t count, void *to)
{
    kl_lazy_file *stream = (kl_lazy_file *)lazy;
    double start = kl_now_ms();
    if (!has_changed(stream)) stream->read_rows(job, stream, first / lazy->unit, count / lazy->unit, to);
    if (has_changed(stream)) {
        job->status = KL_OK; /* this error replaces any from the reader */
        return kl_fail(
            job, KL_FILE_ERROR,
            "%s has changed since it was loaded, and is read from the disk by blocks. Load it again",
            stream->input.path);
    }
    kl_timeline_record(&job->timeline, (kl_span){KL_READ, "read", start, kl_now_ms() - start,
                                                 count * stream->layout.encoding.size, false});
    return job->status;
}

static void close_stream(kl_lazy *lazy)
{
    kl_lazy_file *stream = (kl_lazy_file *)lazy;
    if (stream->close) stream->close(stream);
    kl_input_close(&stream->input);
    free((char *)stream->input.path);
}

kl_value *kl_streamed(kl_job *job, kl_lazy_file *stream, const kl_input *input, int64_t limit,
                      int64_t band_rows)
{
    if (!stream) return NULL;
    kl_layout *layout = &stream->layout, whole = *layout;
    whole.shape[0] = rows_of(layout, limit);
    int64_t columns = kl_layout_columns(layout);

    /* Contiguous row-major data can be read from any element, however long its rows are. */
    bool is_flat = layout->offset >= 0 && !layout->column_major;
    if (is_flat) *layout = (kl_layout){whole.encoding, 1, {whole.shape[0] * columns}, whole.offset, false};
    stream->lazy =
        (kl_lazy){read_stream, close_stream, is_flat ? 1 : columns, .granule = band_rows * columns};
    stream->input =
        (kl_input){strdup(input->path), fcntl(input->descriptor, F_DUPFD_CLOEXEC, 0), .size = input->size};
    struct stat status = {0};
    if (!stream->input.path || fstat(stream->input.descriptor, &status) != 0)
        kl_fail(job, KL_FILE_ERROR, "cannot keep %s open: %s", input->path, strerror(errno));
    stream->modified = status.st_mtim;

    kl_value *array = kl_hold_own_part(
        job, kl_lazy_array(job, &stream->lazy, kl_decoded_dtype(&whole.encoding), whole.ndim, whole.shape));
    if (array && !array->lazy->held)
        kl_note(job,
                "its %s would not fit in memory, so it stays in %s and is read by blocks. Leave that file as "
                "it is",
                kl_format_size(bytes_of(&whole, 0)).text, input->path);
    return array;
}
