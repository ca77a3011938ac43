#include "app/tui/worker.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "app/render/text.h"
#include "app/shell/subject.h"
#include "app/startup.h"
#include "app/tui/editor.h"
#include "app/tui/pager.h"
#include "engine/core/system.h"

enum {
    PROGRESS_MS = 50,
    PARTIAL_MS = 80,
    DEMO_PAUSE_MS = 1800,
    STOP_TIMEOUT_MS = 3000,
    MAX_DRAWN_ELEMENTS = 1 << 24
};

static shared_state *locked(worker *own)
{
    pthread_mutex_lock(&own->shared.lock);
    return &own->shared;
}

static void post(shared_state *changed)
{
    pthread_mutex_unlock(&changed->lock);
    eventfd_write(changed->wakes_screen, 1);
}

static struct timespec from_now(long ms)
{
    struct timespec then;
    clock_gettime(CLOCK_REALTIME, &then);
    long nanoseconds = then.tv_nsec + ms % 1000 * 1000000;
    return (struct timespec){then.tv_sec + ms / 1000 + nanoseconds / 1000000000, nanoseconds % 1000000000};
}

static bool begins_with(const char *bytes, size_t length, const char *start)
{
    return length >= strlen(start) && memcmp(bytes, start, strlen(start)) == 0;
}

static ssize_t write_as(worker *own, const char *bytes, size_t length, ink colour)
{
    transcript_write(&locked(own)->transcript, bytes, length, colour);
    post(&own->shared);
    return (ssize_t)length;
}

/* Both streams are line-buffered, so a write starts where a line does. */
static ssize_t write_result(void *owner, const char *bytes, size_t length)
{
    bool is_comment = ((worker *)owner)->session->echoes && begins_with(bytes, length, "# ");
    return write_as(owner, bytes, length,
                    begins_with(bytes, length, PROMPT) ? INK_BOLD
                    : is_comment                       ? series_ink(2)
                                                       : INK_PLAIN);
}

static ssize_t write_message(void *owner, const char *bytes, size_t length)
{
    worker *own = owner;
    return write_as(own, bytes, length,
                    own->has_failed                        ? series_ink(5)
                    : begins_with(bytes, length, "note: ") ? series_ink(1)
                                                           : INK_FAINT);
}

static FILE *open_stream(worker *own, cookie_write_function_t *write)
{
    FILE *stream = fopencookie(own, "w", (cookie_io_functions_t){.write = write});
    if (stream) setvbuf(stream, NULL, _IOLBF, BUFSIZ);
    return stream;
}

static kl_small_string format_device(const kl_context *context)
{
    const kl_settings *settings = &context->settings;
    if (context->gpu_state == KL_GPU_READY && settings->device.kind != KL_DEVICE_CPU)
        return formatted(
            "%s   %s of %s", context->gpu.name, kl_format_size((double)context->gpu.memory_used).text,
            kl_format_size((double)(settings->gpu_memory ? settings->gpu_memory : context->gpu.memory)).text);
    return formatted("CPU, %s   %s of %s", counted(settings->threads, "thread").text,
                     kl_format_size((double)context->array_bytes).text,
                     kl_format_size((double)(settings->memory ? settings->memory
                                                              : context->array_bytes + kl_available_memory()))
                         .text);
}

static void post_workspace(worker *own)
{
    inventory values = take_inventory(&own->session->workspace);
    kl_small_string device = format_device(&own->session->context);
    shared_state *shared = locked(own);
    inventory_free(&shared->values);
    shared->values = values;
    shared->has_new_values = true;
    shared->device = device;
    post(shared);
}

static void on_begin(void *owner, const statement *running)
{
    worker *own = owner;
    console *to = &own->session->console;
    kl_small_string text = {""};
    FILE *memory = fmemopen(text.text, sizeof text.text - 1, "w");
    if (memory) write_statement(memory, running);
    if (memory) fclose(memory);
    if (!own->session->echoes) {
        fputs(PROMPT, to->out);
        write_statement(to->out, running);
        fputc('\n', to->out);
    }
    own->progress_ms = own->partial_ms = kl_now_ms();
    own->has_failed = false;
    own->running = text;

    shared_state *shared = locked(own);
    to->width = shared->width - 1;
    shared->running = text;
    shared->began_ms = own->progress_ms;
    shared->progress = 0;

    shared->text_from = -1;
    post(shared);
}

