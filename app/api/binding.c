#include "app/api/binding.h"

#include <ctype.h>

#include "app/api/session.h"
#include "app/render/text.h"
#include "app/shell/mistakes.h"
#include "engine/core/grid.h"

/* A word being built. Both of its arrays are for kl_free. */
typedef struct {
    kl_job *job;
    word made;
    int64_t length;
} word_builder;

static void append(word_builder *to, const char *text, char origin)
{
    int64_t length = (int64_t)strlen(text), end = to->length + length;
    if (!kl_grow(to->job, &to->made.text, end + 1, 1) || !kl_grow(to->job, &to->made.origin, end + 1, 1))
        return;
    memcpy(to->made.text + to->length, text, (size_t)length + 1);
    memset(to->made.origin + to->length, origin, (size_t)length);
    to->length = end;
}

/* Starts a word, with NAME= if `name` is not NULL. */
static word_builder begin_word(call *in, const char *name)
{
    word_builder started = {.job = &in->job};
    append(&started, name ? name : "", EXPANDED);
    append(&started, name ? "=" : "", TYPED);
    return started;
}

/* Moves the word into the call's arena. */
static word finish_word(call *in, word_builder *built)
{
    word kept = {copied(in, built->made.text, (size_t)built->length),
                 copied(in, built->made.origin, (size_t)built->length)};
    kl_free(built->made.text);
    kl_free(built->made.origin);
    return kept;
}

/* Appends a name for the value. It is `role` in lower case, which messages and saved files then use, unless
 * that is taken. */
static void append_value(call *in, word_builder *to, kl_value *value, const char *role)
{
    session *at = in->session;
    if (!is_own_value(&in->job, value, role)) return;
    kl_small_string name = formatted("%.*s", (int)name_length(role), role);
    for (char *letter = name.text; *letter; letter++) *letter = (char)tolower(*letter);
    const kl_small_string stem = name;
    for (int number = 2; kl_look_up(&at->workspace, name.text) || kl_look_up(&at->arguments, name.text);
         number++)
        name = formatted("%.100s_%d", stem.text, number);
    kl_bind(&in->job, &at->arguments, name.text, value);
    append(to, name.text, EXPANDED);
    if (value->kind == KL_ARRAY && value->copy.is_borrowed && in->job.choice.kind != KL_DEVICE_CPU)
        in->job.choice.ordinal = value->copy.ordinal;
}

/* A whole number has all its digits, as an integer option needs. */
static kl_small_string spell_number(double number)
{
    return number == rint(number) && fabs(number) < 0x1p64 ? formatted("%.0f", number + 0.0)
                                                           : kl_format_real(number);
}

/* Spells an array's elements as an option of this type takes a list of them. */
static void append_elements(call *in, word_builder *to, const option *form, const kl_value *array)
{
    if (is_own_value(&in->job, array, form->name) && array->kind != KL_ARRAY)
        kl_fail(&in->job, KL_INVALID, "%s takes an array, and was given a %s", form->name,
                kl_kind_name(array));
    const char *separator = form->type == OPTION_RANGE || form->type == OPTION_INTERVAL ? ".." : ",";
    for (int64_t i = 0; in->job.status == KL_OK && i < kl_elements(array); i++) {
        kl_cell element = kl_read_cell(&in->job, array, i);
        append(to, i > 0 ? separator : "", TYPED);
        append(to, element.kind == KL_CELL_REAL ? spell_number(element.real).text : kl_cell_text(&element),
               QUOTED);
    }
}

static word option_word(call *in, const option *form, const kl_option *given)
{
    word_builder built = begin_word(in, form->name);
    if (given->text && given->array)
        kl_fail(&in->job, KL_INVALID, "%s has both a text and an array. Give one", form->name);
    else if (given->text) append(&built, given->text, EXPANDED);
    else if (!given->array) append(&built, spell_number(given->number).text, EXPANDED);
    else if (form->type == OPTION_VALUE) append_value(in, &built, given->array, form->name);
    else append_elements(in, &built, form, given->array);
    return finish_word(in, &built);
}

/* Of two options with one name the later holds, unless they are conditions, which all hold. */
static bool is_overridden(const option *form, const kl_option *given)
{
    for (const kl_option *later = given + 1; form->type != OPTION_CONDITION && later->name; later++)
        if (strcmp(later->name, given->name) == 0) return true;
    return false;
}

static void add_options(call *in, statement *to, const kl_option *options)
{
    for (const kl_option *given = options; given && given->name && in->job.status == KL_OK; given++) {
        int length = (int)strlen(given->name);
        const option *form = find_option(in->command, given->name, length);
        if (!form) refuse_option(in, given->name, length);
        else if (!is_overridden(form, given)) to->words[to->count++] = option_word(in, form, given);
    }
}

static word argument_word(call *in, const kl_argument *given, int index)
{
    argument_form form = argument_at(in->command, index);
    word_builder built = begin_word(in, given->name);
    if (given->text && given->value)
        kl_fail(&in->job, KL_INVALID, "argument %d has both a text and a value. Give one", index);
    else if (given->text) append(&built, given->text, EXPANDED);
    else
        append_value(in, &built, given->value,
                     form.name[0] && !(in->command->flags & RUNS_COMMAND) ? form.name : "X");
    return finish_word(in, &built);
}

/* Whether an argument is no word of the command, but a value for its expressions. */
static bool is_operand(const call *in, const kl_argument *given)
{
    return given->name && !given->text && !(in->command->flags & (TAKES_PAIRS | TAKES_ANY_WORDS));
}

statement bind_statement(call *in, const statement *typed, const kl_argument *arguments,
                         const kl_option *options)
{
    int name_end, argument_count = 0, option_count = 0;
    in->command = command_of_statement(in, typed, &name_end);
    if (!in->command) return *typed;
    while (arguments && (arguments[argument_count].text || arguments[argument_count].value)) argument_count++;
    while (options && options[option_count].name) option_count++;

    statement bound = {
        kl_arena_alloc(&in->arena, (int64_t)typed->count + option_count + argument_count, sizeof(word)),
        .count = 0};
    if (!bound.words) return *typed;
    for (int i = 0; i < name_end; i++) bound.words[bound.count++] = typed->words[i];
    for (int i = 0; i < argument_count; i++)
        if (is_operand(in, &arguments[i]) && check_name(&in->job, arguments[i].name) == KL_OK &&
            is_own_value(&in->job, arguments[i].value, arguments[i].name))
            kl_bind(&in->job, &in->session->arguments, arguments[i].name, arguments[i].value);
    add_options(in, &bound, options);
    for (int i = name_end; i < typed->count; i++) bound.words[bound.count++] = typed->words[i];
    for (int i = 0; i < argument_count; i++)
        if (!is_operand(in, &arguments[i])) bound.words[bound.count++] = argument_word(in, &arguments[i], i);
    return in->job.status == KL_OK ? bound : *typed;
}
