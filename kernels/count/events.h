/* The keys by which a log's events are sorted, and the GPU's pass that sorts them. */
#pragma once

#include "kernels/dtype.h"

/* A log's ids or its times, none of them missing. */
typedef struct {
    const void *data;
    kl_dtype dtype;
    uint64_t low; /* the least key */
    int bits;     /* of the greatest key less `low`. With 0, `data` is not read. */
} kl_event_column;

/* Returns a number that sorts as the column's element does, and is 0 for the least. */
KL_INLINE uint64_t kl_event_offset(kl_event_column column, int64_t row)
{
    if (column.bits == 0) return 0;
    if (kl_is_float(column.dtype))
        return kl_real_key(kl_read_real(column.data, column.dtype, row) + 0.0) - column.low;
    return kl_integer_key((uint64_t)kl_read_integer(column.data, column.dtype, row), column.dtype) -
           column.low;
}

/* One stable sort, by a 64-bit key with the id above the time. Either may have no bits. */
typedef struct {
    kl_event_column id, time;
} kl_event_sort;

KL_INLINE uint64_t kl_event_key(kl_event_sort sort, int64_t row)
{
    return (sort.id.bits ? kl_event_offset(sort.id, row) << sort.time.bits : 0) |
           kl_event_offset(sort.time, row);
}

KL_INLINE bool kl_ids_differ(kl_event_sort sort, uint64_t key, uint64_t other)
{
    return sort.id.bits && (key ^ other) >> sort.time.bits;
}

/* Sorts at most 2^30 events, and finds where each id's begin. */
typedef struct {
    kl_event_sort sorts[2]; /* in turn; the last has the ids */
    int sort_count;
    int64_t count;
    const void *states; /* [count] */
    kl_dtype dtype;     /* the states' */
    void *sorted;       /* [count]: receives the states */
    int64_t *starts;    /* [count]: receives the place of each id's first event */
    int64_t *found;     /* receives how many ids there are */
} kl_sort_events_pass;
