#include "engine/cluster/verdict.h"

#include <stdio.h>

#include "engine/cluster/separation.h"

enum { MAX_K = 256, USUAL_ROWS = 4096, MAX_ROWS = 16384, ROWS_A_CLUSTER = 128, FEWEST_ROWS_A_CLUSTER = 20 };

/* The check's largest allocation has at most so many bytes, or the second if memory is short, which no limit
 * refuses. */
enum { MAX_BYTES = 32 << 20, SHORT_BYTES = 3 << 19 };

/* Returns how many rows to sample, which is the same on every rank, or 0 if there is no room for enough. A
 * runner-up may have twice as many clusters. */
static int64_t rows_to_sample(const kl_kmeans_run *run, kl_set set)
{
    const kl_points *points = &run->points;
    int64_t wanted = KL_MAX(USUAL_ROWS, ROWS_A_CLUSTER * set.k);
    for (const int64_t *size = run->lloyd.all.sums.sizes + set.first, *end = size + set.k; size < end; size++)
        if (*size >= KL_ROWS_TO_JUDGE) wanted = KL_MAX(wanted, FEWEST_ROWS_A_CLUSTER * points->rows / *size);
    wanted = KL_MIN(points->rows, KL_MIN(wanted, MAX_ROWS));
    const int64_t row_bytes = 8 * KL_MAX(points->columns, 2 * set.k);
    int64_t ranks_short = !kl_has_room(run->job, 3 * fmin((double)(wanted * row_bytes), MAX_BYTES));
    kl_allreduce_sum(run->job, &ranks_short, 1);
    const int64_t rows = KL_MIN(wanted, (ranks_short ? SHORT_BYTES : MAX_BYTES) / row_bytes);
    return set.k <= MAX_K && (rows == wanted || rows >= FEWEST_ROWS_A_CLUSTER * set.k) ? rows : 0;
}

typedef struct {
    int k;
    kl_separation found;
} judged_fit;

static judged_fit judge(const kl_kmeans_run *run, kl_dithered sample, int index)
{
    const kl_set set = kl_best_fit(run, index)->set;
    return (judged_fit){set.k, kl_separate_groups(run->job, sample, kl_centroid(&run->lloyd.all, set, 0),
                                                  set.k, run->points.rows)};
}

/* `other` is a runner-up that shows groups, or has k 0. */
static void put_in_words(FILE *out, judged_fit best, judged_fit other, bool has_steps)
{
    const int k = best.k, groups = best.found.groups, judged = best.found.judged;
    if (groups == k) {
        fprintf(out, "The %d clusters are separate groups, with gaps in density between them.", k);
        return;
    }
    if (judged == 0) fprintf(out, "The %d clusters have too few sampled rows to judge. ", k);
    else if (judged < k)
        fprintf(out, "Of the %d clusters, %d %s too few sampled rows to judge. ", k, k - judged,
                k - judged > 1 ? "have" : "has");
    const char *which = judged < k ? "other " : "";
    if (judged > 1 && groups == judged) fprintf(out, "The other %d are separate groups. ", judged);
    else if (groups > 1)
        fprintf(out,
                "The %s%d clusters make %d separate groups, since some have no gap in density between them. ",
                which, judged, groups);
    else if (judged > 1)
        fprintf(out, "No gap in density parts the %s%d clusters%s. ", which, judged,
                other.k ? "" : ": they look like one cloud cut in pieces");
    if (has_steps && groups < judged)
        fputs("The steps of a column with few values do not count as gaps. ", out);
    if (other.k)
        fprintf(out, "But k=%d shows %d separate groups: use pick, or try cluster.", other.k,
                other.found.groups);
    else fputs("If the groups may be more, or not round, try cluster.", out);
}

/* Writes the verdict, and returns the number of groups, or 0 if they were not checked. */
static int give_verdict(const kl_kmeans_run *run, int best, int second, FILE *out)
{
    const int k = kl_k_at(run, best);
    if (k == 1) {
        fputs("The best k is 1, so the rows are taken as one group.", out);
        return 1;
    }
    const int64_t rows = rows_to_sample(run, kl_best_fit(run, best)->set);
    if (rows == 0) {
        fprintf(out, "Whether the %d clusters are separate groups was not checked: %s.", k,
                k > MAX_K ? "they are too many for a sample"
                          : "a sample of enough rows takes too much memory");
        return 0;
    }
    const kl_dithered sample = kl_dithered_sample(&run->points, rows, run->options.seed);
    const judged_fit own = judge(run, sample, best);
    judged_fit other = {0};
    if (own.found.groups == 1 && second >= 0 && kl_k_at(run, second) <= 2 * k)
        other = judge(run, sample, second);
    if (other.found.groups < KL_MAX(2, other.found.judged)) other.k = 0;
    put_in_words(out, own, other, sample.has_steps);
    kl_release(sample.rows);
    return own.found.groups;
}

void kl_add_verdict(const kl_kmeans_run *run, int best, int second, kl_value *result)
{
    kl_job *job = run->job;
    char text[KL_MESSAGE_SIZE] = "";
    FILE *out = fmemopen(text, sizeof text, "w");
    if (!out) {
        kl_fail(job, KL_NO_MEMORY, "there is not enough memory for the verdict");
        return;
    }
    const int groups = give_verdict(run, best, second, out);
    fclose(out);
    if (groups) kl_add_field(job, result, "groups", kl_integer(job, groups), 0);
    kl_add_field(job, result, "verdict", kl_string(job, text), KL_HIDDEN);
    if (groups < kl_k_at(run, best)) kl_note(job, "%s", text);
}
