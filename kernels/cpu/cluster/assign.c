/* Nearest-centroid assignment for every set, in one read of the rows.
 *
 * A thread takes a run of up to 8,192 rows, and sorts it into tiles by pivot (pivots.h). The low-precision
 * filter (filter.h) estimates a tile's distances to the centroids that its pivot does not rule out. An
 * ambiguous row gets the float64 recheck among those. */
#include "kernels/cpu/cluster/pivots.h"

enum { LONGEST_RUN = 8192 };

/* One thread's state. */
typedef struct {
    kl_block block; /* the current run */
    int64_t first;  /* its first row, in the pass's block */
    const kl_assign_pass *pass;
    const packed_centroids *all;
    const pivots *known;
    tile rows;
    int32_t *order, *starts; /* the run's rows by pivot, those with none first; and each pivot's start */
    candidates list;         /* the current tile's */
    bool lists_all;
} worker;

typedef struct {
    floats best[VECTORS], second[VECTORS];
    ints place[VECTORS];
} top_two;

/* The float64 recheck: returns a row's nearest centroid among `places`, by the canonical distance. One
 * distance is a dependent chain of FMAs, so several run at once. `origin` is the place of the set's first
 * centroid. */
static int32_t recheck(const worker *at, int64_t row, kl_set set, int32_t origin, const int32_t *places,
                       int32_t count)
{
    enum { CHAINS = 6 };
    const int64_t columns = at->block.columns;
    double best = (double)INFINITY;
    int32_t label = KL_NO_LABEL;
    for (int32_t first = 0; first < count; first += CHAINS) {
        const double *centroids[CHAINS];
        double sums[CHAINS] = {0};
        for (int c = 0; c < CHAINS; c++)
            centroids[c] =
                at->pass->centroids + (set.first + places[KL_MIN(first + c, count - 1)] - origin) * columns;
        for (int64_t j = 0; j < columns; j++) {
            double x = kl_cpu_element(at->block, row * columns + j);
            UNROLLED for (int c = 0; c < CHAINS; c++) sums[c] =
                kl_distance_step(sums[c], x, at->pass->scale, centroids[c][j]);
        }
        for (int c = 0; c < CHAINS && first + c < count; c++) {
            if (sums[c] < best || (label == KL_NO_LABEL && sums[c] == best)) {
                best = sums[c];
                label = places[first + c] - origin;
            }
        }
    }
    return label;
}

KL_INLINE void update_top_two(top_two *now, const floats scores[VECTORS], int32_t place)
{
    UNROLLED for (int v = 0; v < VECTORS; v++)
    {
        now->place[v] = pick_ints(scores[v] < now->best[v], place + (ints){0}, now->place[v]);
        now->second[v] = lesser(now->second[v], greater(now->best[v], scores[v]));
        now->best[v] = lesser(now->best[v], scores[v]);
    }
}

/* For 2 or 3 columns, fuses the estimates with the top-two update. Such rows have no pivots. */
KL_INLINE void top_two_of_narrow_rows(int columns, top_two *now, const worker *at, int32_t begin, int32_t end)
{
    const floats *x = (const floats *)at->rows.transposed;
    for (int32_t place = begin; place < end; place++) {
        floats scores[VECTORS];
        UNROLLED for (int v = 0; v < VECTORS; v++)
        {
            scores[v] = at->rows.norms[v] + at->all->norms[place];
            UNROLLED for (int j = 0; j < columns; j++) scores[v] = multiply_add(
                x[j * VECTORS + v], all_floats(at->all->coordinates[place * columns + j]), scores[v]);
        }
        update_top_two(now, scores, place);
    }
}

/* Writes each row's argmin to `labels`. Returns a bit for each ambiguous row. */
KL_INLINE uint64_t extract_labels(const worker *at, const top_two *now, int32_t origin,
                                  int32_t labels[TILE_M])
{
    uint64_t ambiguous = 0;
    UNROLLED for (int v = 0; v < VECTORS; v++)
    {
        ((ints *)labels)[v] = now->place[v] - origin;
        ambiguous |= (uint64_t)lanes_set(~KL_FILTER_IS_DECISIVE(at->all->bound, now->best[v], now->second[v],
                                                                at->rows.norms[v]))
                     << v * FLOAT_LANES;
    }
    return ambiguous;
}

