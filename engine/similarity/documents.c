#include "engine/similarity/documents.h"

#include <stdlib.h>

#include "engine/core/memory.h"
#include "engine/core/parallel.h"

struct kl_csr_entry {
    int32_t term;
    double weight;
};

kl_csr_builder kl_csr_builder_open(kl_job *job, kl_term_options options)
{
    kl_csr_builder builder = {job, options, .vocabulary = kl_texts_new(job), .stopwords = kl_texts_new(job)};
    kl_grow(job, &builder.starts, 1, sizeof *builder.starts);
    for (const char *at = options.stopwords; kl_next_term(job, &at, false, &builder.term);)
        kl_texts_intern(job, builder.stopwords, builder.term.text, builder.term.length);
    return builder;
}

static bool is_stopword(kl_csr_builder *builder, const char *term)
{
    return builder->stopwords->count > 0 && kl_fold(builder->job, term, &builder->folded) &&
           kl_texts_find(builder->stopwords, builder->folded.text) >= 0;
}

void kl_csr_add_term(kl_csr_builder *builder, const char *term, double weight)
{
    kl_job *job = builder->job;
    if (job->status != KL_OK) return;
    int64_t number = kl_texts_find(builder->vocabulary, term);
    if (number >= 0 && builder->latest[number] >= builder->starts[builder->count]) {
        builder->entries[builder->latest[number]].weight += weight;
        return;
    }
    if (number < 0 && !is_stopword(builder, term))
        number = kl_texts_intern(job, builder->vocabulary, term, (int64_t)strlen(term));
    if (number < 0 || !kl_grow(job, &builder->latest, number + 1, sizeof *builder->latest) ||
        !kl_grow(job, &builder->entries, builder->entry_count + 1, sizeof *builder->entries))
        return;
    builder->latest[number] = builder->entry_count;
    builder->entries[builder->entry_count++] = (struct kl_csr_entry){(int32_t)number, weight};
}

static void add_text(kl_csr_builder *builder, const char *text)
{
    while (kl_next_term(builder->job, &text, builder->options.keeps_case, &builder->term))
        kl_csr_add_term(builder, builder->term.text, 1);
}

void kl_csr_end_row(kl_csr_builder *builder)
{
    if (kl_grow(builder->job, &builder->starts, builder->count + 2, sizeof *builder->starts))
        builder->starts[++builder->count] = builder->entry_count;
}

static int by_term(const void *a, const void *b)
{
    return ((const struct kl_csr_entry *)a)->term - ((const struct kl_csr_entry *)b)->term;
}

typedef struct {
    const kl_csr_builder *builder;
    int32_t *sorted_ids, *terms;
    double *weights;
} sort_task;

static void sort_rows(void *state, int64_t first, int64_t end)
{
    const sort_task *task = state;
    const int64_t *starts = task->builder->starts;
    struct kl_csr_entry *entries = task->builder->entries;
    for (int64_t at = starts[first]; at < starts[end]; at++)
        entries[at].term = task->sorted_ids[entries[at].term];
    for (int64_t row = first; entries && row < end; row++)
        qsort(entries + starts[row], (size_t)(starts[row + 1] - starts[row]), sizeof *entries, by_term);
    for (int64_t at = starts[first]; at < starts[end]; at++) {
        task->terms[at] = entries[at].term;
        task->weights[at] = entries[at].weight;
    }
}

static void add_entries(kl_csr_builder *builder, kl_value *csr)
{
    kl_job *job = builder->job;
    kl_value *terms = kl_vector(job, KL_INT32, builder->entry_count),
             *weights = kl_vector(job, KL_FLOAT64, builder->entry_count);
    int32_t *sorted_ids = weights ? kl_allocate(job, builder->vocabulary->count, sizeof *sorted_ids) : NULL;
    if (sorted_ids) {
        for (int32_t term = 0; term < builder->vocabulary->count; term++) sorted_ids[term] = term;
        kl_texts_sort(job, builder->vocabulary, sorted_ids, builder->vocabulary->count);
        kl_in_parallel(job, builder->count, 32 * (1 + builder->entry_count / (builder->count + 1)), sort_rows,
                       &(sort_task){builder, sorted_ids, terms->data, weights->data});
        terms->symbols = kl_texts_retain(builder->vocabulary);
    }
    kl_add_field(job, csr, "terms", terms, 0);
    kl_add_field(job, csr, "weights", weights, 0);
    kl_free(sorted_ids);
}

