/* Numbers as files store them, and arrays that lie whole in a file. */
#pragma once

#include "engine/core/value.h"
#include "formats/input.h"

/* netCDF's way: a number is its stored one times `scale`, plus `offset`, unless it is a fill value. */
typedef struct {
    kl_dtype dtype; /* of the outcome */
    double scale, offset, fills[8];
    int fill_count;
} kl_packing;

typedef struct {
    kl_dtype dtype; /* the least that holds a stored number */
    int size;       /* of one: less than the dtype's for float16, and more for long double */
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

/* Whether the stored bytes are the array's. */
bool kl_is_native(const kl_encoding *encoding);

/* Like "float16". */
const char *kl_encoding_name(const kl_encoding *encoding);

/* Decodes `count` stored numbers that are `stride` bytes apart. Safe on any thread. */
void kl_decode(void *to, const void *from, int64_t stride, int64_t count, const kl_encoding *encoding);

typedef struct {
    kl_encoding encoding;
    int ndim;
    int64_t shape[KL_MAX_DIMENSIONS], offset;
    bool column_major;
} kl_layout;

/* All dimensions but the first. */
int64_t kl_layout_columns(const kl_layout *layout);

/* What the elements take in the file. A double, since a file may declare more than an integer holds. */
double kl_stored_bytes(const kl_layout *layout);

/* The file's size must have been checked. */
kl_status kl_read_binary_rows(kl_job *job, const kl_input *input, const kl_layout *layout, int64_t first,
                              int64_t rows, void *to);

/* All the rows, or the first `limit`. They may stay in the file. NULL if the job fails. */
kl_value *kl_read_binary(kl_job *job, const kl_input *input, const kl_layout *layout, int64_t limit);

/* An array from one that is in memory by columns, as MATLAB has it. */
kl_value *kl_from_column_major(kl_job *job, const void *data, kl_layout layout, int64_t limit);
