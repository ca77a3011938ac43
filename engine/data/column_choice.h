/* Finds columns by what the user typed: a name, a position or A..B among all the columns, or a shell pattern
 * like Mnt*, where no column has that very name. */
#pragma once

#include "engine/core/memory.h"
#include "engine/core/texts.h"

typedef struct {
    const char *const *each;
    int64_t count;
} kl_column_words;

typedef struct {
    int64_t *columns; /* in the arena */
    int64_t count;
} kl_column_list;

/* Lists the columns that `chosen` names, or all of them if it is empty, less those that `without` names. Each
 * comes once, where it is first named. */
kl_column_list kl_choose_columns(kl_arena *arena, kl_texts *names, kl_column_words chosen,
                                 kl_column_words without);
