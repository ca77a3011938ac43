#include "app/tui/complete.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include <readline/readline.h>

#include "app/commands/commands.h"
#include "app/render/text.h"
#include "app/tui/expression_names.h"
#include "formats/formats.h"

static const inventory *known_values;
static bool may_open_files = true;
static const char word_breaks[] = " \t\n;", special_outside_quotes[] = " ;'\"$\\#";

/* The statement that the cursor is in, read as far as the cursor. */
typedef struct {
    statement read;
    const word *words; /* those that are complete, from the command's name on */
    int count;
    const char *partial; /* the word that the cursor is in, unquoted */
    const command *command;
    int name_words;
} typing;

/* Candidates as they would be typed: what Readline replaces is the whole of the last word. */
typedef struct {
    char **each;
    int count;
    const char *lead;    /* like "init=" or "t.", which goes before each */
    const char *partial; /* what follows it so far */
    const char *special; /* the characters that need a \ before them here */
    kl_job job;
    kl_context context;
} completions;

static typing read_typing(const char *line, int length)
{
    /* A \1 byte stands for the cursor, so that an empty last word is a word too. The line may end within
     * quotes. */
    static const char *const endings[] = {"\1", "\1\"", "\1'"};
    typing now = {.partial = ""};
    for (int i = 0; i < KL_LENGTH(endings) && now.read.count == 0; i++) {
        char *text;
        if (asprintf(&text, "%.*s%s", length, line, endings[i]) < 0) return now;
        for (lexer from = {.at = text}; *from.at;) {
            statement_free(&now.read);
            if (next_statement(&from, &now.read) != LEX_NEEDS_MORE) continue;
            statement_free(&now.read);
            break;
        }
        free(text);
    }
    char *mark = now.read.count ? strrchr(now.read.words[now.read.count - 1].text, '\1') : NULL;
    if (!mark) return now; /* within a comment */
    *mark = '\0';
    now.partial = now.read.words[now.read.count - 1].text;
    now.words = now.read.words;
    now.count = now.read.count - 1;

    int named = now.count > 1 && strcmp(now.words[1].text, "=") == 0
                    ? 2
                    : now.count > 0 && option_sign(now.words) && !option_sign(now.words)[1];
    now.words += named;
    now.count -= named;
    const char *first = now.count ? now.words[0].text : "";
    if (now.count && option_sign(now.words)) first = option_sign(now.words) + 1;
    now.command = find_command(first, now.count > 1 ? now.words[1].text : NULL, &now.name_words);
    return now;
}

const command *command_being_typed(const char *line, int length)
{
    kl_small_string spaced = formatted("%.*s ", KL_MIN(length, 180), line);
    typing now = read_typing(spaced.text, (int)strlen(spaced.text));
    statement_free(&now.read);
    return now.command;
}

static void offer(completions *to, const char *text, const char *ending)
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
    for (int i = 0; !to->partial[length] && i < known_values->count; i++)
        offer(to, known_values->each[i].name, "");
    if (!to->partial[length]) return;
    const inventory_entry *owner = find_in_inventory(known_values, to->partial, length);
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
    if (!may_open_files || stat(path, &status) != 0 || !S_ISREG(status.st_mode)) return;
    if (status.st_size > MAX_BYTES_TO_PARSE && kl_has_extension(path, ".csv .tsv .txt .gz .fa .fasta"))
        return;
    if (kl_contents(&to->job, path, &contents) != KL_OK) return;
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
        find_in_inventory(known_values, first_argument(now), strlen(first_argument(now)));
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

/* Returns the expression that the cursor is in, as far as the cursor; or NULL. */
static const char *expression_in(const typing *now)
{
    if (!now->command) return NULL;
    size_t length = name_length(now->partial);
    const option *form =
        now->partial[length] == '=' ? find_option(now->command, now->partial, (int)length) : NULL;
    if (form) return form->type == OPTION_EXPRESSION ? now->partial + length + 1 : NULL;
    if (strstr(now->command->arguments, "=EXPRESSION")) return strchr(now->partial, '=');
    return strstr(now->command->arguments, "EXPRESSION") ? now->partial : NULL;
}

static void offer_name(void *to, const char *text)
{
    offer(to, text, "");
}

/* Returns the quote that is open before the character at `index`, or \ if that is escaped; or 0. */
static char quote_at(const char *line, int index)
{
    char quote = '\0';
    for (int i = 0; i < index; i++) {
        if (line[i] == '\\' && quote != '\'') {
            if (++i == index) return '\\';
        } else if (quote ? line[i] == quote : line[i] == '"' || line[i] == '\'') {
            quote = (char)(quote ? '\0' : line[i]);
        }
    }
    return quote;
}

