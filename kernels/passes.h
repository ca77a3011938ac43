/* The list of back-end passes. kl_backend's members, and each back end's prototypes and table, expand from
 * it. To add a pass, list it here and define it under cpu/ and cuda/. */
#pragma once

#include "kernels/block.h"
#include "kernels/cluster/pairwise.h"
#include "kernels/cluster/sampling.h"
#include "kernels/cluster/sums.h"
#include "kernels/count/events.h"
#include "kernels/count/windows.h"
#include "kernels/data/arithmetic.h"
#include "kernels/data/expression.h"
#include "kernels/data/gather.h"
#include "kernels/data/groups.h"
#include "kernels/data/pca.h"
#include "kernels/similarity/distance.h"
#include "kernels/similarity/soft_cosine.h"

/* Expands X(name, parameters...) for each pass. Every pass also takes its kl_device first, and returns void.
 */
#define KL_EACH_PASS(X)                                                                                      \
    X(convert, kl_block block, void *to, kl_dtype dtype)                                                     \
    X(arithmetic, kl_block block, const kl_arithmetic_pass *pass)                                            \
    X(extent, kl_block block, kl_extent *widened)                                                            \
    X(gather, kl_block block, const kl_gather_pass *pass)                                                    \
    X(transpose, kl_block block, const kl_transpose_pass *pass)                                              \
    X(evaluate, kl_entries rows, const kl_evaluate_pass *pass)                                               \
    X(moments, kl_entries rows, const kl_moments_pass *pass)                                                 \
    X(group_rows, const kl_group_rows_pass *pass)                                                            \
    X(centre_distances, kl_entries rows, const kl_centre_distances_pass *pass)                               \
    X(group_argmin, const kl_group_argmin_pass *pass)                                                        \
    X(scale_columns, kl_block block, const kl_scale_pass *pass)                                              \
    X(reduce_rows, kl_entries rows, const kl_row_pass *pass)                                                 \
    X(gram, kl_block block, const kl_gram_pass *pass)                                                        \
    X(covariance, const kl_covariance_pass *pass)                                                            \
    X(multiply, kl_entries rows, const kl_multiply_pass *pass)                                               \
    X(normal_product, kl_entries rows, const kl_normal_pass *pass)                                           \
    X(matrix_vector, kl_block matrix, const double *vector, double *to)                                      \
    X(orthonormalise, const kl_orthonormalise_pass *pass)                                                    \
    X(count, kl_block block, const kl_count_pass *pass)                                                      \
    X(distinct, kl_block block, const kl_distinct_pass *pass)                                                \
    X(window_keys, kl_block block, const kl_window_keys_pass *pass)                                          \
    X(commonest, const kl_commonest_pass *pass)                                                              \
    X(assign, kl_block block, const kl_assign_pass *pass)                                                    \
    X(accumulate, kl_block block, const kl_accumulate_pass *pass)                                            \
    X(prefix_sum_sets, const kl_prefix_sum_pass *pass)                                                       \
    X(update_centroids, const kl_update_pass *pass)                                                          \
    X(wcss, kl_block block, const kl_wcss_pass *pass)                                                        \
    X(silhouette, kl_block block, const kl_silhouette_pass *pass)                                            \
    X(own_distances, kl_block block, const kl_distances_pass *pass)                                          \
    X(farthest_row, kl_block block, const kl_farthest_pass *pass)                                            \
    X(list_contenders, kl_block block, const kl_race_pass *pass)                                             \
    X(pairwise_sums, kl_block block, const kl_pairwise_pass *pass)                                           \
    X(pairwise_silhouette, int64_t queries, const kl_pairwise_pass *pass)                                    \
    X(lift_rows, const kl_lift_pass *pass)                                                                   \
    X(pack_unit_rows, const kl_pair_operand *rows)                                                           \
    X(cosine_filter, const kl_cosine_filter_pass *pass)                                                      \
    X(cosine_recheck, const kl_recheck_pass *pass)                                                           \
    X(cosines, const kl_pair_range *range, double *scores)                                                   \
    X(top_k, const kl_top_k_pass *pass)                                                                      \
    X(index_coo, const kl_coo_matrix *pairs)                                                                 \
    X(inverse_norms, const kl_inverse_norms_pass *pass)                                                      \
    X(soft_cosines, const kl_soft_cosine_pass *pass)

/* Passes that only a GPU has. */
#define KL_EACH_GPU_PASS(X)                                                                                  \
    X(measure_drifts, const kl_drift_pass *pass)                                                             \
    X(sort_events, const kl_sort_events_pass *pass)                                                          \
    X(normalise, const kl_normalise_pass *pass)                                                              \
    X(pack_tiles, kl_block block, const kl_pack_pass *pass)
