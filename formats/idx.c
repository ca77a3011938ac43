/* IDX, the format of MNIST: two zero bytes, a type, the number of dimensions, their sizes, and the elements,
 * all big-endian. */
#include <endian.h>

#include "formats/binary.h"
#include "formats/reader.h"

static bool parse_header(const kl_input *input, kl_layout *layout)
{
    static const char codes[] = {0x08, 0x09, 0x0b, 0x0c, 0x0d, 0x0e};
    static const kl_dtype dtypes[] = {KL_UINT8, KL_INT8, KL_INT16, KL_INT32, KL_FLOAT32, KL_FLOAT64};
    const char *head = input->head, *code = memchr(codes, head[2], sizeof codes);
    const int ndim = (unsigned char)head[3];
    if (head[0] || head[1] || !code || ndim < 1 || ndim > KL_MAX_DIMENSIONS ||
        input->head_length < 4 + 4 * ndim)
        return false;
    *layout = (kl_layout){kl_native(dtypes[code - codes]), ndim, .offset = 4};
    layout->encoding.big_endian = true;
    for (int i = 0; i < ndim; i++, layout->offset += 4) {
        uint32_t size;
        memcpy(&size, head + layout->offset, sizeof size);
        layout->shape[i] = be32toh(size);
    }
    return true;
}

static double file_bytes(const kl_layout *layout)
{
    return (double)layout->offset + kl_stored_bytes(layout);
}

/* Raw binary may start in the same way, so a file named as raw must also have the right size. */
bool kl_looks_like_idx(const kl_input *input)
{
    kl_layout layout;
    return parse_header(input, &layout) &&
           (kl_format_named_by(input->path) != KL_RAW || file_bytes(&layout) == (double)input->size);
}

kl_status kl_read_idx(kl_job *job, const kl_input *input, const kl_load_options *options, kl_value **out)
{
    kl_layout layout;
    if (!parse_header(input, &layout))
        return kl_fail(job, KL_FILE_ERROR,
                       "%s does not start as an IDX file does. Is it cut short, or another format?",
                       input->path);
    if (file_bytes(&layout) != (double)input->size)
        return kl_fail(
            job, KL_FILE_ERROR,
            "%s is %s: with its %s array, this IDX file should have %s bytes, and it has %s. Fetch it again",
            input->path, file_bytes(&layout) > (double)input->size ? "cut short" : "damaged",
            kl_format_shape(layout.ndim, layout.shape).text, kl_format_large_count(file_bytes(&layout)).text,
            kl_format_count(input->size).text);
    return kl_deliver(job, kl_read_binary(job, input, &layout, options->limit), out);
}
