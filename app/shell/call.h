/* One run of one command: its arguments and options, checked against the table, and what it makes. */
#pragma once

#include "app/shell/options.h"
#include "app/shell/session.h"
#include "engine/data/calc.h"

/* A command's output. The shell prints it; the command prints nothing itself. */
typedef struct {
    kl_value *value;  /* to be bound to a name */
    kl_value *report; /* a result: the fields to print, if they are not the value's own */
    kl_value *shown;  /* what `show` asks for */
    int64_t max_rows;
    figure *figure;
    char *text; /* prose, such as help */
    size_t text_length;
    exit_status inner; /* a sourced script's exit status; any failure is already printed */
} outcome;

struct call {
    session *session;
    script_place place;
    kl_job job;
    kl_arena arena;

    const command *command;
    const char *word;          /* the command as it was typed */
    const char *name;          /* to bind the value to, or NULL */
    bool names_its_value;      /* an unnamed value becomes `ans`, or is named after its file */
    kl_small_string made_name; /* storage for a name that the command chose */
    const word **arguments;
    word *conditions;
    int argument_count, condition_count;
    option_value options[MAX_OPTIONS];
    kl_value *held; /* a list, or NULL */

    outcome made;
};

void call_open(call *opened, session *in, script_place from);
void call_close(call *closed);

/* Finds the command that the words name, and checks the rest against it. */
kl_status call_bind(call *to, const word *words, int count);

/* Runs a bound call, unless it has already failed, and ends its job. */
kl_status call_run(call *bound);

/* Returns the command that a statement runs, or NULL. `end` receives the number of words up to the end of the
 * command's name. */
const command *command_of_statement(call *in, const statement *given, int *end);

/* Binds and runs a statement. `fault`, if not NULL, is why the statement could not be read. Every front end's
 * commands come through here. */
kl_status call_execute(call *opened, const statement *given, const char *fault);

/* Binds the call's value to its name, if it has one. Call this last, after the outcome is delivered, so that
 * a call that fails at any point changes no value. */
kl_status call_commit(call *ended);

/* Adds a call that succeeded to the session's timings, if its command is timed. It takes the spans from the
 * job. */
void keep_timing(call *ended);

static inline bool takes_option(const call *in, const char *name)
{
    return find_option(in->command, name, (int)strlen(name)) != NULL;
}

/* Returns the value of option `name`, which must be one of the command's. */
const option_value *option_of(const call *in, const char *name);

static inline int64_t integer_option(const call *in, const char *name)
{
    return option_of(in, name)->integer;
}

const char *path_argument(call *in, int index);

/* Like path_argument, for a file to be read. Fails the job if the file is absent and its name looks
 * misspelt. */
const char *input_argument(call *in, int index);

/* Whether a user can refer to the field as VALUE.FIELD. */
static inline bool is_nameable(const kl_field *field)
{
    return field && !(field->flags & KL_HIDDEN) && field->value->kind != KL_LIST;
}

/* Fails the job unless a value can have this name. */
kl_status check_name(kl_job *job, const char *name);

/* The value that a text like `r.labels` names, which lasts as long as the call. NULL, with the job failed, if
 * there is none. */
kl_value *find_value(call *in, const char *text);

/* The value that the part of a text before any dot names, or NULL. It never fails the job. */
kl_value *root_of(call *in, const char *text);

/* Whether a text like `r.labels` names a field or a column that exists. */
bool names_field(call *in, const char *text);

/* Like find_value, but a lazy array is read into memory unless the command works by blocks. */
kl_value *named_value(call *in, const char *text);

/* Returns what follows the dot in a text like `r.labels`, or NULL. */
static inline const char *field_name(const char *text)
{
    const char *dot = strchr(text, '.');
    return dot ? dot + 1 : NULL;
}

static inline kl_value *value_argument(call *in, int index)
{
    return named_value(in, in->arguments[index]->text);
}

/* The value that an option names, or NULL if it is not given. */
static inline kl_value *value_option(call *in, const char *name)
{
    return option_of(in, name)->given ? named_value(in, option_of(in, name)->text) : NULL;
}

/* Like value_option, but a fit's labels may come in the bytes that they are kept in, which saves widening
 * them. */
kl_value *labels_option(call *in, const char *name);

/* Gives an expression the session's values. */
kl_scope scope_of(call *in);

/* Copies `length` bytes of text into the call's arena, and adds a NUL. Returns NULL if the job has failed. */
char *copied(call *in, const char *text, size_t length);

/* Takes over a reference, to release it when the call closes. Returns `value`, which may be NULL, or NULL if
 * the job has failed. */
kl_value *hold(call *in, kl_value *value);

/* Prints a call's outcome, or its failure, in the session's format. */
void print_outcome(call *ended);
void print_failure(call *failed);
