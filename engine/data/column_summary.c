#include "engine/data/column_summary.h"

#include "engine/core/memory.h"

/* Whether `row` is to be read. It looks for a cancellation now and then. */
static bool goes_on(kl_job *job, int64_t row, int64_t rows)
{
    return row < rows && (row % (1 << 16) != 0 || kl_check(job) == KL_OK);
}

static void summarise_numbers(kl_job *job, kl_grid_column column, int64_t rows, kl_column_summary *summary)
{
    double low = (double)INFINITY, high = -(double)INFINITY;
    for (int64_t row = 0; goes_on(job, row, rows); row++) {
        double value = kl_real_at(column.array, column.first + row * column.stride);
        summary->missing += isnan(value) != 0;
        if (!isfinite(value)) continue;
        low = KL_MIN(low, value);
        high = KL_MAX(high, value);
    }
    if (low > high) return;
    summary->low = low;
    summary->high = high;
    bool has_few_values = low == high || (!kl_is_float(column.array->dtype) && high - low < KL_SUMMARY_BINS);
    summary->bin_count = has_few_values ? (int)(high - low) + 1 : KL_SUMMARY_BINS;
    double half_span = high / 2 - low / 2; /* which cannot overflow */
    for (int64_t row = 0; goes_on(job, row, rows); row++) {
        double value = kl_real_at(column.array, column.first + row * column.stride),
               share = half_span > 0 ? (value / 2 - low / 2) / half_span : 0;
        if (isfinite(value))
            summary->bins[KL_MIN((int)(share * summary->bin_count), summary->bin_count - 1)]++;
    }
}

static void summarise_text(kl_job *job, kl_grid_column column, int64_t rows, kl_column_summary *summary)
{
    int64_t symbols = column.array->symbols->count, *counts = kl_allocate(job, symbols, sizeof *counts);
    for (int64_t row = 0; goes_on(job, row, rows); row++) {
        int64_t symbol = kl_integer_at(column.array, column.first + row * column.stride);
        if (symbol >= 0 && symbol < symbols) counts[symbol]++;
        else summary->missing++;
    }
    for (int place = 0; counts && symbols > 0 && place < KL_SUMMARY_COMMONEST; place++) {
        int64_t best = 0;
        for (int64_t symbol = 1; symbol < symbols; symbol++)
            if (counts[symbol] > counts[best]) best = symbol;
        summary->commonest[place].symbol = best;
        summary->commonest[place].count = counts[best];
        counts[best] = 0;
    }
    kl_free(counts);
}

kl_status kl_summarise_column(kl_job *job, kl_grid_column column, int64_t rows, kl_column_summary *summary)
{
    *summary = (kl_column_summary){0};
    (column.array->symbols ? summarise_text : summarise_numbers)(job, column, rows, summary);
    return job->status;
}
