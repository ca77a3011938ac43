/* A canvas that writes SVG. */
#include "app/render/figure.h"
#include "app/render/text.h"

enum { CELL_WIDTH = 8, CELL_HEIGHT = 18, MARGIN = 14, TITLE_HEIGHT = 30, WIDTH = 88, HEIGHT = 23 };

typedef struct {
    canvas canvas;
    FILE *out;
} svg_canvas;

static const char *const inks[INKS] = {"#222222", "#222222", "#666666", "#0072b2", "#e69f00", "#009e73",
                                       "#cc79a7", "#56b4e9", "#d55e00", "#a8a032", "#7e62c4", "#c00000",
                                       "#1d6b1d", "#e018e0", "#7a4f14", "#00c5cd", "#f0d000", "#1a237e",
                                       "#ff9090", "#4cd63a", "#7b1560", "#b4b0f5", "#8fae8b"};
static const char *const shades[ALL_SHADES] = {"#e6eff9", "#c9ddf0", "#94c0e2", "#5a9fd0",
                                               "#2470b0", "#0a3f7c", "#d1e5f0", "#80b8d8",
                                               "#2166ac", "#fddbc7", "#f2a07c", "#b2182b"};

static FILE *out_of(canvas *on)
{
    return ((svg_canvas *)on)->out;
}

static double pixel_x(double x)
{
    return MARGIN + x * CELL_WIDTH;
}

static double pixel_y(double y)
{
    return MARGIN + TITLE_HEIGHT + y * CELL_HEIGHT;
}

/* `at` is the text's middle height. */
static void put_label(canvas *on, point at, alignment align, const char *colour, const char *text)
{
    fprintf(out_of(on), "<text x=\"%.1f\" y=\"%.1f\" fill=\"%s\" text-anchor=\"%s\">", pixel_x(at.x),
            pixel_y(at.y) + 4.5, colour, (const char *const[]){"start", "middle", "end"}[align]);
    put_markup_text(out_of(on), text);
    fputs("</text>\n", out_of(on));
}

static void put_line(canvas *on, point from, point to, const char *colour, double width)
{
    fprintf(out_of(on),
            "<line x1=\"%.1f\" y1=\"%.1f\" x2=\"%.1f\" y2=\"%.1f\" stroke=\"%s\" stroke-width=\"%g\" "
            "stroke-linecap=\"round\"/>\n",
            pixel_x(from.x), pixel_y(from.y), pixel_x(to.x), pixel_y(to.y), colour, width);
}

static void put_rectangle(canvas *on, area place, const char *colour)
{
    fprintf(out_of(on),
            "<rect x=\"%.2f\" y=\"%.2f\" width=\"%.2f\" height=\"%.2f\" fill=\"%s\" "
            "shape-rendering=\"crispEdges\"/>\n",
            pixel_x(place.left), pixel_y(place.top), (place.right - place.left) * CELL_WIDTH,
            (place.bottom - place.top) * CELL_HEIGHT, colour);
}

/* Twenty colours are too many to tell apart by hue alone, so the later ones have other shapes. */
static void put_marker(canvas *on, point at, double radius, ink colour)
{
    enum { FIRST_SQUARE = INK_SERIES + 8, FIRST_TRIANGLE = INK_SERIES + 14 };
    double x = pixel_x(at.x), y = pixel_y(at.y), side = 1.9 * radius;
    if ((int)colour < FIRST_SQUARE)
        fprintf(out_of(on), "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%g\"", x, y, radius);
    else if ((int)colour < FIRST_TRIANGLE)
        fprintf(out_of(on), "<path d=\"M%.1f %.1fh%gv%gh%gz\"", x - side / 2, y - side / 2, side, side,
                -side);
    else
        fprintf(out_of(on), "<path d=\"M%.1f %.1fl%g %gh%gz\"", x, y - 0.7 * side, 0.65 * side, 1.1 * side,
                -1.3 * side);
    fprintf(out_of(on), " fill=\"%s\"/>\n", colour == INK_FAINT ? "#bbbbbb" : inks[colour]);
}

static void draw_text(canvas *on, double x, int row, alignment align, ink colour, const char *text)
{
    put_label(on, (point){x, row + 0.5}, align, inks[colour], text);
}

static void draw_axes(canvas *on, area inside)
{
    put_line(on, (point){inside.left, inside.top}, (point){inside.left, inside.bottom}, inks[INK_FAINT], 1);
    put_line(on, (point){inside.left, inside.bottom}, (point){inside.right, inside.bottom}, inks[INK_FAINT],
             1);
}

