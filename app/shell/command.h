/* The command table. Parsing, help, completion, "did you mean" and the manual's reference all come from it.
 */
#pragma once

#include <stdint.h>

#include "engine/core/small_string.h"
#include "engine/core/suggestion.h"

typedef enum {
    OPTION_INTEGER,  /* from `min` to `max` */
    OPTION_NUMBER,   /* finite, and no less than `min` */
    OPTION_SIZE,     /* bytes, like 512M */
    OPTION_FLAG,     /* yes or no */
    OPTION_CHOICE,   /* one of `choices` */
    OPTION_RANGE,    /* A..B, of integers */
    OPTION_INTERVAL, /* A..B, of any numbers */
    OPTION_LIST,     /* whole numbers from `min` on: 2,4..8,10..20:5 */
    OPTION_SHAPE,    /* 3x4; a side may be -1 if `min` is */
    OPTION_DEVICE,
    OPTION_TEXT,    /* `choices`, if any, are only suggestions */
    OPTION_COLUMNS, /* names or positions, with commas between */
    OPTION_STATES,  /* with commas between */
    OPTION_VALUE,   /* a value's name, or one of `choices` */
    OPTION_FILE,
    OPTION_OBJECT, /* a path within the file that is the command's argument */
    OPTION_EXPRESSION,
    OPTION_CONDITION /* VECTOR<op>VALUE; it may be given many times, and the command reads it */
} option_type;

typedef struct {
    const char *name;
    option_type type;
    const char *default_text; /* the default, as it would be typed; or NULL */
    const char *help;
    int64_t min, max; /* `max` 0 sets no limit */
    const char *const *choices;
} option;

enum {
    MAKES_VALUE = 1,      /* its value is `ans` unless it is given a name */
    COMPUTES = 2,         /* it runs on a device, so it takes device= and threads= */
    IS_TIMED = 4,         /* `timing` reports it */
    ALWAYS_PRINTS = 8,    /* it prints even under --quiet */
    TAKES_ANY_WORDS = 16, /* a word that is none of its options is an argument, and ends them */
    NOT_REPLAYED = 32,    /* `history` leaves it out */
    MAY_BE_NAMED = 64,    /* it has a value if it is given a name, and leaves `ans` alone */
    BY_BLOCKS = 128,      /* it takes lazy arrays; other commands get them read into memory */
    SHARES_ROWS = 256,    /* it divides rows among MPI ranks; otherwise each rank runs it all */
    ROOT_ONLY = 512,      /* rank 0 runs it, since it only prints or saves */
    RUNS_COMMAND = 1024,  /* its arguments are OPTION=V1,V2... of another command, and then that command */
    TAKES_PAIRS = 2048,   /* a NAME=... that is none of its options is an argument */
    SCALES_OUT = BY_BLOCKS | SHARES_ROWS
};

enum { MAX_OPTION_GROUPS = 4, MAX_OPTIONS = 24 };

typedef struct call call;

typedef struct {
    const char *name; /* one word or two */

    /* The arguments' placeholders, like "X [LABELS] NAME...". They set how many arguments are allowed, and
     * how each is completed. */
    const char *arguments;
    const char *summary, *details, *example;
    unsigned flags;
    void (*run)(call *);
    const option *options[MAX_OPTION_GROUPS]; /* each group ends in an entry with no name */
    const char *(*name_for)(call *);          /* its value's name, if that is not `ans` */
    const char *synonyms; /* other programs' names for it, space-separated, for "did you mean" */
} command;

typedef struct {
    const char *title;
    const command *commands; /* ends in an entry with no name */
} command_group;

/* Ends in an entry with no title. */
extern const command_group command_groups[];

/* Return the command, or a command's option, at `index`; NULL past the last. */
const command *command_at(int index);
const option *option_at(const command *of, int index);

/* Looks up a command by its name of one or two words. `second` is the word after `first`, or NULL. `words`
 * receives how many the name took. */
const command *find_command(const char *first, const char *second, int *words);

const option *find_option(const command *of, const char *name, int length);

/* Offers `name` as a "did you mean" candidate. It wins outright if the misspelt word is one of the command's
 * synonyms. */
void consider_command(kl_suggestion *best, const command *candidate, const char *name);

/* Returns a usage line, like "silhouette X LABELS". */
kl_small_string synopsis_of(const command *of);

/* The placeholder of an argument, like "FILE", without brackets or dots; empty if there is no such argument.
 */
typedef struct {
    char name[24];
    int min, max; /* how many arguments the command takes */
} argument_form;

argument_form argument_at(const command *of, int index);
