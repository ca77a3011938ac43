/* Ranks that run the same commands, each on its own part of the rows.
 *
 * Every rank makes the same calls here, in the same order. Each call first asks whether any rank has failed,
 * so a rank that fails may skip the rest: its next call, wherever that is, ends the others' job too. With one
 * rank, or in a job that does not share its rows, only the first two do anything. */
#pragma once

#include "engine/core/value.h"

/* Gives every rank the failure of the first that has one. */
kl_status kl_share_failure(kl_job *job);

/* Fails unless every rank has the same number, with `what` differs. */
kl_status kl_check_same_on_all_ranks(kl_job *job, uint64_t number, const char *what);

/* Adds up integers, or sets each bit that any rank has set. */
kl_status kl_allreduce_sum(kl_job *job, void *words, int64_t count);
kl_status kl_allreduce_or(kl_job *job, void *data, int64_t bytes);

/* Every rank's `size` bytes, in their order, for kl_free. */
void *kl_allgather(kl_job *job, const void *own, int64_t size);

/* Sends an array to the next rank round the ring, and gives the one before's, which has the same type and
 * columns. Takes over the reference. NULL if the job fails. */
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

/* This rank's share of so many things; and of an array's elements, in whole rows unless it is a vector. */
kl_part kl_own_part(const kl_job *job, int64_t count);
kl_part kl_own_elements(const kl_job *job, const kl_value *array);

/* Whether this is the rank that prints and saves. */
static inline bool kl_is_root(const kl_context *context)
{
    return context->ranks.rank == 0;
}
