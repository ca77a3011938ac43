/* What each format's reader and writer look like, and what they share. */
#pragma once

#include <stdio.h>

#include "formats/formats.h"
#include "formats/input.h"

typedef kl_status kl_reader(kl_job *job, const kl_input *input, const kl_load_options *options,
                            kl_value **out);
typedef kl_status kl_writer(kl_job *job, kl_value *value, FILE *file, kl_save_options options);

kl_reader kl_read_hdf5, kl_read_raw, kl_read_npy, kl_read_delimited, kl_read_fasta, kl_read_vectors,
    kl_read_documents;
kl_writer kl_write_raw, kl_write_npy, kl_write_csv;

#define KL_JSON_LINES_EXTENSIONS ".jsonl .ndjson .jsonl.gz"

bool kl_looks_like_vectors(const kl_input *input);

typedef struct {
    char *path;
    int rank;
    int64_t shape[KL_MOST_DIMENSIONS];
    const char *type; /* a dtype's name, or what the object is */
    bool is_array;
} kl_object;

typedef struct {
    kl_object *each;
    int64_t count;
} kl_objects;

/* Copies the path. */
void kl_add_object(kl_job *job, kl_objects *objects, const char *path, kl_object object);
void kl_objects_free(kl_objects *objects);

typedef kl_status kl_lister(kl_job *job, const kl_input *input, kl_objects *objects);

kl_lister kl_list_hdf5, kl_list_npy;

/* Reads an array that lies whole in the file, whose size has been checked. `half` widens float16 to float32.
 */
kl_status kl_read_binary(kl_job *job, const kl_input *input, const kl_raw_options *layout, bool half,
                         int64_t limit, kl_value **out);

/* Widens `count` float16 values at the start of `data` into float32, in place. */
void kl_widen_halves(void *data, int64_t count);
