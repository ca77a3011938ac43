/* Where a comparison's scores go: into the whole matrix, or into each row's top N. Each rank scores its own
 * columns, in tiles that its device has room for, and a tile a band of rows at a time. */
#pragma once

#include "engine/core/source.h"
#include "engine/similarity/similarity.h"

typedef struct {
    kl_arena arena;
    int64_t rows, columns;
    kl_top_k_pass top_k; /* its `top` is 0 if every score is kept */
    kl_value *best;      /* [rows][top] kl_match, as pairs of int64 */
    kl_value *score, *index;
} kl_score_matrix;

/* With `own` not negative, row r is column r + own, and is not its own neighbour. Refuses what would not fit.
 * Free the scores whatever comes of it. */
kl_score_matrix kl_score_matrix_open(kl_job *job, int64_t rows, int64_t columns, int64_t top, int64_t own);

/* What the rows of one side take on a device. */
typedef struct {
    int64_t row_bytes;
    const int64_t *starts; /* if set, each has so many entries too: see kl_csr */
    int64_t entry_bytes;
} kl_operand_cost;

/* The rows from `first` on that can be on the device beside those of another side. */
kl_part kl_part_that_fits(const kl_job *job, kl_operand_cost cost, int64_t first, int64_t end);

/* Within a tile, rows and columns count from its first. */
typedef struct {
    kl_arena arena;
    kl_score_matrix *scores;
    kl_part rows, columns;
    kl_top_k_pass top_k;
} kl_tile;

void kl_score_tiles(kl_score_matrix *scores, kl_operand_cost of_rows, kl_operand_cost of_columns,
                    void (*score)(void *state, kl_tile *tile), void *state);

/* Calls `pass` for one band after another. It is to write [rows][the tile's columns] scores on the device. */
void kl_score_bands(kl_tile *tile, kl_band_cost cost,
                    void (*pass)(void *state, int64_t first_row, int64_t rows, double *band), void *state);

/* Leaves `score` whole, and `index` if there is a top. */
kl_status kl_score_matrix_finish(kl_score_matrix *scores);

void kl_score_matrix_free(kl_score_matrix *scores);

/* The two kinds of comparison. The first adds what it finds of the terms to `result`. */
void kl_score_documents(kl_score_matrix *scores, kl_value *queries, kl_value *collection,
                        const kl_similarity_options *options, kl_value *result);
void kl_score_rows(kl_score_matrix *scores, kl_value *a, int32_t *picks, kl_value *b);
