/* Id and time make one sort key where their ranges fit 64 bits together. Otherwise the events are sorted by
 * time, and then stably by id. A GPU sorts them if it has room. */
#include "engine/sequence/event_log.h"

#include "engine/core/device_array.h"
#include "engine/core/extent.h"
#include "engine/core/lazy.h"
#include "engine/core/operand.h"
#include "engine/core/parallel.h"
#include "engine/core/residence.h"
#include "engine/core/sequences.h"
#include "engine/data/radix_sort.h"
#include "engine/sequence/event_times.h"

enum { STATES, IDS, TIMES, COLUMNS };
enum { SORTING_WORK = 400, GPU_BYTES_AN_EVENT = 72, MAX_GPU_EVENTS = 1 << 30 };

static kl_value *vector_of(kl_job *job, kl_value *value, const char *what, int64_t length)
{
    if (job->status != KL_OK) return NULL;
    if (value->kind == KL_TABLE && value->field_count == 1) value = value->fields->value;
    if (value->kind != KL_ARRAY || !kl_is_vector(value))
        kl_fail(job, KL_INVALID,
                "in an event log, %s must be a vector, such as one column of a table, named after a dot",
                what);
    else if (length >= 0 && kl_elements(value) != length)
        kl_fail(job, KL_INVALID, "there are %s events, but %s has %s entries. Give one for each",
                kl_format_count(length).text, what, kl_format_count(kl_elements(value)).text);
    return job->status == KL_OK ? kl_in_memory(job, value) : NULL;
}

static void read_text_times(kl_job *job, kl_value **times)
{
    kl_value *texts = *times;
    if (job->status != KL_OK || !texts || !texts->symbols) return;
    *times = kl_sort_keys_of_times(job, texts);
    kl_release(texts);
}

static bool lacks_some(kl_job *job, kl_value *column)
{
    kl_extent extent;
    if (!column || kl_find_extent(job, column, &extent) != KL_OK || kl_elements(column) == 0) return false;
    if (!column->symbols) return extent.flags & (KL_HAS_MISSING | KL_HAS_INFINITY);
    return kl_extent_low(extent, column->dtype) < 0 ||
           kl_extent_high(extent, column->dtype) >= (double)column->symbols->count;
}

static bool is_present(const kl_value *column, int64_t row)
{
    return !column || (column->symbols ? kl_text_at(column, row) != NULL : isfinite(kl_real_at(column, row)));
}

static void drop_unplaced_events(kl_job *job, kl_value *columns[COLUMNS])
{
    const bool lacks_ids = lacks_some(job, columns[IDS]), lacks_times = lacks_some(job, columns[TIMES]);
    const int64_t count = kl_elements(columns[STATES]);
    int64_t *rows = lacks_ids || lacks_times ? kl_allocate(job, count, sizeof *rows) : NULL, kept = 0;
    if (!rows) return;
    for (int64_t row = 0; row < count; row++)
        if (is_present(columns[IDS], row) && is_present(columns[TIMES], row)) rows[kept++] = row;
    kl_note(job, "%s %s left out, for want of %s%s", kl_format_count(count - kept).text,
            count - kept == 1 ? "event is" : "events are",
            !lacks_times ? "an id"
            : lacks_ids  ? "an id or a time"
                         : "a time",
            lacks_ids && columns[IDS]->symbols
                ? ". If an id is spelled like NA or null, load the file with na=none"
                : "");
    for (int i = 0; i < COLUMNS; i++) {
        kl_value *whole = columns[i];
        columns[i] = whole ? kl_chosen_elements(job, whole, rows, kept) : NULL;
        kl_release(whole);
    }
    kl_free(rows);
}

static kl_event_column sort_column(kl_job *job, kl_value *column, bool on_gpu)
{
    kl_extent extent;
    if (!column || kl_find_extent(job, column, &extent) != KL_OK || extent.low >= extent.high)
        return (kl_event_column){0};
    if (kl_is_float(column->dtype)) { /* -0 sorts as 0 */
        extent.low = kl_real_key(kl_key_real(extent.low) + 0.0);
        extent.high = kl_real_key(kl_key_real(extent.high) + 0.0);
    }
    return (kl_event_column){on_gpu ? kl_whole_on_device(job, column) : column->data, column->dtype,
                             extent.low, 64 - __builtin_clzll((extent.high - extent.low) | 1)};
}

static kl_sort_events_pass plan_sorts(kl_job *job, kl_value *columns[COLUMNS], bool on_gpu)
{
    const kl_event_column id = sort_column(job, columns[IDS], on_gpu),
                          time = sort_column(job, columns[TIMES], on_gpu);
    if (id.bits + time.bits <= 64) return (kl_sort_events_pass){{{id, time}}, .sort_count = 1};
    return (kl_sort_events_pass){{{.time = time}, {.id = id}}, .sort_count = 2};
}

