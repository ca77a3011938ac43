#include "app/tui/editor.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <readline/history.h>
#include <readline/readline.h>

#include "app/shell/session.h"
#include "app/tui/complete.h"

enum { MAX_HISTORY = 5000 };

static char history_path[PATH_MAX];
static char *unfinished;

static void find_history(void)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (state && state[0] == '/') snprintf(history_path, sizeof history_path, "%s/kloupe/history", state);
    else if (home) snprintf(history_path, sizeof history_path, "%s/.local/state/kloupe/history", home);
    for (char *slash = history_path; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(history_path, 0700);
        *slash = '/';
    }
}

void editor_open(const inventory *values)
{
    rl_readline_name = "kloupe";
    rl_catch_signals = 0;
    rl_change_environment = 0;
    complete_from(values);
    rl_initialize();
    using_history();
    stifle_history(MAX_HISTORY);
    find_history();
    if (history_path[0]) read_history(history_path);
}

void editor_close(void)
{
    rl_callback_handler_remove();
    if (history_path[0]) history_truncate_file(history_path, MAX_HISTORY);
    free(unfinished);
    unfinished = NULL;
}

/* Each line goes to the file at once, so that neither a crash nor another session loses it. */
static void remember(const char *line)
{
    const HIST_ENTRY *last = history_get(history_base + history_length - 1);
    if (!line[strspn(line, " \t")] || (last && strcmp(last->line, line) == 0)) return;
    add_history(line);
    if (history_path[0] && append_history(1, history_path) != 0 && access(history_path, F_OK) != 0)
        write_history(history_path);
}

void editor_accept(const char *lines, bool (*run)(void *owner, const char *commands), void *owner)
{
    for (bool goes_on = true; goes_on;) {
        size_t length = strcspn(lines, "\r\n");
        char *line = strndup(lines, length), *text = NULL;
        if (line) remember(line);
        if (!line || asprintf(&text, "%s%s\n", unfinished ? unfinished : "", line) < 0) text = NULL;
        free(line);
        free(unfinished);
        unfinished = text && is_unfinished(text) ? text : NULL;
        goes_on = text && (unfinished || run(owner, text)) && lines[length] && lines[length + 1];
        if (!unfinished) free(text);
        lines += length + 1;
    }
}

bool editor_is_continuing(void)
{
    return unfinished != NULL;
}

void editor_abandon(void)
{
    free(unfinished);
    unfinished = NULL;
    rl_free_line_state();
    rl_callback_sigcleanup();
    rl_replace_line("", 1);
    rl_point = 0;
    using_history();
}
