/* Reads MATLAB's formats up to version 7, through matio. Version 7.3 is HDF5, and is read as that. */
#include <matio.h>
#include <stdlib.h>

#include "engine/core/memory.h"
#include "engine/core/sequences.h"
#include "engine/core/small_string.h"
#include "engine/core/text_column.h"
#include "formats/binary.h"
#include "formats/mat_checks.h"
#include "formats/reader.h"
#include "formats/sparse.h"

enum { MAX_DEPTH = 16, MAX_PATH_LENGTH = 1200 };

static void discard_log(int level, char *message)
{
    (void)level;
    (void)message;
}

static mat_t *open_mat(kl_job *job, const kl_input *input)
{
    if (kl_check_mat_size(job, input) != KL_OK) return NULL;
    Mat_LogInitFunc("kloupe", discard_log);
    mat_t *file = Mat_Open(kl_name_to_reopen(input).text, MAT_ACC_RDONLY);
    if (!file)
        kl_fail(job, KL_FILE_ERROR, "%s is damaged: it starts as a MAT file, and does not go on as one",
                input->path);
    return file;
}

static double elements_of(const matvar_t *variable)
{
    double count = variable->dims != NULL;
    for (int i = 0; variable->dims && i < variable->rank; i++) count *= (double)variable->dims[i];
    return count;
}

/* Counts a cell array's cells, or a struct array's fields over all its elements. */
static int64_t parts_of(matvar_t *variable)
{
    bool has_parts =
        variable->data && (variable->class_type == MAT_C_STRUCT || variable->class_type == MAT_C_CELL);
    return has_parts ? (int64_t)(variable->nbytes / sizeof(matvar_t *)) : 0;
}

static matvar_t *part_at(const matvar_t *variable, int64_t index)
{
    return ((matvar_t **)variable->data)[index];
}

static bool holds_labels(matvar_t *variable)
{
    bool found = false;
    for (int64_t i = 0; variable->class_type == MAT_C_CELL && i < parts_of(variable); i++) {
        const matvar_t *cell = part_at(variable, i);
        if (!cell || (elements_of(cell) > 0 &&
                      (cell->class_type != MAT_C_CHAR || cell->rank != 2 || cell->dims[0] != 1)))
            return false;
        found |= cell->class_type == MAT_C_CHAR;
    }
    return found;
}

/* Returns KL_DTYPES if the type is not numeric. */
static kl_dtype dtype_of(enum matio_types type)
{
    static const enum matio_types types[KL_DTYPES] = {MAT_T_INT8,   MAT_T_INT16,  MAT_T_INT32,  MAT_T_INT64,
                                                      MAT_T_UINT8,  MAT_T_UINT16, MAT_T_UINT32, MAT_T_UINT64,
                                                      MAT_T_SINGLE, MAT_T_DOUBLE};
    kl_dtype dtype = 0;
    while (dtype < KL_DTYPES && types[dtype] != type) dtype++;
    return dtype;
}

static kl_object describe(matvar_t *variable)
{
    static const char *const classes[] = {"empty",   "cell",    "struct", "object", "char",     "sparse",
                                          "float64", "float32", "int8",   "uint8",  "int16",    "uint16",
                                          "int32",   "uint32",  "int64",  "uint64", "function", "object"};
    unsigned class = variable->class_type;
    kl_object object = {.type = variable->isComplex ? "complex" : classes[KL_MIN(class, MAT_C_OPAQUE)]};
    if (variable->rank > KL_MAX_DIMENSIONS) return (kl_object){.type = "over-8-dimensional"};
    while (variable->dims && object.ndim < variable->rank) {
        object.shape[object.ndim] = (int64_t)KL_MIN(variable->dims[object.ndim], (size_t)INT64_MAX);
        object.ndim++;
    }
    if (!variable->isComplex && class >= MAT_C_SPARSE && class <= MAT_C_UINT64 && object.ndim >= 2)
        object.use = KL_DATA;
    if (!holds_labels(variable)) return object;
    object.type = "text";
    object.use = KL_LABELS;
    return object;
}

/* Lists the variable, and then its parts: s/field, c/0, or s/0/field. Stops at the one whose path is
 * `wanted`, and returns it. */
static matvar_t *walk(kl_job *job, matvar_t *variable, const char *path, int depth, const char *wanted,
                      kl_objects *objects)
{
    if (!variable) return NULL;
    if (wanted && strcmp(path, wanted) == 0) return variable;
    kl_object object = describe(variable);
    if (objects) kl_add_object(job, objects, path, object);
    int64_t fields = variable->class_type == MAT_C_STRUCT ? Mat_VarGetNumberOfFields(variable) : 0;
    matvar_t *found = NULL;
    for (int64_t i = 0;
         !found && !object.use && depth < MAX_DEPTH && i < parts_of(variable) && kl_check(job) == KL_OK;
         i++) {
        char inner[MAX_PATH_LENGTH];
        const char *field = fields ? Mat_VarGetStructFieldnames(variable)[i % fields] : NULL;
        if (!field) snprintf(inner, sizeof inner, "%.1100s/%ld", path, i);
        else if (parts_of(variable) == fields) snprintf(inner, sizeof inner, "%.1100s/%.64s", path, field);
        else snprintf(inner, sizeof inner, "%.1100s/%ld/%.64s", path, i / fields, field);
        found = walk(job, part_at(variable, i), inner, depth + 1, wanted, objects);
    }
    return found;
}

