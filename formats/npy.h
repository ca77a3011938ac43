/* The header of a .npy file, for the reader and the writer of .npz. */
#pragma once

#include "formats/binary.h"

typedef struct {
    char bytes[384];
    int length;
} kl_npy_header;

/* Returns all that goes before an array's elements. `type` is like <U8, or NULL for the array's own. */
kl_npy_header kl_npy_header_for(const kl_value *array, const char *type);

/* Whether all that follows the header is an array's elements as they lie in memory. If so, `layout` describes
 * them. It reads only the input's head. */
bool kl_is_plain_npy(kl_job *job, const kl_input *input, kl_layout *layout);
