/* Words of one length over a few letters, such as k-mers, kept as numbers and spelled only when they are
 * read. Each is a uint64 whose digits, the first most significant, index the letters. Only a result's field
 * may be packed: cells (grid.h) and kl_read_field give it as text. */
#pragma once

#include "engine/core/small_string.h"
#include "engine/core/value.h"

/* Marks a new uint64 vector as packed. The letters are single bytes, in rising order. */
void kl_mark_packed(kl_job *job, kl_value *keys, const char *letters, int length);

static inline bool kl_is_packed_text(const kl_value *value)
{
    return value->kind == KL_ARRAY && value->field_count == 2 && kl_get(value, "letters");
}

kl_small_string kl_packed_word(const kl_value *packed, int64_t index);

/* Returns the words as an ordinary vector of text, which lasts as long as the packed one; or NULL if the job
 * fails. */
kl_value *kl_unpacked(kl_job *job, kl_value *packed);
