#include "engine/similarity/lexicon.h"

#include "engine/core/memory.h"
#include "engine/core/operand.h"
#include "engine/similarity/terms.h"

kl_value *kl_as_word_vectors(kl_job *job, kl_value *value)
{
    kl_value *array = kl_as_numbers(job, value);
    if (array && (!array->row_names || kl_columns(array) == 0))
        kl_fail(
            job, KL_INVALID,
            "word vectors are rows of numbers named by words, and these rows have no %s. Load a word2vec, "
            "GloVe or fastText file, with format=vectors if need be",
            array->row_names ? "numbers" : "names");
    if (job->status == KL_OK) kl_texts_index(job, array->row_names);
    return job->status == KL_OK ? array : NULL;
}

/* Returns the numbers of the rows whose words change on case folding, named by what they fold to. The list is
 * built on the first failed look-up, and cached. */
static const kl_value *folded_rows(kl_job *job, kl_value *vectors)
{
    if (vectors->cache) return vectors->cache;
    kl_texts *spellings = kl_texts_new(job);
    kl_term folded = {0};
    int32_t *rows = NULL;
    for (int32_t row = 0; row < kl_rows(vectors) && kl_check(job) == KL_OK; row++) {
        const char *word = kl_text(vectors->row_names, row);
        int64_t known = spellings->count;
        if (kl_fold(job, word, &folded) && strcmp(word, folded.text) != 0 &&
            kl_texts_intern(job, spellings, folded.text, folded.length) == known &&
            kl_grow(job, &rows, known + 1, sizeof *rows))
            rows[known] = row;
    }
    vectors->cache = spellings ? kl_vector_from(job, KL_INT32, spellings->count, rows) : NULL;
    if (vectors->cache) vectors->cache->row_names = kl_texts_retain(spellings);
    kl_texts_release(spellings);
    kl_free(folded.text);
    kl_free(rows);
    return vectors->cache;
}

int64_t kl_row_of_term(kl_job *job, kl_value *vectors, const char *term)
{
    int64_t row = kl_texts_find(vectors->row_names, term);
    const kl_value *folded = row < 0 ? folded_rows(job, vectors) : NULL;
    int64_t place = folded ? kl_texts_find(folded->row_names, term) : -1;
    return place < 0 ? row : kl_integer_at(folded, place);
}
