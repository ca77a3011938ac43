/* What a search for nearest rows asks, of the k-d tree or of the tiled pass. Both give the same matches. A
 * match's score is minus its squared distance, so the nearest is best, ties by index. */
#pragma once

#include "engine/core/value.h"

typedef struct {
    kl_value *array;      /* a matrix in memory */
    const int32_t *picks; /* [count]: which of its rows, or NULL for all. With components, they must follow
                             the index's order. */
    int64_t count, top;
    bool skips_self; /* the array is the indexed one, with no picks, and a row is not its own match */
    kl_value *best;  /* [count][top], from kl_new_matches; each row's are in order */
    bool has_bounds; /* `best` starts with matches to beat, and not empty */
} kl_queries;

/* Each is NULL or has an entry for each indexed row. The queries must then be picked from those rows. */
typedef struct {
    const double *cores;       /* squared core distances, which make the distance mutual reachability */
    const int32_t *components; /* each a row's number. A row matches only rows of other components. */
} kl_constraints;
