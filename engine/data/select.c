#include "engine/data/select.h"

#include "engine/core/computed.h"
#include "engine/core/grid.h"
#include "engine/core/operand.h"
#include "engine/core/parallel.h"
#include "engine/data/mask.h"
#include "engine/data/rows.h"
#include "engine/data/sample.h"
#include "engine/data/steps.h"
#include "engine/data/subset.h"
#include "engine/data/tables.h"
#include "engine/similarity/documents.h"

typedef struct {
    kl_job *job;
    kl_arena arena;
    kl_value *value;
    kl_grid grid;
    int64_t *rows, row_count; /* `rows` is NULL if all are taken, or if the mask alone chooses them */
    const int64_t *columns;
    int64_t column_count;
    kl_value *holds; /* the result of if= */
    kl_mask mask;
} selection;

static void choose_columns(selection *at, const kl_select_options *options)
{
    const kl_column_list chosen =
        kl_choose_columns(&at->arena, at->grid.names, options->columns, options->without);
    at->columns = chosen.columns;
    at->column_count = chosen.count;
    if (at->column_count == 0) kl_fail(at->job, KL_INVALID, "no column is left to select");
}

/* A row's norm is missing if any of its cells is. */
static void drop_incomplete_lazy_rows(selection *at)
{
    kl_job *job = at->job;
    kl_value *part = kl_subset_of(job, at->value,
                                  (kl_subset){at->rows, at->columns, at->row_count, at->column_count}, 2,
                                  (int64_t[]){at->row_count, at->column_count}),
             *lazy_norms =
                 part ? kl_reduced_rows(job, part, at->column_count,
                                        (kl_row_pass){KL_ROW_NORM, KL_WRITE_STATISTIC, .dtype = KL_FLOAT32})
                      : NULL,
             *norms = kl_in_memory(job, lazy_norms);
    int64_t kept = 0;
    for (int64_t i = 0; norms && i < at->row_count; i++)
        if (!kl_is_missing_at(norms, i)) at->rows[kept++] = at->rows[i];
    at->row_count = kept;
    kl_release(norms);
    kl_release(lazy_norms);
    kl_release(part);
}

static void drop_incomplete_rows(selection *at)
{
    int64_t kept = 0;
    const int64_t rows_a_check = kl_piece_length(at->column_count);
    for (int64_t i = 0; i < at->row_count && (i % rows_a_check || kl_check(at->job) == KL_OK); i++) {
        bool complete = true;
        for (int64_t j = 0; complete && j < at->column_count; j++) {
            kl_grid_column column = at->grid.columns[at->columns[j]];
            complete = !kl_is_missing_at(column.array, column.first + at->rows[i] * column.stride);
        }
        if (complete) at->rows[kept++] = at->rows[i];
    }
    at->row_count = kept;
}

static void filter_rows(selection *at, const kl_select_options *options)
{
    kl_job *job = at->job;
    const kl_stage outer = kl_begin_stage(job, 0.3);
    at->holds = kl_calc_column(job, &(kl_formula){options->filter, options->scope, .subject = at->value},
                               at->grid.rows, KL_AS_CONDITION);
    kl_end_stage(job, outer);
    kl_begin_step(job, 1);
    if (!at->holds) return;
    at->mask = kl_mask_of(&at->arena, at->holds, options->row_count ? options->rows : NULL, at->row_count);
    at->row_count = at->mask.kept;
    if (at->rows) kl_list_kept_rows(job, &at->mask, at->rows);
}

static void list_rows(selection *at, const kl_select_options *options)
{
    at->rows = kl_arena_alloc(&at->arena, at->row_count, sizeof *at->rows);
    if (!at->rows || (options->filter && !options->row_count)) return; /* filter_rows then lists them */
    int64_t last = -1;
#pragma omp parallel for num_threads(at->job->threads) reduction(max : last) if (at->row_count > 1 << 16)
    for (int64_t i = 0; i < at->row_count; i++) {
        at->rows[i] = options->row_count ? options->rows[i] : i;
        last = KL_MAX(last, at->rows[i]);
    }
    for (int64_t i = 0; last >= at->grid.rows && at->job->status == KL_OK; i++)
        if (at->rows[i] >= at->grid.rows)
            kl_fail(at->job, KL_INVALID, "there is no row %ld: there are %ld, which count from 0",
                    at->rows[i], at->grid.rows);
}

static bool filters_rows(const kl_select_options *options)
{
    return options->row_count || options->condition_count || options->filter || options->drop_missing;
}

/* A plain table that if= alone filters is copied tile by tile, with no list of all its kept rows. */
static bool needs_list(const selection *at, const kl_select_options *options)
{
    return at->value->kind != KL_TABLE || at->grid.row_names || kl_documents(at->value) ||
           options->row_count || options->condition_count || options->drop_missing || options->sample;
}

