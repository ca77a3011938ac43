/* Octave's save -hdf5 makes each variable a group of two: its `type`, and its `value`. */
#include "formats/hdf5/read.h"

typedef struct {
    double base, limit, increment;
} range;

static hid_t open_variable(hid_t id)
{
    kl_small_string name = kl_hdf5_name(id);
    char *slash = strrchr(name.text, '/');
    if (!slash || strcmp(slash, "/value") != 0) return H5I_INVALID_HID;
    slash[1] = '\0';
    return H5Gopen2(id, name.text, H5P_DEFAULT);
}

bool kl_hdf5_is_octave(hid_t id)
{
    KL_SCOPED variable = open_variable(id);
    return variable >= 0 && kl_hdf5_has(variable, "OCTAVE_NEW_FORMAT");
}

/* Reads a dataset of one element as `type`. */
static bool read_scalar(hid_t group, const char *name, hid_t type, void *to)
{
    KL_SCOPED id = H5Dopen2(group, name, H5P_DEFAULT);
    KL_SCOPED space = H5Dget_space(id);
    return H5Sget_simple_extent_npoints(space) == 1 &&
           H5Dread(id, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, to) >= 0;
}

static kl_small_string type_of(hid_t variable)
{
    kl_small_string name = {""};
    KL_SCOPED type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, sizeof name.text);
    read_scalar(variable, "type", type, name.text);
    return name;
}

static range range_of(hid_t id)
{
    range found = {0};
    KL_SCOPED type = H5Tcreate(H5T_COMPOUND, sizeof found);
    H5Tinsert(type, "base", offsetof(range, base), H5T_NATIVE_DOUBLE);
    H5Tinsert(type, "limit", offsetof(range, limit), H5T_NATIVE_DOUBLE);
    H5Tinsert(type, "increment", offsetof(range, increment), H5T_NATIVE_DOUBLE);
    read_scalar(id, ".", type, &found);
    return found;
}

/* Early versions did not store the length. */
static kl_hdf5_object describe_range(hid_t id)
{
    range steps = range_of(id);
    double length = floor((steps.limit - steps.base) / steps.increment * (1 + 0x1p-50)) + 1;
    kl_hdf5_numbers(id, "OCTAVE_RANGE_NELEM", &length, 1);
    return (kl_hdf5_object){KL_HDF5_RANGE,
                            {NULL, 1, {(int64_t)fmin(fmax(length, 0), 0x1p62)}, "float64", KL_DATA}};
}

kl_value *kl_hdf5_read_range(const kl_hdf5_file *file, hid_t id, kl_object object, int64_t limit)
{
    range steps = range_of(id);
    kl_value *vector = kl_first_rows(file->job, KL_FLOAT64, 1, object.shape, limit);
    for (int64_t i = 0; vector && i < kl_rows(vector); i++) {
        double value = steps.base + (double)i * steps.increment;
        bool overshoots = (value - steps.limit) * steps.increment > 0; /* the last may, by rounding */
        ((double *)vector->data)[i] = overshoots ? steps.limit : value;
    }
    return vector;
}

static kl_hdf5_object describe_sparse(hid_t id)
{
    kl_hdf5_object found = {KL_HDF5_SPARSE, {NULL, 2, {-1, -1}, "sparse", KL_DATA}};
    read_scalar(id, "nr", H5T_NATIVE_INT64, &found.object.shape[0]);
    read_scalar(id, "nc", H5T_NATIVE_INT64, &found.object.shape[1]);
    return found;
}

kl_hdf5_object kl_hdf5_describe_octave(hid_t id, kl_hdf5_object found)
{
    KL_SCOPED variable = open_variable(id);
    kl_small_string type = type_of(variable);
    if (strstr(type.text, "string")) return (kl_hdf5_object){.object.type = "char"};
    if (strstr(type.text, "complex")) return (kl_hdf5_object){.object.type = "complex"};
    if (kl_hdf5_has(variable, "OCTAVE_EMPTY_MATRIX")) return kl_hdf5_describe_empty(id);
    if (strstr(type.text, "range") && found.form == KL_HDF5_RECORDS) return describe_range(id);
    return strstr(type.text, "sparse") && found.form == KL_HDF5_GROUP ? describe_sparse(id) : found;
}
