/* What the data passes share: elements as float64, and sums along a row in the order of block.h. */
#pragma once

#include "kernels/cpu/passes.h"

/* So many float64 make a strip, of which several fit the first cache. It is a multiple of KL_LANES. */
enum { STRIP = 256 };

KL_INLINE void load_reals_of(kl_dtype dtype, const void *restrict data, int64_t first, int64_t count,
                             double *restrict to)
{
    for (int64_t i = 0; i < count; i++) to[i] = kl_read_real(data, dtype, first + i);
}

static inline void load_reals(const void *data, kl_dtype dtype, int64_t first, int64_t count, double *to)
{
    if (dtype >= KL_DTYPES) __builtin_unreachable();
    KL_SPECIALISE(dtype, load_reals_of, data, first, count, to)
}

static inline void store_reals(void *restrict to, kl_dtype dtype, int64_t first, int64_t count,
                               const double *restrict from)
{
    if (dtype == KL_FLOAT32)
        for (int64_t i = 0; i < count; i++) kl_store_real(to, KL_FLOAT32, first + i, from[i]);
    else
        for (int64_t i = 0; i < count; i++) kl_store_real(to, KL_FLOAT64, first + i, from[i]);
}

/* The scales of a strip's columns, a vector for each part. */
typedef struct {
    double unit[STRIP], origin[STRIP], rest[STRIP];
} strip_scales;

/* Takes `width` columns from `first` on, and starts again after the last of `columns`. With no scales, it
 * leaves elements as they are. */
static inline void load_scales(const kl_column_scale *scales, int64_t columns, int64_t first, int64_t width,
                               strip_scales *to)
{
    for (int64_t i = 0, j = first; i < width; i++, j = j + 1 < columns ? j + 1 : 0) {
        const kl_column_scale by = scales ? scales[j] : (kl_column_scale){1, 0, 0};
        to->unit[i] = by.unit;
        to->origin[i] = by.origin;
        to->rest[i] = by.rest;
    }
}

KL_INLINE kl_column_scale scale_at(const strip_scales *scales, int64_t i)
{
    return (kl_column_scale){scales->unit[i], scales->origin[i], scales->rest[i]};
}

/* Folds the partial sums of a row of `length` terms. Those past its length are 0, and are left out. */
KL_INLINE double fold_lanes(double partials[KL_LANES], int64_t length)
{
    KL_UNROLLED for (int half = KL_LANES / 2; half > 0;
                     half /= 2) if (length > half) for (int i = 0; i < half; i++) partials[i] +=
        partials[i + half];
    return partials[0];
}

/* Runs `statement` for each i below `count`, with `lane` as its partial sum, in loops that vectorise. */
#define FOR_LANES(count, statement)                                                                          \
    do {                                                                                                     \
        const int64_t whole = (count) / KL_LANES * KL_LANES;                                                 \
        for (int64_t group = 0; group < whole; group += KL_LANES)                                            \
            _Pragma("omp simd") for (int lane = 0; lane < KL_LANES; lane++)                                  \
            {                                                                                                \
                const int64_t i = group + lane;                                                              \
                statement;                                                                                   \
            }                                                                                                \
        for (int64_t i = whole, lane = 0; i < (count); i++, lane++) statement;                               \
    } while (0)

/* Reports a pass that began at `start_ms` and went over the entries `times` times. */
static inline void record_entries(kl_device *device, const char *name, double start_ms, kl_entries rows,
                                  int times)
{
    kl_cpu_record(device, name, start_ms, (kl_block){NULL, rows.block.dtype, rows.count, 1, 0}, times);
}
