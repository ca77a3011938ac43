#include "engine/sequence/window_table.h"

#include "engine/core/lazy.h"
#include "engine/core/residence.h"

kl_count_pass kl_window_pass(kl_window_rule rule)
{
    const uint32_t slots = rule.bins + KL_EXTRA_SLOTS;
    if (rule.order == 0)
        return (kl_count_pass){.kind = KL_BY_VALUE, .rule.value = rule.states, .slots = slots};
    return (kl_count_pass){.kind = KL_BY_WINDOW, .rule.window = rule, .slots = slots};
}

/* Takes out the windows that have these starts. data[0] is the array's element `offset`. */
static void remove_windows(uint64_t *table, const kl_window_table *windows, const void *data, int64_t offset,
                           kl_part starts)
{
    for (int64_t window = starts.first; window < starts.end; window++)
        table[kl_window_slot(windows->rule, data, windows->array->dtype, window - offset)]--;
}

/* An array that is only on the GPU yields just the elements about each sequence's end. Returns false if it
 * cannot, or if those are most of it. */
static bool remove_by_gathering(kl_job *job, uint64_t *table, const kl_window_table *windows, int64_t reach)
{
    kl_lazy *lazy = windows->array->lazy;
    const int64_t length = kl_elements(windows->array), ends = windows->sequences.count - 1, span = 2 * reach;
    if (!lazy || !lazy->gather || kl_ranks(job) > 1 || span > length / 4 / ends) return false;
    const int64_t bytes = ends * span * 16; /* for a place and its element */
    if (bytes > kl_gpu_room(job) || !kl_has_room(job, (double)bytes)) return false;
    int64_t *places = kl_allocate(job, ends * span, sizeof *places);
    kl_value *near = kl_matrix(job, windows->array->dtype, ends * span, 1);
    for (int64_t s = 0; near && s < ends; s++)
        for (int64_t i = 0, from = kl_sequence_end(windows->sequences, s) - reach; i < span; i++)
            places[s * span + i] = KL_MAX(0, KL_MIN(from + i, length - 1));
    const bool is_gathered = near && lazy->gather(job, lazy, places, near) && job->status == KL_OK;
    for (int64_t s = 0, start = 0; is_gathered && s < ends; s++) {
        const int64_t end = kl_sequence_end(windows->sequences, s);
        remove_windows(table, windows, near->data, end - reach - s * span,
                       (kl_part){KL_MAX(start, end - reach), KL_MIN(end, length - reach)});
        start = end;
    }
    kl_release(near);
    kl_free(places);
    return is_gathered;
}

void kl_remove_crossings(kl_job *job, uint64_t *table, const void *plan)
{
    const kl_window_table *windows = plan;
    const kl_value *array = windows->array;
    const int64_t reach = windows->rule.order - 1 + windows->rule.lag,
                  step = KL_MAX(reach, kl_host_scratch(job) / 8);
    if (windows->sequences.count <= 1 || reach == 0 || remove_by_gathering(job, table, windows, reach))
        return;
    kl_part own = kl_own_elements(job, array);
    own.end = KL_MIN(own.end, kl_elements(array) - reach);
    kl_buffer buffer = {0};
    for (int64_t first = own.first; first < own.end && kl_check(job) == KL_OK; first += step) {
        const int64_t last = KL_MIN(first + step, own.end);
        const void *data = kl_elements_at(job, array, first, last - first + reach, &buffer);
        for (int64_t start = first, sequence = kl_sequence_holding(windows->sequences, first);
             data && start < last; sequence++) {
            const int64_t end = kl_sequence_end(windows->sequences, sequence);
            remove_windows(table, windows, data, first,
                           (kl_part){KL_MAX(start, end - reach), KL_MIN(end, last)});
            start = end;
        }
    }
    kl_free(buffer.data);
}
