#include "engine/similarity/corpus.h"

#include "engine/core/source.h"
#include "engine/similarity/documents.h"
#include "engine/similarity/lexicon.h"
#include "engine/similarity/term_matrix.h"

/* Hands `value` over to `container`. Returns a borrowed pointer, or NULL if the job has failed. */
static kl_value *owned_by(kl_job *job, kl_value *container, const char *name, kl_value *value)
{
    kl_add_field(job, container, name, value, 0);
    return job->status == KL_OK ? value : NULL;
}

static kl_csr_arrays arrays_of(const kl_value *csr)
{
    return (kl_csr_arrays){kl_get(csr, "starts"), kl_get(csr, "terms"), kl_get(csr, "weights")};
}

kl_csr kl_csr_on_device(kl_arena *arena, kl_csr_arrays arrays, kl_part part)
{
    if (arena->job->status != KL_OK) return (kl_csr){0};
    const int64_t *starts = arrays.starts->data, count = part.end - part.first;
    kl_part entries = {starts[part.first], starts[part.end]};
    kl_csr csr = {count, NULL, kl_part_on_device(arena, arrays.terms, entries, KL_CACHE_IF_WHOLE),
                  kl_part_on_device(arena, arrays.weights, entries, KL_CACHE_IF_WHOLE)};
    int64_t *shifted = part.first ? kl_arena_alloc(arena, count + 1, sizeof *shifted) : NULL;
    for (int64_t i = 0; shifted && i <= count; i++) shifted[i] = starts[part.first + i] - entries.first;
    csr.starts = shifted
                     ? kl_uploaded(arena, shifted, (count + 1) * 8)
                     : kl_part_on_device(arena, arrays.starts, (kl_part){0, count + 1}, KL_CACHE_IF_WHOLE);
    return csr;
}

kl_operand_cost kl_csr_cost(kl_csr_arrays arrays)
{
    return (kl_operand_cost){2 * sizeof(double), arrays.starts->data, sizeof(int32_t) + sizeof(double)};
}

kl_term_matrix kl_term_matrix_on_device(const kl_corpus *corpus)
{
    kl_job *job = corpus->arena.job;
    return (kl_term_matrix){kl_coo_on_device(job, corpus->own_entries),
                            corpus->added_entries ? kl_coo_on_device(job, corpus->added_entries)
                                                  : (kl_coo_matrix){0}};
}

kl_term_matrix kl_term_matrix_on_host(const kl_corpus *corpus)
{
    return (kl_term_matrix){kl_coo_on_host(corpus->own_entries), corpus->added_entries
                                                                     ? kl_coo_on_host(corpus->added_entries)
                                                                     : (kl_coo_matrix){0}};
}

const char *kl_term_text(const kl_corpus *corpus, int32_t term)
{
    int64_t own = corpus->own_terms->count;
    return term < own ? kl_text(corpus->own_terms, term) : corpus->added_terms[term - own];
}

/* Returns the cache at `*place`, first replacing it with an empty one if its key differs. A collection has a
 * cache for one set of vectors, and within that a cache for one rule. */
static kl_value *cache_for(kl_job *job, kl_value **place, const double *key, int length)
{
    if (*place && memcmp(kl_get(*place, "key")->data, key, (size_t)length * sizeof *key) == 0) return *place;
    kl_release(*place);
    *place = NULL;
    kl_value *fresh = kl_result(job, KL_PLAIN_RESULT);
    kl_add_field(job, fresh, "key", kl_vector_from(job, KL_FLOAT64, length, key), 0);
    kl_deliver(job, fresh, place);
    return *place;
}

/* Numbers the queries' terms in the collection's vocabulary, with new terms after its own. Both vocabularies
 * are sorted, so each search starts where the last one ended. */
static int32_t *number_query_terms(kl_corpus *corpus, const kl_texts *theirs)
{
    const kl_texts *own = corpus->own_terms;
    int32_t *numbers = kl_arena_alloc(&corpus->arena, theirs->count, sizeof *numbers);
    corpus->added_terms = kl_arena_alloc(&corpus->arena, theirs->count, sizeof *corpus->added_terms);
    for (int64_t i = 0, at = 0; corpus->added_terms && i < theirs->count; i++) {
        const char *term = kl_text(theirs, i);
        while (at < own->count && strcmp(kl_text(own, at), term) < 0) at++;
        bool is_own = at < own->count && strcmp(kl_text(own, at), term) == 0;
        if (!is_own) corpus->added_terms[corpus->terms - own->count] = term;
        numbers[i] = is_own ? (int32_t)at : corpus->terms++;
    }
    return numbers;
}

