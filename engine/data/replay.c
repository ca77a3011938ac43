/* A walk from the last step to the first finds the columns that each needs. So a step whose results were all
 * dropped later is skipped, and the new rows need not have what it read. */
#include "engine/data/replay.h"

#include "engine/core/memory.h"
#include "engine/core/operand.h"
#include "engine/core/suggestion.h"
#include "engine/data/columns.h"
#include "engine/data/derive.h"
#include "engine/data/encode.h"
#include "engine/data/select.h"
#include "engine/data/steps.h"
#include "engine/data/tables.h"
#include "engine/similarity/document_matrix.h"

/* A step, and the columns that must be there before it. */
typedef struct {
    const kl_value *step; /* NULL if it is skipped, and in a last entry, which is for the centroids */
    kl_texts *needed;     /* NULL if the columns go by position */
} planned_step;

static bool has(const kl_texts *names, const char *name)
{
    return kl_texts_find(names, name) >= 0;
}

static void include(kl_job *job, kl_texts *names, const char *name)
{
    kl_texts_intern(job, names, name, (int64_t)strlen(name));
}

/* Adds the names of `from` that `other` has, or else those that it lacks. */
static kl_texts *include_some(kl_job *job, kl_texts *names, const kl_texts *from, kl_texts *other,
                              bool if_had)
{
    if (other) kl_texts_index(job, other);
    for (int64_t i = 0; job->status == KL_OK && i < from->count; i++)
        if ((other && has(other, kl_text(from, i))) == if_had) include(job, names, kl_text(from, i));
    return names;
}

static bool has_any(kl_job *job, kl_texts *names, const kl_texts *among, int64_t first, int64_t end)
{
    kl_texts_index(job, names);
    while (first < end && !has(names, kl_text(among, first))) first++;
    return first < end;
}

static planned_step plan_step(kl_job *job, const kl_value *step, kl_texts *after)
{
    const kl_step_kind kind = kl_kind_of_step(step);
    kl_texts *reads = kl_step_reads(step), *writes = kind == KL_SCALE_STEP ? reads : kl_step_writes(step);
    if (kind == KL_COSINE_STEP || kind == KL_UNKNOWN_STEP)
        return (planned_step){NULL, kl_texts_retain(after)};
    if (kind == KL_TERMS_STEP) return (planned_step){step, kl_texts_new(job)};
    if (!after || !writes) return (planned_step){step, kl_texts_retain(reads)};
    if (!has_any(job, after, writes, 0, writes->count)) return (planned_step){NULL, kl_texts_retain(after)};
    if (kind == KL_SCALE_STEP && kl_scales_columns(step)) return (planned_step){step, kl_texts_retain(after)};

    kl_texts *needed = kl_texts_new(job);
    const kl_value *starts = kl_get(step, "starts");
    for (int64_t i = 0; job->status == KL_OK && i < reads->count; i++)
        if (!starts || has_any(job, after, writes, kl_integer_at(starts, i), kl_integer_at(starts, i + 1)))
            include(job, needed, kl_text(reads, i));
    return (planned_step){step, include_some(job, needed, after, writes, false)};
}

/* Refuses rows that have had a step which the model's would repeat, or which moved them to another scale. */
static void refuse_prepared(kl_job *job, const kl_value *rows, const planned_step *plan, int count)
{
    for (int i = kl_step_count(rows); i-- > 0;) {
        const kl_value *had = kl_step_at(rows, i);
        const kl_step_kind kind = kl_kind_of_step(had);
        bool is_twice = false;
        for (const planned_step *each = plan; each < plan + count; each++) {
            if (!each->step || kl_kind_of_step(each->step) != kind) continue;
            is_twice |=
                kind == KL_TERMS_STEP || kind == KL_CALC_STEP ||
                (kind == KL_DERIVE_STEP &&
                 kl_are_same_texts(kl_step_writes(had), kl_step_writes(each->step)) &&
                 has(kl_step_reads(had), kl_text(kl_step_writes(had), 0)) &&
                 strcmp(kl_text_at(kl_get(had, "text"), 0), kl_text_at(kl_get(each->step, "text"), 0)) == 0);
        }
        if (is_twice || kind == KL_SCALE_STEP || kind == KL_PCA_STEP)
            kl_fail(job, KL_INVALID,
                    "the new rows were themselves %s%s. Give them as they were loaded, and assign repeats "
                    "the model's "
                    "steps with its own numbers; or if they are prepared already, add prepare=no",
                    kind == KL_SCALE_STEP ? "scaled"
                    : kind == KL_PCA_STEP ? "projected, by "
                                          : "prepared by ",
                    kind == KL_SCALE_STEP ? "" : kl_name_of_step(had));
    }
}

