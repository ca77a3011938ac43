/* Draws a heat map. A number is printed only where a patch is one cell of the matrix. Rows that do not fit
 * are paged, or else merged; a merged patch has no number, its label is a range, and a note says what it
 * shows. */
#include <math.h>

#include "app/render/kinds.h"
#include "app/render/text.h"

enum { WIDEST_COLUMN_LABEL = 24, SIZES_HEIGHT = 2 };

typedef struct {
    int down, across;  /* the figure's rows and columns in each patch */
    int rows, columns; /* of patches, on all pages */
    int left, top;     /* of the first patch */
    int width, height; /* of each */
    int page;          /* the rows of patches that fit */
    int decimals;      /* of a number under 10; or -1 if no numbers are printed */
    int header_lines, label_every, label_width;
    bool is_slanted;
} heatmap_layout;

/* Labels the patch that starts at `first`, and has up to `group` of the side's entries. */
static kl_small_string label_of(const heatmap_side *side, int first, int group, int width)
{
    int last = KL_MIN(first + group, side->count) - 1;
    const char *from = side->labels[first].first;
    if (KL_MIN((last + 1) * side->merged, side->length) - first * side->merged == 1)
        return fitted(from, width);
    kl_small_string range = formatted("%s..%s", from, side->labels[last].last);
    return text_width(range.text) <= width ? range : fitted(formatted("%s..", from).text, width);
}

static int widest_label(const heatmap_side *side, int group, int limit)
{
    int widest = 1;
    for (int i = 0; i < side->count; i += group)
        widest = KL_MAX(widest, text_width(label_of(side, i, group, limit).text));
    return widest;
}

/* Formats a cell to suit the others in its row, which may have units of its own. */
static kl_small_string number_of(const figure_heatmap *heatmap, int row, int column, int decimals)
{
    double value = heatmap->cells[row][column] + heatmap->offsets[row], largest = 0;
    if (isnan(value) || decimals < 0) return formatted("%s", "");
    if (heatmap->has_counts) return kl_format_count((int64_t)value);
    for (int j = 0; j < heatmap->columns.count; j++)
        largest = fmax(largest, fabs(heatmap->cells[row][j] + heatmap->offsets[row]));
    if (largest >= 1e10 || (largest < 0.05 && heatmap->high < 0.05))
        return formatted("%.*g", decimals, value);
    decimals =
        KL_MAX(0, decimals + (largest < 0.05) - (largest >= 10) - (largest >= 100) - (largest >= 1000));
    return formatted("%.*f", decimals, fabs(value) < pow(10, -decimals) / 2 ? 0 : value);
}

/* Returns the most decimals with which every number fits a patch, or -1. */
static int decimals_for(const figure_heatmap *heatmap, int width)
{
    for (int decimals = width < 8 || heatmap->is_diverging ? 2 : 3; decimals >= 2; decimals--) {
        bool fits = true;
        for (int i = 0; fits && i < heatmap->rows.count; i++)
            for (int j = 0; fits && j < heatmap->columns.count; j++)
                fits = text_width(number_of(heatmap, i, j, decimals).text) < width;
        if (fits) return decimals;
    }
    return -1;
}

static kl_small_string corner_of(const figure *drawn)
{
    return formatted(drawn->y_label[0] ? "%s \\ %s" : "%s%s", drawn->y_label, drawn->x_label);
}

/* Labels that are wider than their columns are slanted where the canvas can, and else take turns on a few
 * lines. If they still do not fit, only some columns have one. */
static void lay_out_columns(const figure *drawn, const canvas *on, heatmap_layout *plan)
{
    const heatmap_side *side = &drawn->heatmap.columns;
    int labels = KL_MAX(widest_label(&drawn->heatmap.rows, plan->down, on->width / 3),
                        KL_MIN(text_width(corner_of(drawn).text), on->width / 4));
    plan->left = KL_MAX(labels, 4) + 1 + on->fine * (labels / 8);
    int room = KL_MAX(1, on->width - plan->left);
    plan->across = (int)kl_divide_up(side->count, room);
    plan->columns = (int)kl_divide_up(side->count, plan->across);
    plan->width = KL_MIN(room / plan->columns, on->fine ? 16 : 12);
    int widest = widest_label(side, plan->across, WIDEST_COLUMN_LABEL);
    plan->is_slanted = on->draw->slanted_text && widest + widest / 4 + 1 > plan->width;
    if (plan->is_slanted) {
        plan->width = KL_MAX(1, KL_MIN(plan->width, (room - widest * 3 / 4) / plan->columns));
        plan->header_lines = 1 + widest * 2 / 5;
        plan->label_every = (int)kl_divide_up(3, plan->width);
        plan->label_width = widest;
        return;
    }
    int lines = (int)KL_MIN(kl_divide_up(widest + 1, plan->width), plan->width < 4   ? 1
                                                                   : on->height < 16 ? 2
                                                                                     : 3);
    bool labels_all = lines * plan->width > KL_MIN(widest, 7);
    plan->header_lines = labels_all ? lines : 1;
    plan->label_every = labels_all ? 1 : (int)kl_divide_up(KL_MIN(widest, 11) + 2, plan->width);
    plan->label_width = labels_all ? lines * plan->width - 1 : plan->label_every * plan->width - 2;
}