/* Copies the queries' CSR rows with the corpus's term numbers. Added terms move to the end of each row, which
 * keeps its terms sorted. */
static void renumber_queries(kl_corpus *corpus, const kl_value *csr)
{
    kl_job *job = corpus->arena.job;
    kl_csr_arrays given = arrays_of(csr), *made = &corpus->queries;
    const int32_t *numbers = number_query_terms(corpus, given.terms->symbols), *terms = given.terms->data;
    const int64_t *starts = given.starts->data;
    made->starts = given.starts;
    made->terms = owned_by(job, corpus->held, "", kl_vector(job, KL_INT32, kl_elements(given.terms)));
    made->weights = owned_by(job, corpus->held, "", kl_vector(job, KL_FLOAT64, kl_elements(given.terms)));
    for (int64_t row = 0, next = 0; made->weights && row < kl_elements(given.starts) - 1; row++) {
        for (int added = 0; added < 2; added++) {
            for (int64_t at = starts[row]; at < starts[row + 1]; at++) {
                if ((numbers[terms[at]] >= corpus->own_terms->count) != added) continue;
                ((int32_t *)made->terms->data)[next] = numbers[terms[at]];
                ((double *)made->weights->data)[next++] = ((const double *)given.weights->data)[at];
            }
        }
    }
}

static void find_vector_rows(const kl_corpus *corpus, kl_value *vectors, int32_t first, int32_t end,
                             int32_t *rows)
{
    for (int32_t term = first; term < end; term++)
        rows[term] =
            vectors ? (int32_t)kl_row_of_term(corpus->arena.job, vectors, kl_term_text(corpus, term)) : -1;
}

/* Returns each term's row in `vectors`, or -1. */
static const int32_t *match_terms(kl_corpus *corpus, kl_value *vectors, kl_value *cache)
{
    kl_job *job = corpus->arena.job;
    int32_t own = (int32_t)corpus->own_terms->count,
            *rows = kl_arena_alloc(&corpus->arena, corpus->terms, sizeof *rows);
    if (!rows) return NULL;
    const kl_value *known = kl_get(cache, "vector_rows");
    if (known) memcpy(rows, known->data, (size_t)kl_bytes(known));
    find_vector_rows(corpus, vectors, known ? own : 0, corpus->terms, rows);
    if (!known) kl_add_field(job, cache, "vector_rows", kl_vector_from(job, KL_INT32, own, rows), 0);
    for (int32_t term = 0; term < corpus->terms; term++) corpus->with_vectors += rows[term] >= 0;
    return rows;
}

static kl_value *weighted(kl_job *job, kl_csr_arrays csr, const kl_value *factors)
{
    kl_value *made = kl_vector(job, KL_FLOAT64, kl_elements(csr.weights));
    const int32_t *terms = made ? csr.terms->data : NULL;
    for (int64_t at = 0, end = made ? kl_elements(made) : 0; at < end; at++)
        if (terms[at] < factors->shape[0])
            ((double *)made->data)[at] =
                kl_real_at(csr.weights, at) * ((const double *)factors->data)[terms[at]];
    return made;
}

static void apply_tfidf(kl_corpus *corpus, const kl_value *collection, kl_value *cache, bool are_same)
{
    kl_job *job = corpus->arena.job;
    if (!kl_get(cache, "idf")) kl_add_field(job, cache, "idf", kl_idf_of(job, collection), 0);
    const kl_value *factors = kl_get(cache, "idf");
    if (!kl_get(cache, "tfidf"))
        kl_add_field(job, cache, "tfidf", weighted(job, corpus->documents, factors), 0);
    corpus->documents.weights = kl_get(cache, "tfidf");
    corpus->queries.weights = are_same
                                  ? corpus->documents.weights
                                  : owned_by(job, corpus->held, "", weighted(job, corpus->queries, factors));
}

static void compute_inverse_norms(const kl_corpus *corpus, kl_csr_arrays csr, kl_part part, double *out)
{
    kl_job *job = corpus->arena.job;
    kl_arena arena = {.job = job};
    kl_inverse_norms_pass pass = {kl_term_matrix_on_device(corpus),
                                  .csr = kl_csr_on_device(&arena, csr, part)};
    kl_mirror inverse_norms = kl_mirror_of(&arena, out + part.first, pass.csr.count * 8);
    pass.inverse_norms = inverse_norms.device;
    double all = (double)kl_elements(csr.starts) - 1, length = (double)kl_elements(csr.terms) / all,
           neighbours = (double)pass.matrix.own.count / (pass.matrix.own.terms + 1.0);
    int64_t band =
        kl_band_length(job, (kl_band_cost){8 * length * (1 + KL_MIN(neighbours, 8 * length)), 8, 64});
    for (; pass.first < pass.csr.count && kl_advance(job, (double)(part.first + pass.first) / all) == KL_OK;
         pass.first += band) {
        pass.count = KL_MIN(band, pass.csr.count - pass.first);
        job->device->backend->inverse_norms(job->device, &pass);
        job->device->backend->wait(job->device);
    }
    kl_download(job, inverse_norms);
    kl_arena_free(&arena);
}

