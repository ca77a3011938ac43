/* Figures that show single rows: the scatter plot and the silhouette plot. */
#include <stdlib.h>

#include "app/render/axis.h"
#include "app/render/figure.h"
#include "app/render/text.h"
#include "engine/core/grid.h"
#include "engine/core/lazy.h"
#include "engine/core/operand.h"
#include "engine/count/count.h"
#include "engine/data/columns.h"
#include "engine/data/sample.h"

static double number_at(kl_job *job, const kl_value *array, int64_t index)
{
    const void *element = kl_element_at(job, array, index);
    return element ? kl_read_real(element, array->dtype, 0) : 0;
}

static void name_groups(figure_points *points, const kl_value *names)
{
    points->groups = (int)kl_elements(names);
    for (int i = 0; i < KL_MIN(points->groups, FIGURE_ROWS); i++) {
        kl_cell name = kl_cell_of(names, i);
        snprintf(points->names[i], LABEL_SIZE, "%.71s", fitted(kl_cell_text(&name), 16).text);
    }
}

static void name_axis(char *label, const kl_value *array, int column, const kl_value *explained)
{
    kl_small_string name = explained ? formatted("component %d (%.0f%% of the variance)", column + 1,
                                                 100 * kl_real_at(explained, column))
                           : array->column_names ? fitted(kl_text(array->column_names, column), 40)
                                                 : formatted("column %d", column);
    snprintf(label, LABEL_SIZE, "%.71s", name.text);
}

/* A vector is drawn against its rows' numbers. */
void scatter_figure(kl_job *job, kl_value *value, figure_options options, figure *into)
{
    const kl_value *array = kl_as_numbers(job, value);
    if (array && kl_elements(array) == 0)
        kl_fail(job, KL_INVALID, "there is nothing to plot: the array is empty");
    if (job->status != KL_OK) return;
    int64_t columns = kl_is_vector(array) ? 1 : kl_columns(array), rows = kl_elements(array) / columns,
            drawn[FIGURE_POINTS];
    kl_value *sample = kl_sample_rows(job, array, columns, FIGURE_POINTS, 0, drawn), *flat = NULL,
             *names = NULL, *codes = NULL;
    if (options.by) kl_encode_labels(job, options.by, rows, &names, &codes);
    if (!job->device) job->choice.kind = KL_DEVICE_CPU; /* so few rows do not repay starting CUDA */
    if (columns > 2) kl_pca(job, sample, 2, &flat);
    if (flat && flat->lazy) kl_materialise(job, flat);
    const kl_value *explained = flat ? kl_get(flat, "explained") : NULL;
    if (job->status == KL_OK) {
        figure_points *points = &into->points;
        const kl_value *placed = flat ? flat : sample;
        into->kind = FIGURE_OF_SCATTER;
        into->title = rows > FIGURE_POINTS
                          ? formatted("%s of %s rows, drawn at random", kl_format_count(FIGURE_POINTS).text,
                                      kl_format_count(rows).text)
                          : counted(rows, "row");
        name_axis(into->x_label, array, 0, explained);
        name_axis(into->y_label, array, columns > 1, explained);
        if (columns == 1) snprintf(into->x_label, LABEL_SIZE, "row");
        if (columns == 1 && options.name)
            snprintf(into->y_label, LABEL_SIZE, "%.71s", fitted(options.name, 40).text);
        if (names) name_groups(points, names);
        for (int64_t i = 0; i < kl_rows(placed); i++) {
            point at = columns == 1 ? (point){(double)drawn[i], kl_real_at(placed, i)}
                                    : (point){kl_real_at(placed, 2 * i), kl_real_at(placed, 2 * i + 1)};
            points->points[points->count] = at;
            points->group[points->count] = codes ? (int32_t)number_at(job, codes, drawn[i]) : 0;
            points->count += isfinite(at.x) && isfinite(at.y);
        }
    }
    kl_release(sample);
    kl_release(flat);

    kl_release(names);
    kl_release(codes);
}

/* Orders points by x, the cluster, and then by descending y, the silhouette. */
static int by_cluster_then_descending(const void *left, const void *right)
{
    const point *a = left, *b = right;
    return a->x != b->x ? (a->x > b->x) - (a->x < b->x) : (a->y < b->y) - (a->y > b->y);
}

