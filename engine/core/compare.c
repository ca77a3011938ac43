#include "engine/core/compare.h"

#include "engine/core/lazy.h"

int kl_rising_reals(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static bool lazy_arrays_agree(const kl_value *a, const kl_value *b)
{
    kl_job job;
    kl_job_begin(&job, a->context);
    kl_buffer buffer = {0};
    bool agree = true;
    for (kl_walk at = kl_walk_over(&job, a, kl_all_elements(a)); kl_walk_on(&at);) {
        const void *other = kl_elements_at(&job, b, at.first, at.count, &buffer);
        agree &= other && memcmp(at.data, other, (size_t)(at.count * kl_dtype_size(a->dtype))) == 0;
    }
    agree &= job.status == KL_OK;
    kl_free(buffer.data);
    kl_job_free(&job);
    return agree;
}

static bool elements_agree(const kl_value *a, const kl_value *b, double slack)
{
    if (a->dtype != b->dtype || a->ndim != b->ndim ||
        memcmp(a->shape, b->shape, (size_t)a->ndim * sizeof *a->shape) != 0)
        return false;
    if (!a->symbols != !b->symbols) return false;
    if (a->lazy || b->lazy) return lazy_arrays_agree(a, b);
    if (a->symbols == b->symbols && memcmp(a->data, b->data, (size_t)kl_bytes(a)) == 0) return true;
    for (int64_t i = 0, count = kl_elements(a); i < count; i++) {
        if (a->symbols) {
            const char *x = kl_text_at(a, i), *y = kl_text_at(b, i);
            if (x && y ? strcmp(x, y) != 0 : x != y) return false;
        } else {
            double x = kl_real_at(a, i), y = kl_real_at(b, i);
            if (!kl_is_float(a->dtype) ||
                !(x == y || (isnan(x) && isnan(y)) || fabs(x - y) <= slack + 1e-9 * fmin(fabs(x), fabs(y))))
                return false;
        }
    }
    return true;
}

/* Silhouettes that each keep their promise may differ by twice as much. */
static double slack_of(const kl_value *result, const char *field)
{
    if (kl_is_result(result, KL_SILHOUETTE_RESULT)) return strcmp(field, "silhouette") == 0 ? 2e-6 : 2e-5;
    return kl_is_result(result, KL_SWEEP_RESULT) &&
                   (strcmp(field, "silhouette") == 0 || strcmp(field, "standard_error") == 0)
               ? 2e-6
               : 0;
}

static bool agree_within(const kl_value *a, const kl_value *b, double slack)
{
    if (a->kind != b->kind || a->field_count != b->field_count ||
        (kl_has_elements(a) && !elements_agree(a, b, slack)))
        return false;
    for (int i = 0; i < a->field_count; i++)
        if (strcmp(a->fields[i].name, b->fields[i].name) != 0 ||
            !agree_within(a->fields[i].value, b->fields[i].value, slack_of(a, a->fields[i].name)))
            return false;
    return true;
}

bool kl_values_agree(const kl_value *a, const kl_value *b)
{
    return agree_within(a, b, 0);
}
