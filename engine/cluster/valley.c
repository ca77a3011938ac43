#include "engine/cluster/valley.h"

#include "kernels/random.h"

typedef struct {
    int first, end; /* bins */
} stretch;

/* Valleys may be off centre, between unequal clusters, and narrow or wide. Each peak is tried at two widths.
 */
static const stretch VALLEYS[] = {{20, 28}, {16, 24}, {24, 32}, {16, 32},
                                  {22, 26}, {18, 22}, {26, 30}, {14, 34}},
                     PEAKS[2][2] = {{{8, 16}, {10, 14}}, {{32, 40}, {34, 38}}};

/* A valley must be under SLIGHT of a peak's density. Unless it is under CLEAR, that must hold along the ridge
 * too: the rows of an even arc pile up where it turns away from the line. */
static const double SLIGHT = 0.7, CLEAR = 0.35;

void kl_count_on_line(kl_line_counts *line, double place, double away)
{
    if (!(place >= -1 && place < 1)) return;
    const int bin = KL_MIN((int)((place + 1) * KL_BINS_BETWEEN), KL_BINS_ALONG - 1);
    line->along[bin]++;
    if (away * KL_BINS_BETWEEN < KL_BINS_AWAY) line->cells[bin][(int)(away * KL_BINS_BETWEEN)]++;
}

static double rows_in(const kl_line_counts *line, stretch part)
{
    int32_t rows = 0;
    for (int bin = part.first; bin < part.end; bin++) rows += line->along[bin];
    return rows;
}

/* The most rows in a disc of 8 bins across, at the middle of a stretch and at any distance from the line. */
static double ridge_at(const kl_line_counts *line, stretch part)
{
    static const int INSETS[] = {2, 1, 0, 0, 0, 0, 1, 2};
    enum { SIDE = KL_LENGTH(INSETS) };
    int32_t most = 0;
    for (int away = 0; away + SIDE <= KL_BINS_AWAY; away++) {
        int32_t rows = 0;
        for (int i = 0; i < SIDE; i++)
            for (int j = INSETS[i]; j < SIDE - INSETS[i]; j++)
                rows += line->cells[(part.first + part.end - SIDE) / 2 + i][away + j];
        most = KL_MAX(most, rows);
    }
    return most;
}

static double surprise(double seen, double expected)
{
    return seen > 0 ? seen * kl_log(seen / expected) : 0;
}

/* The root of the binomial likelihood ratio statistic, against equal densities; or 0 for too slight a dip. */
static double excess(const kl_line_counts *line, stretch peak, stretch valley)
{
    const double high = rows_in(line, peak), low = rows_in(line, valley), high_width = peak.end - peak.first,
                 low_width = valley.end - valley.first, each = (high + low) / (high_width + low_width),
                 ratio = low / low_width / (high / high_width);
    if (!(ratio < SLIGHT) || (ratio >= CLEAR && ridge_at(line, valley) >= SLIGHT * ridge_at(line, peak)))
        return 0;
    return sqrt(2 * (surprise(high, each * high_width) + surprise(low, each * low_width)));
}

double kl_valley_depth(const kl_line_counts *line)
{
    double deepest = 0;
    for (const stretch *valley = VALLEYS; valley < VALLEYS + KL_LENGTH(VALLEYS); valley++) {
        double sides[2] = {0};
        for (int side = 0; side < 2; side++)
            for (const stretch *peak = PEAKS[side]; peak < PEAKS[side] + 2; peak++)
                if (peak->end <= valley->first || peak->first >= valley->end)
                    sides[side] = fmax(sides[side], excess(line, *peak, *valley));
        deepest = fmax(deepest, fmin(sides[0], sides[1]));
    }
    return deepest;
}
