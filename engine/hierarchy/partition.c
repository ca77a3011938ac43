#include "engine/hierarchy/partition.h"

int32_t *kl_number_by_first_rows(kl_arena *arena, kl_value *labels, int64_t limit)
{
    int32_t *numbers = kl_arena_alloc(arena, limit, sizeof *numbers), next = 0;
    if (!numbers) return NULL;
    memset(numbers, 0xff, (size_t)limit * sizeof *numbers);
    for (int32_t *label = labels->data, *end = label + kl_elements(labels); label < end; label++) {
        if (*label < 0) continue;
        if (numbers[*label] < 0) numbers[*label] = next++;
        *label = numbers[*label];
    }
    return numbers;
}

void kl_add_partition(kl_job *job, kl_value *result, kl_value *labels, kl_value *rows)
{
    if (job->status != KL_OK) return;
    const int32_t *of_row = labels->data;
    const int64_t count = kl_elements(labels);
    int32_t k = 0;
    for (int64_t row = 0; row < count; row++) k = KL_MAX(k, of_row[row] + 1);
    kl_value *sizes = kl_vector(job, KL_INT64, k);
    for (int64_t row = 0; sizes && row < count; row++)
        if (of_row[row] >= 0) ((int64_t *)sizes->data)[of_row[row]]++;
    if (kl_rows(rows) == count && !labels->row_names) labels->row_names = kl_texts_retain(rows->row_names);
    kl_add_field(job, result, "k", kl_integer(job, k), 0);
    kl_add_field(job, result, "size", sizes, KL_COLUMN);
    kl_add_field(job, result, "labels", kl_retain(labels), KL_LONG);
    kl_add_field(job, result, "rows", kl_retain(rows), KL_HIDDEN);
}
