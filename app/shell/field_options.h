/* Values in numeric options, as in k=s.best_k. */
#pragma once

#include "app/shell/call.h"

/* Returns an option's text with each name of a value in it replaced by the number that it holds. A vector may
 * stand for a list. If the option is not numeric, or names no value, the text is returned as it is. */
word with_numbers_of_fields(call *in, const option *form, word text);
