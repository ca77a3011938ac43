/* Numeric datasets, including netCDF's packed numbers and MATLAB's column-major arrays. */
#include <strings.h>

#include "engine/core/memory.h"
#include "formats/hdf5/chunks.h"
#include "formats/hdf5/read.h"
#include "formats/stream.h"

typedef struct {
    kl_layout layout; /* its offset is negative unless the elements are contiguous in this very file */
    bool is_plain;    /* the stored numbers need no converting by libhdf5 */
} stored_numbers;

static bool has_narrow_float(hid_t dataset, const char *attribute)
{
    KL_SCOPED id = H5Aopen(dataset, attribute, H5P_DEFAULT);
    KL_SCOPED type = H5Aget_type(id);
    return id < 0 || H5Tget_size(type) <= 4;
}

static void find_fills(hid_t dataset, kl_encoding *encoding)
{
    const double netcdf_fill = 0x1.ep122;
    kl_packing *packing = &encoding->packing;
    packing->fill_count = kl_hdf5_numbers(dataset, "_FillValue", packing->fills, 1);
    if (packing->fill_count == 0 && kl_is_float(encoding->dtype) && kl_hdf5_has(dataset, "DIMENSION_LIST"))
        packing->fills[packing->fill_count++] = netcdf_fill;
    if (packing->fill_count == 1 && isnan(packing->fills[0])) packing->fill_count = 0;
    packing->fill_count += kl_hdf5_numbers(dataset, "missing_value", packing->fills + packing->fill_count,
                                           KL_LENGTH(packing->fills) - 1);

    bool is_unsigned =
        kl_is_signed(encoding->dtype) && strcasecmp(kl_hdf5_string(dataset, "_Unsigned").text, "true") == 0;
    if (is_unsigned) encoding->dtype += KL_UINT8 - KL_INT8;
    for (double *fill = packing->fills; fill < packing->fills + packing->fill_count; fill++) {
        if (is_unsigned && *fill < 0) *fill += ldexp(1, 8 * encoding->size);
        if (encoding->dtype == KL_FLOAT32) *fill = (double)(float)*fill;
    }
}

/* Reads netCDF's scale, offset and fill values. As in xarray, the unpacked type is float32 if that holds the
 * stored numbers and the attributes. */
static void find_packing(kl_job *job, hid_t dataset, kl_encoding *encoding)
{
    kl_packing *packing = &encoding->packing;
    *packing = (kl_packing){.scale = 1};
    find_fills(dataset, encoding);
    bool is_scaled = kl_hdf5_numbers(dataset, "scale_factor", &packing->scale, 1) +
                     kl_hdf5_numbers(dataset, "add_offset", &packing->offset, 1);
    encoding->is_packed = is_scaled || packing->fill_count > 0;
    bool is_narrow = (encoding->size <= 2 || encoding->dtype == KL_FLOAT32) &&
                     has_narrow_float(dataset, "scale_factor") && has_narrow_float(dataset, "add_offset");
    packing->dtype = is_narrow ? KL_FLOAT32 : KL_FLOAT64;
    if (is_scaled)
        kl_note(job, "%s is packed: its stored numbers are multiplied by %g, and %g is added",
                kl_hdf5_name(dataset).text, packing->scale, packing->offset);
    if (packing->fill_count > 0 &&
        (kl_hdf5_has(dataset, "_FillValue") || kl_hdf5_has(dataset, "missing_value")))
        kl_note(job, "the fill value of %s, %g, is read as missing%s", kl_hdf5_name(dataset).text,
                packing->fills[0],
                encoding->size == 8 && !kl_is_float(encoding->dtype)
                    ? ". That makes it float64, which rounds integers past 2^53"
                    : "");
}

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

/* `spill` is NULL unless the rows are one block of many. */
static void read_rows(const kl_hdf5_file *file, hid_t dataset, const stored_numbers *stored, int64_t first,
                      int64_t rows, kl_chunk_spill *spill, void *to)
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
    bool is_plain;
    kl_chunk_spill spill;
} streamed_dataset;

static void read_streamed_rows(kl_job *job, kl_lazy_file *stream, int64_t first, int64_t rows, void *to)
{
    streamed_dataset *own = (streamed_dataset *)stream;
    const kl_hdf5_file file = {job, &stream->input, .id = H5I_INVALID_HID};
    bool is_one_of_few = rows >= stream->layout.shape[0] / (2 * KL_MAX(job->context->ranks.size, 1));
    kl_hdf5_start();
    kl_hdf5_watch(&file);
    read_rows(&file, own->dataset, &(stored_numbers){stream->layout, own->is_plain}, first, rows,
              is_one_of_few ? NULL : &own->spill, to);
    kl_hdf5_watch(NULL);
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
        {.layout = stored->layout, read_streamed_rows, close_dataset}, dataset, .is_plain = stored->is_plain};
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

kl_value *kl_hdf5_read_numbers(const kl_hdf5_file *file, hid_t id, kl_object object, int64_t limit)
{
    if (kl_hdf5_has(id, "MATLAB_empty"))
        return kl_first_rows(file->job, KL_FLOAT64, object.ndim, object.shape, limit);
    KL_SCOPED element_type = H5Dget_type(id);
    KL_SCOPED type =
        H5Tget_class(element_type) == H5T_ARRAY ? H5Tget_super(element_type) : H5Tcopy(element_type);
    stored_numbers stored = {.layout = {.ndim = KL_MAX(object.ndim, 1), .shape = {1}}};
    memcpy(stored.layout.shape, object.shape, (size_t)object.ndim * sizeof *object.shape);
    kl_hdf5_encoding(type, &stored.layout.encoding, &stored.is_plain);
    find_packing(file->job, id, &stored.layout.encoding);
    stored.layout.offset = stored.is_plain ? offset_in_file(file, id, &stored.layout) : -1;
    bool is_transposed = kl_hdf5_has(id, "MATLAB_class");
    if (is_transposed && stored.layout.offset < 0) return read_transposed(file, id, stored, limit);
    stored.layout.column_major = is_transposed;
    bool is_streamed = id == file->asked && is_in_this_file(file, id) &&
                       kl_should_stream(file->job, file->input, &stored.layout, limit);
    return (is_streamed ? stream_array : read_array)(file, id, &stored, limit);
}
