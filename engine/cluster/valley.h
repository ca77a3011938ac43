/* Whether the rows of two clusters thin out between their centroids. */
#pragma once

#include <stdint.h>

enum { KL_BINS_BETWEEN = 24, KL_BINS_ALONG = 2 * KL_BINS_BETWEEN, KL_BINS_AWAY = 32 };

/* Rows counted by their place along the line through two centroids, which lie a quarter of the way in from
 * each end, and by their distance away from it. */
typedef struct {
    int32_t along[KL_BINS_ALONG];
    int32_t cells[KL_BINS_ALONG][KL_BINS_AWAY];
} kl_line_counts;

/* Both lengths are in units of the centroids' distance, and `place` is 0 halfway between them. */
void kl_count_on_line(kl_line_counts *line, double place, double away);

/* Returns by how many standard errors some stretch between the centroids is sparser than the stretches
 * around both of them. With one mode, none can be but by chance. */
double kl_valley_depth(const kl_line_counts *line);
