/* Synthetic data. Each element is a function of the seed, its index and at most the elements before it, so
 * threads and devices do not matter. */
#pragma once

#include "engine/core/value.h"

typedef enum { KL_UNIFORM, KL_ZIPF, KL_CONSTANT } kl_distribution;

typedef struct {
    int ndim;
    const int64_t *shape;
    int32_t low, high;
    kl_distribution distribution; /* Zipf's most frequent value, and the constant, is `low` */
    uint64_t seed;
} kl_integers_options;

kl_status kl_generate_integers(kl_job *job, kl_integers_options options, kl_value **out);

typedef struct {
    int64_t count;
    int32_t states;
    int order;
    uint64_t seed;
} kl_player_options;

/* Generates the int32 moves of a player with habits. Each `order` moves in a row have a favourite next one.
 * The player takes it half the time, and otherwise any move at random. */
kl_status kl_generate_player(kl_job *job, kl_player_options options, kl_value **out);

/* Generates float32 values, uniform in [0, 1). */
kl_status kl_generate_floats(kl_job *job, int64_t count, uint64_t seed, kl_value **out);

typedef struct {
    int64_t rows, columns, clusters;
    double spread; /* each cluster's standard deviation; centres are at least 12 apart */
    uint64_t seed;
} kl_blobs_options;

kl_status kl_generate_blobs(kl_job *job, kl_blobs_options options, kl_value **out);
