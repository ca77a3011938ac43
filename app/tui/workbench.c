#include "app/tui/workbench.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <readline/readline.h>

#include "app/render/text.h"
#include "app/tui/complete.h"
#include "app/tui/editor.h"
#include "app/tui/keys.h"
#include "app/tui/pager.h"
#include "app/tui/panes.h"
#include "app/tui/screen.h"
#include "app/tui/worker.h"
#include "formats/output.h"

enum { FRAME_MS = 40, TICK_MS = 200 };

static const int watched_signals[] = {SIGINT, SIGTSTP, SIGCONT, SIGWINCH, SIGTERM, SIGHUP, SIGQUIT};

/* Readline's callbacks and signal handlers take no state. */
static volatile sig_atomic_t arrived[NSIG];
static struct {
    worker *worker;
    viewpoint viewpoint;
    look look;
    int64_t figures_seen;
    bool busy, finished;
} ui;

static void on_signal(int number)
{
    arrived[number] = true;
}

static bool take_signal(int number)
{
    bool came = arrived[number];
    arrived[number] = false;
    return came;
}

static bool enqueue(void *to, const char *commands)
{
    worker_enqueue(to, commands);
    return true;
}

static void on_line(char *line)
{
    if (line) editor_accept(line, enqueue, ui.worker);
    else worker_enqueue(ui.worker, "quit");
    free(line);
    scroll_to(&ui.viewpoint, 0);
    rl_set_prompt(editor_is_continuing() ? CONTINUATION_PROMPT : PROMPT);
}

/* Lists completions in the transcript, each without the folder or option that all share. */
static void show_matches(char **matches, int count, int longest)
{
    size_t lead = strlen(matches[0]);
    while (lead > 0 && !strchr("=/,", matches[0][lead - 1])) lead--;
    int width = KL_MAX(1, longest - (int)lead) + 2, across = KL_MAX(1, (screen_width() - 1) / width);
    shared_state *shared = &ui.worker->shared;
    pthread_mutex_lock(&shared->lock);
    for (int i = 1; i <= count; i++) {
        const char *name = matches[i] + KL_MIN(lead, strlen(matches[i]));
        kl_small_string entry = formatted(i % across == 0 || i == count ? "%.190s\n" : "%.190s%*s", name,
                                          KL_MAX(1, width - text_width(name)), "");
        transcript_write(&shared->transcript, entry.text, strlen(entry.text), INK_FAINT);
    }
    pthread_mutex_unlock(&shared->lock);
    scroll_to(&ui.viewpoint, 0);
}

static void skip_redisplay(void) {}

static void open_editor(void)
{
    rl_outstream = fopen("/dev/null", "we"); /* ncurses alone writes to the terminal, and sets its modes */
    rl_prep_term_function = NULL;
    rl_deprep_term_function = NULL;
    rl_catch_sigwinch = 0;
    bind_keys(&ui.viewpoint, &ui.worker->shared);
    editor_open(&ui.viewpoint.values);
    rl_redisplay_function = skip_redisplay;
    rl_completion_display_matches_hook = show_matches;
    rl_callback_handler_install(PROMPT, on_line);
}

/* Takes what is new from the shared UI state, whose lock the caller holds. A new plot is shown even while an
 * older one was being looked at. */
static void catch_up(shared_state *shared)
{
    viewpoint *from = &ui.viewpoint;
    if (shared->has_new_values) {
        inventory_free(&from->values);
        from->values = shared->values;
        shared->values = (inventory){0};
        shared->has_new_values = false;
    }
    if (shared->figure_count != ui.figures_seen) from->figures_back = 0;
    ui.figures_seen = shared->figure_count;
    ui.busy = shared->busy;
    ui.finished = shared->finished;
    shared->width = screen_width();
}

static void draw(void)
{
    viewpoint *from = &ui.viewpoint;
    shared_state *shared = &ui.worker->shared;
    from->prompt = rl_display_prompt ? rl_display_prompt : PROMPT;
    from->line = rl_line_buffer;
    from->point = rl_point;
    cell_canvas sheet;
    bool has_sheet = cells_open(&sheet, screen_width(), screen_height(), ui.look);
    pthread_mutex_lock(&shared->lock);
    catch_up(shared);
    if (has_sheet) draw_workbench(&sheet, shared, from);
    ask_for_page(shared, from->paged, from->page);
    pthread_mutex_unlock(&shared->lock);
    if (has_sheet) screen_show(&sheet, from->cursor_x, from->cursor_y);
    cells_close(&sheet);
}

