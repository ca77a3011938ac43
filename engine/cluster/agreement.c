/* How alike two labellings are. */
#include "engine/cluster/cluster.h"
#include "engine/cluster/rand_index.h"
#include "engine/core/grid.h"
#include "engine/core/memory.h"
#include "engine/core/operand.h"
#include "engine/count/count.h"

typedef struct {
    kl_value *names, *codes;
} labelling;

/* A partition of the rows by key: how many pairs of rows share a key, its entropy, and the number of rows. */
typedef struct {
    long double pairs;
    double entropy, total;
} partition;

/* Counts the keys, and releases them. Returns NULL if the job fails. */
static kl_value *tally(kl_job *job, kl_value *keys)
{
    kl_value *counted = NULL;
    kl_count(job, keys, (kl_count_options){0}, &counted);
    kl_release(keys);
    return counted;
}

/* Takes over the reference to a tally, which may be NULL. */
static partition partition_of(kl_value *counted)
{
    partition found = {0};
    if (!counted) return found;
    const kl_value *counts = kl_get(counted, "count");
    found.total = kl_real_at(kl_get(counted, "total"), 0);
    for (int64_t i = 0; i < kl_elements(counts); i++) {
        double count = kl_real_at(counts, i);
        found.pairs += kl_pairs_among(kl_integer_at(counts, i));
        found.entropy -= count / found.total * log(count / found.total);
    }
    kl_release(counted);
    return found;
}

/* For each of a's labels, the code of b's that is spelled the same, or -1. */
static int64_t *match_names(kl_arena *arena, const labelling *a, const labelling *b)
{
    kl_job *job = arena->job;
    int64_t *matches = kl_arena_alloc(arena, kl_elements(a->names), sizeof *matches),
            known = kl_elements(b->names);
    kl_texts *spellings = kl_texts_new(job);
    for (int64_t i = -known; job->status == KL_OK && i < kl_elements(a->names); i++) {
        kl_cell cell = i < 0 ? kl_cell_of(b->names, i + known) : kl_cell_of(a->names, i);
        int32_t code =
            kl_texts_intern(job, spellings, kl_cell_text(&cell), (int64_t)strlen(kl_cell_text(&cell)));
        if (i >= 0) matches[i] = code < known ? code : -1;
    }
    kl_texts_release(spellings);
    return matches;
}

/* Whether each of a's labels meets its namesake in b more often than it meets any other. `pairs` is the tally
 * of a's code times `b_labels` plus b's code, so each label's entries are together. */
static bool follows_namesakes(const kl_value *pairs, const int64_t *matches, int64_t b_labels)
{
    const kl_value *keys = kl_get(pairs, "value"), *counts = kl_get(pairs, "count");
    for (int64_t i = 0; i < kl_elements(keys);) {
        int64_t label = kl_integer_at(keys, i) / b_labels, with_namesake = 0, with_other = 0;
        for (; i < kl_elements(keys) && kl_integer_at(keys, i) / b_labels == label; i++) {
            if (kl_integer_at(keys, i) % b_labels == matches[label]) with_namesake = kl_integer_at(counts, i);
            else with_other = KL_MAX(with_other, kl_integer_at(counts, i));
        }
        if (with_namesake < with_other) return false;
    }
    return true;
}

/* Accuracy means something only if a label names the same thing on both sides. Words do, unless none match.
 * Numbers often do not, since a clustering's are arbitrary. */
static void note_meaningless_accuracy(kl_job *job, const labelling *a, const labelling *b, bool are_namesakes,
                                      int64_t equal)
{
    if (!a->names->symbols != !b->names->symbols)
        kl_note(job, "one labelling is text and the other numbers, so go by adjusted_rand, not by accuracy");
    else if (a->names->symbols ? equal == 0 : !are_namesakes)
        kl_note(job,
                "the two labellings do not %s their groups alike, so go by adjusted_rand, not by accuracy. "
                "crosstab shows which go together",
                a->names->symbols ? "name" : "number");
}

static kl_value *compare(kl_arena *arena, const labelling *a, const labelling *b)
{
    kl_job *job = arena->job;
    const int32_t *left = a->codes->data, *right = b->codes->data;
    const int64_t *matches = match_names(arena, a, b);
    int64_t rows = kl_elements(a->codes), count = 0, equal = 0;
    for (int64_t row = 0; row < rows; row++) count += left[row] >= 0 && right[row] >= 0;
    if (count < rows)
        kl_note(job, "rows with a missing label are left out: %s of them",
                kl_format_count(rows - count).text);
    kl_value *keys[3] = {kl_vector(job, KL_INT64, count), kl_vector(job, KL_INT64, count),
                         kl_vector(job, KL_INT64, count)};
    for (int64_t row = 0, at = 0; job->status == KL_OK && row < rows; row++) {
        if (left[row] < 0 || right[row] < 0) continue;
        equal += matches[left[row]] == right[row];
        ((int64_t *)keys[0]->data)[at] = left[row];
        ((int64_t *)keys[1]->data)[at] = right[row];
        ((int64_t *)keys[2]->data)[at++] = left[row] * kl_elements(b->names) + right[row];
    }
    partition first = partition_of(tally(job, keys[0])), second = partition_of(tally(job, keys[1]));
    kl_value *pairs = tally(job, keys[2]);
    if (pairs && count > 0)
        note_meaningless_accuracy(job, a, b, follows_namesakes(pairs, matches, kl_elements(b->names)), equal);
    partition both = partition_of(pairs);

    double entropies = first.entropy + second.entropy, alike = count ? 1 : (double)NAN;
    kl_value *result = kl_result(job, KL_PLAIN_RESULT);
    kl_add_field(job, result, "adjusted_rand",
                 kl_real(job, count ? kl_adjusted_rand(first.pairs, second.pairs, both.pairs, count) : alike),
                 0);
    kl_add_field(job, result, "normalized_mutual_information",
                 kl_real(job, entropies > 0 ? fmax(0, 2 * (entropies - both.entropy) / entropies) : alike),
                 0);
    kl_add_field(job, result, "accuracy", kl_real(job, (double)equal / (double)count), 0);
    kl_add_field(job, result, "count", kl_integer(job, count), 0);
    return result;
}

kl_status kl_agreement(kl_job *job, kl_value *first, kl_value *second, kl_value **out)
{
    kl_arena arena = {.job = job};
    labelling a = {0}, b = {0};
    kl_value *result = NULL;
    job->observer = (kl_observer){0}; /* the inner counts must not be shown as partial results */
    if (kl_encode_labels_in_memory(job, first, -1, &a.names, &a.codes) == KL_OK &&
        kl_encode_labels_in_memory(job, second, kl_elements(a.codes), &b.names, &b.codes) == KL_OK)
        result = compare(&arena, &a, &b);
    kl_release(a.names);
    kl_release(a.codes);
    kl_release(b.names);
    kl_release(b.codes);
    kl_arena_free(&arena);
    return kl_deliver(job, result, out);
}
