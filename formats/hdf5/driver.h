/* The file driver (VFD) through which libhdf5 reads every file, and the files that they link to. */
#pragma once

#include <hdf5.h>

#include "formats/input.h"

/* Returns a file access property list that selects the driver. The caller closes it. */
hid_t kl_hdf5_read_access(void);

typedef struct {
    int version;     /* -1 if the file is not HDF5 */
    int length_size; /* the bytes in each of the file's lengths */
} kl_hdf5_superblock;

kl_hdf5_superblock kl_hdf5_superblock_of(const kl_input *input);
