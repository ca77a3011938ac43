/* The silhouette plot. */
#include <stdlib.h>

#include "app/render/axis.h"
#include "app/render/kinds.h"
#include "app/render/text.h"
#include "engine/core/grid.h"
#include "engine/core/memory.h"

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
    set_label(into->x_label, "% of the rows, by cluster");
    set_label(into->y_label, "silhouette");
    const kl_value *names = kl_get(result, "cluster");
    if (clusters < kl_elements(names)) return; /* the sample missed one, so the names would be out of step */
    for (; points->groups < KL_MIN(clusters, FIGURE_ROWS); points->groups++) {
        kl_cell name = kl_cell_of(names, points->groups);
        set_label(points->names[points->groups], kl_cell_text(&name));
    }
}

void draw_silhouette(const figure *drawn, canvas *on)
{
    const figure_points *points = &drawn->points;
    double lowest = 0;
    for (int i = 0; i < points->count; i++) lowest = fmin(lowest, points->points[i].y);
    frame_plan plan = {{.high = 100}, {lowest * 1.05, .high = 1.12}, drawn->x_label, drawn->y_label, ""};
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
        if (group < points->groups && text_width(points->names[group]) < right - left)
            on->draw->text(on, (left + right) / 2, (int)placed.inside.top, ALIGN_CENTRE, series_ink(group),
                           points->names[group]);
    }
}
