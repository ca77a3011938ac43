/* Reads an option's text as its type says. */
#pragma once

#include "app/shell/command.h"
#include "app/shell/words.h"
#include "engine/core/memory.h"
#include "engine/core/small_string.h"
#include "engine/core/suggestion.h"
#include "engine/count/count.h"

/* Only what suits the option's type is set. With no text and no default, all is 0. */
typedef struct {
    bool given;
    const char *text;
    int64_t
        integer; /* also a size, a flag, and a choice's index, which is -1 for a value that is no choice */
    double number, last; /* an interval runs from one to the other */
    kl_range range;
    kl_device_choice device;
    int64_t *list; /* also a shape */
    const char **texts;
    int64_t count; /* of either */
} option_value;

/* What it needs to keep comes from the arena. */
kl_status parse_option(kl_arena *arena, const option *form, word text, option_value *value);

/* A path with its ~ expanded. */
const char *expand_path(kl_arena *arena, word path);

/* Digits, or a number like 1e6 that is whole. */
bool parse_integer(const char *start, const char *end, kl_int128 *integer);

/* Like k=N or layout=c|f. */
kl_small_string option_usage(const option *form);

/* Its help, and then its default. */
kl_small_string option_help(const option *form);