static bool is_merged(const figure_heatmap *heatmap, heatmap_layout plan)
{
    return plan.down * heatmap->rows.merged > 1 || plan.across * heatmap->columns.merged > 1;
}

/* Two lines below the patches are for the note and the colour bar. */
static heatmap_layout lay_out(const figure *drawn, const canvas *on)
{
    const figure_heatmap *heatmap = &drawn->heatmap;
    heatmap_layout plan = {.down = 0};
    do {
        plan.down++;
        lay_out_columns(drawn, on, &plan);
        plan.top = plan.header_lines + heatmap->has_sizes * SIZES_HEIGHT;
        plan.page = KL_MAX(1, on->height - plan.top - 2);
        plan.rows = (int)kl_divide_up(heatmap->rows.count, plan.down);
        plan.decimals = is_merged(heatmap, plan) ? -1 : decimals_for(heatmap, plan.width);
    } while (plan.rows > plan.page && plan.decimals < 0 && !heatmap->keeps_rows);
    plan.height = plan.page >= 3 * plan.rows ? 3 : 1; /* odd, so that a label has a middle row */
    plan.page = KL_MIN(plan.page, plan.rows);
    return plan;
}

static bool is_empty(const figure_heatmap *heatmap)
{
    return heatmap->rows.count == 0 || heatmap->columns.count == 0;
}

int heatmap_height(const figure *drawn, const canvas *on)
{
    if (is_empty(&drawn->heatmap)) return 1;
    canvas tall = *on;
    tall.height = on->fine ? 80 : 60;
    heatmap_layout plan = lay_out(drawn, &tall);
    return plan.top + plan.rows * (plan.rows <= 5 ? 3 : 1) + 2;
}

/* A zero has no shade, so that the terminal's own background shows. Nor has what is near the middle of a
 * diverging scale. */
static int shade_of(const figure *drawn, double value)
{
    const figure_heatmap *heatmap = &drawn->heatmap;
    if (isnan(value) || (value == 0 && (heatmap->low == 0 || heatmap->is_diverging))) return NO_SHADE;
    double share = heatmap->is_diverging ? fabs(value) / fmax(-heatmap->low, heatmap->high)
                                         : (value - heatmap->low) / (heatmap->high - heatmap->low);
    if (heatmap->is_diverging) {
        int step = (int)lround(share * DIVERGING_STEPS);
        return step == 0 ? NO_SHADE : (value < 0 ? FIRST_NEGATIVE_SHADE : FIRST_POSITIVE_SHADE) + step - 1;
    }
    if (drawn->log) share = 1 + log10(share) / SHADES; /* a shade a decade */
    return (int)fmax(0, fmin(share * SHADES, SHADES - 1));
}

static void draw_colour_bar(const figure *drawn, canvas *on, int x, int row)
{
    const figure_heatmap *heatmap = &drawn->heatmap;
    bool is_log = drawn->log && !heatmap->is_diverging;
    double high = heatmap->is_diverging ? fmax(-heatmap->low, heatmap->high) : heatmap->high,
           low = heatmap->is_diverging ? -high
                 : is_log              ? heatmap->low + (high - heatmap->low) * pow(10, -SHADES)
                                       : heatmap->low;
    int steps = heatmap->is_diverging ? 2 * DIVERGING_STEPS + 1 : SHADES;
    kl_small_string from = rounded_number(low),
                    to = formatted("%s %s", rounded_number(high).text, is_log ? "(log scale)" : heatmap->key);
    int length = text_width(from.text) + 2 * steps + 2 + text_width(to.text);
    if (length > on->width) return;
    x = KL_MIN(x, on->width - length);
    on->draw->text(on, x, row, ALIGN_LEFT, INK_FAINT, from.text);
    x += text_width(from.text) + 1;
    for (int step = 0; step < steps; step++, x += 2)
        on->draw->patch(on, (area){x, row, x + 2, row + 1},
                        heatmap->is_diverging ? shade_of(drawn, low - 2 * low * step / (steps - 1)) : step,
                        "");
    on->draw->text(on, x + 1, row, ALIGN_LEFT, INK_FAINT, to.text);
}

static void draw_column_labels(const figure *drawn, canvas *on, heatmap_layout plan)
{
    int free_from[3] = {0};
    if (!plan.is_slanted) free_from[plan.header_lines - 1] = plan.left; /* past the corner's label */
    for (int j = 0; j < plan.columns; j += plan.label_every) {
        kl_small_string label =
            label_of(&drawn->heatmap.columns, j * plan.across, plan.across, plan.label_width);
        int left = plan.left + j * plan.width, length = text_width(label.text), line = j % plan.header_lines;
        double middle = left + plan.width / 2.0;
        if (plan.is_slanted) {
            on->draw->slanted_text(on, (point){middle, plan.header_lines}, label.text);
        } else if (on->fine) {
            on->draw->text(on, middle, 0, ALIGN_CENTRE, INK_PLAIN, label.text);
        } else if (plan.label_every > 1) { /* a stroke shows which column it belongs to */
            if (left + 1 + length <= on->width)
                on->draw->text(on, left, 0, ALIGN_LEFT, INK_PLAIN, formatted("|%s", label.text).text);
        } else {
            int x = KL_MAX(free_from[line], KL_MIN((int)(middle - length / 2.0), on->width - length));
            if (x > middle) continue;
            on->draw->text(on, x, line, ALIGN_LEFT, INK_PLAIN, fitted(label.text, on->width - x).text);
            free_from[line] = x + length + 1;
        }
    }
}

