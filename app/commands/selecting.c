/* The select command, which reads its own conditions. */
#include <stdlib.h>

#include "app/commands/commands.h"
#include "engine/data/select.h"

const option select_options[] = {
    {"rows", OPTION_LIST, .help = "Rows by position, like 0..99 or 3,5,8."},
    {"columns", OPTION_COLUMNS,
     .help = "Columns by name, by a pattern like Mnt*, or by position or A..B among all the columns."},
    {"without", OPTION_COLUMNS, .help = "Columns to leave out."},
    {"where", OPTION_CONDITION,
     .help =
         "Keep the rows where this holds. VECTOR may be one of X's columns, and VALUE a number, a text or "
         "a column like t.b. op is ==, !=, <, <=, > or >=. Several must all hold."},
    {"if", OPTION_EXPRESSION,
     .help = "Keep the rows where this is true. A name is one of X's columns first. See help expressions."},
    {"missing", OPTION_CHOICE, "keep", "Whether to drop rows with a missing cell in a chosen column.",
     .choices = (const char *const[]){"keep", "drop", NULL}},
    {"sample", OPTION_INTEGER,
     .help = "Keep so many of the rows that are left, drawn at random, in their order.", .min = 1},
    {0}};

/* A table's column needs no more than its name, unless a value has that name too. */
static kl_value *vector_named(call *in, const kl_value *selected, const char *name)
{
    if (!selected || selected->kind != KL_TABLE || kl_look_up(&in->session->workspace, name))
        return named_value(in, name);
    kl_value *column = kl_get(selected, name);
    if (column) return column;
    kl_suggestion nearest = {.misspelt = name};
    for (int i = 0; !field_name(name) && i < selected->field_count; i++)
        kl_consider(&nearest, selected->fields[i].name);
    if (nearest.text[0])
        kl_fail(&in->job, KL_INVALID, "there is no column or value called %s.%s", name, nearest.text);
    return nearest.text[0] ? NULL : named_value(in, name);
}

/* Returns the value that the right side names, or NULL if it is a number or a text. Beside text, only the
 * form t.b names one, since any bare word might be in the cells. */
static kl_value *other_side(call *in, const kl_value *selected, kl_condition condition)
{
    const char *operand = condition.operand;
    const kl_value *vector = condition.vector;
    if (vector->kind == KL_TABLE && vector->field_count == 1) vector = vector->fields->value;
    const bool is_column = selected->kind == KL_TABLE && kl_get(selected, operand);
    if (!kl_is_text(vector)) {
        char *end;
        (void)strtod(operand, &end);
        return *end && (is_column || root_of(in, operand)) ? vector_named(in, selected, operand) : NULL;
    }
    if (field_name(operand) && names_field(in, operand)) return named_value(in, operand);
    if ((is_column || (field_name(operand) && root_of(in, operand))) &&
        kl_texts_find(vector->symbols, operand) < 0)
        kl_note(&in->job,
                "where= compares with the text \"%s\", which no cell holds. To compare two columns, name one "
                "that exists, as TABLE.COLUMN",
                operand);
    return NULL;
}

/* A quoted sign is part of a column's name, unless the whole condition is quoted. A right side that is quoted
 * by itself is never a name. */
static kl_condition condition_of(call *in, const kl_value *selected, word text)
{
    static const char *const signs[] = {"==", "!=", "<=", ">=", "<", ">"};
    for (int quoted = 0; quoted < 2; quoted++) {
        for (size_t at = 0; text.text[at]; at++) {
            for (int i = 0; i < KL_LENGTH(signs) && (quoted || text.origin[at] != QUOTED); i++) {
                if (strncmp(text.text + at, signs[i], strlen(signs[i])) != 0) continue;
                const char *operand = text.text + at + strlen(signs[i]);
                const bool is_literal = !quoted && text.origin[operand - text.text] == QUOTED;
                while (quoted && at > 0 && text.text[at - 1] == ' ') at--;
                char *name = copied(in, text.text, at);
                kl_condition made = {name ? vector_named(in, selected, name) : NULL, (kl_comparison)i,
                                     .operand = operand + (quoted ? strspn(operand, " ") : 0)};
                if (made.vector && selected && !is_literal) made.other = other_side(in, selected, made);
                return made;
            }
        }
    }
    kl_fail(&in->job, KL_INVALID,
            "where=%s compares nothing. Use ==, !=, <, <=, > or >=, as in: where=t.mass>=3000", text.text);
    return (kl_condition){0};
}

void run_select(call *in)
{
    kl_value *value = value_argument(in, 0), *made = NULL;
    kl_condition *conditions = kl_arena_alloc(&in->arena, in->condition_count, sizeof *conditions);
    for (int i = 0; conditions && i < in->condition_count; i++)
        conditions[i] = condition_of(in, value, in->conditions[i]);
    kl_select(&in->job, value,
              (kl_select_options){.rows = option_of(in, "rows")->list,
                                  .row_count = option_of(in, "rows")->count,
                                  .columns = columns_option(in, "columns"),
                                  .without = columns_option(in, "without"),
                                  .conditions = conditions,
                                  .condition_count = in->condition_count,
                                  .filter = option_of(in, "if")->text,
                                  .scope = scope_of(in),
                                  .drop_missing = integer_option(in, "missing"),
                                  .sample = integer_option(in, "sample"),
                                  .seed = (uint64_t)integer_option(in, "seed")},
              &made);
    made_data(in, made);
}
