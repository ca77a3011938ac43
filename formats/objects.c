/* The objects in a file: listing them, and choosing the one to load. */
#include "engine/core/memory.h"
#include "engine/core/small_string.h"
#include "formats/reader.h"

#define MATLAB_OBJECT                                                                                        \
    "a MATLAB object, such as a table, string or datetime, which only MATLAB can read. Save it there "       \
    "after table2array or cellstr, or with writetable"

void kl_add_object(kl_job *job, kl_objects *objects, const char *path, kl_object object)
{
    if (!kl_grow(job, &objects->each, objects->count + 1, sizeof object)) return;
    object.path = kl_allocate(job, (int64_t)strlen(path) + 1, 1);
    if (!object.path) return;
    memcpy(object.path, path, strlen(path) + 1);
    objects->each[objects->count++] = object;
}

void kl_objects_free(kl_objects *objects)
{
    for (int64_t i = 0; i < objects->count; i++) kl_free(objects->each[i].path);
    kl_free(objects->each);
}

kl_object_names kl_names_among(const kl_objects *objects, const char *prefix)
{
    kl_object_names found = {0};
    for (kl_use use = KL_DATA; found.count == 0 && use > KL_UNUSABLE; use--) {
        for (int64_t i = 0; i < objects->count; i++) {
            if (objects->each[i].use != use || strncmp(objects->each[i].path, prefix, strlen(prefix)) != 0)
                continue;
            kl_append_to_list(found.text, sizeof found.text, found.last = objects->each[i].path);
            found.count++;
        }
    }
    if (found.count == 0) kl_append_to_list(found.text, sizeof found.text, "none");
    return found;
}

static const char *first_matlab_object(const kl_objects *objects)
{
    for (int64_t i = 0; i < objects->count; i++)
        if (strcmp(objects->each[i].type, "object") == 0) return objects->each[i].path;
    return NULL;
}

const char *kl_only_object(kl_job *job, const kl_input *input, const kl_objects *objects)
{
    kl_object_names found = kl_names_among(objects, "");
    if (objects->count == 1) return objects->each->path;
    const char *unread = first_matlab_object(objects);
    if (unread && found.count == 0) kl_refuse_object(job, input, unread, "object");
    if (unread && found.count == 1)
        kl_note(job, "%s is its only array. It also holds %s, " MATLAB_OBJECT, found.last, unread);
    if (found.count == 0)
        kl_fail(job, KL_INVALID, "%s holds no numeric array. To see what it holds: contents %s", input->path,
                input->path);
    if (found.count > 1)
        kl_fail(job, KL_INVALID, "%s holds %ld arrays, so name one with path=: %s", input->path, found.count,
                found.text);
    return job->status == KL_OK ? found.last : NULL;
}

bool kl_is_cell_of_vectors(const kl_objects *objects, int64_t index)
{
    const kl_object *array = &objects->each[index];
    const size_t length = strlen(array->path);
    bool has_vector = false;
    for (const kl_object *cell = array + 1;
         cell < objects->each + objects->count && strncmp(cell->path, array->path, length) == 0 &&
         cell->path[length] == '/';
         cell++) {
        const bool is_empty = cell->shape[0] == 0 || (cell->ndim > 1 && cell->shape[1] == 0);
        if (!is_empty && !kl_is_vector_object(cell)) return false;
        has_vector |= !is_empty;
    }
    return has_vector && strcmp(array->type, "cell") == 0;
}

const char *kl_only_cell_of_vectors(const kl_objects *objects)
{
    int64_t index = 0;
    while (index < objects->count && !kl_is_cell_of_vectors(objects, index)) index++;
    if (index == objects->count) return NULL;
    const char *path = objects->each[index].path;
    int64_t arrays = 0;
    for (const kl_object *object = objects->each; object < objects->each + objects->count; object++) {
        if (!object->use) continue;
        if (strncmp(object->path, path, strlen(path)) != 0 || object->path[strlen(path)] != '/') return NULL;
        arrays++;
    }
    return arrays > 1 ? path : NULL;
}

kl_status kl_refuse_path(kl_job *job, const kl_input *input, const char *path, const kl_objects *objects)
{
    kl_fail(job, KL_INVALID, "there is no %s in %s. Its arrays are: %s", path, input->path,
            kl_names_among(objects, "").text);
    if (first_matlab_object(objects)) kl_advise(job, ". It also holds " MATLAB_OBJECT);
    return job->status;
}

kl_status kl_refuse_object(kl_job *job, const kl_input *input, const char *path, const char *type)
{
    if (strcmp(type, "object") == 0)
        return kl_fail(job, KL_FILE_ERROR, "%s in %s is " MATLAB_OBJECT, path, input->path);
    if (strcmp(type, "dimension") == 0)
        return kl_fail(job, KL_FILE_ERROR, "%s in %s is a netCDF dimension, which has a length and no values",
                       path, input->path);
    const char *advice = strcmp(type, "complex") == 0
                             ? "Save its real and imaginary parts, or its magnitudes, as arrays"
                         : strcmp(type, "char") == 0 ? "For labels, save it with cellstr"
                                                     : "Save its numbers as a plain array";
    return kl_fail(job, KL_FILE_ERROR, "%s%s%s holds %s data, which cannot be an array. %s", path ? path : "",
                   path ? " in " : "", input->path, type, advice);
}

kl_value *kl_listing_of(kl_job *job, const kl_objects *objects)
{
    const char **paths = kl_allocate(job, 2 * objects->count, sizeof *paths);
    if (!paths) return NULL;
    const char **types = paths + objects->count;
    kl_value *result = kl_result(job, KL_PLAIN_RESULT), *shapes = kl_container(job, KL_LIST);
    for (int64_t i = 0; i < objects->count; i++) {
        paths[i] = objects->each[i].path;
        types[i] = objects->each[i].type;
        kl_add_field(job, shapes, "",
                     kl_vector_from(job, KL_INT64, objects->each[i].ndim, objects->each[i].shape), 0);
    }
    kl_add_field(job, result, "path", kl_text_vector(job, paths, objects->count), KL_COLUMN);
    kl_add_field(job, result, "shape", shapes, KL_COLUMN);
    kl_add_field(job, result, "dtype", kl_text_vector(job, types, objects->count), KL_COLUMN);
    kl_free(paths);
    return result;
}

kl_value *kl_first_rows(kl_job *job, kl_dtype dtype, int ndim, const int64_t *shape, int64_t limit)
{
    int64_t dimensions[KL_MAX_DIMENSIONS] = {1};
    memcpy(dimensions, shape, (size_t)ndim * sizeof *shape);
    if (limit) dimensions[0] = KL_MIN(dimensions[0], limit);
    kl_value *array = kl_array(job, dtype, KL_MAX(ndim, 1), dimensions);
    if (!array && job->status == KL_NO_MEMORY && !strstr(job->message, "limit="))
        kl_advise(job, ". To read only its first rows, add limit=");
    return array;
}
