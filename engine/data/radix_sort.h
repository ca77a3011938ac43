/* A stable sort of rows by 64-bit keys, on the host's threads. */
#pragma once

#include "engine/core/job.h"

typedef struct {
    uint64_t key;
    int64_t row;
} kl_keyed_row;

typedef struct {
    kl_keyed_row *rows, *spare; /* the sort may swap them */
    int64_t count;
} kl_keyed_rows;

kl_status kl_radix_sort(kl_job *job, kl_keyed_rows *list);
