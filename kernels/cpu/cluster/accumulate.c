/* Updates clusters' exact sums with the rows that changed label.
 *
 * Work is divided by cluster, not by row, so no two threads add to one sum, and none needs a private copy. */
#include "kernels/cpu/passes.h"

enum { SPAN = 64 };

/* Adds a row to `gains` and subtracts it from `loses`. Each is [limb][column], or NULL. */
static void transfer(kl_block block, int64_t row, kl_limbs limbs, int64_t *restrict gains,
                     int64_t *restrict loses)
{
    for (int64_t first = 0; first < block.columns; first += SPAN) {
        int count = (int)KL_MIN(SPAN, block.columns - first);
        double rest[SPAN];
        for (int j = 0; j < count; j++)
            rest[j] = kl_cpu_element(block, row * block.columns + first + j) * limbs.unit;
        uint64_t left = 1;
        for (int limb = 0; left && limb < limbs.count; limb++) {
            int64_t at = limb * block.columns + first;
            left = 0;
            for (int j = 0; j < count; j++) {
                int64_t part = kl_next_limb(&rest[j], limbs.radix);
                if (gains) gains[at + j] += part;
                if (loses) loses[at + j] -= part;
                left |= kl_bits_of(rest[j]) << 1;
            }
        }
    }
}

/* `transfer` for a row too narrow to repay vectors. */
KL_INLINE void transfer_narrow(kl_block block, int64_t row, kl_limbs limbs, int64_t *gains, int64_t *loses)
{
    for (int64_t j = 0; j < block.columns; j++) {
        double rest = kl_cpu_element(block, row * block.columns + j) * limbs.unit;
        for (int64_t at = j; rest != 0 && at < limbs.count * block.columns; at += block.columns) {
            int64_t part = kl_next_limb(&rest, limbs.radix);
            if (gains) gains[at] += part;
            if (loses) loses[at] -= part;
        }
    }
}

/* Returns a bit for each of up to 64 rows from `first` on, set if its label may have changed. */
static uint64_t changed_rows(const kl_accumulate_pass *pass, int32_t slot, int64_t first, int count)
{
    uint64_t changed = 0;
    if (count < 64 || pass->labels.wide || !pass->previous.data) return UINT64_MAX >> (64 - count);
    const uint8_t *now = (const uint8_t *)pass->labels.data + slot * pass->labels.stride + first,
                  *before = (const uint8_t *)pass->previous.data +
                            (slot - pass->slots_back) * pass->previous.stride + first;
    for (int i = 0; i < 64; i += 8) {
        uint64_t a, b;
        memcpy(&a, now + i, sizeof a);
        memcpy(&b, before + i, sizeof b);
        changed |= (uint64_t)kl_differing_bytes(a, b) << i;
    }
    return changed;
}

/* Updates the set's clusters low..high-1. */
static void accumulate_rows(kl_block block, const kl_accumulate_pass *pass, kl_set set, int32_t low,
                            int32_t high)
{
    int64_t stride = pass->limbs.count * block.columns, moved = 0;
    int64_t *sums = pass->sums + set.first * stride, *sizes = pass->sizes + set.first;
    for (int64_t first = 0; first < block.rows; first += 64) {
        for (uint64_t left = changed_rows(pass, set.slot, first, (int)KL_MIN(64, block.rows - first)); left;
             left &= left - 1) {
            int64_t row = first + __builtin_ctzll(left);
            int32_t to = kl_label(pass->labels, set.slot, row);
            int32_t from = pass->previous.data ? kl_label(pass->previous, set.slot - pass->slots_back, row)
                                               : KL_NO_LABEL;
            bool gains = to >= low && to < high, loses = from >= low && from < high;
            if (to == from || !(gains || loses)) continue;
            int64_t *gained = gains ? sums + to * stride : NULL, *lost = loses ? sums + from * stride : NULL;
            if (block.columns < 8) transfer_narrow(block, row, pass->limbs, gained, lost);
            else transfer(block, row, pass->limbs, gained, lost);
            if (gains) sizes[to]++;
            if (loses) sizes[from]--;
            moved += gains;
        }
    }
#pragma omp atomic
    pass->moved[set.slot] += moved;
}

void VARIANT(accumulate)(kl_device *device, kl_block block, const kl_accumulate_pass *pass)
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
        if (low < high) accumulate_rows(block, pass, set, low, high);
    }
    kl_cpu_record(device, "move", start, block, 0);
}

void VARIANT(prefix_sum_sets)(kl_device *device, const kl_prefix_sum_pass *pass)
{
    const int64_t longest = pass->sets.list[pass->sets.count - 1].k * pass->words;
    for (int series = 0; series < pass->step && device->fault == KL_NO_FAULT; series++)
        for (int64_t at = 0; at < longest; at++) kl_prefix_sum_word(pass, series, at);
}
