/* Lazy D^2 sampling, which picks the very seeds that one pass for each seed would.
 *
 * A row's distance from its nearest seed only falls, so a stale distance gives an upper bound on its key in
 * every later draw (see kernels/cluster/sampling.h). A round assigns the rows to the seeds so far, and lists
 * for many draws the few rows whose stale keys pass a threshold. The host then holds those draws, and
 * measures only the rows that could still win against the round's new seeds. A winner under the threshold
 * could have lost to a row that was not listed, so it ends the round. */
#include "engine/cluster/d2_sampling.h"

#include <float.h>
#include <stdlib.h>

#include "kernels/cluster/error_bound.h"

enum {
    EXPECTED = 48, /* contenders in a draw, under a threshold of the total distance over this */
    MIN_DRAWS = 32,
    MAX_DRAWS = 2048
};

typedef struct {
    kl_job *job;
    kl_clusterings *all;
    kl_set set;
    int32_t seeds; /* so far */
    double threshold;
    int64_t room; /* for contenders, in each draw */
} sampler;

typedef struct {
    double key, exponential; /* the key is stale */
    kl_contender of;
} entry;

typedef struct {
    kl_arena arena;
    int32_t first, draws; /* the seeds that it draws */
    uint64_t *streams;    /* [draws] */
    double total;
    bool has_overflowed;
    entry *entries; /* by draw, and then by falling key */
    int64_t count;
} round_of_draws;

static int by_draw_and_key(const void *first, const void *second)
{
    const entry *a = first, *b = second;
    return a->of.draw != b->of.draw ? a->of.draw - b->of.draw : (a->key < b->key) - (a->key > b->key);
}

/* Combines all the ranks' contenders into the round's entries. */
static void gather_entries(kl_job *job, round_of_draws *round, kl_race_totals own, kl_mirror contenders)
{
    kl_race_totals *totals = kl_allgather(job, &own, sizeof own);
    int64_t longest = 0;
    for (int rank = 0; totals && rank < kl_ranks(job); rank++) {
        longest = KL_MAX(longest, (int64_t)totals[rank].count);
        round->total += totals[rank].total;
    }
    const int64_t bytes = longest * (int64_t)sizeof(kl_contender);
    round->has_overflowed = bytes > contenders.bytes;
    kl_contender *lists = NULL;
    if (!round->has_overflowed && kl_download(job, kl_mirror_part(contenders, 0, bytes)) == KL_OK) {
        lists = kl_allgather(job, contenders.host, bytes);
        round->entries = kl_arena_alloc(&round->arena, longest * kl_ranks(job), sizeof *round->entries);
    }
    for (int rank = 0; round->entries && rank < kl_ranks(job); rank++) {
        for (uint64_t i = 0; i < totals[rank].count; i++) {
            const kl_contender of = lists[rank * longest + (int64_t)i];
            const double exponential = kl_exponential(round->streams[of.draw], of.row);
            round->entries[round->count++] = (entry){of.distance / exponential, exponential, of};
        }
    }
    if (round->entries) qsort(round->entries, (size_t)round->count, sizeof *round->entries, by_draw_and_key);
    kl_free(lists);
    kl_free(totals);
}

static void list_contenders(const sampler *on, round_of_draws *round)
{
    kl_job *job = on->job;
    kl_clusterings *all = on->all;
    kl_arena *arena = &round->arena;
    const kl_set so_far = {on->seeds, on->set.first, on->set.slot};
    const kl_sets sets = {kl_uploaded(arena, &so_far, sizeof so_far), &so_far, 1, all->sets.all.centroids};
    const int64_t row_bytes = 8 * all->points->columns, capacity = on->room * (round->draws + 4);
    kl_source source = all->labels.source;
    kl_source_allow(&source, sizeof(double));
    double *distances = kl_device_alloc(arena, source.max_rows, sizeof *distances);
    const kl_mirror totals = kl_mirror_alloc(arena, 1, sizeof(kl_race_totals)),
                    contenders = kl_mirror_alloc(arena, capacity, sizeof(kl_contender));
    const kl_race_pass pass = {
        distances,         kl_uploaded(arena, round->streams, 8 * (int64_t)round->draws),
        round->draws,      on->threshold,
        contenders.device, (uint64_t)capacity,
        totals.device};
    kl_upload(job, kl_mirror_part(all->centroids, so_far.first * row_bytes, so_far.k * row_bytes));

    const kl_cost cost = {.work = kl_assign_cost(&all->labels, sets).work + kl_own_distance_work(all) +
                                  32.0 * round->draws};
    for (kl_cursor at = kl_blocks(&source, cost); kl_next_block(&at);) {
        kl_compute_labels(&all->labels, sets, at.block);
        kl_own_distances(all, so_far, at.block, distances);
        job->device->backend->list_contenders(job->device, at.block, &pass);
    }
    if (kl_download(job, totals) == KL_OK)
        gather_entries(job, round, *(kl_race_totals *)totals.host, contenders);
}

