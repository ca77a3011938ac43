#include "app/shell/command.h"

#include <limits.h>
#include <stdio.h>

#include "app/render/text.h"
#include "engine/core/context.h"

static const option device_options[] = {
    {"device", OPTION_DEVICE, .help = "Where to run, if not where the device setting says."},
    {"threads", OPTION_INTEGER, .help = "CPU threads, if not as many as the threads setting says.", .min = 1,
     .max = KL_MAX_THREADS},
    {0}};

const command *command_at(int index)
{
    for (const command_group *group = command_groups; group->title; group++)
        for (const command *entry = group->commands; entry->name; entry++)
            if (index-- == 0) return entry;
    return NULL;
}

const option *option_at(const command *of, int index)
{
    for (int group = 0; group <= MAX_OPTION_GROUPS; group++) {
        const option *entry = group < MAX_OPTION_GROUPS ? of->options[group]
                              : of->flags & COMPUTES    ? device_options
                                                        : NULL;
        for (; entry && entry->name; entry++)
            if (index-- == 0) return entry;
    }
    return NULL;
}

const command *find_command(const char *first, const char *second, int *words)
{
    const command *entry;
    for (int i = 0; (entry = command_at(i)); i++) {
        size_t length = strcspn(entry->name, " ");
        *words = entry->name[length] ? 2 : 1;
        if (strlen(first) != length || strncmp(entry->name, first, length) != 0) continue;
        if (*words == 1 || (second && strcmp(entry->name + length + 1, second) == 0)) break;
    }
    return entry;
}

const option *find_option(const command *of, const char *name, int length)
{
    const option *entry;
    for (int i = 0; (entry = option_at(of, i)); i++)
        if (strncmp(entry->name, name, (size_t)length) == 0 && !entry->name[length]) break;
    return entry;
}

void consider_command(kl_suggestion *best, const command *candidate, const char *name)
{
    kl_consider(best, name);
    if (candidate->synonyms &&
        strstr(formatted(" %s ", candidate->synonyms).text, formatted(" %s ", best->misspelt).text))
        kl_suggest(best, name);
}

kl_small_string synopsis_of(const command *of)
{
    return formatted("%s%s%s", of->name, of->arguments[0] ? " " : "", of->arguments);
}

argument_form argument_at(const command *of, int index)
{
    argument_form form = {0};
    for (const char *at = of->arguments; *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        bool optional = *at == '[', repeats = memmem(at, length, "...", 3) != NULL;
        if (form.max == index || (repeats && form.max < index))
            snprintf(form.name, sizeof form.name, "%.*s", (int)strcspn(at + optional, " .]"), at + optional);
        form.min += !optional;
        form.max = repeats || form.max == INT_MAX ? INT_MAX : form.max + 1;
        at += length;
    }
    return form;
}
