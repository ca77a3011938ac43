/* Reads a chunked HDF5 dataset with kloupe's own reader. The input's first bytes choose its shape, chunks,
 * type and filters, and what is read must be what libhdf5 wrote. Any further bytes replace the first chunk as
 * it is stored. */
#include "formats/hdf5/chunks.h"

#include <lzf.h>
#include <stdlib.h>

#include "tests/fuzz/loading.h"

enum { MAX_DIMENSIONS = 3, MAX_SIDE = 6, MAX_BYTES = MAX_SIDE * MAX_SIDE * MAX_SIDE * 8 };

typedef struct {
    uint8_t ndim, dimensions[MAX_DIMENSIONS], chunk[MAX_DIMENSIONS];
    uint8_t type, big_endian, shuffles, compressor, skipped_filters, first_row, rows, period;
} recipe;

/* kloupe's own lzf filter only decodes. A chunk that does not shrink is stored as it is. */
static size_t compress_lzf(unsigned flags, size_t count, const unsigned *settings, size_t bytes, size_t *room,
                           void **buffer)
{
    (void)flags, (void)count, (void)settings, (void)room;
    char packed[MAX_BYTES];
    const size_t length = lzf_compress(*buffer, (unsigned)bytes, packed, (unsigned)bytes);
    memcpy(*buffer, packed, length);
    return length;
}

static hid_t make_dataset(hid_t file, const recipe *given, hid_t type)
{
    const int ndim = 1 + given->ndim % MAX_DIMENSIONS;
    hsize_t dimensions[MAX_DIMENSIONS], chunk[MAX_DIMENSIONS];
    for (int i = 0; i < ndim; i++) {
        dimensions[i] = 1U + given->dimensions[i] % MAX_SIDE;
        chunk[i] = 1 + given->chunk[i] % dimensions[i];
    }
    KL_SCOPED space = H5Screate_simple(ndim, dimensions, NULL);
    KL_SCOPED creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, ndim, chunk);
    if (given->shuffles % 2) H5Pset_shuffle(creation);
    if (given->compressor % 3 == 1) H5Pset_deflate(creation, 1);
    if (given->compressor % 3 == 2) H5Pset_filter(creation, KL_LZF_FILTER, H5Z_FLAG_OPTIONAL, 0, NULL);
    return H5Dcreate2(file, "x", type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
}

static void read_back(kl_job *job, hid_t file, const recipe *given, const uint8_t *damage,
                      size_t damage_bytes)
{
    const hid_t natives[] = {H5T_NATIVE_UINT8, H5T_NATIVE_UINT16, H5T_NATIVE_UINT32, H5T_NATIVE_UINT64};
    kl_encoding encoding = kl_native(KL_UINT8 + given->type % 4);
    encoding.big_endian = given->big_endian % 2;
    KL_SCOPED type = H5Tcopy(natives[given->type % 4]);
    H5Tset_order(type, encoding.big_endian ? H5T_ORDER_BE : H5T_ORDER_LE);
    KL_SCOPED dataset = make_dataset(file, given, type);
    uint8_t written[MAX_BYTES];
    for (int i = 0; i < MAX_BYTES; i++) written[i] = (uint8_t)(i % (1 + given->period));
    kl_chunk_grid grid;
    if (H5Dwrite(dataset, natives[given->type % 4], H5S_ALL, H5S_ALL, H5P_DEFAULT, written) < 0 ||
        H5Dflush(dataset) < 0 || !kl_find_chunk_grid(dataset, type, &encoding, &grid))
        abort();
    if (damage_bytes)
        H5Dwrite_chunk(dataset, H5P_DEFAULT, given->skipped_filters % 4, (const hsize_t[MAX_DIMENSIONS]){0},
                       damage_bytes, damage);

    int64_t row_bytes = encoding.size;
    for (int i = 1; i < grid.ndim; i++) row_bytes *= (int64_t)grid.dimensions[i];
    const int64_t first = given->first_row % (int64_t)grid.dimensions[0],
                  rows = 1 + given->rows % ((int64_t)grid.dimensions[0] - first);
    char *got = malloc((size_t)(rows * row_bytes));
    const bool is_read =
        got && kl_hdf5_read_chunks(job, dataset, &grid, (kl_wanted_rows){first, first + rows, got});
    if (!damage_bytes &&
        (!is_read || memcmp(got, written + first * row_bytes, (size_t)(rows * row_bytes)) != 0))
        abort();
    free(got);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    recipe given;
    if (size < sizeof given) return 0;
    memcpy(&given, data, sizeof given);
    kl_context context;
    kl_job job;
    begin_fuzzed_job(&job, &context);
    kl_hdf5_start();
    H5Zregister(&(H5Z_class2_t){H5Z_CLASS_T_VERS, KL_LZF_FILTER, 1, 1, "lzf", NULL, NULL, compress_lzf});
    KL_SCOPED access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_core(access, 1 << 16, false);
    const hid_t file = H5Fcreate("in memory", H5F_ACC_TRUNC, H5P_DEFAULT, access);
    read_back(&job, file, &given, data + sizeof given, size - sizeof given);
    H5Fclose(file);
    end_fuzzed_job(&job, NULL);
    return 0;
}
