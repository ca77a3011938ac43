/* Numbers as files store them, and arrays that are contiguous in a file. */
#pragma once

#include "engine/core/value.h"
#include "formats/input.h"

/* netCDF's packing: a value is its stored number times `scale`, plus `offset`, unless that is a fill
 * value. */
typedef struct {
    kl_dtype dtype; /* of the unpacked values */
    double scale, offset, fills[8];
    int fill_count;
} kl_packing;

typedef struct {
    kl_dtype dtype; /* the smallest that holds a stored number */
    int size;       /* of a stored number: less than the dtype's for float16, and more for long double */
    bool big_endian, is_packed;
    kl_packing packing;
} kl_encoding;

static inline kl_encoding kl_native(kl_dtype dtype)
{
    return (kl_encoding){dtype, .size = (int)kl_dtype_size(dtype)};
}

static inline kl_dtype kl_decoded_dtype(const kl_encoding *encoding)
{
    return encoding->is_packed ? encoding->packing.dtype : encoding->dtype;
}

/* Whether the stored bytes need no decoding. */
bool kl_is_native(const kl_encoding *encoding);

/* Returns the stored type's name, like "float16". */
const char *kl_encoding_name(const kl_encoding *encoding);

/* Decodes `count` stored numbers that are `stride` bytes apart. Safe on any thread. */
void kl_decode(void *to, const void *from, int64_t stride, int64_t count, const kl_encoding *encoding);

typedef struct {
    kl_encoding encoding;
    int ndim;
    int64_t shape[KL_MAX_DIMENSIONS], offset;
    bool column_major;
} kl_layout;

/* Returns the product of all dimensions but the first. */
int64_t kl_layout_columns(const kl_layout *layout);

/* Returns the elements' size in the file. It is a double, since a file may declare more than an integer
 * holds. */
double kl_stored_bytes(const kl_layout *layout);

/* Reads and decodes `rows` rows from `first` on. The caller must have checked the file's size. */
kl_status kl_read_binary_rows(kl_job *job, const kl_input *input, const kl_layout *layout, int64_t first,
                              int64_t rows, void *to);

/* Returns an array, possibly lazy, of all the rows or the first `limit`. NULL if the job fails. */
kl_value *kl_read_binary(kl_job *job, const kl_input *input, const kl_layout *layout, int64_t limit);

/* Returns a row-major copy of column-major `data`, such as MATLAB's. */
kl_value *kl_from_column_major(kl_job *job, const void *data, kl_layout layout, int64_t limit);
