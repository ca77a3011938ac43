#include "app/render/cells.h"

#include <math.h>
#include <stdlib.h>

#include "app/render/text.h"

static look look_of(const canvas *on)
{
    return ((const cell_canvas *)on)->look;
}

static cell *cell_at(canvas *on, double x, double y)
{
    if (!(x >= 0 && x < on->width && y >= 0 && y < on->height)) return NULL;
    return &((cell_canvas *)on)->cells[(int)y * on->width + (int)x];
}

static void put(canvas *on, double x, double y, const char *unicode, const char *ascii, ink colour)
{
    cell *target = cell_at(on, x, y);
    if (!target) return;
    snprintf(target->text, sizeof target->text, "%s", look_of(on).ascii ? ascii : unicode);
    target->ink = (uint8_t)colour;
    target->dots = 0;
}

static void draw_text(canvas *on, double x, int row, alignment align, ink colour, const char *text)
{
    int width = text_width(text), at = (int)lround(align == ALIGN_LEFT    ? x
                                                   : align == ALIGN_RIGHT ? x - width
                                                                          : x - width / 2.0 - 0.01);
    at = KL_MAX(0, align == ALIGN_LEFT ? at : KL_MIN(at, on->width - width));
    bool has_unicode = !look_of(on).ascii || MB_CUR_MAX > 1; /* --ascii is about the lines, not the names */
    for (cell *last = NULL; *text;) {
        glyph next = next_glyph(&text);
        if (next.width == 0 && last && has_unicode &&
            strlen(last->text) + strlen(next.text) < sizeof last->text)
            strncat(last->text, next.text, sizeof last->text - strlen(last->text) - 1);
        if (at + next.width > on->width) break;
        for (int i = 0; i < next.width; i++) {
            const char plain[2] = {(unsigned char)next.text[0] < 0x80 ? next.text[i] : '?'};
            const char *shown = (unsigned char)next.text[0] < 0x80 || !has_unicode ? plain
                                : i == 0                                           ? next.text
                                                                                   : "";
            put(on, at + i, row, shown, shown, colour);
        }
        if (next.width > 0) last = cell_at(on, at, row);
        at += next.width;
    }
}

static void draw_axes(canvas *on, area inside)
{
    for (int y = (int)inside.top; y < inside.bottom; y++) put(on, inside.left - 1, y, "│", "|", INK_FAINT);
    for (int x = (int)inside.left; x < inside.right; x++) put(on, x, inside.bottom, "─", "-", INK_FAINT);
    put(on, inside.left - 1, inside.bottom, "└", "+", INK_FAINT);
}

static void draw_tick_left(canvas *on, area inside, double y, const char *label)
{
    int row = (int)fmin(fmax(y, inside.top), inside.bottom - 1);
    if (y >= inside.bottom - 0.01) row++;
    else put(on, inside.left - 1, row, "┤", "+", INK_FAINT);
    draw_text(on, inside.left - 2, row, ALIGN_RIGHT, INK_PLAIN, label);
}

static void draw_tick_below(canvas *on, area inside, double x, const char *label)
{
    double column = floor(fmin(x, inside.right - 0.5));
    put(on, column, inside.bottom, "┬", "+", INK_FAINT);
    draw_text(on, column + 0.5, (int)inside.bottom + 1, ALIGN_CENTRE, INK_PLAIN, label);
}

static void draw_column(canvas *on, area place, ink colour)
{
    static const char *const blocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}, *const plain[] = {
                                                                                      "_", "_", ".", ".",
                                                                                      ":", ":", "#", "#"};
    long eighths = KL_MAX(1, lround((place.bottom - place.top) * 8));
    for (int row = (int)place.bottom - 1; eighths > 0; row--, eighths -= 8)
        for (long x = lround(place.left); x < lround(place.right); x++)
            put(on, (double)x, row, blocks[KL_MIN(eighths, 8) - 1], plain[KL_MIN(eighths, 8) - 1], colour);
}

static void draw_bar(canvas *on, double left, double right, int row, ink colour, int pattern)
{
    static const char *const blocks[] = {"▏", "▎", "▍", "▌", "▋", "▊", "▉"}, *const fills[] = {"█", "▒", "░"},
                             *const plain[] = {"#", "=", "-"};
    if (look_of(on).coloured) pattern = 0;
    long x = lround(left), eighths = KL_MAX(1, lround((right - (double)x) * 8));
    for (; eighths >= 8; eighths -= 8) put(on, (double)x++, row, fills[pattern], plain[pattern], colour);
    if (eighths > 0)
        put(on, (double)x, row, pattern && eighths >= 4 ? fills[pattern] : blocks[eighths - 1],
            eighths >= 4 ? plain[pattern] : "|", colour);
}

static void draw_dot(canvas *on, point at, ink colour)
{
    static const uint8_t bits[4][2] = {{0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}};
    cell *target = cell_at(on, at.x, at.y);
    if (!target) return;
    int down = (int)(at.y * 4) % 4;
    uint8_t dots = target->dots | bits[down][(int)(at.x * 2) % 2];
    const char braille[] = {'\xe2', (char)(0xa0 | dots >> 6), (char)(0x80 | (dots & 0x3f)), '\0'};
    bool high = dots & 0x1b, low = dots & 0xe4;
    put(on, at.x, at.y, braille, high && low ? ":" : high ? "'" : ".", colour);
    target->dots = dots;
}

