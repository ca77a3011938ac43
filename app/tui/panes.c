#include "app/tui/panes.h"

#include "app/render/text.h"
#include "app/tui/progress_line.h"
#include "app/tui/text_panes.h"

static void write_at(cell_canvas *sheet, int x, int y, ink colour, const char *text)
{
    sheet->canvas.draw->text(&sheet->canvas, x, y, ALIGN_LEFT, colour, text);
}

static void write_ending_at(cell_canvas *sheet, int x, int y, ink colour, const char *text)
{
    write_at(sheet, x - text_width(text), y, colour, text);
}

static void draw_rule(cell_canvas *sheet, int from, int to, int y)
{
    for (int x = from; x < to; x++) write_at(sheet, x, y, INK_FAINT, sheet->look.ascii ? "-" : "─");
}

/* Draws a titled box, and returns the pane inside it. `aside` goes at the right of the title if there is
 * room, and else on the bottom edge. */
static pane draw_box(cell_canvas *sheet, pane at, const char *title, const char *aside)
{
    static const char *const corners[] = {"╭", "╮", "╰", "╯"};
    int right = at.x + at.width - 1, bottom = at.y + at.height - 1;
    draw_rule(sheet, at.x, right, at.y);
    draw_rule(sheet, at.x, right, bottom);
    for (int y = at.y; y <= bottom; y++) {
        for (int side = 0; side < 2; side++) {
            const char *edge = y == at.y || y == bottom
                                   ? (sheet->look.ascii ? "+" : corners[2 * (y == bottom) + side])
                               : sheet->look.ascii ? "|"
                                                   : "│";
            write_at(sheet, side ? right : at.x, y, INK_FAINT, edge);
        }
    }
    write_at(sheet, at.x + 1, at.y, INK_BOLD, formatted(" %s ", fitted_words(title, at.width - 4).text).text);
    if (aside[0] && text_width(title) + text_width(aside) + 8 <= at.width)
        write_ending_at(sheet, right - 1, at.y, INK_FAINT, formatted(" %s ", aside).text);
    else if (aside[0])
        write_ending_at(sheet, right - 1, bottom, INK_FAINT,
                        formatted(" %s ", fitted(aside, at.width - 5).text).text);
    return (pane){at.x + 2, at.y + 1, at.width - 4, at.height - 2};
}

static void draw_figure_in(cell_canvas *sheet, pane at, const figure *drawn, viewport *page)
{
    cell_canvas inner;
    if (at.width < 1 || at.height < 1 || !cells_open(&inner, at.width, at.height, sheet->look)) return;
    draw_figure(drawn, &inner.canvas, page);
    for (int y = 0; y < at.height; y++)
        memcpy(&sheet->cells[(at.y + y) * sheet->canvas.width + at.x], inner.cells + (ptrdiff_t)y * at.width,
               (size_t)at.width * sizeof(cell));
    cells_close(&inner);
}

static void draw_welcome(cell_canvas *sheet, pane at)
{
    static const char *const tries[][2] = {{"x = generate blobs k=7", "make some clusters"},
                                           {"s = sweep x k=2..12", "find how many there are"},
                                           {"histogram x bins=60", "see how the values spread"}};
    bool has_reasons = at.width >= 52;
    int x = at.x + KL_MAX(0, (at.width - (has_reasons ? 51 : 38)) / 2),
        y = at.y + KL_MAX(0, (at.height - 7) / 2), end = at.y + at.height, room = at.x + at.width - x;
    if (at.height >= 5) {
        write_at(sheet, x, y, INK_PLAIN, fitted("Three commands to try:", room).text);
        y += 2;
    }
    for (int i = 0; i < KL_LENGTH(tries) && y < end; i++, y++) {
        write_at(sheet, x, y, INK_SERIES, fitted(formatted("  %s", tries[i][0]).text, room).text);
        if (has_reasons) write_at(sheet, x + 26, y, INK_FAINT, tries[i][1]);
    }
    if (y + 1 < end)
        write_at(sheet, x, y + 1, INK_FAINT, fitted("load FILE reads yours. help lists all.", room).text);
}

/* Names the keys that page the figure, on the box's bottom edge. */
static void draw_paging_keys(cell_canvas *sheet, pane box, viewport page)
{
    kl_small_string keys = formatted(" F5 F6 rows %s", page.columns ? " F7 F8 columns " : "");
    if (page.has_more && text_width(keys.text) + 12 <= box.width)
        write_at(sheet, box.x + 1, box.y + box.height - 1, INK_SERIES, keys.text);
}