static void choose_rows(selection *at, const kl_select_options *options)
{
    at->row_count = options->row_count ? options->row_count : at->grid.rows;
    if (!filters_rows(options) && !options->sample) return;
    if (needs_list(at, options)) list_rows(at, options);
    const int64_t offered = at->row_count;
    if (options->filter) filter_rows(at, options);
    for (int64_t i = 0; at->job->status == KL_OK && i < options->condition_count; i++)
        at->row_count =
            kl_keep_rows_where(at->job, options->conditions[i], at->grid.rows, at->rows, at->row_count);
    int64_t meeting = at->row_count;
    if (at->job->status == KL_OK && options->drop_missing)
        (kl_is_lazy(at->value) ? drop_incomplete_lazy_rows : drop_incomplete_rows)(at);
    if (at->job->status == KL_OK && offered > 0 && at->row_count == 0)
        kl_note(at->job, "no row is kept: %s",
                meeting > 0 ? "missing=drop finds a missing cell in each. Choose fewer columns"
                : options->filter
                    ? "none meets the conditions. To see what a column holds, use describe or count"
                : options->condition_count > 1
                    ? "none meets every where= at once"
                    : "none meets where=. To see what a column holds, use describe or count");
    if (options->sample > at->row_count)
        kl_note(at->job, "sample=%ld is more than the %ld rows, so all are kept", options->sample,
                at->row_count);
    if (at->job->status == KL_OK && options->sample)
        at->row_count =
            kl_sample_part(at->rows, at->row_count, 0, at->row_count, options->sample, options->seed);
}

static kl_texts *chosen_names(kl_job *job, kl_texts *names, const int64_t *chosen, int64_t count)
{
    if (!chosen) return kl_texts_retain(names);
    kl_texts *kept = names ? kl_texts_new(job) : NULL;
    for (int64_t i = 0; kept && i < count; i++)
        kl_texts_add(job, kept, kl_text(names, chosen[i]), (int64_t)strlen(kl_text(names, chosen[i])));
    return kept;
}

KL_INLINE void copy_chosen(kl_dtype dtype, const char *from, const int64_t *chosen, int64_t count, char *to,
                           int64_t first)
{
    const int64_t size = kl_dtype_size(dtype);
    for (int64_t i = 0; i < count; i++)
        memcpy(to + (first + i) * size, from + chosen[i] * size, (size_t)size);
}

/* Every column is copied for one tile of the rows, while their list is in the cache. */
static void gather_tile(const selection *at, int64_t tile, const kl_value *made)
{
    int64_t listed[KL_MASK_TILE];
    const int64_t first = at->rows ? tile * KL_MASK_TILE : at->mask.before[tile],
                  count = at->rows ? KL_MIN(KL_MASK_TILE, at->row_count - first)
                                   : kl_list_tile(&at->mask, tile, listed);
    for (int64_t j = 0; j < at->column_count && !kl_cancelled(at->job); j++) {
        const kl_value *from = at->value->fields[at->columns[j]].value;
        KL_SPECIALISE(from->dtype, copy_chosen, from->data, at->rows ? at->rows + first : listed, count,
                      made->fields[j].value->data, first)
    }
}

static void gather_rows(const selection *at, const kl_value *made)
{
    enum { ROUND = 1 << 10 };
    kl_job *job = at->job;
    const int64_t tiles = at->rows ? kl_divide_up(at->row_count, KL_MASK_TILE) : at->mask.tiles;
    for (int64_t start = 0; start < tiles && kl_advance(job, (double)start / (double)tiles) == KL_OK;
         start += ROUND) {
        const int64_t end = KL_MIN(start + ROUND, tiles);
#pragma omp parallel for num_threads(job->threads) if (end - start > 1)
        for (int64_t tile = start; tile < end; tile++) gather_tile(at, tile, made);
    }
    kl_check(job);
}

static kl_value *selected_table(const selection *at, kl_texts *row_names)
{
    kl_job *job = at->job;
    const bool copies = at->rows || at->holds;
    kl_value *made = kl_container(job, KL_TABLE);

    if (made && kl_documents(at->value))
        made->table.documents = at->rows ? kl_csr_rows(job, kl_documents(at->value), at->rows, at->row_count)
                                         : kl_retain(kl_documents(at->value));
    for (int64_t j = 0; j < at->column_count && kl_check(job) == KL_OK; j++) {
        kl_value *whole = at->value->fields[at->columns[j]].value,
                 *column = copies ? kl_unset_array(job, whole->dtype, 1, &at->row_count)
                                  : kl_view(job, whole, 0, at->row_count);
        if (column) column->row_names = kl_texts_retain(row_names);
        if (column && copies) column->symbols = kl_texts_retain(whole->symbols);
        kl_add_field(job, made, kl_text(at->grid.names, at->columns[j]), column, 0);
    }
    if (copies) gather_rows(at, made);
    return made;
}

