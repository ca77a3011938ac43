/* The integer filter takes a tile with many candidates, and keeps a set's estimates to shortlist an ambiguous
 * row's. The float32 filter takes the rest: narrow rows, tiles that were pruned, and runs where rechecks have
 * cost more than integers saved. */
#include "kernels/cpu/cluster/assign_tile.h"

#include "kernels/cpu/cluster/recheck.h"

typedef struct {
    floats best[VECTORS], second[VECTORS];
    ints place[VECTORS];
} top_two;

KL_INLINE void update_top_two(top_two *now, const floats scores[VECTORS], int32_t place)
{
    UNROLLED for (int v = 0; v < VECTORS; v++)
    {
        now->place[v] = pick_ints(scores[v] < now->best[v], place + (ints){0}, now->place[v]);
        now->second[v] = lesser(now->second[v], greater(now->best[v], scores[v]));
        now->best[v] = lesser(now->best[v], scores[v]);
    }
}

/* For 2 or 3 columns, fuses the estimates with the top-two update. */
KL_INLINE void top_two_of_narrow_rows(int columns, top_two *now, const worker *at, const shortlist *among)
{
    const floats *x = (const floats *)at->rows.transposed;
    for (int32_t i = 0; i < among->count; i++) {
        const int64_t place = among->places[i];
        floats scores[VECTORS];
        UNROLLED for (int v = 0; v < VECTORS; v++)
        {
            scores[v] = at->rows.norms[v] + at->all->norms[place];
            UNROLLED for (int j = 0; j < columns; j++) scores[v] = multiply_add(
                x[j * VECTORS + v], all_floats(at->all->coordinates[place * columns + j]), scores[v]);
        }
        update_top_two(now, scores, among->places[i]);
    }
}

KL_INLINE top_two no_estimates(void)
{
    top_two none = {0};
    UNROLLED for (int v = 0; v < VECTORS; v++) none.best[v] = none.second[v] = all_floats(KL_FILTER_PADDING);
    return none;
}

/* Where a tile's labels go. */
typedef struct {
    const int32_t *rows;
    int count;
    bool is_contiguous;
} targets;

KL_INLINE void store_labels(const worker *at, int32_t slot, targets to, const int32_t *labels)
{
    const kl_labels all = at->pass->labels;
    const int64_t first = slot * all.stride + at->first;
    uint8_t *restrict narrow = (uint8_t *)all.data + first;
    if (all.wide)
        for (int r = 0; r < to.count; r++) ((int32_t *)all.data)[first + to.rows[r]] = labels[r];
    else if (to.is_contiguous)
        for (int r = 0, row = to.rows[0]; r < TILE_M; r++) narrow[row + r] = (uint8_t)labels[r];
    else
        for (int r = 0; r < to.count; r++) narrow[to.rows[r]] = (uint8_t)labels[r];
}

/* A filter's place in the tile's list of candidates. Its estimates run on from one set into the next. */
typedef struct {
    floats (*scores)[VECTORS];
    int32_t used, ready; /* of the scores */
} estimates;

KL_INLINE void label_in_float32(const worker *at, estimates *from, const shortlist *among, targets to,
                                int32_t labels[TILE_M])
{
    top_two now = no_estimates();
    if (at->block.columns == 2) top_two_of_narrow_rows(2, &now, at, among);
    else if (at->block.columns == 3) top_two_of_narrow_rows(3, &now, at, among);
    else
        for (int32_t i = 0; i < among->count;) {
            if (from->used == from->ready) {
                VARIANT(estimate)(from->scores, &at->rows, at->all, among->places + i);
                *from = (estimates){from->scores, 0, TILE_N};
            }
            for (const int32_t stop = KL_MIN(among->count, i + TILE_N - from->used); i < stop; i++)
                update_top_two(&now, from->scores[from->used++], among->places[i]);
        }

    uint64_t ambiguous = 0;
    UNROLLED for (int v = 0; v < VECTORS; v++)
    {
        ((ints *)labels)[v] = now.place[v] - among->origin;
        ambiguous |= (uint64_t)lanes_set(~KL_FILTER_IS_DECISIVE(at->all->bound, now.best[v], now.second[v],
                                                                at->rows.norms[v]))
                     << v * FLOAT_LANES;
    }
    for (ambiguous &= UINT64_MAX >> (64 - to.count); ambiguous; ambiguous &= ambiguous - 1) {
        const int r = __builtin_ctzll(ambiguous);
        labels[r] = VARIANT(recheck)(at->block, to.rows[r], at->pass, among);
    }
}

