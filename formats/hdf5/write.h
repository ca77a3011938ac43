/* Writing HDF5. Each function does nothing once the job has failed, and fails the job if libhdf5 fails. */
#pragma once

#include "formats/hdf5/file.h"

typedef struct {
    kl_job *job;
    const kl_output *output;
    hid_t id;
} kl_hdf5_output;

/* Makes the output's temporary file an HDF5 file. Call kl_hdf5_finish whatever happens. */
kl_hdf5_output kl_hdf5_create(kl_job *job, const kl_output *output);
kl_status kl_hdf5_finish(const kl_hdf5_output *file);

/* These two return an identifier, which the caller closes. */
hid_t kl_hdf5_put_group(const kl_hdf5_output *file, hid_t parent, const char *name);
hid_t kl_hdf5_put_numbers(const kl_hdf5_output *file, hid_t parent, const char *name, const kl_value *array);

/* Writes an attribute that is a vector. */
void kl_hdf5_put_integers(const kl_hdf5_output *file, hid_t object, const char *name, const int64_t *numbers,
                          int count);

/* These two write a scalar attribute. */
void kl_hdf5_put_string(const kl_hdf5_output *file, hid_t object, const char *name, const char *text);
void kl_hdf5_put_integer(const kl_hdf5_output *file, hid_t object, const char *name, int64_t number);
