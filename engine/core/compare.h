/* Comparing numbers and values. */
#pragma once

#include "engine/core/value.h"

/* A qsort comparator for doubles, ascending. */
int kl_rising_reals(const void *a, const void *b);

/* Whether two values have the same form, the same integers and text, and floats within one part in 10^9. */
bool kl_values_agree(const kl_value *a, const kl_value *b);
