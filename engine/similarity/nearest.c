/* The words whose vectors are most like one word's. */
#include "engine/core/small_string.h"
#include "engine/similarity/lexicon.h"
#include "engine/similarity/scores.h"
#include "engine/similarity/terms.h"

/* Returns the row of `word`, or else of a word that case-folds alike. Fails the job if there is neither. */
static int32_t row_of_word(kl_job *job, kl_value *vectors, const char *word)
{
    kl_term folded = {0};
    int64_t row = kl_texts_find(vectors->row_names, word);
    if (row < 0 && kl_fold(job, word, &folded)) row = kl_row_of_term(job, vectors, folded.text);
    kl_free(folded.text);
    if (row < 0)
        kl_fail(job, KL_INVALID,
                "there is no vector for \"%s\" among these %s words, in any case. Try another form of it",
                kl_excerpt(word, (int64_t)strlen(word)).text, kl_format_count(kl_rows(vectors)).text);
    else if (strcmp(kl_text(vectors->row_names, row), word) != 0)
        kl_note(job, "%s has no vector, so %s stands for it", word, kl_text(vectors->row_names, row));
    return (int32_t)row;
}

kl_status kl_nearest(kl_job *job, kl_value *vectors, const char *word, int64_t top, kl_value **out)
{
    if (!(vectors = kl_as_word_vectors(job, vectors))) return job->status;
    int32_t row = row_of_word(job, vectors, word);
    kl_score_matrix scores = kl_score_matrix_open(job, 1, kl_rows(vectors), top, row);
    if (job->status == KL_OK) kl_score_rows(&scores, vectors, &row, vectors);
    kl_score_matrix_finish(&scores);

    top = scores.top_k.top;
    const char **words = kl_arena_alloc(&scores.arena, top, sizeof *words);
    for (int64_t i = 0; words && i < top; i++)
        words[i] = kl_text(vectors->row_names, kl_integer_at(scores.index, i));
    kl_value *result = kl_result(job, KL_NEAREST_RESULT);
    kl_add_field(job, result, "word", kl_text_vector(job, words, top), KL_COLUMN);
    kl_add_field(job, result, "score", kl_view(job, scores.score, 0, top), KL_COLUMN);
    if (result) kl_add_field(job, result, "of", kl_string(job, kl_text(vectors->row_names, row)), KL_HIDDEN);
    kl_score_matrix_free(&scores);
    return kl_deliver(job, result, out);
}
