/* HDF5 files, their objects and attributes. Functions that give a value give NULL if the job fails. */
#pragma once

#include <hdf5.h>

#include "engine/core/small_string.h"
#include "engine/core/text_column.h"
#include "formats/binary.h"
#include "formats/reader.h"

/* Declares an identifier of any kind that is closed at the end of its block. It may be invalid. */
#define KL_SCOPED __attribute__((cleanup(kl_hdf5_close))) hid_t

void kl_hdf5_close(const hid_t *id);

/* Call it on each thread before the library: it is told to print nothing, and is given the lzf filter. */
void kl_hdf5_start(void);

/* The library's own account of its last error. Ask before calling it again. */
kl_small_string kl_hdf5_reason(void);

/* A file that is being read. */
typedef struct {
    kl_job *job;
    const kl_input *input;
    hid_t id;    /* negative, with the job failed, if it could not be opened */
    int depth;   /* of the groups being read, which links could make endless */
    hid_t asked; /* the object that is being loaded, if one is: it alone may stay in the file */
} kl_hdf5_file;

kl_hdf5_file kl_hdf5_open(kl_job *job, const kl_input *input);

/* Fails the job with these words, and the library's reason. */
kl_status kl_hdf5_fail(const kl_hdf5_file *file, const char *what);

kl_small_string kl_hdf5_name(hid_t object);

bool kl_hdf5_has(hid_t object, const char *attribute);

/* An attribute that is one string; empty if it is not. */
kl_small_string kl_hdf5_string(hid_t object, const char *attribute);

/* An attribute's strings; NULL too if it is absent or not text. */
kl_value *kl_hdf5_texts(kl_job *job, hid_t object, const char *attribute);

/* Gives how many numbers an attribute has; 0 if it is absent, not numbers, or has more than `max_count`. */
int kl_hdf5_numbers(hid_t object, const char *attribute, double *numbers, int max_count);

/* Adds `count` strings of that type, which lie `stride` bytes apart. An empty one is missing. */
void kl_hdf5_add_strings(kl_job *job, kl_text_column *column, hid_t type, const char *data, int64_t stride,
                         int64_t count);

/* Frees what the library allocated for the strings and lists among `count` elements. */
void kl_hdf5_reclaim(hid_t type, void *data, int64_t count);

hid_t kl_hdf5_native(kl_dtype dtype);

enum { KL_LZF_FILTER = 32000 };
