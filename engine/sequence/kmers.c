/* The kmers command: windows of k states, and their names. */
#include "engine/core/grid.h"
#include "engine/core/lazy.h"
#include "engine/core/packed_text.h"
#include "engine/core/text_column.h"
#include "engine/sequence/windows.h"

/* Returns the states as one string if each is a single byte of text, and otherwise an empty one. */
static kl_small_string letters_of(const kl_value *states)
{
    kl_small_string letters = {""};
    if (!states->symbols || kl_elements(states) >= (int64_t)sizeof letters.text) return letters;
    for (int64_t i = 0; i < kl_elements(states); i++) {
        if (strlen(kl_text_at(states, i)) != 1) return (kl_small_string){""};
        letters.text[i] = *kl_text_at(states, i);
    }
    return letters;
}

static void number_bases(kl_job *job, const kl_value *symbols, const kl_value *bases, const void *from,
                         int64_t first, int64_t count, void *to)
{
    (void)job;
    (void)first;
    const char *letters = kl_text_at(bases, 0);
    for (int64_t i = 0; i < count; i++) {
        const int64_t code = kl_read_integer(from, symbols->dtype, i);
        const bool is_missing = code < 0 || code >= symbols->symbols->count;
        ((uint8_t *)to)[i] =
            is_missing ? UINT8_MAX : (uint8_t)strcspn(letters, kl_text(symbols->symbols, code));
    }
}

/* Gives the chain all four bases, since one that does not occur may be another's complement. Returns them. */
static kl_small_string complete_bases(kl_job *job, kl_chain *chain, const char *letters)
{
    const kl_small_string bases =
        strchr(letters, 'U') ? (kl_small_string){"ACGU"} : (kl_small_string){"ACGT"};
    if (strspn(letters, bases.text) < chain->rule.bins)
        kl_fail(job, KL_INVALID,
                "canonical=yes is for DNA or RNA, in capitals, and these sequences have other symbols. Leave "
                "it out");
    if (job->status != KL_OK || chain->rule.bins == 4 || chain->rule.bins == 0) return bases;
    kl_value *named = kl_string(job, bases.text);
    kl_release(chain->codes);
    chain->codes = kl_mapped(job, chain->sequences, KL_UINT8, 1, number_bases, named);
    chain->rule = (kl_value_rule){0, 4};
    kl_release(named);
    return bases;
}

/* Returns the k-mers of states that are not letters as text, with spaces between the states. */
static kl_value *spelled(kl_job *job, const kl_value *keys, const kl_value *states, int k)
{
    kl_texts *names = kl_names_of_vector(job, states);
    kl_text_column column = {0};
    const uint64_t highest = kl_possible_windows((uint64_t)kl_elements(states), k - 1);
    for (int64_t i = 0; i < kl_elements(keys) && kl_check(job) == KL_OK; i++) {
        uint64_t weight = highest;
        int64_t length = 0;
        for (int place = 0; place < k; place++, weight /= (uint64_t)names->count) {
            const int64_t state =
                (int64_t)((uint64_t)kl_integer_at(keys, i) / weight % (uint64_t)names->count);
            if (!kl_grow(job, &column.recoded, length + kl_text_length(names, state) + 2, 1)) break;
            length = stpcpy(stpcpy(column.recoded + length, place ? " " : ""), kl_text(names, state)) -
                     column.recoded;
        }
        kl_add_text(job, &column, column.recoded, length);
    }
    kl_texts_release(names);
    return kl_finish_text_column(job, &column);
}

static kl_value *result_of(kl_job *job, const kl_window_counts *found, const kl_value *states,
                           const char *letters, kl_kmers_options options)
{
    const kl_runs *kmers = &found->windows, *spectrum = &found->spectrum;
    kl_value *keys = kl_head_of(job, kmers->keys, kmers->length),
             *counts = kl_head_of(job, kmers->counts, kmers->length),
             *result = kl_result(job, KL_KMERS_RESULT);
    if (options.top) kl_keep_commonest(job, &keys, &counts, options.top);
    if (*letters) kl_mark_packed(job, keys, letters, options.k);
    kl_add_field(job, result, "value",
                 *letters || !keys ? kl_retain(keys) : spelled(job, keys, states, options.k), KL_COLUMN);
    kl_release(keys);
    kl_add_field(job, result, "count", counts, KL_COLUMN);
    kl_add_field(job, result, "total", kl_integer(job, found->total), 0);
    kl_add_field(job, result, "distinct", kl_integer(job, found->distinct), 0);
    kl_add_field(job, result, "outside", kl_integer(job, 0), 0);
    kl_add_field(job, result, "missing", kl_integer(job, found->missing), 0);
    kl_add_field(job, result, "k", kl_integer(job, options.k), 0);
    kl_add_field(job, result, "canonical", kl_flag(job, options.is_canonical), 0);
    kl_add_field(job, result, "multiplicity",
                 kl_vector_from(job, KL_INT64, spectrum->length, spectrum->keys->data), KL_LONG);
    kl_add_field(job, result, "spectrum",
                 kl_vector_from(job, KL_INT64, spectrum->length, spectrum->counts->data), KL_LONG);
    return result;
}

static kl_value *count_kmers(kl_job *job, kl_chain *chain, kl_kmers_options options)
{
    kl_small_string letters = letters_of(chain->states);
    if (options.is_canonical) letters = complete_bases(job, chain, letters.text);
    if (options.k > kl_longest_window(chain->rule.bins))
        kl_fail(job, KL_INVALID, "a k-mer is counted in 64 bits, so with %s symbols k can be %d at most",
                kl_format_count(chain->rule.bins).text, kl_longest_window(chain->rule.bins));
    if (job->status != KL_OK) return NULL;
    kl_window_counts found;
    kl_value *result = NULL;
    if (kl_count_windows(job, chain, (kl_window_options){options.k, options.is_canonical, options.top},
                         &found) == KL_OK)
        result = result_of(job, &found, chain->states, letters.text, options);
    if (job->status == KL_NO_MEMORY && !options.top)
        kl_advise(job, ". With top=, only the commonest k-mers need room");
    if (job->status == KL_OK && found.total == 0)
        kl_note(job, "no sequence has %d symbols in a row with none missing", options.k);
    kl_window_counts_free(&found);
    return result;
}

kl_status kl_kmers(kl_job *job, kl_value *value, kl_kmers_options options, kl_value **out)
{
    kl_chain chain;
    kl_value *result = NULL;
    if (kl_chain_of(job, kl_as_sequences(job, value, options.log, options.k > 10 ? 400 : 24 + 8 * options.k),
                    &chain) == KL_OK)
        result = count_kmers(job, &chain, options);
    kl_chain_free(&chain);
    return kl_deliver(job, result, out);
}
