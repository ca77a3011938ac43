/* A session: the values, the settings and the record of what was run. One thread uses it at a time. */
#pragma once

#include "app/render/figure.h"
#include "app/render/trace.h"
#include "app/shell/journal.h"
#include "app/shell/words.h"
#include "engine/core/workspace.h"

typedef enum { FORMAT_TABLE, FORMAT_CSV, FORMAT_JSON } output_format;

extern const char *const format_names[];

/* The width of output to a file or a pipe, and the most that a plot or a paragraph takes on a terminal. */
enum { USUAL_WIDTH = 100 };

/* Where results and messages go. */
typedef struct {
    FILE *out, *err;
    int width;
    look look;
    bool is_terminal;    /* whether `out` is a terminal */
    bool is_width_given; /* by $COLUMNS, so plots take all of it */
} console;

typedef enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2, EXIT_INTERRUPTED = 130 } exit_status;

/* Where a statement came from, and the `source` commands that led there. */
typedef struct script_place {
    const char *file; /* NULL at the prompt */
    int line, depth;
    const struct script_place *caller;
} script_place;

typedef struct call call;

/* Callbacks for a front end that shows work in progress. Each may be NULL. */
typedef struct {
    kl_observer observer;
    void (*began)(void *owner, const statement *running);
    void (*ended)(void *owner, call *ended); /* before its outcome or failure is printed */
    void (*committed)(void *owner);          /* after it is printed, and its value has its name */
    bool shows_figures;                      /* the front end draws figures, so they are not printed */
} listener;

typedef struct {
    kl_context context; /* first, so that a value's context is its session */
    kl_workspace workspace;
    kl_workspace arguments; /* values that kl_run was given, under names that last for that command */
    console console;
    listener listener;
    definitions defined;
    atomic_bool *cancel;

    output_format format;
    bool quiet, keep_going, prints_timing;
    bool echoes;          /* prints each statement, as if it had been typed */
    bool expects_compute; /* a command will compute, so a large load starts CUDA early */
    bool prefers_gpu;     /* under device=auto, even for small jobs */
    bool quitting;

    timed_command *timings;
    int timing_count;
    char **history; /* the statements that succeeded */
    int history_count;
    journal journal;
} session;

void session_open(session *opened, atomic_bool *cancel);
void session_close(session *closed);

/* Runs a statement and prints its outcome or failure. `fault`, if not NULL, is why it could not be parsed. */
exit_status run_statement(session *in, const statement *given, script_place from, const char *fault);

/* Whether to run the next statement, after one that ended with `status`. */
bool goes_on(const session *in, exit_status status, bool in_script);

/* Run a script from a text or a stream. Both stop at the first failure, unless `keep_going` is set. */
exit_status run_text(session *in, const char *text, script_place from);
exit_status run_stream(session *in, FILE *stream, const char *name);

/* Reads a script in any encoding that a data file may have. Free the text with kl_free. */
kl_status read_script(kl_job *job, const char *path, char **text);

/* Whether the text holds a command that computes. */
bool computes(const char *text);

/* Whether the text ends within quotes or after a \. */
bool is_unfinished(const char *text);
