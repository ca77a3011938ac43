/* From results to figures. */
#include "app/render/figure.h"

#include <float.h>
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

static const char *text_field(const kl_value *result, const char *name)
{
    return kl_text_at(kl_get(result, name), 0);
}

static int64_t integer_field(const kl_value *result, const char *name)
{
    return kl_integer_at(kl_get(result, name), 0);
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

static void add_count_row(figure *into, const kl_value *result, int64_t index)
{
    kl_cell value = kl_cell_of(kl_get(result, "value"), index);
    int64_t count = kl_integer_at(kl_get(result, "count"), index), total = integer_field(result, "total");
    add_row(
        into, kl_cell_text(&value), (double)count,
        formatted("%s  %.3g%%", kl_format_count(count).text, total ? 100 * (double)count / (double)total : 0)
            .text,
        INK_SERIES);
}

/* Adds the most frequent values first, so that what does not fit is what matters least. */
static void add_commonest_rows(figure *into, const kl_value *result)
{
    const int64_t *counts = kl_get(result, "count")->data, length = kl_elements(kl_get(result, "count"));
    int64_t order[FIGURE_ROWS + 1];
    int kept = 0;
    for (int64_t i = 0; i < length; i++) {
        int at = kept;
        for (; at > 0 && counts[order[at - 1]] < counts[i]; at--) order[at] = order[at - 1];
        order[at] = i;
        kept = KL_MIN(kept + 1, FIGURE_ROWS);
    }
    for (int i = 0; i < kept; i++) add_count_row(into, result, order[i]);
    into->rows.left_out = length - kept;
}

static void start_columns(figure *into, double from, double to, double bins)
{
    into->kind = FIGURE_OF_COLUMNS;
    figure_columns *columns = &into->columns;
    columns->bins_each = ceil(bins / FIGURE_POINTS);
    columns->count = (int)ceil(bins / columns->bins_each);
    columns->from = from;
    columns->to =
        columns->bins_each > 1 ? from + (to - from) / bins * columns->bins_each * columns->count : to;
    set_label(into->x_label, "value");
    set_label(into->y_label, "count");
}

static void raise_column(figure_columns *columns, double bin, double height)
{
    double *kept = &columns->heights[KL_MIN((int)(bin / columns->bins_each), columns->count - 1)];
    *kept = fmax(*kept, height);
}

static void count_figure(const kl_value *result, figure *into)
{
    enum { FEW = 12 };
    const kl_value *values = kl_get(result, "value"), *counts = kl_get(result, "count");
    int64_t length = kl_elements(values);
    into->kind = FIGURE_OF_ROWS;
    into->title = formatted("counts of %s", counted(integer_field(result, "total"), "value").text);
    bool is_cut =
        length < integer_field(result, "distinct"); /* by top=, so a value that is absent may have occurred */
    if (is_cut)
        into->title =
            formatted("%s, the %s commonest of %s kinds", into->title.text, kl_format_count(length).text,
                      kl_format_count(integer_field(result, "distinct")).text);
    bool rising = !is_cut && !values->symbols && length > 0 &&
                  fmax(-kl_real_at(values, 0), kl_real_at(values, length - 1)) < 0x1p52;
    for (int64_t i = 1; rising && i < length; i++) rising = kl_real_at(values, i - 1) < kl_real_at(values, i);
    if (length <= FEW) {
        for (int64_t i = 0; i < length; i++) add_count_row(into, result, i);
    } else if (!rising) {
        add_commonest_rows(into, result);
    } else {
        double low = kl_real_at(values, 0), high = kl_real_at(values, length - 1);
        start_columns(into, low - 0.5, high + 0.5, high - low + 1);
        into->columns.is_integer = true;
        for (int64_t i = 0; i < length; i++)
            raise_column(&into->columns, kl_real_at(values, i) - low, kl_real_at(counts, i));
    }
}

static void histogram_figure(const kl_value *result, figure *into)
{
    const kl_value *edges = kl_get(result, "edges"), *counts = kl_get(result, "count");
    int64_t bins = kl_elements(counts);
    into->title = formatted("histogram of %s", counted(integer_field(result, "total"), "value").text);
    start_columns(into, kl_real_at(edges, 0), kl_real_at(edges, bins), (double)bins);
    for (int64_t bin = 0; bin < bins; bin++)
        raise_column(&into->columns, (double)bin, kl_real_at(counts, bin));
}

static void nearest_figure(const kl_value *result, figure *into)
{
    const kl_value *words = kl_get(result, "word"), *scores = kl_get(result, "score");
    into->title = formatted("cosines with %s", fitted(text_field(result, "of"), 40).text);
    for (int64_t i = 0; i < kl_elements(words); i++)
        add_row(into, kl_text_at(words, i), fmax(0, kl_real_at(scores, i)),
                formatted("%.4f", kl_real_at(scores, i)).text, INK_SERIES);
}

/* Counts one column of a float64 matrix in bins from its least value to its greatest. */
static void bin_column(const kl_value *matrix, int64_t column, figure *into)
{
    enum { BINS = 60 };
    const double *values = (const double *)matrix->data + column;
    const int64_t stride = kl_columns(matrix), end = kl_elements(matrix);
    double low = end ? values[0] : 0, high = low;
    for (int64_t i = 0; i < end; i += stride) {
        low = fmin(low, values[i]);
        high = fmax(high, fmin(values[i], DBL_MAX));
    }
    start_columns(into, low, high > low ? high : low + fmax(1, fabs(low)), BINS);
    for (int64_t i = 0; i < end; i += stride)
        into->columns.heights[(int)fmin((values[i] - low) / (into->columns.to - low) * BINS, BINS - 1)]++;
}

static void neighbors_figure(const kl_value *result, figure *into)
{
    const kl_value *distances = kl_get(result, "distance");
    bin_column(distances, kl_columns(distances) - 1, into);
    into->title = formatted("distance to neighbour %ld, for %s", kl_columns(distances),
                            counted(kl_rows(distances), "row").text);
    set_label(into->x_label, formatted("%s distance", text_field(result, "metric")).text);
    set_label(into->y_label, "rows");
}

static void pairs_figure(const kl_value *result, figure *into)
{
    bin_column(kl_get(result, "score"), 0, into);
    into->title = formatted("scores of %s", counted(integer_field(result, "pairs"), "pair").text);
    set_label(into->x_label, "score");
    set_label(into->y_label, "pairs");
}

/* Draws a list by k. `marked` is a k to highlight, or 0. */
static void curve_by_k(const kl_value *result, const kl_field *field, int64_t marked, figure *into)
{
    const kl_value *ks = kl_get(result, "k");
    into->kind = FIGURE_OF_CURVE;
    into->title = formatted("%s by k", field->name);
    set_label(into->x_label, "k");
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
    curve_by_k(result, field, integer_field(result, "best_k"), into);
    if (strcmp(field->name, "silhouette") == 0)
        into->title = formatted("silhouette (%s) by k", text_field(result, "metric"));
    set_label(into->curve.mark,
              formatted("best k = %ld%s%s", integer_field(result, "best_k"), is_criterion ? "" : " by ",
                        is_criterion ? "" : text_field(result, "criterion"))
                  .text);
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
    for (int i = 0; i < KL_LENGTH(long_fields); i++) {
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
        !kl_is_result(value, KL_KMEANS_RESULT) && !kl_is_partition(value))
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
    case KL_STABILITY_RESULT: curve_by_k(value, kl_find_field(value, "stability"), 0, made); break;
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
