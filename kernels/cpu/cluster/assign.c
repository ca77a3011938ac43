/* Nearest-centroid assignment for every set, in one read of the rows.
 *
 * A thread takes a run of up to 8,192 rows, sorts it by the rows' last labels in one set, and cuts it into
 * tiles. Each tile gets a list of the centroids that its rows could be nearest to, and assign_tile.h chooses
 * among those. There are two ways to shorten the list:
 *
 *   - The triangle inequality rules out centroids that are far from the tile's pivot (pivots.h).
 *   - Late in a fit with a large k, most centroids have not moved. A row whose own has not can go only to one
 *     that has. Such a set gets a read of its own.
 *
 * A single fit with a large k goes by margins.h instead, while that repays it. */
#include "kernels/cpu/cluster/assign_tile.h"
#include "kernels/cpu/cluster/margins.h"

enum { LONGEST_RUN = 8192, MIN_SETTLED_K = 64 };

/* What all the threads share. */
typedef struct {
    kl_block block;
    const kl_assign_pass *pass;
    const bool *has_moved; /* [label], if the pass is of one set that has mostly settled; else NULL */
    packed_centroids all;
    integer_centroids rounded;
    pivots known;
    kl_set sorted_by; /* its k is 0 if the rows stay in order */
    int64_t run_length;
} plan;

/* The label that a row is sorted by, or KL_NO_LABEL if its tile needs every centroid. */
static int32_t key_of(const plan *on, int64_t row)
{
    const int32_t label = on->sorted_by.k ? kl_label(on->pass->labels, on->sorted_by.slot, row) : KL_NO_LABEL;
    return label >= 0 && label < on->sorted_by.k && !(on->has_moved && on->has_moved[label]) ? label
                                                                                             : KL_NO_LABEL;
}

/* A counting sort. Afterwards ends[key] is where that key's rows end in `order`, from KL_NO_LABEL up. */
static void sort_run(const plan *on, const worker *at, int32_t *order, int32_t *ends)
{
    memset(ends - 1, 0, ((size_t)on->sorted_by.k + 2) * sizeof *ends);
    for (int32_t row = 0; row < at->block.rows; row++) ends[key_of(on, at->first + row) + 1]++;
    for (int32_t key = 0; key < on->sorted_by.k; key++) ends[key + 1] += ends[key];
    for (int32_t row = 0; row < at->block.rows; row++) order[ends[key_of(on, at->first + row)]++] = row;
}

/* Prefetches the start of a tile's rows, whose order the hardware cannot predict. It follows a long row by
 * itself. */
static void prefetch_tile(kl_block run, const int32_t *order, int32_t first)
{
    enum { LINE = 64, MAX_LINES = 4 };
    const int64_t bytes = run.columns * kl_dtype_size(run.dtype);
    for (int32_t i = first; i < KL_MIN(first + TILE_M, run.rows); i++)
        for (int64_t offset = 0; offset < KL_MIN(bytes + LINE - 1, MAX_LINES * LINE); offset += LINE)
            __builtin_prefetch((const char *)run.data + order[i] * bytes + KL_MIN(offset, bytes - 1));
}

/* Lists the centroids that have moved, and the rows' own. */
static void list_moved(const plan *on, const worker *at, const int32_t *rows, int count)
{
    int32_t *places = at->list.places, listed = 0;
    for (int32_t label = 0; label < on->sorted_by.k; label++) {
        places[listed] = label;
        listed += on->has_moved[label];
    }
    for (int32_t r = 0, last = KL_NO_LABEL; r < count; r++) {
        const int32_t own = key_of(on, at->first + rows[r]);
        if (own != last) places[listed++] = last = own;
    }
    memset(places + listed, 0, TILE_N * sizeof *places);
    at->list.ends[0] = listed;
}

static void assign_run(const plan *on, worker *at, int32_t *order, int32_t *ends)
{
    const kl_assign_pass *pass = on->pass;
    save_previous_labels(pass, at->first, at->block.rows);
    sort_run(on, at, order, ends);

    for (int32_t key = KL_NO_LABEL, begin = 0, end; begin < at->block.rows; key++, begin = end) {
        const bool is_settled =
            on->has_moved && key != KL_NO_LABEL; /* such rows share tiles, whatever their labels */
        end = is_settled ? (int32_t)at->block.rows : ends[key];
        for (int32_t next = begin; next < end; next += TILE_M) {
            const int count = KL_MIN(TILE_M, end - next);
            if (on->sorted_by.k > 0) prefetch_tile(at->block, order, next + TILE_M);
            VARIANT(pack_rows)(&at->rows, at->block, order + next, count, pass);
            if (is_settled) list_moved(on, at, order + next, count);
            else if (key != KL_NO_LABEL || next == 0)
                VARIANT(list_candidates)(at->list, &at->rows, key, &on->known, &on->all, pass->sets);
            VARIANT(label_tile)(at, order + next, count);
        }
    }
}

