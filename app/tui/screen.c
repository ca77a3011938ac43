#include "app/tui/screen.h"

#define NCURSES_NOMACROS
#include <curses.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "app/tui/terminal.h"
#include "kernels/dtype.h"

static SCREEN *screen;
static bool has_colour;

static void bracket_pastes(bool wanted)
{
    fputs(wanted ? "\033[?2004h" : "\033[?2004l", stdout);
    fflush(stdout);
}

/* The background is always the terminal's own, so the inks serve on dark and light alike. */
static void choose_colours(void)
{
    static const short basic[] = {COLOR_CYAN, COLOR_YELLOW, COLOR_GREEN,  COLOR_MAGENTA,
                                  COLOR_BLUE, COLOR_RED,    COLOR_YELLOW, COLOR_MAGENTA};
    for (int colour = INK_FAINT; colour < INKS; colour++)
        init_pair((short)colour,
                  (short)(COLORS >= 256         ? terminal_colour((ink)colour)
                          : colour == INK_FAINT ? -1
                                                : basic[(colour - INK_SERIES) % KL_LENGTH(basic)]),
                  -1);
    for (int shade = 0; COLORS >= 256 && shade < ALL_SHADES; shade++)
        init_pair((short)(INKS + shade), (short)terminal_colour_on_shade(shade),
                  (short)terminal_shade(shade));
}

bool screen_open(look *appearance)
{
    screen = newterm(NULL, stdout, stdin);
    if (!screen) return false;
    cbreak();
    noecho();
    nonl();
    typeahead(-1);
    def_prog_mode();
    has_colour = terminal_has_colour() && has_colors() && start_color() == OK && use_default_colors() == OK;
    if (has_colour) choose_colours();
    appearance->coloured = has_colour && COLORS >= 256;
    screen_retake();
    return true;
}

void screen_leave(void)
{
    bracket_pastes(false);
    endwin();
}

void screen_close(void)
{
    screen_leave();
    delscreen(screen);
}

void screen_retake(void)
{
    struct winsize size;
    reset_prog_mode();
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0)
        resize_term(size.ws_row, size.ws_col);
    clearok(curscr, TRUE);
    bracket_pastes(true);
}

int screen_width(void)
{
    return getmaxx(stdscr);
}

int screen_height(void)
{
    return getmaxy(stdscr);
}

void screen_show(const cell_canvas *sheet, int cursor_x, int cursor_y)
{
    werase(stdscr);
    for (int at = 0; at < sheet->canvas.width * sheet->canvas.height; at++) {
        const cell *one = &sheet->cells[at];
        if (!one->text[0] || (one->text[0] == ' ' && one->shade < 0)) continue;
        int pair = !has_colour             ? 0
                   : one->shade >= 0       ? INKS + one->shade
                   : one->ink >= INK_FAINT ? one->ink
                                           : 0;
        wattr_set(stdscr,
                  one->ink == INK_BOLD                             ? A_BOLD
                  : one->ink == INK_FAINT && !sheet->look.coloured ? A_DIM
                                                                   : A_NORMAL,
                  (short)pair, NULL);
        mvwaddstr(stdscr, at / sheet->canvas.width, at % sheet->canvas.width, one->text);
    }
    wmove(stdscr, cursor_y, cursor_x);
    wrefresh(stdscr);
}
