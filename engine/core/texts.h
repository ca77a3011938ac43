/* A list of strings: a text column's symbols, or row names. It does not change once it is shared. */
#pragma once

#include "engine/core/job.h"

/* A slot of a hash table with linear probing. With the hash at hand, a probe seldom reads a string that does
 * not match, and the table grows without reading any. */
typedef struct {
    uint32_t hash;
    int32_t number; /* the string's, plus 1; 0 in an empty slot */
} kl_text_slot;

typedef struct kl_texts {
    int references;
    int64_t count;
    int64_t *starts; /* [count + 1] */
    char *bytes;     /* each string ends in a NUL */
    int64_t starts_capacity, bytes_capacity;
    kl_text_slot *index; /* or NULL */
    int64_t index_size, index_used;
    int64_t credit; /* how many more strings kl_texts_gather will intern */
    int64_t mark;   /* for whoever walks over many lists, to know one again */
} kl_texts;

kl_texts *kl_texts_new(kl_job *job);

/* Both append a string, and return its number, or -1 on failure. */
int64_t kl_texts_add(kl_job *job, kl_texts *texts, const char *text, int64_t length);
int32_t kl_texts_intern(kl_job *job, kl_texts *texts, const char *text,
                        int64_t length); /* adds it only once */

/* Appends a string even if the list has it, and keeps the index that kl_texts_find uses. */
void kl_texts_add_indexed(kl_job *job, kl_texts *texts, const char *text);

/* Returns a number for a string, or -1 on failure. It is quicker than interning when most strings are new,
 * because it may add one again. Until kl_texts_sort has merged those, the list must not be searched. */
int32_t kl_texts_gather(kl_job *job, kl_texts *texts, const char *text, int64_t length);

typedef struct {
    const char *text;
    int64_t length;
} kl_text_view;

enum { KL_TEXT_BATCH = 64 };

/* Gathers up to KL_TEXT_BATCH strings, and overlaps their cache misses. An empty string gets the code -1. */
void kl_texts_gather_batch(kl_job *job, kl_texts *texts, const kl_text_view *batch, int64_t count,
                           int32_t *codes);

/* Sorts the strings by their bytes, keeps one of each, and renumbers the `count` codes to match. Negative
 * codes stay. The index is dropped. */
kl_status kl_texts_sort(kl_job *job, kl_texts *texts, int32_t *codes, int64_t count);

/* Replaces each of the `count` codes by numbers[code]. Negative codes stay. */
void kl_renumber(kl_job *job, int32_t *codes, int64_t count, const int32_t *numbers);

static inline const char *kl_text(const kl_texts *texts, int64_t number)
{
    return texts->bytes + texts->starts[number];
}

static inline int64_t kl_text_length(const kl_texts *texts, int64_t number)
{
    return texts->starts[number + 1] - texts->starts[number] - 1;
}

/* Builds the hash index that makes kl_texts_find quick, as interning does. Afterwards, add strings only with
 * kl_texts_intern or kl_texts_add_indexed. */
bool kl_texts_index(kl_job *job, kl_texts *texts);

/* The number of the first string equal to `text`, or -1. */
int64_t kl_texts_find(const kl_texts *texts, const char *text);

/* Both accept NULL. */
kl_texts *kl_texts_retain(kl_texts *texts);
void kl_texts_release(kl_texts *texts);
