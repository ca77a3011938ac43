/* The rows' numbers are sorted by each column in turn, from the last to the first, with a stable radix sort.
 */
#include "engine/data/sort.h"

#include "engine/core/grid.h"
#include "engine/core/lazy.h"
#include "engine/core/operand.h"
#include "engine/core/parallel.h"
#include "engine/data/dates.h"
#include "engine/data/radix_sort.h"
#include "engine/data/select.h"
#include "engine/data/tables.h"

typedef struct {
    int64_t column;
    bool descends;
} sort_key;

/* Returns a number that sorts as the cell should. */
KL_INLINE uint64_t key_of(kl_dtype dtype, const kl_value *column, int64_t row, bool descends)
{
    if (kl_is_float(dtype)) {
        const double x = kl_read_real(column->data, dtype, row);
        const uint64_t key = kl_real_key((descends ? -x : x) + 0.0);

        /* A negative number's key has the unused bits set. Clearing them lets the sort skip them. */
        return x != x ? UINT64_MAX << 29 : dtype == KL_FLOAT32 ? key >> 29 << 29 : key;
    }
    const uint64_t bits = (uint64_t)kl_read_integer(column->data, dtype, row);
    if (!column->symbols) return descends ? ~kl_integer_key(bits, dtype) : kl_integer_key(bits, dtype);
    const uint64_t count = (uint64_t)column->symbols->count;
    return bits >= count ? count : descends ? count - 1 - bits : bits;
}

KL_INLINE void fill_keys(kl_dtype dtype, const kl_value *column, bool descends, kl_keyed_row *rows,
                         int64_t first, int64_t end)
{
    for (int64_t i = first; i < end; i++) rows[i].key = key_of(dtype, column, rows[i].row, descends);
}

typedef struct {
    const kl_value *column;
    bool descends;
    kl_keyed_row *rows;
} keying;

static void number_rows(void *rows, int64_t first, int64_t end)
{
    for (int64_t row = first; row < end; row++) ((kl_keyed_row *)rows)[row].row = row;
}

static void key_rows(void *state, int64_t first, int64_t end)
{
    const keying *task = state;
    KL_SPECIALISE(task->column->dtype, fill_keys, task->column, task->descends, task->rows, first, end)
}

static void sort_by(kl_job *job, const kl_value *column, bool descends, kl_keyed_rows *list)
{
    kl_begin_step(job, 0.2);
    if (kl_in_parallel(job, list->count, 4, key_rows, &(keying){column, descends, list->rows}) == KL_OK)
        kl_radix_sort(job, list);
}

static int64_t find_keys(kl_arena *arena, kl_texts *names, kl_column_words by, sort_key **keys)
{
    kl_job *job = arena->job;
    int64_t count = 0;
    if (by.count == 0 && names->count > 1)
        kl_fail(job, KL_INVALID, "sort needs by=, as in: by=%s,-%s", kl_text(names, 0), kl_text(names, 1));
    kl_texts_index(job, names);
    for (int64_t i = 0; job->status == KL_OK && i < KL_MAX(by.count, 1); i++) {
        kl_arena own = {.job = job};
        const char *word = by.count ? by.each[i] : "0";
        const bool descends = *word == '-' && kl_texts_find(names, word) < 0;
        word += descends;
        const kl_column_list list =
            kl_choose_columns(&own, names, (kl_column_words){&word, 1}, (kl_column_words){0});
        for (int64_t j = 0; j < list.count && kl_grow(job, keys, count + 1, sizeof **keys); j++)
            (*keys)[count++] = (sort_key){list.columns[j], descends};
        kl_arena_free(&own);
    }
    return count;
}

static kl_value *column_in_memory(kl_job *job, kl_value *value, int64_t index)
{
    if (value->kind == KL_TABLE) return kl_retain(value->fields[index].value);
    kl_value *column = kl_columns_of(job, value, &index, 1), *whole = kl_in_memory(job, column);
    kl_release(column);
    return whole;
}

/* Returns the rows' numbers in order, in the arena. */
static int64_t *order_of(kl_arena *arena, kl_value *value, kl_texts *names, kl_column_words by)
{
    kl_job *job = arena->job;
    sort_key *keys = NULL;
    const int64_t key_count = find_keys(arena, names, by, &keys), rows = kl_rows(value);
    kl_keyed_rows list = {kl_arena_alloc(arena, rows, sizeof *list.rows),
                          kl_arena_alloc(arena, rows, sizeof *list.rows), rows};
    kl_begin_step(job, 0.05);
    kl_in_parallel(job, rows, 4, number_rows, list.rows);
    for (int64_t i = key_count; i-- > 0 && job->status == KL_OK;) {
        const kl_stage outer = kl_begin_stage(job, 1.0 / (double)(i + 2));
        kl_value *column = column_in_memory(job, value, keys[i].column);
        const char *date = column && column->symbols ? kl_unsortable_date_among(column->symbols) : NULL;
        if (date)
            kl_note(job,
                    "%s is sorted as text, which for a date like \"%s\" is not its order in time. For that, "
                    "derive "
                    "a column with date(), and sort by it",
                    kl_text(names, keys[i].column), date);
        if (column) sort_by(job, column, keys[i].descends, &list);
        kl_release(column);
        kl_end_stage(job, outer);
    }
    int64_t *order = (int64_t *)list.spare;
    const int64_t count = job->status == KL_OK ? rows : 0;
#pragma omp parallel for num_threads(job->threads) if (count > 1 << 16)
    for (int64_t i = 0; i < count; i++) order[i] = list.rows[i].row;
    kl_free(keys);
    return order;
}

kl_status kl_sort(kl_job *job, kl_value *value, kl_column_words by, kl_value **out)
{
    if (job->status != KL_OK) return job->status;
    job->choice = (kl_device_choice){.kind = KL_DEVICE_CPU};
    kl_arena arena = {.job = job};
    kl_value *unsorted = value->kind == KL_ARRAY ? kl_retain(value) : kl_as_table(job, value);
    kl_grid grid = {0};
    if (unsorted && kl_grid_of(job, unsorted, &grid) == KL_OK) {
        int64_t *order = order_of(&arena, unsorted, grid.names, by);
        kl_begin_step(job, 1);
        kl_deliver(job, kl_rows_in_order(job, unsorted, order), out);
    }
    kl_grid_free(&grid);
    kl_release(unsorted);
    kl_arena_free(&arena);
    return job->status;
}
