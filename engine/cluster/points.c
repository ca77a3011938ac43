#include "engine/cluster/points.h"

#include <float.h>

#include "engine/cluster/unit_rows.h"
#include "engine/core/operand.h"
#include "engine/core/small_string.h"
#include "engine/core/wording.h"
#include "engine/data/columns.h"
#include "engine/data/sample.h"
#include "kernels/cluster/error_bound.h"

enum { SAMPLE = 32, PAGE_BYTES = 1 << 20, MIN_EXPONENT = -1074 };

/* A lazy array's rows are cached in a page, which doubles while they are read in order. A failed read leaves
 * zeros. */
const void *kl_row_at(const kl_points *points, int64_t row)
{
    int64_t bytes = points->columns * kl_dtype_size(points->array->dtype);
    kl_buffer *page = points->page;
    if (!points->array->lazy) return (const char *)points->array->data + row * bytes;
    if (row < page->first || row >= page->first + page->count) {
        int64_t count = row == page->first + page->count
                            ? KL_MIN(2 * page->count + 1, kl_divide_up(PAGE_BYTES, bytes))
                            : 1;
        *page = (kl_buffer){page->data, row, KL_MIN(count, points->rows - row)};
        if (kl_fetch_elements(points->job, points->array, row * points->columns,
                              page->count * points->columns, page->data) != KL_OK)
            memset(page->data, 0, (size_t)(page->count * bytes));
    }
    return page->data + (row - page->first) * bytes;
}

bool kl_is_complete(const kl_points *points, int64_t row)
{
    const void *values = points->has_missing ? kl_row_at(points, row) : NULL;
    for (int64_t j = 0; values && j < points->columns; j++)
        if (isnan(kl_read_real(values, points->array->dtype, j))) return false;
    return true;
}

KL_INLINE void scale_row(kl_dtype dtype, const void *row, int64_t columns, double scale,
                         double *restrict values)
{
    for (int64_t j = 0; j < columns; j++) values[j] = kl_read_real(row, dtype, j) * scale;
}

void kl_read_row(const kl_points *points, int64_t row, double *values)
{
    const void *own = kl_row_at(points, row);
    KL_SPECIALISE(points->array->dtype, scale_row, own, points->columns, points->scale, values)
}

static kl_status check_values(kl_points *points, kl_extent extent, kl_scoring scoring)
{
    kl_job *job = points->job;
    if (extent.flags & KL_HAS_INFINITY) return kl_refuse_infinity(job, points->array, points->columns);
    points->has_missing = extent.flags & KL_HAS_MISSING;
    if (points->has_missing && !scoring.skip_missing) {
        int64_t at = kl_first_flagged(job, points->array, KL_HAS_MISSING).index;
        return kl_fail(job, KL_INVALID,
                       "row %ld has a missing value (NaN), in column %s. To leave such rows out, %s %s",
                       kl_caller_index(job, at / points->columns),
                       kl_format_column(job, points->array, points->columns, at % points->columns).text,
                       scoring.cannot_skip ? "use select with" : "add",
                       kl_format_option(job, "missing", scoring.cannot_skip ? "drop" : "skip").text);
    }
    return KL_OK;
}

/* Returns the least e with magnitude < 2^e, or 0 for a magnitude of 0. */
static int exponent_above(double magnitude)
{
    return magnitude > 0 ? ilogb(magnitude) + 1 : 0;
}

static void choose_limbs(kl_points *points, kl_extent extent)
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
    int span = KL_MIN(top - bottom, -MIN_EXPONENT);
    points->limbs =
        (kl_limbs){ldexp(1, bits - top), ldexp(1, bits), (int)KL_MAX(1, kl_divide_up(span, bits))};

    /* The least inertia above 0 is half the square of the data's lowest bit. Keep enough limbs for all its
     * bits, however many rows add to it. */
    int root_top =
        exponent_above((high * points->scale - low * points->scale) * sqrt((double)points->columns)) + 1;
    int square_span = KL_MIN(2 * (root_top - bottom - shift) + DBL_MANT_DIG + 33, -MIN_EXPONENT);
    int count = (int)KL_MAX(1, kl_divide_up(square_span, bits));
    points->squares = (kl_limbs){ldexp(1, bits - 2 * root_top), points->limbs.radix, count};
    points->roots = (kl_limbs){ldexp(1, bits - root_top), points->limbs.radix, count};
}

/* Every rank must fetch the same rows, so this goes by the memory limit and not by what is left of it. */
int64_t kl_affordable_rows(const kl_points *points, int64_t wanted)
{
    int64_t limit = points->job->context->settings.memory,
            bytes = points->columns * kl_dtype_size(points->array->dtype);
    return limit ? KL_MIN(wanted, KL_MAX(1, limit / 4 / bytes)) : wanted;
}

/* Samples rows to choose the low-precision filter's origin and gain. Those affect its speed and never a
 * result, so any rows will do. */
