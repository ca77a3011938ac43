/* Reading HDF5's objects as values. `limit` 0 reads all the rows. Readers return NULL if the job fails. */
#pragma once

#include "formats/hdf5/file.h"

/* What an object is, which decides its reader. */
typedef enum {
    KL_HDF5_OTHER,
    KL_HDF5_NUMBERS,
    KL_HDF5_EMPTY, /* MATLAB and Octave store an empty array's shape as its data */
    KL_HDF5_RANGE, /* Octave's */
    KL_HDF5_STRINGS,
    KL_HDF5_RECORDS,
    KL_HDF5_CELLS, /* MATLAB's */
    KL_HDF5_GROUP,
    KL_HDF5_SPARSE,
    KL_HDF5_CODED, /* AnnData's categories, or its numbers with a mask */
    KL_HDF5_FRAME, /* AnnData's, and kloupe's tables */
    KL_HDF5_PANDAS
} kl_hdf5_form;

typedef struct {
    kl_hdf5_form form;
    kl_object object;
} kl_hdf5_object;

kl_hdf5_object kl_hdf5_describe(hid_t id);

/* Describes a dataset whose numbers are the shape of an empty array. */
kl_hdf5_object kl_hdf5_describe_empty(hid_t id);

/* Whether the object is the `value` of one of Octave's variables. If so, kl_hdf5_describe_octave corrects
 * what it seems to be. */
bool kl_hdf5_is_octave(hid_t id);
kl_hdf5_object kl_hdf5_describe_octave(hid_t id, kl_hdf5_object found);

/* Finds how a type's numbers are stored. Returns false if it is not numeric. `is_plain` says whether
 * kl_decode can take them; if not, libhdf5 must convert them to the encoding's dtype. */
bool kl_hdf5_encoding(hid_t type, kl_encoding *encoding, bool *is_plain);

/* Lists every object, by name. It leaves the file watched, as by kl_hdf5_watch. */
kl_status kl_hdf5_walk(const kl_hdf5_file *file, kl_objects *objects);

/* Refuses a dataset that libhdf5 would read without complaint, but wrongly or not at all. */
kl_status kl_hdf5_check_storage(const kl_hdf5_file *file, hid_t dataset);

/* Reads some rows of a dataset through libhdf5, as `type`. */
kl_status kl_hdf5_read_band(const kl_hdf5_file *file, hid_t dataset, hid_t type, int64_t first, int64_t rows,
                            void *to);

/* Returns how many rows to read at a time: whole chunks, of some megabytes. */
int64_t kl_hdf5_band_rows(hid_t dataset, hid_t type);

/* kl_hdf5_read reads any object. kl_hdf5_read_child reads a group's member, and fails the job if it is
 * absent. */
kl_value *kl_hdf5_read(const kl_hdf5_file *file, hid_t id, int64_t limit);
kl_value *kl_hdf5_read_child(const kl_hdf5_file *file, hid_t group, const char *name, int64_t limit);

typedef kl_value *kl_hdf5_reader(const kl_hdf5_file *file, hid_t id, kl_object object, int64_t limit);

kl_hdf5_reader kl_hdf5_read_numbers, kl_hdf5_read_empty, kl_hdf5_read_range, kl_hdf5_read_strings,
    kl_hdf5_read_records, kl_hdf5_read_cells, kl_hdf5_read_sparse, kl_hdf5_read_coded, kl_hdf5_read_frame,
    kl_hdf5_read_pandas;

/* Returns the labels that `codes` stand for. Takes over both references. A negative code is missing. */
kl_value *kl_decode_categories(kl_job *job, kl_value *codes, kl_value *categories);

/* Adds a vector to a table, under the table's row names. Takes over the reference. */
void kl_hdf5_add_column(const kl_hdf5_file *file, kl_value *table, const char *name, kl_value *column);

/* Returns the vector at `path` as names, or NULL if there is no such vector or the job fails. Of records, the
 * member `index` is taken. */
kl_texts *kl_hdf5_names_at(const kl_hdf5_file *file, hid_t group, const char *path, int64_t limit);

/* Returns the names of the rows of an AnnData frame, or NULL likewise. */
kl_texts *kl_hdf5_index_of(const kl_hdf5_file *file, hid_t group, const char *frame, int64_t limit);

bool kl_hdf5_is_loom(const kl_hdf5_file *file);

/* Attaches to an array the row and column names that its file keeps for it. */
void kl_hdf5_add_names(const kl_hdf5_file *file, hid_t id, kl_value *array);
