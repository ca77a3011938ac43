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
        const int order =
            vector->symbols
                ? strcmp(kl_text_at(vector, row), other ? kl_text_at(other, row * stride) : condition.operand)
                : (left > right) - (left < right);
        if (holds(condition.comparison, order)) rows[kept++] = row;
    }
    kl_release(other);
    kl_release(vector);
    return kept;
}

typedef struct {
    int64_t kept, missing;
} tally;

KL_INLINE void count_true(kl_dtype dtype, const void *holds, const int64_t *offered, kl_part part,
                          tally *found)
{
    int64_t kept = 0, missing = 0;
    for (int64_t i = part.first; i < part.end; i++) {
        const double truth = kl_read_real(holds, dtype, offered ? offered[i] : i);
        kept += fabs(truth) > 0;
        missing += truth != truth;
    }
    *found = (tally){kept, missing};
}

/* The loop does not branch on a condition, which may fall either way at random. */
KL_INLINE void list_true(kl_dtype dtype, const void *holds, const int64_t *offered, int64_t first,
                         int64_t *to, int64_t count)
{
    for (int64_t i = first, kept = 0; kept < count; i++) {
        const int64_t row = to[kept] = offered ? offered[i] : i;
        kept += fabs(kl_read_real(holds, dtype, row)) > 0;
    }
}

int64_t kl_list_true_rows(kl_job *job, const kl_value *holds, const int64_t *offered, int64_t count,
                          int64_t *to)
{
    const int parts = count > 1 << 16 ? job->threads : 1;
    tally *before = kl_allocate(job, parts + 1, sizeof *before);
    if (!before) return 0;
#pragma omp parallel for num_threads(parts)
    for (int part = 0; part < parts; part++) {
        const kl_part own = {count * part / parts, count * (part + 1) / parts};
        KL_SPECIALISE(holds->dtype, count_true, holds->data, offered, own, &before[part + 1])
    }
    for (int part = 1; part <= parts; part++) {
        before[part].kept += before[part - 1].kept;
        before[part].missing += before[part - 1].missing;
    }
#pragma omp parallel for num_threads(parts)
    for (int part = 0; part < parts; part++) {
        KL_SPECIALISE(holds->dtype, list_true, holds->data, offered, count * part / parts,
                      to + before[part].kept, before[part + 1].kept - before[part].kept)
    }
    const tally all = before[parts];
    kl_free(before);
    if (all.missing > 0)
        kl_note(job, "if= is missing in %s %s, which %s not selected", kl_format_count(all.missing).text,
                all.missing > 1 ? "rows" : "row", all.missing > 1 ? "are" : "is");
    return all.kept;
}
