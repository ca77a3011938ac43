#include "app/tui/completions.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "app/commands/commands.h"
#include "app/render/text.h"
#include "app/tui/expression_names.h"
#include "formats/formats.h"

void offer(completions *to, const char *text, const char *ending)
{
    if (strncmp(text, to->partial, strlen(to->partial)) != 0) return;
    for (const char *at = text; *at; at++)
        if ((unsigned char)*at < ' ' || *at == '\x7f' || (*at == '\xc2' && (unsigned char)at[1] < 0xa0))
            return; /* a control character would reach the terminal */
    char **grown = realloc(to->each, ((size_t)to->count + 3) * sizeof *grown),
         *made = malloc(2 * (strlen(to->lead) + strlen(text)) + strlen(ending) + 1);
    if (grown) to->each = grown;
    if (!grown || !made) {
        free(made);
        return;
    }
    char *next = made;
    for (int part = 0; part < 2; part++) {
        for (const char *at = part ? text : to->lead; *at; at++) {
            if (strchr(to->special, *at)) *next++ = '\\';
            *next++ = *at;
        }
    }
    memcpy(next, ending, strlen(ending) + 1);
    to->each[++to->count] = made;
}

static void offer_all(completions *to, const char *const *texts)
{
    for (; texts && *texts; texts++) offer(to, *texts, "");
}

/* Moves the start of the partial word into the lead. */
static void narrow(completions *to, size_t length, kl_arena *arena)
{
    size_t size = strlen(to->lead) + length + 1;
    char *lead = kl_arena_alloc(arena, (int64_t)size, 1);
    if (!lead) return;
    snprintf(lead, size, "%s%s", to->lead, to->partial);
    to->lead = lead;
    to->partial += length;
}

/* Offers the word after `first` in commands' names, or with `first` NULL their first words. */
static void offer_commands(completions *to, const char *first)
{
    const command *entry;
    for (int i = 0; (entry = command_at(i)); i++) {
        size_t length = strcspn(entry->name, " ");
        if (!first) offer(to, formatted("%.*s", (int)length, entry->name).text, "");
        else if (entry->name[length] && strlen(first) == length && strncmp(first, entry->name, length) == 0)
            offer(to, entry->name + length + 1, "");
    }
}

static void offer_fields(completions *to, const inventory_entry *of)
{
    for (int i = 0; of && i < of->field_count; i++) offer(to, of->fields[i], "");
}

static void offer_values(completions *to, kl_arena *arena)
{
    size_t length = strcspn(to->partial, ".");
    for (int i = 0; !to->partial[length] && i < to->values->count; i++)
        offer(to, to->values->each[i].name, "");
    if (!to->partial[length]) return;
    const inventory_entry *owner = find_in_inventory(to->values, to->partial, length);
    narrow(to, length + 1, arena);
    offer_fields(to, owner);
}

static void offer_files(completions *to, kl_arena *arena)
{
    const char *slash = strrchr(to->partial, '/');
    char folder[PATH_MAX], path[2 * PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", slash ? (int)(slash + 1 - to->partial) : 2,
             slash ? to->partial : "./");
    if (slash) narrow(to, (size_t)(slash + 1 - to->partial), arena);
    const char *expanded = expand_path(arena, (word){folder, NULL});
    DIR *listing = opendir(expanded);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if ((entry->d_name[0] == '.' && to->partial[0] != '.') ||
            strncmp(entry->d_name, to->partial, strlen(to->partial)) != 0)
            continue;
        struct stat status;
        snprintf(path, sizeof path, "%s%s", expanded, entry->d_name);
        offer(to, entry->d_name, stat(path, &status) == 0 && S_ISDIR(status.st_mode) ? "/" : "");
    }
    if (listing) closedir(listing);
}

/* Offers the objects, or the columns, of the file that the statement names. */
static void offer_contents(completions *to, const typing *now, kl_arena *arena)
{
    enum { MAX_BYTES_TO_PARSE = 4 << 20 };
    const word *file = now->words + 1;
    while (file < now->words + now->count && option_sign(file)) file++;
    const char *path = file < now->words + now->count ? expand_path(arena, *file) : "";
    struct stat status;
    kl_value *contents = NULL;
    if (!to->may_open_files || stat(path, &status) != 0 || !S_ISREG(status.st_mode)) return;
    if (status.st_size > MAX_BYTES_TO_PARSE && kl_has_extension(path, ".csv .tsv .txt .gz .fa .fasta"))
        return;
    if (kl_contents(arena->job, path, &contents) != KL_OK) return;
    const kl_value *paths = kl_get(contents, "path");
    for (int64_t i = 0; i < kl_elements(paths); i++) {
        const char *text = kl_text_at(paths, i);
        offer(to, text + (text[0] == '/' && to->partial[0] && to->partial[0] != '/'), "");
    }
    kl_release(contents);
}

