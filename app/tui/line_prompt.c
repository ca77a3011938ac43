#include "app/tui/line_prompt.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include <readline/readline.h>

#include "app/tui/editor.h"
#include "app/tui/terminal.h"

/* Readline's callback takes no state. */
static char *entered;
static bool has_entered;

static void on_line(char *line)
{
    rl_callback_handler_remove();
    entered = line;
    has_entered = true;
}

/* Returns the typed line, which the caller frees, or NULL at the end of input. */
static char *read_line(void)
{
    sigset_t blocked, before;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGINT);
    pthread_sigmask(SIG_BLOCK, &blocked, &before); /* except while waiting, so that none slips in unseen */
    has_entered = false;
    interrupted = false;
    rl_callback_handler_install(editor_is_continuing() ? CONTINUATION_PROMPT : PROMPT, on_line);
    while (!has_entered) {
        struct pollfd input = {STDIN_FILENO, POLLIN, 0};
        int ready = ppoll(&input, 1, NULL, &before);
        rl_check_signals();
        if (atomic_exchange(&interrupted, false)) {
            editor_abandon();
            rl_callback_handler_remove();
            fputc('\n', rl_outstream);
            rl_callback_handler_install(PROMPT, on_line);
        } else if (ready > 0 && input.revents != POLLIN) {
            on_line(NULL); /* the terminal has gone */
        } else if (ready > 0) {
            rl_callback_read_char();
        }
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return entered;
}

static bool run_typed(void *owner, const char *commands)
{
    session *in = owner;
    return run_text(in, commands, (script_place){0}) != EXIT_INTERRUPTED && !in->quitting;
}

exit_status run_line_prompt(session *in)
{
    inventory values = {0};
    rl_outstream = in->console.is_terminal ? stdout : stderr;
    editor_open(&values);
    rl_catch_signals = rl_persistent_signal_handlers = 1; /* to restore the terminal on Ctrl-Z and SIGTERM */
    if (!in->quiet) fputs("kloupe " KL_VERSION ". Type help for the commands, or quit.\n", rl_outstream);
    while (!in->quitting) {
        inventory_free(&values);
        values = take_inventory(&in->workspace);
        char *line = read_line();
        if (!line) break;

        if (in->console.is_terminal) in->console.width = terminal_width(STDOUT_FILENO);
        editor_accept(line, run_typed, in);
        free(line);
    }
    editor_close();
    inventory_free(&values);
    return EXIT_DONE;
}
