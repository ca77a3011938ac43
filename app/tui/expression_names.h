/* What may complete the name at the end of an expression: columns, values, their fields, and functions. */
#pragma once

#include "app/tui/inventory.h"

/* Returns the characters that may come just before that name. */
const char *name_delimiters(const char *expression);

/* Calls `offer` with each text that could replace what follows the last of those. `table` names the value
 * whose columns are in scope, or is NULL. */
void list_expression_names(const inventory *values, const char *table, const char *expression,
                           void (*offer)(void *owner, const char *text), void *owner);
