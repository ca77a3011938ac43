/* The labels of this rank's rows, in every set. They are kept on the device if there is room. If not, the
 * store holds one block's, and computes them again for each pass. */
#pragma once

#include "engine/cluster/row_margins.h"
#include "engine/cluster/set_table.h"

/* Labels that the user brought. */
typedef struct {
    kl_value *codes; /* int32, borrowed; NULL if rows are assigned to centroids */
    int32_t ignored; /* a code whose rows get no label */
    bool may_be_missing;
} kl_given_labels;

typedef struct {
    kl_job *job;
    const kl_points *points;
    kl_source source; /* the points, in blocks that are short enough for the store */

    /* Labels come from the given codes if there are any, and else from the nearest of the centroids. */
    kl_given_labels given;
    const double *centroids; /* on the device */

    int slots;
    bool wide, is_kept;
    kl_mirror memory; /* [slot][own row] if is_kept, else [slot][row of a block] */
    void *previous; /* on the device, [slot][row of a block]: the labels that the last assignment replaced */
    kl_value *on_host; /* [slot][own row], int32 if wide, else uint8. Valid only after kl_gather_labels. */

    kl_rounded_rows rounded; /* of all this rank's rows */
    int64_t rounded_count;   /* so many of them are filled in */
    bool is_rounded_for_margins;
    kl_margin_store row_margins; /* for a GPU */
    double *last_centroids;      /* see kl_assign_pass */
    kl_arena *margin_arena;      /* if set, each block gets margins from it */
    struct kl_block_margins *margins;
} kl_label_store;

/* No row has a label yet. Close the store whatever this returns. */
kl_status kl_label_store_open(kl_label_store *store, kl_arena *arena, const kl_points *points,
                              const kl_set_table *sets, kl_given_labels given, const double *centroids);

void kl_label_store_close(kl_label_store *store);

/* Prepares for `count` assignments to the table's sets. A GPU with room keeps a float16 copy of the rows, if
 * they are enough to repay it, and in a long series each row's margins. The CPU keeps the last centroids, to
 * see which have moved, and for a single large k, margins. */
void kl_expect_assignments(kl_label_store *store, kl_arena *arena, const kl_set_table *sets, int64_t count);

/* Comes before each of those assignments, and kl_mark_assigned after it. */
void kl_begin_assignment(kl_label_store *store, kl_sets sets);

/* Says that every row's label in `sets` is its nearest centroid, or for one set that this is no longer so. */
void kl_mark_assigned(kl_label_store *store, kl_sets sets);
void kl_mark_relabelled(kl_label_store *store, kl_set set);

/* Takes every row's labels away. */
void kl_clear_labels(kl_label_store *store);

/* Labels a block's rows in `sets`. Returns how many rows it skipped for a missing value or a missing code. */
int64_t kl_compute_labels(kl_label_store *store, kl_sets sets, kl_block block);

/* Where kl_compute_labels leaves a block's labels on the device. */
kl_labels kl_stored_labels(const kl_label_store *store, kl_block block);

/* The labels that kl_compute_labels last replaced. They have no data unless the store keeps its labels. */
kl_labels kl_previous_labels(const kl_label_store *store);

/* A block's current labels in `sets`: the stored ones if they are kept, and else computed again. */
kl_labels kl_labels_of_block(kl_label_store *store, kl_sets sets, kl_block block);

/* One set's stored labels for a block, with their mirror on the host. */
kl_mirror kl_label_mirror(const kl_label_store *store, int32_t slot, kl_block block);

/* One set's stored labels for a block, as slot 0. */
static inline kl_labels kl_labels_of_set(const kl_label_store *store, int32_t slot, kl_block block)
{
    return (kl_labels){kl_label_mirror(store, slot, block).device, 0, store->wide};
}

/* Changes one kept label. Does nothing if the row is another rank's, or if labels are not kept. */
void kl_relabel_row(kl_label_store *store, int32_t slot, int64_t row, int32_t label);

/* The cost of assigning rows to `sets`. */
kl_cost kl_assign_cost(const kl_label_store *store, kl_sets sets);

/* The cost of a pass that does `work` for each row, and calls kl_labels_of_block. */
kl_cost kl_cost_with_labels(const kl_label_store *store, kl_sets sets, double work);

/* Faults in the pages that kl_gather_labels will download to. Call it while a GPU is busy. */
void kl_prefault_host_labels(kl_label_store *store);

/* Makes `on_host` valid for `sets`. */
kl_status kl_gather_labels(kl_label_store *store, kl_sets sets);

static inline kl_labels kl_host_labels(const kl_label_store *store)
{
    return (kl_labels){store->on_host->data, store->on_host->shape[1], store->wide};
}

/* Gathers the labels of every rank's rows, as a new reference to [slot][row]. */
kl_value *kl_allgather_labels(kl_label_store *store, kl_sets sets);

/* Whether a result has room to hold so many bytes for each row. If not, it recomputes them (recomputed.h). */
bool kl_can_hold_rows(const kl_label_store *store, int64_t bytes_a_row);
