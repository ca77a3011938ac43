/* What each format's reader and writer look like, and what they share. */
#pragma once

#include "formats/formats.h"
#include "formats/input.h"
#include "formats/output.h"

typedef kl_status kl_reader(kl_job *job, const kl_input *input, const kl_load_options *options,
                            kl_value **out);
typedef kl_status kl_writer(kl_job *job, kl_value *value, const kl_output *output, kl_save_options options);

kl_reader kl_read_hdf5, kl_read_raw, kl_read_npy, kl_read_npz, kl_read_mat, kl_read_delimited, kl_read_fasta,
    kl_read_vectors, kl_read_documents, kl_read_arrow, kl_read_xlsx, kl_read_fvecs, kl_read_ivecs,
    kl_read_bvecs, kl_read_idx, kl_read_mtx, kl_read_libsvm, kl_read_arff, kl_read_octave, kl_read_ragged;
kl_writer kl_write_hdf5, kl_write_raw, kl_write_npy, kl_write_npz, kl_write_mtx, kl_write_mat, kl_write_csv,
    kl_write_json, kl_write_parquet;

#define KL_JSON_LINES_EXTENSIONS ".jsonl .ndjson"

bool kl_is_hdf5(const kl_input *input);
bool kl_looks_like_mat(const kl_input *input);
bool kl_looks_like_vectors(const kl_input *input);
bool kl_looks_like_idx(const kl_input *input);
bool kl_looks_like_mtx(const kl_input *input);
bool kl_looks_like_libsvm(const kl_input *input);
bool kl_looks_like_arff(const kl_input *input);
bool kl_looks_like_octave(const kl_input *input);

/* Returns the format that a path's extension suggests, or KL_ANY_FORMAT. */
kl_format kl_format_named_by(const char *path);

/* Returns a format's name in messages, like "Matrix Market". */
const char *kl_format_description(kl_format format);

/* Returns an array of zeros for a reader to fill: all the rows, or the first `limit`. `ndim` 0 makes a vector
 * of one element. */
kl_value *kl_first_rows(kl_job *job, kl_dtype dtype, int ndim, const int64_t *shape, int64_t limit);

/* What an object can be loaded as. With no path given, labels (text) are chosen only if the file has no
 * data. */
typedef enum { KL_UNUSABLE, KL_LABELS, KL_DATA } kl_use;

typedef struct {
    char *path;
    int ndim;
    int64_t shape[KL_MAX_DIMENSIONS];
    const char *type; /* static: a dtype's name, or what the object is */
    kl_use use;
} kl_object;

typedef struct {
    kl_object *each;
    int64_t count;
} kl_objects;

/* Appends an object to the list, with a copy of `path`. */
void kl_add_object(kl_job *job, kl_objects *objects, const char *path, kl_object object);
void kl_objects_free(kl_objects *objects);

typedef kl_status kl_lister(kl_job *job, const kl_input *input, kl_objects *objects);

kl_lister kl_list_hdf5, kl_list_npy, kl_list_npz, kl_list_mat, kl_list_arrow, kl_list_xlsx, kl_list_libsvm,
    kl_list_octave;

/* Returns the result of the `contents` command. */
kl_value *kl_listing_of(kl_job *job, const kl_objects *objects);

/* The paths that start with a prefix and could be loaded, as a list for messages. */
typedef struct {
    char text[600];
    const char *last;
    int64_t count;
} kl_object_names;

kl_object_names kl_names_among(const kl_objects *objects, const char *prefix);

static inline bool kl_is_vector_object(const kl_object *object)
{
    int long_sides = 0;
    for (int i = 0; i < object->ndim; i++) long_sides += object->shape[i] > 1;
    return object->use && long_sides <= 1 && strcmp(object->type, "sparse") != 0;
}

/* Returns the path to load when none is given. NULL, with the job failed, if there are several or none. */
const char *kl_only_object(kl_job *job, const kl_input *input, const kl_objects *objects);

/* For a MAT file, whose cell arrays are each listed before their cells. A cell array whose cells are all
 * vectors loads as sequences. kl_only_cell_of_vectors returns the path of one that holds all the file's
 * several arrays, or NULL. */
bool kl_is_cell_of_vectors(const kl_objects *objects, int64_t index);
const char *kl_only_cell_of_vectors(const kl_objects *objects);

/* These fail the job: kl_refuse_path for an object that is absent, and kl_refuse_object for one whose type
 * cannot be an array. */
kl_status kl_refuse_path(kl_job *job, const kl_input *input, const char *path, const kl_objects *objects);
kl_status kl_refuse_object(kl_job *job, const kl_input *input, const char *path, const char *type);

/* Returns a result with a field for each array to be saved: the value itself, under `name`, or its columns or
 * fields. Row names, if any, are the field flagged KL_EXPORT_ONLY. The fields of `origin`, which may be NULL,
 * follow a result's own. NULL if the job fails. */
kl_value *kl_parts_to_save(kl_job *job, kl_value *value, const char *name, const kl_value *origin);
