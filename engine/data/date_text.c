#include "engine/data/date_text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "kernels/dtype.h"

static const char *const months[] = {"january", "february", "march",     "april",   "may",      "june",
                                     "july",    "august",   "september", "october", "november", "december"};
static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                       "friday", "saturday", "sunday"};

/* Counts from 1 March, so that a leap day is the last of its year. Returns NaN if there is no such day. */
static double days_of(int year, int month, int day, double seconds)
{
    const bool is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    const int length = month == 2 ? 28 + is_leap : 30 + (month + month / 8) % 2;
    if (year < 1 || month < 1 || month > 12 || day < 1 || day > length) return (double)NAN;
    const int years = year - (month < 3), day_of_year = (153 * ((month + 9) % 12) + 2) / 5 + day - 1,
              days = 365 * years + years / 4 - years / 100 + years / 400 + day_of_year - 719468;
    return ((double)days * KL_DAY_SECONDS + seconds) / KL_DAY_SECONDS;
}

typedef struct {
    int value;
    int digits; /* 0 for a month's name, or for no number */
} field;

static field take_digits(const char **at, int most)
{
    field number = {0};
    for (; number.digits < most && **at >= '0' && **at <= '9'; number.digits++)
        number.value = 10 * number.value + *(*at)++ - '0';
    return number;
}

static double take_fraction(const char **at)
{
    const field fraction = take_digits(at, 9);
    double whole = 1;
    for (int i = 0; i < fraction.digits; i++) whole *= 10;
    *at += strspn(*at, "0123456789");
    return fraction.value / whole;
}

/* Takes a lower-case word, in either case, if it comes next. */
static bool take(const char **at, const char *word)
{
    size_t length = 0;
    for (; word[length]; length++)
        if (((*at)[length] | ((*at)[length] >= 'A' ? 0x20 : 0)) != word[length]) return false;
    *at += length;
    return true;
}

static void skip(const char **at, const char *characters)
{
    while (**at && strchr(characters, **at)) ++*at;
}

/* Takes three or more letters of one of the names. Returns its number from 1, or else 0. */
static int take_name(const char **at, const char *const *names, int count)
{
    size_t length = 0;
    while (((*at)[length] | 0x20) >= 'a' && ((*at)[length] | 0x20) <= 'z') length++;
    for (int i = 0; length >= 3 && i < count; i++) {
        if (strncasecmp(*at, names[i], length) != 0) continue;
        *at += length;
        return i + 1;
    }
    return 0;
}

static field take_field(const char **at)
{
    const field number = take_digits(at, 8);
    if (!number.digits) return (field){take_name(at, months, KL_LENGTH(months)), 0};
    if (**at > '9') (void)(take(at, "st") || take(at, "nd") || take(at, "rd") || take(at, "th"));
    return number;
}

/* Returns a zone's offset in seconds, which is 0 if none comes next, and NaN if it is malformed. */
static double take_zone(const char **at)
{
    skip(at, " ");
    (void)(take(at, "z") || take(at, "utc") || take(at, "gmt"));
    const int sign = take(at, "+") ? 1 : -take(at, "-");
    if (!sign) return 0;
    const field hours = take_digits(at, 2);
    take(at, ":");
    const field minutes = take_digits(at, 2);
    return hours.digits && hours.value < 24 && minutes.value < 60
               ? sign * 60.0 * (60 * hours.value + minutes.value)
               : (double)NAN;
}

/* Returns the seconds after midnight UTC of what follows a date, or NaN if that is not a time. */
static double seconds_of(const char *at)
{
    skip(&at, " ,T");
    if (!*at) return 0;
    const field hour = take_digits(&at, 2), minute = take(&at, ":") ? take_digits(&at, 2) : (field){0},
                second = take(&at, ":") ? take_digits(&at, 2) : (field){0, 2};
    const double fraction = take(&at, ".") || take(&at, ",") ? take_fraction(&at) : 0;
    skip(&at, " ");
    const bool is_pm = take(&at, "pm"), has_half = is_pm || take(&at, "am");
    const double zone = take_zone(&at);
    skip(&at, " ");
    if (*at || !hour.digits || minute.digits != 2 || second.digits != 2 ||
        hour.value > (has_half ? 12 : 23) || minute.value > 59 || second.value > 60)
        return (double)NAN;
    return 3600 * (has_half ? hour.value % 12 + 12 * is_pm : hour.value) + 60 * minute.value + second.value -
           zone + fraction;
}

