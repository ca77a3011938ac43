/* kl_run: one statement through the shell's own path, with its outcome as a value. */
#include "app/api/binding.h"
#include "app/api/capture.h"
#include "app/api/session.h"

static void on_progress(void *owner, const kl_job *job)
{
    kl_session *in = owner;
    if (!in->callbacks.progress || kl_now_ms() - in->progress_ms < in->callbacks.progress_interval_ms) return;
    in->callbacks.progress(in->callbacks.owner, job->progress);
    in->progress_ms = kl_now_ms();
}

static bool wants_partial(void *owner)
{
    const kl_session *in = owner;
    return in->callbacks.partial && kl_now_ms() - in->partial_ms >= in->callbacks.partial_interval_ms;
}

static void on_partial(void *owner, kl_value *result)
{
    kl_session *in = owner;
    if (in->callbacks.partial) in->callbacks.partial(in->callbacks.owner, result);
    in->partial_ms = kl_now_ms();
}

static void on_warning(void *owner, const char *text)
{
    const kl_callbacks *to = &((kl_session *)owner)->callbacks;
    if (to->warning) to->warning(to->owner, text);
}

/* Keeps the notes of every command that ends, and the first failure within a sourced script. */
static void on_end(void *owner, call *ended)
{
    kl_job *record = &((kl_session *)owner)->last_run;
    for (int i = 0; i < ended->job.note_count; i++) kl_note(record, "%s", ended->job.notes[i]);
    if (ended->job.status != KL_OK && ended->place.file)
        kl_fail(record, ended->job.status, "%s:%d: %s", ended->place.file, ended->place.line,
                ended->job.message);
}

/* Reads `text`, which must be one statement. Returns why it could not, or NULL. */
static const char *read_statement(lexer *from, statement *typed)
{
    lex_outcome lexed = next_statement(from, typed);
    if (lexed == LEX_FAULT) return from->fault;
    if (lexed != LEXED)
        return lexed == LEXED_ALL ? "there is no command" : "the command ends within quotes or after a \\";
    statement second;
    lexed = next_statement(from, &second);
    statement_free(&second);
    return lexed == LEXED_ALL ? NULL : "kl_run takes one command. To run a script, use source";
}

/* A result with the text of a command that makes no value: its prose, or its plot in characters and in SVG.
 */
static kl_value *printed_result(call *ended)
{
    kl_job *job = &ended->job;
    const outcome *made = &ended->made;
    kl_value *result = kl_result(job, KL_PLAIN_RESULT);
    if (made->text) kl_add_field(job, result, "text", kl_string(job, made->text), 0);
    if (!made->figure) return result;
    capture drawn;
    if (open_capture(job, &drawn)) print_figure(drawn.file, made->figure, USUAL_WIDTH, (look){0});
    close_capture(job, &drawn, result, "text");
    if (open_capture(job, &drawn)) write_svg(drawn.file, made->figure);
    close_capture(job, &drawn, result, "svg");
    return result;
}

/* Runs the statement, and returns its value. What a sourced script prints becomes the field `text`. */
static kl_value *execute(kl_session *in, call *running, const statement *bound, const char *fault)
{
    kl_job *job = &running->job;
    const outcome *made = &running->made;
    capture printed, complaints;
    in->shell.console.out = open_capture(job, &printed);
    in->shell.console.err = open_capture(job, &complaints);
    in->shell.listener =
        (listener){{in, on_progress, wants_partial, on_partial, on_warning}, .ended = on_end};
    in->shell.quitting = false;
    in->partial_ms = in->progress_ms = kl_now_ms();
    if (call_execute(running, bound, fault) == KL_OK && made->inner != EXIT_DONE)
        kl_fail(job, in->last_run.status == KL_OK ? KL_INVALID : in->last_run.status, "%s",
                in->last_run.message);
    in->last_run.timeline = job->timeline;
    in->last_run.timeline.spans = NULL;
    if (job->status == KL_OK) keep_timing(running);
    if (job->status == KL_OK && made->value) in->reported = kl_retain(made->report);

    kl_value *own = made->value   ? made->value
                    : made->shown ? made->shown
                                  : made->report,
             *result = own ? kl_retain(own) : printed_result(running);
    if (result && !result->timeline && (result->timeline = kl_allocate(job, 1, sizeof *result->timeline)))
        *result->timeline = in->last_run.timeline;
    close_capture(job, &printed, own ? NULL : result, "text");
    close_capture(job, &complaints, NULL, NULL);
    call_commit(running);
    return result;
}

