#include "engine/cluster/points.h"

#include <float.h>
#include <stdlib.h>

#include "engine/core/compare.h"
#include "engine/core/operand.h"
#include "engine/core/words.h"
#include "engine/data/columns.h"
#include "engine/data/select.h"
#include "kernels/screen.h"

enum { SAMPLE = 32, LEAST_EXPONENT = -1074 };

bool kl_is_complete(const kl_points *points, int64_t row)
{
    for (int64_t j = 0; points->has_missing && j < points->columns; j++)
        if (isnan(kl_real_at(points->array, row * points->columns + j))) return false;
    return true;
}

void kl_read_row(const kl_points *points, int64_t row, double *values)
{
    for (int64_t j = 0; j < points->columns; j++)
        values[j] = kl_real_at(points->array, row * points->columns + j) * points->scale;
}

static kl_status check_values(kl_points *points, kl_extent extent, bool skip_missing)
{
    kl_job *job = points->job;
    if (extent.flags & KL_HAS_INFINITY) return kl_refuse_infinity(job, points->array, points->columns);
    points->has_missing = extent.flags & KL_HAS_MISSING;
    if (points->has_missing && !skip_missing) {
        int64_t at = kl_first_flagged(points->array, KL_HAS_MISSING);
        return kl_fail(
            job, KL_INVALID,
            "row %ld has a missing value (NaN), in column %ld. To leave such rows out, add missing=skip",
            at / points->columns, at % points->columns);
    }
    return KL_OK;
}

/* Magnitudes are below 2 to this power. */
static int exponent_above(double magnitude)
{
    return magnitude > 0 ? ilogb(magnitude) + 1 : 0;
}

static void choose_digits(kl_points *points, kl_extent extent)
{
    kl_dtype dtype = points->array->dtype;
    double low = kl_extent_low(extent, dtype), high = kl_extent_high(extent, dtype);
    int top = KL_MAX(exponent_above(fmax(-low, high)), -970), bottom = 0;
    if (kl_is_float(dtype) && extent.tiniest != UINT64_MAX)
        bottom = exponent_above(kl_from_bits(extent.tiniest)) -
                 (dtype == KL_FLOAT32 ? FLT_MANT_DIG : DBL_MANT_DIG);
    int shift = KL_MAX(-200, KL_MIN(top, 400)) - top;
    points->scale = ldexp(1, shift);

    int bits = KL_MIN(50, 62 - exponent_above((double)points->rows));
    int span = KL_MIN(top - bottom, -LEAST_EXPONENT);
    points->digits =
        (kl_digits){ldexp(1, bits - top), ldexp(1, bits), (int)KL_MAX(1, kl_divide_up(span, bits))};

    /* The least inertia above 0 is half the square of the lowest bit. Keep all of that, however many rows add
     * to it. */
    int root_top =
        exponent_above((high * points->scale - low * points->scale) * sqrt((double)points->columns)) + 1;
    int square_span = KL_MIN(2 * (root_top - bottom - shift) + DBL_MANT_DIG + 33, -LEAST_EXPONENT);
    int count = (int)KL_MAX(1, kl_divide_up(square_span, bits));
    points->squares = (kl_digits){ldexp(1, bits - 2 * root_top), points->digits.radix, count};
    points->roots = (kl_digits){ldexp(1, bits - root_top), points->digits.radix, count};
}

/* A sampled element, with 0 for NaN. The screen's place changes its speed and never a result. */
static double sampled(const kl_points *points, int number, int64_t column)
{
    int64_t row = (int64_t)kl_below(kl_random(0, (uint64_t)number), (uint64_t)points->rows);
    double value = kl_real_at(points->array, row * points->columns + column) * points->scale;
    return isnan(value) ? 0 : value;
}

/* Centres the screen on each column's trimmed mean, and gives the sample's distances from there, rising. */
static void centre_screen(kl_points *points, double norms[SAMPLE])
{
    enum { TRIMMED = SAMPLE / 8, KEPT = SAMPLE - 2 * TRIMMED };
    double *centre = points->centre.host;
    for (int64_t j = 0; j < points->columns; j++) {
        double values[SAMPLE], sorted[SAMPLE], sum = 0;
        for (int i = 0; i < SAMPLE; i++) sorted[i] = values[i] = sampled(points, i, j);
        qsort(sorted, SAMPLE, sizeof *sorted, kl_rising_reals);
        for (int i = TRIMMED; i < TRIMMED + KEPT; i++) sum += sorted[i] - sorted[SAMPLE / 2];
        centre[j] = sorted[SAMPLE / 2] + sum / KEPT;
        if (points->source.dtype == KL_FLOAT32) centre[j] = (double)(float)centre[j];
        for (int i = 0; i < SAMPLE; i++) norms[i] = hypot(norms[i], values[i] - centre[j]);
    }
    qsort(norms, SAMPLE, sizeof *norms, kl_rising_reals);
}

static kl_status place_screen(kl_points *points, kl_extent extent)
{
    double norms[SAMPLE] = {0};
    double low = kl_extent_low(extent, points->array->dtype),
           high = kl_extent_high(extent, points->array->dtype);
    double largest = fmax(-low, high), range = high * points->scale - low * points->scale;
    centre_screen(points, norms);
    kl_push(points->job, points->centre);

    double typical = norms[SAMPLE - 4] > 0 ? norms[SAMPLE - 4] : range;
    int limit = points->source.dtype == KL_FLOAT32 ? 100 : 300;
    int exponent = exponent_above(KL_SCREEN_TYPICAL) - exponent_above(typical);
    points->zoom = ldexp(1, KL_MAX(-limit, KL_MIN(exponent, limit)));
    if (norms[SAMPLE / 2] > 0 && norms[SAMPLE / 2] < largest * points->scale * 0x1p-480)
        return kl_fail(points->job, KL_INVALID,
                       "the value %g is so far from the rest that float64 cannot hold both their squared "
                       "distances. If it marks missing data, make it NaN",
                       high == largest ? high : low);
    return KL_OK;
}