static void on_progress(void *owner, const kl_job *job)
{
    worker *own = owner;
    double now = kl_now_ms();
    if (now - own->progress_ms < PROGRESS_MS && own->step < 0) return;
    own->progress_ms = now;
    kl_timeline so_far = job->timeline;
    so_far.total_ms = now - so_far.start_ms;
    shared_state *shared = locked(own);
    shared->progress = job->progress;
    figure_of_timeline("so far", &so_far, &shared->timing);
    shared->has_timing = true;
    post(shared);
    serve_page(own->session, shared, false);
}

static bool wants_partial(void *owner)
{
    const worker *own = owner;
    return own->step >= 0 || kl_now_ms() - own->partial_ms >= PARTIAL_MS;
}

static void on_partial(void *owner, kl_value *result)
{
    worker *own = owner;
    figure *made = figure_or_none(own->session, result, own->running.text, MAX_DRAWN_ELEMENTS);
    shared_state *shared = locked(own);
    free(shared->partial);
    shared->partial = made;
    post(shared);
    own->partial_ms = kl_now_ms();
    if (own->step >= 0 && read(own->step, &(char){0}, 1) != 1) {
        close(own->step);
        own->step = -1;
    }
}

static void on_warning(void *owner, const char *text)
{
    fprintf(((worker *)owner)->session->console.err, "note: %s\n", text);
}

static void keep_figure(shared_state *shared, figure *made)
{
    const figure *last =
        shared->figure_count ? shared->figures[(shared->figure_count - 1) % MAX_FIGURES] : NULL;
    if (last && is_same_figure(last, made)) { /* as `plot s` is, right after `s = sweep x` */
        free(made);
        return;
    }
    figure **place = &shared->figures[shared->figure_count++ % MAX_FIGURES];
    free(*place);
    *place = made;
}

static void on_end(void *owner, call *ended)
{
    worker *own = owner;
    const session *in = own->session;
    const outcome *made = &ended->made;
    own->has_failed = ended->job.status != KL_OK;
    bool is_timing = made->value && kl_is_result(made->value, KL_TIMING_RESULT) &&
                     made->figure; /* which has its own pane */
    figure *drawn = own->has_failed || is_timing || !made->figure ? NULL : malloc(sizeof *drawn);
    if (drawn) memcpy(drawn, made->figure, sizeof *drawn);
    else if (!own->has_failed && !is_timing)
        drawn = figure_or_none(own->session, made->value, NULL, MAX_DRAWN_ELEMENTS);
    if (!drawn && !own->has_failed) drawn = first_page(ended);
    const timed_command *last = in->timing_count ? &in->timings[in->timing_count - 1] : NULL;
    bool is_timed = !own->has_failed && ended->command->flags & IS_TIMED;
    bool pauses = in->echoes && drawn && made->figure;

    shared_state *shared = locked(own);
    free(shared->partial);
    shared->partial = NULL;
    shared->running = (kl_small_string){""};
    shared->text_from = drawn || is_timing || own->has_failed ? -1 : shared->transcript.count;
    if (drawn) keep_figure(shared, drawn);
    shared->has_timing = is_timed || last;
    if (is_timed) figure_of_timeline(ended->word, &ended->job.timeline, &shared->timing);
    else if (last) figure_of_timeline(last->command, &last->timeline, &shared->timing);
    eventfd_write(shared->wakes_screen, 1);

    /* The tour leaves time to look at each plot, unless someone has begun to type commands. */
    struct timespec until = from_now(DEMO_PAUSE_MS);
    while (pauses && !shared->first && !atomic_load(in->cancel) &&
           pthread_cond_timedwait(&shared->wakes_worker, &shared->lock, &until) == 0)
        continue;
    pthread_mutex_unlock(&shared->lock);
}

static void on_commit(void *owner)
{
    post_workspace(owner);
}

/* Serves the table view until there are commands, which the caller frees. Returns NULL when it is time to
 * stop. */
