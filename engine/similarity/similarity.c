/* Checks what is to be compared, and makes the result. */
#include "engine/similarity/similarity.h"

#include "engine/core/operand.h"
#include "engine/core/small_string.h"
#include "engine/count/count.h"
#include "engine/similarity/documents.h"
#include "engine/similarity/lexicon.h"
#include "engine/similarity/scores.h"

/* One operand of a comparison: documents' CSR rows, or an array. */
typedef struct {
    kl_value *value;
    int64_t rows;
    kl_texts *names;
} operand;

static operand operand_of(kl_job *job, kl_value *value)
{
    kl_value *held = kl_documents(value) ? kl_documents(value) : kl_as_numbers(job, value);
    return (operand){kl_retain(held), kl_rows(value), value->row_names};
}

static operand operand_of_query(kl_job *job, const char *query, const kl_value *collection)
{
    kl_value *text = kl_text_vector(job, &query, 1),
             *csr = kl_vectorise_texts(job, text, kl_term_options_of(collection));
    kl_release(text);
    if (csr && kl_vocabulary(csr)->count == 0) kl_note(job, "the query has no terms, so every score is 0");
    return (operand){csr, 1, NULL};
}

/* Reshapes `one` into a single row, if it is a vector as long as the rows of `other`. */
static void fit_columns(kl_job *job, kl_value **one, const kl_value *other)
{
    kl_value *array = *one;
    if (job->status != KL_OK || kl_columns(array) != 1 || kl_columns(other) != kl_rows(array) ||
        kl_rows(array) == 1)
        return;
    kl_value *row = *one = kl_view(job, array, 0, kl_rows(array));
    if (row) {
        row->shape[row->ndim++] = kl_rows(array);
        row->shape[0] = 1;
    }
    kl_release(array);
}

void kl_match_widths(kl_job *job, kl_value **a, kl_value **b, const char names[2])
{
    fit_columns(job, a, *b);
    fit_columns(job, b, *a);
    if (job->status != KL_OK) return;
    int64_t columns = kl_columns(*a);
    if (columns != kl_columns(*b))
        kl_fail(job, KL_INVALID, "%c has %ld columns and %c has %ld. Their rows must be equally long",
                names[0], columns, names[1], kl_columns(*b));
    if (columns == 0 || columns > 1 << 24) kl_fail(job, KL_INVALID, "a row must have from 1 to 2^24 columns");
    const kl_texts *ours = (*a)->column_names, *theirs = (*b)->column_names;
    for (int64_t j = 0; job->status == KL_OK && ours && theirs && j < columns; j++) {
        if (strcmp(kl_text(ours, j), kl_text(theirs, j)) == 0) continue;
        kl_note(job, "columns are paired by position, and column %ld is %s in %c but %s in %c", j,
                kl_text(ours, j), names[0], kl_text(theirs, j), names[1]);
        break;
    }
}

static void check_arrays(kl_job *job, operand *a, operand *b)
{
    kl_match_widths(job, &a->value, &b->value, "AB");
    if (job->status != KL_OK) return;
    if (kl_rows(a->value) != a->rows) *a = (operand){a->value, 1, NULL};
    if (kl_rows(b->value) != b->rows) *b = (operand){b->value, 1, NULL};
}

static void note_unlike_terms(kl_job *job, const kl_value *a, const kl_value *b)
{
    kl_term_options ours = kl_term_options_of(a), theirs = kl_term_options_of(b);
    if (ours.keeps_case != theirs.keeps_case)
        kl_note(job,
                "only %s keeps its capitals, so words that have them match nothing in the other. Load both "
                "with the same case=",
                ours.keeps_case ? "A" : "B");
    if (strcmp(ours.stopwords, theirs.stopwords) != 0)
        kl_note(
            job,
            "A and B drop different words, which lowers their scores. Load both with the same stopwords=");
}

static void check_options(kl_job *job, kl_similarity_options *options, operand a, operand b)
{
    if (options->above && options->top)
        kl_fail(job, KL_INVALID, "above= and top= both say which pairs to keep. Give one");
    if (options->labels && !options->top)
        kl_fail(job, KL_INVALID,
                "labels= takes the majority of each row's best matches, so add top=, such as top=5");
    if (options->labels) options->labels = kl_as_labels(job, options->labels, b.rows);
    if (options->vectors) options->vectors = kl_as_word_vectors(job, options->vectors);
    kl_term_weighting rule = options->rule;
    if (rule.exponent > 1000) kl_fail(job, KL_INVALID, "exponent= can be 1000 at most");
    if (rule.threshold < 0 && rule.exponent != floor(rule.exponent))
        kl_fail(job, KL_INVALID,
                "a negative cosine has no power of %g. Use a whole exponent=, or a threshold= of 0 or more",
                rule.exponent);
    const int64_t *pair = options->explained;
    if (pair && (pair[0] >= a.rows || pair[1] >= b.rows))
        kl_fail(job, KL_INVALID, "explain=%ld,%ld is not among the %ldx%ld scores, which count from 0",
                pair[0], pair[1], a.rows, b.rows);
}

/* Returns the nearest of a row's matches that has their commonest label. `votes` is all zeros before and
 * after. */
static int64_t majority_vote(const int32_t *matches, int64_t top, const int32_t *codes, int64_t *votes)
{
    int64_t winner = matches[0], max_votes = 0;
    for (int64_t i = 0; i < top; i++)
        if (codes[matches[i]] >= 0) votes[codes[matches[i]]]++;
    for (int64_t i = 0; i < top; i++) {
        int32_t code = codes[matches[i]];
        if (code < 0) continue;
        if (votes[code] > max_votes) winner = matches[i];
        max_votes = KL_MAX(max_votes, votes[code]);
        votes[code] = 0;
    }
    return winner;
}