static void draw_sizes(const figure_heatmap *heatmap, canvas *on, heatmap_layout plan)
{
    double sizes[HEATMAP_COLUMNS] = {0}, largest = 1;
    for (int j = 0; j < heatmap->columns.count; j++)
        largest = fmax(largest, sizes[j / plan.across] += heatmap->sizes[j]);
    bool has_numbers = text_width(kl_format_count((int64_t)largest).text) < plan.width;
    int base = plan.top - has_numbers, room = base - plan.header_lines, gap = plan.width >= 3;
    on->draw->text(on, plan.left - 1, plan.top - 1, ALIGN_RIGHT, INK_FAINT, "size");
    for (int j = 0; j < plan.columns; j++) {
        int left = plan.left + j * plan.width;
        if (sizes[j] > 0)
            on->draw->column(
                on, (area){left + gap, base - room * 0.9 * sizes[j] / largest, left + plan.width - gap, base},
                heatmap->columns.length == plan.columns ? group_ink(j) : INK_FAINT);
        if (has_numbers)
            on->draw->text(on, left + plan.width / 2.0, base, ALIGN_CENTRE, INK_PLAIN,
                           kl_format_count((int64_t)sizes[j]).text);
    }
}

static void draw_patches(const figure *drawn, canvas *on, heatmap_layout plan, int row, int top)
{
    const figure_heatmap *heatmap = &drawn->heatmap;
    int first = row * plan.down, end = KL_MIN(first + plan.down, heatmap->rows.count);
    on->draw->text(on, plan.left - 1, top + plan.height / 2, ALIGN_RIGHT, INK_PLAIN,
                   label_of(&heatmap->rows, first, plan.down, KL_MIN(plan.left - 1, on->width / 3)).text);
    for (int column = 0; column < plan.columns; column++) {
        double value = (double)NAN;
        for (int i = first; i < end; i++)
            for (int j = column * plan.across; j < KL_MIN((column + 1) * plan.across, heatmap->columns.count);
                 j++)
                value = more_extreme(value, heatmap->cells[i][j]);
        int left = plan.left + column * plan.width;
        on->draw->patch(on, (area){left, top, left + plan.width, top + plan.height}, shade_of(drawn, value),
                        number_of(heatmap, first, column, plan.decimals).text);
    }
}

static kl_small_string note_for(const figure_heatmap *heatmap, heatmap_layout plan, int64_t first_row)
{
    kl_small_string note = {""};
    if (plan.page < plan.rows)
        note = formatted("rows %ld-%ld of %d  ", first_row + 1, first_row + plan.page, plan.rows);
    if (!is_merged(heatmap, plan)) return note;
    return formatted("%seach shade is the %s of %ldx%ld cells", note.text,
                     heatmap->low < 0 ? "extreme" : "largest", plan.down * heatmap->rows.merged,
                     plan.across * heatmap->columns.merged);
}

void draw_heatmap(const figure *drawn, canvas *on, viewport *view)
{
    const figure_heatmap *heatmap = &drawn->heatmap;
    if (is_empty(heatmap)) {
        on->draw->text(on, on->fine, 0, ALIGN_LEFT, INK_FAINT, "nothing to show");
        return;
    }
    heatmap_layout plan = lay_out(drawn, on);
    *view = (viewport){KL_MAX(0, KL_MIN(view->row, plan.rows - plan.page)), .rows = plan.page,
                       .has_more = plan.page < plan.rows};
    on->draw->text(on, plan.left - 1, plan.header_lines - 1, ALIGN_RIGHT, INK_FAINT,
                   fitted(corner_of(drawn).text, plan.left - 1).text);
    draw_column_labels(drawn, on, plan);
    if (heatmap->has_sizes) draw_sizes(heatmap, on, plan);
    for (int i = 0; i < plan.page; i++)
        draw_patches(drawn, on, plan, (int)view->row + i, plan.top + i * plan.height);

    int below = plan.top + plan.page * plan.height;
    kl_small_string note = fitted(note_for(heatmap, plan, view->row).text, on->width);
    on->draw->text(on, KL_MIN(plan.left, on->width - text_width(note.text)), KL_MIN(below, on->height - 1),
                   ALIGN_LEFT, INK_FAINT, note.text);
    if (below + 1 < on->height && (on->coloured || !heatmap->is_diverging || plan.decimals < 0))
        draw_colour_bar(drawn, on, plan.left, below + 1);
}