/* Lowers a row's distance to its canonical distance from a seed, if that is less. A sum in any order rules
 * out nearly every seed first. */
static double nearer(double distance, const double *row, const double *seed, int64_t columns)
{
    double sum = 0;
#pragma omp simd simdlen(8) reduction(+ : sum)
    for (int64_t j = 0; j < columns; j++) sum += (row[j] - seed[j]) * (row[j] - seed[j]);
    if (sum > distance * (1 + 1e-6) + DBL_MIN) return distance;
    sum = 0;
    for (int64_t j = 0; j < columns; j++) sum = kl_distance_step(sum, row[j], 1, seed[j]);
    return KL_MIN(sum, distance);
}

/* Holds the next draw, whose entries start at `*next`. `row` is working space. */
static kl_candidate hold_draw(const sampler *on, const round_of_draws *round, int64_t *next, double *row)
{
    const kl_points *points = on->all->points;
    kl_candidate best = {0, -1, KL_NO_LABEL};
    for (; *next < round->count && round->entries[*next].of.draw == on->seeds - round->first; ++*next) {
        const entry *own = &round->entries[*next];
        if (own->key < KL_MAX(best.key, on->threshold)) continue;
        double distance = own->of.distance;
        kl_read_row(points, own->of.row, row);
#pragma omp parallel for num_threads(on->job->threads)                                                       \
    reduction(min                                                                                            \
              : distance) if ((on->seeds - round->first) * points->columns > 1 << 15)
        for (int32_t seed = round->first; seed < on->seeds; seed++)
            distance = nearer(KL_MIN(distance, own->of.distance), row, kl_centroid(on->all, on->set, seed),
                              points->columns);
        best =
            kl_better_candidate(best, (kl_candidate){distance / own->exponential, own->of.row, KL_NO_LABEL});
    }
    return best;
}

/* If every row lies on a seed, the last seed is repeated. */
static void hold_draws(sampler *on, const round_of_draws *round)
{
    const kl_points *points = on->all->points;
    for (int64_t next = 0; on->seeds < round->first + round->draws && kl_check(on->job) == KL_OK;
         on->seeds++) {
        double *seed = kl_centroid(on->all, on->set, on->seeds);
        const kl_candidate winner = hold_draw(on, round, &next, seed);
        if (winner.key < on->threshold) return;
        if (winner.row >= 0) kl_read_row(points, winner.row, seed);
        else memcpy(seed, seed - points->columns, (size_t)points->columns * sizeof *seed);
    }
}

/* The total only falls, so the last one gives a threshold that lists few enough rows. Keys near underflow
 * round too coarsely for any threshold. */
static void choose_threshold(sampler *on, const round_of_draws *round)
{
    const double usual = round->total / EXPECTED;
    if (round->has_overflowed) {
        if (usual <= 2 * on->threshold || on->threshold == 0) on->room *= 2;
        on->threshold = KL_MAX(on->threshold, usual);
    } else {
        on->threshold = on->seeds > round->first ? usual : KL_MIN(usual, on->threshold / 2);
    }
    if (on->threshold < 0x1p-960) on->threshold = 0;
}

void kl_draw_seeds(kl_clusterings *all, kl_set set, uint64_t stream)
{
    kl_job *job = all->job;
    const double typical = KL_FILTER_TYPICAL_NORM / all->points->gain;
    sampler on = {job, all, set, 1, (double)all->points->rows * typical * typical / EXPECTED, 2 * EXPECTED};
    while (on.seeds < set.k && job->status == KL_OK) {
        const int32_t left = set.k - on.seeds;
        round_of_draws round = {.arena.job = job,
                                .first = on.seeds,
                                .draws = KL_MIN(left, KL_MAX(MIN_DRAWS, KL_MIN(on.seeds, MAX_DRAWS)))};
        round.streams = kl_arena_alloc(&round.arena, round.draws, sizeof *round.streams);
        for (int32_t i = 0; round.streams && i < round.draws; i++)
            round.streams[i] = kl_stream(stream, (uint64_t)round.first + (uint64_t)i);
        kl_begin_step(job, (double)round.draws / (left + MIN_DRAWS));
        list_contenders(&on, &round);
        if (!round.has_overflowed) hold_draws(&on, &round);
        choose_threshold(&on, &round);
        kl_arena_free(&round.arena);
    }
}
