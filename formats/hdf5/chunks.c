/* Decompresses chunks on all threads, which libhdf5 cannot: it only fetches them, a batch at a time. Supports
 * gzip or lzf, with or without shuffle. */
#include "formats/hdf5/chunks.h"

#include <libdeflate.h>
#include <lzf.h>
#include <omp.h>

#include "engine/core/memory.h"

enum { BATCH_CHUNKS = 4096, BATCH_BYTES_PER_THREAD = 4 << 20 };

typedef struct {
    hsize_t corner[KL_MAX_DIMENSIONS];
    int64_t offset, bytes; /* within the batch's buffer */
    uint32_t skipped;      /* a bit for each filter that was not applied */
} raw_chunk;

typedef struct {
    const kl_chunk_grid *grid;
    kl_wanted_rows rows;
    bool shuffles;
    H5Z_filter_t compressor; /* or H5Z_FILTER_NONE */
    char *packed;
} decompress_task;

bool kl_find_chunk_grid(hid_t dataset, hid_t type, const kl_encoding *encoding, kl_chunk_grid *grid)
{
    KL_SCOPED creation = H5Dget_create_plist(dataset);
    KL_SCOPED space = H5Dget_space(dataset);
    *grid = (kl_chunk_grid){.encoding = *encoding};
    grid->ndim = H5Sget_simple_extent_dims(space, grid->dimensions, NULL);
    if (H5Pget_layout(creation) != H5D_CHUNKED ||
        H5Pget_chunk(creation, H5S_MAX_RANK, grid->chunk) != grid->ndim ||
        (int)H5Tget_size(type) != encoding->size)
        return false;
    double bytes = encoding->size;
    for (int i = 0; i < grid->ndim; i++) bytes *= (double)grid->chunk[i];
    grid->chunk_bytes = (int64_t)fmin(bytes, 0x1p40);
    return bytes >= 1 && bytes <= INT32_MAX;
}

void kl_next_chunk(const kl_chunk_grid *grid, hsize_t *corner)
{
    for (int i = grid->ndim - 1; (corner[i] += grid->chunk[i]) >= grid->dimensions[i] && i > 0; i--)
        corner[i] = 0;
}

/* Returns false if the filters are not among those supported. */
static bool find_filters(hid_t dataset, decompress_task *task)
{
    KL_SCOPED creation = H5Dget_create_plist(dataset);
    unsigned options = 0;
    if (H5Pget_chunk_opts(creation, &options) < 0 || options) return false;
    int count = H5Pget_nfilters(creation);
    for (int i = 0; i < count; i++) {
        H5Z_filter_t filter = H5Pget_filter2(creation, (unsigned)i, NULL, &(size_t){0}, NULL, 0, NULL, NULL);
        if (filter == H5Z_FILTER_SHUFFLE && i == 0) task->shuffles = true;
        else if ((filter == H5Z_FILTER_DEFLATE || filter == KL_LZF_FILTER) && i == count - 1)
            task->compressor = filter;
        else return false;
    }
    return true;
}

/* Undoes HDF5's byte shuffle. Pass a constant `size` where possible, so that the loop is specialised. */
KL_INLINE void unshuffle(int64_t size, char *restrict to, const char *restrict from, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        for (int64_t byte = 0; byte < size; byte++) to[i * size + byte] = from[byte * count + i];
}

/* Pass a constant `bytes` where possible, so that the copy is inlined. */
KL_INLINE void copy_runs(int64_t bytes, char *to, int64_t to_stride, const char *from, int64_t from_stride,
                         int64_t count)
{
    for (int64_t i = 0; i < count; i++) memcpy(to + i * to_stride, from + i * from_stride, (size_t)bytes);
}

/* Decodes `count` runs of `length` elements. Short runs get fast paths, since h5py's default chunks of a tall
 * array are often one column wide. */
static void decode_runs(const kl_encoding *encoding, char *to, int64_t to_step, const char *from,
                        int64_t from_step, int64_t count, int64_t length)
{
    int64_t size = encoding->size, to_stride = to_step * kl_dtype_size(kl_decoded_dtype(encoding));
    if (length == to_step && length == from_step) {
        kl_decode(to, from, size, count * length, encoding);
        return;
    }
    switch (kl_is_native(encoding) ? length * size : 0) {
    case 4: copy_runs(4, to, to_stride, from, from_step * size, count); break;
    case 8: copy_runs(8, to, to_stride, from, from_step * size, count); break;
    case 16: copy_runs(16, to, to_stride, from, from_step * size, count); break;
    default:
        for (int64_t i = 0; i < count; i++)
            kl_decode(to + i * to_stride, from + i * from_step * size, size, length, encoding);
    }
}

/* Copies the wanted part of a chunk to the output, recursing from `dimension` on. `at` is the output's flat
 * index over the dimensions before that. */
static void scatter(const kl_chunk_grid *grid, const hsize_t *corner, const char *from, kl_wanted_rows rows,
                    int dimension, int64_t at)
{
    int64_t low = (int64_t)corner[dimension], length = (int64_t)grid->dimensions[dimension],
            origin = dimension ? 0 : rows.first;
    int64_t first = KL_MAX(low, origin),
            end = KL_MIN(low + (int64_t)grid->chunk[dimension], dimension ? length : rows.end);
    int64_t size = grid->encoding.size;
    if (dimension + 2 < grid->ndim) {
        int64_t slice = size;
        for (int i = dimension + 1; i < grid->ndim; i++) slice *= (int64_t)grid->chunk[i];
        for (int64_t i = first; i < end; i++)
            scatter(grid, corner, from + (i - low) * slice, rows, dimension + 1, at * length + i - origin);
        return;
    }
    bool has_last = dimension + 1 < grid->ndim;
    int64_t start = has_last ? (int64_t)corner[dimension + 1] : 0,
            width = has_last ? (int64_t)grid->dimensions[dimension + 1] : 1,
            span = has_last ? (int64_t)grid->chunk[dimension + 1] : 1;
    decode_runs(&grid->encoding,
                rows.to + ((at * length + first - origin) * width + start) *
                              kl_dtype_size(kl_decoded_dtype(&grid->encoding)),
                width, from + (first - low) * span * size, span, end - first, KL_MIN(span, width - start));
}

