#include "app/shell/session.h"

#include <stdlib.h>

#include "app/shell/call.h"
#include "engine/core/collectives.h"

enum { MAX_TIMINGS = 10000, MAX_KEPT_SPANS = 1 << 18, FEW = 256 };

const char *const format_names[] = {"table", "csv", "json", NULL};

void session_open(session *opened, atomic_bool *cancel)
{
    *opened = (session){.console = {stdout, stderr, .width = USUAL_WIDTH}, .cancel = cancel};
    kl_context_open(&opened->context);
}

void session_close(session *closed)
{
    for (int i = 0; i < closed->timing_count; i++) kl_timeline_free(&closed->timings[i].timeline);
    for (int i = 0; i < closed->history_count; i++) free(closed->history[i]);
    free(closed->timings);
    free(closed->history);
    journal_free(&closed->journal);
    kl_workspace_free(&closed->workspace);
    kl_context_close(&closed->context);
}

/* A long session drops its oldest timings past MAX_TIMINGS, and its oldest spans past MAX_KEPT_SPANS.
 * Counting those takes a walk over all the timings, so a command with few spans does it only now and then. */
void keep_timing(call *ended)
{
    session *in = ended->session;
    if (!(ended->command->flags & IS_TIMED)) return;
    if (in->timing_count == MAX_TIMINGS) {
        for (int i = 0; i < MAX_TIMINGS / 2; i++) kl_timeline_free(&in->timings[i].timeline);
        in->timing_count -= MAX_TIMINGS / 2;
        memmove(in->timings, in->timings + MAX_TIMINGS / 2, (size_t)in->timing_count * sizeof *in->timings);
    }
    timed_command *grown = realloc(in->timings, ((size_t)in->timing_count + 1) * sizeof *grown);
    if (!grown) return;
    in->timings = grown;
    timed_command *kept = &in->timings[in->timing_count++];
    snprintf(kept->command, sizeof kept->command, "%s", ended->word);
    kept->timeline = ended->job.timeline;
    ended->job.timeline.spans = NULL;
    if (kept->timeline.span_count < FEW && in->timing_count % FEW != 0) return;
    for (int i = in->timing_count - 1, spans = 0; i >= 0; i--)
        if ((spans += in->timings[i].timeline.span_count) > MAX_KEPT_SPANS)
            kl_timeline_free(&in->timings[i].timeline);
}

/* Returns the statement as text, which the caller frees, or NULL if there is no memory. */
static char *spelled(const statement *given)
{
    char *text = NULL;
    size_t length;
    FILE *memory = open_memstream(&text, &length);
    if (memory) write_statement(memory, given);
    if (memory && fclose(memory) == 0) return text;
    free(text);
    return NULL;
}

/* Whether the call wrote a file that it would refuse to overwrite if it were run again. */
static bool made_new_file(const call *ended)
{
    return takes_option(ended, "overwrite") && !option_of(ended, "overwrite")->given &&
           (!takes_option(ended, "out") || option_of(ended, "out")->given) &&
           !(takes_option(ended, "append") && integer_option(ended, "append"));
}

/* Returns the statement as text for the history, with overwrite=yes added if a rerun would need it. For a
 * RUNS_COMMAND command that goes before the first argument, since later words may be the inner command's. */
static char *replayable(call *ended, const statement *given)
{
    if (!made_new_file(ended)) return spelled(given);
    word *words = kl_arena_alloc(&ended->arena, given->count + 1, sizeof *words);
    if (!words) return NULL;
    char text[] = "overwrite=yes", origin[sizeof text];
    memset(origin, TYPED, sizeof origin);
    const char *before = ended->command->flags & RUNS_COMMAND ? ended->arguments[0]->text : NULL;
    int place = 0;
    while (place < given->count && given->words[place].text != before) place++;
    for (int i = 0; i < given->count; i++) words[i + (i >= place)] = given->words[i];
    words[place] = (word){text, origin};
    return spelled(&(statement){words, .count = given->count + 1});
}

static void keep_history(call *ended, const statement *given)
{
    session *in = ended->session;
    char **grown = realloc(in->history, ((size_t)in->history_count + 1) * sizeof *grown);
    if (!grown) return;
    in->history = grown;
    in->history[in->history_count] = replayable(ended, given);
    in->history_count += in->history[in->history_count] != NULL;
}

static void record_origin(call *ended, const statement *given)
{
    kl_job *job = &ended->job;
    kl_value *value = ended->made.value, *origin = kl_result(job, KL_PLAIN_RESULT);
    char *text = spelled(given);
    kl_add_field(job, origin, "command", kl_string(job, text ? text : ended->word), 0);
    if (takes_option(ended, "seed"))
        kl_add_field(job, origin, "seed", kl_integer(job, integer_option(ended, "seed")), 0);
    kl_add_field(job, origin, "version", kl_string(job, KL_VERSION), 0);
    free(text);
    if (value->origin) kl_release(origin);
    else kl_deliver(job, origin, &value->origin);
}

