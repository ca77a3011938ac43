/* The microkernel of pairwise.c, which includes it once for each type. It sets REAL, REALS (a vector of
 * them), WORDS (integers as wide), FUSED, ROOTS and NAMED. */

/* Adds a tile of queries' distances, one query a lane, to sums: [centroid][KL_PAIR_TILE]. */
KL_INLINE void NAMED(sum_pairs)(bool cityblock, const REAL *tile, const kl_pairwise_pass *pass, double *sums)
{
    enum {
        LANES = VECTOR_BYTES / sizeof(REAL),
        VECTORS = KL_PAIR_TILE / LANES,
        TILE_N = KL_MAX(1, 8 / VECTORS)
    };
    const REALS *queries = (const REALS *)tile;
    const WORDS magnitude = ~(WORDS)(-(REAL)0 - (REALS){0});
    REALS run[VECTORS] = {0}, pending[KL_PAIR_SETS][VECTORS] = {0};

    for (int64_t first = 0; first < pass->other_count; first += TILE_N) {
        const REAL *others = (const REAL *)pass->others +
                             first / KL_PAIR_TILE * KL_PAIR_TILE * pass->columns + first % KL_PAIR_TILE;
        REALS distances[TILE_N][VECTORS];
        UNROLLED for (int i = 0; i < TILE_N; i++) UNROLLED for (int v = 0; v < VECTORS; v++) distances[i][v] =
            (REALS){0};
        for (int64_t j = 0; j < pass->columns; j++) {
            UNROLLED for (int i = 0; i < TILE_N; i++)
            {
                UNROLLED for (int v = 0; v < VECTORS; v++)
                {
                    REALS difference = queries[j * VECTORS + v] - others[j * KL_PAIR_TILE + i];
                    if (cityblock) distances[i][v] += (REALS)((WORDS)difference & magnitude);
                    else distances[i][v] = FUSED(difference, difference, distances[i][v]);
                }
            }
        }
        UNROLLED for (int i = 0; i < TILE_N; i++)
        {
            UNROLLED for (int v = 0; v < VECTORS; v++)
            {
                if (!cityblock) distances[i][v] = ROOTS(distances[i][v]);
                run[v] += distances[i][v];
            }
            if (!pass->ends[first + i]) continue;
            for (int s = 0; s < pass->sets.count; s++)
                UNROLLED for (int v = 0; v < VECTORS; v++) pending[s][v] += run[v];
            UNROLLED for (int v = 0; v < VECTORS; v++) run[v] = (REALS){0};
            for (uint32_t ends = pass->ends[first + i]; ends; ends &= ends - 1) {
                int s = __builtin_ctz(ends);
                double *total =
                    sums + (int64_t)(pass->sets.list[s].first + kl_label(pass->other_labels, s, first + i)) *
                               KL_PAIR_TILE;
                for (int q = 0; q < KL_PAIR_TILE; q++) total[q] += (double)((const REAL *)pending[s])[q];
                memset(pending[s], 0, sizeof pending[s]);
            }
        }
    }
}

static void NAMED(sum_tile)(const void *tile, const kl_pairwise_pass *pass, double *sums)
{
    if (pass->cityblock) NAMED(sum_pairs)(true, tile, pass, sums);
    else NAMED(sum_pairs)(false, tile, pass, sums);
}

#undef REAL
#undef REALS
#undef WORDS
#undef FUSED
#undef ROOTS
#undef NAMED
