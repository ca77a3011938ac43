/* Where a comparison's scores go: into the full matrix, into each row's top-k, or into a list of those above
 * a threshold. Each rank scores its own columns, in tiles that fit its device, and each tile a band of rows
 * at a time. */
#pragma once

#include "engine/core/source.h"
#include "engine/similarity/pair_list.h"
#include "engine/similarity/similarity.h"

typedef struct {
    kl_arena arena;
    int64_t rows, columns;
    kl_top_k_pass top_k; /* its `top` is 0 if every score is kept */
    kl_value *best;      /* from kl_new_matches */
    bool has_bounds;     /* `best` starts with matches to beat, and not empty */
    kl_value *score, *index;
    kl_pair_list *above; /* takes the scores in place of the three values; or NULL */
} kl_score_matrix;

/* Room for [rows][top] matches, as pairs of int64. */
static inline kl_value *kl_new_matches(kl_job *job, int64_t rows, int64_t top)
{
    return kl_matrix(job, KL_INT64, rows, top * (int64_t)(sizeof(kl_match) / sizeof(int64_t)));
}

/* Refuses operands with no rows or too many, and returns `top`, lowered to the rows there are to choose from.
 */
int64_t kl_check_comparison(kl_job *job, int64_t rows, int64_t columns, int64_t top, bool skips_self);

/* Allocates the scores, and refuses what would not fit. If `own` is not negative, row r is column r + own,
 * and is left out of its own top-k. Free the scores even if the job fails. */
kl_score_matrix kl_score_matrix_open(kl_job *job, int64_t rows, int64_t columns, int64_t top, int64_t own);

/* The device memory that one operand's rows take. */
typedef struct {
    int64_t row_bytes;
    const int64_t *starts; /* CSR row offsets, or NULL: see kl_csr */
    int64_t entry_bytes;
} kl_operand_cost;

/* Returns the rows from `first` on that fit on the device beside the other operand's. */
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

/* Calls `pass` for each band of the tile's rows. It must write [rows][the tile's columns] scores to `band`,
 * on the device. */
void kl_score_bands(kl_tile *tile, kl_band_cost cost,
                    void (*pass)(void *state, int64_t first_row, int64_t rows, double *band), void *state);

/* Combines all ranks' scores into `score`, and for a top-k into `index` too. */
kl_status kl_score_matrix_finish(kl_score_matrix *scores);

void kl_score_matrix_free(kl_score_matrix *scores);

/* Returns a matrix with no columns, by which a result keeps some rows' names. NULL if there are none. */
kl_value *kl_carrier_of_names(kl_job *job, kl_texts *names);

/* kl_score_documents computes soft cosines, and adds the terms' statistics to `result`. kl_score_rows
 * computes cosines of numeric rows. */
void kl_score_documents(kl_score_matrix *scores, kl_value *queries, kl_value *collection,
                        const kl_similarity_options *options, kl_value *result);
void kl_score_rows(kl_score_matrix *scores, kl_value *a, int32_t *picks, kl_value *b);
