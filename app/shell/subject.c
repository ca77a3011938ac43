#include "app/shell/subject.h"

#include "app/render/text.h"

kl_small_string subject_of_words(const word *words, int count, const char *separator)
{
    kl_small_string subject = {""}, by = {""};
    for (const word *next = words; next < words + count; next++) {
        if (!option_sign(next))
            subject = formatted("%s%s%s", subject.text, subject.text[0] ? separator : "", next->text);
        else if (strncmp(next->text, "by=", 3) == 0) by = formatted(" by %s", next->text + 3);
    }
    return formatted("%s%s", subject.text, by.text);
}

static kl_small_string subject_of_command(session *in, const char *text)
{
    statement read;
    call own;
    int name_end;
    call_open(&own, in, (script_place){0});
    next_statement(&(lexer){.at = text}, &read);
    const command *found = command_of_statement(&own, &read, &name_end);
    kl_small_string subject = {""};
    if (found && found->flags & MAKES_VALUE)
        subject = subject_of_words(read.words + name_end, read.count - name_end,
                                   found->flags & RUNS_COMMAND ? " " : ", ");
    statement_free(&read);
    call_close(&own);
    return subject;
}

kl_small_string subject_of_result(session *in, const kl_value *result)
{
    const kl_value *made_by = result->origin ? kl_get(result->origin, "command") : NULL;
    const char *text =
        made_by && kl_is_scalar(made_by) && kl_is_text(made_by) ? kl_text_at(made_by, 0) : NULL;
    return subject_of_command(in, text ? text : "");
}

figure *figure_or_none(session *in, kl_value *result, const char *made_by, int64_t max_elements)
{
    if (!result || !has_figure(result, max_elements)) return NULL;
    kl_small_string subject = made_by ? subject_of_command(in, made_by) : subject_of_result(in, result);
    kl_job job;
    kl_job_begin(&job, &in->context);
    figure *made = figure_of(&job, result, (figure_options){.subject = subject.text});
    kl_job_free(&job);
    return made;
}
