#include "engine/data/column_choice.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "engine/core/small_string.h"
#include "engine/core/suggestion.h"

typedef struct {
    kl_job *job;
    const kl_texts *names;
    bool *taken;
    kl_column_list list;
} choice;

static void take(choice *at, int64_t column, bool is_listed)
{
    if (is_listed && !at->taken[column]) at->list.columns[at->list.count++] = column;
    at->taken[column] = true;
}

static void refuse(const choice *at, const char *word, bool is_position, bool is_pattern)
{
    kl_suggestion nearest = {.misspelt = word};
    char names[500] = "";
    for (int64_t j = 0; j < at->names->count; j++) {
        if (!is_position && !is_pattern) kl_consider(&nearest, kl_text(at->names, j));
        kl_append_to_list(names, sizeof names, kl_text(at->names, j));
    }
    kl_fail(at->job, KL_INVALID, "there is no column %s%s.%s There are %ld, which count from 0: %s",
            is_pattern ? "like " : "", word, nearest.text, at->names->count, names);
}

static void take_named(choice *at, const char *word, bool is_listed)
{
    char *end = NULL;
    int64_t first = word[0] >= '0' && word[0] <= '9' ? strtoll(word, &end, 10) : -1, last = first;
    if (end && strncmp(end, "..", 2) == 0 && end[2]) last = strtoll(end + 2, &end, 10);
    const bool is_position = end && !*end;
    if (!is_position || last >= at->names->count) last = first = kl_texts_find(at->names, word);
    else if (first == last && strcmp(kl_text(at->names, first), word) != 0 &&
             kl_texts_find(at->names, word) >= 0)
        kl_note(at->job,
                "%s is taken as a position, which is the column %s. For the one that is called %s, write the "
                "pattern [%c]%s",
                word, kl_text(at->names, first), word, word[0], word + 1);
    const bool is_pattern = first < 0 && strpbrk(word, "*?[");
    bool is_found = first >= 0 && last >= first;
    for (int64_t j = first; is_found && j <= last; j++) take(at, j, is_listed);
    for (int64_t j = 0; is_pattern && j < at->names->count; j++) {
        if (fnmatch(word, kl_text(at->names, j), 0) != 0) continue;
        take(at, j, is_listed);
        is_found = true;
    }
    if (!is_found) refuse(at, word, is_position, is_pattern);
}

kl_column_list kl_choose_columns(kl_arena *arena, kl_texts *names, kl_column_words chosen,
                                 kl_column_words without)
{
    kl_job *job = arena->job;
    choice at = {job, names, kl_arena_alloc(arena, names->count, sizeof(bool)),
                 .list.columns = kl_arena_alloc(arena, names->count, sizeof(int64_t))};
    if (chosen.count + without.count > 1) kl_texts_index(job, names);
    for (int64_t i = 0; i < without.count && kl_check(job) == KL_OK; i++)
        take_named(&at, without.each[i], false);
    for (int64_t i = 0; i < chosen.count && kl_check(job) == KL_OK; i++)
        take_named(&at, chosen.each[i], true);
    for (int64_t j = 0; job->status == KL_OK && chosen.count == 0 && j < names->count; j++)
        take(&at, j, true);
    return at.list;
}
