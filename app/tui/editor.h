/* Readline as both prompts set it up: with history that lasts, and kloupe's completion. */
#pragma once

#include "app/tui/inventory.h"

#define PROMPT "kloupe> "
#define CONTINUATION_PROMPT "   ...> "

/* Completion reads the inventory, which must last until editor_close. */
void editor_open(const inventory *values);
void editor_close(void);

/* Takes what was entered, which after a paste is many lines, and adds it to the history. Each line that
 * completes some commands goes to `run`, until that returns false. */
void editor_accept(const char *lines, bool (*run)(void *owner, const char *commands), void *owner);

/* Whether the statement typed so far needs more lines. */
bool editor_is_continuing(void);

/* What Ctrl-C does: forgets the line, any before it, and any search or key sequence. */
void editor_abandon(void);
