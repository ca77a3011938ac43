/* Lazy arrays. Their `data` is NULL, and a kl_lazy produces their elements on demand: from a file, from
 * another array, or from the GPU. Under several ranks, each holds its own part in memory if that fits.
 *
 * The functions here that read take any array, lazy or not. */
#pragma once

#include "engine/core/collectives.h"
#include "engine/core/memory.h"

/* Each kind of lazy array embeds this as the first member of a struct from kl_allocate. */
struct kl_lazy {
    /* Produces a multiple of `unit` elements. It may use the job's device, but no collective. */
    kl_status (*read)(kl_job *job, kl_lazy *own, int64_t first, int64_t count, void *to);
    void (*close)(kl_lazy *own); /* releases what the struct refers to, not the struct */
    int64_t unit;
    int64_t granule; /* so many elements cost about as much to read as one */

    /* Copies the listed rows to a matrix at once, or returns false if it cannot. May be NULL. */
    bool (*gather)(kl_job *job, kl_lazy *own, const int64_t *rows, kl_value *into);

    /* Like `read`, into the memory of the job's device. May be NULL. */
    void (*compute)(kl_job *job, kl_lazy *own, int64_t first, int64_t count, void *to);

    kl_value
        *reserved;  /* untouched host memory for the elements, if they would be lost with the device copy */
    bool is_on_gpu; /* the device copy is whole, so GPU passes never call `read` */
    kl_value *held; /* this rank's part, from element `held_first` on; or NULL */
    int64_t held_first;
    kl_buffer page; /* for reading an element at a time */
};

static inline bool kl_is_only_on_gpu(const kl_value *array)
{
    return array->lazy && array->lazy->is_on_gpu;
}

/* Whether a pass on a GPU has its rows computed there, and not uploaded. */
static inline bool kl_is_computed_on_device(const kl_value *array)
{
    return array->lazy && array->lazy->compute && !array->lazy->held;
}

/* Whether a pass must read the array anew, for want of memory to keep it in. */
static inline bool kl_is_streamed(const kl_value *array)
{
    return array->lazy && !array->lazy->held && !array->lazy->is_on_gpu;
}

/* Whether an array of so many bytes should be lazy. */
bool kl_wants_lazy(const kl_job *job, double bytes);

/* Takes ownership of `lazy`, which may be NULL if the job has failed. */
kl_value *kl_lazy_array(kl_job *job, kl_lazy *lazy, kl_dtype dtype, int ndim, const int64_t *shape);

void kl_lazy_free(kl_lazy *lazy);

/* Under several ranks, keeps this rank's part of a lazy array in memory, if it fits. Returns the array. */
kl_value *kl_hold_own_part(kl_job *job, kl_value *array);

/* Returns the elements in place, or else read into `buffer`. Returns NULL if the job fails. */
const void *kl_elements_at(kl_job *job, const kl_value *array, int64_t first, int64_t count,
                           kl_buffer *buffer);

/* Returns one element, reading ahead into the array's own page. For a caller that goes an element at a time.
 */
const void *kl_element_at(kl_job *job, const kl_value *array, int64_t index);

/* Iterates over part of an array on the host:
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

/* Copies to their places in `to` those of the listed rows, in rising order, that start in a part of the
 * elements. */
kl_status kl_read_listed_rows(kl_job *job, const kl_value *array, kl_part part, int64_t columns,
                              const int64_t *rows, int64_t count, void *to);

/* kl_fetch_elements, kl_fetch_rows and kl_in_memory are collectives: each rank reads its own part, and all
 * receive the whole. */
kl_status kl_fetch_elements(kl_job *job, const kl_value *array, int64_t first, int64_t count, void *to);

/* Returns a matrix of the listed rows, which must be in rising order. */
kl_value *kl_fetch_rows(kl_job *job, const kl_value *array, int64_t columns, const int64_t *rows,
                        int64_t count);

/* Reads a lazy array into memory of its own, so that it is lazy no more. Any device copy stays. */
kl_status kl_materialise(kl_job *job, kl_value *array);

/* Returns a new reference to the array, or a copy in memory if it is lazy. Takes NULL. */
kl_value *kl_in_memory(kl_job *job, kl_value *array);

/* Makes `count` elements from as many of another array's, which start at its element `first`. */
typedef void kl_mapping(kl_job *job, const kl_value *base, const kl_value *facts, const void *from,
                        int64_t first, int64_t count, void *to);

/* Returns an array of `base`'s shape and names, each `unit` of whose elements is mapped from the matching
 * ones of `base`. It is lazy if `base` is, or if it would not fit. `facts`, which `map` receives, may be
 * NULL. */
kl_value *kl_mapped(kl_job *job, kl_value *base, kl_dtype dtype, int64_t unit, kl_mapping *map,
                    kl_value *facts);

/* Like kl_mapped, but always lazy. */
kl_value *kl_mapped_lazily(kl_job *job, kl_value *base, kl_dtype dtype, int64_t unit, kl_mapping *map,
                           kl_value *facts);
