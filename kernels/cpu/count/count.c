/* A privatised histogram, with a table for each thread. Slots are found 512 at a time in vector code, which
 * leaves the scalar loop nothing to do but add. */
#include "kernels/cpu/passes.h"

enum {
    BATCH = 512,
    COPIES = 4, /* interleaved tables: a run of one value would otherwise wait on its own last store */
    MAX_COPIED_SLOTS = 1 << 13,
    MAX_PRIVATE_BYTES = 64 << 20
};

/* Finds the slots of whole floats through int32, which vector code can convert to, unlike int64. Returns
 * false if any is out of that range or not whole. */
KL_INLINE bool find_small_float_slots(kl_dtype dtype, const void *data, kl_value_rule rule, int64_t first,
                                      int count, uint32_t *restrict slots)
{
    if (rule.low + (1 << 30) >= 1U << 31) return false;
    const double shifter = 0x1.8p52;
    int unusual = 0;
    for (int i = 0; i < count; i++) {
        double value = kl_read_real(data, dtype, first + i), shifted = value + shifter;
        unusual |= (int)(shifted - shifter != value) | (int)(fabs(value) > 0x1p30);
        uint32_t offset = (uint32_t)kl_bits_of(shifted) - (uint32_t)rule.low;
        slots[i] = KL_MIN(offset, rule.bins);
    }
    return !unusual;
}

KL_INLINE void find_value_slots(kl_dtype dtype, const void *data, kl_value_rule rule, int64_t first,
                                int count, uint32_t *restrict slots)
{
    if (kl_is_float(dtype) && find_small_float_slots(dtype, data, rule, first, count, slots)) return;
    for (int i = 0; i < count; i++) slots[i] = kl_value_slot(rule, data, dtype, first + i);
}

KL_INLINE void find_interval_slots(kl_dtype dtype, const void *data, kl_interval_rule rule, int64_t first,
                                   int count, uint32_t *restrict slots)
{
    for (int i = 0; i < count; i++) slots[i] = kl_interval_slot(rule, kl_read_real(data, dtype, first + i));
}

static void find_states(kl_block block, kl_value_rule rule, int64_t first, int count, uint32_t *slots)
{
    KL_SPECIALISE(block.dtype, find_value_slots, block.data, rule, first, count, slots)
}

/* kl_window_slot for a batch, one position of the window at a time. */
static void find_window_slots(kl_block block, kl_window_rule rule, int64_t first, int count,
                              uint32_t *restrict slots)
{
    uint32_t worst[BATCH], states[BATCH] = {0};
    find_states(block, rule.states, first, count, slots);
    memcpy(worst, slots, (size_t)count * sizeof *slots);
    for (int place = 1; place <= rule.order; place++) {
        find_states(block, rule.states, first + (place < rule.order ? place : place - 1 + rule.lag), count,
                    states);
        for (int i = 0; i < count; i++) {
            slots[i] = slots[i] * rule.states.bins + states[i];
            worst[i] = KL_MAX(worst[i], states[i]);
        }
    }
    for (int i = 0; i < count; i++) slots[i] = kl_window_code_slot(rule, slots[i], worst[i]);
}

void VARIANT(find_slots)(kl_block block, const kl_count_pass *pass, int64_t first, int count, uint32_t *slots)
{
    switch (pass->kind) {
    case KL_BY_VALUE: find_states(block, pass->rule.value, first, count, slots); break;
    case KL_BY_WINDOW: find_window_slots(block, pass->rule.window, first, count, slots); break;
    case KL_BY_INTERVAL:
        KL_SPECIALISE(block.dtype, find_interval_slots, block.data, pass->rule.interval, first, count, slots)
    }
}

static void tally_copies(uint32_t *restrict table, const uint32_t *restrict slots, int count)
{
    int i = 0;
    for (; i + COPIES <= count; i += COPIES)
        for (int copy = 0; copy < COPIES; copy++) table[(size_t)slots[i + copy] * COPIES + (size_t)copy]++;
    for (; i < count; i++) table[(size_t)slots[i] * COPIES]++;
}

static void tally_alone(uint32_t *restrict table, const uint32_t *restrict slots, int count)
{
#pragma GCC unroll 4
    for (int i = 0; i < count; i++) table[slots[i]]++;
}

static void tally_shared(uint64_t *table, const uint32_t *slots, int count)
{
    for (int i = 0, end = 0; i < count; i = end) {
        while (end < count && slots[end] == slots[i]) end++;
#pragma omp atomic
        table[slots[i]] += (uint64_t)(end - i);
    }
}

/* The scalar loop is too slow a reader to keep the processor's own prefetcher far enough ahead. */
static void prefetch_after(kl_block block, int64_t first)
{
    int64_t size = kl_dtype_size(block.dtype), ahead = first + 2 * BATCH;
    if (ahead + BATCH > block.rows * block.columns) return;
    for (int64_t at = ahead * size; at < (ahead + BATCH) * size; at += 64)
        __builtin_prefetch((const char *)block.data + at);
}

void VARIANT(count)(kl_device *device, kl_block block, const kl_count_pass *pass)
{
    if (pass->strategy != KL_AUTO) {
        VARIANT(count_by_strategy)(device, block, pass);
        return;
    }
    double start = kl_now_ms();
    int64_t count = block.rows * block.columns;
    int threads = kl_cpu_threads(device, count);
    int copies = pass->slots <= MAX_COPIED_SLOTS ? COPIES : 1;
    int64_t stride = kl_round_up((int64_t)pass->slots * copies, 32);
    bool private =
        threads * stride * 4 <= MAX_PRIVATE_BYTES + MAX_PRIVATE_BYTES / 8 && stride <= count + BATCH;
    uint32_t *tables = kl_cpu_scratch(device, private ? threads * stride * 4 : 0);
    if (!tables) return;

#pragma omp parallel num_threads(threads)
    {
#pragma omp for schedule(static)
        for (int64_t first = 0; first < count; first += BATCH) {
            uint32_t slots[BATCH];
            int length = (int)KL_MIN(BATCH, count - first);
            VARIANT(find_slots)(block, pass, first, length, slots);
            prefetch_after(block, first);
            if (!private) tally_shared(pass->table, slots, length);
            else if (copies > 1) tally_copies(tables + omp_get_thread_num() * stride, slots, length);
            else tally_alone(tables + omp_get_thread_num() * stride, slots, length);
        }
#pragma omp for schedule(static)
        for (int64_t slot = 0; slot < (private ? pass->slots : 0); slot++) {
            for (int thread = 0; thread < threads; thread++)
                for (int copy = 0; copy < copies; copy++)
                    pass->table[slot] += tables[thread * stride + slot * copies + copy];
        }
    }
    free(tables);
    kl_cpu_record(device, "count", start, block, 1);
}
