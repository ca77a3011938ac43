#include "engine/data/median.h"

#include "engine/core/lazy.h"
#include "kernels/random.h"

/* Hoare's quickselect. Afterwards no value before `rank` is greater than the one there. */
static double select_rank(double *values, int64_t count, int64_t rank)
{
    for (int64_t low = 0, high = count - 1, round = 0; low < high; round++) {
        const double pivot =
            values[low + (int64_t)kl_below(kl_random(0, (uint64_t)round), (uint64_t)(high - low + 1))];
        int64_t i = low, j = high;
        while (i <= j) {
            while (values[i] < pivot) i++;
            while (values[j] > pivot) j--;
            if (i > j) break;
            const double swapped = values[i];
            values[i++] = values[j];
            values[j--] = swapped;
        }
        if (rank >= i) low = i;
        else if (rank <= j) high = j;
        else break;
    }
    return values[rank];
}

static double median_of(double *values, int64_t count)
{
    if (count == 0) return KL_NAN;
    const double upper = select_rank(values, count, count / 2);
    if (count % 2) return upper;
    double lower = values[0];
    for (int64_t i = 1; i < count / 2; i++) lower = KL_MAX(lower, values[i]);
    return isinf(lower + upper) ? lower / 2 + upper / 2 : (lower + upper) / 2;
}

/* It takes as many columns in each read of the array as there is room for. */
int64_t kl_column_medians(kl_job *job, const kl_value *array, double *medians)
{
    enum { MAX_BYTES = 1 << 30 };
    const int64_t rows = kl_rows(array), columns = kl_columns(array);
    int64_t width = KL_MAX(1, KL_MIN(columns, MAX_BYTES / 8 / KL_MAX(rows, 1))), skipped = 0;
    while (width > 1 && !kl_has_room(job, 16 * (double)width * (double)rows)) width /= 2;
    double *values = kl_allocate(job, width * rows, sizeof *values);
    int64_t *counts = kl_allocate(job, width, sizeof *counts);
    for (int64_t left = 0; left < columns && kl_advance(job, (double)left / (double)columns) == KL_OK;
         left += width) {
        const int64_t taken = KL_MIN(width, columns - left);
        memset(counts, 0, (size_t)width * sizeof *counts);
        kl_walk at = kl_walk_over(job, array, kl_all_elements(array));
        for (at.step = kl_round_up(at.step, columns); kl_walk_on(&at);) {
#pragma omp parallel for num_threads(job->threads) if (at.count > 1 << 16)
            for (int64_t j = 0; j < taken; j++) {
                int64_t count = counts[j];
                for (int64_t i = left + j; i < at.count; i += columns) {
                    const double x = kl_read_real(at.data, array->dtype, i);
                    if (!isnan(x)) values[j * rows + count++] = x + 0.0;
                }
                counts[j] = count;
            }
        }
#pragma omp parallel for num_threads(job->threads) if (taken * rows > 1 << 16) reduction(+ : skipped)
        for (int64_t j = 0; j < taken; j++) {
            medians[left + j] = median_of(values + j * rows, counts[j]);
            skipped += rows - counts[j];
        }
    }
    kl_free(values);
    kl_free(counts);
    return skipped;
}
