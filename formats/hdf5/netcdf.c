#include "formats/hdf5/netcdf.h"

#include <strings.h>

#include "engine/core/lazy.h"
#include "formats/hdf5/read.h"

bool kl_netcdf_is_bare_dimension(hid_t dataset)
{
    return strstr(kl_hdf5_string(dataset, "NAME").text, "netCDF dimension but not a netCDF variable");
}

static bool is_variable(hid_t dataset)
{
    return kl_hdf5_has(dataset, "_Netcdf4Coordinates") || kl_hdf5_has(dataset, "_Netcdf4Dimid") ||
           H5Aexists_by_name(dataset, "/", "_NCProperties", H5P_DEFAULT) > 0;
}

/* Opens the dataset that stands for a variable's dimension. A coordinate variable stands for its own. */
static hid_t open_dimension(hid_t dataset, int axis, int ndim)
{
    if (!kl_hdf5_has(dataset, "DIMENSION_LIST"))
        return axis == 0 ? H5Oopen(dataset, ".", H5P_DEFAULT) : H5I_INVALID_HID;
    KL_SCOPED list = H5Aopen(dataset, "DIMENSION_LIST", H5P_DEFAULT);
    KL_SCOPED space = H5Aget_space(list);
    KL_SCOPED type = H5Tvlen_create(H5T_STD_REF_OBJ);
    hvl_t scales[H5S_MAX_RANK] = {0};
    if (H5Sget_simple_extent_npoints(space) != ndim || H5Aread(list, type, scales) < 0)
        return H5I_INVALID_HID;
    hid_t dimension = scales[axis].len ? H5Rdereference2(dataset, H5P_DEFAULT, H5R_OBJECT, scales[axis].p)
                                       : H5I_INVALID_HID;
    kl_hdf5_reclaim(type, scales, ndim);
    return dimension;
}

static hsize_t extent_of(hid_t dataset, int axis)
{
    KL_SCOPED space = H5Dget_space(dataset);
    hsize_t dimensions[H5S_MAX_RANK];
    return axis >= 0 && axis < H5Sget_simple_extent_dims(space, dimensions, NULL) ? dimensions[axis] : 0;
}

/* An unlimited dimension is as long as the longest of the variables that refer to it. */
static hsize_t length_of_dimension(kl_job *job, hid_t dimension)
{
    typedef struct {
        hobj_ref_t variable;
        int axis;
    } use;
    KL_SCOPED type = H5Tcreate(H5T_COMPOUND, sizeof(use));
    H5Tinsert(type, "dataset", offsetof(use, variable), H5T_STD_REF_OBJ);
    H5Tinsert(type, "dimension", offsetof(use, axis), H5T_NATIVE_INT);
    KL_SCOPED list = H5Aopen(dimension, "REFERENCE_LIST", H5P_DEFAULT);
    KL_SCOPED space = H5Aget_space(list);
    int64_t count = KL_MAX(0, H5Sget_simple_extent_npoints(space));
    use *uses = kl_allocate(job, count, sizeof *uses);
    if (!uses || H5Aread(list, type, uses) < 0) count = 0;
    hsize_t length = extent_of(dimension, 0);
    for (int64_t i = 0; i < count; i++) {
        KL_SCOPED variable = H5Rdereference2(dimension, H5P_DEFAULT, H5R_OBJECT, &uses[i].variable);
        hsize_t own = extent_of(variable, uses[i].axis);
        length = KL_MAX(length, own);
    }
    kl_free(uses);
    return length;
}

int64_t kl_netcdf_rows(kl_job *job, hid_t dataset, int64_t stored)
{
    KL_SCOPED space = H5Dget_space(dataset);
    hsize_t dimensions[H5S_MAX_RANK], most[H5S_MAX_RANK];
    int64_t rows = stored;
    for (int axis = 0, ndim = H5Sget_simple_extent_dims(space, dimensions, most); axis < ndim; axis++) {
        if (most[axis] != H5S_UNLIMITED || !is_variable(dataset)) continue;
        KL_SCOPED dimension = open_dimension(dataset, axis, ndim);
        int64_t length = (int64_t)length_of_dimension(job, dimension);
        if (length <= (int64_t)dimensions[axis]) continue;
        if (axis == 0) rows = length;
        kl_note(job, "%s was written for %ld of the %ld places on its axis %d, and the rest are %s",
                kl_hdf5_name(dataset).text, (int64_t)dimensions[axis], length, axis,
                axis == 0 ? "missing" : "left out");
    }
    return rows;
}

