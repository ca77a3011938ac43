/* Reads one text as a date: days since 1970-01-01 UTC, with the time as a fraction. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { KL_DAY_SECONDS = 86400 };

typedef enum {
    KL_NO_DATE,
    KL_YEAR_FIRST_DATE, /* 2024-03-09, 2024/3/9, 2024-03 or 20240309 */
    KL_WORDED_DATE,     /* 9 March 2024, Mar 9, 2024 or 09-Mar-24 */
    KL_YEAR_LAST_DATE   /* 09/03/2024, which only its column can settle */
} kl_date_form;

typedef struct {
    kl_date_form form;
    double day_first, month_first; /* NaN where there is no such day. They differ only with the year last. */
    char separator;
    bool has_short_year; /* of two digits, which are taken as 1969 to 2068 */
} kl_date_reading;

/* A time, with or without a zone, may follow the date. */
kl_date_reading kl_read_date(const char *text);

/* The fraction of a second in a text that kl_read_date reads, which its days hold only roughly. */
int64_t kl_nanoseconds_in(const char *date);

/* Reads the whole text by a strptime format, in which %f is the digits of a fraction of a second. Returns NaN
 * if it does not fit. */
double kl_read_formatted_date(const char *text, const char *format);
