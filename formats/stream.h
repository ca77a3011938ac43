/* Lazy arrays that stay in their files, and are read by blocks. */
#pragma once

#include <time.h>

#include "engine/core/lazy.h"
#include "formats/binary.h"

typedef struct kl_lazy_file kl_lazy_file;

/* A lazy array's file. A reader that needs more state makes this the first member of its own struct. */
struct kl_lazy_file {
    kl_lazy lazy;
    kl_layout layout;
    void (*read_rows)(kl_job *job, kl_lazy_file *own, int64_t first, int64_t rows, void *to);
    void (*close)(kl_lazy_file *own); /* may be NULL */
    kl_input input;                   /* the file as it was opened, even if its name passes to another */
    struct timespec modified;
};

/* Whether the first `limit` rows, or with 0 all, should stay in the file. */
bool kl_should_stream(const kl_job *job, const kl_input *input, const kl_layout *layout, int64_t limit);

/* Returns a lazy array that owns `stream`, which comes from kl_allocate with its layout and functions set, or
 * is NULL if the job has failed. Reading `band_rows` rows costs about as much as reading one. */
kl_value *kl_streamed(kl_job *job, kl_lazy_file *stream, const kl_input *input, int64_t limit,
                      int64_t band_rows);
