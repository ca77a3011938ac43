/* From results to figures. */
#include "app/render/figure.h"

#include <stdlib.h>

#include "app/render/kinds.h"
#include "app/render/table.h"
#include "app/render/text.h"
#include "engine/core/lazy.h"
#include "engine/core/operand.h"

void set_label(char *label, const char *text)
{
    int width = 40;
    while (strlen(fitted(text, width).text) >= LABEL_SIZE) width--;
    snprintf(label, LABEL_SIZE, "%.71s", fitted(text, width).text);
}

kl_small_string name_of_column(const kl_value *matrix, int64_t column)
{
    return matrix->column_names ? fitted(kl_text(matrix->column_names, column), 40)
                                : formatted("column %ld", column);
}

double number_at(kl_job *job, const kl_value *array, int64_t index)
{
    const void *element = kl_element_at(job, array, index);
    return element ? kl_read_real(element, array->dtype, 0) : 0;
}

void add_row(figure *into, const char *label, double length, const char *note, ink colour)
{
    figure_rows *rows = &into->rows;
    into->kind = FIGURE_OF_ROWS;
    if (rows->count == FIGURE_ROWS) {
        rows->left_out++;
        return;
    }
    set_label(rows->each[rows->count].label, label);
    snprintf(rows->each[rows->count].note, LABEL_SIZE, "%.71s", note);
    rows->each[rows->count].parts[0] = length;
    rows->each[rows->count++].ink = colour;
}

static void nearest_figure(const kl_value *result, figure *into)
{
    const kl_value *words = kl_get(result, "word"), *scores = kl_get(result, "score");
    into->title = formatted("cosines with %s", fitted(text_field(result, "of"), 40).text);
    for (int64_t i = 0; i < kl_elements(words); i++)
        add_row(into, kl_text_at(words, i), fmax(0, kl_real_at(scores, i)),
                formatted("%.4f", kl_real_at(scores, i)).text, INK_SERIES);
}

/* Draws a list against the result's first, such as k. `marked` is an entry of that to highlight, or -1. */
static void curve_of(const kl_value *result, const kl_field *field, int64_t marked, figure *into)
{
    const kl_value *ks = result->fields->value;
    into->kind = FIGURE_OF_CURVE;
    into->title = formatted("%s by %s", field->name, result->fields->name);
    set_label(into->x_label, result->fields->name);
    set_label(into->y_label, field->name);
    figure_curve *curve = &into->curve;
    curve->marked = -1;
    for (int64_t i = 0, step = kl_divide_up(kl_elements(ks), FIGURE_POINTS - 1); i < kl_elements(ks); i++) {
        bool is_marked = kl_integer_at(ks, i) == marked;
        if (is_marked) curve->marked = curve->count;
        if (is_marked || i % step == 0)
            curve->points[curve->count++] = (point){kl_real_at(ks, i), kl_real_at(field->value, i)};
    }
}

static void sweep_figure(kl_job *job, const kl_value *result, const char *kind, figure *into)
{
    const kl_field *field = kl_find_field(result, kind ? kind : text_field(result, "criterion"));
    if (!field || !(field->flags & KL_COLUMN) || field == result->fields) {
        char kinds[200] = "";
        for (int i = 1; i < result->field_count; i++)
            if (result->fields[i].flags & KL_COLUMN)
                kl_append_to_list(kinds, sizeof kinds, result->fields[i].name);
        kl_fail(job, KL_INVALID, "this sweep has no curve called %s. kind= may be: %s", kind, kinds);
        return;
    }
    const bool is_criterion = strcmp(field->name, text_field(result, "criterion")) == 0;
    curve_of(result, field, integer_field(result, "best_k"), into);
    if (strcmp(field->name, "silhouette") == 0)
        into->title = formatted("silhouette (%s) by k", text_field(result, "metric"));
    set_label(into->curve.mark,
              formatted("best k = %ld%s%s", integer_field(result, "best_k"), is_criterion ? "" : " by ",
                        is_criterion ? "" : text_field(result, "criterion"))
                  .text);
}

static void markov_figure(const kl_value *result, figure *into)
{
    const int64_t best = integer_field(result, "best_order");
    curve_of(result, kl_find_field(result, "bic"), best, into);
    into->title = formatted("BIC by order (the lowest is best)");
    set_label(into->curve.mark, formatted("best order = %ld", best).text);
}

static void sizes_figure(const kl_value *result, figure *into)
{
    const kl_value *sizes = kl_get(result, "size");
    into->title = formatted("rows in each of %s", counted(kl_elements(sizes), "cluster").text);
    for (int64_t i = 0; i < kl_elements(sizes); i++)
        add_row(into, formatted("%ld", i).text, kl_real_at(sizes, i),
                kl_format_count(kl_integer_at(sizes, i)).text, group_ink((int)KL_MIN(i, SERIES_INKS)));
}

static void fit_figure(kl_job *job, const kl_value *fit, const char *kind, figure *into)
{
    if (kind ? strcmp(kind, "centroids") == 0 : integer_field(fit, "k") <= HEATMAP_COLUMNS)
        centroids_figure(job, fit, into);
    else if (!kind || strcmp(kind, "sizes") == 0) sizes_figure(fit, into);
    else kl_fail(job, KL_INVALID, "a fit has no plot called %s. kind= may be: centroids, sizes", kind);
}