/* Returns how many of the fit's steps the rows have had, being the very value that those steps made. */
static int steps_taken(const kl_value *rows, const kl_value *fit)
{
    const int count = kl_step_count(rows);
    return count > 0 && count <= kl_step_count(fit) &&
                   kl_step_at(rows, count - 1) == kl_step_at(fit, count - 1)
               ? count
               : 0;
}

static void refuse_absent(kl_job *job, const kl_value *rows, const kl_texts *needed)
{
    kl_texts *names = kl_column_names(job, rows);
    char absent[400] = "";
    kl_suggestion nearest = {0};
    for (int64_t i = 0; job->status == KL_OK && i < needed->count; i++) {
        if (names && kl_texts_index(job, names) && has(names, kl_text(needed, i))) continue;
        if (!absent[0]) nearest.misspelt = kl_text(needed, i);
        kl_append_to_list(absent, sizeof absent, kl_text(needed, i));
    }
    for (int64_t j = 0; absent[0] && names && j < names->count; j++)
        if (!has(needed, kl_text(names, j))) kl_consider(&nearest, kl_text(names, j));
    if (absent[0])
        kl_fail(job, KL_INVALID, "the model needs columns that the new rows lack: %s.%s", absent,
                names ? nearest.text : " They have no column names");
    kl_texts_release(names);
}

/* Returns the columns that a step or the centroids read as a matrix: by name, or else all, if as many. */
static kl_value *matrix_for(kl_job *job, kl_value *rows, kl_texts *names, int64_t width)
{
    const bool is_named = rows->kind == KL_TABLE || rows->column_names;
    if (names && is_named) return kl_matrix_of_columns(job, rows, names);
    kl_value *matrix = kl_as_numbers(job, rows);
    if (matrix && kl_columns(matrix) != width && !(width == 1 && kl_is_vector(matrix) && !is_named))
        kl_fail(job, KL_INVALID, "the model needs %s columns, and the new rows have %s",
                kl_format_count(width).text, kl_format_count(kl_columns(matrix)).text);
    return job->status == KL_OK ? kl_retain(matrix) : NULL;
}

/* Scales only the columns that are needed later, unless it is rows that are scaled. Others pass through. */
static kl_value *repeat_scaling(kl_job *job, const kl_value *step, kl_value *rows, kl_texts *after)
{
    kl_texts *reads = kl_step_reads(step);
    const bool is_partial = reads && after && kl_scales_columns(step);
    kl_texts *scaled = is_partial ? include_some(job, kl_texts_new(job), reads, after, true)
                                  : kl_texts_retain(reads),
             *others = reads && after ? include_some(job, kl_texts_new(job), after, reads, false) : NULL;
    kl_texts *names = is_partial && !kl_are_same_texts(reads, after) ? scaled : reads;
    kl_value *matrix = job->status == KL_OK
                           ? matrix_for(job, rows, names, kl_integer_at(kl_get(step, "width"), 0))
                           : NULL,
             *made = matrix ? kl_repeat_scaling(job, step, matrix) : NULL;
    if (made && others && others->count > 0) {
        kl_value *whole = kl_as_table(job, rows), *part = kl_as_table(job, made);
        kl_release(made);
        made = kl_with_columns(job, whole, part);
        kl_release(whole);
        kl_release(part);
    }
    kl_release(matrix);
    kl_texts_release(scaled);
    kl_texts_release(others);
    return made;
}

