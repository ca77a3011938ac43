#include "engine/data/steps.h"

#include <stdarg.h>
#include <stdio.h>

static const char *const step_names[KL_STEP_KINDS] = {
    "select", "column", "derive", "calc", "encode", "terms", "scale", "pca", "cosine", "unknown", "other"};

kl_value *kl_new_step(kl_job *job, kl_step_kind kind, const kl_value *matrix)
{
    kl_value *step = kl_result(job, KL_PLAIN_RESULT);
    kl_add_field(job, step, "step", kl_string(job, step_names[kind]), 0);
    if (step && matrix) {
        step->column_names = matrix->ndim == 2 ? kl_texts_retain(matrix->column_names) : NULL;
        kl_add_field(job, step, "width", kl_integer(job, kl_columns(matrix)), 0);
    }
    return kl_delivered(job, step);
}

kl_value *kl_with_obstacle(kl_job *job, kl_value *step, const char *format, ...)
{
    if (!step || kl_get(step, "obstacle")) return step;
    char reason[KL_MESSAGE_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    kl_add_field(job, step, "obstacle", kl_string(job, reason), 0);
    return step;
}

kl_value *kl_remember(kl_job *job, kl_value *made, const kl_value *source, kl_value *step)
{
    if (!made || job->status != KL_OK) {
        kl_release(step);
        return made;
    }
    kl_value *steps = step ? kl_container(job, KL_LIST) : source ? kl_retain(source->steps) : NULL;
    const int count = step && source ? kl_step_count(source) : 0;
    if (count >= KL_MAX_STEPS)
        kl_add_field(job, steps, "",
                     kl_with_obstacle(job, kl_new_step(job, KL_OTHER_STEP, NULL),
                                      "there were more than %d steps, and the first are not kept",
                                      KL_MAX_STEPS),
                     0);
    for (int i = 0; count < KL_MAX_STEPS && i < count; i++)
        kl_add_field(job, steps, "", kl_retain(kl_step_at(source, i)), 0);
    kl_add_field(job, steps, "", step, 0);
    if (job->status == KL_OK) {
        kl_value *old = made->steps;
        made->steps = steps;
        steps = old;
    }
    kl_release(steps);
    return made;
}

kl_value *kl_remember_unrepeatable(kl_job *job, kl_value *made, const kl_value *source, const char *command)
{
    if (!made) return NULL;
    return kl_remember(job, made, source,
                       kl_with_obstacle(job, kl_new_step(job, KL_OTHER_STEP, NULL),
                                        "%s is not among the commands that are remembered: select, derive, "
                                        "calc, encode, terms, scale and pca",
                                        command));
}

const char *kl_name_of_step(const kl_value *step)
{
    return kl_text_at(kl_get(step, "step"), 0);
}

kl_step_kind kl_kind_of_step(const kl_value *step)
{
    kl_step_kind kind = 0;
    while (kind < KL_OTHER_STEP && strcmp(step_names[kind], kl_name_of_step(step)) != 0) kind++;
    return kind;
}

const kl_value *kl_last_step(const kl_value *value, kl_step_kind kind)
{
    for (int i = kl_step_count(value); i-- > 0;)
        if (kl_kind_of_step(kl_step_at(value, i)) == kind) return kl_step_at(value, i);
    return NULL;
}

kl_texts *kl_one_name(kl_job *job, const char *name)
{
    kl_texts *names = kl_texts_new(job);
    kl_texts_add_indexed(job, names, name);
    return names;
}
