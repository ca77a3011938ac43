/* Arrays that back-end passes make from other arrays, a range of rows at a time. Each starts as a lazy array
 * (lazy.h). kl_evaluated then decides where its elements go: to the GPU, to memory, or nowhere, to be
 * computed again whenever they are read. So a command says once how to make any rows, and it streams past the
 * memory limits and shares its rows among ranks. */
#pragma once

#include "engine/core/row_reader.h"

/* What passes notice while they compute. */
typedef struct {
    uint64_t count; /* they add to this */
    uint64_t first; /* and lower this, from UINT64_MAX */
} kl_findings;

typedef struct kl_computed kl_computed;

/* Queues the passes that write these rows. `to` and `found` are in the device's memory. */
typedef void kl_compute_rows(kl_job *job, const kl_computed *own, kl_part rows, void *to, kl_findings *found);

/* Each kind of computed array embeds this as the first member of its struct. */
struct kl_computed {
    kl_lazy lazy;
    kl_compute_rows *compute;
    int64_t columns;
    kl_dtype dtype;
    kl_value *inputs; /* a list of all that it reads */
};

/* Where the row with this number, counted from the first that is being computed, goes. */
static inline void *kl_place_of_row(const kl_computed *own, void *to, int64_t row)
{
    return (char *)to + row * own->columns * kl_dtype_size(own->dtype);
}

/* How an input is read. */
typedef enum {
    KL_DENSE_INPUT,   /* all its rows, as dense blocks */
    KL_STORED_INPUT,  /* all its rows, as they are stored */
    KL_UNCACHED_INPUT /* whole, or in too few rows to earn it a copy on the GPU */
} kl_input_use;

/* Allocates a zeroed struct of `size` bytes that starts with a kl_computed, for rows of `columns`. */
void *kl_computed_new(kl_job *job, size_t size, kl_compute_rows *compute, kl_dtype dtype, int64_t columns);

/* Keeps an array alive for as long as the computed one needs it, and returns it. */
kl_value *kl_add_input(kl_job *job, kl_computed *own, kl_value *array, kl_input_use use);

/* Keeps a copy of host memory, for kl_whole_on_device. */
kl_value *kl_add_constants(kl_job *job, kl_computed *own, const void *data, int64_t bytes);

/* Returns the lazy array, and takes ownership of `own`, which may be NULL if the job has failed. */
kl_value *kl_computed_array(kl_job *job, kl_computed *own, int ndim, const int64_t *shape);

/* Reserves GPU memory for an array that a pass is about to read, or if it is computed, for its inputs. */
void kl_keep_inputs_resident(kl_job *job, kl_value *array, kl_row_form form);

/* Computes this rank's rows without keeping them, and returns all the ranks' findings. */
kl_findings kl_findings_of(kl_job *job, const kl_value *array);

/* Takes over a computed array, and returns one with the same elements and names, stored wherever there is
 * room. If `found` is not NULL, every row is computed now even so, and it receives all the ranks' findings.
 */
kl_value *kl_evaluated(kl_job *job, kl_value *array, kl_findings *found);

/* Queues the passes that write a new value for each entry of some sparse rows, to the device's memory. */
typedef void kl_compute_entries(kl_job *job, void *state, kl_entries rows, void *to);

/* Returns a matrix with a sparse one's stored positions and names, and with computed values. Every rank
 * computes them all. `work` is an entry's cost in multiply-adds. */
kl_value *kl_mapped_entries(kl_job *job, kl_value *matrix, kl_dtype dtype, double work,
                            kl_compute_entries *compute, void *state);
