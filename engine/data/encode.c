/* A step reads the encoded columns, and writes their COLUMN=LEVEL columns. Its field `starts` says where each
 * column's begin among those. */
#include "engine/data/encode.h"

#include "engine/core/parallel.h"
#include "engine/core/small_string.h"
#include "engine/data/levels.h"
#include "engine/data/steps.h"
#include "engine/data/tables.h"

typedef struct {
    kl_texts *columns, *indicators;
    int64_t *starts; /* [columns + 1] */
} encoding;

/* Returns COLUMN=LEVEL, in a buffer that grows and is for kl_free. */
static const char *indicator_name(kl_job *job, char **buffer, const char *column, const char *level)
{
    if (!kl_grow(job, buffer, (int64_t)(strlen(column) + strlen(level) + 2), 1)) return "";
    stpcpy(stpcpy(stpcpy(*buffer, column), "="), level);
    return *buffer;
}

/* Adds a column's levels to the plan, unless there are more than `most`. Returns whether it did. */
static bool plan_column(kl_job *job, encoding *plan, const kl_field *column, int64_t most)
{
    kl_value *texts = kl_as_texts(job, column->value);
    if (job->status == KL_INVALID) kl_explain(job, "column %s cannot be encoded: ", column->name);
    int64_t *cells = texts ? kl_cells_of_symbols(job, texts) : NULL, levels = 0;
    char *name = NULL;
    for (int64_t i = 0; cells && i < texts->symbols->count; i++) levels += cells[i] > 0;
    if (cells && levels <= most &&
        kl_grow(job, &plan->starts, plan->columns->count + 2, sizeof *plan->starts)) {
        for (int64_t i = 0; i < texts->symbols->count; i++)
            if (cells[i])
                kl_texts_add_indexed(job, plan->indicators,
                                     indicator_name(job, &name, column->name, kl_text(texts->symbols, i)));
        plan->starts[plan->columns->count + 1] = plan->indicators->count;
        kl_texts_add_indexed(job, plan->columns, column->name);
    }
    kl_free(name);
    kl_free(cells);
    kl_release(texts);
    return levels <= most;
}

/* `fate` says what becomes of a column with too many levels. */
static encoding plan_encoding(kl_job *job, const kl_value *table, kl_column_words chosen, const char *fate)
{
    kl_arena arena = {.job = job};
    encoding plan = {kl_texts_new(job), kl_texts_new(job), kl_allocate(job, 1, sizeof *plan.starts)};
    kl_texts *names = kl_column_names(job, table);
    const kl_column_list list =
        names ? kl_choose_columns(&arena, names, chosen, (kl_column_words){0}) : (kl_column_list){0};
    char skipped[400] = "";
    for (int64_t i = 0; i < list.count && kl_check(job) == KL_OK; i++) {
        const kl_field *column = &table->fields[list.columns[i]];
        if ((chosen.count || column->value->symbols) &&
            !plan_column(job, &plan, column, chosen.count ? INT64_MAX : KL_MAX_LEVELS))
            kl_append_to_list(skipped, sizeof skipped, column->name);
    }
    if (skipped[0]) kl_note(job, "columns of over %d levels %s: %s", KL_MAX_LEVELS, fate, skipped);
    kl_texts_release(names);
    kl_arena_free(&arena);
    return plan;
}

static void free_encoding(encoding *plan)
{
    kl_texts_release(plan->columns);
    kl_texts_release(plan->indicators);
    kl_free(plan->starts);
}

typedef struct {
    const kl_value *texts;
    const int64_t *offsets; /* [symbol]: of its indicator from the row's first, or -1 */
    uint8_t *to;
    int64_t row_stride;
} marking;

static void mark_rows(void *state, int64_t first, int64_t end)
{
    const marking task = *(const marking *)state;
    const uint64_t symbols = (uint64_t)task.texts->symbols->count;
    for (int64_t row = first; row < end; row++) {
        const uint64_t code = (uint64_t)kl_integer_at(task.texts, row);
        if (code < symbols && task.offsets[code] >= 0)
            task.to[row * task.row_stride + task.offsets[code]] = 1;
    }
}

