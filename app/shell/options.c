#include "app/shell/options.h"

#include <pwd.h>
#include <stdlib.h>
#include <strings.h>

#include "app/render/text.h"
#include "engine/core/wording.h"

enum { LONGEST_LIST = 1 << 28 };

static bool parse_number(const char *start, const char *end, double *number)
{
    char copy[64], *stop;
    if (end == start || end - start >= (ptrdiff_t)sizeof copy ||
        strspn(start, "+-.0123456789eE") < (size_t)(end - start))
        return false;
    snprintf(copy, sizeof copy, "%.*s", (int)(end - start), start);
    *number = strtod(copy, &stop);
    return !*stop && isfinite(*number);
}

bool parse_integer(const char *start, const char *end, kl_int128 *whole)
{
    const char *digits = start + (*start == '-' || *start == '+');
    double number;
    if (end > digits && end - digits <= 20 && strspn(digits, "0123456789") >= (size_t)(end - digits)) {
        for (*whole = 0; digits < end; digits++)
            *whole = *whole * 10 + (*start == '-' ? '0' - *digits : *digits - '0');
    } else if (parse_number(start, end, &number) && number == rint(number) && fabs(number) < 0x1p64) {
        *whole = (kl_int128)number;
    } else {
        return false;
    }
    return *whole >= INT64_MIN && *whole <= UINT64_MAX;
}

static bool parse_bounded(const option *form, const char *start, const char *end, int64_t *value)
{
    kl_int128 whole;
    if (!parse_integer(start, end, &whole) || whole < form->min ||
        whole > (form->max ? form->max : INT64_MAX))
        return false;
    *value = (int64_t)whole;
    return true;
}

static bool parse_size(const char *text, int64_t *bytes)
{
    static const char units[] = "KMGT";
    const char *end = text + strspn(text, "0123456789.eE+"),
               *unit = *end ? strchr(units, *end & ~0x20) : NULL, *rest = end + (unit != NULL);
    double number;
    if (!parse_number(text, end, &number) ||
        (*rest && strcasecmp(rest, "B") != 0 && strcasecmp(rest, "iB") != 0))
        return false;
    number = unit ? floor(ldexp(number, 10 * (int)(unit - units + 1))) : number;
    if (number != floor(number) || number >= 0x1p62) return false;
    *bytes = (int64_t)number;
    return true;
}

static int64_t index_among(const char *const *choices, const char *text)
{
    for (int i = 0; choices && choices[i]; i++)
        if (strcmp(choices[i], text) == 0) return i;
    return -1;
}

/* Parses a list like 2,4..8 and counts its numbers. Stores them too, unless `list` is NULL. */
static bool walk_list(const option *form, const char *text, int64_t *list, int64_t *count)
{
    *count = 0;
    for (const char *item = text, *end = text; *end || end == text; item = end + 1) {
        end = item + strcspn(item, ",");
        const char *dots = memmem(item, (size_t)(end - item), "..", 2),
                   *colon = dots ? memchr(dots, ':', (size_t)(end - dots)) : NULL;
        int64_t first, last, step = 1;
        if (!parse_bounded(form, item, dots ? dots : end, &first) ||
            !parse_bounded(form, dots ? dots + 2 : item, colon ? colon : end, &last) ||
            (colon && !parse_bounded(&(option){.min = 1}, colon + 1, end, &step)) || last < first ||
            (last - first) / step >= LONGEST_LIST - *count)
            return false;
        for (int64_t i = 0; i <= (last - first) / step; i++, ++*count)
            if (list) list[*count] = first + i * step;
    }
    return true;
}

static bool parse_list(kl_arena *arena, const option *form, option_value *value)
{
    if (!walk_list(form, value->text, NULL, &value->count)) return false;
    value->list = kl_arena_alloc(arena, value->count, sizeof *value->list);
    return walk_list(form, value->text, value->list, &value->count);
}

