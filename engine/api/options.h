/* Reads a caller's list of options. Of two with one name the later holds. A bad one fails the job, and reads
 * as its default. */
#pragma once

#include "engine/core/memory.h"
#include "engine/count/count.h"

enum { KL_MAX_OPTIONS = 24 };

typedef struct {
    kl_arena arena;
    const kl_option *given;
    const char *asked[KL_MAX_OPTIONS];
    int asked_count;
} kl_options;

/* NULL if it is not given. */
const kl_option *kl_find_option(kl_options *options, const char *name);

int64_t kl_whole_option(kl_options *options, const char *name, int64_t fallback, int64_t least, int64_t most);

/* Finite, and not negative. */
double kl_real_option(kl_options *options, const char *name, double fallback);

/* yes or no, or 1 or 0. */
bool kl_flag_option(kl_options *options, const char *name, bool fallback);

/* An index into `choices`, which end in NULL. The first is the default. */
int kl_choice_option(kl_options *options, const char *name, const char *const *choices);

/* A number, or a matrix of them, each `least` or more. They last as long as the arena. NULL if not given. */
const kl_int128 *kl_wholes_option(kl_options *options, const char *name, int64_t least, int64_t *count);

/* Fails the job if an option was given that nothing has asked for. */
kl_status kl_refuse_other_options(kl_options *options, const char *command);