static void draw_plot(cell_canvas *sheet, const shared_state *shared, viewpoint *from)
{
    int kept = (int)KL_MIN(shared->figure_count, MAX_FIGURES);
    from->figures_back = KL_MAX(0, KL_MIN(from->figures_back, kept - 1));
    int64_t number = shared->figure_count - 1 - from->figures_back;
    const figure *drawn = kept ? shared->figures[number % MAX_FIGURES] : NULL;
    kl_small_string aside =
        kept > 1 ? formatted("%d/%d", kept - from->figures_back, kept) : (kl_small_string){""};
    if (shared->partial && from->figures_back == 0) {
        drawn = shared->partial;
        number = shared->figure_count;
        aside = formatted("so far");
    }
    if (number != from->paged) from->page = (viewport){0};
    from->paged = number;
    from->page.has_more = false;
    if (from->layout.plot.height == 0) return;
    pane inside = draw_box(sheet, from->layout.plot, drawn ? drawn->title.text : "plot", aside.text);
    if (drawn) draw_figure_in(sheet, inside, drawn, &from->page);
    else draw_welcome(sheet, inside);
    draw_paging_keys(sheet, from->layout.plot, from->page);
}

/* Lists the workspace's values: only the newest, if not all fit. */
static void draw_values(cell_canvas *sheet, pane box, const inventory *values)
{
    int first = KL_MAX(0, values->count - (box.height - 2)), names = 1, summaries = 1, places = 0;
    pane at = draw_box(sheet, box, "values", first ? formatted("and %d more", first).text : "");
    for (int i = first; i < values->count; i++) {
        names = KL_MAX(names, KL_MIN(text_width(values->each[i].name), at.width / 4));
        summaries = KL_MAX(summaries, text_width(values->each[i].summary.text));
        if (values->each[i].on_gpu) places = 4;
    }
    bool has_sizes = names + 1 + summaries + 9 + places <= at.width;
    if (values->count == 0) write_at(sheet, at.x, at.y, INK_FAINT, "none yet");
    for (int i = first; i < values->count; i++) {
        const inventory_entry *entry = &values->each[i];
        int y = at.y + i - first, end = at.x + at.width - places;
        write_at(sheet, at.x, y, INK_SERIES, fitted(entry->name, names).text);
        write_at(sheet, at.x + names + 1, y, INK_PLAIN,
                 fitted(entry->summary.text, at.width - names - 1 - places).text);
        kl_small_string size =
            entry->is_in_file ? formatted("in file") : kl_format_size((double)entry->bytes);
        if (has_sizes || at.x + names + 2 + text_width(entry->summary.text) + text_width(size.text) <= end)
            write_ending_at(sheet, end, y, INK_FAINT, size.text);
        if (entry->on_gpu) write_at(sheet, end + 1, y, series_ink(2), "gpu");
    }
}

/* Draws the timing pane. If its rows do not all fit, those of single kernels are dropped. */
static void draw_timing(cell_canvas *sheet, pane box, const shared_state *shared)
{
    const char *title = shared->timing.title.text, *total = strrchr(title, ':');
    pane at = draw_box(sheet, box,
                       shared->has_timing
                           ? formatted("timing: %.*s", (int)(strstr(title, " on ") - title), title).text
                           : "timing",
                       shared->has_timing ? total + 2 : "");
    if (!shared->has_timing) {
        write_at(sheet, at.x, at.y, INK_FAINT, "nothing has run yet");
        return;
    }
    figure timing = shared->timing;
    if (timing.rows.count > at.height) {
        timing.rows.count = 0;
        for (int i = 0; i < shared->timing.rows.count; i++)
            if (shared->timing.rows.each[i].ink != INK_FAINT)
                timing.rows.each[timing.rows.count++] = shared->timing.rows.each[i];
    }
    draw_figure_in(sheet, at, &timing, &(viewport){0});
}

/* Draws the progress bar at the right of the status line. Returns the column where it starts. */
static int draw_progress(cell_canvas *sheet, pane at, const shared_state *shared)
{
    int bar = at.width >= 100  ? 20
              : at.width >= 60 ? 10
                               : 0,
        words_x = at.x + at.width - 18, bar_x = words_x - bar - 1;
    write_at(sheet, words_x, at.y, INK_PLAIN,
             format_progress(shared->progress, kl_now_ms() - shared->began_ms).text);
    draw_rule(sheet, bar_x, bar_x + bar, at.y);
    if (bar && shared->progress > 0)
        sheet->canvas.draw->bar(&sheet->canvas, bar_x, bar_x + bar * shared->progress, at.y, INK_SERIES, 0);
    return bar_x;
}