/* Feeds all pending keys to Readline. Returns false if the terminal has gone. */
static bool read_keys(void)
{
    shared_state *shared = &ui.worker->shared;
    for (struct pollfd keys = {STDIN_FILENO, POLLIN, 0}; poll(&keys, 1, 0) > 0;) {
        if (keys.revents != POLLIN) return false;
        pthread_mutex_lock(&shared->lock);
        catch_up(shared);
        complete_within_files(!ui.busy && !shared->page.is_open);
        pthread_mutex_unlock(&shared->lock);
        rl_callback_read_char();
    }
    return true;
}

/* Raises a signal again with its default action. The caller has already restored the terminal. */
static void reraise_signal(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    struct sigaction ours;
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    pthread_sigmask(SIG_BLOCK, &only, NULL);
    sigaction(number, &ours, NULL);
}

/* Handles pending signals. Returns the one that ends the program, or 0. */
static int answer_signals(void)
{
    if (arrived[SIGHUP] || arrived[SIGTERM] || arrived[SIGQUIT])
        return arrived[SIGHUP] ? SIGHUP : arrived[SIGTERM] ? SIGTERM : SIGQUIT;
    if (take_signal(SIGINT) && !worker_cancel(ui.worker)) {
        editor_abandon();
        rl_callback_handler_remove();
        rl_callback_handler_install(PROMPT, on_line);
    }
    bool suspended = take_signal(SIGTSTP), continued = take_signal(SIGCONT), resized = take_signal(SIGWINCH);
    if (suspended) {
        screen_leave();
        reraise_signal(SIGTSTP);
    }
    if (suspended || continued || resized) screen_retake();
    return 0;
}

/* Sleeps until there is something to do. Keys are answered at once, and the worker at most once a frame.
 * Returns the signal that ends the program, or 0. */
static int event_loop(const sigset_t *while_waiting)
{
    for (;;) {
        draw();
        if (ui.finished) return 0;
        struct pollfd sources[] = {{STDIN_FILENO, POLLIN, 0}, {ui.worker->shared.wakes_screen, POLLIN, 0}};
        if (!ui.busy || ppoll(sources, 1, &(struct timespec){0, FRAME_MS * 1000000L}, while_waiting) == 0)
            ppoll(sources, 2, ui.busy ? &(struct timespec){0, TICK_MS * 1000000L} : NULL, while_waiting);
        eventfd_read(sources[1].fd, &(eventfd_t){0});
        int fatal = answer_signals();
        if (fatal || !read_keys()) return fatal ? fatal : SIGHUP;
    }
}

bool run_workbench(session *in, const arguments *startup)
{
    /* The signals are blocked but for this thread's waits, so the worker and its threads never see one. With
     * handlers in place, ncurses leaves them alone. */
    sigset_t watched, before;
    struct sigaction earlier[KL_LENGTH(watched_signals)];
    sigemptyset(&watched);
    for (int i = 0; i < KL_LENGTH(watched_signals); i++) {
        sigaddset(&watched, watched_signals[i]);
        sigaction(watched_signals[i], &(struct sigaction){.sa_handler = on_signal}, &earlier[i]);
    }
    pthread_sigmask(SIG_BLOCK, &watched, &before);

    ui.look = in->console.look;
    bool opened = screen_open(&ui.look);
    ui.worker = opened ? worker_start(in, startup, screen_width()) : NULL;
    int fatal = 0;
    if (ui.worker) {
        open_editor();
        fatal = event_loop(&before);
        editor_close();
        inventory_free(&ui.viewpoint.values);
    }
    if (opened) screen_close();
    if (ui.worker && !worker_stop(ui.worker) && !fatal) fatal = SIGTERM;
    if (fatal) {
        kl_remove_temporary_files(); /* of a save that would not stop */
        reraise_signal(fatal);
    }

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    for (int i = 0; i < KL_LENGTH(watched_signals); i++) sigaction(watched_signals[i], &earlier[i], NULL);
    return ui.worker != NULL;
}
