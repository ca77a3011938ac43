#include "engine/core/texts.h"

#include "engine/core/memory.h"

enum { SHORT_LIST = 1 << 14 }; /* as many strings as stay in a core's cache, with their index */

kl_texts *kl_texts_new(kl_job *job)
{
    kl_texts *texts = kl_allocate(job, 1, sizeof *texts);
    if (!texts) return NULL;
    texts->references = 1;
    if (kl_grow(job, &texts->starts, 1, sizeof *texts->starts)) return texts;
    kl_texts_release(texts);
    return NULL;
}

static bool reserve(kl_job *job, void *memory_pointer, int64_t *capacity, int64_t count, int64_t size)
{
    if (count <= *capacity) return true;
    count = KL_MAX(count, 2 * *capacity);
    if (!kl_grow(job, memory_pointer, count, size)) return false;
    *capacity = count;
    return true;
}

int64_t kl_texts_add(kl_job *job, kl_texts *texts, const char *text, int64_t length)
{
    if (job->status != KL_OK) return -1;
    int64_t start = texts->starts[texts->count];
    if (!reserve(job, &texts->starts, &texts->starts_capacity, texts->count + 2, sizeof *texts->starts) ||
        !reserve(job, &texts->bytes, &texts->bytes_capacity, start + length + 1, 1))
        return -1;
    memcpy(texts->bytes + start, text, (size_t)length);
    texts->bytes[start + length] = '\0';
    texts->starts[texts->count + 1] = start + length + 1;
    return texts->count++;
}

static uint32_t hash_of(const char *text, int64_t length)
{
    uint64_t hash = (uint64_t)length, word;
    for (; length >= 8; text += 8, length -= 8) {
        memcpy(&word, text, 8);
        hash = kl_mix(hash ^ word);
    }
    for (word = 0; length > 0;) word = word << 8 | (uint8_t)text[--length];
    return (uint32_t)kl_mix(hash ^ word << 8);
}

/* The slot of the index that holds the string, or the empty one where it belongs. */
static kl_text_slot *slot_for(const kl_texts *texts, const char *text, int64_t length, uint32_t hash)
{
    for (int64_t at = hash;; at++) {
        kl_text_slot *slot = &texts->index[at & (texts->index_size - 1)];
        if (!slot->number || (slot->hash == hash && kl_text_length(texts, slot->number - 1) == length &&
                              memcmp(kl_text(texts, slot->number - 1), text, (size_t)length) == 0))
            return slot;
    }
}

/* Grows the index until `count` strings fill less than half of it. */
static bool grow_index(kl_job *job, kl_texts *texts, int64_t count)
{
    int64_t size = 16;
    while (size <= 2 * count) size *= 2;
    if (size > INT32_MAX)
        kl_fail(job, KL_INVALID, "a text column can hold 500 million different values at most");
    kl_text_slot *index = kl_allocate(job, size, sizeof *index);
    if (!index) return false;
    for (int64_t i = 0; i < texts->index_size; i++) {
        if (!texts->index[i].number) continue;
        int64_t at = texts->index[i].hash & (size - 1);
        while (index[at].number) at = (at + 1) & (size - 1);
        index[at] = texts->index[i];
    }
    kl_free(texts->index);
    texts->index = index;
    texts->index_size = size;
    return true;
}

bool kl_texts_index(kl_job *job, kl_texts *texts)
{
    if (texts->index) return true;
    if (!grow_index(job, texts, texts->count)) return false;
    for (int32_t number = (int32_t)texts->count; number-- > 0;) {
        const int64_t length = kl_text_length(texts, number);
        const uint32_t hash = hash_of(kl_text(texts, number), length);
        *slot_for(texts, kl_text(texts, number), length, hash) = (kl_text_slot){hash, number + 1};
    }
    texts->index_used = texts->count;
    return true;
}

int32_t kl_texts_intern(kl_job *job, kl_texts *texts, const char *text, int64_t length)
{
    if (job->status != KL_OK || !kl_texts_index(job, texts) ||
        (2 * texts->index_used >= texts->index_size && !grow_index(job, texts, texts->index_used)))
        return -1;
    const uint32_t hash = hash_of(text, length);
    kl_text_slot *slot = slot_for(texts, text, length, hash);
    if (!slot->number) {
        *slot = (kl_text_slot){hash, (int32_t)kl_texts_add(job, texts, text, length) + 1};
        texts->index_used++;
    }
    return slot->number - 1;
}

/* Interning saves memory and sorting where strings repeat, and only costs cache misses where they do not. So
 * a long list interns just a sample, of one burst in SAMPLING, and each repeat that it finds earns the
 * interning of SAMPLING more strings. Repeats thus fill the index, and the list stays within a small multiple
 * of its distinct strings. Bursts find runs of one string, and are picked at random so that no period eludes
 * them. */
int32_t kl_texts_gather(kl_job *job, kl_texts *texts, const char *text, int64_t length)
{
    enum { NEAR_LIMIT = 1 << 30, SAMPLING = 16, BURST = 32, MAX_CREDIT = 1 << 12 };
    if (job->status != KL_OK) return -1;
    const int64_t count = texts->count;
    if (texts->credit > 0) texts->credit--;
    else if (count >= SHORT_LIST && count < NEAR_LIMIT && kl_mix((uint64_t)count / BURST) % SAMPLING != 0)
        return (int32_t)kl_texts_add(job, texts, text, length);
    const int32_t number = kl_texts_intern(job, texts, text, length);
    if (number < count) texts->credit = KL_MIN(texts->credit + SAMPLING, MAX_CREDIT);
    return number;
}

/* Finding a string reads its slot, its start and its bytes, each at an address that the one before gives. */
KL_INLINE void prefetch_batch(const kl_texts *texts, const kl_text_view *batch, int64_t count)
{
    const kl_text_slot *slots[KL_TEXT_BATCH];
    for (int64_t i = 0; i < count; i++) {
        slots[i] = &texts->index[hash_of(batch[i].text, batch[i].length) & (texts->index_size - 1)];
        __builtin_prefetch(slots[i]);
    }
    for (int64_t i = 0; i < count; i++) __builtin_prefetch(&texts->starts[KL_MAX(slots[i]->number - 1, 0)]);
    for (int64_t i = 0; i < count; i++) __builtin_prefetch(kl_text(texts, KL_MAX(slots[i]->number - 1, 0)));
}

void kl_texts_gather_batch(kl_job *job, kl_texts *texts, const kl_text_view *batch, int64_t count,
                           int32_t *codes)
{
    if (texts->index_size > 2 * SHORT_LIST && texts->credit >= count) prefetch_batch(texts, batch, count);
    for (int64_t i = 0; i < count; i++)
        codes[i] = batch[i].length ? kl_texts_gather(job, texts, batch[i].text, batch[i].length) : -1;
}

void kl_texts_add_indexed(kl_job *job, kl_texts *texts, const char *text)
{
    const int64_t length = (int64_t)strlen(text);
    if (job->status != KL_OK) return;
    const int64_t count = texts->count;
    if (kl_texts_intern(job, texts, text, length) < count) kl_texts_add(job, texts, text, length);
}

int64_t kl_texts_find(const kl_texts *texts, const char *text)
{
    const int64_t length = (int64_t)strlen(text);
    if (texts->index) return slot_for(texts, text, length, hash_of(text, length))->number - 1;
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
