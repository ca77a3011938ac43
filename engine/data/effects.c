/* Everything follows from the groups' moments. Their means are taken above the column's least value and in a
 * unit of its own, so that neither an offset nor a scale costs any precision. */
#include "engine/data/effects.h"

#include "engine/core/operand.h"
#include "engine/data/moments.h"

typedef struct {
    double count, sum;
} subtotal;

static subtotal plus(subtotal total, double count, double mean)
{
    return (subtotal){total.count + count, fma(count, mean, total.sum)};
}

/* `moments` lie `columns` apart, for each group and then for the rows in none. `after` has room for as many.
 */
static void find_column(const kl_moments *moments, int64_t columns, int32_t groups, subtotal *after,
                        const kl_effects *to, int64_t column)
{
    double low = KL_NAN, high = KL_NAN;
    for (int64_t g = 0; g <= groups; g++) {
        low = fmin(low, moments[g * columns].low);
        high = fmax(high, moments[g * columns].high);
    }
    int exponent = 0;
    if (low < high) frexp(fmax(fabs(low), fabs(high)), &exponent);
    const double unit = ldexp(1, KL_MIN(-exponent, 1000));

    subtotal all = {0}, before = {0};
    for (int64_t g = groups; g >= 0; g--) {
        after[g] = all;
        all = plus(all, (double)moments[g * columns].count, kl_mean_above(moments[g * columns], low, unit));
    }
    double squares = 0;
    for (int64_t g = 0; g <= groups; g++) {
        const kl_moments own = moments[g * columns];
        const double apart = kl_mean_above(own, low, unit) - all.sum / all.count;
        squares +=
            ldexp(own.squares, 2 * (ilogb(unit) - ilogb(own.unit))) + (double)own.count * apart * apart;
    }
    const double deviation = sqrt(squares / (all.count - 1));
    for (int64_t g = 0, at = column; g < groups; g++, at += columns) {
        const kl_moments own = moments[g * columns];
        const double mean = kl_mean_above(own, low, unit),
                     rest = (before.sum + after[g].sum) / (before.count + after[g].count);
        kl_store_real(to->means->data, KL_FLOAT64, at, kl_mean(own));
        kl_store_real(to->rests->data, KL_FLOAT64, at, fma(low, unit, rest) / unit);
        kl_store_real(to->effects->data, KL_FLOAT64, at,
                      low < high && own.count > 0 ? (mean - rest) / deviation : KL_NAN);
        before = plus(before, (double)own.count, mean);
    }
}

kl_effects kl_effects_of(kl_job *job, kl_value *array, int64_t columns, const kl_groups *groups)
{
    kl_moments *moments = kl_moments_by_group(job, array, columns, groups);
    for (int64_t g = 0; moments && g <= groups->count; g++)
        for (int64_t j = 0; j < columns && job->status == KL_OK; j++)
            if (kl_has_infinity(moments[g * columns + j])) kl_refuse_infinity(job, array, columns);
    subtotal *after = kl_allocate(job, groups->count + 1, sizeof *after);
    kl_effects found;
    found.means = kl_matrix(job, KL_FLOAT64, groups->count, columns);
    found.rests = kl_matrix(job, KL_FLOAT64, groups->count, columns);
    found.effects = kl_matrix(job, KL_FLOAT64, groups->count, columns);
    for (int64_t j = 0; j < columns && kl_check(job) == KL_OK; j++)
        find_column(moments + j, columns, groups->count, after, &found, j);
    kl_free(after);
    kl_free(moments);
    return found;
}

void kl_effects_free(kl_effects *freed)
{
    kl_release(freed->means);
    kl_release(freed->rests);
    kl_release(freed->effects);
}
