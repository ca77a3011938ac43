/* Numeric datasets, including netCDF's packed numbers and MATLAB's column-major arrays. */
#include "engine/core/memory.h"
#include "formats/hdf5/chunks.h"
#include "formats/hdf5/netcdf.h"
#include "formats/hdf5/read.h"
#include "formats/stream.h"

typedef struct {
    kl_layout layout;       /* its offset is negative unless the elements are contiguous in this very file */
    bool is_plain;          /* the stored numbers need no converting by libhdf5 */
    int64_t unwritten_rows; /* the last so many of the layout's, which the dataset lacks */
} stored_numbers;

static bool is_in_this_file(const kl_hdf5_file *file, hid_t dataset)
{
    KL_SCOPED creation = H5Dget_create_plist(dataset);
    char own[2048] = "", first[sizeof own] = "";
    H5Fget_name(dataset, own, sizeof own);
    H5Fget_name(file->id, first, sizeof first);
    return H5Pget_layout(creation) != H5D_VIRTUAL && H5Pget_external_count(creation) == 0 &&
           strcmp(own, first) == 0;
}

static int64_t offset_in_file(const kl_hdf5_file *file, hid_t dataset, const kl_layout *layout)
{
    KL_SCOPED creation = H5Dget_create_plist(dataset);
    double bytes = kl_stored_bytes(layout);
    haddr_t address = H5Dget_offset(dataset);
    bool is_contiguous = H5Pget_layout(creation) == H5D_CONTIGUOUS && is_in_this_file(file, dataset) &&
                         (double)H5Dget_storage_size(dataset) >= bytes &&
                         (double)address + bytes <= (double)file->input->size;
    return is_contiguous ? (int64_t)address : -1;
}

static void read_bands(const kl_hdf5_file *file, hid_t dataset, hid_t type, const stored_numbers *stored,
                       int64_t first, int64_t rows, char *to)
{
    const kl_encoding *encoding = &stored->layout.encoding;
    int64_t columns = kl_layout_columns(&stored->layout),
            band = KL_MIN(kl_hdf5_band_rows(dataset, type), rows);
    char *undecoded = kl_is_native(encoding) ? NULL : kl_allocate(file->job, band * columns, encoding->size);
    for (int64_t done = 0; done < rows && kl_advance(file->job, (double)done / (double)rows) == KL_OK;
         done += band) {
        int64_t count = KL_MIN(band, rows - done);
        char *place = to + done * columns * kl_dtype_size(kl_decoded_dtype(encoding));
        if (kl_hdf5_read_band(file, dataset, type, first + done, count, undecoded ? undecoded : place) ==
                KL_OK &&
            undecoded)
            kl_decode(place, undecoded, encoding->size, count * columns, encoding);
    }
    kl_free(undecoded);
}

static void read_written_rows(const kl_hdf5_file *file, hid_t dataset, const stored_numbers *stored,
                              int64_t first, int64_t rows, kl_chunk_spill *spill, void *to)
{
    const kl_encoding *encoding = &stored->layout.encoding;
    KL_SCOPED type = stored->is_plain ? H5Dget_type(dataset) : H5Tcopy(kl_hdf5_native(encoding->dtype));
    kl_chunk_grid grid;
    kl_wanted_rows wanted = {first, first + rows, to};
    bool is_chunked = kl_find_chunk_grid(dataset, type, encoding, &grid);
    if (stored->layout.offset >= 0)
        kl_read_binary_rows(file->job, file->input, &stored->layout, first, rows, to);
    else if (is_chunked && spill && kl_has_tall_chunks(file->job, &grid))
        kl_read_tall_chunks(file, dataset, type, &grid, spill, wanted);
    else if (!is_chunked || !stored->is_plain || !kl_hdf5_read_chunks(file->job, dataset, &grid, wanted))
        read_bands(file, dataset, type, stored, first, rows, to);
}

/* `spill` is NULL unless the rows are one block of many. */
static void read_rows(const kl_hdf5_file *file, hid_t dataset, const stored_numbers *stored, int64_t first,
                      int64_t rows, kl_chunk_spill *spill, void *to)
{
    const kl_layout *layout = &stored->layout;
    const int64_t left = layout->shape[0] - stored->unwritten_rows - first,
                  written = KL_MAX(0, KL_MIN(rows, left)), columns = kl_layout_columns(layout);
    if (written > 0) read_written_rows(file, dataset, stored, first, written, spill, to);
    for (int64_t i = written * columns; i < rows * columns; i++) {
        if (kl_decoded_dtype(&layout->encoding) == KL_FLOAT32) ((float *)to)[i] = NAN;
        else ((double *)to)[i] = (double)NAN;
    }
}

static kl_value *read_array(const kl_hdf5_file *file, hid_t dataset, const stored_numbers *stored,
                            int64_t limit)
{
    const kl_layout *layout = &stored->layout;
    kl_value *array =
        kl_first_rows(file->job, kl_decoded_dtype(&layout->encoding), layout->ndim, layout->shape, limit);
    if (array && kl_elements(array) > 0)
        read_rows(file, dataset, stored, 0, kl_rows(array), NULL, array->data);
    return kl_delivered(file->job, array);
}

