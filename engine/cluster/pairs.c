/* Euclidean and cityblock silhouettes, which need every pair of rows. See kernels/pairs.h. */
#include <stdio.h>
#include <stdlib.h>

#include "engine/cluster/fits.h"
#include "engine/core/parallel.h"
#include "engine/core/words.h"
#include "engine/data/select.h"

typedef struct {
    kl_job *job;
    kl_arena arena;
    kl_fits *fits;
    kl_scoring scoring;
    const kl_row_scores *by_row;
    kl_fit *chosen[KL_PAIR_SETS];
    int count;
    kl_labels labels; /* the fits', on the host */

    kl_dtype dtype;
    double scale;
    int64_t *order, rows; /* the labelled rows, sorted by their labels */
    int64_t *queries, query_count;
    double sums[KL_PAIR_SETS], squares[KL_PAIR_SETS];
} pairs_run;

static int32_t label_in(const pairs_run *run, int s, int64_t row)
{
    return kl_label(run->labels, run->chosen[s]->set.slot, row);
}

/* A stable counting sort by each set in turn, the one with fewest clusters last. */
static kl_status sort_rows(pairs_run *run)
{
    int64_t all = run->fits->points->rows;
    int64_t *spare = kl_take(&run->arena, all, sizeof *spare),
            *places = kl_take(&run->arena, run->fits->centroid_count, sizeof *places);
    run->order = kl_take(&run->arena, all, sizeof *run->order);
    for (int64_t row = 0; run->order && row < all; row++)
        if (label_in(run, 0, row) != KL_NO_LABEL) run->order[run->rows++] = row;
    for (int s = run->count - 1; s >= 0 && kl_check(run->job) == KL_OK; s--) {
        kl_set set = run->chosen[s]->set;
        for (int64_t c = 0, next = 0; c < set.k; next += run->fits->sizes[set.first + c++]) places[c] = next;
        for (int64_t i = 0; i < run->rows; i++)
            spare[places[label_in(run, s, run->order[i])]++] = run->order[i];
        int64_t *sorted = spare;
        spare = run->order;
        run->order = sorted;
    }
    return run->job->status;
}

/* float32 serves where it holds the elements, and the squares of both their largest and least differences.
 * Its sums along a row stay within the promise up to some thousand columns. */
static void choose_type(pairs_run *run)
{
    const kl_points *points = run->fits->points;
    kl_extent extent = points->array->extent;
    double largest =
        fmax(-kl_extent_low(extent, points->array->dtype), kl_extent_high(extent, points->array->dtype));
    double least = extent.tiniest == UINT64_MAX ? 1 : kl_from_bits(extent.tiniest);
    bool is_held =
        points->source.dtype == KL_FLOAT32 || (!kl_is_float(points->array->dtype) && largest <= 0x1p24);
    run->dtype = is_held && largest <= least * 0x1p80 && points->columns <= 1024 ? KL_FLOAT32 : KL_FLOAT64;
    run->scale = run->dtype == KL_FLOAT32 && largest > 0 ? ldexp(1, 50 - ilogb(largest)) : points->scale;
}

typedef struct {
    const pairs_run *run;
    const int64_t *rows;
    int64_t count;
    kl_value *packed;
    kl_labels labels;
    uint32_t *ends; /* or NULL */
} pack_task;

static void pack_rows(void *state, int64_t first, int64_t end)
{
    const pack_task *task = state;
    const pairs_run *run = task->run;
    const kl_points *points = run->fits->points;
    for (int64_t i = first; i < end; i++) {
        for (int64_t j = 0, at = i / KL_PAIR_TILE * KL_PAIR_TILE * points->columns + i % KL_PAIR_TILE;
             j < points->columns; j++, at += KL_PAIR_TILE) {
            double value = kl_real_at(points->array, task->rows[i] * points->columns + j) * run->scale;
            kl_convert((char *)task->packed->data + at * kl_dtype_size(run->dtype), run->dtype, &value,
                       KL_FLOAT64, 0);
        }
        bool ends_all = i + 1 == task->count || (i + 1) % KL_PAIR_STRETCH == 0;
        for (int s = 0; s < run->count; s++) {
            int32_t label = label_in(run, s, task->rows[i]);
            kl_set_label(task->labels, s, i, label);
            if (task->ends && (ends_all || label != label_in(run, s, task->rows[i + 1])))
                task->ends[i] |= 1U << s;
        }
    }
}

