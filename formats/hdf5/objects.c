/* Tells what each object of a file is, by its type and by the attributes that MATLAB, netCDF, AnnData and
 * pandas leave. */
#include "formats/hdf5/netcdf.h"
#include "formats/hdf5/read.h"

static bool is_ieee(hid_t type, size_t exponent_bits, size_t fraction_bits)
{
    size_t sign_at, exponent_at, exponent, fraction_at, fraction;
    return H5Tget_fields(type, &sign_at, &exponent_at, &exponent, &fraction_at, &fraction) >= 0 &&
           exponent == exponent_bits && fraction == fraction_bits && fraction_at == 0 &&
           exponent_at == fraction && sign_at == exponent + fraction &&
           H5Tget_ebias(type) == ((size_t)1 << (exponent - 1)) - 1 && H5Tget_size(type) * 8 == sign_at + 1;
}

bool kl_hdf5_encoding(hid_t type, kl_encoding *encoding, bool *is_plain)
{
    H5T_class_t class = H5Tget_class(type);
    size_t size = H5Tget_size(type);
    H5T_order_t order = H5Tget_order(type);
    if (class == H5T_FLOAT) {
        *encoding = kl_native(size <= 4 ? KL_FLOAT32 : KL_FLOAT64);
        *is_plain = is_ieee(type, 5, 10) || is_ieee(type, 8, 23) || is_ieee(type, 11, 52) ||
                    H5Tequal(type, H5T_NATIVE_LDOUBLE) > 0;
    } else if ((class == H5T_INTEGER || class == H5T_ENUM || class == H5T_BITFIELD) && size <= 8) {
        /* h5py stores a boolean as an enum of FALSE and TRUE, and PyTables as a bit field. */
        bool is_boolean =
            class == H5T_ENUM && H5Tget_nmembers(type) == 2 && H5Tget_member_index(type, "TRUE") >= 0;
        int first = is_boolean || H5Tget_sign(type) != H5T_SGN_2 ? KL_UINT8 : KL_INT8;
        *encoding = kl_native((kl_dtype)(first + (size > 1) + (size > 2) + (size > 4)));
        *is_plain =
            (int)size == encoding->size && (class == H5T_BITFIELD || H5Tget_precision(type) == 8 * size);
    } else {
        return false;
    }
    *is_plain &= order == H5T_ORDER_LE || order == H5T_ORDER_BE;
    if (*is_plain) encoding->size = (int)size;
    encoding->big_endian = *is_plain && order == H5T_ORDER_BE;
    return true;
}

static bool is_complex(hid_t type)
{
#if H5_VERSION_GE(2, 0, 0)
    if (H5Tget_class(type) == H5T_COMPLEX) return true;
#endif
    return H5Tget_class(type) == H5T_COMPOUND && H5Tget_nmembers(type) == 2 &&
           ((H5Tget_member_index(type, "r") == 0 && H5Tget_member_index(type, "i") == 1) ||
            (H5Tget_member_index(type, "real") == 0 && H5Tget_member_index(type, "imag") == 1));
}

static kl_hdf5_object other(const char *type)
{
    return (kl_hdf5_object){.object.type = type};
}

/* An element that is itself an array adds its dimensions to the dataset's. */
static kl_hdf5_object describe_dataset(hid_t id)
{
    KL_SCOPED whole = H5Dget_type(id);
    KL_SCOPED space = H5Dget_space(id);
    bool is_nested = H5Tget_class(whole) == H5T_ARRAY, is_plain;
    KL_SCOPED type = is_nested ? H5Tget_super(whole) : H5Tcopy(whole);
    hsize_t dimensions[2 * H5S_MAX_RANK] = {0};
    int ndim = H5Sget_simple_extent_dims(space, dimensions, NULL);
    if (ndim < 0) return other("damaged");
    if (H5Sget_simple_extent_type(space) == H5S_NULL) ndim = 1;
    if (is_nested && ndim == 0) dimensions[ndim++] = 1;
    if (is_nested) ndim += KL_MAX(0, H5Tget_array_dims2(whole, dimensions + ndim));
    if (ndim > KL_MAX_DIMENSIONS) return other("over-8-dimensional");

    kl_encoding encoding;
    H5T_class_t class = H5Tget_class(whole);
    kl_hdf5_object found = other(class == H5T_REFERENCE ? "reference"
                                 : class == H5T_VLEN    ? "ragged or object"
                                 : is_nested            ? "nested"
                                                        : "opaque");
    if (kl_hdf5_encoding(type, &encoding, &is_plain) && (is_plain || !is_nested))
        found = (kl_hdf5_object){KL_HDF5_NUMBERS, {.type = kl_encoding_name(&encoding), .use = KL_DATA}};
    else if (is_complex(type)) found = other("complex");
    else if (class == H5T_STRING)
        found = (kl_hdf5_object){KL_HDF5_STRINGS, {.type = "text", .use = KL_LABELS}};
    else if (class == H5T_COMPOUND)
        found = (kl_hdf5_object){KL_HDF5_RECORDS, {.type = "table", .use = KL_DATA}};
    for (int i = 0; i < ndim; i++)
        found.object.shape[found.object.ndim++] = (int64_t)KL_MIN(dimensions[i], (hsize_t)INT64_MAX);
    return found;
}

