#include "engine/data/dates.h"

#include "engine/core/memory.h"
#include "engine/core/parallel.h"
#include "engine/core/small_string.h"
#include "engine/data/date_text.h"
#include "engine/data/levels.h"

enum { READING_WORK = 200 };

typedef struct {
    const kl_texts *symbols;
    const int64_t *cells; /* [symbol]: how many hold it */
    const char *format;
    double *day_first, *month_first; /* [symbol] */
} readings;

static void read_symbols(void *state, int64_t first, int64_t end)
{
    const readings *all = state;
    for (int64_t i = first; i < end; i++) {
        kl_date_reading read = {.day_first = KL_NAN, .month_first = KL_NAN};
        if (all->cells[i] && all->format)
            read.day_first = read.month_first = kl_read_formatted_date(kl_text(all->symbols, i), all->format);
        else if (all->cells[i]) read = kl_read_date(kl_text(all->symbols, i));
        all->day_first[i] = read.day_first;
        all->month_first[i] = read.month_first;
    }
}

static kl_small_string quoted(const char *text)
{
    return kl_excerpt(text, (int64_t)strlen(text));
}

/* The strptime format of a text with the year last, in one of the two orders. */
static kl_small_string format_of(const char *text, kl_date_order order)
{
    const kl_date_reading read = kl_read_date(text);
    const char *first = strchr(text, ':');
    const bool has_half = first && strpbrk(first, "AaPp");
    kl_small_string format;
    char *end = stpcpy(format.text, order == KL_DAY_FIRST ? "%d-%m-%" : "%m-%d-%");
    format.text[2] = format.text[5] = read.separator;
    end = stpcpy(end, read.has_short_year ? "y" : "Y");
    if (first) end = stpcpy(end, has_half ? " %I:%M" : " %H:%M");
    stpcpy(stpcpy(end, first && strchr(first + 1, ':') ? ":%S" : ""), has_half ? " %p" : "");
    return format;
}

static kl_date_order settle(kl_job *job, const readings *all)
{
    const char *only_day_first = NULL, *only_month_first = NULL, *either = NULL;
    for (int64_t i = all->symbols->count; i-- > 0;) {
        const double a = all->day_first[i], b = all->month_first[i];
        if (a == b || (isnan(a) && isnan(b))) continue;
        *(isnan(b) ? &only_day_first : isnan(a) ? &only_month_first : &either) = kl_text(all->symbols, i);
    }
    if (only_day_first && only_month_first)
        kl_fail(job, KL_INVALID,
                "these dates are mixed: \"%s\" has the day first, and \"%s\" the month. To read one kind and "
                "leave the other missing, give date a format: '%s' or '%s'",
                quoted(only_day_first).text, quoted(only_month_first).text,
                format_of(only_day_first, KL_DAY_FIRST).text,
                format_of(only_month_first, KL_MONTH_FIRST).text);
    const char *telling = only_day_first ? only_day_first : only_month_first;
    if (either && !telling)
        kl_fail(job, KL_INVALID,
                "\"%s\" could have the day or the month first, and no other cell settles it. Give date a "
                "format: date(TEXT, '%s') or date(TEXT, '%s')",
                quoted(either).text, format_of(either, KL_DAY_FIRST).text,
                format_of(either, KL_MONTH_FIRST).text);
    const kl_date_order order = only_day_first ? KL_DAY_FIRST : telling ? KL_MONTH_FIRST : KL_ORDER_UNKNOWN;
    if (telling && kl_read_date(telling).has_short_year)
        kl_note(job,
                "dates like \"%s\" are read as '%s', in the years 1969 to 2068. If not, give date a format",
                quoted(telling).text, format_of(telling, order).text);
    return order;
}

