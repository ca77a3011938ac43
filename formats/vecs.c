/* The .fvecs, .ivecs and .bvecs files of nearest-neighbour benchmarks. Each row is its length, as an int32,
 * and then its elements, all little-endian. */
#include "formats/reader.h"
#include "formats/stream.h"

enum { LENGTH_BYTES = sizeof(int32_t) };

static void read_rows(kl_job *job, const kl_input *input, const kl_layout *layout, int64_t first,
                      int64_t rows, char *to)
{
    const int64_t row_bytes = layout->shape[1] * layout->encoding.size, stride = LENGTH_BYTES + row_bytes,
                  band = KL_MIN(rows, KL_MAX(1, kl_host_scratch(job) / stride));
    char *stored = kl_allocate(job, band, stride);
    for (int64_t row = 0; row < rows && job->status == KL_OK; row++) {
        if (row % band == 0 && kl_advance(job, (double)row / (double)rows) == KL_OK &&
            !kl_peek(input, stored, (first + row) * stride, KL_MIN(band, rows - row) * stride))
            kl_fail_to_read(job, input);
        int32_t length;
        memcpy(&length, stored + row % band * stride, LENGTH_BYTES);
        memcpy(to + row * row_bytes, stored + row % band * stride + LENGTH_BYTES, (size_t)row_bytes);
        if (length != layout->shape[1])
            kl_fail(job, KL_FILE_ERROR,
                    "row %ld of %s declares %d elements, and the first has %ld. It is damaged, or does not "
                    "hold %s",
                    first + row, input->path, length, layout->shape[1],
                    kl_dtype_names[layout->encoding.dtype]);
    }
    kl_free(stored);
}

static void read_streamed_rows(kl_job *job, kl_lazy_file *own, int64_t first, int64_t rows, void *to)
{
    const kl_outer_step outer = kl_begin_inner_step(job);
    read_rows(job, &own->input, &own->layout, first, rows, to);
    kl_end_inner_step(job, outer);
}

static kl_status read_layout(kl_job *job, const kl_input *input, kl_dtype dtype, kl_layout *layout)
{
    int32_t length = 0;
    kl_peek(input, &length, 0, LENGTH_BYTES);
    const int64_t stride = LENGTH_BYTES + KL_MAX(length, 0) * kl_dtype_size(dtype);
    *layout = (kl_layout){kl_native(dtype), 2, {input->size / stride, length}, .offset = -1};
    if (length <= 0 || input->size % stride != 0)
        kl_fail(job, KL_FILE_ERROR,
                "%s is cut short, or is no vecs file of %s: its first row declares %d elements, and its %s "
                "bytes are no whole "
                "number of such rows",
                input->path, kl_dtype_names[dtype], length, kl_format_count(input->size).text);
    return job->status;
}

static kl_status read_vecs(kl_job *job, const kl_input *input, kl_dtype dtype, int64_t limit, kl_value **out)
{
    kl_layout layout;
    if (read_layout(job, input, dtype, &layout) != KL_OK) return job->status;
    if (kl_should_stream(job, input, &layout, limit)) {
        kl_lazy_file *stream = kl_allocate(job, 1, sizeof *stream);
        if (stream) *stream = (kl_lazy_file){.layout = layout, read_streamed_rows};
        return kl_deliver(job, kl_streamed(job, stream, input, limit, 1), out);
    }
    kl_value *matrix = kl_first_rows(job, layout.encoding.dtype, 2, layout.shape, limit);
    if (matrix) read_rows(job, input, &layout, 0, kl_rows(matrix), matrix->data);
    return kl_deliver(job, matrix, out);
}

kl_status kl_read_fvecs(kl_job *job, const kl_input *input, const kl_load_options *options, kl_value **out)
{
    return read_vecs(job, input, KL_FLOAT32, options->limit, out);
}

kl_status kl_read_ivecs(kl_job *job, const kl_input *input, const kl_load_options *options, kl_value **out)
{
    return read_vecs(job, input, KL_INT32, options->limit, out);
}

kl_status kl_read_bvecs(kl_job *job, const kl_input *input, const kl_load_options *options, kl_value **out)
{
    return read_vecs(job, input, KL_UINT8, options->limit, out);
}
