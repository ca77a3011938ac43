/* The thread that owns the session, runs its commands in turn, and keeps the board up to date. */
#pragma once

#include "app/arguments.h"
#include "app/tui/shared_state.h"

typedef struct {
    shared_state shared;
    session *session;
    const arguments *startup;
    pthread_t thread;
    console before;
    bool has_failed;                /* the command whose outcome is being printed */
    double progress_ms, partial_ms; /* when each was last posted */
    int step;                       /* a descriptor, for tests: each partial result waits for a byte of it */
} worker;

/* It runs what the command line asks for first. NULL if it cannot start. */
worker *worker_start(session *owned, const arguments *startup, int width);

void worker_enqueue(worker *to, const char *commands);

/* Cancels what is running and forgets what is waiting. False if there was neither. */
bool worker_cancel(worker *of);

/* False if it would not stop, being stuck in a read perhaps: the session is then still its own. */
bool worker_stop(worker *stopped);