void kl_scatter_chunk(const kl_chunk_grid *grid, const hsize_t *corner, const char *chunk,
                      kl_wanted_rows rows)
{
    scatter(grid, corner, chunk, rows, 0, 0);
}

/* Decompresses and unshuffles one chunk into the output. `scratch` holds two chunks. */
static bool decompress_chunk(const decompress_task *task, const raw_chunk *chunk,
                             struct libdeflate_decompressor *inflater, char *scratch)
{
    const char *data = task->packed + chunk->offset;
    int64_t bytes = task->grid->chunk_bytes, size = task->grid->encoding.size;
    if (task->compressor && !(chunk->skipped >> task->shuffles & 1)) {
        bool ok = task->compressor == KL_LZF_FILTER
                      ? lzf_decompress(data, (unsigned)chunk->bytes, scratch, (unsigned)bytes) == bytes
                      : libdeflate_zlib_decompress(inflater, data, (size_t)chunk->bytes, scratch,
                                                   (size_t)bytes, NULL) == LIBDEFLATE_SUCCESS;
        if (!ok) return false;
        data = scratch;
    } else if (chunk->bytes != bytes) {
        return false;
    }
    if (task->shuffles && !(chunk->skipped & 1)) {
        switch (size) {
        case 2: unshuffle(2, scratch + bytes, data, bytes / 2); break;
        case 4: unshuffle(4, scratch + bytes, data, bytes / 4); break;
        case 8: unshuffle(8, scratch + bytes, data, bytes / 8); break;
        default: unshuffle(size, scratch + bytes, data, bytes / size); break;
        }
        data = scratch + bytes;
    }
    kl_scatter_chunk(task->grid, chunk->corner, data, task->rows);
    return true;
}

static bool decompress_batch(const decompress_task *task, const raw_chunk *chunks, int count, int threads,
                             char *all_scratch)
{
    bool ok = true;
#pragma omp parallel num_threads(threads) reduction(&& : ok)
    {
        struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
        char *scratch = all_scratch + 2 * task->grid->chunk_bytes * omp_get_thread_num();
#pragma omp for
        for (int i = 0; i < count; i++)
            ok = ok && inflater && decompress_chunk(task, &chunks[i], inflater, scratch);
        libdeflate_free_decompressor(inflater);
    }
    return ok;
}

static herr_t read_packed(hid_t dataset, raw_chunk *chunk, char *to)
{
#if H5_VERSION_GE(2, 0, 0)
    return H5Dread_chunk2(dataset, H5P_DEFAULT, chunk->corner, &chunk->skipped, to,
                          &(size_t){(size_t)chunk->bytes});
#else
    return H5Dread_chunk(dataset, H5P_DEFAULT, chunk->corner, &chunk->skipped, to);
#endif
}

static bool fetch(kl_job *job, hid_t dataset, decompress_task *task, raw_chunk *chunk)
{
    hsize_t bytes = 0;
    if (H5Dget_chunk_storage_size(dataset, chunk->corner, &bytes) < 0 || bytes == 0) {
        if (H5Dget_storage_size(dataset) > 0)
            kl_note(job, "parts of %s were never written, and hold its fill value",
                    kl_hdf5_name(dataset).text);
        return false;
    }
    chunk->bytes = (int64_t)bytes;
    return bytes <= 2 * (hsize_t)task->grid->chunk_bytes + 1024 &&
           kl_grow(job, &task->packed, chunk->offset + chunk->bytes, 1) &&
           read_packed(dataset, chunk, task->packed + chunk->offset) >= 0;
}

bool kl_hdf5_read_chunks(kl_job *job, hid_t dataset, const kl_chunk_grid *grid, kl_wanted_rows rows)
{
    decompress_task task = {grid, .rows = rows};
    if (!find_filters(dataset, &task)) return false;
    int threads = grid->chunk_bytes > (64 << 20) ? 1 : job->threads;
    raw_chunk *chunks = kl_allocate(job, BATCH_CHUNKS, sizeof *chunks),
              next = {.corner = {(hsize_t)rows.first / grid->chunk[0] * grid->chunk[0]}};
    char *all_scratch = kl_allocate(job, 2 * threads, grid->chunk_bytes);
    int64_t max_chunks =
        KL_MIN(BATCH_CHUNKS, threads * kl_divide_up(BATCH_BYTES_PER_THREAD, grid->chunk_bytes));
    bool ok = true;
    while (ok && (int64_t)next.corner[0] < rows.end &&
           kl_advance(job, (double)((int64_t)next.corner[0] - rows.first) /
                               (double)(rows.end - rows.first)) == KL_OK) {
        int count = 0;
        for (next.offset = 0; ok && count < max_chunks && (int64_t)next.corner[0] < rows.end;
             next.offset += next.bytes) {
            ok = fetch(job, dataset, &task, &next);
            chunks[count++] = next;
            kl_next_chunk(grid, next.corner);
        }
        ok = ok && decompress_batch(&task, chunks, count, threads, all_scratch);
    }
    kl_free(task.packed);
    kl_free(all_scratch);
    kl_free(chunks);
    return ok;
}
