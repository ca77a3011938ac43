#include "app/tui/keys.h"

#include <stdio.h>

#include <readline/readline.h>

#include "app/tui/screen.h"

/* Readline's commands take no state. */
static viewpoint *moved;
static shared_state *shared;

void scroll_to(viewpoint *of, int rows_back)
{
    of->scroll = KL_MAX(0, rows_back);
    of->holds_start = false;
}

/* A page past either end is allowed here, since drawing moves it back into range. */
static int turn_pages(int64_t pages)
{
    moved->page.row += pages * moved->page.rows;
    return 0;
}

/* Scrolls the transcript, or pages the figure if that has the whole screen. */
static int scroll_by(int pages)
{
    if (moved->view == VIEW_PLOT) return turn_pages(-pages);
    int page = KL_MAX(1, moved->layout.transcript.height - 1);
    scroll_to(moved, moved->scroll + pages * page);
    return 0;
}

/* Shows the plot pane again, if long text has taken its place. */
static void show_plot(void)
{
    pthread_mutex_lock(&shared->lock);
    shared->text_from = -1;
    pthread_mutex_unlock(&shared->lock);
}

static int step_figures(int steps)
{
    show_plot();
    moved->figures_back += steps;
    if (moved->view == VIEW_TRANSCRIPT) moved->view = VIEW_ALL;
    return 0;
}

#define KEY_COMMAND(name) static int name(__attribute__((unused)) int count, __attribute__((unused)) int key)

KEY_COMMAND(scroll_back)
{
    return scroll_by(1);
}

KEY_COMMAND(scroll_forward)
{
    return scroll_by(-1);
}

KEY_COMMAND(earlier_plot)
{
    return step_figures(1);
}

KEY_COMMAND(later_plot)
{
    return step_figures(-1);
}

KEY_COMMAND(earlier_rows)
{
    return turn_pages(-count);
}

KEY_COMMAND(later_rows)
{
    return turn_pages(count);
}

KEY_COMMAND(first_rows)
{
    moved->page.row = 0;
    return 0;
}

KEY_COMMAND(last_rows)
{
    moved->page.row = INT64_MAX / 2;
    return 0;
}

/* Columns differ in width, so a step is half a page, which skips none in either direction. */
static int step_columns(int64_t steps)
{
    moved->page.column += steps * KL_MAX(1, moved->page.columns / 2);
    return 0;
}

KEY_COMMAND(earlier_columns)
{
    return step_columns(-count);
}

KEY_COMMAND(later_columns)
{
    return step_columns(count);
}

KEY_COMMAND(next_view)
{
    show_plot();
    moved->view = (view)((moved->view + 1) % VIEWS);
    return 0;
}

KEY_COMMAND(repaint)
{
    screen_retake();
    return 0;
}

void bind_keys(viewpoint *of, shared_state *with)
{
    static const struct {
        const char *name;
        rl_command_func_t *run;
        const char *keys[3]; /* as xterm, rxvt and the Linux console send them */
    } bindings[] = {{"kloupe-scroll-back", scroll_back, {"\\e[5~"}},
                    {"kloupe-scroll-forward", scroll_forward, {"\\e[6~"}},
                    {"kloupe-next-view", next_view, {"\\eOQ", "\\e[12~", "\\e[[B"}},
                    {"kloupe-earlier-plot", earlier_plot, {"\\eOR", "\\e[13~", "\\e[[C"}},
                    {"kloupe-later-plot", later_plot, {"\\eOS", "\\e[14~", "\\e[[D"}},
                    {"kloupe-earlier-rows", earlier_rows, {"\\e[15~", "\\e[[E"}},
                    {"kloupe-later-rows", later_rows, {"\\e[17~"}},
                    {"kloupe-first-rows", first_rows, {"\\e[15;2~"}},
                    {"kloupe-last-rows", last_rows, {"\\e[17;2~"}},
                    {"kloupe-earlier-columns", earlier_columns, {"\\e[18~"}},
                    {"kloupe-later-columns", later_columns, {"\\e[19~"}},
                    {"kloupe-repaint", repaint, {"\\C-l"}}};
    moved = of;
    shared = with;
    const Keymap maps[] = {emacs_standard_keymap, vi_insertion_keymap, vi_movement_keymap, NULL};
    for (int i = 0; i < KL_LENGTH(bindings); i++) {
        rl_add_defun(bindings[i].name, bindings[i].run, -1);
        for (int map = 0; maps[map]; map++)
            for (int key = 0; key < 3 && bindings[i].keys[key]; key++)
                rl_bind_keyseq_in_map(bindings[i].keys[key], bindings[i].run, maps[map]);
    }
}
