#include "engine/cluster/verdict.h"

#include <stdio.h>

#include "engine/cluster/dither.h"
#include "engine/cluster/separation.h"

enum { MAX_K = 256, USUAL_ROWS = 4096, ROWS_A_CLUSTER = 128, MAX_ROWS = 16384, FEWEST_ROWS_A_CLUSTER = 20 };

/* The check takes at most so many bytes, or the second if memory is short, which no limit refuses. */
enum { MAX_BYTES = 32 << 20, SHORT_BYTES = 3 << 19 };

/* Returns how many rows to sample, which is the same on every rank, or 0 if there is no room for enough. */
static int64_t rows_to_sample(const kl_points *points, int64_t k)
{
    const int64_t wanted = KL_MIN(points->rows, KL_MIN(KL_MAX(USUAL_ROWS, ROWS_A_CLUSTER * k), MAX_ROWS)),
                  row_bytes = 8 * KL_MAX(points->columns, k);
    int64_t ranks_short = !kl_has_room(points->job, 3 * fmin((double)(wanted * row_bytes), MAX_BYTES));
    kl_allreduce_sum(points->job, &ranks_short, 1);
    const int64_t rows = KL_MIN(wanted, (ranks_short ? SHORT_BYTES : MAX_BYTES) / row_bytes);
    return k <= MAX_K && (rows == wanted || rows >= FEWEST_ROWS_A_CLUSTER * k) ? rows : 0;
}

static kl_separation separation_of(const kl_kmeans_run *run, const kl_value *sample, int index)
{
    const kl_set set = kl_best_fit(run, index)->set;
    return kl_separate_groups(run->job, sample, kl_centroid(&run->lloyd.all, set, 0), set.k,
                              run->points.rows);
}

/* `better_k` is another k whose clusters are all separate, or 0. */
static void put_in_words(char *text, size_t size, int k, kl_separation found, int better_k)
{
    const int small = k - found.judged;
    int used = 0;
    if (found.judged < 2)
        used =
            snprintf(text, size, "%s of the %d clusters %s too few rows to judge, so no separate groups show",
                     small == 1   ? "One"
                     : small == k ? "All"
                                  : "All but one",
                     k, small == 1 ? "has" : "have");
    else if (found.groups == k)
        used =
            snprintf(text, size, "The %d clusters are separate groups, with gaps in density between them", k);
    else if (found.groups == 1 && better_k)
        used = snprintf(text, size, "No gap in density parts the %d clusters", k);
    else if (found.groups == 1)
        used = snprintf(text, size,
                        "No gap in density parts the %d clusters: they look like one cloud cut in pieces", k);
    else
        used =
            snprintf(text, size, "The %d clusters make %d separate groups%s", k, found.groups,
                     found.groups < found.judged ? ", since some have no gap in density between them" : "");
    if (small && found.judged >= 2)
        used += snprintf(text + used, size - (size_t)used, " (%d %s too few rows to judge)", small,
                         small == 1 ? "has" : "have");
    if (better_k)
        snprintf(text + used, size - (size_t)used,
                 ". Those of k=%d are separate groups: use pick, or try cluster.", better_k);
    else
        snprintf(text + used, size - (size_t)used,
                 found.groups == k ? "." : ". If the groups may be more, or not round, try cluster.");
}

void kl_add_verdict(const kl_kmeans_run *run, int best, int second, kl_value *result)
{
    kl_job *job = run->job;
    const int k = kl_k_at(run, best);
    char text[400] = "The best k is 1, so the rows are taken as one group.";
    kl_separation found = {1, 1};
    const int64_t rows = k > 1 ? rows_to_sample(&run->points, k) : 0;
    if (rows) {
        kl_value *sample = kl_dithered_sample(&run->points, rows, run->options.seed);
        found = separation_of(run, sample, best);
        const int other = second >= 0 ? kl_k_at(run, second) : 0;
        const bool is_other_separate = found.groups == 1 && other > 1 && other <= 2 * k &&
                                       separation_of(run, sample, second).groups == other;
        put_in_words(text, sizeof text, k, found, is_other_separate ? other : 0);
        kl_release(sample);
    } else if (k > 1) {
        snprintf(text, sizeof text, "Whether the %d clusters are separate groups was not checked: %s.", k,
                 k > MAX_K ? "they are too many for a sample"
                           : "a sample of enough rows this wide takes too much memory");
    }
    if (rows || k == 1) kl_add_field(job, result, "groups", kl_integer(job, found.groups), 0);
    kl_add_field(job, result, "verdict", kl_string(job, text), KL_HIDDEN);
    if (found.groups < k) kl_note(job, "%s", text);
}
