#include "engine/data/moments.h"

#include <float.h>

#include "engine/core/computed.h"
#include "engine/core/operand.h"

enum { ENTRY_WORK = 16 };

typedef struct {
    kl_job *job;
    kl_row_reader reader;
    kl_part own;
    const kl_groups *by; /* or NULL */
    int64_t groups;
} grouped_rows;

static void run_grouped_pass(const grouped_rows *all, kl_moments_pass pass)
{
    kl_job *job = all->job;
    kl_arena arena = {.job = job};
    const kl_group_reader labels = kl_group_reader_open(&arena, all->by);
    const kl_part own = all->own;
    kl_grouped_row *listed = NULL;
    for (int64_t first = own.first, room = 0;
         first < own.end &&
         kl_advance(job, (double)(first - own.first) / (double)(own.end - own.first)) == KL_OK;
         first += pass.row_count) {
        pass.row_count = kl_grouped_rows_in_block(
            &labels, &all->reader, (kl_part){first, room ? KL_MIN(own.end, first + room) : own.end},
            ENTRY_WORK);
        if (!room) pass.listed = listed = kl_device_alloc(&arena, room = pass.row_count, sizeof *listed);
        const kl_group_rows_pass listing = {kl_read_groups(&labels, first, pass.row_count), pass.row_count,
                                            listed};
        const kl_entries rows = kl_read_rows(&all->reader, first, pass.row_count);
        if (job->status == KL_OK) job->device->backend->group_rows(job->device, &listing);
        if (kl_check(job) == KL_OK) job->device->backend->moments(job->device, rows, &pass);
    }
    kl_arena_free(&arena);
}

static void run_pass(const grouped_rows *all, kl_moments_pass pass)
{
    kl_job *job = all->job;
    if (all->by && all->reader.columns > 0) {
        run_grouped_pass(all, pass);
        return;
    }
    for (kl_row_cursor at = kl_rows_of(&all->reader, all->own, ENTRY_WORK); kl_next_rows(&at);) {
        pass.row_count = at.rows.block.rows;
        job->device->backend->moments(job->device, at.rows, &pass);
    }
}

/* The point of a range that is nearest to 0, cut to a multiple of the last place of any value in it. Taking
 * it off such a value is exact. */
static double origin_of(double low, double high)
{
    int exponent;
    frexp(fmax(fabs(low), fabs(high)), &exponent);
    return ldexp(trunc(ldexp(fmin(fmax(0, low), high), DBL_MANT_DIG - exponent)), exponent - DBL_MANT_DIG) +
           0.0;
}
static kl_moments moments_of_extent(kl_column_extent extent, int64_t rows, bool is_sparse)
{
    const int64_t zeros = is_sparse ? rows - (int64_t)(extent.count + extent.stored_missing) : 0;
    if (zeros > 0) extent = kl_join_column_extents(extent, kl_column_extent_of(0, 0, (uint64_t)zeros));
    kl_moments made = {(int64_t)extent.count, rows - (int64_t)extent.count, KL_NAN, KL_NAN, .unit = 1};
    if (made.count == 0) return made;
    made.low = kl_key_real(~extent.inverted_low);
    made.high = kl_key_real(extent.high);
    if (kl_has_infinity(made)) return made;
    const double origin = origin_of(made.low, made.high), reach = fmax(made.high - origin, origin - made.low);
    int exponent;
    frexp(reach > 0 ? reach : origin, &exponent);
    made.unit = ldexp(1, KL_MIN(-exponent, 1000));
    made.origin = origin * made.unit;
    return made;
}

static void find_extremes(const grouped_rows *all, kl_arena *arena, int64_t rows, kl_moments *moments)
{
    kl_job *job = all->job;
    const int64_t columns = all->reader.columns, count = all->groups * columns;
    kl_mirror extents = kl_mirror_alloc(arena, count, sizeof(kl_column_extent));
    run_pass(all, (kl_moments_pass){.extents = extents.device});
    kl_download(job, extents);
    for (int64_t group = 0; group < all->groups - 1; group++) rows -= kl_integer_at(all->by->sizes, group);
    kl_column_extent *each = kl_allgather(job, extents.host, extents.bytes);
    for (int64_t i = 0; each && i < count; i++) {
        for (int rank = 1; rank < kl_ranks(job); rank++)
            each[i] = kl_join_column_extents(each[i], each[rank * count + i]);
        const int64_t size =
            i / columns < all->groups - 1 ? kl_integer_at(all->by->sizes, i / columns) : rows;
        moments[i] = moments_of_extent(each[i], size, all->reader.sparse);
    }
    kl_free(each);
}

/* Returns the root of squares / divisor, with one step of Newton's method for its low part. */
static kl_double_double root_of_quotient(kl_double_double squares, double divisor)
{
    const double variance = squares.high / divisor,
                 variance_low = (fma(-variance, divisor, squares.high) + squares.low) / divisor,
                 root = sqrt(variance);
    return kl_two_sum(root, (fma(-root, root, variance) + variance_low) / (2 * root));
}

