/* MATLAB's cell arrays, which are references to other objects. Strings make one vector of text. Vectors of
 * numbers, or of strings, make sequences. */
#include "engine/core/memory.h"
#include "engine/core/sequences.h"
#include "engine/core/text_column.h"
#include "formats/hdf5/read.h"

/* Returns false if the cell is not a string. */
static bool add_string(const kl_hdf5_file *file, hid_t cell, kl_text_column *labels)
{
    KL_SCOPED space = H5Dget_space(cell);
    hsize_t dimensions[H5S_MAX_RANK];
    int64_t count = kl_hdf5_has(cell, "MATLAB_empty") ? 0 : H5Sget_simple_extent_npoints(space);
    if (count != 0 &&
        (strcmp(kl_hdf5_string(cell, "MATLAB_class").text, "char") != 0 ||
         H5Sget_simple_extent_dims(space, dimensions, NULL) != 2 || dimensions[1] != 1 || count < 0))
        return false;
    uint32_t *units = kl_allocate(file->job, count, sizeof *units);
    if (units && count > 0) kl_hdf5_read_band(file, cell, H5T_NATIVE_UINT32, 0, count, units);
    if (units) kl_add_code_units(file->job, labels, units, sizeof *units, count);
    kl_free(units);
    return true;
}

/* Returns NULL, without failing the job, if some cell is not a string. */
static kl_value *strings_of(const kl_hdf5_file *file, hid_t id, const hobj_ref_t *cells, int64_t count)
{
    kl_text_column labels = {0};
    bool is_text = true;
    for (int64_t i = 0; is_text && i < count && kl_check(file->job) == KL_OK; i++) {
        KL_SCOPED cell = H5Rdereference2(id, H5P_DEFAULT, H5R_OBJECT, cells + i);
        is_text = add_string(file, cell, &labels);
    }
    kl_value *strings = kl_finish_text_column(file->job, &labels);
    if (is_text) return strings;
    kl_release(strings);
    return NULL;
}

static kl_value *vector_in(const kl_hdf5_file *file, hid_t id, hid_t cell)
{
    if (kl_hdf5_has(cell, "MATLAB_empty")) return kl_vector(file->job, KL_FLOAT64, 0);
    const kl_object object = kl_hdf5_describe(cell).object;
    kl_value *vector = kl_is_vector_object(&object) ? kl_hdf5_read(file, cell, 0) : NULL;
    if (!vector || vector->kind != KL_ARRAY)
        kl_fail(file->job, KL_FILE_ERROR,
                "%s in %s is a cell array with more than text or vectors in it. Save its numbers as a plain "
                "array",
                kl_hdf5_name(id).text, file->input->path);
    return vector;
}

static kl_value *sequences_of(const kl_hdf5_file *file, hid_t id, const hobj_ref_t *cells, int64_t count)
{
    kl_job *job = file->job;
    kl_value *list = kl_container(job, KL_LIST);
    for (int64_t i = 0; i < count && kl_check(job) == KL_OK; i++) {
        KL_SCOPED cell = H5Rdereference2(id, H5P_DEFAULT, H5R_OBJECT, cells + i);
        kl_add_field(job, list, "", vector_in(file, id, cell), 0);
    }
    kl_value *sequences = kl_joined_sequences(job, list);
    kl_release(list);
    return sequences;
}

kl_value *kl_hdf5_read_cells(const kl_hdf5_file *file, hid_t id, kl_object object, int64_t limit)
{
    kl_value *references = kl_array(file->job, KL_UINT64, object.ndim, object.shape);
    if (!references) return NULL;
    if (H5Dread(id, H5T_STD_REF_OBJ, H5S_ALL, H5S_ALL, H5P_DEFAULT, references->data) < 0)
        kl_hdf5_fail(file, "cannot read");
    const int64_t count = limit ? KL_MIN(limit, kl_elements(references)) : kl_elements(references);
    kl_value *value = strings_of(file, id, references->data, count);
    if (!value) value = sequences_of(file, id, references->data, count);
    kl_release(references);
    return value;
}