static void offer_for_expression(completions *to, const typing *now, char quote)
{
    to->partial = "";
    if (quote) to->special = quote == '"' ? "\"$\\" : "";
    bool has_table = strncmp(now->command->arguments, "EXPRESSION", strlen("EXPRESSION")) != 0;
    list_expression_names(known_values, has_table ? first_argument(now) : NULL, expression_in(now),
                          offer_name, to);
}

/* Returns the matches as Readline wants them, with their common prefix first. */
static char **finish(completions *made, const char *typed)
{
    if (made->count == 0) return NULL;
    size_t shared = strlen(made->each[1]), longest = shared;
    for (int i = 2; i <= made->count; i++) {
        longest = KL_MAX(longest, strlen(made->each[i]));
        while (strncmp(made->each[1], made->each[i], shared) != 0) shared--;
    }
    while (shared > 0 && shared < longest &&
           ((made->each[1][shared] & 0xc0) == 0x80 || made->each[1][shared - 1] == '\\'))
        shared--;
    made->each[0] = shared ? strndup(made->each[1], shared) : strdup(typed);
    made->each[made->count + 1] = NULL;
    for (int i = 1; shared == longest && i <= made->count; i++) {
        free(made->each[i]);
        made->each[i] = NULL;
    }
    rl_completion_suppress_append = shared == 0 || !made->each[0] || strchr("=/", made->each[0][shared - 1]);
    return made->each;
}

static char **complete(const char *typed, int start, int end)
{
    (void)start;
    rl_attempted_completion_over = 1;
    typing now = read_typing(rl_line_buffer, end);
    completions made = {.lead = "", .partial = now.partial, .special = special_outside_quotes};
    kl_context_open(&made.context);
    kl_job_begin(&made.job, &made.context);
    kl_arena arena = {.job = &made.job};
    bool is_expression = expression_in(&now);
    if (is_expression) offer_for_expression(&made, &now, quote_at(rl_line_buffer, end));
    else if (now.words) offer_for(&made, now, &arena);
    kl_arena_free(&arena);
    kl_job_free(&made.job);
    kl_context_close(&made.context);
    statement_free(&now.read);
    char **matches = finish(&made, typed);
    rl_completion_suppress_append |= is_expression;
    return matches;
}

/* Whether the character is within quotes or after a \, and so does not end a word. */
static int is_quoted(char *line, int index) /* NOLINT(readability-non-const-parameter): Readline's type */
{
    return quote_at(line, index) != '\0';
}

/* Readline would start a new word at a quote, as in t."Body. So any quotes in the word are first rewritten as
 * backslashes. In an expression the quotes stay, and Readline completes only the last name. */
static int on_tab(int count, int key)
{
    (void)count, (void)key;
    int start = rl_point;
    while (start > 0 &&
           (!strchr(word_breaks, rl_line_buffer[start - 1]) || is_quoted(rl_line_buffer, start - 1)))
        start--;
    typing now = read_typing(rl_line_buffer, rl_point);
    completions same = {.lead = "", .partial = "", .special = special_outside_quotes};
    const char *expression = expression_in(&now);
    rl_completer_word_break_characters = (char *)(expression ? name_delimiters(expression) : word_breaks);
    rl_char_is_quoted_p = expression ? NULL : is_quoted;
    if (now.words && !expression && strcspn(rl_line_buffer + start, "\"'") < (size_t)(rl_point - start))
        offer(&same, now.partial, "");
    if (same.count) {
        rl_delete_text(start, rl_point);
        rl_point = start;
        rl_insert_text(same.each[1]);
        free(same.each[1]);
    }
    free(same.each);
    statement_free(&now.read);
    return rl_complete_internal(rl_completion_mode(on_tab));
}

void complete_from(const inventory *values)
{
    known_values = values;
    rl_attempted_completion_function = complete;
    rl_completer_word_break_characters = (char *)word_breaks;
    rl_completer_quote_characters = "\1"; /* none, in effect; but without some, a \ is not honoured either */
    rl_basic_quote_characters = "";       /* or a name just after a quote would close it */
    rl_char_is_quoted_p = is_quoted;
    rl_bind_key_in_map('\t', on_tab, emacs_standard_keymap);
    rl_bind_key_in_map('\t', on_tab, vi_insertion_keymap);
}

void complete_within_files(bool allowed)
{
    may_open_files = allowed;
}
