#include "engine/cluster/set_table.h"

enum { MAX_CENTROIDS = 1 << 28 };

kl_status kl_set_table_open(kl_set_table *table, kl_arena *arena, const int32_t *ks, int count)
{
    kl_job *job = arena->job;
    kl_set *list = kl_arena_alloc(arena, count, sizeof *list);
    *table =
        (kl_set_table){job, {NULL, list, count, 0}, .selection = kl_mirror_alloc(arena, count, sizeof *list)};
    for (int slot = 0; slot < count && job->status == KL_OK; slot++) {
        if (ks[slot] > MAX_CENTROIDS - table->all.centroids)
            return kl_fail(job, KL_NO_MEMORY,
                           "the fits would hold over 2^28 centroids in memory at once. Try fewer k");
        list[slot] = (kl_set){ks[slot], table->all.centroids, slot};
        table->all.centroids += ks[slot];
        table->largest_k = KL_MAX(table->largest_k, ks[slot]);
    }
    return job->status;
}

kl_sets kl_select_sets(kl_set_table *table, kl_sets among, kl_set_test *test, const void *state)
{
    kl_set *list = table->selection.host;
    int count = 0;
    bool is_uploaded = true;
    for (int s = 0; s < among.count; s++) {
        kl_set set = among.host_list[s];
        if (test && !test(state, set)) continue;
        is_uploaded &= list[count].k > 0 && list[count].slot == set.slot;
        list[count++] = set;
    }
    if (!is_uploaded) kl_upload(table->job, table->selection);
    return (kl_sets){table->selection.device, list, count, table->all.centroids};
}

kl_sets kl_select_all_sets(kl_set_table *table)
{
    return kl_select_sets(table, table->all, NULL, NULL);
}
