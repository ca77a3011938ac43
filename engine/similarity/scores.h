/* Where a comparison's scores go, a band of rows at a time: into the whole matrix, or into each row's top N.
 */
#pragma once

#include "engine/core/source.h"
#include "engine/similarity/similarity.h"

typedef struct {
    kl_arena arena;
    int64_t rows, columns;
    kl_rank_pass ranking; /* its `top` is 0 if every score is kept */
    kl_mirror best;
    kl_value *score, *index;
} kl_scores;

/* With `own` not negative, row r is column r + own, and is not its own neighbour. Refuses what would not fit.
 * Free the scores whatever comes of it. */
kl_scores kl_scores_open(kl_job *job, int64_t rows, int64_t columns, int64_t top, int64_t own);

/* Takes the device's memory, once the job has one. */
void kl_scores_place(kl_scores *scores);

/* Calls `pass` for one band after another. It is to write [rows][columns] scores on the device. */
void kl_score_bands(kl_scores *scores, kl_band_cost cost,
                    void (*pass)(void *state, int64_t first_row, int64_t rows, double *band), void *state);

/* Leaves `score` whole, and `index` if there is a top. */
kl_status kl_scores_finish(kl_scores *scores);

void kl_scores_free(kl_scores *scores);

/* The two kinds of comparison. The first adds what it finds of the terms to `result`. */
void kl_score_documents(kl_scores *scores, kl_value *queries, kl_value *collection,
                        const kl_similarity_options *options, kl_value *result);
void kl_score_rows(kl_scores *scores, kl_value *a, int32_t *picks, kl_value *b);