/* Between rows of length 1, the squared Euclidean distance is twice the cosine distance. */
static kl_status make_rows_unit(kl_points *points)
{
    kl_job *job = points->job;
    kl_value *unit = kl_matrix(job, KL_FLOAT64, points->rows, points->columns);
    if (!unit || kl_refuse_infinity(job, points->array, points->columns) != KL_OK)
        return kl_deliver(job, unit, &unit);
    int64_t first_zero = INT64_MAX;
    points->scale = 1;
#pragma omp parallel for num_threads(job->threads) reduction(min                                             \
                                                             : first_zero) if (kl_elements(unit) > 1 << 16)
    for (int64_t row = 0; row < points->rows; row++) {
        double *values = (double *)unit->data + row * points->columns, sum = 0;
        kl_read_row(points, row, values);
        if (kl_make_unit(values, points->columns)) continue;
        for (int64_t j = 0; j < points->columns; j++) sum += values[j];
        if (sum == 0) first_zero = KL_MIN(first_zero, row);
    }
    if (first_zero < INT64_MAX)
        kl_fail(job, KL_INVALID,
                "row %ld is all zero, so it has no direction and no cosine. Leave it out with select",
                first_zero);
    if (kl_rows(points->array) == points->rows) {
        unit->row_names = kl_texts_retain(points->array->row_names);
        unit->column_names = kl_texts_retain(points->array->column_names);
    }
    kl_release(points->array);
    points->array = unit;
    points->spherical = true;
    return job->status;
}

kl_status kl_points_open(kl_job *job, kl_value *value, kl_scoring scoring, double work, kl_points *points)
{
    *points = (kl_points){.arena.job = job, .job = job, .array = kl_retain(kl_as_numbers(job, value))};
    kl_value *array = points->array;
    if (!array) return job->status;
    if (kl_elements(array) == 0)
        return kl_fail(job, KL_INVALID, "there is nothing to cluster: the array is %s",
                       kl_shape_words(array->rank, array->shape).text);
    points->columns = kl_is_vector(array) ? 1 : kl_columns(array);
    points->rows = kl_elements(array) / points->columns;
    if (points->rows > UINT32_MAX || points->columns > 1 << 24)
        return kl_fail(job, KL_INVALID,
                       "clustering takes up to 2^32 rows and 2^24 columns, and this array is %s",
                       kl_shape_words(array->rank, array->shape).text);

    if (scoring.metric == KL_COSINE && make_rows_unit(points) != KL_OK) return job->status;
    array = points->array;

    kl_extent extent;
    kl_stage(job, 0.02);
    if (kl_choose_device(job, work * (double)kl_elements(array)) != KL_OK ||
        kl_find_extent(job, array, &extent) != KL_OK ||
        check_values(points, extent, scoring.skip_missing) != KL_OK)
        return job->status;
    if (extent.low > extent.high)
        return kl_fail(job, KL_INVALID, "there is nothing to cluster: every value is missing");

    choose_digits(points, extent);
    points->source =
        kl_source_open(&points->arena, array, points->columns, kl_promote(array->dtype, KL_FLOAT32));
    points->centre = kl_take_mirror(&points->arena, points->columns, sizeof(double));
    return job->status == KL_OK ? place_screen(points, extent) : job->status;
}

kl_status kl_points_sample(const kl_points *all, int64_t rows, uint64_t seed, kl_points *sample)
{
    kl_value *drawn = kl_sample_rows(all->job, all->array, all->columns, rows, seed, NULL);
    kl_points_open(all->job, drawn, (kl_scoring){.skip_missing = true}, 0, sample);
    sample->spherical = all->spherical;
    kl_release(drawn);
    return all->job->status;
}

void kl_points_close(kl_points *points)
{
    kl_arena_free(&points->arena);
    kl_release(points->array);
}

static bool same_rows(const kl_points *points, int64_t a, int64_t b)
{
    for (int64_t j = 0; j < points->columns; j++)
        if (kl_real_at(points->array, a * points->columns + j) !=
            kl_real_at(points->array, b * points->columns + j))
            return false;
    return true;
}

int64_t kl_distinct_rows(const kl_points *points, int64_t enough)
{
    enough = KL_MIN(enough, points->rows);
    int64_t size = 2 * enough + 1, found = 0;
    int64_t *seen = kl_allocate(points->job, size, sizeof *seen); /* a hash table of rows + 1 */
    for (int64_t row = 0; seen && row < points->rows && found < enough; row++) {
        if (row % 65536 == 0 && kl_check(points->job) != KL_OK) break;
        if (!kl_is_complete(points, row)) continue;
        uint64_t hash = 0;
        for (int64_t j = 0; j < points->columns; j++)
            hash = kl_random(hash, kl_bits_of(kl_real_at(points->array, row * points->columns + j) +
                                              0.0)); /* -0 becomes 0 */
        int64_t at = (int64_t)kl_below(hash, (uint64_t)size);
        while (seen[at] && !same_rows(points, seen[at] - 1, row)) at = (at + 1) % size;
        if (seen[at]) continue;
        seen[at] = row + 1;
        found++;
    }
    kl_free(seen);
    return found;
}
