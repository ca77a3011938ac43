/* A date's float64 days are too coarse to order a log. So each distinct text is cut into whole seconds and
 * nanoseconds. Where float64 holds them all as microseconds, those serve. Otherwise they are sorted and
 * ranked. */
#include "engine/sequence/event_times.h"

#include <stdlib.h>

#include "engine/core/lazy.h"
#include "engine/core/memory.h"
#include "engine/core/small_string.h"
#include "engine/data/date_text.h"
#include "engine/data/dates.h"
#include "engine/data/radix_sort.h"

/* From here on, whole numbers are neighbouring doubles, so ranks take the fewest bits of a sort key. */
static const double FIRST_RANK = 0x1p52;

static bool are_long_integers(const kl_texts *symbols)
{
    enum { MIN_DIGITS = 16, MAX_DIGITS = 19 };
    for (int64_t i = 0; i < symbols->count; i++) {
        const char *text = kl_text(symbols, i);
        const size_t digits = strspn(text, "0123456789");
        if (text[digits] || digits < MIN_DIGITS || digits > MAX_DIGITS) return false;
    }
    return true;
}

static void point_to_stray_word(kl_job *job, const kl_texts *symbols)
{
    const char *word = NULL;
    int64_t numbers = 0;
    for (int64_t i = 0; i < symbols->count; i++) {
        char *end;
        (void)strtod(kl_text(symbols, i), &end);
        if (*end) word = kl_text(symbols, i);
        else numbers++;
    }
    if (word && 2 * numbers >= symbols->count)
        kl_advise(job,
                  ". If the times are numbers, \"%s\" is not one: to leave it out, load the file with na=",
                  kl_excerpt(word, (int64_t)strlen(word)).text);
}

static double whole_seconds(double days, double nanoseconds)
{
    return rint(days * KL_DAY_SECONDS - nanoseconds / 1e9) + 0.0;
}

/* Returns each symbol's microseconds since 1970, or NULL if some date's would be rounded. */
static kl_value *exact_microseconds(kl_job *job, const kl_texts *symbols, const double *days)
{
    kl_value *vector = kl_vector(job, KL_FLOAT64, symbols->count);
    if (!vector) return NULL;
    double *microseconds = vector->data;
    bool is_rounded = false;
#pragma omp parallel for num_threads(job->threads) reduction(| : is_rounded) if (symbols->count > 1 << 16)
    for (int64_t i = 0; i < symbols->count; i++) {
        const int64_t nanoseconds = isnan(days[i]) ? 0 : kl_nanoseconds_in(kl_text(symbols, i));
        microseconds[i] = whole_seconds(days[i], (double)nanoseconds) * 1e6 + (double)nanoseconds / 1e3;
        is_rounded |= nanoseconds % 1000 != 0 || fabs(microseconds[i]) >= 0x1p53;
    }
    if (!is_rounded) return vector;
    kl_release(vector);
    return NULL;
}

/* Lists the symbols that are dates, keyed by their seconds, in the order of their nanoseconds. Each one's
 * days are replaced by its nanoseconds. */
static void list_dates(kl_job *job, const kl_texts *symbols, double *days, kl_keyed_rows *list)
{
    const int64_t count = symbols->count;
    for (int64_t i = 0; i < count; i++)
        if (!isnan(days[i]))
            list->rows[list->count++] = (kl_keyed_row){(uint64_t)kl_nanoseconds_in(kl_text(symbols, i)), i};
    kl_radix_sort(job, list);
    for (kl_keyed_row *date = list->rows; date < list->rows + list->count; date++) {
        const double nanoseconds = (double)date->key;
        date->key = kl_real_key(whole_seconds(days[date->row], nanoseconds));
        days[date->row] = nanoseconds;
    }
}

/* Replaces each listed symbol's time, which is its key and then its number in `ranks`, by its rank. */
static void rank_listed(kl_job *job, kl_keyed_rows *list, double *ranks)
{
    if (kl_radix_sort(job, list) != KL_OK) return;
    double rank = FIRST_RANK, before = 0;
    for (const kl_keyed_row *time = list->rows; time < list->rows + list->count; time++) {
        rank += time > list->rows && (time->key != time[-1].key || ranks[time->row] != before);
        before = ranks[time->row];
        ranks[time->row] = rank;
    }
}

static kl_value *sort_keys_of_symbols(kl_job *job, const kl_value *texts)
{
    const kl_texts *symbols = texts->symbols;
    const bool are_integers = are_long_integers(symbols);
    kl_value *ranks = are_integers ? kl_vector(job, KL_FLOAT64, symbols->count)
                                   : kl_days_of_symbols(job, texts, NULL, &(kl_date_order){KL_ORDER_UNKNOWN});
    kl_explain(job, "time= is text, so it is read as by date(), which derive can also apply: ");
    if (job->status == KL_INVALID) point_to_stray_word(job, symbols);
    kl_value *microseconds = ranks && !are_integers ? exact_microseconds(job, symbols, ranks->data) : NULL;
    if (microseconds) {
        kl_release(ranks);
        return microseconds;
    }
    kl_keyed_row *rows = ranks ? kl_allocate(job, 2 * symbols->count, sizeof *rows) : NULL;
    if (!rows) return kl_delivered(job, ranks);

    const kl_outer_step outer = kl_begin_inner_step(job);
    kl_keyed_rows list = {rows, rows + symbols->count, 0};
    if (are_integers)
        for (; list.count < symbols->count; list.count++)
            rows[list.count] = (kl_keyed_row){strtoull(kl_text(symbols, list.count), NULL, 10), list.count};
    else list_dates(job, symbols, ranks->data, &list);
    rank_listed(job, &list, ranks->data);
    kl_end_inner_step(job, outer);
    kl_free(rows);
    return kl_delivered(job, ranks);
}

static void look_up_keys(kl_job *job, const kl_value *texts, const kl_value *keys, const void *from,
                         int64_t first, int64_t count, void *to)
{
    (void)first;
    const uint64_t known = (uint64_t)kl_elements(keys);
#pragma omp parallel for num_threads(job->threads) if (count > 1 << 16)
    for (int64_t i = 0; i < count; i++) {
        const int64_t code = kl_read_integer(from, texts->dtype, i);
        ((double *)to)[i] = (uint64_t)code < known ? kl_real_at(keys, code) : KL_NAN;
    }
}

kl_value *kl_sort_keys_of_times(kl_job *job, kl_value *texts)
{
    kl_value *keys = sort_keys_of_symbols(job, texts),
             *mapped = keys ? kl_mapped(job, texts, KL_FLOAT64, 1, look_up_keys, keys) : NULL,
             *times = kl_in_memory(job, mapped);
    kl_release(mapped);
    kl_release(keys);
    return times;
}
