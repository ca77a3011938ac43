/* Streams a dataset whose chunks are far taller than a block of rows, such as whole columns. A compressed
 * chunk can only be unpacked whole, and memory cannot keep them all. So each row of chunks is unpacked once
 * into a temporary file, from which a block takes its slice of every chunk. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/core/memory.h"
#include "formats/hdf5/chunks.h"

typedef struct {
    const kl_hdf5_file *file;
    hid_t dataset, type;
    const kl_chunk_grid *grid;
    int64_t height, slice_row_bytes; /* a chunk's rows, and the bytes in one of them */
} tall_dataset;

bool kl_has_tall_chunks(const kl_job *job, const kl_chunk_grid *grid)
{
    enum { MAX_REPEATS = 4 }; /* unpacking a chunk so often costs about as much as the temporary file does */
    double bytes = (double)KL_MIN(grid->chunk[0], grid->dimensions[0]) * grid->encoding.size;
    for (int i = 1; i < grid->ndim; i++) bytes *= (double)grid->dimensions[i];
    return bytes > MAX_REPEATS * (double)kl_host_scratch(job);
}

/* libhdf5 can read part of a chunk if that is neither filtered nor small enough for its cache. */
static bool can_read_slices(const tall_dataset *in)
{
    KL_SCOPED creation = H5Dget_create_plist(in->dataset);
    KL_SCOPED access = H5Dget_access_plist(in->dataset);
    size_t cache_bytes = SIZE_MAX;
    H5Pget_chunk_cache(access, NULL, &cache_bytes, NULL);
    return H5Pget_nfilters(creation) == 0 && (size_t)in->grid->chunk_bytes > cache_bytes;
}

/* Reads `rows` rows of one chunk, from `corner` on, through libhdf5. They keep the chunk's layout. */
static void read_slice(const tall_dataset *in, const hsize_t *corner, int64_t rows, char *to)
{
    const kl_chunk_grid *grid = in->grid;
    hsize_t count[H5S_MAX_RANK], origin[H5S_MAX_RANK] = {0};
    for (int i = 0; i < grid->ndim; i++)
        count[i] = KL_MIN(i ? grid->chunk[i] : (hsize_t)rows, grid->dimensions[i] - corner[i]);
    KL_SCOPED in_file = H5Dget_space(in->dataset);
    KL_SCOPED in_memory = H5Screate_simple(grid->ndim, grid->chunk, NULL);
    if (H5Sselect_hyperslab(in_file, H5S_SELECT_SET, corner, NULL, count, NULL) < 0 ||
        H5Sselect_hyperslab(in_memory, H5S_SELECT_SET, origin, NULL, count, NULL) < 0 ||
        H5Dread(in->dataset, in->type, in_memory, in_file, H5P_DEFAULT, to) < 0)
        kl_hdf5_fail(in->file, "cannot read");
}

void kl_chunk_spill_close(kl_chunk_spill *spill)
{
    if (spill->file) fclose(spill->file);
    spill->file = NULL;
}

static FILE *open_nameless_file(const char *folder)
{
    char name[4096];
    snprintf(name, sizeof name, "%s/kloupe-XXXXXX", folder);
    int descriptor = mkostemp(name, O_CLOEXEC);
    if (descriptor < 0) return NULL;
    unlink(name);
    FILE *file = fdopen(descriptor, "w+");
    if (!file) close(descriptor);
    return file;
}

/* Unpacks the chunks that start at row `first`, one after another. The default folder is /var/tmp, since /tmp
 * is often memory. */
static void fill_spill(const tall_dataset *in, int64_t first, kl_chunk_spill *spill)
{
    kl_job *job = in->file->job;
    const char *folder = getenv("TMPDIR");
    if (!folder || !folder[0]) folder = "/var/tmp";
    kl_chunk_spill_close(spill);
    *spill = (kl_chunk_spill){open_nameless_file(folder), first};
    int error = spill->file ? 0 : errno;
    char *chunk = kl_allocate(job, in->height, in->slice_row_bytes);
    for (hsize_t corner[H5S_MAX_RANK] = {(hsize_t)first};
         !error && corner[0] == (hsize_t)first && kl_check(job) == KL_OK; kl_next_chunk(in->grid, corner)) {
        read_slice(in, corner, in->height, chunk);
        if (fwrite(chunk, (size_t)in->grid->chunk_bytes, 1, spill->file) != 1 || fflush(spill->file) != 0)
            error = errno;
    }
    kl_free(chunk);
    if (error)
        kl_fail(job, KL_FILE_ERROR,
                "the chunks of %s are too tall to read by blocks, and cannot be unpacked in %s: %s. Name "
                "another folder in TMPDIR, or save it in chunks of fewer rows",
                in->file->input->path, folder, strerror(error));
    if (job->status != KL_OK) kl_chunk_spill_close(spill);
}

/* Reads `count` rows, from `row` on, which all lie in one row of chunks. `spill` may be NULL. */
static void read_across(const tall_dataset *in, const kl_chunk_spill *spill, int64_t row, int64_t count,
                        char *slice, kl_wanted_rows rows)
{
    kl_job *job = in->file->job;
    const kl_input unpacked = {"a temporary file", .descriptor = spill ? fileno(spill->file) : -1};
    int64_t offset = row % in->height * in->slice_row_bytes;
    rows.end = row + count;
    for (hsize_t corner[H5S_MAX_RANK] = {(hsize_t)row}; corner[0] == (hsize_t)row && kl_check(job) == KL_OK;
         kl_next_chunk(in->grid, corner), offset += in->grid->chunk_bytes) {
        if (!spill) read_slice(in, corner, count, slice);
        else if (!kl_peek(&unpacked, slice, offset, count * in->slice_row_bytes))
            kl_fail_to_read(job, &unpacked);
        kl_scatter_chunk(in->grid, corner, slice, rows);
    }
}

void kl_read_tall_chunks(const kl_hdf5_file *file, hid_t dataset, hid_t type, const kl_chunk_grid *grid,
                         kl_chunk_spill *spill, kl_wanted_rows rows)
{
    kl_job *job = file->job;
    const int64_t height = (int64_t)grid->chunk[0];
    const tall_dataset in = {file, dataset, type, grid, height, grid->chunk_bytes / height};
    if (can_read_slices(&in)) spill = NULL;
    char *slice = kl_allocate(job, KL_MIN(rows.end - rows.first, height), in.slice_row_bytes);
    for (int64_t row = rows.first, count; row < rows.end && job->status == KL_OK; row += count) {
        int64_t first = row - row % height;
        count = KL_MIN(rows.end, first + height) - row;
        if (spill && (!spill->file || spill->first != first)) fill_spill(&in, first, spill);
        if (job->status == KL_OK) read_across(&in, spill, row, count, slice, rows);
    }
    kl_free(slice);
}
