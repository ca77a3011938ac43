/* The scatter plot. */
#include <ctype.h>

#include "app/render/axis.h"
#include "app/render/kinds.h"
#include "app/render/text.h"
#include "engine/core/grid.h"
#include "engine/core/lazy.h"
#include "engine/core/operand.h"
#include "engine/count/count.h"
#include "engine/data/columns.h"
#include "engine/data/sample.h"

static void name_axis(char *label, const kl_value *array, int column, const kl_value *explained)
{
    set_label(label, (explained ? formatted("component %d (%.0f%% of the variance)", column + 1,
                                            100 * kl_real_at(explained, column))
                                : name_of_column(array, column))
                         .text);
}

/* Returns the size of the smallest group that gets a colour. `ties` receives how many of that size do. */
static int smallest_coloured(const int *sizes, int64_t count, int *ties)
{
    int groups_of_size[FIGURE_POINTS + 1] = {0}, size = FIGURE_POINTS;
    for (int64_t i = 0; i < count; i++) groups_of_size[sizes[i]]++;
    for (*ties = SERIES_INKS; size > 0 && groups_of_size[size] < *ties; size--) *ties -= groups_of_size[size];
    return size;
}

/* Turns each point's group from a code among `names` to a place in the legend. The largest groups get one
 * each, in the order of their names, and the rest share one. So does noise, which is label -1 if no label is
 * lower or missing. */
static void make_legend(kl_job *job, figure_points *points, const kl_value *names)
{
    int64_t count = kl_elements(names);
    bool has_noise = count > 0 && !names->symbols && kl_real_at(names, 0) == -1;
    int *places = kl_allocate(job, count, sizeof *places), ties; /* at first, the groups' sizes */
    if (!places) return;
    for (int i = 0; i < points->count; i++) {
        if (points->group[i] >= 0) places[points->group[i]]++;
        else has_noise = false;
    }
    int smallest = smallest_coloured(places + has_noise, count - has_noise, &ties);
    for (int64_t code = 0; code < count; code++) {
        bool is_coloured =
            code >= has_noise && (places[code] > smallest || (places[code] == smallest && ties-- > 0));
        places[code] = is_coloured ? points->groups++ : -1;
        if (!is_coloured) continue;
        kl_cell name = kl_cell_of(names, code);
        set_label(points->names[places[code]], kl_cell_text(&name));
    }
    bool has_rest = false;
    for (int i = 0; i < points->count; i++) {
        if (points->group[i] >= 0) points->group[i] = places[points->group[i]];
        has_rest |= points->group[i] < 0;
    }
    if (has_rest)
        set_label(points->names[points->groups], count - has_noise > SERIES_INKS ? "other"
                                                 : has_noise                     ? "-1"
                                                                                 : "missing");
    points->has_rest = has_rest;
    kl_free(places);
}

static kl_small_string title_for(int64_t rows, int64_t sampled, int drawn, bool log)
{
    kl_small_string title = rows > sampled
                                ? formatted("%s of %s rows, drawn at random", kl_format_count(sampled).text,
                                            kl_format_count(rows).text)
                                : counted(rows, "row");
    if (drawn == sampled) return title;
    return formatted("%s, less %s with %s", title.text, kl_format_count(sampled - drawn).text,
                     log ? "no logarithm" : "a missing value");
}

/* A vector is drawn against its rows' numbers. */
void scatter_figure(kl_job *job, kl_value *value, figure_options options, figure *into)
{
    const kl_value *array = kl_as_numbers(job, value);
    if (array && kl_elements(array) == 0)
        kl_fail(job, KL_INVALID, "there is nothing to plot: the array is empty");
    if (job->status != KL_OK) return;
    int64_t columns = kl_is_vector(array) && !options.is_pair ? 1 : kl_columns(array),
            rows = kl_elements(array) / columns, drawn[FIGURE_POINTS];
    kl_value *sample = kl_sample_rows(job, array, columns, FIGURE_POINTS, 0, drawn), *flat = NULL,
             *names = NULL, *codes = NULL;
    if (options.by) kl_encode_labels(job, options.by, rows, &names, &codes);
    if (!job->device) job->choice.kind = KL_DEVICE_CPU; /* a sample is too small to repay starting CUDA */
    if (columns > 2) kl_pca(job, sample, 2, &flat);
    if (flat && flat->lazy) kl_materialise(job, flat);
    const kl_value *explained = flat ? kl_get(flat, "explained") : NULL;
    if (job->status == KL_OK) {
        figure_points *points = &into->points;
        const kl_value *placed = flat ? flat : sample;
        into->kind = FIGURE_OF_SCATTER;
        points->units = columns == 1                                                 ? UNITS_OF_ROWS
                        : flat || !array->column_names || kl_get(array, "explained") ? UNITS_ALIKE
                                                                                     : UNITS_UNKNOWN;
        name_axis(into->x_label, array, 0, explained);
        name_axis(into->y_label, array, columns > 1, explained);
        if (columns == 1) set_label(into->x_label, "row");
        if (columns == 1 && options.name) set_label(into->y_label, options.name);
        for (int64_t i = 0; i < kl_rows(placed); i++) {
            point at = columns == 1 ? (point){(double)drawn[i], kl_real_at(placed, i)}
                                    : (point){kl_real_at(placed, 2 * i), kl_real_at(placed, 2 * i + 1)};
            points->points[points->count] = at;
            points->group[points->count] = codes ? (int32_t)number_at(job, codes, drawn[i]) : 0;
            points->count += isfinite(at.x) && isfinite(at.y) && (!options.log || at.y > 0);
        }
        if (names) make_legend(job, points, names);
        into->title = title_for(rows, kl_rows(placed), points->count, options.log);
    }
    kl_release(sample);
    kl_release(flat);
    kl_release(names);
    kl_release(codes);
}