static kl_value *selected_array(const selection *at, bool keeps_columns)
{
    kl_value *array = at->value;
    int64_t shape[KL_MAX_DIMENSIONS] = {at->row_count, at->column_count};
    if (keeps_columns) memcpy(shape + 1, array->shape + 1, sizeof shape - sizeof *shape);
    const kl_subset chosen = {at->rows, keeps_columns ? NULL : at->columns, at->row_count, at->column_count};
    kl_value *made = kl_subset_of(at->job, array, chosen, keeps_columns ? KL_MAX(array->ndim, 1) : 2, shape);
    if (made && kl_is_computed_on_device(made)) made = kl_evaluated(at->job, made, NULL);
    if (made) made->is_vectors = array->is_vectors;
    return made;
}

static kl_value *selected(const selection *at, bool keeps_columns)
{
    kl_texts *row_names = chosen_names(at->job, at->grid.row_names, at->rows, at->row_count);
    kl_value *made =
        at->value->kind == KL_TABLE ? selected_table(at, row_names) : selected_array(at, keeps_columns);
    if (made) made->row_names = kl_texts_retain(row_names);
    if (made)
        made->column_names = chosen_names(at->job, at->value->column_names, at->columns, at->column_count);
    kl_texts_release(row_names);
    const bool is_by_position = !keeps_columns && !at->value->column_names && at->value->kind == KL_ARRAY;
    kl_value *step = is_by_position ? kl_new_step(at->job, KL_SELECT_STEP, at->value) : NULL;
    if (step)
        kl_add_field(at->job, step, "positions",
                     kl_vector_from(at->job, KL_INT64, at->column_count, at->columns), 0);
    kl_remember(at->job, made, at->value, step);
    return made;
}

/* Reads into memory what is better chosen there: a plain sample of a lazy array, which needs no list of all
 * its rows, or text that has missing cells to find. Returns NULL for anything else. */
static kl_value *part_in_memory(kl_job *job, kl_value *array, const kl_select_options *options)
{
    if (!kl_is_lazy(array) || kl_is_only_on_gpu(array) || kl_sparse_of(array)) return NULL;
    if (array->symbols && options->drop_missing) return kl_in_memory(job, array);
    if (!options->sample || filters_rows(options) || array->row_names || kl_columns(array) == 0) return NULL;
    kl_value *part = kl_sample_rows(job, array, kl_columns(array), options->sample, options->seed, NULL);
    if (!part) return NULL;
    part->ndim = array->ndim;
    memcpy(part->shape + 1, array->shape + 1, sizeof part->shape - sizeof *part->shape);
    part->column_names = kl_texts_retain(array->column_names);
    part->symbols = kl_texts_retain(array->symbols);
    part->steps = kl_retain(array->steps);
    return part;
}

kl_status kl_select(kl_job *job, kl_value *value, kl_select_options options, kl_value **out)
{
    if (job->status == KL_OK && (value->kind == KL_SEQUENCES || value->kind == KL_LIST))
        kl_as_numbers(job, value); /* fails the job with the reason */
    if (job->status == KL_OK && value->kind == KL_ARRAY) kl_choose_device_of(job, value);
    if (job->status != KL_OK) return job->status;
    kl_value *part =
        value->kind == KL_RESULT ? kl_as_table(job, value) : part_in_memory(job, value, &options);
    selection at = {.job = job, .arena.job = job, .value = part ? part : value};
    if (kl_grid_of(job, at.value, &at.grid) == KL_OK) choose_columns(&at, &options);
    if (job->status == KL_OK) choose_rows(&at, &options);
    kl_value *made =
        job->status == KL_OK ? selected(&at, !options.columns.count && !options.without.count) : NULL;
    kl_grid_free(&at.grid);
    kl_arena_free(&at.arena);
    kl_release(at.holds);
    kl_release(part);
    return kl_deliver(job, made, out);
}

kl_value *kl_columns_of(kl_job *job, kl_value *array, const int64_t *columns, int64_t count)
{
    if (job->status != KL_OK || kl_choose_device_of(job, array) != KL_OK) return NULL;
    const selection at = {job,
                          .value = array,
                          .grid.row_names = array->row_names,
                          .row_count = kl_rows(array),
                          .columns = columns,
                          .column_count = count};
    return kl_delivered(job, selected(&at, false));
}

kl_value *kl_rows_in_order(kl_job *job, kl_value *value, int64_t *order)
{
    selection at = {job, .arena.job = job, .value = value, .rows = order, .row_count = kl_rows(value)};
    if (kl_choose_device(job, 0) == KL_OK && kl_grid_of(job, value, &at.grid) == KL_OK)
        choose_columns(&at, &(kl_select_options){0});
    kl_value *made = job->status == KL_OK ? selected(&at, true) : NULL;
    kl_grid_free(&at.grid);
    kl_arena_free(&at.arena);
    return kl_delivered(job, made);
}
