/* Draws each kind of figure on any canvas. */
#include <math.h>

#include "app/render/axis.h"
#include "app/render/kinds.h"
#include "app/render/page.h"
#include "app/render/text.h"

/* Where bars outnumber the places for them, each place shows its tallest, so that no spike is lost. */
static void draw_columns(const figure *drawn, canvas *on)
{
    const figure_columns *columns = &drawn->columns;
    double tallest = 1;
    for (int i = 0; i < columns->count; i++) tallest = fmax(tallest, columns->heights[i]);
    frame_plan plan = {{columns->from, columns->to, .is_integer = columns->is_integer},
                       {0, tallest * 1.04, .is_integer = true},
                       drawn->x_label,
                       drawn->y_label,
                       ""};
    if (drawn->log) plan.y = (axis){-0.3, fmax(1, log10(tallest) * 1.04), .log = true};
    frame placed = lay_out_frame(on, plan);

    double room = placed.inside.right - placed.inside.left;
    int group = (int)ceil(columns->count / (room * on->columns_per_cell)),
        bars = (int)kl_divide_up(columns->count, group);
    double width = on->fine ? room / bars : floor(room / bars),
           gap = on->fine ? (width > 0.6 ? 0.12 : 0) : width >= 4;
    placed.inside.right = placed.inside.left + width * bars;
    placed.x.high = columns->from + (columns->to - columns->from) * group * bars / columns->count;
    kl_small_string grouped = formatted("each bar the tallest of %.15g", group * columns->bins_each);
    if (group * columns->bins_each > 1) plan.caveat = grouped.text;
    draw_frame(on, placed, plan);

    for (int bar = 0; bar < bars; bar++) {
        double height = 0, left = placed.inside.left + bar * width;
        for (int i = bar * group; i < KL_MIN((bar + 1) * group, columns->count); i++)
            height = fmax(height, columns->heights[i]);
        if (height > 0)
            on->draw->column(on,
                             (area){left, frame_y(placed, height), left + width - gap, placed.inside.bottom},
                             INK_SERIES);
    }
}

static bool is_stacked(const figure_rows *rows)
{
    return rows->legend[0] || rows->legend[1];
}

static void draw_legend(const figure_rows *rows, canvas *on, int x, int row)
{
    for (int part = 0; part < STACKED; part++) {
        if (!rows->legend[part]) continue;
        on->draw->bar(on, x, x + 2, row, rows->inks[part], (part + 2) % STACKED);
        on->draw->text(on, x + 3, row, ALIGN_LEFT, INK_PLAIN, rows->legend[part]);
        x += text_width(rows->legend[part]) + 6;
    }
}

static double row_length(const figure *drawn, int row)
{
    const double *parts = drawn->rows.each[row].parts;
    return parts[0] + parts[1] + parts[2];
}

/* Cuts a bar's note to `width`, after one of its parts. Two spaces or a time's unit end a part. */
static kl_small_string cut_note(const char *note, int width)
{
    kl_small_string cut = formatted("%s", note);
    for (char *end = cut.text + strlen(cut.text); end > cut.text && (int)strlen(cut.text) > width; end--)
        if (*end == ' ' && (end[1] == ' ' || (end[-1] == 's' && end[1] >= '0' && end[1] <= '9'))) *end = '\0';
    return fitted_words(cut.text, width);
}

static void draw_rows(const figure *drawn, canvas *on)
{
    const figure_rows *rows = &drawn->rows;
    int room = on->height - (is_stacked(rows) && on->height > 1);
    int shown = rows->count + (rows->left_out > 0) <= room ? rows->count : KL_MAX(room - 1, 0), labels = 0,
        notes = 0;
    double longest = 0, shortest = (double)INFINITY;
    for (int i = 0; i < shown; i++) {
        labels = KL_MAX(labels, KL_MIN(text_width(rows->each[i].label), on->width / 3));
        longest = fmax(longest, row_length(drawn, i));
        if (row_length(drawn, i) > 0) shortest = fmin(shortest, row_length(drawn, i));
    }
    int max_note_width = (on->width - labels) * 3 / 5;
    for (int i = 0; i < shown; i++)
        notes = KL_MAX(notes, text_width(cut_note(rows->each[i].note, max_note_width).text));

    int left = labels + 1 + on->fine, width = KL_MAX(1, on->width - left - notes - 1);
    for (int i = 0; i < shown; i++) {
        double total = row_length(drawn, i), x = left;
        double share = total <= 0   ? 0
                       : drawn->log ? log(2 * total / shortest) / log(2 * longest / shortest)
                                    : total / longest;
        on->draw->text(on, on->fine, i, ALIGN_LEFT, rows->each[i].ink == INK_FAINT ? INK_FAINT : INK_PLAIN,
                       fitted(rows->each[i].label, labels).text);
        for (int part = 0; part < STACKED && total > 0; part++) {
            double length = width * share * rows->each[i].parts[part] / total;
            if (length <= 0 || (x > left && length < 0.3 && !on->fine)) continue;
            on->draw->bar(on, x, x + length, i, is_stacked(rows) ? rows->inks[part] : rows->each[i].ink,
                          is_stacked(rows) ? (part + 2) % STACKED : 0);
            x += length;
        }
        on->draw->text(on, left + width + 1, i, ALIGN_LEFT,
                       rows->each[i].ink == INK_FAINT ? INK_FAINT : INK_PLAIN,
                       cut_note(rows->each[i].note, max_note_width).text);
    }
    int64_t more = rows->count - shown + rows->left_out;
    if (more || shown == 0)
        on->draw->text(on, on->fine, shown, ALIGN_LEFT, INK_FAINT,
                       more ? formatted("and %s more", kl_format_count(more).text).text : "nothing to show");
    if (is_stacked(rows)) draw_legend(rows, on, left, KL_MIN(on->height - 1, shown + (more > 0) + 1));
}

