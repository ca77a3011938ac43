/* Reads one numeric dataset of an HDF5 file. */
#include "engine/core/words.h"
#include "formats/hdf5_file.h"

typedef struct {
    kl_job *job;
    const kl_input *input;
    hid_t file, id, creation;
    char path[2048];
    kl_hdf5_dataset dataset;
} reading;

/* Lists the file's arrays in `list`, and leaves the last one's path in `only`. */
static int64_t list_arrays(reading *at, char *list, size_t list_size, char *only)
{
    kl_objects objects = {0};
    int64_t count = 0;
    kl_hdf5_walk(at->job, at->input, at->file, &objects);
    for (const kl_object *object = objects.each; object && object < objects.each + objects.count; object++) {
        if (!object->is_array) continue;
        kl_list_words(list, list_size, object->path);
        if (only) snprintf(only, sizeof at->path, "%s", object->path);
        count++;
    }
    kl_objects_free(&objects);
    return count;
}

static kl_status explain_absence(reading *at)
{
    H5L_info_t link;
    char target[1024] = "", arrays[600] = "";
    const char *file = at->input->path, *object = target;
    if (at->id < 0 && H5Lget_info(at->file, at->path, &link, H5P_DEFAULT) >= 0) {
        if (link.type == H5L_TYPE_HARD)
            return kl_fail(at->job, KL_FILE_ERROR, "%s in %s is damaged", at->path, file);
        H5Lget_val(at->file, at->path, target, sizeof target - 1, H5P_DEFAULT);
        if (link.type == H5L_TYPE_EXTERNAL)
            H5Lunpack_elink_val(target, KL_MIN(link.u.val_size, sizeof target), NULL, &file, &object);
        return kl_fail(at->job, KL_FILE_ERROR, "%s is a link to %s in %s, which cannot be found", at->path,
                       object, file);
    }
    list_arrays(at, arrays, sizeof arrays, NULL);
    return kl_fail(at->job, KL_INVALID,
                   at->id < 0 ? "there is no %s in %s. Its arrays are: %s"
                              : "%s in %s is a group, not an array. The file's arrays are: %s",
                   at->path, file, arrays[0] ? arrays : "none");
}

static kl_status open_dataset(reading *at, const char *path)
{
    const char *file = at->input->path;
    char arrays[600] = "";
    int64_t count = path ? 1 : list_arrays(at, arrays, sizeof arrays, at->path);
    if (path) snprintf(at->path, sizeof at->path, "%s", path);
    if (count == 0)
        return kl_fail(at->job, KL_INVALID, "%s holds no numeric array. To see what it holds: contents %s",
                       file, file);
    if (count > 1)
        return kl_fail(at->job, KL_INVALID, "%s holds %ld arrays, so name one with path=: %s", file, count,
                       arrays);

    at->id = H5Oopen(at->file, at->path, H5P_DEFAULT);
    if (at->id < 0 || H5Iget_type(at->id) != H5I_DATASET) return explain_absence(at);
    at->dataset = kl_hdf5_describe(at->id);
    at->creation = H5Dget_create_plist(at->id);
    if (!at->dataset.object.is_array)
        return kl_fail(at->job, KL_FILE_ERROR, "%s in %s is %s data, and only numeric arrays can be read",
                       at->path, file, at->dataset.object.type);
    return at->job->status;
}

/* Refuses what the library would read without complaint, but wrongly or not at all. */
static kl_status check_storage(const reading *at)
{
    for (int i = 0; i < H5Pget_nfilters(at->creation); i++) {
        char name[64] = "";
        size_t settings = 0;
        H5Z_filter_t filter =
            H5Pget_filter2(at->creation, (unsigned)i, NULL, &settings, NULL, sizeof name, name, NULL);
        if (H5Zfilter_avail(filter) <= 0)
            kl_fail(at->job, KL_FILE_ERROR,
                    "%s needs the HDF5 filter %s (%d), which is not installed. Install its plugin, or save "
                    "the data with gzip",
                    at->path, name, filter);
    }
    if (H5Pget_layout(at->creation) == H5D_VIRTUAL)
        kl_fail(
            at->job, KL_FILE_ERROR,
            "%s is a virtual dataset, made of other files. Load those, or flatten it with h5repack -l CONTI",
            at->path);
    if (H5Aexists(at->id, "scale_factor") > 0 || H5Aexists(at->id, "add_offset") > 0)
        kl_note(
            at->job,
            "%s is packed in netCDF's way: these are its stored numbers, without scale_factor and add_offset",
            at->path);
    if (H5Aexists(at->id, "_FillValue") > 0)
        kl_note(at->job, "%s has a _FillValue, which is read as the number it is, not as missing", at->path);
    return at->job->status;
}