static queued_text *next_text(worker *own)
{
    shared_state *shared = locked(own);
    shared->busy = shared->first != NULL;
    eventfd_write(shared->wakes_screen, 1);
    while (!shared->first && !shared->closing) {
        if (!shared->page.is_open) {
            pthread_cond_wait(&shared->wakes_worker, &shared->lock);
            continue;
        }
        pthread_mutex_unlock(&shared->lock);
        serve_page(own->session, shared, true);
        pthread_mutex_lock(&shared->lock);
    }
    queued_text *next = shared->closing ? NULL : shared->first;
    if (next) {
        shared->first = next->next;
        shared->waiting_count--;
        atomic_store(own->session->cancel, false);
    }
    pthread_mutex_unlock(&shared->lock);
    return next;
}

static void *work(void *started)
{
    worker *own = started;
    session *in = own->session;
    const kl_device_choice *choice = &in->context.settings.device;
    post_workspace(own);
    kl_context_warm(&in->context);
    run_startup(in, own->startup);
    if (choice->kind != KL_DEVICE_CPU) kl_context_gpu(&in->context, choice->ordinal);
    post_workspace(own);

    for (queued_text *next; !in->quitting && (next = next_text(own)); free(next))
        run_text(in, next->text, (script_place){0});
    locked(own)->finished = true;
    post(&own->shared);
    return NULL;
}

static void clear_queue(shared_state *shared)
{
    for (queued_text *next; (next = shared->first); free(next)) shared->first = next->next;
    shared->waiting_count = 0;
}

static void free_worker(worker *own)
{
    shared_state *shared = &own->shared;
    console *to = &own->session->console;
    if (to->out) fclose(to->out);
    if (to->err) fclose(to->err);
    *to = own->before;
    own->session->listener = (listener){0};
    clear_queue(shared);
    for (int i = 0; i < MAX_FIGURES; i++) free(shared->figures[i]);
    inventory_free(&shared->values);
    transcript_free(&shared->transcript);
    close(shared->wakes_screen);
    free(own);
}

worker *worker_start(session *owned, const arguments *startup, int width)
{
    worker *own = calloc(1, sizeof *own);
    if (!own) return NULL;
    own->session = owned;
    own->startup = startup;
    own->before = owned->console;
    own->step = getenv("KLOUPE_STEP") ? open(getenv("KLOUPE_STEP"), O_RDONLY | O_CLOEXEC) : -1;
    shared_state *shared = &own->shared;
    pthread_mutex_init(&shared->lock, NULL);
    pthread_cond_init(&shared->wakes_worker, NULL);
    shared->wakes_screen = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    shared->width = width;
    shared->busy = true;
    shared->text_from = shared->page.figure = -1;

    owned->console = (console){open_stream(own, write_result), open_stream(own, write_message), width,
                               .look = {own->before.look.ascii, false}};
    owned->listener = (listener){
        {own, on_progress, wants_partial, on_partial, on_warning}, on_begin, on_end, on_commit, true};
    if (shared->wakes_screen >= 0 && owned->console.out && owned->console.err &&
        pthread_create(&own->thread, NULL, work, own) == 0)
        return own;
    free_worker(own);
    return NULL;
}

void worker_enqueue(worker *to, const char *commands)
{
    queued_text *added = malloc(sizeof *added + strlen(commands) + 1);
    if (!added) return;
    added->next = NULL;
    memcpy(added->text, commands, strlen(commands) + 1);
    shared_state *shared = locked(to);
    *(shared->first ? &shared->last->next : &shared->first) = added;
    shared->last = added;
    shared->waiting_count++;
    shared->busy = true;
    atomic_store(&shared->interrupts_paging, true);
    pthread_cond_signal(&shared->wakes_worker);
    pthread_mutex_unlock(&shared->lock);
}

bool worker_cancel(worker *of)
{
    shared_state *shared = locked(of);
    bool was_busy = shared->busy;
    clear_queue(shared);
    if (was_busy) atomic_store(of->session->cancel, true);
    pthread_cond_signal(&shared->wakes_worker);
    pthread_mutex_unlock(&shared->lock);
    return was_busy;
}

bool worker_stop(worker *stopped)
{
    locked(stopped)->closing = true;
    atomic_store(&stopped->shared.interrupts_paging, true);
    pthread_mutex_unlock(&stopped->shared.lock);
    worker_cancel(stopped);
    struct timespec until = from_now(STOP_TIMEOUT_MS);
    if (pthread_timedjoin_np(stopped->thread, NULL, &until) != 0) return false;
    free_worker(stopped);
    return true;
}
