/* The shared UI state: all that the worker and the UI thread share. Whoever reads or writes it holds `lock`.
 * It has only copies, so the UI thread never touches a value. */
#pragma once

#include <pthread.h>

#include "app/render/figure.h"
#include "app/tui/inventory.h"
#include "app/tui/transcript.h"

enum { MAX_FIGURES = 50 };

typedef struct queued_text {
    struct queued_text *next;
    char text[];
} queued_text;

/* The page of a table view that the UI thread is looking at. */
typedef struct {
    int64_t figure; /* its number among all figures ever made */
    viewport view;
    bool is_open; /* the worker has more to do for it */
} page_request;

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t wakes_worker;
    int wakes_screen; /* an eventfd */

    /* From the UI thread. */
    queued_text *first, *last;
    int waiting_count, width;
    bool closing;
    page_request page;
    atomic_bool interrupts_paging; /* there is something newer for the worker to do */

    /* From the worker. */
    bool busy, finished;
    kl_small_string device, running; /* `running` is empty between commands */
    double began_ms, progress;
    transcript transcript;
    int64_t figure_count; /* of all figures ever made */
    int64_t text_from;    /* the last command's first line, if it printed text and drew nothing; or -1 */
    figure *figures[MAX_FIGURES]; /* a ring buffer */
    figure *partial;
    figure timing;
    bool has_timing;
    inventory values; /* until the UI thread takes them */
    bool has_new_values;
} shared_state;
