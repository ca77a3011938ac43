#include "engine/sequence/window_table.h"

#include "engine/core/lazy.h"

kl_count_pass kl_window_pass(kl_window_rule rule)
{
    const uint32_t slots = rule.bins + KL_EXTRA_SLOTS;
    if (rule.order == 0)
        return (kl_count_pass){.kind = KL_BY_VALUE, .rule.value = rule.states, .slots = slots};
    return (kl_count_pass){.kind = KL_BY_WINDOW, .rule.window = rule, .slots = slots};
}

void kl_remove_crossings(kl_job *job, uint64_t *table, const void *plan)
{
    enum { AHEAD = 16 }; /* so many sequences on, whose ends are seldom in the cache */
    const kl_window_table *windows = plan;
    const kl_value *array = windows->array;
    const int64_t reach = windows->rule.order - 1 + windows->rule.lag,
                  step = KL_MAX(reach, kl_host_scratch(job) / 8);
    if (windows->sequences.count == 1 || reach == 0) return;
    kl_part own = kl_own_elements(job, array);
    own.end = KL_MIN(own.end, kl_elements(array) - reach);
    kl_buffer buffer = {0};
    for (int64_t first = own.first; first < own.end && kl_check(job) == KL_OK; first += step) {
        const int64_t last = KL_MIN(first + step, own.end);
        const void *data = kl_elements_at(job, array, first, last - first + reach, &buffer);
        for (int64_t start = first, sequence = kl_sequence_holding(windows->sequences, first);
             data && start < last; sequence++) {
            const int64_t end = kl_sequence_end(windows->sequences, sequence);
            const int64_t ahead =
                kl_sequence_end(windows->sequences, KL_MIN(sequence + AHEAD, windows->sequences.count - 1));
            __builtin_prefetch((const char *)data +
                               (KL_MIN(ahead, last) - first) * kl_dtype_size(array->dtype));
            for (int64_t window = KL_MAX(start, end - reach); window < KL_MIN(end, last); window++)
                table[kl_window_slot(windows->rule, data, array->dtype, window - first)]--;
            start = end;
        }
    }
    kl_free(buffer.data);
}
