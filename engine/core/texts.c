#include "engine/core/texts.h"

#include <stdlib.h>

#include "engine/core/memory.h"

kl_texts *kl_texts_new(kl_job *job)
{
    kl_texts *texts = kl_allocate(job, 1, sizeof *texts);
    if (!texts) return NULL;
    texts->references = 1;
    if (kl_grow(job, &texts->starts, 1, sizeof *texts->starts)) return texts;
    kl_texts_release(texts);
    return NULL;
}

int64_t kl_texts_add(kl_job *job, kl_texts *texts, const char *text, int64_t length)
{
    if (job->status != KL_OK) return -1;
    int64_t start = texts->starts[texts->count];
    if (!kl_grow(job, &texts->starts, texts->count + 2, sizeof *texts->starts) ||
        !kl_grow(job, &texts->bytes, start + length + 1, 1))
        return -1;
    memcpy(texts->bytes + start, text, (size_t)length);
    texts->bytes[start + length] = '\0';
    texts->starts[texts->count + 1] = start + length + 1;
    return texts->count++;
}

static int64_t length_of(const kl_texts *texts, int64_t number)
{
    return texts->starts[number + 1] - texts->starts[number] - 1;
}

/* The entry of the index that holds the string, or the empty one where it belongs. */
static int32_t *entry_for(const kl_texts *texts, const char *text, int64_t length)
{
    uint64_t hash = (uint64_t)length;
    for (int64_t at = 0; at < length; at += 8) {
        uint64_t word = 0;
        memcpy(&word, text + at, (size_t)KL_MIN(8, length - at));
        hash = kl_mix(hash ^ word);
    }
    for (;; hash++) {
        int32_t *entry = &texts->index[hash & (uint64_t)(texts->index_size - 1)];
        if (!*entry || (length_of(texts, *entry - 1) == length &&
                        memcmp(kl_text(texts, *entry - 1), text, (size_t)length) == 0))
            return entry;
    }
}

bool kl_texts_index(kl_job *job, kl_texts *texts)
{
    if (2 * texts->count < texts->index_size) return true;
    int64_t size = 64;
    while (size <= 2 * texts->count) size *= 2;
    if (size > INT32_MAX)
        kl_fail(job, KL_INVALID, "a text column can hold 500 million different values at most");
    int32_t *index = kl_allocate(job, size, sizeof *index);
    if (!index) return false;
    kl_free(texts->index);
    texts->index = index;
    texts->index_size = size;
    for (int32_t number = (int32_t)texts->count; number-- > 0;)
        *entry_for(texts, kl_text(texts, number), length_of(texts, number)) = number + 1;
    return true;
}

int32_t kl_texts_intern(kl_job *job, kl_texts *texts, const char *text, int64_t length)
{
    if (job->status != KL_OK || !kl_texts_index(job, texts)) return -1;
    int32_t *entry = entry_for(texts, text, length);
    if (!*entry) *entry = (int32_t)kl_texts_add(job, texts, text, length) + 1;
    return *entry - 1;
}

void kl_texts_add_indexed(kl_job *job, kl_texts *texts, const char *text)
{
    const int64_t length = (int64_t)strlen(text);
    if (job->status != KL_OK) return;
    const int64_t count = texts->count;
    if (kl_texts_intern(job, texts, text, length) < count) kl_texts_add(job, texts, text, length);
}

typedef struct {
    const char *text;
    int32_t number;
} numbered_text;

static int by_bytes(const void *a, const void *b)
{
    return strcmp(((const numbered_text *)a)->text, ((const numbered_text *)b)->text);
}

kl_status kl_texts_sort(kl_job *job, kl_texts *texts, int32_t *codes, int64_t count)
{
    if (job->status != KL_OK) return job->status;
    kl_arena arena = {.job = job};
    numbered_text *order = kl_arena_alloc(&arena, texts->count, sizeof *order);
    int32_t *ranks = kl_arena_alloc(&arena, texts->count, sizeof *ranks);
    kl_texts *sorted = kl_texts_new(job);
    if (sorted) {
        for (int32_t i = 0; i < texts->count; i++) order[i] = (numbered_text){kl_text(texts, i), i};
        qsort(order, (size_t)texts->count, sizeof *order, by_bytes);
        for (int32_t i = 0; i < texts->count; i++)
            ranks[order[i].number] =
                (int32_t)kl_texts_add(job, sorted, order[i].text, length_of(texts, order[i].number));
        for (int64_t i = 0; i < count; i++)
            if (codes[i] >= 0) codes[i] = ranks[codes[i]];
        kl_texts unsorted = *texts;
        *texts = *sorted;
        *sorted = unsorted;
        texts->references = unsorted.references;
        sorted->references = 1;
    }
    kl_texts_release(sorted);
    kl_arena_free(&arena);
    return job->status;
}

int64_t kl_texts_find(const kl_texts *texts, const char *text)
{
    if (texts->index) return *entry_for(texts, text, (int64_t)strlen(text)) - 1;
    for (int64_t number = 0; number < texts->count; number++)
        if (strcmp(kl_text(texts, number), text) == 0) return number;
    return -1;
}

kl_texts *kl_texts_retain(kl_texts *texts)
{
    if (texts) texts->references++;
    return texts;
}

void kl_texts_release(kl_texts *texts)
{
    if (!texts || --texts->references > 0) return;
    kl_free(texts->starts);
    kl_free(texts->bytes);
    kl_free(texts->index);
    kl_free(texts);
}
