/* HDF5 files, their objects and attributes. Functions that return a kl_value return NULL if the job fails. */
#pragma once

#include <hdf5.h>

#include "engine/core/small_string.h"
#include "engine/core/text_column.h"
#include "formats/binary.h"
#include "formats/reader.h"

/* Declares an identifier of any kind that is closed at the end of its block. It may be invalid. */
#define KL_SCOPED __attribute__((cleanup(kl_hdf5_close))) hid_t

void kl_hdf5_close(const hid_t *id);

/* Silences libhdf5's error printing, and registers the lzf filter. Call it on each thread before using
 * libhdf5. */
void kl_hdf5_start(void);

/* Returns libhdf5's description of its last error. Call it before any other libhdf5 function. */
kl_small_string kl_hdf5_reason(void);

/* A file that is being read. */
typedef struct {
    kl_job *job;
    const kl_input *input;
    hid_t id;    /* negative, with the job failed, if it could not be opened */
    int depth;   /* of the groups being read, which links could make endless */
    hid_t asked; /* the object being loaded, if any: it alone may become a lazy array */
} kl_hdf5_file;

kl_hdf5_file kl_hdf5_open(kl_job *job, const kl_input *input);

/* From now on, any libhdf5 call on this thread that meets a damaged or too new structure fails the file's
 * job. Otherwise a test for something optional would take that for its absence. End with NULL. Returns the
 * file that was watched before, if any. */
const kl_hdf5_file *kl_hdf5_watch(const kl_hdf5_file *file);

/* Whether libhdf5's last error came of a structure in a version that it does not know. */
bool kl_hdf5_is_too_new(const kl_hdf5_file *file);

/* Fails the job with `what` and libhdf5's reason. */
kl_status kl_hdf5_fail(const kl_hdf5_file *file, const char *what);

kl_small_string kl_hdf5_name(hid_t object);

bool kl_hdf5_has(hid_t object, const char *attribute);

/* Returns an attribute that is one string, or "" if it is not. */
kl_small_string kl_hdf5_string(hid_t object, const char *attribute);

/* Returns an attribute's strings, or NULL if it is absent or not text. */
kl_value *kl_hdf5_texts(kl_job *job, hid_t object, const char *attribute);

/* Reads a numeric attribute. Returns how many numbers it has, or 0 if it is absent, not numeric, or has more
 * than `max_count`. */
int kl_hdf5_numbers(hid_t object, const char *attribute, double *numbers, int max_count);

/* Adds `count` strings of that type, which lie `stride` bytes apart. An empty one is missing. */
void kl_hdf5_add_strings(kl_job *job, kl_text_column *column, hid_t type, const char *data, int64_t stride,
                         int64_t count);

/* Frees what libhdf5 allocated for the strings and lists among `count` elements. */
void kl_hdf5_reclaim(hid_t type, void *data, int64_t count);

hid_t kl_hdf5_native(kl_dtype dtype);

enum { KL_LZF_FILTER = 32000 };
