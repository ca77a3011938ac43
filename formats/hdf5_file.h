/* What reading an HDF5 dataset and listing a file's share. */
#pragma once

#include <hdf5.h>

#include "formats/reader.h"

/* Negative, with the job failed, if it cannot be opened. */
hid_t kl_hdf5_open(kl_job *job, const kl_input *input);

/* Fails the job with these words and then the library's own account of its last error. */
kl_status kl_hdf5_fail(kl_job *job, const kl_input *input, const char *what);

/* Closes an identifier of any kind, if it is valid. */
void kl_hdf5_close(hid_t id);

typedef struct {
    kl_object object;
    kl_dtype dtype;
    bool half;
} kl_hdf5_dataset;

kl_hdf5_dataset kl_hdf5_describe(hid_t id);

/* Lists every dataset, by name. */
kl_status kl_hdf5_walk(kl_job *job, const kl_input *input, hid_t file, kl_objects *objects);