static void assign_runs(kl_device *device, int threads, const plan *on, float *transposed)
{
    const kl_sets sets = on->pass->sets;
    const kl_block block = on->block;
    int64_t largest = 0;
    for (int s = 0; on->rounded.numbers && s < sets.count; s++) largest = KL_MAX(largest, sets.list[s].k);
    const int64_t vector_words =
                      on->rounded.numbers ? (on->rounded.pairs + largest + 2 * TILE_N) * TILE_M : 0,
                  words = kl_round_up(vector_words + largest + on->run_length + on->sorted_by.k + 2 +
                                          2 * (int64_t)sets.count + on->all.count + TILE_N,
                                      16);
    int32_t *memory = kl_cpu_unset_scratch(device, threads * words * 4);
#pragma omp parallel for num_threads(threads) schedule(dynamic)
    for (int64_t first = 0; first < (memory ? block.rows : 0); first += on->run_length) {
        int32_t *own = memory + omp_get_thread_num() * words, *order = own + vector_words + largest,
                *ends = order + on->run_length + 1;
        worker at = {block,
                     first,
                     on->pass,
                     &on->all,
                     &on->rounded,
                     .rows.transposed = transposed + omp_get_thread_num() * block.columns * TILE_M,
                     .rounded_rows.numbers = (ints *)own,
                     .shortlisted = own + vector_words};
        if (vector_words) at.scores = (floats(*)[VECTORS])(own + on->rounded.pairs * TILE_M);
        at.block.data = (const char *)block.data + first * block.columns * kl_dtype_size(block.dtype);
        at.block.rows = KL_MIN(on->run_length, block.rows - first);
        at.list.ends = ends + on->sorted_by.k + 1;
        at.list.sole = at.list.ends + sets.count;
        at.list.places = at.list.sole + sets.count;
        assign_run(on, &at, order, ends);
    }
    free(memory);
}

static void assign_sets(kl_device *device, kl_block block, kl_assign_pass pass, const kl_set *list, int count,
                        const bool *has_moved)
{
    pass.sets = (kl_sets){list, list, count, pass.sets.centroids};
    const int threads = kl_cpu_threads(device, block.rows * kl_clusters_in(pass.sets) * block.columns / 8);
    plan on = {
        block, &pass, has_moved, VARIANT(pack_centroids)(device, threads, block.columns, &pass),
        .run_length = kl_round_up(
            kl_divide_up(block.rows, kl_round_up(kl_divide_up(block.rows, LONGEST_RUN), threads)), 64)};
    float *transposed = kl_cpu_scratch(device, threads * block.columns * TILE_M * 4);
    if (transposed) {
        on.rounded = VARIANT(round_centroids)(device, threads, &on.all);
        if (!has_moved)
            on.known = VARIANT(find_pivots)(device, threads, on.run_length, transposed, &on.all, &pass);
        on.sorted_by = has_moved ? *list : on.known.set;
        assign_runs(device, threads, &on, transposed);
    }
    free(on.known.lower_bounds);
    free(on.known.upper_bounds);
    free(on.rounded.numbers);
    free(transposed);
    free(on.all.coordinates);
    free(on.all.norms);
}

/* Returns whether so few of a set's centroids have moved that it should have a read of its own. */
static bool has_settled(const kl_assign_pass *pass, int64_t columns, kl_set set, bool *has_moved)
{
    if (!pass->last_centroids || set.k < MIN_SETTLED_K) return false;
    int64_t moved = 0;
    for (int64_t c = 0, at = set.first * columns; c < set.k; c++, at += columns)
        moved += has_moved[c] = memcmp((const void *)(pass->centroids + at),
                                       (const void *)(pass->last_centroids + at), (size_t)columns * 8) != 0;
    const double kept = 1 - (double)moved / set.k; /* about kept^2 of the distances are spared */
    return kept * kept * set.k > (pass->sets.count > 1 ? MIN_SETTLED_K : MIN_SETTLED_K / 4);
}

void VARIANT(assign)(kl_device *device, kl_block block, const kl_assign_pass *pass)
{
    const double start = kl_now_ms();
    kl_set *others =
        kl_cpu_unset_scratch(device, pass->sets.count * (int64_t)sizeof *others + pass->sets.centroids);
    if (others && block.rows > 0 && !(pass->margins && VARIANT(assign_by_margins)(device, block, pass))) {
        bool *has_moved = (bool *)(others + pass->sets.count);
        int count = 0;
        for (const kl_set *set = pass->sets.list; set < pass->sets.list + pass->sets.count; set++)
            if (has_settled(pass, block.columns, *set, has_moved))
                assign_sets(device, block, *pass, set, 1, has_moved);
            else others[count++] = *set;
        if (count > 0) assign_sets(device, block, *pass, others, count, NULL);
    }
    free(others);
    kl_cpu_record(device, "assign", start, block, 1);
}