/* Writes the ones of the plan's column `index`, whose cells are `vector`. `to` is its first level's. */
static void mark(kl_job *job, const encoding *plan, int64_t index, kl_value *vector, uint8_t *to,
                 int64_t row_stride, int64_t level_stride)
{
    const char *column = kl_text(plan->columns, index);
    kl_value *texts = kl_as_texts(job, vector);
    int64_t *offsets = texts ? kl_cells_of_symbols(job, texts) : NULL, unseen = 0;
    char *name = NULL, examples[200] = "";
    for (int64_t i = 0; job->status == KL_OK && i < texts->symbols->count; i++) {
        const char *level = kl_text(texts->symbols, i);
        const int64_t cells = offsets[i],
                      found = cells
                                  ? kl_texts_find(plan->indicators, indicator_name(job, &name, column, level))
                                  : -1;
        const bool is_known = found >= plan->starts[index] && found < plan->starts[index + 1];
        offsets[i] = is_known ? (found - plan->starts[index]) * level_stride : -1;
        if (is_known || !cells) continue;
        unseen += cells;
        kl_append_to_list(examples, sizeof examples, level);
    }
    if (unseen)
        kl_note(job, "%s %s a level of %s that the model has not seen, and so all zeros for it: %s",
                kl_format_count(unseen).text, unseen > 1 ? "rows have" : "row has", column, examples);
    if (job->status == KL_OK)
        kl_in_parallel(job, kl_elements(texts), 4, mark_rows, &(marking){texts, offsets, to, row_stride});
    kl_free(name);
    kl_free(offsets);
    kl_release(texts);
}

static void add_indicators(kl_job *job, const encoding *plan, int64_t index, kl_value *vector,
                           kl_value *table)
{
    const int64_t first = plan->starts[index], levels = plan->starts[index + 1] - first,
                  rows = kl_rows(vector);
    kl_check_table_width(job, table->field_count + levels);
    kl_value *block = kl_matrix(job, KL_UINT8, levels, rows);
    if (block) mark(job, plan, index, vector, block->data, 1, rows);
    for (int64_t level = 0; job->status == KL_OK && level < levels; level++) {
        kl_value *column = kl_view(job, block, level * rows, rows);
        kl_add_column(job, table, kl_text(plan->indicators, first + level), column);
        kl_release(column);
    }
    kl_release(block);
}

/* `wanted` names the only columns of the table to keep or encode, or is NULL for all. */
static kl_value *encoded(kl_job *job, const kl_value *table, const encoding *plan, const kl_texts *wanted)
{
    kl_value *made = kl_table_like(job, table);
    for (int i = 0; job->status == KL_OK && i < table->field_count; i++) {
        const kl_field column = table->fields[i];
        if (wanted && kl_texts_find(wanted, column.name) < 0) continue;
        const kl_stage outer = kl_begin_stage(job, 1.0 / (table->field_count - i));
        kl_begin_step(job, 1);
        const int64_t index = kl_texts_find(plan->columns, column.name);
        if (index < 0) kl_add_column(job, made, column.name, column.value);
        else add_indicators(job, plan, index, column.value, made);
        kl_end_stage(job, outer);
    }
    if (made && made->field_count == 0)
        kl_fail(job, KL_INVALID, "every cell is missing, so no column is left");
    return kl_delivered(job, made);
}

kl_status kl_encode_table(kl_job *job, kl_value *value, kl_column_words columns, kl_value **out)
{
    kl_value *table = kl_as_table(job, value);
    if (!table) return job->status;
    const int earlier_notes = job->note_count;
    encoding plan = plan_encoding(job, table, columns, "stay text, unless columns= names them");
    kl_value *made = encoded(job, table, &plan, NULL), *step = kl_new_step(job, KL_ENCODE_STEP, NULL);
    if (step) {
        step->column_names = kl_texts_retain(plan.columns);
        step->row_names = kl_texts_retain(plan.indicators);
        kl_add_field(job, step, "starts", kl_vector_from(job, KL_INT64, plan.columns->count + 1, plan.starts),
                     0);
        if (plan.columns->count == 0 && job->note_count == earlier_notes)
            kl_note(job, "there is no text column. To encode a column of whole numbers, name it in columns=");
    }
    kl_remember(job, made, table, step);
    free_encoding(&plan);
    kl_release(table);
    return kl_deliver(job, made, out);
}

kl_value *kl_repeat_encoding(kl_job *job, const kl_value *step, kl_value *rows, const kl_texts *wanted)
{
    const encoding plan = {kl_step_reads(step), kl_step_writes(step), kl_get(step, "starts")->data};
    kl_texts_index(job, plan.columns);
    kl_texts_index(job, plan.indicators);
    kl_value *table = kl_as_table(job, rows), *made = table ? encoded(job, table, &plan, wanted) : NULL;
    kl_release(table);
    return made;
}

kl_value *kl_indicator_matrix(kl_job *job, const kl_value *table)
{
    encoding plan = plan_encoding(job, table, (kl_column_words){0}, "are left out");
    const int64_t width = job->status == KL_OK ? plan.indicators->count : 0;
    kl_value *matrix = width ? kl_matrix(job, KL_UINT8, kl_rows(table), width) : NULL;
    for (int64_t i = 0; matrix && i < plan.columns->count; i++)
        mark(job, &plan, i, kl_get(table, kl_text(plan.columns, i)), (uint8_t *)matrix->data + plan.starts[i],
             width, 1);
    if (matrix) matrix->column_names = kl_texts_retain(plan.indicators);
    free_encoding(&plan);
    return kl_delivered(job, matrix);
}