static bool is_short(field part)
{
    return part.digits == 1 || part.digits == 2;
}

/* Says which of the fields is the year, the month and the day. With the year last, the day is taken first. */
static kl_date_form arrange(const field *parts, int count, char separator, field *year, int *month, int *day)
{
    const field a = parts[0], b = parts[1], c = parts[2];
    if (count == 1 && a.digits == 8) {
        *year = (field){a.value / 10000, 4}, *month = a.value / 100 % 100, *day = a.value % 100;
        return KL_YEAR_FIRST_DATE;
    }
    if (a.digits == 4 && b.digits <= 2 && (count == 3 ? is_short(c) : count == 2 && separator != '.')) {
        *year = a, *month = b.value, *day = count == 3 ? c.value : 1;
        return b.digits ? KL_YEAR_FIRST_DATE : KL_WORDED_DATE;
    }
    if (count == 2 && !a.digits && b.digits == 4) {
        *year = b, *month = a.value, *day = 1;
        return KL_WORDED_DATE;
    }
    if (a.digits > 2 || b.digits > 2 || a.digits + b.digits == 0 || (c.digits != 2 && c.digits != 4))
        return KL_NO_DATE;
    *year = c, *month = a.digits ? b.value : a.value, *day = a.digits ? a.value : b.value;
    if (!a.digits || !b.digits) return KL_WORDED_DATE;

    /* 1.2.10 is a version number. */
    const bool is_version = separator == '.' && a.digits + b.digits + c.digits < 6;
    return is_version || !strchr("-/.", separator) ? KL_NO_DATE : KL_YEAR_LAST_DATE;
}

kl_date_reading kl_read_date(const char *text)
{
    kl_date_reading read = {0};
    const char *at = text;
    skip(&at, " ");
    if (take_name(&at, weekdays, KL_LENGTH(weekdays))) skip(&at, " ,.");
    field parts[3] = {0}, year = {0};
    int count = 0, month = 0, day = 0;
    for (const char *next = at; count < 3 && parts->digits < 8; count++) {
        const field part = take_field(&next);
        if (!part.value && !part.digits) break;
        parts[count] = part;
        at = next;
        if (count == 0) read.separator = *next;
        skip(&next, "-/., ");
    }
    read.form = arrange(parts, count, read.separator, &year, &month, &day);
    read.has_short_year = year.digits == 2;
    if (read.has_short_year) year.value += year.value < 69 ? 2000 : 1900;
    const double seconds = read.form == KL_NO_DATE ? (double)NAN : seconds_of(at);
    read.day_first = days_of(year.value, month, day, seconds);
    /* NOLINTNEXTLINE(readability-suspicious-call-argument): this reading swaps them */
    read.month_first =
        read.form == KL_YEAR_LAST_DATE ? days_of(year.value, day, month, seconds) : read.day_first;
    if (isnan(read.day_first) && isnan(read.month_first)) read.form = KL_NO_DATE;
    return read;
}

int64_t kl_nanoseconds_in(const char *date)
{
    const char *at = strchr(date, ':');
    if (!at || !(at = strpbrk(at, ".,"))) return 0;
    at++;
    return llrint(take_fraction(&at) * 1e9);
}

double kl_read_formatted_date(const char *text, const char *format)
{
    struct tm parts = {.tm_year = 70, .tm_mday = 1};
    const char *mark = strstr(format, "%f"), *at = text;
    double fraction = 0;
    if (mark) {
        char head[128];
        snprintf(head, sizeof head, "%.*s", (int)(mark - format), format);
        at = strptime(at, head, &parts);
        if (at) fraction = take_fraction(&at);
    }
    if (at) at = strptime(at, mark ? mark + 2 : format, &parts);
    if (!at || at[strspn(at, " ")] || parts.tm_year > 9999 - 1900) return (double)NAN;
    const long seconds = 3600L * parts.tm_hour + 60L * parts.tm_min + parts.tm_sec - parts.tm_gmtoff;
    return days_of(parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday, (double)seconds + fraction);
}