static void draw_tick_left(canvas *on, area inside, double y, const char *label)
{
    if (y < inside.bottom - 0.1)
        put_line(on, (point){inside.left + 0.1, y}, (point){inside.right, y}, "#e6e6e6", 1);
    put_line(on, (point){inside.left - 0.5, y}, (point){inside.left, y}, inks[INK_FAINT], 1);
    put_label(on, (point){inside.left - 1, y}, ALIGN_RIGHT, inks[INK_PLAIN], label);
}

static void draw_tick_below(canvas *on, area inside, double x, const char *label)
{
    put_line(on, (point){x, inside.bottom}, (point){x, inside.bottom + 0.22}, inks[INK_FAINT], 1);
    put_label(on, (point){x, inside.bottom + 0.9}, ALIGN_CENTRE, inks[INK_PLAIN], label);
}

static void draw_column(canvas *on, area place, ink colour)
{
    place.top = KL_MIN(place.top, place.bottom - 1.0 / CELL_HEIGHT);
    put_rectangle(on, place, inks[colour]);
}

static void draw_bar(canvas *on, double left, double right, int row, ink colour, int pattern)
{
    (void)pattern;
    put_rectangle(on, (area){left, row + 0.12, KL_MAX(right, left + 1.0 / CELL_WIDTH), row + 0.88},
                  inks[colour]);
}

static void draw_line(canvas *on, point from, point to, ink colour)
{
    put_line(on, from, to, inks[colour], 2);
}

static void draw_dot(canvas *on, point at, ink colour)
{
    put_marker(on, at, 2.5, colour);
}

static void draw_mark(canvas *on, point at, ink colour)
{
    put_marker(on, at, 5.5, colour);
}

static void draw_scatter_point(canvas *on, point at, ink colour, char letter)
{
    (void)letter;
    put_marker(on, at, 2, colour);
}

static void draw_patch(canvas *on, area place, int shade, const char *label)
{
    bool is_dark = shade == SHADES - 2 || shade == SHADES - 1 || shade == FIRST_POSITIVE_SHADE - 1 ||
                   shade == ALL_SHADES - 1;
    if (shade != NO_SHADE) put_rectangle(on, place, shades[shade]);
    if (label[0])
        put_label(on, (point){(place.left + place.right) / 2, (place.top + place.bottom) / 2}, ALIGN_CENTRE,
                  is_dark ? "#ffffff" : inks[INK_PLAIN], label);
}

static void draw_slanted_text(canvas *on, point from, const char *text)
{
    fprintf(out_of(on), "<text transform=\"translate(%.1f %.1f) rotate(-45)\" fill=\"%s\">", pixel_x(from.x),
            pixel_y(from.y) - 4, inks[INK_PLAIN]);
    put_markup_text(out_of(on), text);
    fputs("</text>\n", out_of(on));
}

void write_svg(FILE *out, const figure *drawn)
{
    static const canvas_ops ops = {draw_text,   draw_axes,          draw_tick_left, draw_tick_below,
                                   draw_column, draw_bar,           draw_line,      draw_dot,
                                   draw_mark,   draw_scatter_point, draw_patch,     draw_slanted_text};
    svg_canvas sheet = {{&ops, WIDTH, HEIGHT, 4, (double)CELL_HEIGHT / CELL_WIDTH, true, true}, out};
    sheet.canvas.height = figure_height(drawn, &sheet.canvas);
    double width = pixel_x(WIDTH) + MARGIN, height = pixel_y(sheet.canvas.height) + MARGIN;
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%g\" height=\"%g\" viewBox=\"0 0 %g %g\" "
            "font-family=\"Helvetica, Arial, sans-serif\" font-size=\"13\" xml:space=\"preserve\">\n<title>",
            width, height, width, height);
    put_markup_text(out, drawn->title.text);
    fprintf(out,
            "</title>\n<rect width=\"%g\" height=\"%g\" fill=\"#ffffff\"/>\n<text x=\"%g\" y=\"%d\" "
            "fill=\"%s\" font-size=\"%d\" font-weight=\"bold\">",
            width, height, pixel_x(1), MARGIN + 14, inks[INK_BOLD],
            text_width(drawn->title.text) <= 72 ? 16 : 12);
    put_markup_text(out, fitted_words(drawn->title.text, 104).text);
    fputs("</text>\n", out);
    draw_figure(drawn, &sheet.canvas, &(viewport){0});
    fputs("</svg>\n", out);
}