/* Strips a leading `NAME =`, however it is spaced, and returns the remaining words. */
static word *take_name(call *in, const statement *given, int *count)
{
    word *words = kl_arena_alloc(&in->arena, given->count + 1, sizeof *words);
    *count = words ? given->count : 0;
    if (*count == 0) return words;
    memcpy(words, given->words, (size_t)*count * sizeof *words);
    size_t length = strcspn(words[0].text, "=");
    word *signed_word = words[0].text[length]                   ? words
                        : *count > 1 && words[1].text[0] == '=' ? words + 1
                                                                : NULL;
    size_t sign = signed_word == words ? length : 0;
    if (!signed_word || signed_word->origin[sign] != TYPED) return words;

    char *name = copied(in, words[0].text, length);
    if (!name) return words;
    if (check_name(&in->job, name) == KL_OK) in->name = name;
    *signed_word = (word){signed_word->text + sign + 1, signed_word->origin + sign + 1};
    word *rest = signed_word + !signed_word->text[0];
    *count -= (int)(rest - words);
    if (*count == 0)
        kl_fail(&in->job, KL_INVALID, "a command must follow \"%s =\", as in: x = load data.csv", name);
    return rest;
}

const command *command_of_statement(call *in, const statement *given, int *end)
{
    int count, used = 0;
    const word *words = take_name(in, given, &count);
    const command *found =
        count > 0 ? find_command(words[0].text, count > 1 ? words[1].text : NULL, &used) : NULL;
    *end = given->count - count + used;
    return found;
}

static void prepare(call *running, const statement *given, const char *fault)
{
    int count;
    const word *words = take_name(running, given, &count);
    if (count > 0) running->word = words[0].text;
    if (fault) kl_fail(&running->job, KL_INVALID, "%s", fault);
    if (count == 0) return;

    /* Work out the value's name even if binding fails, so that spoil_name can mark it. */
    bool is_named = running->name != NULL;
    call_bind(running, words, count);
    const command *found = running->command;
    if (!is_named && running->names_its_value && found && found->flags & MAKES_VALUE)
        running->name = found->name_for ? found->name_for(running) : "ans";
    if (found && found->flags & IS_TIMED && running->job.choice.kind == KL_DEVICE_GPU &&
        !(found->flags & COMPUTES) && !kl_gpu_possible())
        kl_choose_device(&running->job, 0); /* fails now, before a script has done half its work */
    if (is_named && found && !(found->flags & (MAKES_VALUE | MAY_BE_NAMED))) {
        kl_fail(&running->job, KL_INVALID, "%s makes no value, so it cannot be given the name %s",
                found->name, running->name);
        running->name = NULL;
    }
}

/* Marks a failed call's name as spoiled, so that commands that use it fail too. Only scripts under
 * --keep-going need this: there, later commands run with no one to see the failure. */
static void spoil_name(const call *failed)
{
    session *in = failed->session;
    if (!failed->name || !in->keep_going || !failed->place.file || failed->job.status == KL_CANCELLED) return;
    kl_job job;
    kl_job_begin(&job, &in->context);
    kl_bind(&job, &in->workspace, failed->name, NULL);
    kl_job_free(&job);
}

static uint64_t fingerprint_of(const statement *given)
{
    uint64_t print = 0;
    for (int i = 0; i < given->count; i++, print++)
        for (const char *at = given->words[i].text; *at; at++) print = kl_mix(print ^ (unsigned char)*at);
    return print;
}

kl_status call_execute(call *opened, const statement *given, const char *fault)
{
    const listener *watching = &opened->session->listener;
    opened->job.observer = watching->observer;
    if (watching->began) watching->began(watching->observer.owner, given);
    prepare(opened, given, fault);
    kl_check_same_on_all_ranks(&opened->job, fingerprint_of(given), "this command");
    if (call_run(opened) == KL_OK && opened->made.value) record_origin(opened, given);
    if (opened->job.status == KL_OK && !(opened->command->flags & NOT_REPLAYED) &&
        kl_is_root(opened->job.context) && !opened->session->journal.is_off)
        add_to_journal(&opened->session->journal, opened, spelled(given));
    if (watching->ended) watching->ended(watching->observer.owner, opened);
    opened->job.observer = (kl_observer){0};
    return opened->job.status;
}

kl_status call_commit(call *ended)
{
    if (ended->job.status == KL_OK && ended->name && ended->made.value)
        kl_bind(&ended->job, &ended->session->workspace, ended->name, ended->made.value);
    if (ended->job.status != KL_OK) spoil_name(ended);
    const listener *watching = &ended->session->listener;
    if (watching->committed) watching->committed(watching->observer.owner);
    return ended->job.status;
}

exit_status run_statement(session *in, const statement *given, script_place from, const char *fault)
{
    call running;
    call_open(&running, in, from);
    running.names_its_value = true;
    if (call_execute(&running, given, fault) == KL_OK && running.made.inner == EXIT_DONE) {
        if (kl_is_root(&in->context)) print_outcome(&running);
        keep_timing(&running);
        if (!(running.command->flags & NOT_REPLAYED)) keep_history(&running, given);
    }
    kl_share_failure(&running.job);
    if (call_commit(&running) != KL_OK) print_failure(&running);
    exit_status status = running.job.status == KL_OK          ? running.made.inner
                         : running.job.status == KL_CANCELLED ? EXIT_INTERRUPTED
                                                              : EXIT_FAILED;
    call_close(&running);
    return status;
}
