/* Rows divided into groups by their labels. The labels are read as they are, on the job's device, where each
 * pass finds a row's group for itself. So the host does nothing for each row. */
#pragma once

#include "engine/core/row_reader.h"

typedef struct {
    kl_value *labels;
    kl_value *values; /* each group's label, rising. If NULL, a label is its group's number. */
    kl_value *sizes;  /* int64, or NULL */
    int32_t count;
} kl_groups;

/* Finds the groups of a value that kl_as_labels takes. A row whose label is missing is in none. Close the
 * groups whatever this returns. */
kl_status kl_groups_open(kl_job *job, kl_value *value, int64_t rows, kl_groups *groups);

void kl_groups_close(kl_groups *groups);

/* Counts each of 0..values-1, or if `values` is 0, those that occur. It is hidden from the job's observer. */
kl_value *kl_count_quietly(kl_job *job, kl_value *array, int64_t values);

/* Reads the labels of any range of rows, beside another reader of those rows. */
typedef struct {
    kl_row_reader labels;
    kl_block_groups on_device;
} kl_group_reader;

kl_group_reader kl_group_reader_open(kl_arena *arena, const kl_groups *groups);

/* How many of these rows both readers can yield at once, with room for a pass to list them. */
int64_t kl_grouped_rows_in_block(const kl_group_reader *groups, const kl_row_reader *reader, kl_part rows,
                                 double work);

kl_block_groups kl_read_groups(const kl_group_reader *reader, int64_t first, int64_t count);
