/* The eigenvalues and eigenvectors of a symmetric tridiagonal matrix, by the implicit QR algorithm with
 * Wilkinson's shift (Golub and Van Loan, Matrix Computations, 8.3). It logs its rotations and replays them
 * for the vectors that are wanted, so that the others cost nothing. Every processor gives the same bits. */
#pragma once

#include "engine/core/memory.h"

typedef struct {
    double value;
    double last; /* the last component of its vector */
    int64_t place;
} kl_eigenvalue;

typedef struct {
    int64_t size, rotation_count;
    kl_eigenvalue *values; /* [size], from the greatest down */
    const struct kl_rotation *rotations;
} kl_spectrum;

/* `entries` holds each row's diagonal entry, and then the one to its right; the last row's is not read. The
 * spectrum lasts as long as the arena. */
kl_spectrum kl_solve_tridiagonal(kl_arena *arena, const double (*entries)[2], int64_t size);

/* Returns the vectors of the first `count` values, as [count][size]. */
double *kl_leading_vectors(kl_arena *arena, const kl_spectrum *spectrum, int64_t count);
