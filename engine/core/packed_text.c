#include "engine/core/packed_text.h"

#include "engine/core/text_column.h"

enum { LETTERS, LENGTH };

void kl_mark_packed(kl_job *job, kl_value *keys, const char *letters, int length)
{
    kl_add_field(job, keys, "letters", kl_string(job, letters), KL_HIDDEN);
    kl_add_field(job, keys, "length", kl_integer(job, length), KL_HIDDEN);
}

kl_small_string kl_packed_word(const kl_value *packed, int64_t index)
{
    const char *letters = kl_text_at(packed->fields[LETTERS].value, 0);
    const uint64_t base = strlen(letters);
    uint64_t key = (uint64_t)kl_integer_at(packed, index);
    kl_small_string word = {""};
    for (int64_t place = kl_integer_at(packed->fields[LENGTH].value, 0); place-- > 0; key /= base)
        word.text[place] = letters[key % base];
    return word;
}

kl_value *kl_unpacked(kl_job *job, kl_value *packed)
{
    if (packed->cache) return packed->cache;
    kl_text_column column = {0};
    for (int64_t i = 0; i < kl_elements(packed) && kl_check(job) == KL_OK; i++) {
        const kl_small_string word = kl_packed_word(packed, i);
        kl_add_text(job, &column, word.text, (int64_t)strlen(word.text));
    }
    return packed->cache = kl_finish_text_column(job, &column);
}
