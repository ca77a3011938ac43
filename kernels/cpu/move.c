/* Updates clusters' sums for the rows that changed label.
 *
 * Work is divided by cluster, not by row, so no two threads add to one sum and none needs a copy of them. */
#include "kernels/cpu/passes.h"

enum { SPAN = 64 };

/* Adds a row to `gains` and takes it from `loses`; either may be NULL. Both are [digit][column]. */
static void transfer(kl_block block, int64_t row, kl_digits digits, int64_t *restrict gains,
                     int64_t *restrict loses)
{
    for (int64_t first = 0; first < block.columns; first += SPAN) {
        int count = (int)KL_MIN(SPAN, block.columns - first);
        double rest[SPAN];
        for (int j = 0; j < count; j++)
            rest[j] = kl_cpu_element(block, row * block.columns + first + j) * digits.unit;
        uint64_t left = 1;
        for (int digit = 0; left && digit < digits.count; digit++) {
            int64_t at = digit * block.columns + first;
            left = 0;
            for (int j = 0; j < count; j++) {
                int64_t part = kl_next_digit(&rest[j], digits.radix);
                if (gains) gains[at + j] += part;
                if (loses) loses[at + j] -= part;
                left |= kl_bits_of(rest[j]) << 1;
            }
        }
    }
}

/* Whether the eight rows from `row` on all kept their labels. */
static bool unchanged(const kl_move_pass *pass, int32_t slot, int64_t row)
{
    if (!pass->before.data || pass->labels.wide) return false;
    return memcmp((const uint8_t *)pass->labels.data + slot * pass->labels.stride + row,
                  (const uint8_t *)pass->before.data + slot * pass->before.stride + row, 8) == 0;
}

/* Serves the set's clusters low..high-1. */
static void move_rows(kl_block block, const kl_move_pass *pass, kl_set set, int32_t low, int32_t high)
{
    int64_t stride = pass->digits.count * block.columns, moved = 0;
    int64_t *sums = pass->sums + set.first * stride, *sizes = pass->sizes + set.first;
    for (int64_t first = 0; first < block.rows; first += 8) {
        if (first + 8 <= block.rows && unchanged(pass, set.slot, first)) continue;
        for (int64_t row = first; row < KL_MIN(first + 8, block.rows); row++) {
            int32_t to = kl_label(pass->labels, set.slot, row);
            int32_t from = pass->before.data ? kl_label(pass->before, set.slot, row) : KL_NO_LABEL;
            bool gains = to >= low && to < high, loses = from >= low && from < high;
            if (to == from || !(gains || loses)) continue;
            transfer(block, row, pass->digits, gains ? sums + to * stride : NULL,
                     loses ? sums + from * stride : NULL);
            if (gains) sizes[to]++;
            if (loses) sizes[from]--;
            moved += gains;
        }
    }
#pragma omp atomic
    pass->moved[set.slot] += moved;
}

void VARIANT(move)(kl_device *device, kl_block block, const kl_move_pass *pass)
{
    if (device->fault != KL_NO_FAULT) return;
    double start = kl_now_ms();
    int sets = pass->sets.count;
    int threads = kl_cpu_threads(device, block.rows * sets * 4);
    int64_t parts = kl_divide_up(threads, sets);
#pragma omp parallel for num_threads(threads) schedule(dynamic)
    for (int64_t task = 0; task < sets * parts; task++) {
        kl_set set = pass->sets.list[sets - 1 - task / parts];
        int32_t low = (int32_t)(set.k * (task % parts) / parts),
                high = (int32_t)(set.k * (task % parts + 1) / parts);
        if (low < high) move_rows(block, pass, set, low, high);
    }
    kl_cpu_record(device, "move", start, block, 0);
}
