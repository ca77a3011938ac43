#include "engine/core/group.h"

#include "engine/core/memory.h"

kl_status kl_agree(kl_job *job)
{
    kl_group *group = &job->context->group;
    if (group->size == 1 || group->has_failed) return job->status;
    int first = group->least(kl_check(job) == KL_OK ? group->size : group->rank);
    if (first == group->size) return KL_OK;
    struct {
        kl_status status;
        char message[KL_MESSAGE_SIZE];
    } failure = {0};
    if (first == group->rank) {
        if (first > 0) kl_explain(job, "on rank %d: ", first);
        failure.status = job->status;
        memcpy(failure.message, job->message, sizeof failure.message);
    }
    group->pool(&failure, sizeof failure);
    group->has_failed = true;
    memcpy(job->message, failure.message, sizeof job->message);
    return job->status = failure.status;
}

kl_status kl_check_alike(kl_job *job, uint64_t number, const char *what)
{
    const kl_group *group = &job->context->group;
    if (group->size == 1 || kl_agree(job) != KL_OK) return job->status;
    uint64_t bits[] = {number, ~number};
    group->pool(bits, sizeof bits);
    return bits[0] & bits[1]
               ? kl_fail(job, KL_INVALID,
                         "%s differs between the ranks. Give them all the same files and variables", what)
               : KL_OK;
}

static bool all_are_ready(kl_job *job)
{
    return kl_ranks(job) > 1 && kl_agree(job) == KL_OK;
}

kl_status kl_sum_ranks(kl_job *job, void *words, int64_t count)
{
    if (all_are_ready(job)) job->context->group.sum(words, count);
    return job->status;
}

kl_status kl_pool_ranks(kl_job *job, void *data, int64_t bytes)
{
    if (all_are_ready(job)) job->context->group.pool(data, bytes);
    return job->status;
}

void *kl_from_each_rank(kl_job *job, const void *own, int64_t size)
{
    char *all = kl_allocate(job, kl_ranks(job), size);
    if (all) memcpy(all + kl_own_rank(job) * size, own, (size_t)size);
    if (kl_pool_ranks(job, all, kl_ranks(job) * size) == KL_OK) return all;
    kl_free(all);
    return NULL;
}

kl_value *kl_pass_on(kl_job *job, kl_value *array)
{
    const kl_group *group = &job->context->group;
    if (kl_ranks(job) == 1) return kl_delivered(job, array);
    kl_value *taken = NULL;
    if (all_are_ready(job)) {
        int64_t shape[KL_MOST_DIMENSIONS];
        group->pass_on(array->shape, sizeof shape, shape, sizeof shape);
        taken = kl_array(job, array->dtype, array->rank, shape);
    }
    if (all_are_ready(job)) group->pass_on(array->data, kl_bytes(array), taken->data, kl_bytes(taken));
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
