/* Each rank packs its own rows into tiles. The queries, which are the rows to score, are taken a band at a
 * time, and each band is compared with every rank's tiles in turn, by ring shifts. */
#include "engine/cluster/silhouette_pairwise.h"

#include "engine/cluster/pair_precision.h"
#include "engine/data/sample.h"

typedef struct {
    kl_job *job;
    kl_arena arena;
    kl_tiling tiling;
    kl_pairwise_pass pass;
    kl_tiles own, queries;
    int64_t *query_rows, labelled, scored; /* the two counts are totals over all ranks */
    kl_mirror totals;                      /* kl_pair_totals [set] */
    double *values;                        /* [local row], like `neighbors`; NULL if not wanted */
    int32_t *neighbors;
} pairs_run;

/* Numbers the chosen sets' slots and centroids from 0, as the pass wants them. */
static void describe_sets(pairs_run *run, const kl_cluster_stats *stats)
{
    const kl_tiling *tiling = &run->tiling;
    const kl_sets chosen = {.host_list = tiling->chosen, .count = tiling->count};
    kl_mirror sets = kl_mirror_alloc(&run->arena, tiling->count, sizeof(kl_set)),
              sizes = kl_mirror_alloc(&run->arena, kl_clusters_in(chosen), sizeof(double));
    kl_sets *described = &run->pass.sets;
    *described = (kl_sets){sets.device, sets.host, tiling->count, 0};
    run->pass.sizes = sizes.device;
    for (int s = 0; s < tiling->count && run->job->status == KL_OK; s++) {
        kl_set set = tiling->chosen[s];
        ((kl_set *)sets.host)[s] = (kl_set){set.k, described->centroids, s};
        for (int32_t c = 0; c < set.k; c++)
            ((double *)sizes.host)[described->centroids++] = kl_cluster_of(stats, set.first + c)->size;
    }
    kl_upload(run->job, sets);
    kl_upload(run->job, sizes);
}

/* Packs this rank's rows and its queries. A sample of queries is drawn from the rows in their original order,
 * so it is the same whichever fits are scored together, and on any number of ranks. */
static void pack_rows(pairs_run *run, kl_scoring scoring)
{
    kl_job *job = run->job;
    int64_t count, before = 0, *rows = kl_labelled_rows(&run->arena, &run->tiling, &count),
                   *counts = kl_allgather(job, &count, sizeof count);
    for (int rank = 0; counts && rank < kl_ranks(job); rank++) {
        if (rank == kl_own_rank(job)) before = run->labelled;
        run->labelled += counts[rank];
    }
    kl_free(counts);
    run->scored = scoring.sample ? KL_MIN(scoring.sample, run->labelled) : run->labelled;
    int64_t *sorted = kl_sorted_by_labels(&run->arena, &run->tiling, rows, count);
    run->own = kl_pack_tiles(&run->tiling, sorted, count);
    if (job->status != KL_OK) return;
    run->query_rows = run->scored < run->labelled ? rows : sorted;
    if (run->query_rows == sorted) run->queries = kl_retain_tiles(run->own);
    else
        run->queries =
            kl_pack_tiles(&run->tiling, rows,
                          kl_sample_part(rows, count, before, run->labelled, run->scored, scoring.seed));
}

/* Accumulates the distances from the queries to one rank's rows. Tiles that do not fit on the GPU are
 * uploaded in pieces. */
static void sum_distances_to(pairs_run *run, kl_block queries, kl_tiles others)
{
    kl_job *job = run->job;
    int64_t rows = kl_tiled_rows(others), piece = rows;
    if (job->device->is_gpu && !kl_is_on_gpu(others.packed) && kl_tiles_bytes(others) > kl_gpu_room(job))
        piece = KL_PAIR_FLUSH_ROWS *
                kl_band_length(job, (kl_band_cost){0, KL_PAIR_FLUSH_ROWS * kl_tiles_bytes(others) / rows, 1});
    for (int64_t first = 0; first < rows && queries.rows > 0; first += piece) {
        kl_arena arena = {.job = job};
        kl_pairwise_pass pass = run->pass;
        pass.other_count = KL_MIN(piece, rows - first);
        kl_placed_tiles placed = kl_place_tiles(&arena, others, first, pass.other_count, piece == rows);
        pass.others = placed.block.data;
        pass.other_labels = placed.labels;
        pass.ends = placed.ends;
        if (kl_check(job) == KL_OK) job->device->backend->pairwise_sums(job->device, queries, &pass);
        kl_arena_free(&arena);
    }
}

static void score_band(pairs_run *run, int64_t first, int64_t count)
{
    kl_job *job = run->job;
    kl_arena arena = {.job = job};
    kl_pairwise_pass *pass = &run->pass;
    int64_t padded = kl_round_up(count, KL_PAIR_TILE);
    kl_placed_tiles queries =
        kl_place_tiles(&arena, run->queries, first, count, kl_is_on_gpu(run->queries.packed));
    kl_mirror values = kl_mirror_alloc(&arena, run->values ? count : 0, sizeof(double)),
              neighbors = kl_mirror_alloc(&arena, run->values ? count : 0, sizeof(int32_t));
    pass->labels = queries.labels;
    pass->host_labels = queries.host_labels;
    pass->values = run->values ? values.device : NULL;
    pass->neighbors = neighbors.device;
    const int64_t words = padded * pass->sets.centroids * pass->limbs.count;
    pass->sums = kl_device_alloc(&arena, words, 8);
    kl_fill(job, (kl_mirror){NULL, pass->sums, words * 8}, 0);

    kl_tiles visiting = kl_retain_tiles(run->own);
    for (int step = 0; step < kl_ranks(job) && job->status == KL_OK; step++) {
        if (step > 0) visiting = kl_ring_shift_tiles(job, visiting);
        if (job->status == KL_OK) sum_distances_to(run, queries.block, visiting);
    }
    kl_release_tiles(visiting);
    if (job->status == KL_OK && count > 0)
        job->device->backend->pairwise_silhouette(job->device, padded, pass);
    kl_download(job, values);
    kl_download(job, neighbors);
    for (int64_t i = 0; run->values && job->status == KL_OK && i < count; i++) {
        run->values[run->query_rows[first + i]] = ((const double *)values.host)[i];
        run->neighbors[run->query_rows[first + i]] = ((const int32_t *)neighbors.host)[i];
    }
    kl_arena_free(&arena);
}

