/* The leading eigenpairs of a positive semidefinite operator, by the Lanczos iteration with full
 * reorthogonalisation and locking (Parlett, The Symmetric Eigenvalue Problem, 13). */
#pragma once

#include "engine/core/memory.h"

typedef struct {
    int64_t size;
    void (*apply)(void *state, const double *vector, double *to); /* both in the device's memory */
    void *state;
    double work;  /* multiply-adds that one application takes */
    double noise; /* the operator's own rounding error, below which eigenvalues mean nothing */
} kl_symmetric_operator;

typedef struct {
    double *values;  /* [count], from the greatest down */
    double *vectors; /* [count][size], on the host */
    double error;    /* 0, or if some did not converge, their largest residual over their value */
} kl_eigenpairs;

/* The result lasts as long as the arena. Its bits depend on the operator's alone. */
kl_eigenpairs kl_leading_eigenpairs(kl_arena *arena, const kl_symmetric_operator *matrix, int64_t count);