/* The variance is the mean square less the squared mean, which double-double leaves accurate. */
static void take_sums(kl_moments *moments, const int64_t *sums, double radix)
{
    if (moments->count == 0 || kl_has_infinity(*moments)) return;
    const kl_limbs limbs = {radix, radix, KL_MOMENT_LIMBS};
    const double count = (double)moments->count;
    const kl_double_double mean = kl_limb_quotient(sums, 1, limbs, count, 1),
                           mean_square = kl_limb_quotient(sums + KL_MOMENT_LIMBS, 1, limbs, count, 1);
    const double square = mean.high * mean.high,
                 square_low = fma(2 * mean.high, mean.low, fma(mean.high, mean.high, -square));
    kl_double_double variance = kl_dd_add(kl_dd_add(mean_square, -square), -square_low);
    variance = kl_two_sum(variance.high, variance.low);
    moments->mean = mean;
    if (variance.high <= 0) return;
    moments->squares = variance.high * count;
    const double squares_low = fma(variance.low, count, fma(variance.high, count, -moments->squares));
    moments->deviation = root_of_quotient((kl_double_double){moments->squares, squares_low}, count - 1);
}

static void find_sums(const grouped_rows *all, kl_arena *arena, int64_t rows, kl_moments *moments)
{
    kl_job *job = all->job;
    const int64_t count = all->groups * all->reader.columns;
    const double radix = ldexp(1, KL_MIN(44, 61 - ilogb((double)rows + 1)));
    kl_column_scale *scales = kl_arena_alloc(arena, count, sizeof *scales);
    for (int64_t i = 0; scales && i < count; i++)
        scales[i] = (kl_column_scale){moments[i].unit, moments[i].origin, 0};
    kl_mirror sums = kl_mirror_alloc(arena, count, KL_POWER_SUMS * sizeof(int64_t));
    run_pass(all, (kl_moments_pass){.scales = kl_uploaded(arena, scales, count * (int64_t)sizeof *scales),
                                    .sums = sums.device,
                                    .radix = radix});
    kl_download(job, sums);
    kl_allreduce_sum(job, sums.host, count * KL_POWER_SUMS);
    for (int64_t i = 0; job->status == KL_OK && i < count; i++)
        take_sums(&moments[i], (const int64_t *)sums.host + i * KL_POWER_SUMS, radix);
}

kl_moments *kl_moments_by_group(kl_job *job, kl_value *array, int64_t columns, const kl_groups *groups)
{
    if (job->status != KL_OK) return NULL;
    const int64_t count = groups ? groups->count + 1 : 1;
    kl_arena arena = {.job = job};
    const int64_t rows = columns ? kl_elements(array) / columns : 0;
    kl_moments *moments = kl_allocate(job, count * columns, sizeof *moments);
    kl_keep_inputs_resident(job, array, KL_AS_STORED);
    if (groups) kl_keep_inputs_resident(job, groups->labels, KL_AS_DENSE);
    const grouped_rows all = {job, kl_row_reader_open(&arena, array, columns, KL_AS_STORED),
                              kl_own_part(job, rows), groups, count};
    kl_begin_step(job, 0.4);
    find_extremes(&all, &arena, rows, moments);
    kl_begin_step(job, 1);
    find_sums(&all, &arena, rows, moments);
    kl_arena_free(&arena);
    if (job->status == KL_OK) return moments;
    kl_free(moments);
    return NULL;
}

kl_moments *kl_moments_of(kl_job *job, kl_value *array, int64_t columns)
{
    return kl_moments_by_group(job, array, columns, NULL);
}

kl_status kl_refuse_infinite_columns(kl_job *job, const kl_value *array, const kl_moments *moments)
{
    for (int64_t j = 0; moments && j < kl_columns(array); j++)
        if (kl_has_infinity(moments[j])) return kl_refuse_infinity(job, array, kl_columns(array));
    return job->status;
}

static kl_double_double scaled_mean(kl_moments moments)
{
    const kl_double_double sum = kl_dd_add(moments.mean, moments.origin);
    return kl_two_sum(sum.high, sum.low);
}

double kl_sum(kl_moments moments)
{
    if (kl_has_infinity(moments)) return moments.low + moments.high;
    const kl_double_double mean = scaled_mean(moments);
    return fma(mean.high, (double)moments.count, mean.low * (double)moments.count) / moments.unit;
}

double kl_mean(kl_moments moments)
{
    return moments.count == 0 || kl_has_infinity(moments) ? moments.low + moments.high
                                                          : scaled_mean(moments).high / moments.unit;
}

double kl_mean_above(kl_moments moments, double reference, double unit)
{
    if (moments.count == 0) return 0;
    const kl_double_double mean = scaled_mean(moments);
    const int shift = ilogb(unit) - ilogb(moments.unit);
    return fma(-reference, unit, ldexp(mean.high, shift)) + ldexp(mean.low, shift);
}

double kl_deviation(kl_moments moments)
{
    if (moments.count < 2 || kl_has_infinity(moments)) return KL_NAN;
    return moments.deviation.high / moments.unit;
}

kl_column_scale kl_centring_scale(kl_moments moments, double unit)
{
    if (moments.squares == 0) return (kl_column_scale){0}; /* a constant, which `unit` might overflow */
    const kl_double_double mean = scaled_mean(moments);
    const int shift = ilogb(unit) - ilogb(moments.unit);
    return (kl_column_scale){unit, ldexp(mean.high, shift), ldexp(mean.low, shift)};
}