/* Gives the rows in tiles, and their labels on the device. */
static kl_value *pack(pairs_run *run, const int64_t *rows, int64_t count, uint32_t *ends,
                      kl_labels *on_device)
{
    int64_t columns = run->fits->points->columns, padded = kl_round_up(count, KL_PAIR_TILE);
    kl_value *packed = kl_matrix(run->job, run->dtype, padded / KL_PAIR_TILE, columns * KL_PAIR_TILE);
    kl_mirror labels = kl_take_mirror(&run->arena, run->count * padded, run->labels.wide ? 4 : 1);
    if (run->job->status != KL_OK) return packed;
    memset(labels.host, 0xff, (size_t)labels.bytes);
    kl_in_parallel(run->job, count, 8 * (columns + run->count), pack_rows,
                   &(pack_task){run, rows, count, packed, {labels.host, padded, run->labels.wide}, ends});
    kl_push(run->job, labels);
    *on_device = (kl_labels){labels.device, padded, run->labels.wide};
    return packed;
}

static void describe_sets(pairs_run *run, kl_pairs_pass *pass)
{
    kl_mirror sets = kl_take_mirror(&run->arena, run->count, sizeof(kl_set)),
              sizes = kl_take_mirror(&run->arena, run->fits->centroid_count, sizeof(double));
    pass->sets = (kl_sets){sets.device, sets.host, run->count, 0};
    pass->sizes = sizes.device;
    for (int s = 0; s < run->count && run->job->status == KL_OK; s++) {
        kl_set set = run->chosen[s]->set;
        ((kl_set *)sets.host)[s] = (kl_set){set.k, pass->sets.centroids, s};
        for (int32_t c = 0; c < set.k; c++)
            ((double *)sizes.host)[pass->sets.centroids++] = (double)run->fits->sizes[set.first + c];
    }
    kl_push(run->job, sets);
    kl_push(run->job, sizes);
}

static void take_values(pairs_run *run, kl_block block, const double *values, const int32_t *neighbors)
{
    int64_t first = block.first_row * KL_PAIR_TILE, stride = block.rows * KL_PAIR_TILE,
            count = KL_MIN(stride, run->query_count - first);
    for (int s = 0; s < run->count; s++) {
        for (int64_t i = 0; i < count; i++) {
            run->sums[s] += values[s * stride + i];
            run->squares[s] += values[s * stride + i] * values[s * stride + i];
        }
    }
    for (int64_t i = 0; run->by_row && i < count; i++) {
        run->by_row->values[run->queries[first + i]] = values[i];
        kl_set_label((kl_labels){run->by_row->neighbors, 0, run->labels.wide}, 0, run->queries[first + i],
                     neighbors[i]);
    }
}

/* Once there is enough to judge by. */
static bool warn_if_long(const pairs_run *run, double elapsed_ms, double share)
{
    const kl_observer *observer = &run->job->observer;
    if (elapsed_ms < 250) return false;
    char text[200];
    snprintf(text, sizeof text,
             "comparing every pair of rows will take about %.20s. To score only N rows, each exactly, add "
             "sample=N",
             kl_time_words(elapsed_ms / share).text);
    if (elapsed_ms / share > 10e3 && observer->warn) observer->warn(observer->owner, text);
    return true;
}

static void compare_blocks(pairs_run *run, kl_value *queries, kl_pairs_pass pass)
{
    kl_job *job = run->job;
    kl_source source = kl_source_open(&run->arena, queries, kl_columns(queries), run->dtype);
    kl_source_allow(&source, KL_PAIR_TILE * INT64_C(8) *
                                 (run->count + (job->device->is_gpu ? pass.sets.centroids : 1)));
    kl_mirror values =
        kl_take_mirror(&run->arena, source.most_rows * KL_PAIR_TILE * run->count, sizeof(double));
    kl_mirror neighbors = kl_take_mirror(&run->arena, source.most_rows * KL_PAIR_TILE, sizeof(int32_t));
    pass.values = values.device;
    pass.neighbors = neighbors.device;
    double work = (double)KL_PAIR_TILE * (double)run->rows * (double)(pass.columns + 4 + run->count),
           start = kl_now_ms();
    kl_cost cost = {.work = job->device->is_gpu ? work / 8 : work,
                    .granule = job->device->is_gpu ? 32 : job->threads};
    char *labels = pass.labels.data;
    bool judged = false;
    for (kl_cursor at = kl_blocks(&source, cost); kl_next_block(&at);) {
        pass.labels.data = labels + at.block.first_row * KL_PAIR_TILE * (pass.labels.wide ? 4 : 1);
        job->device->backend->pairs(job->device, at.block, &pass);
        kl_pull(job, kl_mirror_part(values, 0, at.block.rows * KL_PAIR_TILE * run->count * 8));
        if (run->by_row) kl_pull(job, kl_mirror_part(neighbors, 0, at.block.rows * KL_PAIR_TILE * 4));
        if (job->status == KL_OK) take_values(run, at.block, values.host, neighbors.host);
        judged = judged || warn_if_long(run, kl_now_ms() - start,
                                        (double)(at.block.first_row + at.block.rows) / (double)source.rows);
    }
}

