/* Exact counts of values and of intervals. */
#pragma once

#include "engine/core/value.h"

/* Holds any int64 and any uint64. */
typedef __int128_t kl_int128;

/* A range of integers, both ends included. */
typedef struct {
    bool given;
    kl_int128 low, high;
} kl_range;

typedef struct {
    kl_range range; /* if given, every value in it is listed; else those that occur */
    int64_t top;    /* lists only the top-k by frequency; 0 lists all */
    kl_strategy strategy;
    int block_threads; /* on a GPU; 0 leaves it to the kernel */
} kl_count_options;

kl_status kl_count(kl_job *job, kl_value *value, kl_count_options options, kl_value **out);

typedef struct {
    int64_t bins;
    bool has_range;
    double first, last;
} kl_histogram_options;

/* Bins as numpy.histogram does on float64 values. */
kl_status kl_histogram(kl_job *job, kl_value *value, kl_histogram_options options, kl_value **out);

/* Encodes each element as its index among the sorted distinct values. `distinct` receives those values, and
 * `codes` an int32 array of the same shape, possibly lazy, with -1 where an element is missing. */
kl_status kl_encode(kl_job *job, kl_value *array, kl_value **distinct, kl_value **codes);

/* Returns kl_encode's codes, given the distinct values. */
kl_value *kl_codes_among(kl_job *job, kl_value *array, kl_value *distinct);

/* kl_encode for a value that kl_as_labels takes. The codes from kl_encode_labels_in_memory are never lazy. */
kl_status kl_encode_labels_in_memory(kl_job *job, kl_value *value, int64_t rows, kl_value **distinct,
                                     kl_value **codes);
kl_status kl_encode_labels(kl_job *job, kl_value *value, int64_t rows, kl_value **distinct, kl_value **codes);