static void draw_status(cell_canvas *sheet, pane at, const shared_state *shared)
{
    int left = at.x + 10, right = at.x + at.width - 1;
    write_at(sheet, at.x + 1, at.y, INK_BOLD, "kloupe");
    if (shared->running.text[0]) {
        int end = draw_progress(sheet, at, shared) - 1;
        kl_small_string waiting = shared->waiting_count ? formatted(" (+%d waiting)", shared->waiting_count)
                                                        : (kl_small_string){""};
        int room = KL_MAX(KL_MIN(end - left, 14 + text_width(waiting.text)),
                          end - left - text_width(shared->device.text) - 3);
        kl_small_string running = formatted(
            "%s%s", fitted(shared->running.text, room - text_width(waiting.text)).text, waiting.text);
        if (room >= text_width(running.text)) write_ending_at(sheet, end, at.y, series_ink(1), running.text);
        right = end - text_width(running.text) - 2;
    }
    write_at(sheet, left, at.y, INK_PLAIN, fitted(shared->device.text, right - left).text);
}

static void draw_keys(cell_canvas *sheet, pane at, const viewpoint *from)
{
    const char *const keys[][2] = {
        {"PgUp PgDn", from->scroll ? "more below" : "scroll"},
        {"F2", (const char *const[]){"enlarge plot", "enlarge text", "all panes"}[from->view]},
        {"F3 F4", "other plots"},
        {"^C", "cancel"},
        {"^D", "quit"},
        {"Tab", "complete"}};
    draw_rule(sheet, at.x, at.x + at.width, at.y);
    for (int i = 0, x = at.x + 1; i < KL_LENGTH(keys); i++) {
        int key = text_width(keys[i][0]) + 2, length = key + text_width(keys[i][1]) + 1;
        if (x + length > at.x + at.width) break;
        write_at(sheet, x, at.y, INK_SERIES, formatted(" %s ", keys[i][0]).text);
        write_at(sheet, x + key, at.y, i == 0 && from->scroll ? series_ink(1) : INK_FAINT,
                 formatted("%s ", keys[i][1]).text);
        x += length + (at.width >= 100);
    }
}

/* Text that comes with no picture and does not fit, such as help, takes the plot's room until the next
 * command. */
static screen_layout choose_layout(const cell_canvas *sheet, const shared_state *shared,
                                   const viewpoint *from)
{
    layout_request asked = {sheet->canvas.width, sheet->canvas.height,
                            from->view,          prompt_rows(from, sheet->canvas.width),
                            from->values.count,  .max_timing_rows = shared->timing.rows.count};
    for (int i = 0; i < shared->timing.rows.count; i++)
        asked.timing_rows += shared->timing.rows.each[i].ink != INK_FAINT;
    screen_layout placed = lay_out_screen(asked);
    if (from->view != VIEW_ALL || shared->text_from < 0 ||
        scroll_to_line(&shared->transcript, shared->text_from - 1, placed.transcript) == 0)
        return placed;
    asked.view = VIEW_TRANSCRIPT;
    return lay_out_screen(asked);
}

/* New text is shown from the command that asked for it, however many lines are still to come. */
static void follow_text(const shared_state *shared, viewpoint *from)
{
    if (shared->text_from != from->text_from) {
        if (from->holds_start) from->scroll = 0;
        from->text_from = shared->text_from;
        from->holds_start = from->text_from >= 0 && from->scroll == 0;
    }
    if (from->holds_start)
        from->scroll = scroll_to_line(&shared->transcript, from->text_from - 1, from->layout.transcript);
}

void draw_workbench(cell_canvas *sheet, const shared_state *shared, viewpoint *from)
{
    const screen_layout *placed = &from->layout;
    from->layout = choose_layout(sheet, shared, from);
    follow_text(shared, from);
    if (placed->status.height) draw_status(sheet, placed->status, shared);
    draw_plot(sheet, shared, from);
    if (placed->values.height) draw_values(sheet, placed->values, &from->values);
    if (placed->timing.height) draw_timing(sheet, placed->timing, shared);
    if (placed->transcript.height) draw_transcript(sheet, &shared->transcript, from);
    if (placed->keys.height) draw_keys(sheet, placed->keys, from);
    if (placed->hint.height) draw_hint(sheet, &shared->transcript, from);
    draw_prompt(sheet, from);
}
