/* The microkernel of pairwise.c, which includes it once for each type. It sets REAL, REALS (a vector of
 * them), WORDS (integers as wide), FUSED, ROOTS and NAMED. */

#define LANES (VECTOR_BYTES / (int)sizeof(REAL))
#define VECTORS (KL_PAIR_TILE / LANES)
#define TILE_N KL_MAX(1, 8 / VECTORS)
#define FOR_TILE UNROLLED for (int i = 0; i < TILE_N; i++) UNROLLED for (int v = 0; v < VECTORS; v++)

/* Finds the distances from a tile of queries, one a lane, to TILE_N other rows. */
KL_INLINE void NAMED(measure)(bool cityblock, REALS distances[TILE_N][VECTORS], const REALS *queries,
                              const REAL *others, int64_t columns)
{
    const WORDS magnitude = ~(WORDS)(-(REAL)0 - (REALS){0});
    const int64_t terms = _Generic((REAL)0, float : true, default : false) ? KL_PAIR_TERMS : columns;
    REALS totals[TILE_N][VECTORS];
    FOR_TILE distances[i][v] = totals[i][v] = (REALS){0};
    for (int64_t j = 0;;) {
        for (const int64_t end = KL_MIN(j + terms, columns); j < end; j++) {
            FOR_TILE
            {
                const REALS difference = queries[j * VECTORS + v] - others[j * KL_PAIR_TILE + i];
                if (cityblock) distances[i][v] += (REALS)((WORDS)difference & magnitude);
                else distances[i][v] = FUSED(difference, difference, distances[i][v]);
            }
        }
        if (j == columns) break;
        FOR_TILE KL_CARRY(totals[i][v], distances[i][v]);
    }
    FOR_TILE distances[i][v] += totals[i][v];
    if (!cityblock) FOR_TILE distances[i][v] = ROOTS(distances[i][v]);
}

/* Adds a tile of queries' distances to sums: [centroid][KL_PAIR_TILE]. */
KL_INLINE void NAMED(sum_pairs)(bool cityblock, const REAL *tile, const kl_pairwise_pass *pass, double *sums)
{
    REALS of_tile[VECTORS] = {0}, run[VECTORS] = {0}, pending[KL_PAIR_SETS][VECTORS] = {0};
    for (int64_t first = 0; first < pass->other_count; first += TILE_N) {
        const REAL *others = (const REAL *)pass->others +
                             first / KL_PAIR_TILE * KL_PAIR_TILE * pass->columns + first % KL_PAIR_TILE;
        REALS distances[TILE_N][VECTORS];
        NAMED(measure)(cityblock, distances, (const REALS *)tile, others, pass->columns);
        UNROLLED for (int i = 0; i < TILE_N; i++)
        {
            UNROLLED for (int v = 0; v < VECTORS; v++) of_tile[v] += distances[i][v];
            if (!pass->ends[first + i]) continue;
            for (int s = 0; s < pass->sets.count; s++)
                UNROLLED for (int v = 0; v < VECTORS; v++) pending[s][v] += run[v] + of_tile[v];
            UNROLLED for (int v = 0; v < VECTORS; v++) run[v] = of_tile[v] = (REALS){0};
            for (uint32_t ends = pass->ends[first + i]; ends; ends &= ends - 1) {
                int s = __builtin_ctz(ends);
                double *total =
                    sums + (int64_t)(pass->sets.list[s].first + kl_label(pass->other_labels, s, first + i)) *
                               KL_PAIR_TILE;
                for (int q = 0; q < KL_PAIR_TILE; q++) total[q] += (double)((const REAL *)pending[s])[q];
                memset(pending[s], 0, sizeof pending[s]);
            }
        }
        if (first % KL_PAIR_TILE == KL_PAIR_TILE - TILE_N)
            UNROLLED for (int v = 0; v < VECTORS; v++) KL_CARRY(run[v], of_tile[v]);
    }
}

static void NAMED(sum_tile)(const void *tile, const kl_pairwise_pass *pass, double *sums)
{
    if (pass->cityblock) NAMED(sum_pairs)(true, tile, pass, sums);
    else NAMED(sum_pairs)(false, tile, pass, sums);
}

#undef LANES
#undef VECTORS
#undef TILE_N
#undef FOR_TILE
#undef REAL
#undef REALS
#undef WORDS
#undef FUSED
#undef ROOTS
#undef NAMED