/* Every rank runs as many bands as the one that needs most, since ring shifts are collective. With more ranks
 * the bands are longer, to amortise the shifts. */
static void score_bands(pairs_run *run)
{
    kl_job *job = run->job;
    const kl_pairwise_pass *pass = &run->pass;
    bool on_gpu = job->device->is_gpu;
    double work = KL_PAIR_TILE * (double)run->labelled * (double)(pass->columns + 4 + pass->sets.count) /
                  (!on_gpu                                                                            ? 1
                   : pass->cityblock || (run->tiling.dtype == KL_FLOAT64 && !pass->suits_float_pairs) ? 8
                                                                                                      : 32) /
                  pow(kl_ranks(job), 2);
    kl_band_cost cost = {work,
                         KL_PAIR_TILE * INT64_C(8) *
                             ((int64_t)pass->sets.centroids * pass->limbs.count + pass->sets.count +
                              pass->columns * kl_dtype_size(run->tiling.dtype) / 4),
                         on_gpu ? 32 : job->threads};
    int64_t rows = kl_tiled_rows(run->queries), length = KL_PAIR_TILE * kl_band_length(job, cost),
            bands = kl_divide_up(rows, length), *each = kl_allgather(job, &bands, sizeof bands);
    for (int rank = 0; each && rank < kl_ranks(job); rank++) bands = KL_MAX(bands, each[rank]);
    kl_free(each);
    kl_forecast_stage(job, "comparing every pair of rows",
                      "To score only N rows, each exactly, add sample=N");
    for (int64_t band = 0; band < bands && kl_advance(job, (double)band / (double)bands) == KL_OK; band++)
        score_band(run, KL_MIN(band * length, rows), KL_MAX(0, KL_MIN(length, rows - band * length)));
    kl_advance(job, 1);
}

static void score_together(pairs_run *run, const kl_cluster_stats *stats, kl_scoring scoring,
                           kl_mean_silhouette *means)
{
    kl_job *job = run->job;
    run->pass = (kl_pairwise_pass){.cityblock = scoring.metric == KL_CITYBLOCK,
                                   .singleton = scoring.singleton,
                                   .columns = run->tiling.labels->points->columns};
    run->totals = kl_mirror_alloc(&run->arena, run->tiling.count, sizeof(kl_pair_totals));
    run->pass.totals = run->totals.device;
    describe_sets(run, stats);
    kl_choose_pair_precision(&run->pass, &run->tiling, stats);
    kl_begin_step(job, 0);
    pack_rows(run, scoring);
    kl_begin_step(job, 1);
    if (job->status == KL_OK) score_bands(run);
    kl_release_tiles(run->own);
    kl_release_tiles(run->queries);
    kl_download(job, run->totals);
    if (kl_allreduce_sum(job, run->totals.host, 4 * (int64_t)run->tiling.count) != KL_OK) return;
    const kl_pair_totals *totals = run->totals.host;

    double count = (double)run->scored;
    for (int s = 0; s < run->tiling.count; s++) {
        double mean = kl_fixed_value(totals[s].values) / count,
               variance = fmax(0, kl_fixed_value(totals[s].squares) - count * mean * mean) / (count - 1);
        means[run->tiling.chosen[s].slot] = (kl_mean_silhouette){
            mean,
            run->scored < run->labelled ? sqrt(variance / count * (1 - count / (double)run->labelled)) : 0};
    }
}

kl_status kl_score_pairwise(kl_label_store *labels, const kl_cluster_stats *stats, kl_sets sets,
                            kl_scoring scoring, const kl_row_sink *sink, kl_mean_silhouette *means)
{
    kl_job *job = labels->job;
    kl_arena arena = {.job = job};
    kl_part own = labels->source.own;
    int64_t count = sink ? own.end - own.first : 0;
    double *values = kl_arena_alloc(&arena, count, sizeof *values);
    int32_t *neighbors = kl_arena_alloc(&arena, count, sizeof *neighbors);
    for (int64_t i = 0; neighbors && i < count; i++) {
        values[i] = (double)NAN;
        neighbors[i] = KL_NO_LABEL;
    }
    kl_tiling tiling = kl_tiling_for(&arena, labels, sets);
    for (int first = 0; first < sets.count && job->status == KL_OK; first += KL_PAIR_SETS) {
        tiling.count = KL_MIN(sets.count - first, KL_PAIR_SETS);
        memcpy(tiling.chosen, sets.host_list + first, (size_t)tiling.count * sizeof *tiling.chosen);
        pairs_run run = {job, .arena.job = job, .tiling = tiling, .values = sink ? values : NULL,
                         .neighbors = neighbors};
        kl_stage outer = kl_begin_stage(job, (double)tiling.count / (sets.count - first));
        score_together(&run, stats, scoring, means);
        kl_end_stage(job, outer);
        kl_arena_free(&run.arena);
    }
    if (sink && job->status == KL_OK)
        sink->take(sink->state,
                   &(kl_scored_rows){own.first, count, values, kl_host_labels(labels), {neighbors, 0, true}});
    kl_arena_free(&arena);
    return job->status;
}
