/* The eigenvalues and eigenvectors of a symmetric matrix. */
#pragma once

#include "engine/core/memory.h"

typedef struct {
    double *values;  /* [size], in no order */
    double *vectors; /* [size][size], one a row */
    double trace;
} kl_eigensystem;

/* `matrix` is [size][size], with no negative eigenvalue, and is spoiled. The outcome is from the arena. */
kl_eigensystem kl_solve_symmetric(kl_arena *arena, double *matrix, int64_t size);
