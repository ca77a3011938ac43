/* A value's features are its numeric columns, and then its text columns' levels. Each of those sets is a
 * matrix. */
#include <stdlib.h>

#include "engine/core/operand.h"
#include "engine/core/text_column.h"
#include "engine/data/distances.h"
#include "engine/data/effects.h"
#include "engine/data/encode.h"
#include "engine/data/explain.h"
#include "engine/data/steps.h"
#include "engine/similarity/document_matrix.h"

enum { ENTRY_WORK = 96 };

typedef struct {
    kl_job *job;
    kl_groups groups;
    kl_value *matrices[KL_MAX_COLUMN_SETS];
    kl_effects found[KL_MAX_COLUMN_SETS];
    int64_t widths[KL_MAX_COLUMN_SETS];
    int count;
    bool only_positive;
} profile;

/* One line of the result. Features are numbered through both sets. */
typedef struct {
    int64_t group, feature;
    double mean, rest, effect;
} line;

static void add_matrix(profile *own, kl_value *matrix)
{
    if (!matrix) return;
    own->widths[own->count] = kl_columns(matrix);
    own->matrices[own->count++] = matrix;
}

static void find_features(profile *own, kl_value *value)
{
    kl_job *job = own->job;
    own->only_positive =
        kl_documents(value) || (kl_last_step(value, KL_TERMS_STEP) && !kl_last_step(value, KL_PCA_STEP));
    if (kl_documents(value)) {
        kl_value *terms = NULL;
        kl_document_matrix(job, value, (kl_document_matrix_options){.min_count = 1}, &terms);
        kl_forget_device(job);
        add_matrix(own, terms);
    } else if (value->kind == KL_TABLE) {
        if (kl_numeric_columns(value) > 0) add_matrix(own, kl_retain(kl_table_matrix(job, value)));
        add_matrix(own, kl_indicator_matrix(job, value));
    } else {
        add_matrix(own, kl_retain(kl_as_numbers(job, value)));
    }
    if (own->widths[0] == 0)
        kl_fail(job, KL_INVALID, "there is nothing to profile: no numbers, and no text of up to %d levels",
                KL_MAX_LEVELS);
}

static line line_of(const profile *own, int64_t group, int64_t feature)
{
    const int set = feature >= own->widths[0];
    const int64_t at = group * own->widths[set] + feature - set * own->widths[0];
    const kl_effects *found = &own->found[set];
    return (line){group, feature, kl_real_at(found->means, at), kl_real_at(found->rests, at),
                  kl_real_at(found->effects, at)};
}

/* Effects that differ only by rounding, as those of a column's two levels do, keep their columns' order. */
static int by_strength(const void *a, const void *b)
{
    const line *x = a, *y = b;
    const double first = rint(fabs(x->effect) * 0x1p36), second = rint(fabs(y->effect) * 0x1p36);
    return first != second ? (first < second) - (first > second)
                           : (x->feature > y->feature) - (x->feature < y->feature);
}

/* Returns the lines for kl_free, and sets their number. */
static line *strongest(const profile *own, int64_t top, int64_t *count)
{
    const int64_t features = own->widths[0] + own->widths[1];
    line *lines = NULL;
    *count = 0;
    for (int64_t group = 0; group < own->groups.count && kl_check(own->job) == KL_OK &&
                            kl_grow(own->job, &lines, *count + features, sizeof *lines);
         group++) {
        int64_t listed = 0;
        for (int64_t feature = 0; feature < features; feature++) {
            const line next = lines[*count + listed] = line_of(own, group, feature);
            listed += own->only_positive ? next.effect > 0 : !isnan(next.effect);
        }
        qsort(lines + *count, (size_t)listed, sizeof *lines, by_strength);
        *count += KL_MIN(listed, top);
    }
    return lines;
}

/* Returns the features' names, or their numbers if the columns have no names. */
static kl_value *features_named(const profile *own, const int64_t *features, int64_t count)
{
    if (!own->matrices[0]->column_names) return kl_vector_from(own->job, KL_INT64, count, features);
    kl_text_column names = {0};
    for (int64_t i = 0; i < count; i++) {
        const int set = features[i] >= own->widths[0];
        const char *name = kl_text(own->matrices[set]->column_names, features[i] - set * own->widths[0]);
        kl_add_text(own->job, &names, name, (int64_t)strlen(name));
    }
    return kl_finish_text_column(own->job, &names);
}

