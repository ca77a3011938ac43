/* The list of back-end passes. kl_backend's members, and each back end's prototypes and table, expand from
 * it. To add a pass, list it here and define it under cpu/ and cuda/. */
#pragma once

#include "kernels/cluster/pairwise.h"
#include "kernels/cluster/sample_row.h"
#include "kernels/cluster/sums.h"
#include "kernels/count/count.h"
#include "kernels/data/arithmetic.h"
#include "kernels/similarity/soft_cosine.h"
#include "kernels/similarity/top_k.h"

/* Consecutive rows of an array. Clustering passes take float32 or float64; the others take any type. */
typedef struct {
    const void *data; /* [rows][columns] */
    kl_dtype dtype;
    int64_t rows, columns;
    int64_t first_row; /* in the whole array */
} kl_block;

/* Expands X(name, parameters...) for each pass. Every pass also takes its kl_device first, and returns void.
 */
#define KL_EACH_PASS(X)                                                                                      \
    X(convert, kl_block block, void *to, kl_dtype dtype)                                                     \
    X(arithmetic, kl_block block, const kl_arithmetic_pass *pass)                                            \
    X(extent, kl_block block, kl_extent *widened)                                                            \
    X(count, kl_block block, const kl_count_pass *pass)                                                      \
    X(distinct, kl_block block, const kl_distinct_pass *pass)                                                \
    X(assign, kl_block block, const kl_assign_pass *pass)                                                    \
    X(move, kl_block block, const kl_move_pass *pass)                                                        \
    X(carry, const kl_carry_pass *pass)                                                                      \
    X(centre, const kl_centre_pass *pass)                                                                    \
    X(spread, kl_block block, const kl_spread_pass *pass)                                                    \
    X(score, kl_block block, const kl_score_pass *pass)                                                      \
    X(draw, kl_block block, const kl_draw_pass *pass)                                                        \
    X(pairs, kl_block block, const kl_pairs_pass *pass)                                                      \
    X(pair_scores, int64_t queries, const kl_pairs_pass *pass)                                               \
    X(directions, const kl_directions *rows)                                                                 \
    X(screen, const kl_screen_pass *pass)                                                                    \
    X(confirm, const kl_confirm_pass *pass)                                                                  \
    X(cosines, const kl_window *window, double *scores)                                                      \
    X(rank, const kl_rank_pass *pass)                                                                        \
    X(index_links, const kl_links *pairs)                                                                    \
    X(units, const kl_units_pass *pass)                                                                      \
    X(products, const kl_products_pass *pass)

/* Passes that only a GPU has. They make, from rows that it holds, what the host would otherwise upload. */
#define KL_EACH_GPU_PASS(X)                                                                                  \
    X(normalise, const kl_normalise_pass *pass)                                                              \
    X(pack, kl_block block, const kl_pack_pass *pass)
