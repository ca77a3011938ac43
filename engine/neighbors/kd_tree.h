/* A k-d tree, for exact searches on the host in few columns. */
#pragma once

#include "engine/core/memory.h"
#include "engine/neighbors/search.h"

typedef struct kl_kd_tree kl_kd_tree;

/* Builds a tree of a matrix's rows times `scale`, which has KL_PARTIALS columns at most. `order` receives the
 * rows in the order of the leaves. Both last as long as the arena. */
kl_kd_tree *kl_kd_tree_of(kl_arena *arena, const kl_value *array, double scale, int32_t *order);

/* The constraints hold for later searches, and their arrays must not change until the next such call. */
void kl_constrain_kd_tree(kl_kd_tree *tree, kl_constraints constraints);

void kl_search_kd_tree(const kl_kd_tree *tree, const kl_queries *queries);