static void forget_last_run(kl_session *in)
{
    kl_job_free(&in->last_run);
    kl_job_begin(&in->last_run, &in->shell.context);
    kl_release(in->reported);
    in->reported = NULL;
    atomic_store(&in->cancel, false);
}

/* Runs a command for a call that has begun, which may have failed already. */
static kl_value *run_command(api_call *running, const char *text, const kl_argument *arguments,
                             const kl_option *options)
{
    kl_job *job = &running->call.job;
    kl_session *in = (kl_session *)job->context;
    if (in->is_running) {
        kl_fail(job, KL_INVALID, "a callback cannot run a command in the session that called it");
        return NULL;
    }
    forget_last_run(in);
    in->is_running = true;
    job->cancel = &in->cancel;
    lexer from = {.at = text ? text : "", .line = 1};
    statement typed;
    const char *fault = read_statement(&from, &typed);
    statement bound = fault ? typed : bind_statement(&running->call, &typed, arguments, options);
    kl_value *result = execute(in, &running->call, &bound, fault);
    statement_free(&typed);
    kl_workspace_free(&in->shell.arguments);
    in->is_running = false;
    return result;
}

kl_status kl_run(kl_session *api_session, const char *command_text, const kl_argument *arguments,
                 const kl_option *options, kl_value **out)
{
    if (!api_session) return KL_INVALID;
    api_call running;
    begin_api_call(&running, api_session, true);
    kl_value *result = run_command(&running, command_text, arguments, options);
    if (out) return end_api_call_with(&running, result, out);
    kl_release(result);
    return end_api_call(&running);
}

/* Runs a command on `first`, and on `second` too if `second_role` names it. */
static kl_status run_on_values(const char *name, kl_value *first, kl_value *second, const char *second_role,
                               const kl_option *options, kl_value **out)
{
    if (!first) return KL_INVALID;
    api_call running;
    kl_job *job = begin_api_call(&running, kl_session_of(first), true);
    if (second_role) is_own_value(job, second, second_role);
    const kl_argument arguments[] = {{.value = first}, {.value = second}, {0}};
    return end_api_call_with(&running, run_command(&running, name, arguments, options), out);
}

kl_status kl_run_sweep(kl_value *points, const kl_option *options, kl_value **out)
{
    return run_on_values("sweep", points, NULL, NULL, options, out);
}

kl_status kl_run_kmeans(kl_value *points, const kl_option *options, kl_value **out)
{
    return run_on_values("kmeans", points, NULL, NULL, options, out);
}

kl_status kl_run_silhouette(kl_value *points, kl_value *labels, const kl_option *options, kl_value **out)
{
    return run_on_values("silhouette", points, labels, "labels", options, out);
}

kl_status kl_run_count(kl_value *values, const kl_option *options, kl_value **out)
{
    return run_on_values("count", values, NULL, NULL, options, out);
}

/* A 1x1 matrix serves as a number, like one that is typed in a command. */
kl_status kl_run_add(kl_value *a, kl_value *b, const kl_option *options, kl_value **out)
{
    if (!a || !b || b->kind != KL_ARRAY || b->lazy || kl_elements(b) != 1)
        return run_on_values("add", a, b, "b", options, out);
    kl_value *number = NULL;
    kl_status status =
        kl_value_new(kl_session_of(b), (kl_type)b->dtype, 1, 1, KL_ROW_MAJOR, b->data, &number);
    if (status != KL_OK) return status;
    number->ndim = 0;
    status = run_on_values("add", a, number, "b", options, out);
    kl_value_free(number);
    return status;
}