/* Whether each group's name is one digit or letter, and so can stand for it where there is no colour. */
static bool has_letters_for_names(const figure_points *points)
{
    for (const char(*name)[LABEL_SIZE] = points->names; name < points->names + points->groups; name++)
        if (strlen(*name) != 1 || !isascii(**name) || !isalnum(**name)) return false;
    return true;
}

static char letter_of(const figure_points *points, int group)
{
    if (group < 0 || group == points->groups) return '.';
    return (char)(has_letters_for_names(points) ? points->names[group][0] : 'a' + group);
}

/* Lays the legend out in columns from `left` on, and draws it if `on` is not NULL. Returns its width. */
static int walk_legend(const figure_points *points, canvas *on, const canvas *room, int left)
{
    int entries = points->groups + points->has_rest, columns = (int)kl_divide_up(entries, room->height),
        x = left;
    if (entries == 0 || columns * 8 > room->width * 2 / 3) return 0;
    int rows = (int)kl_divide_up(entries, columns), longest = KL_MAX(5, room->width / 3 / columns - 3);
    for (int first = 0, widest; first < entries; first += rows, x += widest + 3 + room->fine) {
        widest = 0;
        for (int i = first, y = rows < room->height; i < KL_MIN(first + rows, entries); i++, y++) {
            kl_small_string name = fitted(points->names[i], longest);
            widest = KL_MAX(widest, text_width(name.text));
            if (!on) continue;
            if (on->coloured)
                on->draw->mark(on, (point){x + 1.5, y + 0.5}, i < points->groups ? group_ink(i) : INK_FAINT);
            else if (i == points->groups || !has_letters_for_names(points))
                on->draw->text(on, x + 1, y, ALIGN_LEFT, INK_PLAIN,
                               formatted("%c=", letter_of(points, i)).text);
            on->draw->text(on, x + 3, y, ALIGN_LEFT, INK_PLAIN, name.text);
        }
    }
    return x - left;
}

static void widen(axis *along, double length)
{
    double margin = (length - (along->high - along->low)) / 2;
    along->low -= margin;
    along->high += margin;
}

/* Widens one axis, so that a unit is as long across as it is up. */
static void equalise(frame *placed, const canvas *on)
{
    double width = placed->inside.right - placed->inside.left,
           height = (placed->inside.bottom - placed->inside.top) * on->cell_aspect,
           per_cell =
               fmax((placed->x.high - placed->x.low) / width, (placed->y.high - placed->y.low) / height);
    widen(&placed->x, per_cell * width);
    widen(&placed->y, per_cell * height);
}

/* Whether the axes should share a scale. Named columns are taken to be in like units if they spread alike. A
 * cloud so thin that it would be a line is stretched in any case. */
static bool shares_scale(const figure *drawn, frame_plan plan)
{
    double ratio = (plan.x.high - plan.x.low) / (plan.y.high - plan.y.low);
    if (drawn->log || drawn->points.units == UNITS_OF_ROWS) return false;
    return fmax(ratio, 1 / ratio) <= (drawn->points.units == UNITS_ALIKE ? 20 : 2);
}

void draw_scatter(const figure *drawn, canvas *on)
{
    const figure_points *points = &drawn->points;
    area span = {(double)INFINITY, -(double)INFINITY, -(double)INFINITY, (double)INFINITY};
    for (const point *at = points->points; at < points->points + points->count; at++)
        span = (area){fmin(span.left, at->x), fmax(span.top, at->y), fmax(span.right, at->x),
                      fmin(span.bottom, at->y)};
    frame_plan plan = {axis_around(span.left, span.right, false),
                       axis_around(span.bottom, span.top, drawn->log), drawn->x_label, drawn->y_label, ""};
    plan.x.is_integer = points->units == UNITS_OF_ROWS;
    canvas beside_legend = *on;
    beside_legend.width -= walk_legend(points, NULL, on, 0);
    frame placed = lay_out_frame(&beside_legend, plan);
    if (shares_scale(drawn, plan)) {
        equalise(&placed, on);
        plan.y = placed.y; /* whose ticks may need more room now */
        placed = lay_out_frame(&beside_legend, plan);
        equalise(&placed, on);
    }
    draw_frame(on, placed, plan);
    for (int is_named = 0; is_named < 2; is_named++) { /* the rest lie under the named groups */
        for (int i = 0; i < points->count; i++) {
            int group = points->group[i];
            if (is_named != (group >= 0)) continue;
            on->draw->scatter_point(
                on, (point){frame_x(placed, points->points[i].x), frame_y(placed, points->points[i].y)},
                group_ink(group), (char)(points->groups ? letter_of(points, group) : 0));
        }
    }
    walk_legend(points, on, on, beside_legend.width);
}
