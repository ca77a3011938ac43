/* Arrays that are not in memory. Their `data` is NULL, and a supply gives their elements when they are
 * wanted: from a file, or by working them out from another array. Under several ranks, each holds its own
 * part if that fits.
 *
 * The functions here that read take any array. */
#pragma once

#include "engine/core/collectives.h"
#include "engine/core/memory.h"

/* The start of a struct from kl_allocate. */
struct kl_lazy {
    /* Is asked for multiples of `unit` elements. It may use the job's device, but not the other ranks. */
    kl_status (*read)(kl_job *job, kl_lazy *own, int64_t first, int64_t count, void *to);
    void (*close)(kl_lazy *own); /* but does not free it */
    int64_t unit;
    int64_t granule; /* so many elements cost about as much to read as one */

    /* Copies the listed rows to a matrix at once, or returns false if it cannot. May be NULL. */
    bool (*gather)(kl_job *job, kl_lazy *own, const int64_t *rows, kl_value *into);

    bool is_on_gpu; /* whole, so that no pass reads it from here */
    kl_value *held;
    int64_t held_first;
    kl_buffer page; /* for reading an element at a time */
};

static inline bool kl_is_only_on_gpu(const kl_value *array)
{
    return array->lazy && array->lazy->is_on_gpu;
}

/* Whether a pass must read the array anew, for want of memory to keep it in. */
static inline bool kl_is_streamed(const kl_value *array)
{
    return array->lazy && !array->lazy->held && !array->lazy->is_on_gpu;
}

/* Whether an array of so many bytes should be supplied. */
bool kl_wants_lazy(const kl_job *job, double bytes);

/* Takes over the supply, which may be NULL if the job has failed. */
kl_value *kl_lazy_array(kl_job *job, kl_lazy *lazy, kl_dtype dtype, int ndim, const int64_t *shape);

void kl_lazy_free(kl_lazy *lazy);

/* Under several ranks, reads this one's part of a supplied array to keep, if it fits. Gives the array back.
 */
kl_value *kl_hold_own_part(kl_job *job, kl_value *array);

/* Elements where they lie, or else read into `buffer`. NULL if the job fails. */
const void *kl_elements_at(kl_job *job, const kl_value *array, int64_t first, int64_t count,
                           kl_buffer *buffer);

/* The same, into the supply's own buffer, with more after it. For a caller that goes an element at a time. */
const void *kl_element_at(kl_job *job, const kl_value *array, int64_t index);

/* For a walk over an array's part on the host:
 *
 *     for (kl_walk at = kl_walk_over(job, array, part); kl_walk_on(&at);) use(at.data, at.first, at.count);
 *
 * Each step is whole rows, unless it is a vector. To leave early, set `end` to 0. */
typedef struct {
    kl_job *job;
    const kl_value *array;
    const void *data;
    int64_t first, count, end, step;
    kl_buffer buffer;
} kl_walk;

kl_walk kl_walk_over(kl_job *job, const kl_value *array, kl_part elements);
bool kl_walk_on(kl_walk *at);

static inline kl_part kl_all_elements(const kl_value *array)
{
    return (kl_part){0, kl_elements(array)};
}

/* These three are for all the ranks together. Each reads what is its own, and all get the whole. */
kl_status kl_fetch_elements(kl_job *job, const kl_value *array, int64_t first, int64_t count, void *to);

/* A matrix of the rows listed, which rise. */
kl_value *kl_fetch_rows(kl_job *job, const kl_value *array, int64_t columns, const int64_t *rows,
                        int64_t count);

/* Reads a lazy array into memory of its own, so that it is lazy no more. Any device copy stays. */
kl_status kl_materialise(kl_job *job, kl_value *array);

/* A new reference to the array, or to a copy if it is supplied. Takes NULL. */
kl_value *kl_in_memory(kl_job *job, kl_value *array);

/* Makes `count` elements from as many of another array's, which start at its element `first`. */
typedef void kl_mapping(kl_job *job, const kl_value *base, const kl_value *facts, const void *from,
                        int64_t first, int64_t count, void *to);

/* An array of `base`'s shape and names, each `unit` of whose elements follows from the same of `base`'s. It
 * is supplied if `base` is, or if it would not fit. `facts` may be NULL. */
kl_value *kl_mapped(kl_job *job, kl_value *base, kl_dtype dtype, int64_t unit, kl_mapping *map,
                    kl_value *facts);

/* The same, always supplied. */
kl_value *kl_mapped_lazily(kl_job *job, kl_value *base, kl_dtype dtype, int64_t unit, kl_mapping *map,
                           kl_value *facts);