/* Returns every group's effect for each feature that is listed, [feature][group], for the heat map. */
static kl_value *listed_effects(const profile *own, const line *lines, int64_t count)
{
    kl_job *job = own->job;
    kl_arena arena = {.job = job};
    bool *is_listed = kl_arena_alloc(&arena, own->widths[0] + own->widths[1], sizeof *is_listed);
    int64_t *features = kl_arena_alloc(&arena, count, sizeof *features), height = 0;
    for (int64_t i = 0; features && i < count; i++) {
        if (!is_listed[lines[i].feature]) features[height++] = lines[i].feature;
        is_listed[lines[i].feature] = true;
    }
    const int64_t width = own->groups.count;
    kl_value *names = features_named(own, features, height),
             *effects = kl_matrix(job, KL_FLOAT64, height, width);
    for (int64_t i = 0; effects && i < height * width; i++)
        ((double *)effects->data)[i] = line_of(own, i % width, features[i / width]).effect;
    if (effects) {
        effects->row_names = kl_names_of_vector(job, names);
        effects->column_names = kl_names_of_vector(job, own->groups.values);
    }
    kl_release(names);
    kl_arena_free(&arena);
    return effects;
}

static kl_value *examples_of(const profile *own)
{
    kl_centred_columns sets[KL_MAX_COLUMN_SETS];
    for (int i = 0; i < own->count; i++)
        sets[i] = (kl_centred_columns){own->matrices[i], own->found[i].means};
    kl_value *distances = kl_centre_distances(own->job, sets, own->count, &own->groups),
             *examples = kl_nearest_rows(own->job, distances, &own->groups);
    kl_release(distances);
    return examples;
}

static kl_value *report(const profile *own, int64_t top)
{
    static const char *const names[] = {"mean", "rest", "effect"};
    kl_job *job = own->job;
    int64_t count;
    line *lines = strongest(own, top, &count);
    int64_t *groups = kl_allocate(job, 2 * count, sizeof *groups), *features = groups ? groups + count : NULL;
    kl_value *result = kl_result(job, KL_PROFILE_RESULT), *numbers[KL_LENGTH(names)];
    for (int f = 0; f < KL_LENGTH(names); f++) numbers[f] = kl_vector(job, KL_FLOAT64, count);
    if (job->status != KL_OK) count = 0;
    for (int64_t i = 0; i < count; i++) {
        groups[i] = lines[i].group;
        features[i] = lines[i].feature;
        for (int f = 0; f < KL_LENGTH(names); f++)
            ((double *)numbers[f]->data)[i] =
                (const double[]){lines[i].mean, lines[i].rest, lines[i].effect}[f];
    }
    kl_add_field(job, result, "group", kl_chosen_elements(job, own->groups.values, groups, count), KL_COLUMN);
    kl_add_field(job, result, "feature", features_named(own, features, count), KL_COLUMN);
    for (int f = 0; f < KL_LENGTH(names); f++) kl_add_field(job, result, names[f], numbers[f], KL_COLUMN);
    kl_add_field(job, result, "example", examples_of(own), KL_LONG);
    kl_add_field(job, result, "effects", listed_effects(own, lines, count), KL_HIDDEN);
    kl_free(groups);
    kl_free(lines);
    return result;
}

static void check_groups(const profile *own, int64_t rows)
{
    int64_t unlabelled = rows;
    for (int32_t group = 0; group < own->groups.count; group++)
        unlabelled -= kl_integer_at(own->groups.sizes, group);
    if (own->groups.count == 0 || (own->groups.count == 1 && unlabelled == 0))
        kl_fail(own->job, KL_INVALID,
                "profile compares each group with the other rows, and these labels make %s",
                own->groups.count ? "only one group" : "no group");
    else if (unlabelled > 0)
        kl_note(own->job, "rows with a missing label are in no group, and count among the others: %s of them",
                kl_format_count(unlabelled).text);
}

kl_status kl_profile(kl_job *job, kl_value *value, kl_value *labels, int64_t top, kl_value **out)
{
    if (job->status != KL_OK) return job->status;
    profile own = {.job = job};
    const kl_stage whole = kl_begin_stage(job, 0.1);
    find_features(&own, value);
    kl_end_stage(job, whole);
    double entries = 0;
    for (int i = 0; i < own.count; i++) entries += (double)kl_stored_entries(own.matrices[i]);
    if (kl_choose_device(job, ENTRY_WORK * entries) == KL_OK &&
        kl_groups_open(job, labels, kl_rows(value), &own.groups) == KL_OK)
        check_groups(&own, kl_rows(value));
    for (int i = 0; i < own.count && job->status == KL_OK; i++) {
        const kl_stage outer = kl_begin_stage(job, 0.7 / (own.count - i));
        own.found[i] = kl_effects_of(job, own.matrices[i], own.widths[i], &own.groups);
        kl_end_stage(job, outer);
    }
    kl_begin_step(job, 1);
    kl_value *result = job->status == KL_OK ? report(&own, top) : NULL;
    for (int i = 0; i < own.count; i++) {
        kl_effects_free(&own.found[i]);
        kl_release(own.matrices[i]);
    }
    kl_groups_close(&own.groups);
    return kl_deliver(job, result, out);
}