/* A lazy array's dataset, whose identifier keeps the HDF5 file open. */
typedef struct {
    kl_lazy_file stream;
    hid_t dataset;
    stored_numbers stored;
    kl_chunk_spill spill;
} streamed_dataset;

static void read_streamed_rows(kl_job *job, kl_lazy_file *stream, int64_t first, int64_t rows, void *to)
{
    streamed_dataset *own = (streamed_dataset *)stream;
    const kl_hdf5_file file = {job, &stream->input, .id = H5I_INVALID_HID};
    bool is_one_of_few = rows >= stream->layout.shape[0] / (2 * KL_MAX(job->context->ranks.size, 1));
    const kl_hdf5_file *outer = kl_hdf5_watch(&file);
    read_rows(&file, own->dataset, &own->stored, first, rows, is_one_of_few ? NULL : &own->spill, to);
    kl_hdf5_watch(outer);
}

static void close_dataset(kl_lazy_file *stream)
{
    streamed_dataset *own = (streamed_dataset *)stream;
    kl_hdf5_close(&own->dataset);
    kl_chunk_spill_close(&own->spill);
}

static kl_value *stream_array(const kl_hdf5_file *file, hid_t dataset, const stored_numbers *stored,
                              int64_t limit)
{
    if (stored->layout.offset >= 0) return kl_read_binary(file->job, file->input, &stored->layout, limit);
    KL_SCOPED type = H5Dget_type(dataset);
    streamed_dataset *own = kl_allocate(file->job, 1, sizeof *own);
    if (!own) return NULL;
    H5Iinc_ref(dataset);
    *own = (streamed_dataset){
        {.layout = stored->layout, read_streamed_rows, close_dataset}, dataset, .stored = *stored};
    return kl_streamed(file->job, &own->stream, file->input, limit, kl_hdf5_band_rows(dataset, type));
}

/* Reads a MATLAB array that is not contiguous: first in the file's order, and then transposed. */
static kl_value *read_transposed(const kl_hdf5_file *file, hid_t dataset, stored_numbers stored,
                                 int64_t limit)
{
    kl_layout wanted = stored.layout;
    for (int i = 0; i < wanted.ndim; i++) stored.layout.shape[i] = wanted.shape[wanted.ndim - 1 - i];
    kl_value *transposed = read_array(file, dataset, &stored, 0);
    if (!transposed) return NULL;
    wanted.encoding = kl_native(transposed->dtype);
    wanted.offset = 0;
    kl_value *array = kl_from_column_major(file->job, transposed->data, wanted, limit);
    kl_release(transposed);
    return array;
}

/* `has_gaps` is as for kl_netcdf_find_packing. */
static kl_value *read_numbers(const kl_hdf5_file *file, hid_t id, kl_object object, int64_t limit,
                              bool has_gaps)
{
    KL_SCOPED element_type = H5Dget_type(id);
    KL_SCOPED type =
        H5Tget_class(element_type) == H5T_ARRAY ? H5Tget_super(element_type) : H5Tcopy(element_type);
    stored_numbers stored = {.layout = {.ndim = KL_MAX(object.ndim, 1), .shape = {1}}};
    memcpy(stored.layout.shape, object.shape, (size_t)object.ndim * sizeof *object.shape);
    kl_hdf5_encoding(type, &stored.layout.encoding, &stored.is_plain);
    stored.unwritten_rows = kl_netcdf_rows(file->job, id, stored.layout.shape[0]) - stored.layout.shape[0];
    stored.layout.shape[0] += stored.unwritten_rows;
    kl_netcdf_find_packing(file->job, id, has_gaps || stored.unwritten_rows > 0, &stored.layout.encoding);
    stored.layout.offset = stored.is_plain ? offset_in_file(file, id, &stored.layout) : -1;
    bool is_transposed = kl_hdf5_has(id, "MATLAB_class");
    if (is_transposed && stored.layout.offset < 0) return read_transposed(file, id, stored, limit);
    stored.layout.column_major = is_transposed;
    bool is_streamed = id == file->asked && is_in_this_file(file, id) &&
                       kl_should_stream(file->job, file->input, &stored.layout, limit);
    return (is_streamed ? stream_array : read_array)(file, id, &stored, limit);
}

kl_value *kl_hdf5_read_numbers(const kl_hdf5_file *file, hid_t id, kl_object object, int64_t limit)
{
    kl_value *array = read_numbers(file, id, object, limit, false);
    if (!array || !kl_netcdf_holds_default_fill(file->job, id, array)) return kl_delivered(file->job, array);
    kl_release(array);
    return read_numbers(file, id, object, limit, true);
}

kl_value *kl_hdf5_read_empty(const kl_hdf5_file *file, hid_t id, kl_object object, int64_t limit)
{
    (void)id;
    return kl_first_rows(file->job, KL_FLOAT64, object.ndim, object.shape, limit);
}