/* The two sorts fill `sorted`, and return the sequences' starts, with room for their end. */
static kl_value *sort_on_gpu(kl_arena *arena, kl_value *columns[COLUMNS], kl_value *sorted)
{
    kl_job *job = arena->job;
    kl_sort_events_pass pass = plan_sorts(job, columns, true);
    pass.count = kl_elements(sorted);
    pass.states = kl_whole_on_device(job, columns[STATES]);
    pass.dtype = sorted->dtype;
    pass.starts = kl_device_alloc(arena, pass.count, sizeof *pass.starts);
    const kl_mirror found = kl_mirror_alloc(arena, 1, sizeof *pass.found);
    pass.sorted = sorted->copy.memory;
    pass.found = found.device;
    if (job->status == KL_OK) job->device->backend->sort_events(job->device, &pass);
    if (kl_download(job, found) != KL_OK) return NULL;
    const int64_t ids = *(const int64_t *)found.host;
    kl_value *starts = kl_vector(job, KL_INT64, ids + 1);
    if (starts) kl_download(job, (kl_mirror){starts->data, pass.starts, ids * 8});
    return starts;
}

typedef struct {
    kl_event_sort sort;
    bool is_first;
    kl_keyed_rows events;
    const kl_value *states;
    kl_value *sorted;
} host_sort;

static void key_events(void *state, int64_t first, int64_t end)
{
    const host_sort task = *(const host_sort *)state;
    for (int64_t i = first; i < end; i++) {
        const int64_t row = task.is_first ? i : task.events.rows[i].row;
        task.events.rows[i] = (kl_keyed_row){kl_event_key(task.sort, row), row};
    }
}

KL_INLINE void gather_as(kl_dtype dtype, const host_sort *task, int64_t first, int64_t end)
{
    const int64_t size = kl_dtype_size(dtype);
    const char *from = task->states->data;
    char *to = task->sorted->data;
    for (int64_t i = first; i < end; i++)
        memcpy(to + i * size, from + task->events.rows[i].row * size, (size_t)size);
}

static void gather_states(void *state, int64_t first, int64_t end)
{
    const host_sort *task = state;
    KL_SPECIALISE(task->sorted->dtype, gather_as, task, first, end)
}

static kl_value *sort_on_host(kl_arena *arena, kl_value *columns[COLUMNS], kl_value *sorted)
{
    kl_job *job = arena->job;
    const kl_sort_events_pass plan = plan_sorts(job, columns, false);
    const int64_t count = kl_elements(sorted);
    host_sort task = {.events = {kl_arena_alloc(arena, count, sizeof(kl_keyed_row)),
                                 kl_arena_alloc(arena, count, sizeof(kl_keyed_row)), count},
                      .states = columns[STATES],
                      .sorted = sorted};
    for (int turn = 0; turn < plan.sort_count; turn++) {
        const kl_stage outer = kl_begin_stage(job, 0.8 / (plan.sort_count - turn));
        task.sort = plan.sorts[turn];
        task.is_first = turn == 0;
        kl_begin_step(job, 0.2);
        if (kl_in_parallel(job, count, 4, key_events, &task) == KL_OK) kl_radix_sort(job, &task.events);
        kl_end_stage(job, outer);
    }
    kl_begin_step(job, 1);
    if (kl_in_parallel(job, count, 4, gather_states, &task) != KL_OK) return NULL;
    const kl_keyed_row *events = task.events.rows;
    int64_t *starts = (int64_t *)task.events.spare, ids = 0;
    for (int64_t i = 0; i < count; i++)
        if (i == 0 || kl_ids_differ(task.sort, events[i - 1].key, events[i].key)) starts[ids++] = i;
    kl_value *vector = kl_vector(job, KL_INT64, ids + 1);
    if (vector) memcpy(vector->data, starts, (size_t)ids * sizeof *starts);
    return vector;
}

static kl_value *sorted_into_sequences(kl_job *job, kl_value *columns[COLUMNS])
{
    const int64_t count = kl_elements(columns[STATES]);
    const bool on_gpu = job->device->is_gpu && count > 0 && count <= MAX_GPU_EVENTS &&
                        count * GPU_BYTES_AN_EVENT <= kl_gpu_room(job);
    kl_value *sorted = (on_gpu ? kl_gpu_array : kl_unset_array)(job, columns[STATES]->dtype, 1, &count);
    if (!sorted) return NULL;
    sorted->symbols = kl_texts_retain(columns[STATES]->symbols);
    kl_arena arena = {.job = job};
    kl_value *starts = (on_gpu ? sort_on_gpu : sort_on_host)(&arena, columns, sorted);
    kl_arena_free(&arena);
    if (starts) ((int64_t *)starts->data)[kl_elements(starts) - 1] = count;
    return kl_cut_into_sequences(job, sorted, starts);
}

kl_value *kl_sequences_of_log(kl_job *job, kl_value *states, kl_log_keys log, double work)
{
    kl_value *columns[COLUMNS] = {vector_of(job, states, "the states", -1)}, *sequences = NULL;
    if (!columns[STATES]) return NULL;
    const int64_t count = kl_elements(columns[STATES]);
    if (log.ids) columns[IDS] = vector_of(job, log.ids, "by=", count);
    if (log.times) columns[TIMES] = vector_of(job, log.times, "time=", count);
    kl_choose_device(job, (SORTING_WORK + work) * (double)count);
    const kl_stage outer = kl_begin_stage(job, 0.8);
    kl_begin_step(job, 0);
    read_text_times(job, &columns[TIMES]);
    kl_begin_step(job, 0);
    if (job->status == KL_OK) drop_unplaced_events(job, columns);
    if (job->status == KL_OK) sequences = sorted_into_sequences(job, columns);
    kl_end_stage(job, outer);
    for (int i = 0; i < COLUMNS; i++) kl_release(columns[i]);
    return sequences;
}
