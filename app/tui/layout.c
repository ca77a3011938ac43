#include "app/tui/layout.h"

#include "kernels/dtype.h"

enum { MIN_FOR_SIDE_PANES = 72, MIN_PLOT = 7, EDGES = 2 };

static pane take_from_top(pane *room, int rows)
{
    pane taken = {room->x, room->y, room->width, KL_MIN(rows, room->height)};
    room->y += taken.height;
    room->height -= taken.height;
    return taken;
}

static pane take_from_bottom(pane *room, int rows)
{
    rows = KL_MIN(rows, room->height);
    room->height -= rows;
    return (pane){room->x, room->y + room->height, room->width, rows};
}

/* The timing takes the rows that it needs, and more only if the values leave them. The values take the rest.
 */
static void place_side_panes(screen_layout *placed, layout_request asked)
{
    int width = KL_MIN(KL_MAX(placed->plot.width * 3 / 8, 30), 54);
    placed->plot.width -= width;
    pane side = {placed->plot.width, placed->plot.y, width, placed->plot.height};
    int spare = side.height - 2 * EDGES - KL_MAX(asked.value_count, 1),
        rows = spare >= asked.max_timing_rows ? asked.max_timing_rows : asked.timing_rows;
    placed->timing = take_from_bottom(&side, KL_MIN(KL_MAX(rows, 1) + EDGES, side.height - EDGES - 1));
    placed->values = side;
}

screen_layout lay_out_screen(layout_request asked)
{
    screen_layout placed = {0};
    pane room = {0, 0, asked.width, asked.height};
    placed.hint = take_from_bottom(&room, asked.height >= 14);
    placed.prompt = take_from_bottom(&room, KL_MAX(1, KL_MIN(asked.prompt_rows, asked.height / 3)));
    placed.keys = take_from_bottom(&room, asked.height >= 12);
    placed.status = take_from_top(&room, asked.height >= 10);

    int transcript = KL_MAX(0, KL_MIN(room.height * 2 / 5 - (room.height < 24), room.height - MIN_PLOT));
    if (asked.view == VIEW_PLOT) transcript = 0;
    if (asked.view == VIEW_TRANSCRIPT || room.height < 5 || asked.width < 20)
        transcript = room.height; /* no plot could be read */
    placed.transcript = take_from_bottom(&room, transcript);
    placed.plot = room;
    if (asked.view == VIEW_ALL && asked.width >= MIN_FOR_SIDE_PANES && room.height >= 9)
        place_side_panes(&placed, asked);
    return placed;
}