/* Returns the name of the value that the statement works on, or "". */
static const char *first_argument(const typing *now)
{
    return now->count > 1 ? now->words[1].text : "";
}

static void offer_columns(completions *to, const typing *now, kl_arena *arena)
{
    const inventory_entry *table =
        find_in_inventory(to->values, first_argument(now), strlen(first_argument(now)));
    if (table) offer_fields(to, table);
    else offer_contents(to, now, arena);
}

static void offer_option_values(completions *to, const typing *now, const option *form, kl_arena *arena)
{
    const char *comma = form->type == OPTION_FILE ? NULL : strrchr(to->partial, ',');
    if (comma) narrow(to, (size_t)(comma + 1 - to->partial), arena);
    offer_all(to, form->type == OPTION_FLAG     ? (const char *const[]){"yes", "no", NULL}
                  : form->type == OPTION_DEVICE ? kl_device_names
                                                : form->choices);
    if (form->type == OPTION_VALUE || form->type == OPTION_CONDITION) offer_values(to, arena);
    if (form->type == OPTION_FILE) offer_files(to, arena);
    if (form->type == OPTION_COLUMNS) offer_columns(to, now, arena);
    if (form->type == OPTION_OBJECT) offer_contents(to, now, arena);
}

/* Finds an option of `of`. If `of` runs another command, which is not typed yet, the option may be any
 * command's. */
static const option *option_named(const command *of, const char *name, int length)
{
    const option *form = find_option(of, name, length);
    for (int i = 0; !form && of->flags & RUNS_COMMAND && command_at(i); i++)
        form = find_option(command_at(i), name, length);
    return form;
}

static void offer_for_argument(completions *to, const char *placeholder, kl_arena *arena)
{
    bool is_topic = strcmp(placeholder, "TOPIC") == 0;
    for (const help_topic *topic = help_topics; is_topic && topic->name; topic++) offer(to, topic->name, "");
    if (is_topic) offer_commands(to, NULL);
    else if (strcmp(placeholder, "FILE") == 0) offer_files(to, arena);
    else if (placeholder[0] >= 'a') offer(to, placeholder, "");
    else if (placeholder[0]) offer_values(to, arena);
}

static void offer_for(completions *to, typing now, kl_arena *arena)
{
    if (!now.command) {
        if (now.count == 0 && to->partial[name_length(to->partial)] == '=')
            narrow(to, name_length(to->partial) + 1, arena);
        if (now.count <= 1) offer_commands(to, now.count ? now.words[0].text : NULL);
        return;
    }
    int arguments = 0;
    for (int i = now.name_words; i < now.count; i++) {
        if (option_sign(&now.words[i])) continue;
        arguments++;
        if (!(now.command->flags & RUNS_COMMAND)) continue;
        now.words += i;
        now.count -= i;
        now.command =
            find_command(now.words[0].text, now.count > 1 ? now.words[1].text : NULL, &now.name_words);
        offer_for(to, now, arena);
        return;
    }
    size_t length = name_length(to->partial);
    if (length > 0 && to->partial[length] == '=') {
        const option *form = option_named(now.command, to->partial, (int)length);
        narrow(to, length + 1, arena);
        if (form) offer_option_values(to, &now, form, arena);
        else offer_values(to, arena);
        return;
    }
    argument_form next = argument_at(now.command, arguments);
    const option *form;
    if (arguments >= next.min || now.command->flags & TAKES_ANY_WORDS)
        for (int i = 0; (form = option_at(now.command, i)); i++) offer(to, form->name, "=");
    if (now.command->flags & RUNS_COMMAND) offer_commands(to, NULL);
    else offer_for_argument(to, next.name, arena);
}

static void offer_name(void *to, const char *text)
{
    offer(to, text, "");
}

void offer_for_statement(completions *to, typing now)
{
    kl_context context;
    kl_job job;
    kl_context_open(&context);
    kl_job_begin(&job, &context);
    kl_arena arena = {.job = &job};
    offer_for(to, now, &arena);
    kl_arena_free(&arena);
    kl_job_free(&job);
    kl_context_close(&context);
}

void offer_for_expression(completions *to, const typing *now, char quote)
{
    to->partial = "";
    if (quote) to->special = quote == '"' ? "\"$\\" : "";
    bool has_table = strncmp(now->command->arguments, "EXPRESSION", strlen("EXPRESSION")) != 0;
    list_expression_names(to->values, has_table ? first_argument(now) : NULL, expression_in(now), offer_name,
                          to);
}
