#include "app/tui/progress_line.h"

#include <unistd.h>

#include "app/render/text.h"
#include "app/tui/terminal.h"

enum { SHOW_AFTER_MS = 300, FRAME_MS = 100, BAR_WIDTH = 24 };

kl_small_string format_progress(double share, double elapsed_ms)
{
    double left = elapsed_ms * (1 - share) / share;
    if (!(share > 0.01)) return formatted("%3.0f%%", 100 * share);
    return formatted("%3.0f%%  %s left", floor(100 * share),
                     left < 100e3 ? formatted("%.1f s", left / 1e3).text : kl_format_time(left).text);
}

static void erase(progress_line *line)
{
    if (line->showing) fputs("\r\033[K", stderr);
    line->showing = false;
}

static void on_progress(void *owner, const kl_job *job)
{
    progress_line *line = owner;
    double now = kl_now_ms(), elapsed = now - job->timeline.start_ms;
    if (!line->on_terminal || elapsed < SHOW_AFTER_MS || now - line->drawn_ms < FRAME_MS) return;
    bool ascii = line->session->console.look.ascii;
    kl_small_string words = format_progress(job->progress, elapsed);
    int width = KL_MIN(BAR_WIDTH, terminal_width(STDERR_FILENO) - 22);
    fputc('\r', stderr);
    for (int i = 0; i < width; i++)
        fputs(i < job->progress * width ? (ascii ? "#" : "█") : (ascii ? "." : "░"), stderr);
    fprintf(stderr, " %s\033[K", width < 0 ? "" : words.text);
    line->showing = true;
    line->drawn_ms = now;
}

static void on_warning(void *owner, const char *text)
{
    progress_line *line = owner;
    erase(line);
    if (!line->session->quiet) fprintf(stderr, "note: %s\n", text);
}

static void on_end(void *owner, call *ended)
{
    (void)ended;
    erase(owner);
}

void progress_line_attach(progress_line *line, session *to)
{
    *line = (progress_line){.session = to, .on_terminal = isatty(STDERR_FILENO) && !terminal_is_dumb()};
    to->listener =
        (listener){.observer = {.owner = line, .progress = on_progress, .warn = on_warning}, .ended = on_end};
}
