#include "app/shell/mistakes.h"

#include <dirent.h>
#include <errno.h>
#include <unistd.h>

#include "app/render/text.h"

static bool starts_with_value(const call *in, const char *text)
{
    return kl_look_up(&in->session->workspace, formatted("%.*s", (int)name_length(text), text).text) != NULL;
}

kl_status refuse_command(call *to, const char *first, const char *second)
{
    kl_suggestion nearest = {.misspelt = first}, nearest_kind = {.misspelt = second ? second : ""};
    char kinds[200] = "";
    const command *entry;
    for (int i = 0; (entry = command_at(i)); i++) {
        kl_small_string head = formatted("%.*s", (int)strcspn(entry->name, " "), entry->name);
        consider_command(&nearest, entry, head.text);
        if (strcmp(head.text, first) != 0) continue;
        kl_append_to_list(kinds, sizeof kinds, entry->name + strlen(first) + 1);
        kl_consider(&nearest_kind, entry->name + strlen(first) + 1);
    }
    if (kinds[0])
        return kl_fail(&to->job, KL_INVALID, "%s must be followed by one of: %s.%s", first, kinds,
                       nearest_kind.text);
    if (starts_with_value(to, first) && to->name)
        return kl_fail(&to->job, KL_INVALID,
                       "%s is a value, and a command must follow =. To name a copy: %s = select %s. To "
                       "compute: help add",
                       first, to->name, first);
    if (starts_with_value(to, first))
        return kl_fail(&to->job, KL_INVALID, "%s is a value, not a command. To see it: show %s", first,
                       first);
    return kl_fail(&to->job, KL_INVALID, "there is no command %s.%s To list them: help",
                   kl_excerpt(first, (int64_t)strlen(first)).text, nearest.text);
}

kl_status refuse_option(call *to, const char *text, int length)
{
    kl_small_string name = kl_excerpt(text, length);
    kl_suggestion nearest = {.misspelt = name.text};
    char known[400] = "";
    const option *form;
    for (int i = 0; (form = option_at(to->command, i)); i++) {
        kl_consider(&nearest, form->name);
        kl_append_to_list(known, sizeof known, form->name);
    }
    if (nearest.text[0])
        return kl_fail(&to->job, KL_INVALID, "%s has no option %s.%s", to->command->name, name.text,
                       nearest.text);
    return kl_fail(&to->job, KL_INVALID, "%s has no option %s. It takes: %s", to->command->name, name.text,
                   known[0] ? known : "none");
}

/* Returns the option meant by a word like k or --k=3, typed in place of k=3; or NULL. */
static const option *option_meant(const command *of, const char *text)
{
    text += strspn(text, "-");
    size_t length = name_length(text);
    return !text[length] || text[length] == '=' ? find_option(of, text, (int)length) : NULL;
}

static bool asks_for_help(const word *given)
{
    return given->origin[0] == TYPED &&
           (strcmp(given->text, "--help") == 0 || strcmp(given->text, "-h") == 0);
}

void check_arguments(call *to)
{
    const command *of = to->command;
    argument_form form = argument_at(of, to->argument_count);
    for (int i = 0; i < to->argument_count; i++)
        if (asks_for_help(to->arguments[i]))
            kl_fail(&to->job, KL_INVALID, "%s takes no flags. To read about it: help %s", of->name, of->name);
    if (to->argument_count < form.min)
        kl_fail(&to->job, KL_INVALID, "%s needs %s, as in: %s", of->name, form.name, of->example);
    if (to->argument_count <= form.max) return;

    const char *extra = to->arguments[form.max]->text;
    const option *meant = option_meant(of, extra);
    if (meant)
        kl_fail(&to->job, KL_INVALID, "write that option as %s, with no dashes before it and no spaces",
                option_usage(meant).text);
    else
        kl_fail(&to->job, KL_INVALID,
                "\"%s\" is one word too many for: %s. Write options as name=value, and quote anything with "
                "spaces in it",
                extra, synopsis_of(of).text);
}

void check_spelling_of_path(call *to, const char *path)
{
    if (strcmp(path, "-") == 0 || access(path, F_OK) == 0 || errno != ENOENT) return;
    const char *slash = strrchr(path, '/'),
               *folder = slash ? copied(to, path, (size_t)(slash + 1 - path)) : ".";
    kl_suggestion nearest = {.misspelt = slash ? slash + 1 : path};
    DIR *listing = folder ? opendir(folder) : NULL;
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (entry->d_name[0] != '.' && strcmp(entry->d_name, nearest.misspelt) != 0)
            kl_consider(&nearest, entry->d_name);
    if (listing) closedir(listing);
    if (nearest.text[0])
        kl_fail(&to->job, KL_FILE_ERROR, "cannot open %s: %s.%s", path, strerror(ENOENT), nearest.text);
}

void refuse_value(call *to, const char *text, const char *name)
{
    const kl_workspace *workspace = &to->session->workspace;
    if (strpbrk(text, "./") && access(text, F_OK) == 0)
        kl_fail(&to->job, KL_INVALID, "%s is a file, not a value. Load it first: x = load %s", text, text);
    int length = (int)name_length(text);
    if (text[length] && strchr("[(", text[length]) && starts_with_value(to, text))
        kl_fail(&to->job, KL_INVALID,
                "%s has brackets, which do not index. A column is %.*s.NAME, and for more: select %.*s "
                "rows=0..9 columns=0,1",
                text, length, text, length, text);

    kl_suggestion nearest = {.misspelt = name};
    char names[300] = "";
    for (int i = 0; i < workspace->count; i++) {
        const kl_binding *binding = &workspace->bindings[i];
        if (!binding->value) continue;
        kl_consider(&nearest, binding->name);
        if (!kl_has_elements(binding->value) && is_nameable(kl_find_field(binding->value, text)))
            kl_suggest(&nearest, formatted("%s.%s", binding->name, text).text);
        kl_append_to_list(names, sizeof names, binding->name);
    }
    kl_fail(&to->job, KL_INVALID, "there is no value called %s.%s %s%s", name, nearest.text,
            names[0] ? "There are: " : "Make one with load or generate", names);
}