KL_INLINE void store_labels(const worker *at, int32_t slot, const int32_t *rows, int count,
                            const int32_t *labels)
{
    const kl_labels all = at->pass->labels;
    const int64_t first = slot * all.stride + at->first;
    uint8_t *restrict narrow = (uint8_t *)all.data + first;
    if (all.wide)
        for (int r = 0; r < count; r++) ((int32_t *)all.data)[first + rows[r]] = labels[r];
    else if (count == TILE_M && rows[TILE_M - 1] - rows[0] == TILE_M - 1)
        for (int r = 0, row = rows[0]; r < TILE_M; r++) narrow[row + r] = (uint8_t)labels[r];
    else
        for (int r = 0; r < count; r++) narrow[rows[r]] = (uint8_t)labels[r];
}

/* Prefetches the start of a tile's rows, whose order the hardware cannot predict. It follows a long row by
 * itself. */
static void prefetch_tile(const worker *at, int32_t first)
{
    enum { LINE = 64, MAX_LINES = 4 };
    const int64_t bytes = at->block.columns * kl_dtype_size(at->block.dtype);
    for (int32_t i = first; i < KL_MIN(first + TILE_M, at->block.rows); i++)
        for (int64_t offset = 0; offset < KL_MIN(bytes + LINE - 1, MAX_LINES * LINE); offset += LINE)
            __builtin_prefetch((const char *)at->block.data + at->order[i] * bytes +
                               KL_MIN(offset, bytes - 1));
}

/* Labels one tile of rows in every set. `rows` are in rising order. */
static void assign_tile(worker *at, const int32_t *rows, int count, int32_t pivot)
{
    const kl_sets sets = at->pass->sets;
    VARIANT(pack_rows)(&at->rows, at->block, rows, count, at->pass);
    if (pivot != KL_NO_LABEL || !at->lists_all)
        VARIANT(list_candidates)(at->list, &at->rows, pivot, at->known, at->all, sets);
    at->lists_all = pivot == KL_NO_LABEL;

    floats scores[TILE_N][VECTORS];
    const int32_t *places = at->list.places;
    for (int32_t s = 0, origin = 0, next = 0, in_tile = TILE_N; s < sets.count; origin += sets.list[s++].k) {
        const int32_t begin = next, end = at->list.ends[s];
        int32_t labels[TILE_M] __attribute__((aligned(VECTOR_BYTES)));
        if (begin == end) {
            for (int r = 0; r < TILE_M; r++) labels[r] = at->list.sole[s];
            store_labels(at, sets.list[s].slot, rows, count, labels);
            continue;
        }
        top_two now = {0};
        UNROLLED for (int v = 0; v < VECTORS; v++) now.best[v] = now.second[v] =
            all_floats(KL_FILTER_PADDING);
        if (at->block.columns == 2) top_two_of_narrow_rows(2, &now, at, begin, next = end);
        if (at->block.columns == 3) top_two_of_narrow_rows(3, &now, at, begin, next = end);
        while (next < end) {
            if (in_tile == TILE_N) VARIANT(estimate)(scores, &at->rows, at->all, places + next);
            in_tile %= TILE_N;
            for (int32_t stop = KL_MIN(end, next + TILE_N - in_tile); next < stop; next++)
                update_top_two(&now, scores[in_tile++], places[next]);
        }

        for (uint64_t ambiguous = extract_labels(at, &now, origin, labels) & UINT64_MAX >> (64 - count);
             ambiguous; ambiguous &= ambiguous - 1) {
            int r = __builtin_ctzll(ambiguous);
            labels[r] = recheck(at, rows[r], sets.list[s], origin, places + begin, end - begin);
        }
        store_labels(at, sets.list[s].slot, rows, count, labels);
    }
}

