#include "engine/cluster/replay.h"

#include "engine/cluster/scores.h"

typedef struct {
    kl_lazy lazy;
    kl_replayed what;
    double singleton;
    int32_t k;
    kl_points form; /* only its array and its scales */
    kl_given_labels given;
    kl_value *origin, *centroids, *means, *clusters,
        *sizes; /* the last three for scores; the means as bytes */
} replay;

typedef struct {
    const replay *of;
    int64_t first;
    void *to;
} destination;

static void take_scores(void *state, const kl_scored_rows *scored)
{
    const destination *at = state;
    for (int64_t i = 0, place = scored->first - at->first; i < scored->count; i++, place++) {
        if (at->of->what == KL_REPLAY_VALUES) ((double *)at->to)[place] = scored->values[i];
        else ((int32_t *)at->to)[place] = kl_label(scored->neighbors, 0, i);
    }
}

static void copy_labels(kl_fits *fits, int32_t *to)
{
    if (kl_gather_labels(fits) != KL_OK) return;
    for (int64_t i = 0; i < kl_columns(fits->labels); i++) to[i] = kl_label(kl_host_labels(fits), 0, i);
}

static void copy_into(void *to, const kl_value *from)
{
    if (from) memcpy(to, from->data, (size_t)kl_bytes(from));
}

static kl_status read_replay(kl_job *job, kl_lazy *lazy, int64_t first, int64_t count, void *to)
{
    const replay *own = (const replay *)lazy;
    kl_points points;
    kl_fits fits = {0};
    if (kl_points_again(job, &own->form, own->origin->data, (kl_part){first, first + count}, 8 + own->k,
                        &points) == KL_OK &&
        kl_fits_open(&fits, &points, &own->k, 1) == KL_OK) {
        fits.given = own->given;
        fits.each->state = KL_CHOSEN;
        copy_into(fits.centroids.host, own->centroids);
        copy_into(fits.means.host, own->means);
        copy_into(fits.clusters.host, own->clusters);
        copy_into(fits.sizes, own->sizes);
        kl_upload(job, fits.centroids);
        kl_upload(job, fits.means);
        if (own->what == KL_REPLAY_LABELS) copy_labels(&fits, to);
        else
            kl_score_own_rows(&fits, own->singleton,
                              &(kl_row_scores){take_scores, &(destination){own, first, to}}, NULL);
    }
    kl_fits_close(&fits);
    kl_points_close(&points);
    return job->status;
}

static void close_replay(kl_lazy *lazy)
{
    replay *own = (replay *)lazy;
    kl_release(own->form.array);
    kl_release(own->given.codes);
    kl_release(own->origin);
    kl_release(own->centroids);
    kl_release(own->means);
    kl_release(own->clusters);
    kl_release(own->sizes);
}

kl_value *kl_replay(const kl_fits *fits, const kl_fit *fit, kl_replayed what, double singleton)
{
    kl_job *job = fits->job;
    const kl_points *points = fits->points;
    replay *own = kl_allocate(job, 1, sizeof *own);
    if (!own) return NULL;
    const kl_lazy *base = points->array->lazy;
    *own = (replay){
        {read_replay, close_replay, 1, .granule = base ? KL_MAX(1, base->granule / points->columns) : 1},
        what,
        singleton,
        fit->set.k,
        *points,
        .given = fits->given};
    kl_retain(own->form.array);
    kl_retain(own->given.codes);
    own->origin = kl_vector_from(job, KL_FLOAT64, points->columns, points->origin.host);
    own->centroids = kl_vector_from(job, KL_FLOAT64, fit->set.k * points->columns, kl_centroid(fits, fit, 0));
    if (what != KL_REPLAY_LABELS) { /* of a lone fit */
        own->means = kl_vector_from(job, KL_UINT8, fits->means.bytes, fits->means.host);
        own->clusters = kl_vector_from(job, KL_UINT8, fits->clusters.bytes, fits->clusters.host);
        own->sizes = kl_vector_from(job, KL_INT64, fit->set.k, fits->sizes);
    }
    return kl_lazy_array(job, &own->lazy, what == KL_REPLAY_VALUES ? KL_FLOAT64 : KL_INT32, 1, &points->rows);
}
