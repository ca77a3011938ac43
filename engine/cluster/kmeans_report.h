/* Fitted k-means as results and notes. */
#pragma once

#include "engine/cluster/kmeans.h"

/* A list with each k's best fit, as `kmeans` reports it. */
kl_value *kl_fit_results(kl_kmeans_run *run);

/* Notes the rows that were skipped for a missing value, if any. */
void kl_note_skipped_rows(const kl_kmeans_run *run);

/* Notes columns whose scales differ a hundredfold, if any. */
void kl_note_column_scales(const kl_points *points);
