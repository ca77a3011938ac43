#include "engine/core/wording.h"

#include <ctype.h>
#include <stdio.h>

static bool is_for_matlab(const kl_job *job)
{
    return job->context->settings.wording == KL_WORDING_MATLAB;
}

int64_t kl_caller_index(const kl_job *job, int64_t index)
{
    return index + is_for_matlab(job);
}

kl_small_string kl_format_place(const kl_job *job, const kl_value *array, int64_t element)
{
    bool by_element = is_for_matlab(job) && kl_is_vector(array);
    kl_small_string place;
    snprintf(place.text, sizeof place.text, by_element ? "element %ld" : "row %ld",
             kl_caller_index(job, by_element ? element : element / kl_columns(array)));
    return place;
}

kl_small_string kl_format_column(const kl_job *job, const kl_value *array, int64_t columns, int64_t column)
{
    const kl_texts *names = array->column_names;
    const char *name = names && names->count == columns ? kl_text(names, column) : "";
    kl_small_string formatted;
    snprintf(formatted.text, sizeof formatted.text, *name ? "%ld (%.100s)" : "%ld%.100s",
             kl_caller_index(job, column), kl_excerpt(name, (int64_t)strlen(name)).text);
    return formatted;
}

kl_small_string kl_format_option(const kl_job *job, const char *name, const char *value)
{
    const char *dots = strstr(value, "..");
    bool is_number = isdigit((unsigned char)value[*value == '-']) || strcmp(value, "N") == 0;
    kl_small_string option;
    char *to = option.text;
    if (!is_for_matlab(job)) snprintf(to, sizeof option.text, "%s=%s", name, value);
    else if (dots)
        snprintf(to, sizeof option.text, "'%s', [%.*s %s]", name, (int)(dots - value), value, dots + 2);
    else
        snprintf(to, sizeof option.text,
                 !*value     ? "'%s'%s"
                 : is_number ? "'%s', %s"
                             : "'%s', '%s'",
                 name, value);
    return option;
}

const char *kl_no_label_name(const kl_job *job)
{
    return is_for_matlab(job) ? "NaN" : "-1";
}
