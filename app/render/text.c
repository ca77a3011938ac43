#include "app/render/text.h"

#include <math.h>
#include <stdarg.h>
#include <utf8proc.h>

/* Whether a character is a control, or a mark that reorders or breaks the text around it. */
static bool is_unsafe(int32_t character)
{
    return character < ' ' || (character >= 0x7f && character < 0xa0) ||
           (character >= 0x2028 && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069) ||
           character == 0xfffe || character == 0xffff;
}

glyph next_glyph(const char **text)
{
    glyph shown = {0};
    utf8proc_int32_t character;
    utf8proc_ssize_t length =
        utf8proc_iterate((const utf8proc_uint8_t *)*text, (utf8proc_ssize_t)strnlen(*text, 4), &character);
    if (length < 1) {
        shown.width = snprintf(shown.text, sizeof shown.text, "\\x%02x", (unsigned char)**text);
    } else if (is_unsafe(character)) {
        shown.width = snprintf(shown.text, sizeof shown.text, character < 0x100 ? "\\x%02x" : "\\u%04x",
                               (unsigned)character);
    } else {
        memcpy(shown.text, *text, (size_t)length);
        shown.width = utf8proc_charwidth(character);
    }
    *text += KL_MAX(length, 1);
    return shown;
}

int text_width(const char *text)
{
    int width = 0;
    while (*text) width += next_glyph(&text).width;
    return width;
}

void put_text(FILE *out, const char *text, bool keep_lines)
{
    while (*text) {
        if (keep_lines && *text == '\n') fputc(*text++, out);
        else fputs(next_glyph(&text).text, out);
    }
}

void put_markup_text(FILE *out, const char *text)
{
    while (*text) {
        glyph next = next_glyph(&text);
        if (strchr("<>&\"'", next.text[0])) fprintf(out, "&#%d;", next.text[0]);
        else fputs(next.text, out);
    }
}

kl_small_string fitted(const char *text, int width)
{
    kl_small_string words = {0};
    size_t length = 0;
    int room = text_width(text) <= width ? width : width - 2;
    while (*text) {
        glyph next = next_glyph(&text);
        room -= next.width;
        bool fits = room >= 0 && length + strlen(next.text) + sizeof ".." <= sizeof words.text;
        length += (size_t)snprintf(words.text + length, sizeof words.text - length, "%s",
                                   fits         ? next.text
                                   : width >= 2 ? ".."
                                                : "");
        if (!fits) break;
    }
    return words;
}

kl_small_string fitted_words(const char *text, int width)
{
    kl_small_string words = fitted(text, width);
    const char *space = text_width(text) > width ? strrchr(words.text, ' ') : NULL;
    return space ? formatted("%.*s ..", (int)(space - words.text), words.text) : words;
}

void put_wrapped(FILE *out, const char *text, int column, int indent, int width)
{
    for (bool first = true; *text; first = false) {
        int length = (int)strcspn(text, " ");
        if (!first && column + 1 + length > width) column = fprintf(out, "\n%*s", indent, "") - 1;
        else if (!first) column += fprintf(out, " ");
        column += fprintf(out, "%.*s", length, text);
        text += length + (int)strspn(text + length, " ");
    }
    fputc('\n', out);
}

kl_small_string formatted(const char *format, ...)
{
    kl_small_string words = {""};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words.text, sizeof words.text, format, arguments);
    va_end(arguments);
    return words;
}

kl_small_string counted(int64_t count, const char *noun)
{
    return formatted("%s %s%s", kl_format_count(count).text, noun, count == 1 ? "" : "s");
}

kl_small_string short_number(double value)
{
    if (!isfinite(value)) return formatted("%s", isnan(value) ? "NaN" : value > 0 ? "Inf" : "-Inf");
    return formatted(fabs(value) >= 1e5 && fabs(value) < 1e12 ? "%.0f" : "%.6g", value);
}

kl_small_string rounded_number(double value)
{
    return formatted(fabs(value) >= 100 && fabs(value) < 1e10 ? "%.0f" : "%.3g", value);
}
