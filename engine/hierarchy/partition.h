/* The results of methods that have no centroids. */
#pragma once

#include "engine/neighbors/index.h"

/* Replaces each label, which is under `limit` or is -1, by its number in the order of the labels' first rows.
 * Returns each label's number, or -1 if no row has it, in the arena. */
int32_t *kl_number_by_first_rows(kl_arena *arena, kl_value *labels, int64_t limit);

/* Adds k, size and labels, and keeps the rows themselves for plots and for assign. The labels are int32, and
 * numbered from 0. */
void kl_add_partition(kl_job *job, kl_value *result, kl_value *labels, kl_value *rows);