/* Keeps the candidates whose estimates for row r are not over the threshold. */
static shortlist narrowed(worker *at, const shortlist *among, int r, float threshold)
{
    int32_t count = 0;
    for (int32_t i = 0; i < among->count; i++) {
        at->shortlisted[count] = among->places[i];
        count += !(((const float *)at->scores[i])[r] > threshold);
    }
    at->balance -= among->count + count * (at->block.columns / 2 + 20);
    return (shortlist){among->set, among->origin, at->shortlisted, count};
}

static void label_in_integers(worker *at, estimates *from, const shortlist *among, targets to,
                              int32_t labels[TILE_M])
{
    top_two now = no_estimates();
    memmove(at->scores, at->scores + from->used, (size_t)(from->ready - from->used) * sizeof *at->scores);
    *from = (estimates){at->scores, among->count, from->ready - from->used};
    for (; from->ready < among->count; from->ready += TILE_N) VARIANT(estimate_in_integers)
    (at->scores + from->ready, &at->rounded_rows, at->rounded, among->places + from->ready);
    for (int32_t i = 0; i < among->count; i++) update_top_two(&now, at->scores[i], among->places[i]);
    at->balance += among->count * at->block.columns;

    floats *thresholds = at->thresholds;
    uint64_t ambiguous = 0;
    UNROLLED for (int v = 0; v < VECTORS; v++)
    {
        const floats above =
                         multiply_add(now.best[v], at->rounded_rows.slopes[v], at->rounded_rows.offsets[v]),
                     norms = at->rows.norms[v];
        const ints is_in_range = (norms <= KL_FILTER_MAX_NORM) & (above + norms < 7 * KL_FILTER_MAX_NORM);
        thresholds[v] = (floats)pick_ints(is_in_range, (ints)above, (ints)all_floats(INFINITY));
        ((ints *)labels)[v] = now.place[v] - among->origin;
        ambiguous |= (uint64_t)lanes_set(~(now.second[v] > thresholds[v])) << v * FLOAT_LANES;
    }
    for (ambiguous &= UINT64_MAX >> (64 - to.count); ambiguous; ambiguous &= ambiguous - 1) {
        const int r = __builtin_ctzll(ambiguous);
        const shortlist near = narrowed(at, among, r, ((const float *)thresholds)[r]);
        labels[r] = VARIANT(recheck)(at->block, to.rows[r], at->pass, &near);
    }
}

void VARIANT(label_tile)(worker *at, const int32_t *rows, int count)
{
    enum { MIN_CANDIDATES = 32 };
    const kl_sets sets = at->pass->sets;
    const bool in_integers =
        at->rounded->numbers && at->balance >= 0 && at->list.ends[sets.count - 1] >= MIN_CANDIDATES;
    if (in_integers) {
        VARIANT(round_tile)(&at->rounded_rows, &at->rows, at->block.columns);
        VARIANT(bound_tile)(&at->rounded_rows, at->rows.norms, at->rounded);
    }

    targets to = {rows, count, count == TILE_M};
    for (int r = 0; r < count; r++) to.is_contiguous &= rows[r] == rows[0] + r;
    floats scores[TILE_N][VECTORS];
    estimates from = {scores, 0, 0};
    for (int32_t s = 0, origin = 0, begin = 0; s < sets.count;
         origin += sets.list[s].k, begin = at->list.ends[s++]) {
        const shortlist among = {sets.list[s], origin, at->list.places + begin, at->list.ends[s] - begin};
        int32_t labels[TILE_M] __attribute__((aligned(VECTOR_BYTES)));
        if (among.count == 0)
            for (int r = 0; r < TILE_M; r++) labels[r] = at->list.sole[s];
        else if (in_integers) label_in_integers(at, &from, &among, to, labels);
        else label_in_float32(at, &from, &among, to, labels);
        store_labels(at, among.set.slot, to, labels);
    }
}

void VARIANT(label_tile_in_integers)(worker *at, const int32_t *rows, int count)
{
    const shortlist among = {*at->pass->sets.list, 0, at->list.places, at->list.ends[0]};
    const targets to = {rows, count, false};
    int32_t labels[TILE_M] __attribute__((aligned(VECTOR_BYTES)));
    VARIANT(bound_tile)(&at->rounded_rows, at->rows.norms, at->rounded);
    label_in_integers(at, &(estimates){0}, &among, to, labels);
    store_labels(at, among.set.slot, to, labels);
}
