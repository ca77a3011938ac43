#include "app/tui/terminal.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

atomic_bool interrupted;

static void on_interrupt(int signal)
{
    (void)signal;
    interrupted = true;
}

/* The handler has no SA_RESTART, so that Ctrl-C interrupts a read of a pipe too. */
void catch_interrupts(void)
{
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt}, NULL);
    signal(SIGXFSZ, SIG_IGN); /* a file past its limit is then an error like a full disk */
}

bool terminal_is_dumb(void)
{
    const char *name = getenv("TERM");
    return !name || !name[0] || strcmp(name, "dumb") == 0;
}

bool terminal_has_colour(void)
{
    const char *refusal = getenv("NO_COLOR");
    return !terminal_is_dumb() && !(refusal && refusal[0]);
}

int terminal_width(int descriptor)
{
    struct winsize size;
    return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}
