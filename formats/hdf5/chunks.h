/* Chunked datasets of numbers: the ways of reading them that are quicker than libhdf5's own. */
#pragma once

#include "formats/hdf5/file.h"

typedef struct {
    kl_encoding encoding;
    int ndim;
    hsize_t dimensions[H5S_MAX_RANK], chunk[H5S_MAX_RANK];
    int64_t chunk_bytes;
} kl_chunk_grid;

/* Returns false unless the dataset has chunks of under 2 GiB, whose elements, as `type`, are single numbers.
 */
bool kl_find_chunk_grid(hid_t dataset, hid_t type, const kl_encoding *encoding, kl_chunk_grid *grid);

/* Moves a chunk's corner to the next chunk, in row-major order. */
void kl_next_chunk(const kl_chunk_grid *grid, hsize_t *corner);

/* Rows `first` to `end` of a dataset, decoded. */
typedef struct {
    int64_t first, end;
    char *to;
} kl_wanted_rows;

/* Decodes the wanted part of a chunk into its place. Safe on any thread. */
void kl_scatter_chunk(const kl_chunk_grid *grid, const hsize_t *corner, const char *chunk,
                      kl_wanted_rows rows);

/* Reads rows by decompressing their chunks on all threads. Returns false, without failing the job, if they
 * must be left to libhdf5. */
bool kl_hdf5_read_chunks(kl_job *job, hid_t dataset, const kl_chunk_grid *grid, kl_wanted_rows rows);

/* One row of a dataset's chunks, unpacked into a nameless temporary file. Initialise it to zeros. */
typedef struct {
    FILE *file;
    int64_t first; /* its first row */
} kl_chunk_spill;

void kl_chunk_spill_close(kl_chunk_spill *spill);

/* Whether a streamed array's blocks are so much shorter than its chunks that each would unpack them anew. */
bool kl_has_tall_chunks(const kl_job *job, const kl_chunk_grid *grid);

/* Reads rows of such a dataset, as `type`, in time that follows the number of rows. */
void kl_read_tall_chunks(const kl_hdf5_file *file, hid_t dataset, hid_t type, const kl_chunk_grid *grid,
                         kl_chunk_spill *spill, kl_wanted_rows rows);
