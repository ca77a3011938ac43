/* Reads any range of an array's rows on the job's device, dense or as they are stored. It is a row source
 * (source.h) for passes that choose their own blocks, or that take sparse rows.
 *
 *     for (kl_row_cursor at = kl_rows_of(&reader, part, work); kl_next_rows(&at);)
 *         device->backend->moments(device, at.rows, &pass); */
#pragma once

#include "engine/core/source.h"
#include "engine/core/sparse.h"

typedef enum { KL_AS_DENSE, KL_AS_STORED } kl_row_form;

typedef struct {
    kl_job *job;
    int64_t columns;
    const kl_sparse *sparse; /* NULL if it yields dense rows */
    kl_source values, indices, starts;
} kl_row_reader;

/* Reads the array's elements as rows of `columns`. It uses a copy on the GPU, and makes none. */
kl_row_reader kl_row_reader_open(kl_arena *arena, kl_value *array, int64_t columns, kl_row_form form);

/* Reserves GPU memory for this rank's rows, which then stay resident once they are read. */
void kl_keep_resident(kl_job *job, kl_value *array, kl_row_form form);

/* How many of these rows make one block, for a pass that takes `work` multiply-adds an entry. */
int64_t kl_rows_in_block(const kl_row_reader *reader, kl_part rows, double work);

kl_entries kl_read_rows(const kl_row_reader *reader, int64_t first, int64_t count);

typedef struct {
    const kl_row_reader *reader;
    kl_part part;
    double work;
    int64_t
        multiple; /* every block but the last holds a multiple of so many rows, whatever memory that takes */
    kl_entries rows;
} kl_row_cursor;

static inline kl_row_cursor kl_rows_of(const kl_row_reader *reader, kl_part part, double work)
{
    return (kl_row_cursor){reader, part, work, 1, .rows.block.first_row = part.first};
}

/* Moves to the next block, and reports progress. Returns false at the end, or once the job has failed. */
bool kl_next_rows(kl_row_cursor *cursor);
