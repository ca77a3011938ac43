/* From counts and distributions to bars. */
#include <float.h>

#include "app/render/kinds.h"
#include "app/render/text.h"
#include "engine/core/grid.h"

static void add_count_row(figure *into, const kl_value *result, int64_t index)
{
    kl_cell value = kl_cell_of(kl_get(result, "value"), index);
    int64_t count = kl_integer_at(kl_get(result, "count"), index), total = integer_field(result, "total");
    add_row(
        into, kl_cell_text(&value), (double)count,
        formatted("%s  %.3g%%", kl_format_count(count).text, total ? 100 * (double)count / (double)total : 0)
            .text,
        INK_SERIES);
}

/* Adds the most frequent values first, so that what does not fit is what matters least. */
static void add_commonest_rows(figure *into, const kl_value *result)
{
    const int64_t *counts = kl_get(result, "count")->data, length = kl_elements(kl_get(result, "count"));
    int64_t order[FIGURE_ROWS + 1];
    int kept = 0;
    for (int64_t i = 0; i < length; i++) {
        int at = kept;
        for (; at > 0 && counts[order[at - 1]] < counts[i]; at--) order[at] = order[at - 1];
        order[at] = i;
        kept = KL_MIN(kept + 1, FIGURE_ROWS);
    }
    for (int i = 0; i < kept; i++) add_count_row(into, result, order[i]);
    into->rows.left_out = length - kept;
}

static void start_columns(figure *into, double from, double to, double bins)
{
    into->kind = FIGURE_OF_COLUMNS;
    figure_columns *columns = &into->columns;
    columns->bins_each = ceil(bins / FIGURE_POINTS);
    columns->count = (int)ceil(bins / columns->bins_each);
    columns->from = from;
    columns->to =
        columns->bins_each > 1 ? from + (to - from) / bins * columns->bins_each * columns->count : to;
    set_label(into->x_label, "value");
    set_label(into->y_label, "count");
}

static void raise_column(figure_columns *columns, double bin, double height)
{
    double *kept = &columns->heights[KL_MIN((int)(bin / columns->bins_each), columns->count - 1)];
    *kept = fmax(*kept, height);
}

void count_figure(const kl_value *result, figure *into)
{
    enum { FEW = 12 };
    const kl_value *values = kl_get(result, "value"), *counts = kl_get(result, "count");
    const int64_t length = kl_elements(values);
    const bool is_kmers = kl_is_result(result, KL_KMERS_RESULT);
    into->kind = FIGURE_OF_ROWS;
    into->title =
        formatted("counts of %s", counted(integer_field(result, "total"), is_kmers ? "k-mer" : "value").text);
    bool is_cut =
        length < integer_field(result, "distinct"); /* by top=, so a value that is absent may have occurred */
    if (is_cut)
        into->title =
            formatted("%s, the %s commonest of %s kinds", into->title.text, kl_format_count(length).text,
                      kl_format_count(integer_field(result, "distinct")).text);
    bool rising = !is_cut && !is_kmers && !values->symbols && length > 0 &&
                  fmax(-kl_real_at(values, 0), kl_real_at(values, length - 1)) < 0x1p52;
    for (int64_t i = 1; rising && i < length; i++) rising = kl_real_at(values, i - 1) < kl_real_at(values, i);
    if (length <= FEW) {
        for (int64_t i = 0; i < length; i++) add_count_row(into, result, i);
    } else if (!rising) {
        add_commonest_rows(into, result);
    } else {
        double low = kl_real_at(values, 0), high = kl_real_at(values, length - 1);
        start_columns(into, low - 0.5, high + 0.5, high - low + 1);
        into->columns.is_integer = true;
        for (int64_t i = 0; i < length; i++)
            raise_column(&into->columns, kl_real_at(values, i) - low, kl_real_at(counts, i));
    }
}

void histogram_figure(const kl_value *result, figure *into)
{
    const kl_value *edges = kl_get(result, "edges"), *counts = kl_get(result, "count");
    int64_t bins = kl_elements(counts);
    into->title = formatted("histogram of %s", counted(integer_field(result, "total"), "value").text);
    start_columns(into, kl_real_at(edges, 0), kl_real_at(edges, bins), (double)bins);
    for (int64_t bin = 0; bin < bins; bin++)
        raise_column(&into->columns, (double)bin, kl_real_at(counts, bin));
}