static kl_value *inverse_norms_of(const kl_corpus *corpus, kl_csr_arrays csr)
{
    kl_job *job = corpus->arena.job;
    kl_value *made = kl_vector(job, KL_FLOAT64, kl_elements(csr.starts) - 1);
    if (!made) return NULL;
    kl_term_matrix_on_device(corpus); /* uploaded first, so that the parts are sized to what is left */
    kl_part own = kl_own_part(job, kl_elements(made));
    for (kl_part part = {own.first, own.first}; part.end < own.end && job->status == KL_OK;) {
        part = kl_part_that_fits(job, kl_csr_cost(csr), part.end, own.end);
        compute_inverse_norms(corpus, csr, part, made->data);
    }
    kl_allreduce_or(job, made->data, kl_bytes(made));
    return made;
}

static void build_term_matrices(kl_corpus *corpus, const kl_similarity_options *options, const int32_t *rows,
                                kl_value *cache)
{
    kl_job *job = corpus->arena.job;
    int32_t own = (int32_t)corpus->own_terms->count;
    corpus->reused = kl_get(cache, "links") != NULL;
    kl_begin_step(job, corpus->reused ? 0 : 0.6);
    if (!corpus->reused)
        kl_add_field(job, cache, "links",
                     kl_build_term_matrix(job, options->vectors, rows, 0, own, options->rule), 0);
    corpus->own_entries = kl_get(cache, "links");
    kl_begin_step(job, 0.1);
    if (corpus->terms > own)
        corpus->added_entries =
            owned_by(job, corpus->held, "",
                     kl_build_term_matrix(job, options->vectors, rows, own, corpus->terms, options->rule));
}

kl_status kl_corpus_open(kl_job *job, kl_value *queries, kl_value *collection,
                         const kl_similarity_options *options, kl_corpus *corpus)
{
    const kl_value *vectors = options->vectors;
    *corpus = (kl_corpus){
        .arena.job = job, .held = kl_container(job, KL_LIST), .own_terms = kl_vocabulary(collection)};
    corpus->terms = (int32_t)corpus->own_terms->count;
    corpus->queries = corpus->documents = arrays_of(collection);
    if (queries != collection) renumber_queries(corpus, queries);

    kl_term_weighting rule = vectors ? options->rule : (kl_term_weighting){0};
    kl_value *for_vectors =
        cache_for(job, &collection->cache, (double[]){vectors ? (double)vectors->serial : 0}, 1);
    kl_value *for_rule = for_vectors ? cache_for(job, &for_vectors->cache,
                                                 (double[]){rule.threshold, rule.exponent, rule.squared,
                                                            (double)job->context->cache_epoch},
                                                 4)
                                     : NULL;
    if (!for_rule) return job->status;
    const int32_t *rows = match_terms(corpus, options->vectors, for_vectors);
    double term_matrix_work = vectors && !kl_get(for_rule, "links")
                                  ? pow(corpus->with_vectors, 2) * (double)kl_columns(vectors) / 8
                                  : 0;
    if (kl_choose_device(job, term_matrix_work + (double)kl_elements(kl_get(queries, "starts")) *
                                                     (double)kl_elements(corpus->documents.terms)) != KL_OK)
        return job->status;
    build_term_matrices(corpus, options, rows, for_rule);
    if (options->tfidf) apply_tfidf(corpus, collection, for_vectors, queries == collection);
    if (options->raw || job->status != KL_OK) return job->status;

    const char *name = options->tfidf ? "tfidf_units" : "units";
    kl_begin_step(job, 0.1);
    if (!kl_get(for_rule, name))
        kl_add_field(job, for_rule, name, inverse_norms_of(corpus, corpus->documents), 0);
    corpus->query_inverse_norms = corpus->document_inverse_norms = kl_get(for_rule, name);
    if (queries != collection)
        corpus->query_inverse_norms =
            owned_by(job, corpus->held, "", inverse_norms_of(corpus, corpus->queries));
    return job->status;
}

void kl_corpus_free(kl_corpus *corpus)
{
    kl_release(corpus->held);
    kl_arena_free(&corpus->arena);
}
