#include "app/tui/expression_names.h"

#include <stdlib.h>

#include "app/render/text.h"
#include "app/shell/words.h"
#include "engine/data/expression.h"

typedef struct {
    const char *partial;
    bool is_backquoted;
    void (*offer)(void *owner, const char *text);
    void *owner;
} search;

/* Returns the quote or backquote that the expression leaves open, or 0. */
static char open_quote(const char *expression)
{
    char quote = '\0';
    for (; *expression; expression++)
        if (quote ? *expression == quote : strchr("`'\"", *expression) != NULL)
            quote = (char)(quote ? '\0' : *expression);
    return quote;
}

const char *name_delimiters(const char *expression)
{
    return open_quote(expression) == '`' ? "`" : " \t\n;'\"`()+-*/%^<>=!,";
}

static void consider(const search *in, const char *lead, const char *name, const char *ending)
{
    if (strncmp(name, in->partial, strlen(in->partial)) != 0) return;
    bool needs_backquotes = in->is_backquoted || name[name_length(name)];
    char *text;
    if (asprintf(&text, "%s%s%s%s", lead, needs_backquotes && !in->is_backquoted ? "`" : "", name,
                 needs_backquotes ? "`" : ending) < 0)
        return;
    in->offer(in->owner, text);
    free(text);
}

static void consider_fields(const search *in, const inventory *values, const char *name, size_t length,
                            const char *lead)
{
    const inventory_entry *entry = find_in_inventory(values, name, length);
    for (int i = 0; entry && i < entry->field_count; i++) consider(in, lead, entry->fields[i], "");
}

void list_expression_names(const inventory *values, const char *table, const char *expression,
                           void (*offer)(void *owner, const char *text), void *owner)
{
    const char *start = expression + strlen(expression), *delimiters = name_delimiters(expression);
    while (start > expression && !strchr(delimiters, start[-1])) start--;
    search names = {start, open_quote(expression) == '`', offer, owner};
    if (open_quote(expression) && !names.is_backquoted) return;

    /* The name may be a field, as in t.mass or t.`Body Mass`. */
    const char *dot = !names.is_backquoted                          ? strchr(start, '.')
                      : start - expression >= 2 && start[-2] == '.' ? start - 2
                                                                    : NULL;
    if (dot) {
        const char *value = dot;
        while (value > expression && !strchr(name_delimiters(""), value[-1])) value--;
        kl_small_string lead = formatted("%.*s", names.is_backquoted ? 0 : (int)(dot + 1 - value), value);
        if (!names.is_backquoted) names.partial = dot + 1;
        consider_fields(&names, values, value, (size_t)(dot - value), lead.text);
        return;
    }
    if (table) consider_fields(&names, values, table, strlen(table), "");
    if (names.is_backquoted) return;
    for (int i = 0; i < values->count; i++) consider(&names, "", values->each[i].name, "");
    for (int i = 0; kl_function_name(i); i++) consider(&names, "", kl_function_name(i), "(");
}
