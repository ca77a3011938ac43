/* The clusters' exact sums, which stay on the device, and the means that follow from them. */
#pragma once

#include "engine/cluster/fits.h"

void kl_sums_open(kl_fits *fits);

/* These bring the sums and sizes of some sets up to date with their labels. Begin, move each block once
 * its labels are in their place, and end. With `afresh`, the rows had none before. */
void kl_begin_moves(kl_fits *fits, kl_sets sets, bool afresh);
void kl_move_block(kl_fits *fits, kl_sets sets, kl_block block, bool afresh);
kl_status kl_end_moves(kl_fits *fits, kl_sets sets);

/* To move single rows between a fit's clusters on the host: pull, move each, and push. */
void kl_pull_sums(kl_fits *fits, const kl_fit *fit);
void kl_move_row(kl_fits *fits, const kl_fit *fit, int64_t row, int32_t from, int32_t to);
void kl_push_sums(kl_fits *fits, const kl_fit *fit);

/* Queues a kl_update_pass. Its shifts come home with the next kl_end_moves, or with kl_pull_means. */
void kl_find_means(kl_fits *fits, kl_sets sets, bool moves_centroids);

/* Brings home the means, the shifts and the centroids. */
void kl_pull_means(kl_fits *fits, kl_sets sets);
