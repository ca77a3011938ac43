/* What the prompts and the progress line ask of the terminal. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

/* Set by Ctrl-C. It is every job's cancel flag. */
extern atomic_bool interrupted;

void catch_interrupts(void);

bool terminal_is_dumb(void);

/* Returns false under NO_COLOR, or on a dumb terminal. */
bool terminal_has_colour(void);

int terminal_width(int descriptor);