/* matio reports no name for a MATLAB object, such as a table, which is listed as "(unnamed)". The variable
 * that stores such objects' data is nameless too, and is skipped. matio takes a variable that it cannot read
 * for the file's end, so any after the last are checked. */
static kl_status list_variables(kl_job *job, const kl_input *input, mat_t *file, kl_objects *objects)
{
    int64_t count = 0;
    for (matvar_t *variable; job->status == KL_OK && (variable = Mat_VarReadNextInfo(file));
         Mat_VarFree(variable), count++) {
        if (variable->class_type == MAT_C_OPAQUE)
            kl_add_object(job, objects, variable->name && variable->name[0] ? variable->name : "(unnamed)",
                          (kl_object){.type = "object"});
        else if (variable->name && variable->name[0]) walk(job, variable, variable->name, 0, NULL, objects);
    }
    return kl_check_mat_variables(job, input, count, INT64_MAX);
}

static double bytes_of(matvar_t *variable, int depth)
{
    if (!variable || depth > MAX_DEPTH || variable->class_type == MAT_C_SPARSE) return 0;
    double bytes = elements_of(variable) * (double)Mat_SizeOfClass((int)variable->class_type) *
                   (variable->isComplex ? 2 : 1);
    for (int64_t i = 0; i < parts_of(variable); i++) bytes += bytes_of(part_at(variable, i), depth + 1);
    return bytes;
}

static kl_value *labels_of(kl_job *job, matvar_t *cells, int64_t limit)
{
    kl_text_column labels = {0};
    for (int64_t i = 0; i < parts_of(cells) && !(limit && i == limit); i++) {
        const matvar_t *cell = part_at(cells, i);
        int64_t unit =
            cell->data && cell->class_type == MAT_C_CHAR ? (int64_t)Mat_SizeOf(cell->data_type) : 0;
        if (unit == 0 && cell->class_type == MAT_C_CHAR && elements_of(cell) > 0)
            kl_fail(job, KL_FILE_ERROR,
                    "the text in cell %ld is damaged, or in UTF-32, which matio cannot read", i);
        kl_add_code_units(job, &labels, cell->data, unit, unit ? (int64_t)cell->nbytes / unit : 0);
    }
    kl_value *vector = kl_finish_text_column(job, &labels);
    if (vector && cells->rank == 2 && cells->dims[0] > 1 && cells->dims[1] > 1)
        kl_note(job, "the cells are read as one vector, a column after another");
    return vector;
}

/* matio leaves a sparse matrix's values in their stored type, though their class is always double or
 * logical. */
static kl_value *sparse_of(kl_job *job, const char *path, const matvar_t *variable, kl_object object,
                           int64_t limit)
{
    const mat_sparse_t *sparse = variable->data;
    kl_dtype stored = dtype_of(variable->data_type);
    int64_t count = stored < KL_DTYPES && sparse->data ? sparse->ndata : 0;
    kl_value *starts = kl_vector_from(job, KL_UINT32, sparse->jc ? sparse->njc : 0, sparse->jc),
             *rows = kl_vector_from(job, KL_UINT32, sparse->ir ? sparse->nir : 0, sparse->ir),
             *values = kl_vector(job, variable->isLogical ? KL_UINT8 : KL_FLOAT64, count);
    for (int64_t i = 0; values && i < count; i++) {
        if (variable->isLogical) ((uint8_t *)values->data)[i] = 1;
        else kl_convert(values->data, KL_FLOAT64, sparse->data, stored, i);
    }
    return kl_matrix_of_stored(
        job, path,
        (kl_stored_sparse){KL_SPARSE_CSC, {object.shape[0], object.shape[1]}, starts, rows, values}, limit);
}

static kl_value *value_of(kl_job *job, const char *path, matvar_t *variable, int64_t limit);

/* The cells are vectors, as kl_is_cell_of_vectors has found. */
static kl_value *sequences_of(kl_job *job, const char *path, matvar_t *cells, int64_t limit)
{
    kl_value *list = kl_container(job, KL_LIST);
    const int64_t count = limit ? KL_MIN(limit, parts_of(cells)) : parts_of(cells);
    for (int64_t i = 0; i < count && kl_check(job) == KL_OK; i++) {
        matvar_t *cell = part_at(cells, i);
        kl_add_field(
            job, list, "",
            cell && elements_of(cell) > 0 ? value_of(job, path, cell, 0) : kl_vector(job, KL_FLOAT64, 0), 0);
    }
    kl_value *sequences = list && list->field_count == count ? kl_joined_sequences(job, list) : NULL;
    kl_release(list);
    return sequences;
}

