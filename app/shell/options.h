/* Reads an option's text as its type says. */
#pragma once

#include "app/shell/command.h"
#include "app/shell/words.h"
#include "engine/core/memory.h"
#include "engine/core/small_string.h"
#include "engine/core/suggestion.h"
#include "engine/count/count.h"

/* A parsed option. Only the members for its type are set. With no text and no default, all are 0. */
typedef struct {
    bool given;
    const char *text;
    int64_t
        integer; /* also a size, a flag, and a choice's index, which is -1 for a value that is no choice */
    double number, last; /* an interval's two ends; a plain number is in `number` */
    kl_range range;
    kl_device_choice device;
    int64_t *list; /* also a shape */
    const char **texts;
    int64_t count; /* of `list` or `texts` */
} option_value;

/* Parses `text` into `value`, whose lists and texts are allocated from the arena. */
kl_status parse_option(kl_arena *arena, const option *form, word text, option_value *value);

/* A path with its ~ expanded. */
const char *expand_path(kl_arena *arena, word path);

/* Parses an integer, written in full or as a whole number like 1e6. */
bool parse_integer(const char *start, const char *end, kl_int128 *integer);

/* Returns an option's usage, like k=N or layout=c|f. */
kl_small_string option_usage(const option *form);

/* Returns an option's help text, followed by its default. */
kl_small_string option_help(const option *form);
