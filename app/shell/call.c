#include "app/shell/call.h"

#include <assert.h>
#include <stdlib.h>

#include "app/shell/field_options.h"
#include "app/shell/mistakes.h"
#include "engine/core/collectives.h"

void call_open(call *opened, session *in, script_place from)
{
    *opened = (call){.session = in, .place = from, .word = ""};
    kl_job_begin(&opened->job, &in->context);
    opened->job.cancel = in->cancel;
    opened->job.needs_gpu = in->prefers_gpu;
    opened->arena.job = &opened->job;
}

static void drop_outcome(call *ended)
{
    kl_release(ended->made.value);
    kl_release(ended->made.report);
    kl_release(ended->made.shown);
    free(ended->made.figure);
    free(ended->made.text);
    ended->made = (outcome){0};
}

void call_close(call *closed)
{
    drop_outcome(closed);
    kl_release(closed->held);
    kl_arena_free(&closed->arena);
    kl_job_free(&closed->job);
    closed->session->context.ranks.has_failed = false;
}

static int index_of(const command *of, const option *form)
{
    int index = 0;
    while (option_at(of, index) != form) index++;
    return index;
}

static void take_word(call *to, const word *next)
{
    const char *sign = option_sign(next);
    int length = sign ? (int)(sign - next->text) : 0;
    const bool is_quoted_name = to->command->flags & TAKES_PAIRS && next->origin[0] == QUOTED;
    const option *form = sign && !is_quoted_name ? find_option(to->command, next->text, length) : NULL;
    bool is_free = to->command->flags & TAKES_ANY_WORDS;
    bool options_ended =
        is_free && to->argument_count > 0 && !option_sign(to->arguments[to->argument_count - 1]);
    if (!sign || options_ended || (!form && to->command->flags & (TAKES_ANY_WORDS | TAKES_PAIRS))) {
        to->arguments[to->argument_count++] = next;
    } else if (!form) {
        refuse_option(to, next->text, length);
    } else {
        option_value *value = &to->options[index_of(to->command, form)];
        if (value->given && form->type != OPTION_CONDITION)
            kl_fail(&to->job, KL_INVALID, "%s= is given twice. Keep one", form->name);
        const word text = {next->text + length + 1, next->origin + length + 1};
        parse_option(&to->arena, form, with_numbers_of_fields(to, form, text), value);
        value->given = true;
        if (form->type == OPTION_CONDITION) to->conditions[to->condition_count++] = text;
    }
}

kl_status call_bind(call *to, const word *words, int count)
{
    int used;
    const char *second = count > 1 ? words[1].text : NULL;
    to->word = words[0].text;
    to->command = find_command(words[0].text, second, &used);
    if (!to->command) return refuse_command(to, words[0].text, second);

    const option *form;
    for (int i = 0; (form = option_at(to->command, i)); i++) {
        assert(i < MAX_OPTIONS);
        if (form->default_text)
            parse_option(&to->arena, form, (word){(char *)form->default_text, NULL}, &to->options[i]);
    }
    to->conditions = kl_arena_alloc(&to->arena, count, sizeof *to->conditions);
    to->arguments = kl_arena_alloc(&to->arena, count, sizeof(const word *));
    for (int i = used; i < count && to->job.status == KL_OK; i++) take_word(to, &words[i]);
    check_arguments(to);
    return to->job.status;
}

kl_status call_run(call *bound)
{
    kl_job *job = &bound->job;
    unsigned flags = bound->command ? bound->command->flags : 0;
    job->shares_rows = flags & SHARES_ROWS;
    if (job->context->ranks.size > 1 && flags & MAKES_VALUE && !job->shares_rows)
        kl_note(job, "%s is not distributed: each rank runs all of it, and holds all of its result",
                bound->command->name);
    if (kl_check(job) == KL_OK && (kl_is_root(job->context) || !(flags & ROOT_ONLY))) {
        if (flags & COMPUTES && option_of(bound, "device")->given)
            job->choice = option_of(bound, "device")->device;
        if (flags & COMPUTES && option_of(bound, "threads")->given)
            job->threads = (int)integer_option(bound, "threads");
        kl_range_push(bound->command->name);
        bound->command->run(bound);
        if (job->status == KL_DEVICE_ERROR && !(flags & RUNS_COMMAND) && kl_retry_on_cpu(job)) {
            drop_outcome(bound);
            bound->command->run(bound);
        }
        kl_range_pop();
    }
    kl_share_failure(job);
    job->shares_rows = false; /* only rank 0 prints, so printing must use no collectives */
    return kl_job_end(job);
}

const option_value *option_of(const call *in, const char *name)
{
    const option *form = find_option(in->command, name, (int)strlen(name));
    assert(form);
    return &in->options[index_of(in->command, form)];
}

const char *path_argument(call *in, int index)
{
    return expand_path(&in->arena, *in->arguments[index]);
}

const char *input_argument(call *in, int index)
{
    const char *path = path_argument(in, index);
    check_spelling_of_path(in, path);
    return path;
}

char *copied(call *in, const char *text, size_t length)
{
    char *copy = kl_arena_alloc(&in->arena, (int64_t)length + 1, 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

kl_value *hold(call *in, kl_value *value)
{
    if (value && !in->held) in->held = kl_container(&in->job, KL_LIST);
    kl_add_field(&in->job, in->held, "", value, 0);
    return in->job.status == KL_OK ? value : NULL;
}
