/* Formats numbers, sizes and shapes for people. Each string is returned in a struct, to be used in place as
 * `.text`. */
#pragma once

#include "kernels/dtype.h"

typedef struct {
    char text[200];
} kl_small_string;

kl_small_string kl_format_count(int64_t count);      /* 1,234,567 */
kl_small_string kl_format_large_count(double count); /* the same, or 1e+30 where no integer holds it */
kl_small_string kl_format_size(double bytes);        /* 1.5 GiB */
kl_small_string kl_format_time(double ms);           /* 12.3 ms */
kl_small_string kl_format_shape(int ndim, const int64_t *shape); /* 3x4 */
kl_small_string kl_format_real(double value); /* the shortest text that reads back the same */
kl_small_string kl_excerpt(const char *text,
                           int64_t length); /* the first 60 bytes at most, cut between characters */

/* Adds an item to a list "a, b, c", which ends in "..." when it is full. */
void kl_append_to_list(char *list, size_t size, const char *item);

/* In kl_dtype's order, and then NULL. */
extern const char *const kl_dtype_names[KL_DTYPES + 1];
