/* Each column's count, extremes, mean and spread, in one read. */
#include "engine/core/lazy.h"
#include "engine/core/parallel.h"
#include "engine/data/columns.h"

enum { STRIP = 16 };

/* Welford's update, in a type whose squares cannot overflow. */
static void take_in(kl_moments *moments, double value)
{
    if (isnan(value)) {
        moments->missing++;
        return;
    }
    moments->low = moments->count && moments->low < value ? moments->low : value;
    moments->high = moments->count && moments->high > value ? moments->high : value;
    moments->count++;
    long double step = value - moments->mean;
    moments->mean +=
        isfinite(step) ? step / (long double)moments->count : value; /* an infinite mean stays one */
    moments->squares += step * (value - moments->mean);
}

/* Chan, Golub and LeVeque's update. */
static void join_moments(kl_moments *all, kl_moments more)
{
    more.missing += all->missing;
    if (all->count == 0 || more.count == 0) {
        *all = more.count ? more : *all;
        all->missing = more.missing;
        return;
    }
    long double step = more.mean - all->mean,
                share = (long double)more.count / (long double)(all->count + more.count);
    *all = (kl_moments){all->count + more.count,
                        more.missing,
                        fmin(all->low, more.low),
                        fmax(all->high, more.high),
                        isfinite(step) ? all->mean + step * share : all->mean + more.mean,
                        all->squares + more.squares + step * step * share * (long double)all->count};
}

static void take_in_rows(kl_job *job, const kl_value *array, const kl_value *codes, kl_part rows,
                         kl_moments *moments)
{
    int64_t columns = kl_columns(array);
    kl_buffer buffer = {0};
    kl_walk at = kl_walk_over(job, array, (kl_part){rows.first * columns, rows.end * columns});
    for (at.step = KL_MIN(kl_round_up(at.step, columns), kl_piece_length(columns / 8) * columns);
         kl_walk_on(&at);) {
        int64_t count = at.count / columns;
        const int32_t *groups = codes ? kl_elements_at(job, codes, at.first / columns, count, &buffer) : NULL;
#pragma omp parallel for num_threads(job->threads) if (columns > STRIP && count > 256)
        for (int64_t strip = 0; strip < columns; strip += STRIP)
            for (int64_t i = 0; i < count; i++)
                for (int64_t j = strip; (!groups || groups[i] >= 0) && j < KL_MIN(strip + STRIP, columns);
                     j++)
                    take_in(&moments[(groups ? groups[i] : 0) * columns + j],
                            kl_read_real(at.data, array->dtype, i * columns + j));
    }
    kl_free(buffer.data);
}

/* The rows are cut into bands by their shape alone, and the bands joined in order, so the outcome does not
 * depend on the ranks. A band falls to the rank that has its first row. */
kl_moments *kl_moments_of(kl_job *job, const kl_value *array, const kl_value *codes, int64_t groups)
{
    enum { MAX_BANDS = 1024, MIN_BAND = 4096, MAX_ENTRIES = 1 << 14 };
    int64_t rows = kl_rows(array), entries = groups * kl_columns(array);
    int64_t most = KL_MAX(1, KL_MIN(MAX_BANDS, MAX_ENTRIES / KL_MAX(entries, 1))),
            length = KL_MAX(MIN_BAND, kl_divide_up(rows, most)),
            bands = KL_MAX(1, kl_divide_up(rows, length));
    kl_moments *moments = kl_allocate(job, bands * entries, sizeof *moments);
    kl_part own = kl_own_part(job, rows);
    for (int64_t band = kl_divide_up(own.first, length);
         entries > 0 && band * length < own.end && kl_advance(job, (double)band / (double)bands) == KL_OK;
         band++)
        take_in_rows(job, array, codes, (kl_part){band * length, KL_MIN((band + 1) * length, rows)},
                     moments + band * entries);
    kl_allreduce_or(job, moments, bands * entries * (int64_t)sizeof *moments);
    for (int64_t i = entries; job->status == KL_OK && i < bands * entries; i++)
        join_moments(&moments[i % entries], moments[i]);
    return moments;
}

long double kl_long_deviation(kl_moments moments)
{
    return moments.count > 1 ? sqrtl(moments.squares / (long double)(moments.count - 1)) : (long double)NAN;
}

double kl_deviation(kl_moments moments)
{
    return (double)kl_long_deviation(moments);
}
