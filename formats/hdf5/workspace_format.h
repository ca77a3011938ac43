/* What saving and restoring a workspace share. kloupe-workspace(7) describes the format. Changing it, or the
 * fields of any result, needs a new version and a way to open the old. */
#pragma once

#include "engine/core/small_string.h"
#include "engine/core/sparse.h"

enum { KL_WORKSPACE_VERSION = 2 };

/* The names of the kinds of value, and of the lists of text and the other values that one may have. */
extern const char *const kl_workspace_kinds[KL_LIST + 1], *const kl_text_roles[3], *const kl_value_roles[2];

/* Each returns the member of `value` that has one of those roles, or NULL if its kind has none. */
kl_texts **kl_texts_in(const kl_value *value, int role);
kl_value **kl_value_in(const kl_value *value, int role);

/* The lists of text and the steps met so far, and a running checksum. Values often share those, and each is
 * saved once. */
typedef struct {
    kl_texts **each;
    int64_t count;
    kl_texts *step_serials; /* while saving: each step's, at its number */
    kl_value *steps;        /* while restoring: a list */
    uint32_t crc;           /* of all that has been written or read */
} kl_archive;

void kl_add_to_crc(kl_archive *shared, const void *data, int64_t bytes);
void kl_add_entries_to_crc(kl_archive *shared, kl_sparse entries);
void kl_add_origin_to_crc(kl_archive *shared, const kl_value *origin);

/* Checksums everything about a value but its fields' values, its lists of text, and its entries if the file
 * has it sparse. */
void kl_add_value_to_crc(kl_job *job, kl_archive *shared, const kl_value *value, bool is_sparse);

kl_small_string kl_numbered_name(const char *stem, int64_t number);
