/* Columns of dates, which are text. Each distinct text is read once, on the host. */
#pragma once

#include "engine/core/value.h"

typedef enum { KL_ORDER_UNKNOWN, KL_DAY_FIRST, KL_MONTH_FIRST } kl_date_order;

/* Returns a float64 vector with the days since 1970 of each of a text array's symbols, or NaN where one is no
 * date. `format` is strptime's, or NULL. Without one, dates with the year last are read in `order`. If that
 * is unknown, the cells settle it, and it is written back. */
kl_value *kl_days_of_symbols(kl_job *job, const kl_value *texts, const char *format, kl_date_order *order);

/* strcmp, except that a day such as 2024-06-25 equals its midnight, 2024-06-25 00:00:00. */
int kl_compare_texts(const char *a, const char *b);

/* Whether the text is a date of a form whose order as text is not its order in time. */
bool kl_is_unsortable_date(const char *text);

/* Returns one of the symbols if most of them are such dates, and otherwise NULL. */
const char *kl_unsortable_date_among(const kl_texts *symbols);

/* Fails the job if two sides that < or > would compare as text hold such dates. A side is its symbols, or if
 * those are NULL, one text. */
typedef struct {
    const kl_texts *symbols;
    const char *text;
} kl_compared_text;

kl_status kl_refuse_ordering_dates(kl_job *job, kl_compared_text a, kl_compared_text b);