/* The sample is drawn from the rows in their own order, so it is the same whichever fits are scored together.
 */
static void choose_queries(pairs_run *run)
{
    run->queries = run->order;
    run->query_count = run->rows;
    if (run->scoring.sample == 0 || run->scoring.sample >= run->rows) return;
    run->queries = kl_take(&run->arena, run->rows, sizeof *run->queries);
    for (int64_t row = 0, at = 0; run->queries && at < run->rows; row++)
        if (label_in(run, 0, row) != KL_NO_LABEL) run->queries[at++] = row;
    if (run->queries)
        run->query_count = kl_keep_sample(run->queries, run->rows, run->scoring.sample, run->scoring.seed);
}

static void score_together(pairs_run *run, double until)
{
    kl_job *job = run->job;
    if (sort_rows(run) != KL_OK) return;
    choose_type(run);
    choose_queries(run);
    kl_pairs_pass pass = {.cityblock = run->scoring.metric == KL_CITYBLOCK,
                          .singleton = run->scoring.singleton,
                          .columns = run->fits->points->columns,
                          .other_count = run->rows};
    describe_sets(run, &pass);
    kl_stage(job, job->progress);
    kl_mirror ends = kl_take_mirror(&run->arena, kl_round_up(run->rows, KL_PAIR_TILE), sizeof(uint32_t));
    kl_value *others = pack(run, run->order, run->rows, ends.host, &pass.other_labels);
    pass.labels = pass.other_labels;
    kl_value *queries = run->queries == run->order
                            ? kl_retain(others)
                            : pack(run, run->queries, run->query_count, NULL, &pass.labels);
    kl_push(job, ends);
    pass.ends = ends.device;
    if (job->status == KL_OK) pass.others = kl_whole_on_device(job, others);
    kl_stage(job, until);
    if (job->status == KL_OK) compare_blocks(run, queries, pass);
    kl_release(queries);
    kl_release(others);

    double count = (double)run->query_count;
    for (int s = 0; s < run->count; s++) {
        double mean = run->sums[s] / count,
               variance = fmax(0, run->squares[s] - count * mean * mean) / (count - 1);
        run->chosen[s]->scores[KL_BY_SILHOUETTE] = mean;
        run->chosen[s]->silhouette_error =
            run->query_count < run->rows ? sqrt(variance / count * (1 - count / (double)run->rows)) : 0;
        run->chosen[s]->state = KL_SCORED;
    }
}

kl_status kl_score_by_pairs(kl_fits *fits, kl_scoring scoring, const kl_row_scores *rows)
{
    kl_job *job = fits->job;
    double until = job->stage_to;
    int left = kl_choose_sets(fits, KL_CHOSEN, KL_CHOSEN).count;
    kl_pull(job, fits->label_memory);
    for (kl_fit *next = fits->each; left > 0 && job->status == KL_OK;) {
        pairs_run run = {.job = job,
                         .arena.job = job,
                         .fits = fits,
                         .scoring = scoring,
                         .by_row = rows,
                         .labels = kl_host_labels(fits)};
        for (; run.count < KL_MIN(left, KL_PAIR_SETS); next++)
            if (next->state == KL_CHOSEN) run.chosen[run.count++] = next;
        score_together(&run, job->progress + (until - job->progress) * run.count / left);
        left -= run.count;
        kl_arena_free(&run.arena);
    }
    return job->status;
}

double kl_pair_work(const kl_value *value, kl_scoring scoring)
{
    if (!value || !kl_is_pairwise(scoring.metric)) return 0;
    return 2 * (double)(scoring.sample ? KL_MIN(scoring.sample, kl_rows(value)) : kl_rows(value));
}
