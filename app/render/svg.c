/* A canvas that writes SVG. */
#include "app/render/figure.h"
#include "app/render/text.h"

enum { CELL_WIDTH = 8, CELL_HEIGHT = 18, MARGIN = 14, TITLE_HEIGHT = 30, WIDTH = 88, HEIGHT = 23 };

typedef struct {
    canvas canvas;
    FILE *out;
} svg_canvas;

static const char *const inks[INKS] = {"#222222", "#222222", "#666666", "#0072b2", "#e69f00", "#009e73",
                                       "#cc79a7", "#56b4e9", "#d55e00", "#a8a032", "#7e62c4"};
static const char *const shades[SHADES] = {"#eff5fb", "#c9ddf0", "#94c0e2", "#5a9fd0", "#2470b0", "#0a3f7c"};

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

static void put_escaped(FILE *out, const char *text)
{
    while (*text) {
        glyph next = next_glyph(&text);
        if (strchr("<>&\"'", next.text[0])) fprintf(out, "&#%d;", next.text[0]);
        else fputs(next.text, out);
    }
}

/* `at` is the text's middle height. */
static void put_label(canvas *on, point at, alignment align, const char *colour, const char *text)
{
    fprintf(out_of(on), "<text x=\"%.1f\" y=\"%.1f\" fill=\"%s\" text-anchor=\"%s\">", pixel_x(at.x),
            pixel_y(at.y) + 4.5, colour, (const char *const[]){"start", "middle", "end"}[align]);
    put_escaped(out_of(on), text);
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

static void put_circle(canvas *on, point at, double radius, ink colour)
{
    fprintf(out_of(on), "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%g\" fill=\"%s\"/>\n", pixel_x(at.x),
            pixel_y(at.y), radius, inks[colour]);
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
    put_circle(on, at, 2.5, colour);
}

static void draw_mark(canvas *on, point at, ink colour)
{
    put_circle(on, at, 5.5, colour);
}

static void draw_scatter_point(canvas *on, point at, ink colour, char letter)
{
    (void)letter;
    put_circle(on, at, 1.7, colour);
}

static void draw_patch(canvas *on, area place, int shade, const char *label)
{
    if (shade >= 0) put_rectangle(on, place, shades[shade]);
    if (label[0])
        put_label(on, (point){(place.left + place.right) / 2, (place.top + place.bottom) / 2}, ALIGN_CENTRE,
                  shade < 4 ? inks[INK_PLAIN] : "#ffffff", label);
}

void write_svg(FILE *out, const figure *drawn)
{
    static const canvas_ops ops = {draw_text,   draw_axes,          draw_tick_left, draw_tick_below,
                                   draw_column, draw_bar,           draw_line,      draw_dot,
                                   draw_mark,   draw_scatter_point, draw_patch};
    svg_canvas sheet = {{&ops, WIDTH, figure_height(drawn, HEIGHT), 4, true, true}, out};
    double width = pixel_x(WIDTH) + MARGIN, height = pixel_y(sheet.canvas.height) + MARGIN;
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%g\" height=\"%g\" viewBox=\"0 0 %g %g\" "
            "font-family=\"Helvetica, Arial, sans-serif\" font-size=\"13\" xml:space=\"preserve\">\n<title>",
            width, height, width, height);
    put_escaped(out, drawn->title.text);
    fprintf(out,
            "</title>\n<rect width=\"%g\" height=\"%g\" fill=\"#ffffff\"/>\n<text x=\"%g\" y=\"%d\" "
            "fill=\"%s\" font-size=\"16\" font-weight=\"bold\">",
            width, height, pixel_x(1), MARGIN + 14, inks[INK_BOLD]);
    put_escaped(out, drawn->title.text);
    fputs("</text>\n", out);
    draw_figure(drawn, &sheet.canvas);
    fputs("</svg>\n", out);
}