/* Returns a dataset's first dimension, or 0 if there is no such dataset. */
static int64_t length_of(hid_t group, const char *name)
{
    KL_SCOPED id = H5Dopen2(group, name, H5P_DEFAULT);
    return id < 0 ? 0 : describe_dataset(id).object.shape[0];
}

static int64_t dimension_from(double number)
{
    return number >= 0 && number < 0x1p62 ? (int64_t)number : -1;
}

static bool holds(hid_t group, const char *name)
{
    return H5Lexists(group, name, H5P_DEFAULT) > 0;
}

/* AnnData keeps the shape in an attribute, and 10x Genomics in a dataset. */
static bool find_sparse_shape(hid_t group, double shape[2])
{
    if (!holds(group, "indptr") || !holds(group, "indices") || !holds(group, "data")) return false;
    if (kl_hdf5_numbers(group, "shape", shape, 2) == 2 ||
        kl_hdf5_numbers(group, "h5sparse_shape", shape, 2) == 2)
        return true;
    KL_SCOPED id = H5Dopen2(group, "shape", H5P_DEFAULT);
    KL_SCOPED space = H5Dget_space(id);
    return H5Sget_simple_extent_npoints(space) == 2 &&
           H5Dread(id, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, shape) >= 0;
}

static kl_hdf5_object describe_group(hid_t id)
{
    kl_small_string encoding = kl_hdf5_string(id, "encoding-type");
    double shape[2];
    bool is_matlab = kl_hdf5_numbers(id, "MATLAB_sparse", shape, 1);
    if (is_matlab) shape[1] = (double)length_of(id, "jc") - 1;
    if (is_matlab || find_sparse_shape(id, shape)) {
        KL_SCOPED data = H5Dopen2(id, "data", H5P_DEFAULT);
        kl_hdf5_object values = data < 0 ? (kl_hdf5_object){KL_HDF5_NUMBERS, {0}} : describe_dataset(data);
        if (values.form != KL_HDF5_NUMBERS) return other(values.object.type);
        return (kl_hdf5_object){
            KL_HDF5_SPARSE,
            {NULL, 2, {dimension_from(shape[0]), dimension_from(shape[1])}, "sparse", KL_DATA}};
    }
    if (strcmp(encoding.text, "categorical") == 0 || strncmp(encoding.text, "nullable-", 9) == 0)
        return (kl_hdf5_object){KL_HDF5_CODED,
                                {NULL,
                                 1,
                                 {length_of(id, "codes") + length_of(id, "values")},
                                 encoding.text[0] == 'c' ? "categorical" : "nullable",
                                 KL_LABELS}};
    if (strcmp(encoding.text, "dataframe") == 0) {
        int64_t rows = length_of(id, kl_hdf5_string(id, "_index").text);
        return (kl_hdf5_object){KL_HDF5_FRAME, {NULL, rows > 0, {rows}, "table", KL_DATA}};
    }
    if (kl_hdf5_has(id, "pandas_type"))
        return (kl_hdf5_object){KL_HDF5_PANDAS,
                                {NULL,
                                 1,
                                 {length_of(id, "axis1") + length_of(id, "table") + length_of(id, "values")},
                                 "table",
                                 KL_DATA}};
    return (kl_hdf5_object){KL_HDF5_GROUP, {.type = "group"}};
}

kl_hdf5_object kl_hdf5_describe_empty(hid_t id)
{
    KL_SCOPED space = H5Dget_space(id);
    int64_t ndim = H5Sget_simple_extent_npoints(space);
    kl_hdf5_object found = {KL_HDF5_EMPTY, {.ndim = (int)ndim, .type = "float64", .use = KL_DATA}};
    bool is_read = ndim > 0 && ndim <= KL_MAX_DIMENSIONS &&
                   H5Dread(id, H5T_NATIVE_INT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, found.object.shape) >= 0;
    bool is_empty = false;
    for (int i = 0; is_read && i < ndim; i++) {
        is_read = found.object.shape[i] >= 0;
        is_empty |= found.object.shape[i] == 0;
    }
    return is_read && is_empty ? found : other("damaged");
}

