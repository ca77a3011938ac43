/* Scaling columns, a strip at a time, and reducing or scaling rows, a thread to a row. */
#include "kernels/cpu/data/rows.h"

enum { CHUNK = 64 };

/* A line is one row, or several narrow ones end to end. */
void VARIANT(scale_columns)(kl_device *device, kl_block block, const kl_scale_pass *pass)
{
    const double start = kl_now_ms();
    const int64_t elements = block.rows * block.columns,
                  pitch = KL_MAX(1, STRIP / block.columns) * block.columns,
                  strips = kl_divide_up(pitch, STRIP), chunk = CHUNK * pitch;
#pragma omp parallel for num_threads(kl_cpu_threads(device, elements))
    for (int64_t task = 0; task < strips * kl_divide_up(elements, chunk); task++) {
        const int64_t left = task % strips * STRIP, width = KL_MIN(STRIP, pitch - left),
                      first = task / strips * chunk;
        strip_scales scales;
        double highs[STRIP], lows[STRIP], inverses[STRIP], x[STRIP];
        load_scales(pass->scales, block.columns, left, width, &scales);
        for (int64_t i = 0; i < width; i++) {
            const kl_divisor divisor = pass->divisors[(left + i) % block.columns];
            highs[i] = divisor.high;
            lows[i] = divisor.low;
            inverses[i] = divisor.inverse;
        }
        for (int64_t at = first + left; at < KL_MIN(first + chunk, elements); at += pitch) {
            const int64_t count = KL_MIN(width, elements - at);
            load_reals(block.data, block.dtype, at, count, x);
            for (int64_t i = 0; i < count; i++)
                x[i] =
                    kl_standardised(x[i], scale_at(&scales, i), (kl_divisor){highs[i], lows[i], inverses[i]});
            store_reals(pass->to, pass->dtype, at, count, x);
        }
    }
    kl_cpu_record(device, "scale", start, block, 2);
}

static void reduce_row(const kl_entries *rows, const kl_row_pass pass, int64_t row)
{
    const int64_t first = kl_row_start(rows, row), end = kl_row_start(rows, row + 1);
    double x[STRIP], partials[KL_LANES] = {0}, largest = 0;
    for (int64_t at = first; at < end; at += STRIP) {
        const int64_t count = KL_MIN(STRIP, end - at);
        load_reals(rows->block.data, rows->block.dtype, at, count, x);
#pragma omp simd reduction(max : largest)
        for (int64_t i = 0; i < count; i++) {
            const double size = x[i] == x[i] ? fabs(x[i]) : 0;
            largest = KL_MAX(largest, size);
        }
    }
    const double unit = kl_row_unit(largest);
    const bool is_loaded = end - first <= STRIP;
    for (int64_t at = first; at < end; at += STRIP) {
        const int64_t count = KL_MIN(STRIP, end - at);
        if (!is_loaded) load_reals(rows->block.data, rows->block.dtype, at, count, x);
        FOR_LANES(count, partials[lane] = kl_add_row_term(&pass, partials[lane], x[i] * unit));
    }
    const double total = kl_row_total(&pass, fold_lanes(partials, end - first));
    if (pass.output == KL_WRITE_STATISTIC) {
        kl_store_real(pass.to, pass.dtype, row, total / unit);
        return;
    }
    for (int64_t at = first; at < end; at += STRIP) {
        const int64_t count = KL_MIN(STRIP, end - at);
        if (!is_loaded) load_reals(rows->block.data, rows->block.dtype, at, count, x);
        for (int64_t i = 0; i < count; i++) x[i] = kl_row_entry(&pass, x[i], unit, total);
        store_reals(pass.to, pass.dtype, at, count, x);
    }
}

void VARIANT(reduce_rows)(kl_device *device, kl_entries rows, const kl_row_pass *pass)
{
    const double start = kl_now_ms();
#pragma omp parallel for num_threads(kl_cpu_threads(device, rows.count))
    for (int64_t row = 0; row < rows.block.rows; row++) reduce_row(&rows, *pass, row);
    record_entries(device, "rows", start, rows, pass->output == KL_WRITE_STATISTIC ? 1 : 2);
}
