/* How many of a k-means fit's clusters remain when those with no gap in density between them are joined. */
#pragma once

#include "engine/cluster/dither.h"

/* A cluster needs so many of the sample's rows to be judged. Smaller ones are outliers, and no groups. */
enum { KL_ROWS_TO_JUDGE = 5 };

typedef struct {
    int32_t groups, judged; /* among the clusters that were judged, and how many those are */
} kl_separation;

/* `centroids` [k][columns] are scaled as the sample is. They were fitted on `fitted_rows` rows, which include
 * the sample's. */
kl_separation kl_separate_groups(kl_job *job, kl_dithered sample, const double *centroids, int32_t k,
                                 int64_t fitted_rows);
