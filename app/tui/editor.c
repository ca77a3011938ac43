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

enum { MOST_HISTORY = 5000 };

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
    stifle_history(MOST_HISTORY);
    find_history();
    if (history_path[0]) read_history(history_path);
}

void editor_close(void)
{
    rl_callback_handler_remove();
    if (history_path[0]) history_truncate_file(history_path, MOST_HISTORY);
    free(unfinished);
    unfinished = NULL;
}

/* Each line goes to the file at once, so that neither a crash nor another session loses it. */
static void remember(const char *lines)
{
    for (const char *line = lines; *line; line += strspn(line, "\r\n")) {
        char *one = strndup(line, strcspn(line, "\r\n"));
        const HIST_ENTRY *last = history_get(history_base + history_length - 1);
        if (one && one[strspn(one, " \t")] && !(last && strcmp(last->line, one) == 0)) {
            add_history(one);
            if (history_path[0] && append_history(1, history_path) != 0 && access(history_path, F_OK) != 0)
                write_history(history_path);
        }
        free(one);
        line += strcspn(line, "\r\n");
    }
}

char *editor_accept(const char *line)
{
    char *text;
    remember(line);
    if (asprintf(&text, "%s%s\n", unfinished ? unfinished : "", line) < 0) return NULL;
    for (char *carriage = text; (carriage = strchr(carriage, '\r'));)
        *carriage = '\n'; /* as a paste has them */
    free(unfinished);
    unfinished = is_unfinished(text) ? text : NULL;
    return unfinished ? NULL : text;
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