static bool parse_shape(kl_arena *arena, const option *form, option_value *value)
{
    int open_sides = 0;
    value->list = kl_arena_alloc(arena, KL_MAX_DIMENSIONS, sizeof *value->list);
    for (const char *side = value->text, *end = side; value->list && (*end || end == side); side = end + 1) {
        end = side + strcspn(side, "x,");
        if (value->count == KL_MAX_DIMENSIONS || !parse_bounded(form, side, end, &value->list[value->count]))
            return false;
        open_sides += value->list[value->count++] < 0;
    }
    return open_sides <= 1;
}

static bool parse_range(const option *form, option_value *value)
{
    const char *text = value->text, *dots = strstr(text, ".."), *end = text + strlen(text);
    if (!dots) return false;
    if (form->type == OPTION_INTERVAL)
        return parse_number(text, dots, &value->number) && parse_number(dots + 2, end, &value->last) &&
               value->number <= value->last;
    value->range.given = true;
    return parse_integer(text, dots, &value->range.low) && parse_integer(dots + 2, end, &value->range.high) &&
           value->range.low <= value->range.high;
}

/* Splits a list of column names at its commas. A quoted comma is part of a name. */
static void split_columns(kl_arena *arena, word list, option_value *value)
{
    size_t length = strlen(list.text);
    char *copy = kl_arena_alloc(arena, (int64_t)length + 1, 1);
    value->texts = kl_arena_alloc(arena, (int64_t)length + 1, sizeof *value->texts);
    if (!value->texts) return;
    value->texts[value->count++] = copy;
    for (size_t i = 0; i < length; i++) {
        if (list.text[i] == ',' && !(list.origin && list.origin[i] == QUOTED))
            value->texts[value->count++] = copy + i + 1;
        else copy[i] = list.text[i];
    }
}

const char *expand_path(kl_arena *arena, word path)
{
    if (path.text[0] != '~' || (path.origin && path.origin[0] == QUOTED)) return path.text;
    int length = (int)strcspn(path.text, "/");
    const struct passwd *user =
        length > 1 ? getpwnam(formatted("%.*s", length - 1, path.text + 1).text) : NULL;
    const char *home = length == 1 ? getenv("HOME") : user ? user->pw_dir : NULL;
    size_t size = home ? strlen(home) + strlen(path.text) : 0;
    char *expanded = home ? kl_arena_alloc(arena, (int64_t)size, 1) : NULL;
    if (expanded) snprintf(expanded, size, "%s%s", home, path.text + length);
    return expanded ? expanded : path.text;
}

static bool parse(kl_arena *arena, const option *form, word text, option_value *value)
{
    static const char *const flags[] = {"no", "yes", "false", "true", "off", "on", "0", "1", NULL};
    const char *end = text.text + strlen(text.text);
    switch (form->type) {
    case OPTION_INTEGER: return parse_bounded(form, text.text, end, &value->integer);
    case OPTION_NUMBER:
        return parse_number(text.text, end, &value->number) && value->number >= (double)form->min;
    case OPTION_SIZE:
        return index_among(form->choices, text.text) >= 0 || parse_size(text.text, &value->integer);
    case OPTION_FLAG: return (value->integer = index_among(flags, text.text) % 2) >= 0;
    case OPTION_CHOICE: return (value->integer = index_among(form->choices, text.text)) >= 0;
    case OPTION_RANGE:
    case OPTION_INTERVAL: return parse_range(form, value);
    case OPTION_LIST: return parse_list(arena, form, value);
    case OPTION_SHAPE: return parse_shape(arena, form, value);
    case OPTION_DEVICE: return kl_parse_device(text.text, &value->device);
    case OPTION_STATES:
    case OPTION_COLUMNS: split_columns(arena, text, value); break;
    case OPTION_FILE: value->text = expand_path(arena, text); __attribute__((fallthrough));
    case OPTION_VALUE: value->integer = index_among(form->choices, text.text); break;
    case OPTION_EXPRESSION:
    case OPTION_CONDITION: break;
    case OPTION_OBJECT:
    case OPTION_TEXT: return true;
    }
    return end > text.text;
}