static int32_t pivot_of(const worker *at, int32_t row)
{
    int32_t label =
        at->known->set.k ? kl_label(at->pass->labels, at->known->set.slot, at->first + row) : KL_NO_LABEL;
    return label >= 0 && label < at->known->set.k ? label : KL_NO_LABEL;
}

static void assign_run(worker *at)
{
    const kl_assign_pass *pass = at->pass;
    const int64_t size = pass->labels.wide ? 4 : 1;
    for (const kl_set *set = pass->sets.list; set < pass->sets.list + pass->sets.count; set++)
        memcpy((char *)pass->previous.data + (set->slot * pass->previous.stride + at->first) * size,
               (const char *)pass->labels.data + (set->slot * pass->labels.stride + at->first) * size,
               (size_t)(at->block.rows * size));

    /* A counting sort of the rows by pivot, after which each start has become its end. */
    int32_t *starts = at->starts + 1, count = at->known->set.k;
    memset(at->starts, 0, ((size_t)count + 2) * sizeof *starts);
    for (int32_t row = 0; row < at->block.rows; row++) starts[pivot_of(at, row) + 1]++;
    for (int32_t pivot = 0; pivot < count; pivot++) starts[pivot + 1] += starts[pivot];
    for (int32_t row = 0; row < at->block.rows; row++) at->order[starts[pivot_of(at, row)]++] = row;

    for (int32_t pivot = KL_NO_LABEL, next = 0; pivot < count; next = starts[pivot++])
        for (; next < starts[pivot]; next += TILE_M) {
            if (count > 0) prefetch_tile(at, next + TILE_M);
            assign_tile(at, at->order + next, KL_MIN(TILE_M, starts[pivot] - next), pivot);
        }
}

static void assign_runs(kl_device *device, int threads, kl_block block, float *transposed,
                        const packed_centroids *all, const kl_assign_pass *pass)
{
    const int64_t length = kl_round_up(
        kl_divide_up(block.rows, kl_round_up(kl_divide_up(block.rows, LONGEST_RUN), threads)), 64);
    pivots known = VARIANT(find_pivots)(device, threads, length, transposed, all, pass);
    const int64_t each =
        kl_round_up(length + known.set.k + 2 + all->count + TILE_N + 2 * (int64_t)pass->sets.count, 16);
    int32_t *lists = kl_cpu_scratch(device, threads * each * 4);
#pragma omp parallel for num_threads(threads) schedule(dynamic)
    for (int64_t first = 0; first < (lists ? block.rows : 0); first += length) {
        worker at = {block,
                     first,
                     pass,
                     all,
                     &known,
                     .rows.transposed = transposed + omp_get_thread_num() * block.columns * TILE_M,
                     .order = lists + omp_get_thread_num() * each};
        at.block.data = (const char *)block.data + first * block.columns * kl_dtype_size(block.dtype);
        at.block.rows = KL_MIN(length, block.rows - first);
        at.starts = at.order + length;
        at.list.ends = at.starts + known.set.k + 2;
        at.list.sole = at.list.ends + pass->sets.count;
        at.list.places = at.list.sole + pass->sets.count;
        assign_run(&at);
    }
    free(lists);
    free(known.lower_bounds);
    free(known.upper_bounds);
}

void VARIANT(assign)(kl_device *device, kl_block block, const kl_assign_pass *pass)
{
    double start = kl_now_ms();
    int threads = kl_cpu_threads(device, block.rows * pass->sets.centroids * block.columns / 8);
    packed_centroids all = VARIANT(pack_centroids)(device, threads, block.columns, pass);
    float *transposed = kl_cpu_scratch(device, threads * block.columns * TILE_M * 4);
    if (transposed && block.rows > 0) assign_runs(device, threads, block, transposed, &all, pass);
    free(transposed);
    free(all.coordinates);
    free(all.norms);
    kl_cpu_record(device, "assign", start, block, 1);
}
