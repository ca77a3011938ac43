#include "engine/data/condition.h"

#include <stdlib.h>

#include "engine/core/lazy.h"
#include "engine/core/operand.h"
#include "engine/data/dates.h"

enum { ROWS_A_CHECK = 1 << 20 };

/* Returns the operand as a long double, which holds any 64-bit integer. It is rounded as the vector's own
 * numbers were. */
static long double number_of(kl_job *job, const char *operand, kl_dtype dtype)
{
    char *end;
    const long double number = strtold(operand, &end);
    if (end == operand || *end)
        kl_fail(job, KL_INVALID, "where= compares numbers with \"%s\", which is not one", operand);
    if (isnan(number))
        kl_fail(job, KL_INVALID,
                "where= cannot compare with NaN, since a missing entry meets no condition. To leave out rows "
                "that have one, use missing=drop");
    if (dtype == KL_FLOAT32) return (float)number;
    return dtype == KL_FLOAT64 ? strtod(operand, NULL) : number;
}

static kl_value *other_side(kl_job *job, kl_condition condition, const kl_value *vector)
{
    kl_value *other = kl_as_labels(job, condition.other, -1);
    if (other && kl_elements(other) != 1 && kl_elements(other) != kl_elements(vector))
        kl_fail(job, KL_INVALID, "where= compares %s entries with the %s of %s",
                kl_format_count(kl_elements(vector)).text, kl_format_count(kl_elements(other)).text,
                condition.operand);
    if (other && !other->symbols != !vector->symbols)
        kl_fail(job, KL_INVALID, "where= compares %s with %s, which holds %s",
                vector->symbols ? "text" : "numbers", condition.operand, other->symbols ? "text" : "numbers");
    return job->status == KL_OK ? kl_in_memory(job, other) : NULL;
}

static bool holds(kl_comparison comparison, int order)
{
    return (const bool[]){
        order == 0, order != 0, order <= 0, order >= 0, (order < 0), (order > 0)}[comparison];
}

int64_t kl_keep_rows_where(kl_job *job, kl_condition condition, int64_t length, int64_t *rows, int64_t count)
{
    kl_value *vector = kl_in_memory(job, kl_as_labels(job, condition.vector, length));
    if (!vector) return 0;
    kl_value *other = condition.other ? other_side(job, condition, vector) : NULL;
    const long double number =
        other || vector->symbols ? 0 : number_of(job, condition.operand, vector->dtype);
    if (vector->symbols && condition.comparison > KL_UNEQUAL)
        kl_refuse_ordering_dates(job, (kl_compared_text){vector->symbols, ""},
                                 (kl_compared_text){other ? other->symbols : NULL, condition.operand});
    const int64_t stride = other && kl_elements(other) > 1;
    int64_t kept = 0;
    for (int64_t i = 0; i < count && (i % ROWS_A_CHECK || kl_check(job) == KL_OK); i++) {
        const int64_t row = rows[i];
        if (kl_is_missing_at(vector, row) || (other && kl_is_missing_at(other, row * stride))) continue;
        const long double left = kl_exactly_at(vector, row),
                          right = other ? kl_exactly_at(other, row * stride) : number;
        const int order = vector->symbols
                              ? kl_compare_texts(kl_text_at(vector, row),
                                                 other ? kl_text_at(other, row * stride) : condition.operand)
                              : (left > right) - (left < right);
        if (holds(condition.comparison, order)) rows[kept++] = row;
    }
    kl_release(other);
    kl_release(vector);
    return kept;
}