kl_value *kl_csr_builder_close(kl_csr_builder *builder, kl_value *texts)
{
    kl_job *job = builder->job;
    kl_value *csr = kl_result(job, KL_PLAIN_RESULT);
    kl_add_field(job, csr, "starts", kl_vector_from(job, KL_INT64, builder->count + 1, builder->starts), 0);
    add_entries(builder, csr);
    kl_add_field(job, csr, "texts", kl_retain(texts), 0);
    kl_add_field(job, csr, "keeps_case", kl_flag(job, builder->options.keeps_case), 0);
    kl_add_field(job, csr, "stopwords", kl_string(job, builder->options.stopwords), 0);
    kl_texts_release(builder->vocabulary);
    kl_texts_release(builder->stopwords);
    kl_free(builder->term.text);
    kl_free(builder->folded.text);
    kl_free(builder->entries);
    kl_free(builder->starts);
    kl_free(builder->latest);
    return kl_delivered(job, csr);
}

const kl_value *kl_as_documents(kl_job *job, const kl_value *value)
{
    if (job->status == KL_OK && !kl_documents(value))
        kl_fail(job, KL_INVALID,
                "only documents have terms. Load text with format=documents, or with column=NAME");
    return job->status == KL_OK ? kl_documents(value) : NULL;
}

kl_value *kl_vectorise_texts(kl_job *job, kl_value *texts, kl_term_options options)
{
    if (job->status != KL_OK) return NULL;
    kl_csr_builder builder = kl_csr_builder_open(job, options);
    for (int64_t row = 0, rows = kl_elements(texts); row < rows; row++) {
        if (row % 256 == 0 && kl_advance(job, (double)row / (double)rows) != KL_OK) break;
        if (kl_text_at(texts, row)) add_text(&builder, kl_text_at(texts, row));
        kl_csr_end_row(&builder);
    }
    return kl_csr_builder_close(&builder, texts);
}

kl_value *kl_csr_rows(kl_job *job, const kl_value *csr, const int64_t *rows, int64_t count)
{
    const kl_value *terms = kl_get(csr, "terms"), *weights = kl_get(csr, "weights");
    const int64_t *starts = kl_get(csr, "starts")->data;
    kl_csr_builder builder = kl_csr_builder_open(job, kl_term_options_of(csr));
    for (int64_t i = 0; i < count && kl_check(job) == KL_OK; i++) {
        for (int64_t at = starts[rows[i]]; at < starts[rows[i] + 1]; at++)
            kl_csr_add_term(&builder, kl_text_at(terms, at), kl_real_at(weights, at));
        kl_csr_end_row(&builder);
    }
    kl_value *texts = kl_chosen_elements(job, kl_get(csr, "texts"), rows, count),
             *chosen = kl_csr_builder_close(&builder, texts);
    kl_release(texts);
    return chosen;
}

kl_value *kl_idf_of(kl_job *job, const kl_value *csr)
{
    kl_value *made = kl_vector(job, KL_FLOAT64, kl_vocabulary(csr)->count);
    if (!made) return NULL;
    const int32_t *terms = kl_get(csr, "terms")->data;
    const double *weights = kl_get(csr, "weights")->data;
    double *factors = made->data, count = (double)(kl_elements(kl_get(csr, "starts")) - 1);
    for (int64_t at = 0, end = kl_elements(kl_get(csr, "terms")); at < end; at++)
        factors[terms[at]] += weights[at] != 0;
    for (int64_t term = 0, end = kl_elements(made); term < end; term++)
        factors[term] = factors[term] > 0 ? kl_log2(count / factors[term]) : 0;
    return made;
}

kl_term_options kl_term_options_of(const kl_value *csr)
{
    return (kl_term_options){kl_integer_at(kl_get(csr, "keeps_case"), 0),
                             kl_text_at(kl_get(csr, "stopwords"), 0)};
}
