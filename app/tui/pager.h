/* The worker's side of the table view. The UI thread says which page it is looking at, and the worker, which
 * owns the values, fetches it. */
#pragma once

#include "app/shell/call.h"
#include "app/tui/shared_state.h"

/* Returns the first page of the data that a command made or showed whole, which the caller frees; or NULL. */
figure *first_page(call *ended);

/* Does one piece of what the UI thread last asked for: the rows, or if `is_idle`, one column's summary. Call
 * it without the lock. */
void serve_page(session *in, shared_state *shared, bool is_idle);

/* For the UI thread, which holds the lock: asks for a page of figure `number`, if that is a table view. */
void ask_for_page(shared_state *shared, int64_t number, viewport view);
