#include "engine/api/options.h"

#include "engine/api/session.h"
#include "engine/core/small_string.h"

static bool was_asked(const kl_options *options, const char *name)
{
    for (int i = 0; i < options->asked_count; i++)
        if (strcmp(options->asked[i], name) == 0) return true;
    return false;
}

const kl_option *kl_find_option(kl_options *options, const char *name)
{
    const kl_option *found = NULL;
    if (!was_asked(options, name)) options->asked[options->asked_count++] = name;
    for (const kl_option *each = options->given; each && each->name; each++)
        if (strcmp(each->name, name) == 0) found = each;
    if (found && found->text && found->array)
        kl_fail(options->arena.job, KL_INVALID, "%s has both a text and an array. Give one", name);
    if (found && found->array && !kl_is_own_matrix(options->arena.job, found->array, name)) return NULL;
    return found;
}

static int64_t count_of(const kl_option *option)
{
    return option->text ? 0 : option->array ? kl_elements(option->array) : 1;
}

static long double number_at(const kl_option *option, int64_t index)
{
    return option->array ? kl_exactly_at(option->array, index) : option->number;
}

/* NaN unless it is one number. */
static long double number_of(const kl_option *option)
{
    return count_of(option) == 1 ? number_at(option, 0) : NAN;
}

static bool is_whole(long double number, long double least, long double most)
{
    return number >= least && number <= most && number == truncl(number);
}

int64_t kl_whole_option(kl_options *options, const char *name, int64_t fallback, int64_t least, int64_t most)
{
    const kl_option *option = kl_find_option(options, name);
    if (!option) return fallback;
    if (is_whole(number_of(option), least, most)) return (int64_t)number_of(option);
    kl_fail(options->arena.job, KL_INVALID,
            most == INT64_MAX ? "%s takes a whole number, %ld or more"
                              : "%s takes a whole number from %ld to %ld",
            name, least, most);
    return fallback;
}

double kl_real_option(kl_options *options, const char *name, double fallback)
{
    const kl_option *option = kl_find_option(options, name);
    if (!option) return fallback;
    if (number_of(option) >= 0 && isfinite(number_of(option))) return (double)number_of(option);
    kl_fail(options->arena.job, KL_INVALID, "%s takes a number, 0 or more", name);
    return fallback;
}

bool kl_flag_option(kl_options *options, const char *name, bool fallback)
{
    const kl_option *option = kl_find_option(options, name);
    if (option && option->text)
        return kl_choice_option(options, name, (const char *const[]){"no", "yes", NULL});
    return kl_whole_option(options, name, fallback, 0, 1);
}

int kl_choice_option(kl_options *options, const char *name, const char *const *choices)
{
    const kl_option *option = kl_find_option(options, name);
    char listed[200] = "";
    for (int i = 0; option && choices[i]; i++) {
        if (option->text && strcmp(option->text, choices[i]) == 0) return i;
        kl_append_to_list(listed, sizeof listed, choices[i]);
    }
    if (option) kl_fail(options->arena.job, KL_INVALID, "%s takes one of: %s", name, listed);
    return 0;
}

const kl_int128 *kl_wholes_option(kl_options *options, const char *name, int64_t least, int64_t *count)
{
    const kl_option *option = kl_find_option(options, name);
    kl_int128 *wholes = option ? kl_arena_alloc(&options->arena, count_of(option), sizeof *wholes) : NULL;
    if (!wholes) return NULL;
    for (*count = 0; *count < count_of(option) && is_whole(number_at(option, *count), least, UINT64_MAX);
         ++*count)
        wholes[*count] = (kl_int128)number_at(option, *count);
    if (*count > 0 && *count == count_of(option)) return wholes;
    kl_fail(options->arena.job, KL_INVALID,
            least == INT64_MIN ? "%s takes whole numbers" : "%s takes whole numbers, each %ld or more", name,
            least);
    return NULL;
}

kl_status kl_refuse_other_options(kl_options *options, const char *command)
{
    for (const kl_option *each = options->given; each && each->name; each++) {
        if (was_asked(options, each->name)) continue;
        char names[300] = "";
        for (int i = 0; i < options->asked_count; i++)
            kl_append_to_list(names, sizeof names, options->asked[i]);
        kl_fail(options->arena.job, KL_INVALID, "%s has no option %s. It takes: %s", command,
                kl_excerpt(each->name, (int64_t)strlen(each->name)).text, names);
    }
    return options->arena.job->status;
}
