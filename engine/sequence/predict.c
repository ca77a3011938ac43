/* One row of a table of transitions, the likeliest state first. */
#include <strings.h>

#include "engine/core/small_string.h"
#include "engine/core/suggestion.h"
#include "engine/core/text_column.h"
#include "engine/count/runs.h"
#include "engine/sequence/sequence.h"

/* Returns a state's number, or 0 with the job failed. Case matters only between states that differ in nothing
 * else. */
static int64_t state_named(kl_job *job, const kl_texts *states, const char *name)
{
    int64_t alike = 0, found = kl_texts_find(states, name);
    if (found >= 0) return found;
    kl_suggestion nearest = {.misspelt = name};
    char known[400] = "";
    for (int64_t i = 0; i < states->count; i++) {
        if (strcasecmp(kl_text(states, i), name) == 0 && alike++ == 0) found = i;
        if (strlen(name) > 2) kl_consider(&nearest, kl_text(states, i));
        kl_append_to_list(known, sizeof known, kl_text(states, i));
    }
    if (alike == 1) return found;
    kl_fail(job, KL_INVALID, "the state \"%s\" was never seen.%s The states are: %s",
            kl_excerpt(name, (int64_t)strlen(name)).text, nearest.text, known);
    return 0;
}

static kl_value *result_of(kl_job *job, const kl_value *transitions, int64_t context, const char *name)
{
    kl_value *states = kl_retain(kl_get(transitions, "states"));
    const int64_t count = kl_elements(states);
    kl_value *counts = kl_view(job, kl_get(transitions, "count"), context * count, count),
             *chances = kl_vector(job, KL_FLOAT64, count);
    kl_keep_commonest(job, &states, &counts, count);
    int64_t total = 0;
    for (int64_t i = 0; job->status == KL_OK && i < count; i++) total += kl_integer_at(counts, i);
    if (total == 0)
        kl_fail(job, KL_INVALID, "nothing was seen to follow %s, so there is nothing to predict from%s", name,
                kl_rows(kl_get(transitions, "count")) > count ? ". Try transitions of a lower order" : "");
    for (int64_t i = 0; job->status == KL_OK && i < count; i++)
        ((double *)chances->data)[i] = kl_real_at(counts, i) / (double)total;
    kl_release(counts);
    kl_value *result = kl_result(job, KL_PREDICT_RESULT);
    kl_add_field(job, result, "state", states, KL_COLUMN);
    kl_add_field(job, result, "probability", chances, KL_COLUMN);
    kl_add_field(job, result, "after", kl_string(job, name), 0);
    kl_add_field(job, result, "total", kl_integer(job, total), 0);
    return result;
}

kl_status kl_predict(kl_job *job, const kl_value *transitions, const char *const *after, int64_t count,
                     kl_value **out)
{
    if (job->status != KL_OK) return job->status;
    if (kl_is_result(transitions, KL_MARKOV_RESULT))
        return kl_fail(job, KL_INVALID,
                       "markov scores each order, and keeps no chain. Give its sequences to transitions with "
                       "order=%ld, and predict from that",
                       KL_MAX(1, kl_integer_at(kl_get(transitions, "best_order"), 0)));
    if (!kl_is_result(transitions, KL_TRANSITIONS_RESULT))
        return kl_fail(job, KL_INVALID,
                       "predict takes the result of transitions, as in: t = transitions moves; predict t "
                       "after=1. To label new rows with a fit's clusters, use assign");
    const int64_t order = kl_integer_at(kl_get(transitions, "order"), 0);
    if (count < order)
        return kl_fail(job, KL_INVALID,
                       order > 1 ? "these transitions have order %ld, so after= needs that many states, the "
                                   "oldest first, with commas between"
                                 : "predict needs after=, with the %ld state that comes before",
                       order);
    kl_texts *states = kl_names_of_vector(job, kl_get(transitions, "states"));
    int64_t context = 0;
    char name[200] = "";
    for (int64_t i = count - order; i < count && job->status == KL_OK; i++) {
        context = context * states->count + state_named(job, states, after[i]);
        kl_append_to_list(name, sizeof name, after[i]);
    }
    kl_texts_release(states);
    return kl_deliver(job, job->status == KL_OK ? result_of(job, transitions, context, name) : NULL, out);
}
