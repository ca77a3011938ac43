/* Columns' extremes and power sums. A thread takes a strip of columns down a chunk of rows, with a vector
 * lane to a column, and adds its totals to the shared table when the group changes. Narrow rows
 * are read several to a strip. Sparse entries go one at a time, with the columns divided among the
 * threads. */
#include "kernels/cpu/data/rows.h"

enum { CHUNK = 2048 };

typedef struct {
    strip_scales scales;
    double low[STRIP], high[STRIP], count[STRIP];
    uint64_t sums[KL_POWER_SUMS][STRIP];
    int64_t first_column, width, columns;
    int32_t group;
} strip;

static void widen(kl_column_extent *extent, kl_column_extent more)
{
    *extent = kl_join_column_extents(*extent, more);
}

static void begin_group(strip *own, const kl_moments_pass *pass, int32_t group)
{
    own->group = group;
    if (pass->scales)
        load_scales(pass->scales + group * own->columns, own->columns, own->first_column, own->width,
                    &own->scales);
    for (int64_t i = 0; i < own->width; i++) {
        own->low[i] = KL_INFINITY;
        own->high[i] = -KL_INFINITY;
        own->count[i] = 0;
        for (int s = 0; s < KL_POWER_SUMS; s++) own->sums[s][i] = 0;
    }
}

static void end_group(const strip *own, const kl_moments_pass *pass)
{
#pragma omp critical(kl_moments)
    for (int64_t i = 0; i < own->width; i++) {
        const int64_t at = own->group * own->columns + (own->first_column + i) % own->columns;
        for (int s = 0; pass->scales && s < KL_POWER_SUMS; s++)
            pass->sums[at * KL_POWER_SUMS + s] += own->sums[s][i];
        if (own->count[i] > 0)
            widen(&pass->extents[at],
                  kl_column_extent_of(own->low[i], own->high[i], (uint64_t)own->count[i]));
    }
}

static void add_line(strip *restrict own, const kl_moments_pass *pass, const double *restrict x,
                     int64_t count)
{
    const double radix = pass->radix;
    if (pass->scales) {
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            kl_add_powers((uint64_t *)own->sums + i, STRIP, kl_centred(x[i], scale_at(&own->scales, i)),
                          radix);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        own->low[i] = x[i] < own->low[i] ? x[i] : own->low[i];
        own->high[i] = x[i] > own->high[i] ? x[i] : own->high[i];
        own->count[i] += x[i] == x[i] ? 1.0 : 0.0;
    }
}

/* Loads the same columns of some rows of the list, one after another. The rows lie far apart, so one of the
 * `known` that follow is prefetched with each. Adding 0 keeps the compiler from calling memcpy for each. */
KL_INLINE void load_listed(kl_dtype dtype, kl_block block, const kl_grouped_row *listed, int64_t rows,
                           int64_t known, int64_t first_column, int64_t width, double *x)
{
    enum { AHEAD = 24 };
    const int64_t size = kl_dtype_size(dtype);
    const char *data = (const char *)block.data + first_column * size;
    for (int64_t r = 0; r < rows; r++) {
        const char *later = data + listed[KL_MIN(r + AHEAD, known - 1)].row * block.columns * size;
        __builtin_prefetch(later);
        __builtin_prefetch(later + (width - 1) * size);
        for (int64_t j = 0; j < width; j++)
            x[r * width + j] = kl_read_real(data, dtype, listed[r].row * block.columns + j) + 0.0;
    }
}

/* Adds rows first..end-1 of the list. A line is up to `folded` rows of one group, end to end. */
static void add_rows(strip *own, kl_block block, const kl_moments_pass *pass, int64_t first, int64_t end,
                     int64_t folded)
{
    const int64_t width = own->width / folded;
    begin_group(own, pass, kl_listed_row(pass, first).group);
    for (int64_t rows; first < end; first += rows) {
        const int32_t group = kl_listed_row(pass, first).group;
        if (group != own->group) {
            end_group(own, pass);
            begin_group(own, pass, group);
        }
        rows = KL_MIN(folded, end - first);
        while (kl_listed_row(pass, first + rows - 1).group != group) rows--;
        double x[STRIP];
        if (pass->listed) {
            KL_SPECIALISE(block.dtype, load_listed, block, pass->listed + first, rows, end - first,
                          own->first_column, width, x)
        } else {
            load_reals(block.data, block.dtype, first * block.columns + own->first_column, rows * width, x);
        }
        add_line(own, pass, x, rows * width);
    }
    end_group(own, pass);
}

/* Narrow rows are folded, unless their groups are too small to repay a whole strip each. */
static void add_dense(kl_device *device, kl_block block, const kl_moments_pass *pass)
{
    const int64_t count = pass->row_count, groups = kl_listed_row(pass, count - 1).group + 1,
                  folded = KL_MAX(1, KL_MIN(STRIP / block.columns, count / groups / 8)),
                  pitch = folded * block.columns, strips = kl_divide_up(pitch, STRIP), chunk = CHUNK * folded;
#pragma omp parallel for num_threads(kl_cpu_threads(device, count *block.columns)) schedule(dynamic)
    for (int64_t task = 0; task < strips * kl_divide_up(count, chunk); task++) {
        const int64_t first = task / strips * chunk;
        strip own;
        own.first_column = task % strips * STRIP;
        own.width = KL_MIN(STRIP, pitch - own.first_column);
        own.columns = block.columns;
        add_rows(&own, block, pass, first, KL_MIN(first + chunk, count), folded);
    }
}

static void add_sparse(kl_device *device, kl_entries rows, const kl_moments_pass *pass)
{
    const int64_t columns = rows.block.columns, parts = kl_cpu_threads(device, rows.count),
                  share = kl_divide_up(columns, parts);
#pragma omp parallel for num_threads(parts)
    for (int64_t left = 0; left < columns; left += share) {
        for (int64_t i = 0; i < pass->row_count; i++) {
            const kl_grouped_row next = kl_listed_row(pass, i);
            for (int64_t entry = kl_row_start(&rows, next.row), end = kl_row_start(&rows, next.row + 1);
                 entry < end && rows.indices[entry] < left + share; entry++) {
                if (rows.indices[entry] < left) continue;
                const int64_t at = next.group * columns + rows.indices[entry];
                const double x = kl_read_real(rows.block.data, rows.block.dtype, entry);
                if (pass->scales)
                    kl_add_powers(pass->sums + at * KL_POWER_SUMS, 1, kl_centred(x, pass->scales[at]),
                                  pass->radix);
                else widen(&pass->extents[at], kl_stored_entry_extent(x));
            }
        }
    }
}

void VARIANT(moments)(kl_device *device, kl_entries rows, const kl_moments_pass *pass)
{
    const double start = kl_now_ms();
    if (rows.starts) add_sparse(device, rows, pass);
    else add_dense(device, rows.block, pass);
    record_entries(device, pass->scales ? "moments" : "extremes", start, rows, 1);
}
