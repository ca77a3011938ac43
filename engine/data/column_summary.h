/* What a glance at one column should tell: how much is missing, and how the rest is spread. */
#pragma once

#include "engine/core/grid.h"

enum { KL_SUMMARY_BINS = 12, KL_SUMMARY_COMMONEST = 3 };

typedef struct {
    int64_t missing;

    /* Of numbers: a histogram of the finite ones. A few whole numbers have a bin each. */
    double low, high;
    int bin_count;
    int64_t bins[KL_SUMMARY_BINS];

    /* Of text, the commonest first. A count of 0 ends the list. */
    struct {
        int64_t symbol, count;
    } commonest[KL_SUMMARY_COMMONEST];
} kl_column_summary;

/* Reads every row of a column that is in memory, on the host. */
kl_status kl_summarise_column(kl_job *job, kl_grid_column column, int64_t rows, kl_column_summary *summary);
