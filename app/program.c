#include "app/program.h"

#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "app/startup.h"
#include "app/tui/line_prompt.h"
#include "app/tui/progress_line.h"
#include "app/tui/terminal.h"
#include "app/tui/workbench.h"
#include "formats/output.h"

enum { NARROWEST = 20, WIDEST = 1000 };

/* libgomp's idle threads spin for milliseconds. When another program has one of the cores, that makes every
 * short loop as long as a time slice. libgomp reads GOMP_SPINCOUNT before main, so it is linked statically,
 * to make its constructor run after this one. */
__attribute__((constructor(101))) static void shorten_spinning(void)
{
    if (!getenv("OMP_WAIT_POLICY")) setenv("GOMP_SPINCOUNT", "10000", false);
}

/* glibc would give a command's small arrays back to the system, and the next would fault them in again. */
__attribute__((constructor)) static void keep_small_memory(void)
{
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 32 << 20);
}

/* The main thread handles a fatal signal, or it could go on to create a removed file again. */
static void die_cleanly(int number)
{
    const int interrupted_errno = errno;
    if (gettid() != getpid()) {
        tgkill(getpid(), getpid(), number);
    } else {
        kl_remove_temporary_files();
        signal(number, SIG_DFL);
        raise(number);
    }
    errno = interrupted_errno;
}

/* A signal that ends the program leaves no part of a save behind. One that is ignored, as under nohup, stays
 * so. */
static void catch_fatal_signals(void)
{
    static const int fatal[] = {SIGTERM, SIGHUP, SIGQUIT, SIGXCPU};
    for (int i = 0; i < KL_LENGTH(fatal); i++) {
        struct sigaction before;
        if (sigaction(fatal[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(fatal[i], &(struct sigaction){.sa_handler = die_cleanly}, NULL);
    }
}

/* mpirun gives a rank a terminal, wherever its own output goes. */
static void fit_console(console *to, bool is_rank)
{
    to->is_terminal = isatty(STDOUT_FILENO) && !is_rank;
    to->look.ascii |= strcmp(nl_langinfo(CODESET), "UTF-8") != 0;
    to->look.coloured = to->is_terminal && terminal_has_colour();
    long columns = getenv("COLUMNS") ? strtol(getenv("COLUMNS"), NULL, 10) : 0;
    to->is_width_given = !to->is_terminal && columns > 0;
    if (to->is_width_given) to->width = (int)KL_MAX(NARROWEST, KL_MIN(columns, WIDEST));
    if (to->is_terminal) to->width = terminal_width(STDOUT_FILENO);
}

/* --device gpu is an error on a machine with no GPU, even if no command needed one. */
static exit_status check_unused_gpu(const session *in)
{
    if (in->context.settings.device.kind != KL_DEVICE_GPU || kl_gpu_possible()) return EXIT_DONE;
    fputs(
        "kloupe: --device gpu was asked for, but there is no GPU to use. Leave it out, or use --device cpu\n",
        stderr);
    return EXIT_FAILED;
}

static exit_status run(session *in, const arguments *asked)
{
    bool has_terminal = isatty(STDIN_FILENO) && in->context.ranks.size == 1,
         has_script = asked->script_count > 0 || asked->demo;
    bool prompts = asked->interactive ||
                   (has_terminal && asked->script_count == 0 && (!asked->demo || isatty(STDOUT_FILENO)));
    progress_line progress;
    fit_console(&in->console, in->context.ranks.allreduce_min != NULL);
    in->expects_compute = prompts;
    if (getenv("KLOUPE_BLOCK_ROWS"))
        in->context.settings.block_rows = labs(strtol(getenv("KLOUPE_BLOCK_ROWS"), NULL, 10));
    catch_interrupts();
    catch_fatal_signals();
    if (prompts && has_terminal && in->console.is_terminal && !asked->plain && !terminal_is_dumb() &&
        run_workbench(in, asked))
        return EXIT_DONE;
    progress_line_attach(&progress, in);

    exit_status status = run_startup(in, asked);
    if (in->quitting) return status;
    if (prompts && has_terminal) return run_line_prompt(in);
    if (goes_on(in, status, true)) {
        exit_status last = prompts || !has_script ? run_stream(in, stdin, "stdin") : EXIT_DONE;
        status = KL_MAX(status, last);
    }
    return status == EXIT_DONE ? check_unused_gpu(in) : status;
}

exit_status run_program(int count, char **words, const kl_communicator *ranks)
{
    setlocale(LC_CTYPE, ""); /* LC_CTYPE only, so that numbers read and print the same everywhere */
    session own;
    arguments asked;
    session_open(&own, &interrupted);
    if (ranks) own.context.ranks = *ranks;
    exit_status status = parse_arguments(count, words, &own, &asked);
    if (status == EXIT_DONE && !asked.answered) status = run(&own, &asked);
    arguments_free(&asked, &own);
    session_close(&own);
    return status;
}