static kl_small_string what_it_takes(const option *form)
{
    kl_small_string choices = {""};
    for (int i = 0; form->choices && form->choices[i]; i++)
        kl_append_to_list(choices.text, sizeof choices.text, form->choices[i]);
    switch (form->type) {
    case OPTION_INTEGER:
        return formatted(form->max ? "a whole number from %ld to %ld" : "a whole number, %ld or more",
                         form->min, form->max);
    case OPTION_NUMBER: return formatted("a number, %ld or more", form->min);
    case OPTION_SIZE: return formatted("a number of bytes, like 4096, 512M or 2G");
    case OPTION_FLAG: return formatted("yes or no");
    case OPTION_CHOICE: return formatted("one of: %s", choices.text);
    case OPTION_RANGE: return formatted("two whole numbers, the lower first, like 0..255");
    case OPTION_INTERVAL: return formatted("two numbers, the lower first, like 0..2.5");
    case OPTION_LIST:
        return formatted("up to 2^28 whole numbers, each %ld or more, like 2..10, 2..40:2 or 3,5,8",
                         form->min);
    case OPTION_SHAPE:
        return formatted("up to 8 sides, like 100x32%s", form->min < 0 ? ", one of which may be -1" : "");
    case OPTION_DEVICE: return formatted("auto, cpu, gpu or gpu:N");
    case OPTION_EXPRESSION: return formatted("an expression in double quotes, like \"mass > 3000\"");
    default: return formatted("a name");
    }
}

kl_status parse_option(kl_arena *arena, const option *form, word text, option_value *value)
{
    *value = (option_value){.text = text.text};
    if (parse(arena, form, text, value)) return arena->job->status;
    kl_suggestion nearest = {.misspelt = text.text};
    for (int i = 0; form->choices && form->choices[i]; i++) kl_consider(&nearest, form->choices[i]);
    return kl_fail(
        arena->job, KL_INVALID, "%s will not do: it takes %s.%s",
        kl_format_option(arena->job, form->name, kl_excerpt(text.text, (int64_t)strlen(text.text)).text).text,
        what_it_takes(form).text, nearest.text);
}

kl_small_string option_usage(const option *form)
{
    static const char *const placeholders[] = {[OPTION_INTEGER] = "N",
                                               [OPTION_NUMBER] = "X",
                                               [OPTION_SIZE] = "SIZE",
                                               [OPTION_FLAG] = "yes|no",
                                               [OPTION_CHOICE] = "",
                                               [OPTION_RANGE] = "A..B",
                                               [OPTION_INTERVAL] = "A..B",
                                               [OPTION_LIST] = "LIST",
                                               [OPTION_SHAPE] = "RxC",
                                               [OPTION_DEVICE] = "auto|cpu|gpu|gpu:N",
                                               [OPTION_TEXT] = "TEXT",
                                               [OPTION_COLUMNS] = "COLUMNS",
                                               [OPTION_STATES] = "STATES",
                                               [OPTION_VALUE] = "VALUE",
                                               [OPTION_FILE] = "FILE",
                                               [OPTION_OBJECT] = "OBJECT",
                                               [OPTION_CONDITION] = "VECTOR<op>VALUE",
                                               [OPTION_EXPRESSION] = "EXPRESSION"};
    kl_small_string usage = formatted("%s=", form->name);
    for (int i = 0; form->choices && form->choices[i]; i++)
        usage = formatted("%s%s%s", usage.text, i ? "|" : "", form->choices[i]);
    return formatted("%s%s%s", usage.text, form->choices && form->type != OPTION_CHOICE ? "|" : "",
                     placeholders[form->type]);
}

kl_small_string option_help(const option *form)
{
    return formatted(form->default_text && form->default_text[0] ? "%s Default: %s." : "%s", form->help,
                     form->default_text);
}