/* Sorts a sample of up to 65,536 rows, and keeps as many of those, evenly spaced, as any canvas can show. */
void silhouette_figure(kl_job *job, const kl_value *result, figure *into)
{
    enum { MAX_SORTED = 1 << 16, MAX_BARS = 700 };
    const kl_value *values = kl_get(result, "values"), *codes = kl_get(result, "codes");
    figure_points *points = &into->points;
    int64_t scored = 0, count = 0, clusters = 0;
    for (int64_t row = 0, rows = kl_elements(values); row < rows && job->status == KL_OK; row++)
        scored += !isnan(number_at(job, values, row));
    point *sorted = kl_allocate(job, MAX_SORTED, sizeof *sorted);
    if (!sorted) return;
    for (int64_t row = 0, seen = 0; seen < scored && count < MAX_SORTED && job->status == KL_OK; row++)
        if (!isnan(number_at(job, values, row)) &&
            kl_below(kl_random(0, (uint64_t)row), (uint64_t)(scored - seen++)) <
                (uint64_t)(MAX_SORTED - count))
            sorted[count++] = (point){number_at(job, codes, row), number_at(job, values, row)};
    qsort(sorted, (size_t)count, sizeof *sorted, by_cluster_then_descending);
    for (int64_t i = 0, tip = 0; i < count; i++) {
        clusters += i == 0 || sorted[i].x != sorted[i - 1].x;
        for (; tip < MAX_BARS && (2 * tip + 1) * count / (2 * (int64_t)MAX_BARS) == i; tip++) {
            points->points[points->count] = (point){100 * ((double)tip + 0.5) / MAX_BARS, sorted[i].y};
            points->group[points->count++] = (int32_t)clusters - 1;
        }
    }
    kl_free(sorted);
    into->kind = FIGURE_OF_SILHOUETTE;

    into->title = formatted("silhouettes (%s), mean %.3f", kl_text_at(kl_get(result, "metric"), 0),
                            kl_real_at(kl_get(result, "silhouette"), 0));
    snprintf(into->x_label, LABEL_SIZE, "%% of the rows, by cluster");
    snprintf(into->y_label, LABEL_SIZE, "silhouette");
    if (clusters == kl_elements(kl_get(result, "cluster")))
        name_groups(points, kl_get(result, "cluster")); /* else a sample missed one */
}

static char letter_of(int group)
{
    return "0123456789abcdefghijklmnopqrstuvwxyz"[group % 36];
}

static void draw_legend(const figure_points *points, canvas *on)
{
    for (int i = 0, x = 1; i < KL_MIN(points->groups, FIGURE_ROWS); i++) {
        bool is_own_name = !on->coloured && points->names[i][0] == letter_of(i) && !points->names[i][1];
        kl_small_string entry = is_own_name || on->coloured
                                    ? formatted("%s", points->names[i])
                                    : formatted("%c=%s", letter_of(i), points->names[i]);
        if (x + text_width(entry.text) + 14 > on->width && i + 1 < points->groups) {
            on->draw->text(on, x, on->height - 1, ALIGN_LEFT, INK_FAINT,
                           formatted("and %d more", points->groups - i).text);
            return;
        }
        if (on->coloured) on->draw->mark(on, (point){x + 0.5, on->height - 0.5}, series_ink(i));
        on->draw->text(on, x + 2 * on->coloured, on->height - 1, ALIGN_LEFT, INK_PLAIN, entry.text);
        x += text_width(entry.text) + 2 + 2 * on->coloured;
    }
}

void draw_scatter(const figure *drawn, canvas *on)
{
    const figure_points *points = &drawn->points;
    area span = {(double)INFINITY, -(double)INFINITY, -(double)INFINITY, (double)INFINITY};
    for (const point *at = points->points; at < points->points + points->count; at++)
        if (!drawn->log || at->y > 0)
            span = (area){fmin(span.left, at->x), fmax(span.top, at->y), fmax(span.right, at->x),
                          fmin(span.bottom, at->y)};
    frame_plan plan = {axis_around(span.left, span.right, false),
                       axis_around(span.bottom, span.top, drawn->log), drawn->x_label, drawn->y_label};
    canvas above_key = *on;
    above_key.height -= points->groups > 0 && on->height >= 10;
    frame placed = lay_out_frame(&above_key, plan);
    draw_frame(on, placed, plan);
    for (int i = 0; i < points->count; i++) {
        point at = points->points[i];
        int group = points->group[i];
        if (drawn->log && at.y <= 0) continue;
        on->draw->scatter_point(on, (point){frame_x(placed, at.x), frame_y(placed, at.y)},
                                group < 0 ? INK_FAINT : series_ink(group),
                                (char)(points->groups && group >= 0 ? letter_of(group) : 0));
    }
    if (above_key.height < on->height) draw_legend(points, on);
}

void draw_silhouette(const figure *drawn, canvas *on)
{
    const figure_points *points = &drawn->points;
    double lowest = 0;
    for (int i = 0; i < points->count; i++) lowest = fmin(lowest, points->points[i].y);
    frame_plan plan = {
        {0, 100, false, false}, {lowest * 1.05, 1.12, false, false}, drawn->x_label, drawn->y_label};
    frame placed = lay_out_frame(on, plan);
    placed.y.high = plan.y.high = 1 + (1 - plan.y.low) / fmax(2, placed.inside.bottom - placed.inside.top -
                                                                     1); /* a row for the names */
    draw_frame(on, placed, plan);
    double base = fmin(frame_y(placed, 0), placed.inside.bottom - 0.06);
    for (int first = 0, end = 0; first < points->count; first = end) {
        int group = points->group[first];
        while (end < points->count && points->group[end] == group) end++;
        double left = frame_x(placed, points->points[first].x),
               right = frame_x(placed, points->points[end - 1].x);
        for (int i = first; i < end; i++) {
            point tip = {frame_x(placed, points->points[i].x),
                         fmin(frame_y(placed, points->points[i].y), placed.inside.bottom - 0.06)};
            if (on->fine || right - left < 4 || floor(tip.x) < floor(right))
                on->draw->line(on, (point){tip.x, base}, tip, series_ink(group)); /* a gap after each */
        }
        if (group < KL_MIN(points->groups, FIGURE_ROWS) && text_width(points->names[group]) < right - left)
            on->draw->text(on, (left + right) / 2, (int)placed.inside.top, ALIGN_CENTRE, series_ink(group),
                           points->names[group]);
    }
}
