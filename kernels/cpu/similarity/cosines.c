/* Canonical float64 scores: the recheck of the filter's candidates, or every pair's cosine in tiles of 64x64.
 */
#include "kernels/cpu/dot.h"

static double dot_of(const kl_pair_range *range, int64_t row, int64_t column)
{
    const void *a = kl_operand_row(&range->a, row), *b = kl_operand_row(&range->b, column);
    if (range->a.dtype == KL_FLOAT32) return canonical_dot(KL_FLOAT32, a, 1, b, 1, range->a.columns);
    return canonical_dot(KL_FLOAT64, a, range->a.lengths[row].scale, b, range->b.lengths[column].scale,
                         range->a.columns);
}

static kl_coo_entry rechecked(const kl_recheck_pass *pass, kl_coo_entry pair)
{
    const kl_distance_operands *of = &pass->originals;
    if (!of->a.data) return kl_rechecked(pass, pair, dot_of(&pass->range, pair.row, pair.column));
    const void *a = kl_operand_row(&of->a, pair.row), *b = kl_operand_row(&of->b, pair.column);
    return kl_measured_pair(pass, pair,
                            of->a.dtype == KL_FLOAT32
                                ? canonical_square(KL_FLOAT32, a, b, 1, of->a.columns)
                                : canonical_square(KL_FLOAT64, a, b, of->scale, of->a.columns));
}

/* Nearly all of a bitmap is empty, so it is skipped through a cache line at a time. */
static void list_pairs(const kl_recheck_pass *pass, int64_t place)
{
    enum { LINE = 16 };
    const kl_pair_range *range = &pass->range;
    const int64_t words = kl_bitmap_words(range->columns);
    const uint32_t *bitmap = pass->bitmap + place * words;
    kl_coo_entry *next = pass->entries + pass->offsets[place],
                 *end = pass->entries + (place + 1 < range->rows ? pass->offsets[place + 1] : pass->count);
    for (int64_t first = 0; next < end; first += LINE) {
        uint32_t filled = 0;
        if (first + LINE > words) filled = (1U << (words - first)) - 1;
        else
#pragma omp simd reduction(| : filled)
            for (int i = 0; i < LINE; i++) filled |= (uint32_t)(bitmap[first + i] != 0) << i;
        for (; filled; filled &= filled - 1) {
            const int64_t word = first + __builtin_ctz(filled);
            for (uint32_t bits = bitmap[word]; bits; bits &= bits - 1)
                *next++ = (kl_coo_entry){(int32_t)(range->first_row + place),
                                         (int32_t)(range->first_column + word * 32 + __builtin_ctz(bits)), 0};
        }
    }
}

/* Starts to fetch the row of a candidate's column, which is seldom in the cache. */
KL_INLINE void prefetch_column(const kl_recheck_pass *pass, int32_t column)
{
    const kl_pair_operand *rows = pass->originals.a.data ? &pass->originals.b : &pass->range.b;
    const char *row = kl_operand_row(rows, column);
    for (int64_t at = 0; at < KL_MIN(rows->columns * kl_dtype_size(rows->dtype), 512); at += 64)
        __builtin_prefetch(row + at);
}

void VARIANT(cosine_recheck)(kl_device *device, const kl_recheck_pass *pass)
{
    enum { RUN = 256, AHEAD = 4 };
    double start = kl_now_ms();
    const kl_pair_range *range = &pass->range;
    kl_coo_entry *entries = pass->entries;
#pragma omp parallel num_threads(                                                                            \
    kl_cpu_threads(device, pass->count * range->a.columns + range->rows * kl_bitmap_words(range->columns)))
    {
#pragma omp for
        for (int64_t place = 0; place < range->rows; place++) list_pairs(pass, place);
#pragma omp for
        for (int64_t first = 0; first < pass->count; first += RUN) {
            for (int64_t i = first, end = KL_MIN(first + RUN, pass->count); i < end; i++) {
                if (i + AHEAD < end) prefetch_column(pass, entries[i + AHEAD].column);
                entries[i] = rechecked(pass, entries[i]);
            }
        }
    }
    if (pass->terms) {
        *pass->kept = 0;
        for (int32_t i = 0; i < pass->count; i++)
            if (entries[i].row >= 0) entries[(*pass->kept)++] = entries[i];
    }
    kl_cpu_record(device, "confirm", start,
                  (kl_block){NULL, range->a.dtype, pass->count, range->a.columns, 0}, 2);
}

void VARIANT(cosines)(kl_device *device, const kl_pair_range *range, double *scores)
{
    enum { TILE = 64 };
    double start = kl_now_ms();
    int64_t across = kl_divide_up(range->columns, TILE), tiles = kl_divide_up(range->rows, TILE) * across;
#pragma omp parallel for num_threads(kl_cpu_threads(device, range->rows * range->columns * range->a.columns))
    for (int64_t tile = 0; tile < tiles; tile++) {
        for (int64_t i = tile / across * TILE; i < KL_MIN((tile / across + 1) * TILE, range->rows); i++) {
            for (int64_t j = tile % across * TILE; j < KL_MIN((tile % across + 1) * TILE, range->columns);
                 j++) {
                int64_t row = range->first_row + i, column = range->first_column + j;
                scores[i * range->columns + j] = kl_rounded_score(
                    kl_cosine(dot_of(range, row, column), range->a.lengths[row], range->b.lengths[column]));
            }
        }
    }
    kl_cpu_record(device, "cosines", start, (kl_block){NULL, KL_FLOAT64, range->rows, range->columns, 0}, 1);
}
