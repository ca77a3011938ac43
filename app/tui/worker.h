/* The thread that owns the session, runs its commands in turn, and keeps the shared UI state up to date. */
#pragma once

#include "app/arguments.h"
#include "app/tui/shared_state.h"

typedef struct {
    shared_state shared;
    session *session;
    const arguments *startup;
    pthread_t thread;
    console before;
    kl_small_string running;        /* the start of the command in hand */
    bool has_failed;                /* the command whose outcome is being printed */
    double progress_ms, partial_ms; /* when each was last posted */
    int step;                       /* a descriptor, for tests: each partial result waits for a byte of it */
} worker;

/* Starts the worker, which first runs what the command line asks for. Returns NULL if it cannot start. */
worker *worker_start(session *owned, const arguments *startup, int width);

void worker_enqueue(worker *to, const char *commands);

/* Cancels the running command and clears the queue. Returns false if the worker was idle. */
bool worker_cancel(worker *of);

/* Stops and frees the worker. Returns false if it would not stop, being stuck in a read perhaps: it then
 * still owns the session. */
bool worker_stop(worker *stopped);
