/* A copy of what the workspace holds, in words, which can be read while a command runs. */
#pragma once

#include "engine/core/small_string.h"
#include "engine/core/workspace.h"

typedef struct {
    char *name;
    kl_small_string summary;
    int64_t bytes;
    bool on_gpu, is_in_file;
    char **fields; /* or columns */
    int field_count;
} inventory_entry;

typedef struct {
    inventory_entry *each;
    int count;
} inventory;

/* Returns an empty inventory if memory runs out. */
inventory take_inventory(const kl_workspace *workspace);

/* Returns the value named by the first `length` bytes of a text, or NULL. */
const inventory_entry *find_in_inventory(const inventory *values, const char *name, size_t length);

void inventory_free(inventory *freed);
