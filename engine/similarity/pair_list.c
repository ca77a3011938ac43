#include "engine/similarity/pair_list.h"

#include "engine/core/collectives.h"
#include "engine/core/small_string.h"
#include "engine/data/radix_sort.h"

/* Entries go round the ranks as pairs of int64. */
enum { ENTRY_WORDS = sizeof(kl_coo_entry) / sizeof(int64_t) };

static bool make_room(kl_pair_list *list, int64_t more)
{
    if (list->job->status != KL_OK) return false;
    if (kl_grow(list->job, &list->entries, list->count + more, sizeof *list->entries)) return true;
    kl_explain(list->job, "above=%g keeps over %s pairs, so a higher one may do: ", list->threshold,
               kl_format_count(list->count).text);
    return false;
}

static void keep(kl_pair_list *list, int64_t row, int64_t column, double score)
{
    if (!(score > list->threshold) || (list->is_symmetric && column >= row)) return;
    list->entries[list->count++] = list->is_symmetric ? (kl_coo_entry){(int32_t)column, (int32_t)row, score}
                                                      : (kl_coo_entry){(int32_t)row, (int32_t)column, score};
}

void kl_keep_entries(kl_pair_list *list, const kl_coo_entry *entries, int64_t count, int64_t first_row,
                     int64_t first_column)
{
    if (count == 0 || !make_room(list, count)) return;
    kl_coo_entry *fetched = list->entries + list->count;
    if (kl_download(list->job, (kl_mirror){fetched, (void *)entries, count * (int64_t)sizeof *entries}) !=
        KL_OK)
        return;
    const kl_coo_entry *from = list->job->device->is_gpu ? fetched : entries;
    for (int64_t i = 0; i < count; i++)
        keep(list, first_row + from[i].row, first_column + from[i].column, from[i].value);
}

void kl_keep_scores(kl_pair_list *list, const double *scores, int64_t count, int64_t row,
                    int64_t first_column)
{
    if (!make_room(list, count)) return;
    for (int64_t i = 0; i < count; i++) keep(list, row, first_column + i, scores[i]);
}

static void gather_ranks(kl_pair_list *list)
{
    kl_job *job = list->job;
    if (kl_ranks(job) == 1) return;
    kl_value *passed = kl_matrix(job, KL_INT64, list->count, ENTRY_WORDS);
    if (passed && list->count) memcpy(passed->data, list->entries, (size_t)kl_bytes(passed));
    for (int step = 1; step < kl_ranks(job) && (passed = kl_ring_shift(job, passed)); step++) {
        if (!make_room(list, kl_rows(passed))) continue;
        memcpy(list->entries + list->count, passed->data, (size_t)kl_bytes(passed));
        list->count += kl_rows(passed);
    }
    kl_release(passed);
}

void kl_report_pairs(kl_pair_list *list, kl_value *result)
{
    kl_job *job = list->job;
    gather_ranks(list);
    kl_arena arena = {.job = job};
    kl_keyed_rows sorted = {kl_arena_alloc(&arena, list->count, sizeof(kl_keyed_row)),
                            kl_arena_alloc(&arena, list->count, sizeof(kl_keyed_row)), list->count};
    for (int64_t i = 0; job->status == KL_OK && i < list->count; i++)
        sorted.rows[i] =
            (kl_keyed_row){(uint64_t)list->entries[i].row << 32 | (uint64_t)list->entries[i].column, i};
    if (job->status == KL_OK) kl_radix_sort(job, &sorted);
    kl_value *rows = kl_vector(job, KL_INT32, list->count), *columns = kl_vector(job, KL_INT32, list->count),
             *scores = kl_vector(job, KL_FLOAT64, list->count);
    for (int64_t i = 0; scores && i < list->count; i++) {
        const kl_coo_entry entry = list->entries[sorted.rows[i].row];
        ((int32_t *)rows->data)[i] = entry.row;
        ((int32_t *)columns->data)[i] = entry.column;
        ((double *)scores->data)[i] = entry.value;
    }
    kl_add_field(job, result, "pairs", kl_integer(job, list->count), 0);
    kl_add_field(job, result, "row", rows, KL_LONG);
    kl_add_field(job, result, "column", columns, KL_LONG);
    kl_add_field(job, result, "score", scores, KL_LONG);
    kl_arena_free(&arena);
}
