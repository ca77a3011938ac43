/* A row source: how every analysis reads an array, a block of rows at a time on the job's device.
 *
 *     for (kl_cursor at = kl_blocks(&source, cost); kl_next_block(&at);)
 *         device->backend->count(device, at.block, &pass);
 *
 * It yields only this rank's rows, whether the array is in memory or lazy. On a GPU a block is uploaded while
 * the pass before it runs, and stays for later passes and later jobs if there is room. */
#pragma once

#include "engine/core/extent.h"
#include "engine/core/lazy.h"
#include "engine/core/residence.h"

typedef struct {
    kl_job *job;
    kl_value *array;
    int64_t rows, columns;
    kl_part own;      /* the rows that it yields */
    kl_dtype dtype;   /* of the blocks */
    int64_t max_rows; /* in a block */
    void *converted;  /* holds a block, if the array has another type */
    bool is_cached;   /* uploaded rows stay resident on the GPU */
    struct kl_staging *staging;
} kl_source;

/* Reads the array's elements as rows of `columns`, converted to `dtype`. */
kl_source kl_source_open(kl_arena *arena, kl_value *array, int64_t columns, kl_dtype dtype);

/* Reads a chosen range of rows, which do not stay resident. */
kl_source kl_source_of_part(kl_arena *arena, kl_value *array, int64_t columns, kl_dtype dtype, kl_part rows);

/* Reserves the rows' GPU memory now, and not when they are first read. */
void kl_source_place(const kl_source *source);

/* Shortens the blocks so that the caller can hold this much device memory for each of their rows. */
void kl_source_allow(kl_source *source, int64_t bytes_per_row);

/* Reads each element as a row, in the array's own type. */
kl_source kl_source_of_elements(kl_arena *arena, kl_value *array);

/* What one pass costs, from which blocks are cut to some tens of milliseconds. */
typedef struct {
    double work;     /* multiply-adds a row, or their like */
    int64_t granule; /* blocks hold a multiple of this many rows, if it is set */
    int64_t reach;   /* rows past a block's end that the pass reads; so many last rows start no block */
} kl_cost;

typedef struct {
    const kl_source *source;
    kl_cost cost;
    kl_block block;
    int64_t number;
} kl_cursor;

kl_cursor kl_blocks(const kl_source *source, kl_cost cost);

/* Moves to the next block. Between blocks it keeps pace with the device, reports progress and looks for a
 * cancellation. Returns false at the end, or once the job has failed. */
bool kl_next_block(kl_cursor *cursor);

bool kl_is_last_block(const kl_cursor *cursor);

/* Fetches the rows that `block` covers from another source, which must allow blocks as long. */
kl_block kl_matching_block(const kl_source *source, kl_block block);

/* The device memory that one block's work may take. A GPU has so much in reserve even when it has no room. */
int64_t kl_block_scratch(const kl_job *job);

/* What one item costs, in a pass that cuts its own work into bands. */
typedef struct {
    double work;
    int64_t bytes;   /* of the device's memory */
    int64_t granule; /* a band holds a multiple of so many, unless memory is short */
} kl_band_cost;

int64_t kl_band_length(const kl_job *job, kl_band_cost cost);