/* MATLAB stores dimensions in reverse. */
static kl_hdf5_object apply_matlab_conventions(hid_t id, kl_hdf5_object found, const char *class)
{
    kl_object *object = &found.object;
    if (found.form == KL_HDF5_GROUP && strcmp(class, "struct") == 0) object->type = "struct";
    else if (strcmp(class, "char") == 0) return other("char");
    else if (kl_hdf5_has(id, "MATLAB_object_decode") || found.form == KL_HDF5_GROUP) return other("object");
    if (H5Iget_type(id) != H5I_DATASET) return found;
    if (kl_hdf5_has(id, "MATLAB_empty")) return kl_hdf5_describe_empty(id);
    if (strcmp(class, "cell") == 0) {
        found.form = KL_HDF5_CELLS;
        object->type = "cell";
        object->use = KL_LABELS;
    }
    const kl_object stored = *object;
    for (int i = 0; i < stored.ndim; i++) object->shape[stored.ndim - 1 - i] = stored.shape[i];
    return found;
}

kl_hdf5_object kl_hdf5_describe(hid_t id)
{
    H5I_type_t kind = H5Iget_type(id);
    if (kind != H5I_DATASET && kind != H5I_GROUP) return other(kind == H5I_DATATYPE ? "datatype" : "damaged");
    kl_hdf5_object found = kind == H5I_DATASET ? describe_dataset(id) : describe_group(id);
    kl_small_string class = kl_hdf5_string(id, "MATLAB_class");
    if (class.text[0]) return apply_matlab_conventions(id, found, class.text);
    if (kl_hdf5_is_octave(id)) return kl_hdf5_describe_octave(id, found);
    return found.form == KL_HDF5_NUMBERS && kl_netcdf_is_bare_dimension(id) ? other("dimension") : found;
}

typedef struct {
    const kl_hdf5_file *file;
    kl_objects *objects;
    char whole[2048]; /* the path, and a slash, of the last group that loads as one value */
} walk;

/* An object that is too new to open is still listed, so that the file's others can be found. */
static kl_hdf5_object open_and_describe(const kl_hdf5_file *file, hid_t root, const char *name, hid_t *id)
{
    kl_hdf5_watch(NULL);
    *id = H5Oopen(root, name, H5P_DEFAULT);
    bool is_too_new = *id < 0 && kl_hdf5_is_too_new(file);
    if (*id < 0 && !is_too_new) kl_hdf5_fail(file, "cannot list");
    kl_hdf5_watch(file);
    return is_too_new ? (kl_hdf5_object){.object = {.type = "too new", .use = KL_DATA}}
                      : kl_hdf5_describe(*id);
}

static herr_t visit(hid_t root, const char *name, const H5L_info_t *link, void *state)
{
    walk *at = state;
    char path[sizeof at->whole - 1];
    snprintf(path, sizeof path, "/%s", name);
    if (strncmp(name, "#refs#", 6) == 0 || strncmp(name, "#subsystem#", 11) == 0 || strstr(path, "/_i_"))
        return 0;
    KL_SCOPED id = H5I_INVALID_HID;
    kl_hdf5_object found =
        link->type == H5L_TYPE_HARD ? open_and_describe(at->file, root, name, &id) : other("link");
    if (at->whole[0] && strncmp(path, at->whole, strlen(at->whole)) == 0) found.object.use = KL_UNUSABLE;
    else if (found.form != KL_HDF5_GROUP && H5Iget_type(id) == H5I_GROUP)
        snprintf(at->whole, sizeof at->whole, "%s/", path);
    if (strcmp(found.object.type, "group") != 0 && strcmp(found.object.type, "dimension") != 0)
        kl_add_object(at->file->job, at->objects, path, found.object);
    return kl_check(at->file->job) == KL_OK ? 0 : 1;
}

kl_status kl_hdf5_walk(const kl_hdf5_file *file, kl_objects *objects)
{
    walk at = {file, objects, ""};
    KL_SCOPED root = H5Oopen(file->id, "/", H5P_DEFAULT);
    kl_hdf5_object found = kl_hdf5_describe(root);
    if (found.object.use) at.whole[0] = '/';
    if (found.object.use) kl_add_object(file->job, objects, "/", found.object);
    if (H5Lvisit(file->id, H5_INDEX_NAME, H5_ITER_INC, visit, &at) < 0) kl_hdf5_fail(file, "cannot list");
    return file->job->status;
}

kl_status kl_list_hdf5(kl_job *job, const kl_input *input, kl_objects *objects)
{
    kl_hdf5_file file = kl_hdf5_open(job, input);
    kl_hdf5_watch(&file);
    if (file.id >= 0) kl_hdf5_walk(&file, objects);
    kl_hdf5_watch(NULL);
    kl_hdf5_close(&file.id);
    return job->status;
}
