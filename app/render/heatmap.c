/* From matrices to heat maps. draw_heatmap.c draws them. */
#include <stdlib.h>

#include "app/render/kinds.h"
#include "app/render/text.h"
#include "engine/core/grid.h"
#include "engine/core/lazy.h"
#include "engine/core/text_column.h"

/* Divides a side of `length` entries into at most `limit` groups, and labels each. `names` may be NULL. */
static void divide_side(heatmap_side *side, int64_t length, int limit, const kl_texts *names)
{
    side->length = length;
    side->merged = kl_divide_up(KL_MAX(length, 1), limit);
    side->count = (int)kl_divide_up(length, side->merged);
    for (int i = 0; i < side->count; i++) {
        int64_t first = i * side->merged, last = KL_MIN(first + side->merged, length) - 1;
        set_label(side->labels[i].first, names ? kl_text(names, first) : formatted("%ld", first).text);
        set_label(side->labels[i].last, names ? kl_text(names, last) : formatted("%ld", last).text);
    }
}

static figure_heatmap *start_heatmap(figure *into, int64_t rows, const kl_texts *row_names, int64_t columns,
                                     const kl_texts *column_names)
{
    figure_heatmap *heatmap = &into->heatmap;
    into->kind = FIGURE_OF_HEATMAP;
    divide_side(&heatmap->rows, rows, HEATMAP_ROWS, row_names);
    divide_side(&heatmap->columns, columns, HEATMAP_COLUMNS, column_names);
    for (int i = 0; i < heatmap->rows.count; i++)
        for (int j = 0; j < heatmap->columns.count; j++) heatmap->cells[i][j] = (double)NAN;
    return heatmap;
}

static void put_cell(figure_heatmap *heatmap, int64_t row, int64_t column, double value)
{
    if (!isfinite(value)) return;
    double *kept = &heatmap->cells[row / heatmap->rows.merged][column / heatmap->columns.merged];
    *kept = more_extreme(*kept, value);
    heatmap->low = fmin(heatmap->low, value);
    heatmap->high = fmax(heatmap->high, value);
}

static figure_heatmap *heatmap_of(kl_job *job, const kl_value *matrix, const kl_texts *row_names,
                                  const kl_texts *column_names, figure *into)
{
    int64_t columns = kl_columns(matrix);
    figure_heatmap *heatmap = start_heatmap(into, kl_rows(matrix), row_names, columns, column_names);
    for (kl_walk at = kl_walk_over(job, matrix, kl_all_elements(matrix)); kl_walk_on(&at);)
        for (int64_t i = 0; i < at.count; i++)
            put_cell(heatmap, (at.first + i) / columns, (at.first + i) % columns,
                     kl_read_real(at.data, matrix->dtype, i));
    return heatmap;
}

void matrix_figure(kl_job *job, const kl_value *matrix, figure *into)
{
    into->title =
        formatted("%s, %s", counted(kl_rows(matrix), "row").text, counted(kl_columns(matrix), "column").text);
    figure_heatmap *heatmap = heatmap_of(job, matrix, matrix->row_names, matrix->column_names, into);
    heatmap->is_diverging = heatmap->low < 0;
}

void transitions_figure(kl_job *job, const kl_value *result, figure *into)
{
    kl_grid labels;
    into->title = formatted("chance of each next state (%s)",
                            counted(kl_integer_at(kl_get(result, "total"), 0), "pair").text);
    set_label(into->x_label, "to");
    set_label(into->y_label, "from");
    if (kl_grid_of(job, result, &labels) == KL_OK)
        heatmap_of(job, kl_get(result, "probability"), labels.row_names, labels.names, into);
    kl_grid_free(&labels);
}

void similarity_figure(kl_job *job, const kl_value *result, figure *into)
{
    const kl_value *score = kl_get(result, "score");
    bool is_top_k = kl_get(result, "index") != NULL;
    kl_small_string rows = counted(kl_rows(score), "row"), columns = kl_format_count(kl_columns(score));
    into->title = !is_top_k ? formatted("scores of %s against %s", rows.text, columns.text)
                  : kl_columns(score) == 1
                      ? formatted("scores of the best match for %s", rows.text)
                      : formatted("scores of the best %s matches for %s", columns.text, rows.text);
    set_label(into->x_label, is_top_k ? "rank" : "B");
    set_label(into->y_label, "A");
    heatmap_of(job, score, score->row_names, score->column_names, into);
}

