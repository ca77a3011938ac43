/* Updates clusters' exact sums with the rows that changed label.
 *
 * Work is divided by cluster, not by row, so no two threads add to one sum, and none needs a private copy. */
#include "kernels/cpu/passes.h"
#include "kernels/cpu/simd.h"

/* A row, and the sums that gain and lose it: each [limb][column], or NULL. */
typedef struct {
    const void *row;
    int64_t *gains, *loses;
} transfer;

/* Moves the columns from `first` on, an element at a time. */
KL_INLINE void move_elements(kl_block block, transfer it, kl_limbs limbs, int64_t first)
{
    block.data = it.row;
    for (int64_t j = first; j < block.columns; j++) {
        double rest = kl_cpu_element(block, j) * limbs.unit;
        for (int64_t at = j; rest != 0 && at < limbs.count * block.columns; at += block.columns) {
            const int64_t part = kl_next_limb(&rest, limbs.radix);
            if (it.gains) it.gains[at] += part;
            if (it.loses) it.loses[at] -= part;
        }
    }
}

/* kl_next_limb, in vectors. Nearly every value fits two limbs. */
KL_INLINE void move_row(kl_block block, transfer it, kl_limbs limbs)
{
    typedef float given_floats __attribute__((vector_size(VECTOR_BYTES / 2), aligned(4), may_alias));
    typedef double given_doubles __attribute__((vector_size(VECTOR_BYTES), aligned(8), may_alias));
    typedef uint64_t words __attribute__((vector_size(VECTOR_BYTES), aligned(8), may_alias));
    const doubles shifter = all_doubles(0x1.8p52);
    int64_t j = 0;
    for (; j + DOUBLE_LANES <= block.columns; j += DOUBLE_LANES) {
        doubles rest =
            block.dtype == KL_FLOAT32
                ? __builtin_convertvector(*(const given_floats *)((const float *)it.row + j), doubles)
                : (doubles) * (const given_doubles *)((const double *)it.row + j);
        rest *= limbs.unit;
        for (int64_t limb = 0, at = j; limb < limbs.count && (limb < 2 || lanes_set((ints)(rest != 0)));
             limb++, at += block.columns) {
            const doubles shifted = rest + shifter;
            const words part = (words)shifted - (words)shifter;
            rest = (rest - (shifted - shifter)) * limbs.radix;
            if (it.gains) *(words *)(it.gains + at) += part;
            if (it.loses) *(words *)(it.loses + at) -= part;
        }
    }
    move_elements(block, it, limbs, j);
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

/* The rows are scattered, so each is prefetched while those before it move. */
static void move_rows(kl_block block, const transfer *moves, int count, kl_limbs limbs)
{
    enum { LINE = 64, BYTES_AHEAD = 2048 };
    const int64_t bytes = KL_MIN(block.columns * kl_dtype_size(block.dtype), BYTES_AHEAD),
                  ahead = KL_MIN(BYTES_AHEAD / bytes, 8);
    for (int64_t i = -ahead; i < count; i++) {
        for (int64_t at = 0; i + ahead < count && at < bytes; at += LINE)
            __builtin_prefetch((const char *)moves[i + ahead].row + at);
        if (i >= 0) move_row(block, moves[i], limbs);
    }
}

/* Updates the set's clusters low..high-1. */
static void accumulate_rows(kl_block block, const kl_accumulate_pass *pass, kl_set set, int32_t low,
                            int32_t high)
{
    enum { BATCH = 256 };
    int64_t stride = pass->limbs.count * block.columns,
            row_bytes = block.columns * kl_dtype_size(block.dtype), moved = 0;
    int64_t *sums = pass->sums + set.first * stride, *sizes = pass->sizes + set.first;
    transfer moves[BATCH + 64];
    int count = 0;
    for (int64_t first = 0; first < block.rows; first += 64) {
        for (uint64_t left = changed_rows(pass, set.slot, first, (int)KL_MIN(64, block.rows - first)); left;
             left &= left - 1) {
            int64_t row = first + __builtin_ctzll(left);
            int32_t to = kl_label(pass->labels, set.slot, row);
            int32_t from = pass->previous.data ? kl_label(pass->previous, set.slot - pass->slots_back, row)
                                               : KL_NO_LABEL;
            bool gains = to >= low && to < high, loses = from >= low && from < high;
            if (to == from || !(gains || loses)) continue;
            moves[count++] =
                (transfer){(const char *)block.data + row * row_bytes, gains ? sums + to * stride : NULL,
                           loses ? sums + from * stride : NULL};
            if (gains) sizes[to]++;
            if (loses) sizes[from]--;
            moved += gains;
        }
        if (count < BATCH && first + 64 < block.rows) continue;
        if (block.columns >= 8) move_rows(block, moves, count, pass->limbs);
        for (int i = 0; block.columns < 8 && i < count; i++) move_elements(block, moves[i], pass->limbs, 0);
        count = 0;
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
