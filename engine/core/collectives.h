/* Collective operations over MPI ranks that run the same commands, each on its own part of the rows.
 *
 * Every rank makes the same calls here, in the same order. Each call first asks whether any rank has failed,
 * so a rank that fails may skip the rest: its next call, wherever that is, ends the others' job too. With one
 * rank nothing is communicated. In a job that does not share its rows, only kl_share_failure and
 * kl_check_same_on_all_ranks communicate. */
#pragma once

#include "engine/core/value.h"

/* If any rank has failed, fails every rank's job with the status and message of the lowest such rank. */
kl_status kl_share_failure(kl_job *job);

/* Fails the job unless every rank passes the same number. `what` names the number in the message. */
kl_status kl_check_same_on_all_ranks(kl_job *job, uint64_t number, const char *what);

/* In-place all-reduces: a sum of 64-bit integers, and a bitwise OR. */
kl_status kl_allreduce_sum(kl_job *job, void *words, int64_t count);
kl_status kl_allreduce_or(kl_job *job, void *data, int64_t bytes);

/* Returns every rank's `size` bytes, in rank order, or NULL if the job fails. Free them with kl_free. */
void *kl_allgather(kl_job *job, const void *own, int64_t size);

/* Sends an array to the next rank in the ring, and returns the previous rank's, which has the same type and
 * columns. Takes over the reference. Returns NULL if the job fails. */
kl_value *kl_ring_shift(kl_job *job, kl_value *array);

typedef struct {
    int64_t first, end;
} kl_part;

static inline int kl_ranks(const kl_job *job)
{
    return job->shares_rows ? job->context->ranks.size : 1;
}

static inline int kl_own_rank(const kl_job *job)
{
    return job->shares_rows ? job->context->ranks.rank : 0;
}

/* This rank's range of `count` items, and of an array's elements (in whole rows, unless it is a vector). */
kl_part kl_own_part(const kl_job *job, int64_t count);
kl_part kl_own_elements(const kl_job *job, const kl_value *array);

/* Whether this is the rank that prints and saves. */
static inline bool kl_is_root(const kl_context *context)
{
    return context->ranks.rank == 0;
}