static void partition_figure(kl_job *job, const kl_value *fit, figure_options options, figure *into)
{
    const bool has_tree = kl_get(fit, "tree") != NULL;
    options.by = kl_get(fit, "labels");
    options.name = NULL;
    if (!options.kind || strcmp(options.kind, "scatter") == 0) {
        scatter_figure(job, kl_get(fit, "rows"), options, into);
        figure_points *points = &into->points;
        if (points->has_rest && strcmp(points->names[points->groups], "-1") == 0)
            set_label(points->names[points->groups], "noise");
        into->title =
            formatted("%s in %s", counted(integer_field(fit, "k"), "cluster").text, into->title.text);
    } else if (strcmp(options.kind, "sizes") == 0) {
        sizes_figure(fit, into);
        into->kind = FIGURE_OF_ROWS;
    } else if (has_tree && strcmp(options.kind, "tree") == 0) {
        if (options.log) kl_fail(job, KL_INVALID, "a tree has no logarithmic scale, so leave out log=");
        tree_figure(job, fit, into);
    } else {
        kl_fail(job, KL_INVALID, "this fit has no plot called %s. kind= may be: scatter, sizes%s",
                options.kind, has_tree ? ", tree" : "");
    }
}

static void data_figure(kl_job *job, kl_value *value, figure_options options, figure *into)
{
    if (!options.kind || strcmp(options.kind, "scatter") == 0) scatter_figure(job, value, options, into);
    else if (strcmp(options.kind, "heatmap") != 0)
        kl_fail(job, KL_INVALID, "an array or a table has no plot called %s. kind= may be: scatter, heatmap",
                options.kind);
    else if (options.by)
        kl_fail(job, KL_INVALID, "by= colours a scatter, not a heat map. To compare groups, use profile");
    else if ((value = kl_as_numbers(job, value))) matrix_figure(job, value, into);
}

bool has_figure(const kl_value *value, int64_t max_elements)
{
    static const char *const long_fields[] = {"values", "score", "count", "centroids"};
    if (value->kind != KL_RESULT || kl_is_result(value, KL_PLAIN_RESULT)) return false;
    for (int i = 0; i < KL_LENGTH(long_fields) && !kl_is_result(value, KL_KMERS_RESULT); i++) {
        const kl_value *read = kl_get(value, long_fields[i]);
        if (read && (kl_is_lazy(read) || kl_elements(read) > max_elements)) return false;
    }
    return true;
}

figure *figure_of(kl_job *job, kl_value *value, figure_options options)
{
    if (kl_is_result(value, KL_PLAIN_RESULT))
        kl_fail(job, KL_INVALID, "this result has no picture. Use show, or plot one of its fields");
    if (options.kind && value->kind == KL_RESULT && !kl_is_result(value, KL_SWEEP_RESULT) &&
        !kl_is_result(value, KL_KMEANS_RESULT) && !kl_is_result(value, KL_KMERS_RESULT) &&
        !kl_is_partition(value))
        kl_fail(job, KL_INVALID,
                "a result of %s has only one plot, so leave out kind=", summary_of(value).text);
    if (options.by && value->kind == KL_RESULT)
        kl_fail(job, KL_INVALID, "by= colours the rows of an array or a table, as in: plot x by=s.labels");
    figure *made = job->status == KL_OK ? calloc(1, sizeof *made) : NULL;
    if (!made) {
        kl_fail(job, KL_NO_MEMORY, "not enough memory for a plot");
        return NULL;
    }
    switch (value->kind == KL_RESULT ? value->result.type : KL_PLAIN_RESULT) {
    case KL_COUNT_RESULT: count_figure(value, made); break;
    case KL_HISTOGRAM_RESULT: histogram_figure(value, made); break;
    case KL_TRANSITIONS_RESULT: transitions_figure(job, value, made); break;
    case KL_SWEEP_RESULT: sweep_figure(job, value, options.kind, made); break;
    case KL_KMEANS_RESULT: fit_figure(job, value, options.kind, made); break;
    case KL_ASSIGN_RESULT: sizes_figure(value, made); break;
    case KL_CROSSTAB_RESULT: crosstab_figure(job, value, made); break;
    case KL_PROFILE_RESULT: profile_figure(job, value, made); break;
    case KL_BENCH_RESULT: stacked_bars_figure(value, "variant", made); break;
    case KL_TIMING_RESULT: timing_figure(value, made); break;
    case KL_SILHOUETTE_RESULT: silhouette_figure(job, value, made); break;
    case KL_SIMILARITY_RESULT:
        if (kl_get(value, "pairs")) pairs_figure(value, made);
        else similarity_figure(job, value, made);
        break;
    case KL_NEIGHBORS_RESULT: neighbors_figure(value, made); break;
    case KL_HDBSCAN_RESULT:
    case KL_HIERARCHY_RESULT:
    case KL_CLUSTER_RESULT: partition_figure(job, value, options, made); break;
    case KL_STABILITY_RESULT: curve_of(value, kl_find_field(value, "stability"), -1, made); break;
    case KL_MARKOV_RESULT: markov_figure(value, made); break;
    case KL_PREDICT_RESULT: prediction_figure(value, made); break;
    case KL_KMERS_RESULT: kmers_figure(job, value, options.kind, made); break;
    case KL_NEAREST_RESULT: nearest_figure(value, made); break;
    default: data_figure(job, value, options, made); break;
    }
    made->log = options.log;
    if (made->log && made->kind == FIGURE_OF_ROWS)
        made->title = formatted("%s (log scale)", made->title.text);
    if (options.subject && options.subject[0])
        made->title = formatted("%s: %s", fitted(options.subject, 60).text, made->title.text);
    if (job->status == KL_OK) return made;
    free(made);
    return NULL;
}