/* Counts one column of a float64 matrix in bins from its least value to its greatest. */
static void bin_column(const kl_value *matrix, int64_t column, figure *into)
{
    enum { BINS = 60 };
    const double *values = (const double *)matrix->data + column;
    const int64_t stride = kl_columns(matrix), end = kl_elements(matrix);
    double low = end ? values[0] : 0, high = low;
    for (int64_t i = 0; i < end; i += stride) {
        low = fmin(low, values[i]);
        high = fmax(high, fmin(values[i], DBL_MAX));
    }
    start_columns(into, low, high > low ? high : low + fmax(1, fabs(low)), BINS);
    for (int64_t i = 0; i < end; i += stride)
        into->columns.heights[(int)fmin((values[i] - low) / (into->columns.to - low) * BINS, BINS - 1)]++;
}

void neighbors_figure(const kl_value *result, figure *into)
{
    const kl_value *distances = kl_get(result, "distance");
    bin_column(distances, kl_columns(distances) - 1, into);
    into->title = formatted("distance to neighbour %ld, for %s", kl_columns(distances),
                            counted(kl_rows(distances), "row").text);
    set_label(into->x_label, formatted("%s distance", text_field(result, "metric")).text);
    set_label(into->y_label, "rows");
}

void pairs_figure(const kl_value *result, figure *into)
{
    bin_column(kl_get(result, "score"), 0, into);
    into->title = formatted("scores of %s", counted(integer_field(result, "pairs"), "pair").text);
    set_label(into->x_label, "score");
    set_label(into->y_label, "pairs");
}

/* A few repeats are thousands of times commoner than the rest, and would squeeze those into one bar. So the
 * axis ends at twice the count that 99% of the repeated k-mers stay within. */
static void spectrum_figure(const kl_value *result, figure *into)
{
    enum { FEWEST_BARS = 10, MOST_BARS = 64 };
    const kl_value *multiplicity = kl_get(result, "multiplicity"), *spectrum = kl_get(result, "spectrum");
    const int64_t length = kl_elements(spectrum), distinct = integer_field(result, "distinct");
    const int64_t repeated =
        distinct - (length && kl_integer_at(multiplicity, 0) == 1 ? kl_integer_at(spectrum, 0) : 0);
    int64_t shown = length, beyond = 0;
    while (shown > 1 && 100 * (beyond += kl_integer_at(spectrum, shown - 1)) <= repeated) shown--;
    const double last = length ? fmax(FEWEST_BARS, fmin(2 * kl_real_at(multiplicity, shown - 1),
                                                        kl_real_at(multiplicity, length - 1)))
                               : FEWEST_BARS;
    const double width = ceil(last / MOST_BARS), bars = ceil(last / width);
    start_columns(into, 0.5, bars * width + 0.5, bars);
    into->columns.is_integer = width == 1;
    beyond = 0;
    for (int64_t i = 0; i < length; i++) {
        if (kl_real_at(multiplicity, i) > bars * width) beyond += kl_integer_at(spectrum, i);
        else
            into->columns.heights[(int)((kl_real_at(multiplicity, i) - 1) / width)] +=
                kl_real_at(spectrum, i);
    }
    into->title = formatted("spectrum of %s distinct %ld-mers", kl_format_count(distinct).text,
                            integer_field(result, "k"));
    set_label(into->x_label,
              beyond ? formatted("times seen (%s seen more often)", kl_format_count(beyond).text).text
                     : "times seen");
    set_label(into->y_label, "k-mers");
}

void kmers_figure(kl_job *job, const kl_value *result, const char *kind, figure *into)
{
    if (!kind || strcmp(kind, "spectrum") == 0) spectrum_figure(result, into);
    else if (strcmp(kind, "counts") == 0) count_figure(result, into);
    else kl_fail(job, KL_INVALID, "k-mers have no plot called %s. kind= may be: spectrum, counts", kind);
}

void prediction_figure(const kl_value *result, figure *into)
{
    const kl_value *states = kl_get(result, "state"), *chances = kl_get(result, "probability");
    into->title = formatted("chance of each state after %s", fitted(text_field(result, "after"), 60).text);
    for (int64_t i = 0; i < kl_elements(states); i++) {
        kl_cell state = kl_cell_of(states, i);
        add_row(into, kl_cell_text(&state), kl_real_at(chances, i),
                formatted("%.3g%%", 100 * kl_real_at(chances, i)).text, INK_SERIES);
    }
}
