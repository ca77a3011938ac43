#include "engine/data/arithmetic.h"

#include "engine/core/operand.h"
#include "engine/core/small_string.h"
#include "engine/core/source.h"
#include "engine/core/wording.h"

static kl_dtype result_type(kl_operation operation, const kl_value *a, const kl_value *b)
{
    kl_dtype dtype = a->dtype;
    if (b->ndim > 0) dtype = kl_promote(dtype, b->dtype);
    else if (kl_is_float(b->dtype) && !kl_is_float(dtype)) dtype = KL_FLOAT64;
    return operation == KL_DIVIDE && !kl_is_float(dtype) ? KL_FLOAT64 : dtype;
}

static kl_status check_shapes(kl_job *job, const kl_value *a, const kl_value *b)
{
    bool same = a->ndim == b->ndim && memcmp(a->shape, b->shape, (size_t)a->ndim * sizeof *a->shape) == 0;
    if (b->ndim == 0 || same || (kl_is_vector(a) && kl_is_vector(b) && kl_elements(a) == kl_elements(b)))
        return KL_OK;
    return kl_fail(
        job, KL_INVALID,
        "the shapes differ: %s and %s. The second must be an array of the first's shape, or a number",
        kl_format_shape(a->ndim, a->shape).text, kl_format_shape(b->ndim, b->shape).text);
}

static kl_mirror scalar_as(kl_arena *arena, const kl_value *number, kl_dtype dtype)
{
    kl_mirror scalar = kl_mirror_alloc(arena, 1, 8);
    if (arena->job->status != KL_OK) return scalar;
    kl_convert(scalar.host, dtype, number->data, number->dtype, 0);
    if (!kl_is_float(dtype) && kl_read_real(scalar.host, dtype, 0) != kl_real_at(number, 0))
        kl_fail(arena->job, KL_INVALID,
                "%s would overflow the array's type, %s. Write it with a decimal point to get float64",
                kl_format_real(kl_real_at(number, 0)).text, kl_dtype_names[dtype]);
    kl_upload(arena->job, scalar);
    return scalar;
}

static void operate(kl_job *job, kl_arithmetic_pass pass, kl_value *a, kl_value *b, kl_value *result)
{
    kl_arena arena = {.job = job};
    kl_source left = kl_source_open(&arena, a, 1, result->dtype), right = {0};
    if (pass.scalar) {
        pass.other = scalar_as(&arena, b, result->dtype).device;
    } else {
        right = kl_source_open(&arena, b, 1, result->dtype);
        left.max_rows = KL_MIN(left.max_rows, right.max_rows);
    }
    int64_t size = kl_dtype_size(result->dtype);
    kl_source_place(&left);
    if (!pass.scalar) kl_source_place(&right);
    bool is_cached = job->status == KL_OK && (!job->device->is_gpu || kl_bytes(result) <= kl_gpu_room(job));
    if (!is_cached && job->status == KL_OK) kl_source_allow(&left, 8);
    kl_mirror output = is_cached ? kl_resident_output(job, result)
                                 : (kl_mirror){result->data, kl_device_alloc(&arena, left.max_rows, size), 0},
              overflow = kl_mirror_alloc(&arena, 1, sizeof(uint64_t));
    kl_fill(job, overflow, 0xff);
    pass.first_overflow = overflow.device;

    for (kl_cursor at = kl_blocks(&left, (kl_cost){.work = 12 * (double)size}); kl_next_block(&at);) {
        kl_mirror part = kl_mirror_part(output, at.block.first_row * size, at.block.rows * size);
        if (!is_cached) part.device = output.device;
        if (!pass.scalar) pass.other = kl_matching_block(&right, at.block).data;
        pass.result = part.device;
        if (job->status == KL_OK) job->device->backend->arithmetic(job->device, at.block, &pass);
        kl_download(job, part);
    }
    if (kl_download(job, overflow) == KL_OK && *(int64_t *)overflow.host >= 0)
        kl_fail(job, KL_INVALID,
                "the result overflows %s, first in %s. To work in float64, first multiply one side by 1.0",
                kl_dtype_names[result->dtype], kl_format_place(job, a, *(int64_t *)overflow.host).text);
    kl_arena_free(&arena);
}

kl_status kl_arithmetic(kl_job *job, kl_operation operation, kl_value *a, kl_value *b, int block_threads,
                        kl_value **out)
{
    a = kl_as_numbers(job, a);
    b = kl_as_numbers(job, b);
    if (!a || !b || check_shapes(job, a, b) != KL_OK) return job->status;
    kl_choose_device(job, 32 * (double)kl_elements(a));
    kl_value *result = kl_array(job, result_type(operation, a, b), a->ndim, a->shape);
    if (result) {
        result->row_names = kl_texts_retain(a->row_names);
        result->column_names = kl_texts_retain(a->column_names);
        operate(job,
                (kl_arithmetic_pass){
                    .operation = operation, .scalar = b->ndim == 0, .block_threads = block_threads},
                a, b, result);
    }
    return kl_deliver(job, result, out);
}