static void draw_line(canvas *on, point from, point to, ink colour)
{
    int steps = (int)ceil(fmax(fabs(to.x - from.x) * 2, fabs(to.y - from.y) * 4)) + 1;
    for (int step = 0; step <= steps; step++)
        draw_dot(on,
                 (point){from.x + (to.x - from.x) * step / steps, from.y + (to.y - from.y) * step / steps},
                 colour);
}

static void draw_mark(canvas *on, point at, ink colour)
{
    put(on, at.x, at.y, "●", "O", colour);
}

static void draw_scatter_point(canvas *on, point at, ink colour, char letter)
{
    const char text[] = {letter, '\0'};
    if (letter && !look_of(on).coloured) put(on, at.x, at.y, text, text, colour);
    else draw_dot(on, at, colour);
}

static void draw_patch(canvas *on, area place, int shade, const char *label)
{
    static const char *const fills[ALL_SHADES] = {"·", ":", "░", "▒", "▓", "█", "-", "=", "≡", "+", "*", "#"};
    static const char *const plain[ALL_SHADES] = {".", ":", "+", "*", "%", "#", "-", "=", "E", "+", "*", "#"};
    if (!look_of(on).coloured && label[0] && shade >= SHADES)
        shade = NO_SHADE; /* the fill would read as a sign */
    for (int y = (int)place.top; shade != NO_SHADE && y < place.bottom; y++) {
        for (int x = (int)place.left; x < place.right; x++) {
            if (!look_of(on).coloured) put(on, x, y, fills[shade], plain[shade], INK_PLAIN);
            else if (cell_at(on, x, y)) cell_at(on, x, y)->shade = (int8_t)shade;
        }
    }
    if (!label[0]) return;
    bool has_room = text_width(label) + 2 <= place.right - place.left;
    draw_text(on, (place.left + place.right) / 2, (int)((place.top + place.bottom - 0.5) / 2), ALIGN_CENTRE,
              shade == NO_SHADE && look_of(on).coloured ? INK_FAINT : INK_PLAIN,
              has_room ? formatted(" %s ", label).text : label);
}

bool cells_open(cell_canvas *sheet, int width, int height, look appearance)
{
    static const canvas_ops ops = {draw_text,   draw_axes,          draw_tick_left, draw_tick_below,
                                   draw_column, draw_bar,           draw_line,      draw_dot,
                                   draw_mark,   draw_scatter_point, draw_patch,     NULL};
    width = KL_MAX(width, 1);
    height = KL_MAX(height, 1);
    *sheet = (cell_canvas){{&ops, width, height, 1, 2, appearance.coloured, false},
                           appearance,
                           calloc((size_t)width * (size_t)height, sizeof(cell))};
    for (int i = 0; sheet->cells && i < width * height; i++)
        sheet->cells[i] = (cell){" ", INK_PLAIN, NO_SHADE, 0};
    return sheet->cells != NULL;
}

void cells_close(cell_canvas *sheet)
{
    free(sheet->cells);
}

int terminal_colour(ink colour)
{
    static const int colours[INKS] = {-1, -1,  244, 32, 172, 36, 169, 74, 166, 142, 98, 160,
                                      28, 201, 94,  44, 220, 27, 210, 40, 90,  147, 108};
    return colours[colour];
}

/* Each scale runs from dark to bright, so that small values do not glare on a dark terminal. */
int terminal_shade(int shade)
{
    return (const int[ALL_SHADES]){17, 24, 30, 36, 113, 227, 24, 32, 117, 94, 166, 215}[shade];
}

int terminal_colour_on_shade(int shade)
{
    return (const int[ALL_SHADES]){231, 231, 231, 16, 16, 16, 231, 231, 16, 231, 231, 16}[shade];
}

static void print_style(FILE *out, const cell *style)
{
    fputs(style->ink == INK_BOLD ? "\033[0;1m" : "\033[0m", out);
    if (style->shade >= 0)
        fprintf(out, "\033[38;5;%d;48;5;%dm", terminal_colour_on_shade(style->shade),
                terminal_shade(style->shade));
    else if (terminal_colour((ink)style->ink) >= 0)
        fprintf(out, "\033[38;5;%dm", terminal_colour((ink)style->ink));
}

void cells_print(const cell_canvas *sheet, FILE *out)
{
    const cell bare = {" ", INK_PLAIN, NO_SHADE, 0};
    for (int y = 0; y < sheet->canvas.height; y++) {
        const cell *row = sheet->cells + (ptrdiff_t)y * sheet->canvas.width, *end = row + sheet->canvas.width,
                   *style = &bare;
        while (end > row && strcmp(end[-1].text, " ") == 0 && end[-1].shade < 0) end--;
        for (const cell *at = row; at < end; style = at++) {
            if (sheet->look.coloured && (at->ink != style->ink || at->shade != style->shade))
                print_style(out, at);
            fputs(at->text, out);
        }
        if (sheet->look.coloured && (style->ink != INK_PLAIN || style->shade >= 0)) print_style(out, &bare);
        fputc('\n', out);
    }
}