static bool is_drawable(point at, bool log)
{
    return isfinite(at.y) && (!log || at.y > 0);
}

static void draw_curve(const figure *drawn, canvas *on)
{
    const figure_curve *curve = &drawn->curve;
    double low = (double)INFINITY, high = -(double)INFINITY;
    for (int i = 0; i < curve->count; i++) {
        if (!is_drawable(curve->points[i], drawn->log)) continue;
        low = fmin(low, curve->points[i].y);
        high = fmax(high, curve->points[i].y);
    }
    frame_plan plan = {
        {curve->points[0].x - 0.5, curve->points[curve->count - 1].x + 0.5, .is_integer = true},
        axis_around(low, high, drawn->log),
        drawn->x_label,
        drawn->y_label,
        ""};
    plan.y.high += (plan.y.high - plan.y.low) / fmax(3, on->height - 5); /* a row for the mark's label */
    frame placed = lay_out_frame(on, plan);
    double steps = plan.x.high - plan.x.low, room = placed.inside.right - placed.inside.left;
    if (!on->fine && fmod(room, steps) <= room / 8)
        placed.inside.right -= fmod(room, steps); /* for evenly spaced ticks */
    draw_frame(on, placed, plan);

    point previous = {(double)NAN, 0}, marked = previous;
    for (int i = 0; i < curve->count; i++) {
        point here = {is_drawable(curve->points[i], drawn->log) ? frame_x(placed, curve->points[i].x)
                                                                : (double)NAN,
                      frame_y(placed, curve->points[i].y)};
        if (!isnan(here.x) && !isnan(previous.x)) on->draw->line(on, previous, here, INK_SERIES);
        if (!isnan(here.x)) on->draw->dot(on, here, INK_SERIES);
        if (i == curve->marked) marked = here;
        previous = here;
    }
    if (isnan(marked.x)) return;
    on->draw->mark(on, marked, series_ink(on->fine ? 5 : 1));
    /* The label leans away from any side on which the curve climbs. */
    const point *best = &curve->points[curve->marked];
    int lean = (curve->marked > 0 && best[-1].y > best->y) -
               (curve->marked + 1 < curve->count && best[1].y > best->y);
    double half = text_width(curve->mark) / 2.0,
           middle = fmin(fmax(marked.x + lean * (half + 1), placed.inside.left + half), on->width - half);
    on->draw->text(on, middle, (int)fmax(marked.y - 1 - 0.3 * on->fine, 0), ALIGN_CENTRE,
                   series_ink(on->fine ? 5 : 1), curve->mark);
}

void draw_figure(const figure *drawn, canvas *on, viewport *view)
{
    switch (drawn->kind) {
    case FIGURE_OF_COLUMNS: draw_columns(drawn, on); break;
    case FIGURE_OF_ROWS: draw_rows(drawn, on); break;
    case FIGURE_OF_CURVE: draw_curve(drawn, on); break;
    case FIGURE_OF_HEATMAP: draw_heatmap(drawn, on, view); break;
    case FIGURE_OF_SCATTER: draw_scatter(drawn, on); break;
    case FIGURE_OF_SILHOUETTE: draw_silhouette(drawn, on); break;
    case FIGURE_OF_TREE: draw_tree(drawn, on); break;
    case FIGURE_OF_PAGE: draw_page(drawn, on, view); break;
    }
}

int figure_height(const figure *drawn, const canvas *on)
{
    switch (drawn->kind) {
    case FIGURE_OF_ROWS:
        return KL_MIN(2 * on->height, KL_MAX(1, drawn->rows.count + (drawn->rows.left_out > 0)) +
                                          2 * is_stacked(&drawn->rows));
    case FIGURE_OF_HEATMAP: return heatmap_height(drawn, on);
    case FIGURE_OF_SCATTER: return drawn->points.units == UNITS_OF_ROWS ? on->height : on->height * 7 / 5;
    case FIGURE_OF_TREE: return tree_height(drawn, on);
    default: return on->height;
    }
}

void print_figure(FILE *out, const figure *drawn, int width, look appearance)
{
    enum { USUAL_HEIGHT = 17 };
    cell_canvas title, body;
    bool opened = cells_open(&title, width, 1, appearance);
    canvas usual = title.canvas;
    usual.height = USUAL_HEIGHT;
    if (cells_open(&body, width, figure_height(drawn, &usual), appearance) && opened) {
        title.canvas.draw->text(&title.canvas, 0, 0, ALIGN_LEFT, INK_BOLD,
                                fitted_words(drawn->title.text, width).text);
        draw_figure(drawn, &body.canvas, &(viewport){0});
        cells_print(&title, out);
        cells_print(&body, out);
    }
    cells_close(&title);
    cells_close(&body);
}