static kl_value *repeat(kl_job *job, const planned_step *at, kl_value *rows)
{
    const kl_value *step = at->step, *width = kl_get(step, "width"), *positions = kl_get(step, "positions");
    const kl_step_kind kind = kl_kind_of_step(step);
    if (kind == KL_SCALE_STEP) return repeat_scaling(job, step, rows, at[1].needed);
    if (kind == KL_ENCODE_STEP) return kl_repeat_encoding(job, step, rows, at->needed);
    if (kind == KL_TERMS_STEP) return kl_repeat_terms(job, step, rows);
    if (kind == KL_COLUMN_STEP) return kl_matrix_of_columns(job, rows, kl_step_reads(step));
    if (!width) return kl_repeat_expression(job, step, rows);
    kl_value *matrix = matrix_for(job, rows, kl_step_reads(step), kl_integer_at(width, 0)),
             *made = !matrix               ? NULL
                     : kind == KL_PCA_STEP ? kl_repeat_projection(job, step, matrix)
                     : kind == KL_CALC_STEP
                         ? kl_repeat_expression(job, step, matrix)
                         : kl_columns_of(job, matrix, positions->data, kl_elements(positions));
    kl_release(matrix);
    return made;
}

/* Columns with no names can stand, in their order, for the named ones that the first step reads as a matrix.
 */
static bool goes_by_position(const kl_value *rows, const planned_step *plan, int count)
{
    int first = 0;
    while (first < count && !plan[first].step) first++;
    const kl_value *step = plan[first].step;
    return rows->kind == KL_ARRAY && !rows->column_names && kl_columns(rows) == plan->needed->count &&
           (!step || (kl_get(step, "width") && kl_step_reads(step)->count == plan->needed->count));
}

static void check_rows(kl_job *job, const kl_value *rows, const planned_step *plan, int count)
{
    for (int i = count; i-- > 0;)
        if (plan[i].step && kl_get(plan[i].step, "obstacle"))
            kl_fail(job, KL_INVALID,
                    "a step of the model cannot be repeated: %s. Prepare the new rows yourself, and add "
                    "prepare=no",
                    kl_text_at(kl_get(plan[i].step, "obstacle"), 0));
    if (job->status != KL_OK || !plan->needed) return;
    if (goes_by_position(rows, plan, count))
        kl_note(job, "the new rows' columns have no names, so they are matched to the model's by position");
    else refuse_absent(job, rows, plan->needed);
}

kl_value *kl_prepare_like(kl_job *job, kl_value *rows, const kl_value *fit, const kl_value *centroids)
{
    const int taken = fit ? steps_taken(rows, fit) : 0, count = fit ? kl_step_count(fit) - taken : 0;
    planned_step *plan = kl_allocate(job, count + 1, sizeof *plan);
    if (!plan) return NULL;
    plan[count].needed = kl_texts_retain(centroids->column_names);
    for (int i = count; i-- > 0 && kl_check(job) == KL_OK;)
        plan[i] = plan_step(job, kl_step_at(fit, taken + i), plan[i + 1].needed);
    if (fit) refuse_prepared(job, rows, plan, taken ? 0 : count);
    if (fit && kl_last_step(fit, KL_UNKNOWN_STEP))
        kl_note(job,
                "the model, or its data, is from a version 1 workspace, which kept no steps. If its rows "
                "were scaled or projected there, these are not, so fit it again from the loaded data");
    check_rows(job, rows, plan, count);

    kl_value *current = kl_retain(rows);
    for (int i = 0; i < count && kl_check(job) == KL_OK; i++) {
        if (!plan[i].step) continue;
        const kl_stage outer = kl_begin_stage(job, 1.0 / (count - i));
        kl_begin_step(job, 1);
        kl_value *next = repeat(job, &plan[i], current);
        if (job->status == KL_INVALID) kl_explain(job, "while repeating %s: ", kl_name_of_step(plan[i].step));
        kl_end_stage(job, outer);
        kl_release(current);
        current = next;
    }
    kl_value *matrix = job->status == KL_OK
                           ? matrix_for(job, current, centroids->column_names, kl_columns(centroids))
                           : NULL;
    kl_release(current);
    for (int i = 0; i <= count; i++) kl_texts_release(plan[i].needed);
    kl_free(plan);
    return matrix;
}
