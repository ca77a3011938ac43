#include "engine/similarity/pair_rows.h"

#include "engine/core/small_string.h"

static kl_status refuse_row(kl_job *job, const kl_value *array, int64_t row, double length)
{
    const char *name = array->row_names ? kl_text(array->row_names, row) : "";
    return kl_fail(job, KL_INVALID, "row %ld%s%s%s holds %s, so it has no cosine. Leave it out with select%s",
                   row, name[0] ? " (" : "", kl_excerpt(name, (int64_t)strlen(name)).text, name[0] ? ")" : "",
                   isnan(length) ? "a missing value" : "an infinity", isnan(length) ? " missing=drop" : "");
}

/* Picked rows are gathered and uploaded alone if they are few, or if the array would not fit. */
kl_pair_operand kl_rows_on_device(kl_arena *arena, kl_value *array, kl_dtype dtype, const int32_t *picks,
                                  int64_t count)
{
    kl_job *job = arena->job;
    kl_pair_operand rows = {.dtype = dtype, .count = count, .columns = kl_columns(array)};
    if (job->status != KL_OK) return rows;
    kl_block held = {NULL, array->dtype, kl_rows(array), rows.columns, 0};
    bool is_gpu = job->device->is_gpu, has_room = !is_gpu || kl_bytes(array) <= kl_gpu_room(job) / 4;
    bool is_in_place = dtype == array->dtype && (!is_gpu || kl_is_on_gpu(array));
    if (picks && (!has_room || (!is_in_place && count < held.rows / 4))) {
        int64_t bytes = rows.columns * kl_dtype_size(array->dtype);
        char *gathered = kl_arena_alloc(arena, count, bytes);
        for (int64_t i = 0; gathered && i < count; i++)
            memcpy(gathered + i * bytes, (const char *)array->data + picks[i] * bytes, (size_t)bytes);
        held.data = kl_uploaded(arena, gathered, count * bytes);
        held.rows = count;
    } else {
        held.data = kl_whole_on_device(job, array);
        if (picks) rows.picks = kl_uploaded(arena, picks, count * (int64_t)sizeof *picks);
    }
    rows.data = held.data;
    if (dtype == array->dtype) return rows;
    void *converted = kl_device_alloc(arena, held.rows, held.columns * kl_dtype_size(dtype));
    if (converted) job->device->backend->convert(job->device, held, converted, dtype);
    rows.data = converted;
    return rows;
}

const int32_t *kl_picks_in(kl_arena *arena, const kl_value *array, const int32_t *list, kl_part part)
{
    const int64_t count = part.end - part.first;
    if (list || count == kl_rows(array)) return list ? list + part.first : NULL;
    int32_t *picks = kl_arena_alloc(arena, count, sizeof *picks);
    for (int64_t i = 0; picks && i < count; i++) picks[i] = (int32_t)(part.first + i);
    return picks;
}

kl_measured_rows kl_measure_rows(kl_arena *arena, kl_value *array, kl_dtype dtype, const int32_t *picks,
                                 int64_t count, bool packs)
{
    kl_job *job = arena->job;
    if (job->status != KL_OK) return (kl_measured_rows){0};
    kl_pair_operand rows = kl_rows_on_device(arena, array, dtype, picks, count);
    kl_mirror lengths = kl_mirror_alloc(arena, count, sizeof(kl_length));
    rows.lengths = lengths.device;
    if (packs) rows.packed = kl_device_alloc(arena, kl_packed_bytes(count, rows.columns), 1);
    if (job->status == KL_OK) job->device->backend->pack_unit_rows(job->device, &rows);

    const kl_length *found = lengths.host;
    kl_download(job, lengths);
    int64_t first = -1; /* of the rows that are not finite, the one that comes first in the array */
    for (int64_t i = 0; i < count && job->status == KL_OK; i++)
        if (!isfinite(found[i].length) && (first < 0 || (picks && picks[i] < picks[first]))) first = i;
    if (first >= 0) refuse_row(job, array, picks ? picks[first] : first, found[first].length);
    return (kl_measured_rows){rows, found};
}