/* With an order that is already known, the cells are new rows, each of which may be bad by itself. */
static void report_unread(kl_job *job, const readings *all, const double *days, bool may_all_fail)
{
    int64_t read = 0, unread = 0;
    const char *example = "";
    for (int64_t i = all->symbols->count; i-- > 0;) {
        *(isnan(days[i]) ? &unread : &read) += all->cells[i];
        if (isnan(days[i]) && all->cells[i]) example = kl_text(all->symbols, i);
    }
    if (unread == 0) return;
    if (read > 0 || may_all_fail)
        kl_note(job, "%s %s not read as a date, and so missing, such as \"%s\"", kl_format_count(unread).text,
                unread > 1 ? "cells are" : "cell is", quoted(example).text);
    else if (all->format)
        kl_fail(job, KL_INVALID, "\"%s\" is not a date in the format '%s'", quoted(example).text,
                quoted(all->format).text);
    else
        kl_fail(
            job, KL_INVALID,
            "\"%s\" is not a date in any form that date knows. Give it a strptime format, as in: date(TEXT, "
            "'%%d%%m%%Y')",
            quoted(example).text);
}

kl_value *kl_days_of_symbols(kl_job *job, const kl_value *texts, const char *format, kl_date_order *order)
{
    const int64_t count = texts->symbols->count;
    const bool was_known = *order != KL_ORDER_UNKNOWN;
    int64_t *cells = kl_cells_of_symbols(job, texts);
    kl_value *day_first = kl_vector(job, KL_FLOAT64, count), *month_first = kl_vector(job, KL_FLOAT64, count),
             *days = NULL;
    if (job->status == KL_OK) {
        readings all = {texts->symbols, cells, format, day_first->data, month_first->data};
        const kl_stage outer = kl_begin_stage(job, 0.5);
        kl_begin_step(job, 1);
        if (kl_in_parallel(job, count, READING_WORK, read_symbols, &all) == KL_OK && !was_known)
            *order = settle(job, &all);
        kl_end_stage(job, outer);
        days = kl_retain(*order == KL_MONTH_FIRST ? month_first : day_first);
        if (job->status == KL_OK) report_unread(job, &all, days->data, was_known);
    }
    kl_release(day_first);
    kl_release(month_first);
    kl_free(cells);
    return kl_delivered(job, days);
}

static bool is_midnight_of(const char *day, const char *moment)
{
    enum { LENGTH = sizeof "2024-06-25" - 1 };
    return strnlen(day, LENGTH + 1) == LENGTH && day[4] == '-' && strncmp(day, moment, LENGTH) == 0 &&
           strcmp(moment + LENGTH, " 00:00:00") == 0;
}

int kl_compare_texts(const char *a, const char *b)
{
    const int order = strcmp(a, b);
    return (order < 0 ? is_midnight_of(a, b) : is_midnight_of(b, a)) ? 0 : order;
}

bool kl_is_unsortable_date(const char *text)
{
    return kl_read_date(text).form >= KL_WORDED_DATE;
}

const char *kl_unsortable_date_among(const kl_texts *symbols)
{
    const int64_t sampled = KL_MIN(symbols->count, 64);
    int64_t found = 0;
    const char *example = NULL;
    for (int64_t i = sampled; i-- > 0;) {
        const char *text = kl_text(symbols, i * symbols->count / sampled);
        if (!kl_is_unsortable_date(text)) continue;
        example = text;
        found++;
    }
    return found > 0 && 2 * found >= sampled ? example : NULL;
}

static const char *unsortable_date_in(kl_compared_text side)
{
    if (side.symbols) return kl_unsortable_date_among(side.symbols);
    return kl_is_unsortable_date(side.text) ? side.text : NULL;
}

kl_status kl_refuse_ordering_dates(kl_job *job, kl_compared_text a, kl_compared_text b)
{
    const char *date = unsortable_date_in(a);
    if (!date) date = unsortable_date_in(b);
    if (!date) return job->status;
    return kl_fail(job, KL_INVALID,
                   "< and > order text by its bytes, which for a date like \"%s\" is not its order in time. "
                   "Compare dates, as in: if=\"date(COLUMN) >= date('2014-01-31')\"",
                   quoted(date).text);
}