static kl_value *filter_sample(const kl_points *points)
{
    int64_t rows[SAMPLE], count = kl_affordable_rows(points, SAMPLE);
    for (int i = 0; i < count; i++)
        rows[i] =
            (i * points->rows + (int64_t)kl_below(kl_random(0, (uint64_t)i), (uint64_t)points->rows)) / count;
    return kl_fetch_rows(points->job, points->array, points->columns, rows, count);
}

/* Insertion sort, which for so few values is several times quicker than qsort. */
static void sort_sample(double values[SAMPLE])
{
    for (int i = 1, at; i < SAMPLE; i++) {
        double value = values[i];
        for (at = i; at > 0 && values[at - 1] > value; at--) values[at] = values[at - 1];
        values[at] = value;
    }
}

/* Sets the filter's origin to each column's trimmed mean. `norms` receives the sample's distances from it, in
 * ascending order. */
static void choose_origin(kl_points *points, const kl_value *sample, double norms[SAMPLE])
{
    enum { TRIMMED = SAMPLE / 8, KEPT = SAMPLE - 2 * TRIMMED };
    double *origin = points->origin.host;
    long double squares[SAMPLE] = {0}; /* long double, so that they do not underflow */
    for (int64_t j = 0; j < points->columns; j++) {
        double values[SAMPLE], sorted[SAMPLE], sum = 0;
        for (int i = 0; i < SAMPLE; i++) {
            int64_t row = i * sample->shape[0] / SAMPLE; /* a smaller sample's rows repeat */
            double value =
                kl_read_real(sample->data, sample->dtype, row * points->columns + j) * points->scale;
            sorted[i] = values[i] = isnan(value) ? 0 : value;
        }
        sort_sample(sorted);
        for (int i = TRIMMED; i < TRIMMED + KEPT; i++) sum += sorted[i] - sorted[SAMPLE / 2];
        origin[j] = sorted[SAMPLE / 2] + sum / KEPT;
        if (points->source.dtype == KL_FLOAT32) origin[j] = (double)(float)origin[j];
        for (int i = 0; i < SAMPLE; i++)
            squares[i] += (long double)(values[i] - origin[j]) * (values[i] - origin[j]);
    }
    for (int i = 0; i < SAMPLE; i++) norms[i] = (double)sqrtl(squares[i]);
    sort_sample(norms);
}

static kl_status choose_origin_and_gain(kl_points *points, kl_extent extent)
{
    double norms[SAMPLE];
    double low = kl_extent_low(extent, points->array->dtype),
           high = kl_extent_high(extent, points->array->dtype);
    double largest = fmax(-low, high), range = high * points->scale - low * points->scale;
    kl_value *sample = filter_sample(points);
    if (!sample) return points->job->status;
    choose_origin(points, sample, norms);
    kl_release(sample);
    kl_upload(points->job, points->origin);

    double typical = norms[SAMPLE - 4] > 0 ? norms[SAMPLE - 4] : range;
    int limit = points->source.dtype == KL_FLOAT32 ? 100 : 300;
    int exponent = exponent_above(KL_FILTER_TYPICAL_NORM) - exponent_above(typical);
    points->gain = ldexp(1, KL_MAX(-limit, KL_MIN(exponent, limit)));
    if (norms[SAMPLE / 2] > 0 && norms[SAMPLE / 2] < largest * points->scale * 0x1p-480)
        return kl_fail(points->job, KL_INVALID,
                       "the value %g is so far from the rest that float64 cannot hold both their squared "
                       "distances. If it marks missing data, make it NaN",
                       high == largest ? high : low);
    return KL_OK;
}

/* Labels are stored only if the rows are not streamed. Pairwise metrics need both in memory. */
static kl_status plan_memory(kl_points *points, kl_scoring scoring)
{
    kl_part own = kl_own_elements(points->job, points->array);
    int64_t size = kl_dtype_size(points->array->dtype);
    points->may_keep_labels = !kl_is_streamed(points->array);
    if (!points->may_keep_labels && kl_is_pairwise(scoring.metric) &&
        !kl_fits_in_memory(points->job, (double)(own.end - own.first) * (double)size,
                           "comparing every pair of rows"))
        kl_advise(points->job, ". Or use %s, which works by blocks",
                  kl_format_option(points->job, "metric", "sqeuclidean").text);
    points->page = points->array->lazy ? kl_arena_buffer(&points->arena) : NULL;
    if (points->page) points->page->data = kl_allocate(points->job, PAGE_BYTES + points->columns * size, 1);
    return points->job->status;
}

