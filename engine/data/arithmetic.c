#include "engine/data/arithmetic.h"

#include "engine/core/computed.h"
#include "engine/core/operand.h"
#include "engine/core/small_string.h"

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

typedef struct {
    kl_computed computed;
    kl_arithmetic_pass pass;
    kl_value *a, *b; /* a single `b` already has the result's type */
} arithmetic;

static kl_value *scalar_as(kl_job *job, kl_computed *own, const kl_value *number)
{
    const kl_dtype dtype = own->dtype;
    kl_value *scalar = kl_add_constants(job, own, &(int64_t){0}, 8);
    if (!scalar) return NULL;
    kl_convert(scalar->data, dtype, number->data, number->dtype, 0);
    if (!kl_is_float(dtype) && kl_read_real(scalar->data, dtype, 0) != kl_real_at(number, 0))
        kl_fail(job, KL_INVALID,
                "%s would overflow the array's type, %s. Write it with a decimal point to get float64",
                kl_format_real(kl_real_at(number, 0)).text, kl_dtype_names[dtype]);
    return scalar;
}

static void operate(kl_job *job, const kl_computed *computed, kl_part elements, void *to, kl_findings *found)
{
    const arithmetic *own = (const arithmetic *)computed;
    kl_arithmetic_pass pass = own->pass;
    kl_arena arena = {.job = job};
    kl_source left = kl_source_of_part(&arena, own->a, 1, computed->dtype, elements), right = {0};
    if (pass.scalar) {
        pass.other = kl_whole_on_device(job, own->b);
    } else {
        right = kl_source_of_part(&arena, own->b, 1, computed->dtype, elements);
        if (kl_is_streamed(own->b)) kl_source_allow(&right, 8);
        left.max_rows = KL_MIN(left.max_rows, right.max_rows);
    }
    pass.first_overflow = &found->first;
    const kl_cost cost = {.work = 12 * (double)kl_dtype_size(computed->dtype)};
    for (kl_cursor at = kl_blocks(&left, cost); kl_next_block(&at);) {
        if (!pass.scalar) pass.other = kl_matching_block(&right, at.block).data;
        pass.result = kl_place_of_row(computed, to, at.block.first_row - elements.first);
        if (job->status == KL_OK) job->device->backend->arithmetic(job->device, at.block, &pass);
    }
    kl_arena_free(&arena);
}

/* Returns the result, and writes the index of the first element that overflows, or -1. */
static kl_value *result_of(kl_job *job, kl_arithmetic_pass pass, kl_value *a, kl_value *b, int64_t *overflow)
{
    const kl_dtype dtype = result_type(pass.operation, a, b);
    arithmetic *own = kl_computed_new(job, sizeof *own, operate, dtype, 1);
    if (!own) return NULL;
    own->pass = pass;
    own->a = kl_add_input(job, &own->computed, a, KL_DENSE_INPUT);
    own->b = pass.scalar ? scalar_as(job, &own->computed, b)
                         : kl_add_input(job, &own->computed, b, KL_DENSE_INPUT);
    kl_findings found = {0, UINT64_MAX};
    kl_value *result =
        kl_evaluated(job, kl_with_names_of(a, kl_computed_array(job, &own->computed, a->ndim, a->shape)),
                     kl_is_float(dtype) ? NULL : &found);
    *overflow = (int64_t)found.first;
    return result;
}

/* Whether the operation keeps zeros zero, so that only a sparse matrix's stored entries need it. */
static bool suits_entries(kl_operation operation, const kl_value *a, const kl_value *b)
{
    const kl_sparse *left = kl_sparse_of(a), *right = kl_sparse_of(b);
    if (!left || b->ndim > 0)
        return left && right && left->indices == right->indices && operation != KL_DIVIDE;
    const double number = a->dtype == KL_FLOAT32 ? (double)(float)kl_real_at(b, 0) : kl_real_at(b, 0);
    return operation == KL_MULTIPLY ? isfinite(number)
           : operation == KL_DIVIDE ? fabs(number) > 0
                                    : number == 0;
}

static kl_value *result_of_entries(kl_job *job, kl_arithmetic_pass pass, kl_value *a, kl_value *b,
                                   int64_t *overflow)
{
    const kl_sparse *sparse = kl_sparse_of(a);
    kl_value *values =
                 result_of(job, pass, sparse->values, pass.scalar ? b : kl_sparse_of(b)->values, overflow),
             *result = kl_with_entries(job, a, kl_in_memory(job, values));
    kl_release(values);
    int64_t row = 0;
    while (kl_integer_at(sparse->starts, row + 1) <= *overflow) row++;
    if (*overflow >= 0) *overflow = row * kl_columns(a) + kl_integer_at(sparse->indices, *overflow);
    return result;
}

kl_status kl_arithmetic(kl_job *job, kl_operation operation, kl_value *a, kl_value *b, int block_threads,
                        kl_value **out)
{
    a = kl_as_numbers(job, a);
    b = kl_as_numbers(job, b);
    if (!a || !b || check_shapes(job, a, b) != KL_OK) return job->status;
    if (b->ndim == 0 && b->lazy && kl_materialise(job, b) != KL_OK) return job->status;
    kl_choose_device(job, 32 * (double)kl_stored_entries(a));
    const kl_arithmetic_pass pass = {
        .operation = operation, .scalar = b->ndim == 0, .block_threads = block_threads};
    int64_t overflow = -1;
    kl_value *result =
        (suits_entries(operation, a, b) ? result_of_entries : result_of)(job, pass, a, b, &overflow);
    if (overflow >= 0)
        kl_fail(job, KL_INVALID,
                "the result overflows %s, first in %s. To work in float64, first multiply one side by 1.0",
                kl_dtype_names[result_type(operation, a, b)], kl_format_place(job, a, overflow).text);
    return kl_deliver(job, result, out);
}