/* Returns NULL, without failing the job, if the variable is damaged. */
static kl_value *value_of(kl_job *job, const char *path, matvar_t *variable, int64_t limit)
{
    kl_object object = describe(variable);
    if (object.use == KL_LABELS) return labels_of(job, variable, limit);
    if (variable->class_type == MAT_C_CELL) return sequences_of(job, path, variable, limit);
    if (variable->class_type == MAT_C_SPARSE)
        return variable->data ? sparse_of(job, path, variable, object, limit) : NULL;
    kl_dtype dtype = 0;
    while (dtype < KL_FLOAT64 && strcmp(kl_dtype_names[dtype], object.type) != 0) dtype++;
    double bytes = elements_of(variable) * (double)kl_dtype_size(dtype);
    if (bytes > 0 && (!variable->data || (double)variable->nbytes < bytes)) return NULL;
    kl_layout layout = {kl_native(dtype), .ndim = object.ndim};
    memcpy(layout.shape, object.shape, sizeof layout.shape);
    return kl_from_column_major(job, bytes > 0 ? variable->data : "", layout, limit);
}

static kl_status check_path(kl_job *job, const kl_input *input, const char *path, const kl_objects *objects)
{
    for (int64_t i = 0; i < objects->count; i++) {
        const kl_object *object = &objects->each[i];
        if (strcmp(object->path, path) != 0) continue;
        if (kl_is_cell_of_vectors(objects, i)) return job->status;
        char prefix[MAX_PATH_LENGTH + 1];
        snprintf(prefix, sizeof prefix, "%s/", path);
        bool is_struct = strcmp(object->type, "struct") == 0;
        if (is_struct || strcmp(object->type, "cell") == 0)
            kl_fail(job, KL_INVALID, "%s in %s is a %s. Name one of its %s with path=: %s", path, input->path,
                    is_struct ? "struct" : "cell array", is_struct ? "fields" : "cells",
                    kl_names_among(objects, prefix).text);
        return object->use ? job->status : kl_refuse_object(job, input, path, object->type);
    }
    kl_check_mat_variables(job, input, 0, INT64_MAX); /* damage may have changed its name */
    return job->status == KL_OK ? kl_refuse_path(job, input, path, objects) : job->status;
}

/* Returns the variable without its data, once its checksum is seen to hold; or NULL. */
static matvar_t *find_variable(kl_job *job, const kl_input *input, mat_t *file, const char *name)
{
    Mat_Rewind(file);
    matvar_t *variable;
    for (int64_t i = 0; (variable = Mat_VarReadNextInfo(file)); i++) {
        if (variable->name && strcmp(variable->name, name) == 0 &&
            kl_check_mat_variables(job, input, i, i + 1) == KL_OK)
            break;
        Mat_VarFree(variable);
    }
    return variable;
}

static kl_value *read_variable(kl_job *job, const kl_input *input, mat_t *file, const char *path,
                               int64_t limit)
{
    char name[MAX_PATH_LENGTH];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(path, "/"), path);
    matvar_t *whole = find_variable(job, input, file, name), *part = NULL;
    kl_value *value = NULL;
    if (whole && kl_fits_in_memory(job, bytes_of(whole, 0), name) && Mat_VarReadDataAll(file, whole) == 0)
        part = walk(job, whole, name, 0, path, NULL);
    if (part) value = value_of(job, path, part, limit);
    if (!value) kl_fail(job, KL_FILE_ERROR, "%s in %s is damaged. Fetch or save it again", name, input->path);
    Mat_VarFree(whole);
    return value;
}

kl_status kl_read_mat(kl_job *job, const kl_input *input, const kl_load_options *options, kl_value **out)
{
    if (kl_is_hdf5(input)) return kl_read_hdf5(job, input, options, out);
    mat_t *file = open_mat(job, input);
    kl_objects objects = {0};
    kl_value *value = NULL;
    char path[MAX_PATH_LENGTH] = "";
    if (list_variables(job, input, file, &objects) == KL_OK) {
        const char *asked = options->object ? options->object : kl_only_cell_of_vectors(&objects);
        if (!asked) asked = kl_only_object(job, input, &objects);
        if (asked) snprintf(path, sizeof path, "%s", asked + (asked[0] == '/'));
    }
    for (char *dot; (dot = strchr(path, '.'));) *dot = '/';
    if (job->status == KL_OK && check_path(job, input, path, &objects) == KL_OK)
        value = read_variable(job, input, file, path, options->limit);
    kl_objects_free(&objects);
    if (file) Mat_Close(file);
    return kl_deliver(job, value, out);
}

kl_status kl_list_mat(kl_job *job, const kl_input *input, kl_objects *objects)
{
    if (kl_is_hdf5(input)) return kl_list_hdf5(job, input, objects);
    mat_t *file = open_mat(job, input);
    list_variables(job, input, file, objects);
    if (file) Mat_Close(file);
    return job->status;
}