static kl_value *predict(kl_score_matrix *scores, kl_value *labels)
{
    kl_job *job = scores->arena.job;
    kl_value *distinct = NULL, *codes = NULL;
    if (kl_encode_labels_in_memory(job, labels, scores->columns, &distinct, &codes) != KL_OK) return NULL;
    int64_t top = scores->top_k.top, unmatched = 0,
            *votes = kl_arena_alloc(&scores->arena, kl_elements(distinct), sizeof *votes),
            *winners = kl_arena_alloc(&scores->arena, scores->rows, sizeof *winners);
    for (int64_t row = 0; winners && row < scores->rows; row++) {
        winners[row] =
            majority_vote((const int32_t *)scores->index->data + row * top, top, codes->data, votes);
        unmatched += kl_real_at(scores->score, row * top) == 0;
    }
    if (unmatched)
        kl_note(job, "%s of the rows score 0 with their best match, so their predicted labels mean nothing",
                kl_format_count(unmatched).text);
    kl_value *predicted = kl_chosen_elements(job, labels, winners, scores->rows);
    if (predicted) predicted->row_names = kl_texts_retain(scores->score->row_names);
    kl_release(distinct);
    kl_release(codes);
    return predicted;
}

static void add_scores(kl_score_matrix *scores, operand a, operand b, kl_value *labels, kl_value *result)
{
    kl_job *job = scores->arena.job;
    if (kl_score_matrix_finish(scores) != KL_OK) return;
    scores->score->row_names = kl_texts_retain(a.names);
    if (scores->index) scores->index->row_names = kl_texts_retain(a.names);
    else scores->score->column_names = kl_texts_retain(b.names);
    kl_add_field(job, result, "score", kl_retain(scores->score), KL_LONG);
    kl_add_field(job, result, "index", kl_retain(scores->index), KL_LONG);
    if (labels) kl_add_field(job, result, "predicted", predict(scores, labels), KL_LONG);
}

static void compare(kl_job *job, operand a, operand b, bool is_with_itself,
                    const kl_similarity_options *options, kl_value *result)
{
    kl_pair_list pairs = {job, options->above ? *options->above : 0, .is_symmetric = is_with_itself};
    kl_score_matrix scores = {.arena.job = job, .rows = a.rows, .columns = b.rows, .above = &pairs};
    if (options->above) kl_check_comparison(job, a.rows, b.rows, 0, is_with_itself);
    else scores = kl_score_matrix_open(job, a.rows, b.rows, options->top, is_with_itself ? 0 : -1);
    const int64_t shape[] = {a.rows, scores.top_k.top ? scores.top_k.top : b.rows};
    kl_add_field(job, result, "shape", kl_vector_from(job, KL_INT64, 2, shape), 0);
    kl_forecast_stage(job, "comparing every pair of rows", "To compare fewer, use select sample=N");
    if (job->status == KL_OK && a.value->kind != KL_ARRAY)
        kl_score_documents(&scores, a.value, b.value, options, result);
    else if (job->status == KL_OK) kl_score_rows(&scores, a.value, NULL, b.value);
    if (options->above) kl_report_pairs(&pairs, result);
    else add_scores(&scores, a, b, options->labels, result);

    /* These hidden fields let matches be shown by name and by text. */
    if (options->above) kl_add_field(job, result, "a_rows", kl_carrier_of_names(job, a.names), KL_HIDDEN);
    if (options->above || options->top)
        kl_add_field(job, result, "b_rows", kl_carrier_of_names(job, b.names), KL_HIDDEN);
    kl_add_field(job, result, "a_texts", kl_retain(kl_get(a.value, "texts")), KL_HIDDEN);
    kl_add_field(job, result, "b_texts", kl_retain(kl_get(b.value, "texts")), KL_HIDDEN);
    kl_score_matrix_free(&scores);
    kl_free(pairs.entries);
}

kl_status kl_similarity(kl_job *job, kl_value *a, kl_value *b, kl_similarity_options options, kl_value **out)
{
    if (job->status != KL_OK) return job->status;
    bool of_documents = kl_documents(a) != NULL;
    if (b && of_documents && kl_is_word_vectors(b))
        return kl_fail(job, KL_INVALID,
                       "B is word vectors. To compare documents through them, give them as vectors=");
    if (b && of_documents != (kl_documents(b) != NULL))
        return kl_fail(job, KL_INVALID, "%s is documents and %s is not. Load both with format=documents",
                       of_documents ? "A" : "B", of_documents ? "B" : "A");
    if (!of_documents && a->kind == KL_TABLE && kl_numeric_columns(a) == 0)
        return kl_fail(
            job, KL_INVALID,
            "A is a table of text. To compare its texts, load it with format=documents, or with column=NAME");
    if (b && options.query)
        return kl_fail(job, KL_INVALID, "query= is compared with one collection. Name only that one");
    operand first = options.query && of_documents ? operand_of_query(job, options.query, kl_documents(a))
                                                  : operand_of(job, a),
            second = operand_of(job, b ? b : a);
    if (!of_documents) check_arrays(job, &first, &second);
    else if (b) note_unlike_terms(job, kl_documents(a), kl_documents(b));
    check_options(job, &options, first, second);

    kl_value *result = kl_result(job, KL_SIMILARITY_RESULT);
    if (result) compare(job, first, second, !b && !options.query, &options, result);
    kl_release(first.value);
    kl_release(second.value);
    return kl_deliver(job, result, out);
}
