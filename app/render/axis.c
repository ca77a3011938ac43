#include "app/render/axis.h"

#include <math.h>

#include "app/render/text.h"

enum { MAX_TICKS = 24 };

typedef struct {
    int count, widest;
    double at[MAX_TICKS];
    kl_small_string labels[MAX_TICKS];
} ticks;

/* Returns the smallest of 1, 2, 5, 10, 20... that is at least `min_step`. */
static double round_step(double min_step)
{
    double power = pow(10, floor(log10(min_step)));
    return power * (min_step <= power ? 1 : min_step <= 2 * power ? 2 : min_step <= 5 * power ? 5 : 10);
}

/* Formats a tick with as many digits as tell it from the next, and k, M or G where that is shorter. */
static kl_small_string tick_label(double value, double step, double largest)
{
    if (fabs(value) < step / 1e6) return formatted("0");
    int step_power = (int)floor(log10(step) + 1e-9),
        digits = (int)floor(log10(largest) + 1e-9) - step_power + 1;
    if (largest >= 1e15 || step < 1e-6) return formatted("%.*g", KL_MIN(KL_MAX(digits, 1), 17), value);
    int thousands = largest >= 1e4 ? KL_MIN((int)floor(log10(largest) + 1e-9) / 3, (step_power + 1) / 3) : 0;
    thousands = KL_MAX(thousands, 0);
    return formatted("%.*f%s", KL_MAX(0, 3 * thousands - step_power), value / pow(1000, thousands),
                     (const char *const[]){"", "k", "M", "G", "T"}[thousands]);
}

static ticks ticks_for(axis along, double max_ticks)
{
    ticks found = {0};
    double step = round_step((along.high - along.low) / fmin(fmax(max_ticks, 1), MAX_TICKS - 2));
    if (along.is_integer || (along.log && floor(along.high) > ceil(along.low))) step = fmax(step, 1);
    double first = ceil(along.low / step - 1e-9);
    for (int i = 0; i < MAX_TICKS && (first + i) * step <= along.high + step * 1e-9; i++) {
        double at = (first + i) * step, power = pow(10, at);
        found.at[found.count++] = at;
        found.labels[i] = !along.log  ? tick_label(at, step, fmax(fabs(along.low), fabs(along.high)))
                          : step >= 1 ? tick_label(power, power, power)
                                      : formatted("%.3g", power);
        found.widest = KL_MAX(found.widest, text_width(found.labels[i].text));
    }
    return found;
}

static ticks y_ticks(frame placed)
{
    return ticks_for(placed.y, fmin((placed.inside.bottom - placed.inside.top) / 2, 8));
}

/* Returns as many ticks as have room for their labels. */
static ticks x_ticks(frame placed)
{
    double width = placed.inside.right - placed.inside.left;
    for (int max_ticks = 16;; max_ticks--) {
        ticks found = ticks_for(placed.x, max_ticks);
        double apart =
            found.count > 1 ? (found.at[1] - found.at[0]) / (placed.x.high - placed.x.low) * width : width;
        if (max_ticks == 1 || apart >= found.widest + 3) return found;
    }
}

static bool has_room_for_x_label(const canvas *on)
{
    return on->height >= 9;
}

frame lay_out_frame(const canvas *on, frame_plan plan)
{
    int top = (on->height >= 4) + on->fine; /* there, the top tick's label reaches above the frame */
    frame placed = {
        {0, top, on->width - 1, KL_MAX(top + 1, on->height - 2 - has_room_for_x_label(on))}, plan.x, plan.y};
    placed.inside.left = y_ticks(placed).widest + 2 + on->fine;
    placed.inside.right = fmax(placed.inside.right, placed.inside.left + 1);
    return placed;
}

/* The top line has the y axis's label, as far as the caveats leave room for it. */
static void draw_heading(canvas *on, frame placed, frame_plan plan)
{
    int room = (int)placed.inside.right;
    kl_small_string caveats = formatted("%s%s%s", placed.y.log ? " (log scale)" : "",
                                        plan.caveat[0] ? ", " : "", plan.caveat),
                    label = fitted(plan.y_label, KL_MAX(0, room - text_width(caveats.text)));
    if (placed.inside.top > 0)
        on->draw->text(
            on, on->fine, 0, ALIGN_LEFT, INK_FAINT,
            formatted("%s%s", label.text, caveats.text + (label.text[0] ? 0 : strspn(caveats.text, ", ")))
                .text);
}

void draw_frame(canvas *on, frame placed, frame_plan plan)
{
    area inside = placed.inside;
    ticks down = y_ticks(placed), across = x_ticks(placed);
    on->draw->axes(on, inside);
    for (int i = 0; i < down.count && !placed.y.has_no_ticks; i++)
        on->draw->tick_left(on, inside, frame_y(placed, placed.y.log ? pow(10, down.at[i]) : down.at[i]),
                            down.labels[i].text);
    for (int i = 0; i < across.count; i++)
        on->draw->tick_below(on, inside, frame_x(placed, across.at[i]), across.labels[i].text);
    draw_heading(on, placed, plan);
    if (!has_room_for_x_label(on)) return;
    on->draw->text(on, (inside.left + inside.right) / 2, (int)inside.bottom + 2, ALIGN_CENTRE, INK_FAINT,
                   plan.x_label);
}

static double share_along(axis along, double value)
{
    double share = ((along.log ? log10(value) : value) - along.low) / (along.high - along.low);
    return share > 0 ? fmin(share, 1) : 0;
}

double frame_x(frame placed, double x)
{
    return placed.inside.left + share_along(placed.x, x) * (placed.inside.right - placed.inside.left);
}

double frame_y(frame placed, double y)
{
    return placed.inside.bottom - share_along(placed.y, y) * (placed.inside.bottom - placed.inside.top);
}

axis axis_around(double low, double high, bool log)
{
    if (!(low <= high)) low = high = log ? 1 : 0.5;
    if (log) {
        low = log10(low);
        high = log10(high);
    }
    double margin = high - low > fabs(high) * 1e-12 ? (high - low) * 0.06 : low != 0 ? fabs(low) / 2 : 0.5;
    return (axis){low - margin, high + margin, .log = log};
}
