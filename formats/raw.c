/* Raw binary: elements and nothing else, so the user must say what they are. */
#include "engine/core/operand.h"
#include "engine/core/small_string.h"
#include "formats/binary.h"
#include "formats/reader.h"

static kl_status ask_for_type(kl_job *job, const kl_input *input, int64_t bytes)
{
    kl_dtype guess = bytes % 4 == 0 ? KL_INT32 : bytes % 2 == 0 ? KL_INT16 : KL_UINT8;
    return kl_fail(
        job, KL_INVALID,
        "%s has no header, so its type is unknown. Its %s bytes could be %s %s values: load %s dtype=%s",
        input->path, kl_format_count(bytes).text, kl_format_count(bytes / kl_dtype_size(guess)).text,
        kl_dtype_names[guess], input->path, kl_dtype_names[guess]);
}

/* Infers a dimension of -1, and checks that the shape accounts for every byte. */
static kl_status fit_shape(kl_job *job, const kl_input *input, kl_raw_options *layout)
{
    int64_t bytes = input->size - layout->offset, *free_dimension = NULL;
    double known = (double)kl_dtype_size(layout->dtype);
    for (int i = 0; i < layout->ndim; i++) {
        if (layout->shape[i] < 0) free_dimension = &layout->shape[i];
        else known *= (double)layout->shape[i];
    }
    const char *type = kl_dtype_names[layout->dtype], *after = layout->offset ? " after the offset" : "";
    kl_small_string shape = kl_format_shape(layout->ndim, layout->shape),
                    needed = kl_format_large_count(known);
    if (!free_dimension && known != (double)bytes)
        return kl_fail(job, KL_INVALID,
                       "shape=%s of %s takes %s bytes, but %s has %s%s. Check dtype= and shape=, one side of "
                       "which may be -1",
                       shape.text, type, needed.text, input->path, kl_format_count(bytes).text, after);
    if (free_dimension && (known == 0 || fmod((double)bytes, known) != 0))
        return kl_fail(job, KL_INVALID,
                       "%s has %s bytes%s, which is no multiple of the %s that one %s of %s takes. It may be "
                       "cut short; else check dtype=, shape= and offset=",
                       input->path, kl_format_count(bytes).text, after, needed.text,
                       layout->ndim > 1 ? "slice" : "value", type);
    if (free_dimension) *free_dimension = (int64_t)((double)bytes / known);
    return KL_OK;
}

kl_status kl_read_raw(kl_job *job, const kl_input *input, const kl_load_options *options, kl_value **out)
{
    kl_raw_options layout = options->raw;
    if (layout.offset > input->size)
        return kl_fail(job, KL_INVALID, "offset=%ld is past the end of %s, which has %s bytes", layout.offset,
                       input->path, kl_format_count(input->size).text);
    if (!layout.has_dtype) return ask_for_type(job, input, input->size - layout.offset);
    if (layout.ndim == 0) layout.shape[layout.ndim++] = -1;
    if (fit_shape(job, input, &layout) != KL_OK) return job->status;
    kl_layout stored = {kl_native(layout.dtype), layout.ndim, .offset = layout.offset,
                        .column_major = layout.column_major};
    stored.encoding.big_endian = layout.big_endian;
    memcpy(stored.shape, layout.shape, sizeof stored.shape);
    return kl_deliver(job, kl_read_binary(job, input, &stored, options->limit), out);
}

kl_status kl_write_raw(kl_job *job, kl_value *value, const kl_output *output, kl_save_options options)
{
    (void)options;
    const kl_value *array = kl_as_numbers(job, value);
    if (!array) return job->status;
    kl_note(job, "a raw file has no header. Load it with dtype=%s%s%s", kl_dtype_names[array->dtype],
            array->ndim > 1 ? " shape=" : "",
            array->ndim > 1 ? kl_format_shape(array->ndim, array->shape).text : "");
    return kl_write_elements(job, output->file, array);
}
