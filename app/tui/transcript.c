#include "app/tui/transcript.h"

#include <stdlib.h>

#include "kernels/dtype.h"

static void extend(transcript *to, const char *bytes, size_t length)
{
    transcript_line *line = &to->lines[(to->count - 1) % MAX_LINES];
    if (to->open_length == LONGEST_LINE) return;
    length = KL_MIN(length, LONGEST_LINE - to->open_length);
    char *grown = realloc(line->text, to->open_length + length + 1);
    if (!grown) return;
    line->text = grown;
    memcpy(grown + to->open_length, bytes, length);
    to->open_length += length;
    grown[to->open_length] = '\0';
    if (to->open_length == LONGEST_LINE) memset(grown + LONGEST_LINE - 3, '.', 3);
}

void transcript_write(transcript *to, const char *bytes, size_t length, ink colour)
{
    for (const char *end = bytes + length; bytes < end;) {
        if (!to->is_open) {
            transcript_line *line = &to->lines[to->count++ % MAX_LINES];
            free(line->text);
            *line = (transcript_line){NULL, colour};
            to->open_length = 0;
        }
        const char *line_end = memchr(bytes, '\n', (size_t)(end - bytes));
        extend(to, bytes, (size_t)((line_end ? line_end : end) - bytes));
        to->is_open = !line_end;
        bytes = line_end ? line_end + 1 : end;
    }
}

const transcript_line *transcript_line_back(const transcript *of, int64_t back)
{
    const transcript_line *line =
        back < KL_MIN(of->count, MAX_LINES) ? &of->lines[(of->count - 1 - back) % MAX_LINES] : NULL;
    return line && line->text ? line : NULL;
}

void transcript_free(transcript *freed)
{
    for (int i = 0; i < MAX_LINES; i++) free(freed->lines[i].text);
}
