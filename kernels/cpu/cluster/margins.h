/* Elkan's bounds (2003), kept for groups of 64 rows and not for each row, so that what is left is still a
 * GEMM.
 *
 * A block's rows are grouped once, by their first labels, and kept in that order as integers. A group's
 * *margin* for a centroid is a lower bound on how much further any of its rows is from that centroid than
 * from its nearest. When the centroids move, a margin shrinks by its own centroid's shift, and by the largest
 * shift among the rows' nearest. Only the centroids whose margins are used up are compared with the rows,
 * which measures those margins again. */
#pragma once

#include "kernels/cpu/passes.h"

/* Assigns the block by `pass->margins`. Returns false, having done nothing, if they are not worth using:
 * before the rows have labels, without the integer filter, or once they have proved to spare too little. */
bool VARIANT(assign_by_margins)(kl_device *device, kl_block block, const kl_assign_pass *pass);