static hid_t memory_type(const reading *at)
{
    const hid_t native[KL_DTYPES] = {
        H5T_NATIVE_INT8,   H5T_NATIVE_INT16,  H5T_NATIVE_INT32,  H5T_NATIVE_INT64, H5T_NATIVE_UINT8,
        H5T_NATIVE_UINT16, H5T_NATIVE_UINT32, H5T_NATIVE_UINT64, H5T_NATIVE_FLOAT, H5T_NATIVE_DOUBLE};
    /* The library converts float16 a bit at a time, so it is read as it is. */
    return at->dataset.half ? H5Dget_type(at->id) : H5Tcopy(native[at->dataset.dtype]);
}

/* Whether the elements lie in one piece of this very file, as they would in memory. */
static bool is_plain(const reading *at, hid_t type, int64_t bytes, int64_t *offset)
{
    hid_t stored = H5Dget_type(at->id);
    haddr_t address = H5Dget_offset(at->id);
    char file[2048] = "";
    H5Fget_name(at->id, file, sizeof file);
    bool plain = H5Tequal(stored, type) > 0 && H5Pget_layout(at->creation) == H5D_CONTIGUOUS &&
                 H5Pget_external_count(at->creation) == 0 && H5Dget_storage_size(at->id) >= (hsize_t)bytes &&
                 strcmp(file, at->input->path) == 0 && bytes <= at->input->size &&
                 address <= (haddr_t)(at->input->size - bytes);
    kl_hdf5_close(stored);
    *offset = (int64_t)address;
    return plain;
}

/* Reads bands of whole chunks, between which the job can be cancelled. */
static void read_bands(const reading *at, hid_t type, kl_value *array)
{
    enum { BAND_BYTES = 16 << 20 };
    hsize_t start[KL_MOST_DIMENSIONS] = {0}, count[KL_MOST_DIMENSIONS] = {0}, chunk[KL_MOST_DIMENSIONS] = {1};
    if (H5Pget_layout(at->creation) == H5D_CHUNKED) H5Pget_chunk(at->creation, KL_MOST_DIMENSIONS, chunk);
    int64_t rows = kl_rows(array), row_bytes = kl_columns(array) * (int64_t)H5Tget_size(type);
    int64_t band = kl_round_up(kl_divide_up(BAND_BYTES, row_bytes), (int64_t)KL_MAX(chunk[0], 1));
    for (int i = 1; i < array->rank; i++) count[i] = (hsize_t)array->shape[i];

    hid_t in_file = H5Dget_space(at->id);
    for (int64_t row = 0; row < rows && kl_advance(at->job, (double)row / (double)rows) == KL_OK;
         row += band) {
        start[0] = (hsize_t)row;
        count[0] = (hsize_t)KL_MIN(band, rows - row);
        hid_t in_memory = H5Screate_simple(array->rank, count, NULL);
        if ((at->dataset.object.rank > 0 &&
             H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, count, NULL) < 0) ||
            H5Dread(at->id, type, in_memory, in_file, H5P_DEFAULT, (char *)array->data + row * row_bytes) < 0)
            kl_hdf5_fail(at->job, at->input, "cannot read");
        kl_hdf5_close(in_memory);
    }
    kl_hdf5_close(in_file);
}

static kl_value *read_dataset(const reading *at, int64_t limit)
{
    kl_object object = at->dataset.object;
    if (object.rank == 0) object.shape[object.rank++] = 1;
    if (limit) object.shape[0] = KL_MIN(object.shape[0], limit);
    kl_value *array = kl_array(at->job, at->dataset.dtype, object.rank, object.shape);
    if (!array || kl_elements(array) == 0) return array;

    hid_t type = memory_type(at);
    int64_t bytes = kl_elements(array) * (int64_t)H5Tget_size(type), offset;
    if (is_plain(at, type, bytes, &offset)) kl_read_at(at->job, at->input, array->data, offset, bytes);
    else read_bands(at, type, array);
    if (at->dataset.half && at->job->status == KL_OK) kl_widen_halves(array->data, kl_elements(array));
    if (H5Dget_storage_size(at->id) == 0)
        kl_note(at->job, "%s was never written, so it holds only its fill value", at->path);
    kl_hdf5_close(type);
    return array;
}

kl_status kl_read_hdf5(kl_job *job, const kl_input *input, const kl_load_options *options, kl_value **out)
{
    reading at = {.job = job,
                  .input = input,
                  .file = kl_hdf5_open(job, input),
                  .id = H5I_INVALID_HID,
                  .creation = H5I_INVALID_HID};
    kl_value *array = NULL;
    if (at.file >= 0 && open_dataset(&at, options->object) == KL_OK && check_storage(&at) == KL_OK)
        array = read_dataset(&at, options->limit);
    kl_hdf5_close(at.creation);
    kl_hdf5_close(at.id);
    kl_hdf5_close(at.file);
    return kl_deliver(job, array, out);
}
