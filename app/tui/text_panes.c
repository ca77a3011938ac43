#include "app/tui/text_panes.h"

#include <stdlib.h>

#include "app/render/text.h"
#include "app/shell/options.h"
#include "app/tui/typing.h"

static void write_part(cell_canvas *sheet, int x, int y, ink colour, const char *start, const char *end)
{
    char *part = strndup(start, (size_t)(end - start));
    if (part) sheet->canvas.draw->text(&sheet->canvas, x, y, ALIGN_LEFT, colour, part);
    free(part);
}

/* Returns where the next wrapped row starts: after a space if there is one late in this row. */
static const char *row_end(const char *text, int width)
{
    const char *after_space = NULL;
    for (int used = 0; *text;) {
        const char *next = text;
        int more = next_glyph(&next).width;
        if (used > 0 && used + more > width) return after_space ? after_space : text;
        used += more;
        if (*text == ' ' && used > width / 2) after_space = next;
        text = next;
    }
    return text;
}

static int rows_of(const char *text, int width)
{
    int rows = 1;
    while (*(text = row_end(text, width))) rows++;
    return rows;
}

int scroll_to_line(const transcript *lines, int64_t number, pane at)
{
    int rows = 0;
    const transcript_line *line;
    for (int64_t back = 0; back < lines->count - number && (line = transcript_line_back(lines, back)); back++)
        rows += rows_of(line->text, at.width);
    return KL_MAX(0, rows - at.height);
}

void draw_transcript(cell_canvas *sheet, const transcript *lines, viewpoint *from)
{
    pane at = from->layout.transcript;
    const transcript_line *line;
    int rows = 0;
    int64_t back = 0;
    for (; rows < at.height + from->scroll && (line = transcript_line_back(lines, back)); back++)
        rows += rows_of(line->text, at.width);
    from->scroll = KL_MAX(0, KL_MIN(from->scroll, rows - at.height));

    for (int y = at.height + from->scroll - rows; back-- > 0 && y < at.height;) {
        line = transcript_line_back(lines, back);
        const char *start = line->text;
        do {
            const char *end = row_end(start, at.width);
            if (y >= 0 && y < at.height) write_part(sheet, at.x, at.y + y, line->ink, start, end);
            start = end;
            y++;
        } while (*start);
    }
}

typedef struct {
    int x, y;
} position;

/* Lays out the prompt and the line, and draws the rows from `top` on if `sheet` is not NULL. Returns where
 * the line ends. */
static position walk_prompt(cell_canvas *sheet, const viewpoint *from, int width, int top, position *cursor)
{
    const char *const parts[] = {from->prompt, from->line};
    pane at = from->layout.prompt;
    position now = {0, 0};
    for (int part = 0; part < 2; part++) {
        for (const char *text = parts[part], *next = text;; text = next) {
            bool is_break = *text == '\n' || *text == '\r', is_blank = !*text || is_break || *text == '\t';
            int more = is_blank ? 1 : next_glyph(&next).width;
            if (!*text && part == 0) break;
            if (now.x > 0 && now.x + more > width) now = (position){0, now.y + 1};
            if (part == 1 && text - from->line <= from->point) *cursor = now;
            if (!*text) break;
            next += is_blank;
            for (const char *mark = next; !is_blank && *mark && next_glyph(&mark).width == 0;) next = mark;
            if (sheet && !is_blank && now.y >= top && now.y < top + at.height)
                write_part(sheet, now.x, at.y + now.y - top, part ? INK_PLAIN : INK_SERIES, text, next);
            now = is_break ? (position){0, now.y + 1} : (position){now.x + more, now.y};
        }
    }
    return now;
}

int prompt_rows(const viewpoint *from, int width)
{
    return walk_prompt(NULL, from, width, 0, &(position){0}).y + 1;
}

void draw_prompt(cell_canvas *sheet, viewpoint *from)
{
    pane at = from->layout.prompt;
    position cursor = {0};
    walk_prompt(NULL, from, at.width, 0, &cursor);
    int top = KL_MAX(0, cursor.y - at.height + 1);
    walk_prompt(sheet, from, at.width, top, &cursor);
    from->cursor_x = cursor.x;
    from->cursor_y = at.y + cursor.y - top;
}

/* Returns the command's usage; or, with the cursor in an option's value, what that option takes. */
static kl_small_string hint_for(const command *typed, const char *line, int cursor)
{
    const char *last = line + cursor;
    while (last > line && last[-1] != ' ') last--;
    size_t length = name_length(last);
    const option *form =
        last + length < line + cursor && last[length] == '=' ? find_option(typed, last, (int)length) : NULL;
    if (form) return formatted("%s   %s", option_usage(form).text, form->help);

    kl_small_string usage = synopsis_of(typed);
    for (int i = 0; (form = option_at(typed, i)); i++)
        usage = formatted("%s [%s=%s]", usage.text, form->name, form->default_text ? form->default_text : "");
    return usage;
}

void draw_hint(cell_canvas *sheet, const transcript *lines, const viewpoint *from)
{
    pane at = from->layout.hint;
    const command *typed = command_being_typed(from->line, from->point);
    const transcript_line *last = from->layout.transcript.height ? NULL : transcript_line_back(lines, 0);
    if (!typed && !last) return;
    sheet->canvas.draw->text(
        &sheet->canvas, at.x, at.y, ALIGN_LEFT, typed ? INK_FAINT : last->ink,
        fitted(typed ? hint_for(typed, from->line, from->point).text : last->text, at.width - 1).text);
}