/* Returns the fill value that applies if no attribute names one, or 0. netCDF gives bytes none. */
static double default_fill(hid_t dataset)
{
    static const double fills[KL_DTYPES] = {
        [KL_INT16] = -32767,      [KL_INT32] = -2147483647,  [KL_INT64] = -0x1p63,
        [KL_UINT16] = 65535,      [KL_UINT32] = 4294967295., [KL_UINT64] = 0x1p64,
        [KL_FLOAT32] = 0x1.ep122, [KL_FLOAT64] = 0x1.ep122};
    const bool is_marked = is_variable(dataset);
    if ((!is_marked && !kl_hdf5_has(dataset, "DIMENSION_LIST")) || kl_hdf5_has(dataset, "_FillValue"))
        return 0;
    KL_SCOPED type = H5Dget_type(dataset);
    KL_SCOPED creation = H5Dget_create_plist(dataset);
    kl_encoding stored;
    if (!kl_hdf5_encoding(type, &stored, &(bool){false})) return 0;

    /* Early netCDF left no mark of its own, and other programs use dimension scales too. */
    double own = 0;
    H5Pget_fill_value(creation, H5T_NATIVE_DOUBLE, &own);
    return is_marked || kl_is_float(stored.dtype) || own == fills[stored.dtype] ? fills[stored.dtype] : 0;
}

bool kl_netcdf_holds_default_fill(kl_job *job, hid_t dataset, const kl_value *array)
{
    double fill = kl_is_float(array->dtype) ? 0 : default_fill(dataset);
    if (fill == 0) return false;
    if (fill < 0 && !kl_is_signed(array->dtype)) fill += ldexp(1, 8 * (int)kl_dtype_size(array->dtype));
    bool found = false;
    for (kl_walk at = kl_walk_over(job, array, kl_all_elements(array)); kl_walk_on(&at);) {
        const kl_value block = {.dtype = array->dtype, .data = (void *)at.data};
        for (int64_t i = 0; !found && i < at.count; i++) found = kl_real_at(&block, i) == fill;
        if (found) at.end = 0;
    }
    if (found)
        kl_note(job, "%s holds netCDF's default fill value, %.0f, which is read as missing",
                kl_hdf5_name(dataset).text, fill);
    return found;
}

static bool has_narrow_float(hid_t dataset, const char *attribute)
{
    KL_SCOPED id = H5Aopen(dataset, attribute, H5P_DEFAULT);
    KL_SCOPED type = H5Aget_type(id);
    return id < 0 || H5Tget_size(type) <= 4;
}

static void find_fills(hid_t dataset, bool takes_default, kl_encoding *encoding)
{
    kl_packing *packing = &encoding->packing;
    packing->fill_count = kl_hdf5_numbers(dataset, "_FillValue", packing->fills, 1);
    if (packing->fill_count == 1 && isnan(packing->fills[0])) packing->fill_count = 0;
    packing->fill_count += kl_hdf5_numbers(dataset, "missing_value", packing->fills + packing->fill_count,
                                           KL_LENGTH(packing->fills) - 1);
    double fill = takes_default || packing->fill_count > 0 ? default_fill(dataset) : 0;
    if (fill != 0) packing->fills[packing->fill_count++] = fill;

    bool loses_sign =
        kl_is_signed(encoding->dtype) && strcasecmp(kl_hdf5_string(dataset, "_Unsigned").text, "true") == 0;
    if (loses_sign) encoding->dtype += KL_UINT8 - KL_INT8;
    for (double *each = packing->fills; each < packing->fills + packing->fill_count; each++) {
        if (loses_sign && *each < 0) *each += ldexp(1, 8 * encoding->size);
        if (encoding->dtype == KL_FLOAT32) *each = (double)(float)*each;
    }
}

/* As in xarray, the unpacked type is float32 if that holds the stored numbers and the attributes. */
void kl_netcdf_find_packing(kl_job *job, hid_t dataset, bool has_gaps, kl_encoding *encoding)
{
    kl_packing *packing = &encoding->packing;
    *packing = (kl_packing){.scale = 1};
    bool is_scaled = kl_hdf5_numbers(dataset, "scale_factor", &packing->scale, 1) +
                     kl_hdf5_numbers(dataset, "add_offset", &packing->offset, 1);
    find_fills(dataset, has_gaps || is_scaled || kl_is_float(encoding->dtype), encoding);
    encoding->is_packed = has_gaps || is_scaled || packing->fill_count > 0;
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
