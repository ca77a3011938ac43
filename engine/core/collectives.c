#include "engine/core/collectives.h"

#include "engine/core/memory.h"

kl_status kl_share_failure(kl_job *job)
{
    kl_communicator *ranks = &job->context->ranks;
    if (ranks->size == 1 || ranks->has_failed) return job->status;
    int first = ranks->allreduce_min(kl_check(job) == KL_OK ? ranks->size : ranks->rank);
    if (first == ranks->size) return KL_OK;
    struct {
        kl_status status;
        char message[KL_MESSAGE_SIZE];
    } failure = {0};
    if (first == ranks->rank) {
        if (first > 0) kl_explain(job, "on rank %d: ", first);
        failure.status = job->status;
        memcpy(failure.message, job->message, sizeof failure.message);
    }
    ranks->allreduce_or(&failure, sizeof failure);
    ranks->has_failed = true;
    memcpy(job->message, failure.message, sizeof job->message);
    return job->status = failure.status;
}

kl_status kl_check_same_on_all_ranks(kl_job *job, uint64_t number, const char *what)
{
    const kl_communicator *ranks = &job->context->ranks;
    if (ranks->size == 1 || kl_share_failure(job) != KL_OK) return job->status;
    uint64_t bits[] = {number, ~number};
    ranks->allreduce_or(bits, sizeof bits);
    return bits[0] & bits[1]
               ? kl_fail(job, KL_INVALID,
                         "%s differs between the ranks. Give them all the same files and variables", what)
               : KL_OK;
}

static bool all_are_ready(kl_job *job)
{
    return kl_ranks(job) > 1 && kl_share_failure(job) == KL_OK;
}

kl_status kl_allreduce_sum(kl_job *job, void *words, int64_t count)
{
    if (all_are_ready(job)) job->context->ranks.allreduce_sum(words, count);
    return job->status;
}

kl_status kl_allreduce_or(kl_job *job, void *data, int64_t bytes)
{
    if (all_are_ready(job)) job->context->ranks.allreduce_or(data, bytes);
    return job->status;
}

void *kl_allgather(kl_job *job, const void *own, int64_t size)
{
    char *all = kl_allocate(job, kl_ranks(job), size);
    if (all) memcpy(all + kl_own_rank(job) * size, own, (size_t)size);
    if (kl_allreduce_or(job, all, kl_ranks(job) * size) == KL_OK) return all;
    kl_free(all);
    return NULL;
}

kl_value *kl_ring_shift(kl_job *job, kl_value *array)
{
    const kl_communicator *ranks = &job->context->ranks;
    if (kl_ranks(job) == 1) return kl_delivered(job, array);
    kl_value *taken = NULL;
    if (all_are_ready(job)) {
        int64_t shape[KL_MAX_DIMENSIONS];
        ranks->ring_shift(array->shape, sizeof shape, shape, sizeof shape);
        taken = kl_array(job, array->dtype, array->ndim, shape);
    }
    if (all_are_ready(job)) ranks->ring_shift(array->data, kl_bytes(array), taken->data, kl_bytes(taken));
    kl_release(array);
    return kl_delivered(job, taken);
}

kl_part kl_own_part(const kl_job *job, int64_t count)
{
    __int128_t all = count;
    return (kl_part){(int64_t)(all * kl_own_rank(job) / kl_ranks(job)),
                     (int64_t)(all * (kl_own_rank(job) + 1) / kl_ranks(job))};
}

kl_part kl_own_elements(const kl_job *job, const kl_value *array)
{
    int64_t row = kl_is_vector(array) ? 1 : KL_MAX(1, kl_columns(array));
    kl_part rows = kl_own_part(job, kl_elements(array) / row);
    return (kl_part){rows.first * row, rows.end * row};
}
