#include "engine/similarity/documents.h"

#include <stdlib.h>

#include "engine/core/memory.h"
#include "engine/core/parallel.h"

struct kl_bag_entry {
    int32_t term;
    double weight;
};

kl_bagger kl_bagger_open(kl_job *job, kl_term_options options)
{
    kl_bagger bagger = {job, options, .vocabulary = kl_texts_new(job), .stopwords = kl_texts_new(job)};
    kl_grow(job, &bagger.starts, 1, sizeof *bagger.starts);
    for (const char *at = options.stopwords; kl_next_term(job, &at, false, &bagger.term);)
        kl_texts_intern(job, bagger.stopwords, bagger.term.text, bagger.term.length);
    return bagger;
}

static bool is_stopword(kl_bagger *bagger, const char *term)
{
    return bagger->stopwords->count > 0 && kl_fold(bagger->job, term, &bagger->folded) &&
           kl_texts_find(bagger->stopwords, bagger->folded.text) >= 0;
}

void kl_bag_term(kl_bagger *bagger, const char *term, double weight)
{
    kl_job *job = bagger->job;
    if (job->status != KL_OK) return;
    int64_t number = kl_texts_find(bagger->vocabulary, term);
    if (number >= 0 && bagger->latest[number] >= bagger->starts[bagger->count]) {
        bagger->entries[bagger->latest[number]].weight += weight;
        return;
    }
    if (number < 0 && !is_stopword(bagger, term))
        number = kl_texts_intern(job, bagger->vocabulary, term, (int64_t)strlen(term));
    if (number < 0 || !kl_grow(job, &bagger->latest, number + 1, sizeof *bagger->latest) ||
        !kl_grow(job, &bagger->entries, bagger->entry_count + 1, sizeof *bagger->entries))
        return;
    bagger->latest[number] = bagger->entry_count;
    bagger->entries[bagger->entry_count++] = (struct kl_bag_entry){(int32_t)number, weight};
}

static void bag_text(kl_bagger *bagger, const char *text)
{
    while (kl_next_term(bagger->job, &text, bagger->options.keeps_case, &bagger->term))
        kl_bag_term(bagger, bagger->term.text, 1);
}

void kl_end_bag(kl_bagger *bagger)
{
    if (kl_grow(bagger->job, &bagger->starts, bagger->count + 2, sizeof *bagger->starts))
        bagger->starts[++bagger->count] = bagger->entry_count;
}

static int by_term(const void *a, const void *b)
{
    return ((const struct kl_bag_entry *)a)->term - ((const struct kl_bag_entry *)b)->term;
}

typedef struct {
    const kl_bagger *bagger;
    int32_t *ranks, *terms;
    double *weights;
} sort_task;

static void sort_bags(void *state, int64_t first, int64_t end)
{
    const sort_task *task = state;
    const int64_t *starts = task->bagger->starts;
    struct kl_bag_entry *entries = task->bagger->entries;
    for (int64_t at = starts[first]; at < starts[end]; at++) entries[at].term = task->ranks[entries[at].term];
    for (int64_t bag = first; entries && bag < end; bag++)
        qsort(entries + starts[bag], (size_t)(starts[bag + 1] - starts[bag]), sizeof *entries, by_term);
    for (int64_t at = starts[first]; at < starts[end]; at++) {
        task->terms[at] = entries[at].term;
        task->weights[at] = entries[at].weight;
    }
}

static void add_entries(kl_bagger *bagger, kl_value *bags)
{
    kl_job *job = bagger->job;
    kl_value *terms = kl_vector(job, KL_INT32, bagger->entry_count),
             *weights = kl_vector(job, KL_FLOAT64, bagger->entry_count);
    int32_t *ranks = weights ? kl_allocate(job, bagger->vocabulary->count, sizeof *ranks) : NULL;
    if (ranks) {
        for (int32_t term = 0; term < bagger->vocabulary->count; term++) ranks[term] = term;
        kl_texts_sort(job, bagger->vocabulary, ranks, bagger->vocabulary->count);
        kl_in_parallel(job, bagger->count, 32 * (1 + bagger->entry_count / (bagger->count + 1)), sort_bags,
                       &(sort_task){bagger, ranks, terms->data, weights->data});
        terms->symbols = kl_texts_retain(bagger->vocabulary);
    }
    kl_add_field(job, bags, "terms", terms, 0);
    kl_add_field(job, bags, "weights", weights, 0);
    kl_free(ranks);
}

kl_value *kl_bagger_close(kl_bagger *bagger, kl_value *texts)
{
    kl_job *job = bagger->job;
    kl_value *bags = kl_result(job, KL_PLAIN_RESULT);
    kl_add_field(job, bags, "starts", kl_vector_from(job, KL_INT64, bagger->count + 1, bagger->starts), 0);
    add_entries(bagger, bags);
    kl_add_field(job, bags, "texts", kl_retain(texts), 0);
    kl_add_field(job, bags, "keeps_case", kl_flag(job, bagger->options.keeps_case), 0);
    kl_add_field(job, bags, "stopwords", kl_string(job, bagger->options.stopwords), 0);
    kl_texts_release(bagger->vocabulary);
    kl_texts_release(bagger->stopwords);
    kl_free(bagger->term.text);
    kl_free(bagger->folded.text);
    kl_free(bagger->entries);
    kl_free(bagger->starts);
    kl_free(bagger->latest);
    return kl_delivered(job, bags);
}

kl_value *kl_bags_of_texts(kl_job *job, kl_value *texts, kl_term_options options)
{
    if (job->status != KL_OK) return NULL;
    kl_bagger bagger = kl_bagger_open(job, options);
    for (int64_t row = 0, rows = kl_elements(texts); row < rows; row++) {
        if (row % 256 == 0 && kl_advance(job, (double)row / (double)rows) != KL_OK) break;
        if (kl_text_at(texts, row)) bag_text(&bagger, kl_text_at(texts, row));
        kl_end_bag(&bagger);
    }
    return kl_bagger_close(&bagger, texts);
}

kl_value *kl_chosen_bags(kl_job *job, const kl_value *bags, const int64_t *rows, int64_t count)
{
    const kl_value *terms = kl_get(bags, "terms"), *weights = kl_get(bags, "weights");
    const int64_t *starts = kl_get(bags, "starts")->data;
    kl_bagger bagger = kl_bagger_open(job, kl_term_options_of(bags));
    for (int64_t i = 0; i < count && kl_check(job) == KL_OK; i++) {
        for (int64_t at = starts[rows[i]]; at < starts[rows[i] + 1]; at++)
            kl_bag_term(&bagger, kl_text_at(terms, at), kl_real_at(weights, at));
        kl_end_bag(&bagger);
    }
    kl_value *texts = kl_chosen_elements(job, kl_get(bags, "texts"), rows, count),
             *chosen = kl_bagger_close(&bagger, texts);
    kl_release(texts);
    return chosen;
}

kl_term_options kl_term_options_of(const kl_value *bags)
{
    return (kl_term_options){kl_integer_at(kl_get(bags, "keeps_case"), 0),
                             kl_text_at(kl_get(bags, "stopwords"), 0)};
}