void crosstab_figure(kl_job *job, const kl_value *result, figure *into)
{
    kl_texts *rows = kl_names_of_vector(job, kl_get(result, "rows")),
             *columns = kl_names_of_vector(job, kl_get(result, "columns"));
    into->title = formatted("counts of %s", counted(kl_integer_at(kl_get(result, "total"), 0), "pair").text);
    if (job->status == KL_OK)
        heatmap_of(job, kl_get(result, "count"), rows, columns, into)->has_counts = true;
    kl_texts_release(rows);
    kl_texts_release(columns);
}

void profile_figure(kl_job *job, const kl_value *result, figure *into)
{
    const kl_value *effects = kl_get(result, "effects");
    figure_heatmap *heatmap = heatmap_of(job, effects, effects->row_names, effects->column_names, into);
    heatmap->is_diverging = heatmap->keeps_rows = true;
    set_label(heatmap->key, "deviations");
    set_label(into->x_label, "group");
    into->title = formatted("what sets each group apart");
}

/* One column of a fit's centroids. */
typedef struct {
    int64_t column;
    double mean, scatter; /* over the fitted rows, with each at its centroid */
} feature;

static feature feature_of(const kl_value *centroids, const kl_value *sizes, int64_t column)
{
    feature found = {.column = column};
    double rows = 0;
    for (int64_t i = 0, columns = kl_columns(centroids); i < kl_elements(sizes); i++) {
        double size = kl_real_at(sizes, i), step = kl_real_at(centroids, i * columns + column) - found.mean;
        if (size == 0) continue;
        rows += size;
        found.mean += step * size / rows;
        found.scatter += step * step * size * (rows - size) / rows;
    }
    return found;
}

static int by_falling_scatter(const void *left, const void *right)
{
    const feature *a = left, *b = right;
    if (a->scatter != b->scatter) return a->scatter < b->scatter ? 1 : -1;
    return (a->column > b->column) - (a->column < b->column);
}

/* The shades share one scale, as the columns do in k-means itself: a column that stays unshaded did little to
 * part the clusters. */
void centroids_figure(kl_job *job, const kl_value *fit, figure *into)
{
    enum { MAX_FEATURES = 40 };
    const kl_value *centroids = kl_get(fit, "centroids"), *sizes = kl_get(fit, "size");
    int64_t k = kl_elements(sizes), columns = kl_columns(centroids), shown = KL_MIN(columns, MAX_FEATURES);
    feature *features = kl_allocate(job, columns, sizeof *features);
    if (!features) return;
    for (int64_t j = 0; j < columns; j++) features[j] = feature_of(centroids, sizes, j);
    if (shown < columns) qsort(features, (size_t)columns, sizeof *features, by_falling_scatter);

    figure_heatmap *heatmap = start_heatmap(into, shown, NULL, k, NULL);
    heatmap->is_diverging = heatmap->keeps_rows = heatmap->has_sizes = true;
    for (int64_t i = 0; i < k; i++) heatmap->sizes[i / heatmap->columns.merged] += kl_real_at(sizes, i);
    for (int64_t row = 0; row < shown; row++) {
        int64_t column = features[row].column;
        set_label(heatmap->rows.labels[row].first, name_of_column(centroids, column).text);
        heatmap->offsets[row] = features[row].mean;
        for (int64_t i = 0; i < k; i++)
            put_cell(heatmap, row, i, kl_real_at(centroids, i * columns + column) - features[row].mean);
    }
    kl_free(features);
    set_label(heatmap->key, "from the mean");
    set_label(into->x_label, "cluster");
    into->title = formatted("sizes and centroids of %s", counted(k, "cluster").text);
    if (shown < columns)
        into->title = formatted("%s, in the %ld of %s that differ most", into->title.text, shown,
                                counted(columns, "column").text);
}
