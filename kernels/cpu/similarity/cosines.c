/* Canonical float64 cosines: the recheck of the filter's candidates, or every pair in tiles of 64x64. */
#include "kernels/cpu/dot.h"

static double dot_of(const kl_pair_range *range, int64_t row, int64_t column)
{
    const void *a = kl_operand_row(&range->a, row), *b = kl_operand_row(&range->b, column);
    if (range->a.dtype == KL_FLOAT32) return canonical_dot(KL_FLOAT32, a, 1, b, 1, range->a.columns);
    return canonical_dot(KL_FLOAT64, a, range->a.lengths[row].scale, b, range->b.lengths[column].scale,
                         range->a.columns);
}

static void list_pairs(const kl_recheck_pass *pass, int64_t place)
{
    const kl_pair_range *range = &pass->range;
    int64_t words = kl_bitmap_words(range->columns);
    kl_coo_entry *next = pass->entries + pass->offsets[place];
    for (int64_t word = 0; word < words; word++)
        for (uint32_t bitmap = pass->bitmap[place * words + word]; bitmap; bitmap &= bitmap - 1)
            *next++ = (kl_coo_entry){(int32_t)(range->first_row + place),
                                     (int32_t)(range->first_column + word * 32 + __builtin_ctz(bitmap)), 0};
}

void VARIANT(cosine_recheck)(kl_device *device, const kl_recheck_pass *pass)
{
    double start = kl_now_ms();
    const kl_pair_range *range = &pass->range;
    kl_coo_entry *entries = pass->entries;
#pragma omp parallel num_threads(                                                                            \
    kl_cpu_threads(device, pass->count * range->a.columns + range->rows * kl_bitmap_words(range->columns)))
    {
#pragma omp for
        for (int64_t place = 0; place < range->rows; place++) list_pairs(pass, place);
#pragma omp for
        for (int32_t i = 0; i < pass->count; i++)
            entries[i] = kl_rechecked(pass, entries[i], dot_of(range, entries[i].row, entries[i].column));
    }
    int32_t kept = 0;
    for (int32_t i = 0; i < pass->count; i++)
        if (entries[i].row >= 0) entries[kept++] = entries[i];
    *pass->kept = kept;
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
