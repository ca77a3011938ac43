/* The pass that copies chosen rows of a block. */
#pragma once

#include "kernels/dtype.h"

typedef struct {
    const int64_t *rows; /* [count], within the block */
    int64_t count;
    void *to; /* [count][the block's columns], in the block's type */
} kl_gather_pass;
