/* Soft cosines of documents, and what the user should know of their terms. */
#include "engine/core/residence.h"
#include "engine/core/small_string.h"
#include "engine/similarity/corpus.h"
#include "engine/similarity/scores.h"

typedef struct {
    const kl_corpus *corpus;
    kl_device *device;
    kl_soft_cosine_pass pass;
} products_task;

static void score_band(void *state, int64_t first_row, int64_t rows, double *band)
{
    products_task *task = state;
    task->pass.first_row = first_row;
    task->pass.rows = rows;
    task->pass.scores = band;
    task->device->backend->soft_cosines(task->device, &task->pass);
}

static void score_tile(void *state, kl_tile *tile)
{
    products_task *task = state;
    const kl_corpus *corpus = task->corpus;
    kl_soft_cosine_pass *pass = &task->pass;
    pass->queries = kl_csr_on_device(&tile->arena, corpus->queries, tile->rows);
    pass->documents = kl_csr_on_device(&tile->arena, corpus->documents, tile->columns);
    if (corpus->query_inverse_norms) {
        pass->query_inverse_norms =
            kl_part_on_device(&tile->arena, corpus->query_inverse_norms, tile->rows, KL_CACHE_IF_WHOLE);
        pass->document_inverse_norms =
            kl_part_on_device(&tile->arena, corpus->document_inverse_norms, tile->columns, KL_CACHE_IF_WHOLE);
    }
    const int64_t *starts = corpus->documents.starts->data;
    kl_band_cost cost = {(double)(starts[tile->columns.end] - starts[tile->columns.first]),
                         8 * corpus->own_terms->count, KL_QUERY_GROUP};
    kl_score_bands(tile, cost, score_band, task);
}

/* Scores every query against every document. Returns the number of scores that were clipped. */
static int64_t compute_scores(kl_score_matrix *scores, const kl_corpus *corpus)
{
    kl_job *job = scores->arena.job;
    kl_mirror clipped = kl_mirror_alloc(&scores->arena, 1, sizeof(uint64_t));
    products_task task = {corpus, job->device, {kl_term_matrix_on_device(corpus), .clipped = clipped.device}};
    kl_score_tiles(scores, kl_csr_cost(corpus->queries), kl_csr_cost(corpus->documents), score_tile, &task);
    kl_download(job, clipped);
    return kl_allreduce_sum(job, clipped.host, 1) == KL_OK ? *(int64_t *)clipped.host : 0;
}

static void note_terms(kl_job *job, const kl_corpus *corpus, double threshold, int64_t pairs, double density)
{
    const double dense = 0.05;
    kl_note(
        job,
        "%s of %s terms have vectors. threshold=%g keeps %s pairs of them (%.2g%%), %.3g neighbours a term%s",
        kl_format_count(corpus->with_vectors).text, kl_format_count(corpus->terms).text, threshold,
        kl_format_count(pairs).text, 100 * density, 2 * (double)pairs / KL_MAX(corpus->with_vectors, 1),
        corpus->reused ? ". The term matrix was kept from before" : "");
    if (2 * corpus->with_vectors < corpus->terms)
        kl_note(job,
                "most terms have no vector, and match only themselves. Are the vectors for this language?");
    if (density > dense && corpus->with_vectors >= 100)
        kl_note(job, "that is so dense that unrelated documents will look alike. These vectors need a higher "
                     "threshold=");
    if (pairs == 0 && corpus->with_vectors > 1)
        kl_note(job,
                "no pair passes, so this is the plain cosine. These vectors may need a lower threshold=");
}

static void report(const kl_corpus *corpus, const kl_similarity_options *options, int64_t clipped,
                   kl_value *result)
{
    kl_job *job = corpus->arena.job;
    kl_term_matrix matrix = kl_term_matrix_on_host(corpus);
    int64_t pairs = (int64_t)matrix.own.count + matrix.added.count, known = corpus->with_vectors;
    double density = known > 1 ? 2 * (double)pairs / (double)(known * (known - 1)) : 0;
    kl_add_field(job, result, "vocabulary", kl_integer(job, corpus->terms), 0);
    kl_add_field(job, result, "coverage", kl_real(job, (double)known / KL_MAX(corpus->terms, 1)), 0);
    kl_add_field(job, result, "term_pairs", kl_integer(job, pairs), 0);
    kl_add_field(job, result, "density", kl_real(job, density), 0);
    kl_add_field(job, result, "clipped", kl_integer(job, clipped), 0);
    if (options->vectors) note_terms(job, corpus, options->rule.threshold, pairs, density);
    else kl_note(job, "without vectors=, a term matches only itself: this is the plain cosine");
    if (clipped)
        kl_note(job, "%s scores were beyond 1 or -1, as cutting at a threshold allows, and are clipped",
                kl_format_count(clipped).text);
}

void kl_score_documents(kl_score_matrix *scores, kl_value *queries, kl_value *collection,
                        const kl_similarity_options *options, kl_value *result)
{
    kl_job *job = scores->arena.job;
    kl_corpus corpus;
    int64_t clipped = kl_corpus_open(job, queries, collection, options, &corpus) == KL_OK
                          ? compute_scores(scores, &corpus)
                          : 0;
    if (job->status == KL_OK) report(&corpus, options, clipped, result);
    if (job->status == KL_OK && options->explained)
        kl_explain_score(&corpus, options->explained[0], options->explained[1], result);
    kl_corpus_free(&corpus);
}
