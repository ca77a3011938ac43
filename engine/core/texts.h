/* A list of strings: a text column's symbols, or row names. It does not change once it is shared. */
#pragma once

#include "engine/core/job.h"

typedef struct kl_texts {
    int references;
    int64_t count;
    int64_t *starts; /* [count + 1] */
    char *bytes;     /* each string ends in a NUL */
    int32_t *index;  /* a hash table of numbers + 1, or NULL */
    int64_t index_size;
    int64_t mark; /* for whoever walks over many lists, to know one again */
} kl_texts;

kl_texts *kl_texts_new(kl_job *job);

/* Both append a string, and return its number, or -1 on failure. */
int64_t kl_texts_add(kl_job *job, kl_texts *texts, const char *text, int64_t length);
int32_t kl_texts_intern(kl_job *job, kl_texts *texts, const char *text,
                        int64_t length); /* adds it only once */

/* Appends a string even if the list has it, and keeps the index that kl_texts_find uses. */
void kl_texts_add_indexed(kl_job *job, kl_texts *texts, const char *text);

/* Sorts interned strings by their bytes, and renumbers the `count` codes to match. Negative codes stay. */
kl_status kl_texts_sort(kl_job *job, kl_texts *texts, int32_t *codes, int64_t count);

static inline const char *kl_text(const kl_texts *texts, int64_t number)
{
    return texts->bytes + texts->starts[number];
}

/* Builds the hash index that makes kl_texts_find quick, as interning does. Afterwards, add strings only with
 * kl_texts_intern or kl_texts_add_indexed. */
bool kl_texts_index(kl_job *job, kl_texts *texts);

/* The number of the first string equal to `text`, or -1. */
int64_t kl_texts_find(const kl_texts *texts, const char *text);

/* Both accept NULL. */
kl_texts *kl_texts_retain(kl_texts *texts);
void kl_texts_release(kl_texts *texts);