kl_status kl_points_open(kl_job *job, kl_value *value, kl_scoring scoring, double work, kl_points *points)
{
    *points = (kl_points){.arena.job = job, .job = job, .array = kl_retain(kl_as_numbers(job, value))};
    kl_value *array = points->array;
    if (!array) return job->status;
    if (kl_elements(array) == 0)
        return kl_fail(job, KL_INVALID, "there is nothing to cluster: the array is %s",
                       kl_format_shape(array->ndim, array->shape).text);
    points->columns = kl_is_vector(array) && kl_columns(array) != scoring.columns ? 1 : kl_columns(array);
    points->rows = kl_elements(array) / points->columns;
    if (points->rows > UINT32_MAX || points->columns > 1 << 24)
        return kl_fail(job, KL_INVALID,
                       "clustering takes up to 2^32 rows and 2^24 columns, and this array is %s",
                       kl_format_shape(array->ndim, array->shape).text);

    if (kl_choose_device(job, work * (double)kl_elements(array)) != KL_OK) return job->status;
    points->spherical = scoring.metric == KL_COSINE;
    if (points->spherical) {
        points->array = kl_unit_rows(job, array, points->columns);
        kl_release(array);
        array = points->array;
    }
    if (!array || plan_memory(points, scoring) != KL_OK) return job->status;

    kl_extent extent;
    kl_begin_step(job, 0.02);
    if (kl_find_extent(job, array, &extent) != KL_OK || check_values(points, extent, scoring) != KL_OK)
        return job->status;
    if (extent.low > extent.high)
        return kl_fail(job, KL_INVALID, "there is nothing to cluster: every value is missing");

    choose_limbs(points, extent);
    points->source =
        kl_source_open(&points->arena, array, points->columns, kl_promote(array->dtype, KL_FLOAT32));
    points->origin = kl_mirror_alloc(&points->arena, points->columns, sizeof(double));
    return job->status == KL_OK ? choose_origin_and_gain(points, extent) : job->status;
}

kl_status kl_points_sample(const kl_points *all, int64_t rows, uint64_t seed, kl_points *sample)
{
    int64_t ranks_without_room =
        !kl_has_room(all->job, (double)(rows * all->columns) * (double)kl_dtype_size(all->array->dtype));
    kl_allreduce_sum(all->job, &ranks_without_room, 1);
    kl_value *drawn = ranks_without_room
                          ? kl_lazy_sample(all->job, all->array, all->columns, rows, seed)
                          : kl_sample_rows(all->job, all->array, all->columns, rows, seed, NULL);
    kl_points_open(all->job, drawn, (kl_scoring){.skip_missing = true, .columns = all->columns}, 0, sample);
    sample->spherical = all->spherical;
    kl_release(drawn);
    return all->job->status;
}

kl_status kl_points_reopen(kl_job *job, const kl_points *form, const double *origin, kl_part rows,
                           double work, kl_points *points)
{
    *points = *form;
    points->job = job;
    points->arena = (kl_arena){.job = job};
    points->may_keep_labels = false;
    points->page = NULL;
    kl_retain(points->array);
    if (kl_choose_device(job, work * (double)(rows.end - rows.first) * (double)points->columns) != KL_OK)
        return job->status;
    points->source =
        kl_source_of_part(&points->arena, points->array, points->columns, form->source.dtype, rows);
    points->origin = kl_mirror_of(&points->arena, (void *)origin, points->columns * 8);
    kl_upload(job, points->origin);
    return job->status;
}

void kl_points_close(kl_points *points)
{
    kl_arena_free(&points->arena);
    kl_release(points->array);
}

/* A row's hash, or 0 if it has a NaN. The columns' terms are independent, so that their multiplications
 * overlap. */
KL_INLINE void hash_row(kl_dtype dtype, const void *row, int64_t columns, uint64_t *hash)
{
    uint64_t sum = 0;
    bool has_nan = false;
    for (int64_t j = 0; j < columns; j++) {
        const double value = kl_read_real(row, dtype, j) + 0.0; /* -0 becomes 0 */
        has_nan |= isnan(value);
        sum += kl_random(kl_bits_of(value), (uint64_t)j);
    }
    *hash = has_nan ? 0 : sum | 1;
}

/* Counts up to `enough` different rows among the first `rows`, by their first `columns`. Rows with one 63-bit
 * hash count as the same. A collision could only make a k seem one too large. */
static int64_t count_different(const kl_points *points, int64_t rows, int64_t columns, int64_t enough)
{
    kl_job *job = points->job;
    int64_t size = 2 * enough + 1, found = 0;
    uint64_t *seen = kl_allocate(job, size, sizeof *seen);
    for (int64_t row = 0; seen && row < rows && found < enough; row++) {
        if (row % 65536 == 0 && kl_check(job) != KL_OK) break;
        const void *own = kl_row_at(points, row);
        uint64_t hash = 0;
        KL_SPECIALISE(points->array->dtype, hash_row, own, columns, &hash)
        int64_t at = (int64_t)kl_below(hash, (uint64_t)size);
        while (seen[at] && seen[at] != hash) at = (at + 1) % size;
        found += hash && !seen[at];
        if (hash) seen[at] = hash;
    }
    kl_free(seen);
    return found;
}

/* In most data, a few columns tell the first rows apart. */
int64_t kl_distinct_rows(const kl_points *points, int64_t enough)
{
    enum { FEW_COLUMNS = 8 };
    enough = KL_MIN(enough, points->rows);
    if (!points->has_missing && points->columns > FEW_COLUMNS &&
        count_different(points, KL_MIN(2 * enough, points->rows), FEW_COLUMNS, enough) == enough)
        return enough;
    return count_different(points, points->rows, points->columns, enough);
}
