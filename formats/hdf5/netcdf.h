/* netCDF-4's conventions: packing, fill values and dimensions. */
#pragma once

#include "formats/hdf5/file.h"

/* Whether the dataset only declares a dimension, and holds no variable. */
bool kl_netcdf_is_bare_dimension(hid_t dataset);

/* Returns a variable's rows: its `stored` ones, or more if others have grown their unlimited dimension. */
int64_t kl_netcdf_rows(kl_job *job, hid_t dataset, int64_t stored);

/* Reads the scale, offset and fill values into the encoding. `has_gaps` says that some values are known to be
 * missing. Without it, integers stay integers unless an attribute says otherwise. */
void kl_netcdf_find_packing(kl_job *job, hid_t dataset, bool has_gaps, kl_encoding *encoding);

/* Whether a variable that was read as integers holds netCDF's mark for a value never written. */
bool kl_netcdf_holds_default_fill(kl_job *job, hid_t dataset, const kl_value *array);
