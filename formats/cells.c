#include "formats/cells.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "formats/decimal.h"

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_padding(char c, char separator)
{
    return c == ' ' || (c == '\t' && separator != '\t');
}

kl_small_string kl_cell_excerpt(kl_text_cell cell)
{
    return kl_excerpt(cell.start, cell.end - cell.start);
}

kl_small_string kl_line_excerpt(const char *start)
{
    return kl_excerpt(start, (int64_t)strcspn(start, "\n"));
}

static bool is_spelled(kl_text_cell cell, const char *word)
{
    return strlen(word) == (size_t)(cell.end - cell.start) &&
           strncasecmp(cell.start, word, strlen(word)) == 0;
}

bool kl_is_among(kl_text_cell cell, const char *const *words, int count)
{
    for (int i = 0; i < count; i++)
        if (cell.start < cell.end && (*cell.start | 0x20) == (*words[i] | 0x20) && is_spelled(cell, words[i]))
            return true;
    return false;
}

bool kl_is_placeholder(kl_text_cell cell)
{
    static const char *const spellings[] = {
        "?",    ".",   "..",      "-",    "--",  "\xe2\x80\x93", "\xe2\x80\x94",
        "None", "nil", "missing", "n.a.", "#NA", "\\N"};
    return kl_is_among(cell, spellings, KL_LENGTH(spellings));
}

static bool is_not_available(kl_text_cell cell)
{
    static const char *const spellings[] = {"NA",     "N/A",     "NaN",     "-NaN",  "null",   "<NA>", "#N/A",
                                            "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!"};
    return kl_is_among(cell, spellings, KL_LENGTH(spellings));
}

const char *kl_skip_to_record(const char *line, char separator)
{
    for (;;) {
        const char *at = line;
        while (*at == ' ' || *at == '\t') at++;
        const char *after = at;
        bool is_comment = *at == '#' && (at[1] != separator || separator == ' ' || separator == '\n') &&
                          !is_not_available(kl_next_cell(&after, separator));
        while (!is_comment && *at != '\n' &&
               (*at == separator || *at == ' ' || *at == '\t' ||
                (at[0] == '"' && at[1] == '"' && at[2] != '"' && separator != '\n')))
            at += *at == '"' ? 2 : 1;
        if (!is_comment && *at != '\n') return *at ? line : at;
        line = strchr(at, '\n') + 1;
    }
}

/* Returns the quote that closes the one at `at`, or NULL. */
static const char *closing_quote(const char *at)
{
    while ((at = strchr(at + 1, '"')) && at[1] == '"') at++;
    return at;
}

kl_text_cell kl_next_cell(const char **cursor, char separator)
{
    const char *at = *cursor;
    while (is_padding(*at, separator)) at++;
    kl_text_cell cell = {.start = at};
    const char *close = *at == '"' ? closing_quote(at) : NULL;
    cell.unclosed = *at == '"' && !close;
    if (close) at = close + 1;
    while (*at != separator && *at != '\n' && !(separator == ' ' && *at == '\t')) at++;

    for (cell.end = at; cell.end > cell.start && is_padding(cell.end[-1], separator);) cell.end--;
    cell.quoted = close && cell.end == close + 1;
    cell.start += cell.quoted;
    cell.end -= cell.quoted;
    while (separator == ' ' && is_padding(*at, separator)) at++;
    cell.last = *at == '\n';
    *cursor = cell.last || separator != ' ' ? at + 1 : at;
    return cell;
}

int64_t kl_skip_record(const char **at, char separator)
{
    int64_t count = 1;
    while (!kl_next_cell(at, separator).last) count++;
    return count;
}

/* Returns the length of the thousands separator at `at`, or 0. */
static int thousands_separator(const char *at, const char *end, char decimal)
{
    static const char *const marks[] = {",", ".", "'", " ", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x99"};
    for (int i = 0; *at != decimal && i < KL_LENGTH(marks); i++) {
        int length = (int)strlen(marks[i]);
        const char *group = at + length;
        if (end - at >= length + 3 && memcmp(at, marks[i], (size_t)length) == 0 && is_digit(group[0]) &&
            is_digit(group[1]) && is_digit(group[2]) && (group + 3 == end || !is_digit(group[3])))
            return length;
    }
    return 0;
}

/* A number as digits * 10^exponent. */
typedef struct {
    uint64_t digits;
    bool overflowed;
    int64_t count, exponent;
    bool is_integer;
    const char *digits_end;
} decimal_number;

static const char *take_digits(const char *at, const char *end, decimal_number *number)
{
    for (; at < end && is_digit(*at); at++, number->count++)
        number->overflowed |= (int)__builtin_mul_overflow(number->digits, 10, &number->digits) |
                              (int)__builtin_add_overflow(number->digits, *at - '0', &number->digits);
    return at;
}

static const char *take_exponent(const char *at, const char *end, decimal_number *number)
{
    const char *digit = at + 1 + (at + 1 < end && (at[1] == '-' || at[1] == '+'));
    bool marked = *at == 'e' || *at == 'E' || (*at == 'D' && !number->is_integer); /* D is Fortran's */
    if (!marked || digit >= end || !is_digit(*digit)) return at;
    int64_t exponent = 0;
    for (; digit < end && is_digit(*digit); digit++)
        exponent = KL_MIN(exponent * 10 + (*digit - '0'), 100000);
    number->exponent += at[1] == '-' ? -exponent : exponent;
    number->is_integer = false;
    return digit;
}

static bool scan_number(const char *start, const char *end, char decimal, decimal_number *number)
{
    *number = (decimal_number){.is_integer = true};
    const char *at = take_digits(start, end, number);
    if (at < end && number->count >= 1 && number->count <= 3 && *start != '0')
        for (int length; at < end && (length = thousands_separator(at, end, decimal));)
            at = take_digits(at + length, end, number);
    if (at < end && *at == decimal) {
        int64_t before = number->count;
        at = take_digits(at + 1, end, number);
        number->exponent = before - number->count;
        number->is_integer = false;
    }
    number->digits_end = at;
    if (at < end && number->count > 0) at = take_exponent(at, end, number);
    bool is_code = number->is_integer && number->count > 1 && *start == '0'; /* like 00123 */
    return at == end && number->count > 0 && !is_code;
}

static double value_of(const decimal_number *number, const char *start)
{
    double value;
    if (!number->overflowed && kl_quick_decimal(number->digits, number->exponent, &value)) return value;

    /* strtod gets the digits without a decimal mark, so that it reads them alike in any locale. No float64
     * needs more than 767 digits. */
    enum { MAX_DIGITS = 800 };
    char plain[MAX_DIGITS + 32];
    int length = 0;
    int64_t exponent = number->exponent;
    for (const char *at = start; at < number->digits_end; at++) {
        if (!is_digit(*at) || (length == 0 && *at == '0')) continue;
        if (length < MAX_DIGITS) plain[length++] = *at;
        else exponent++;
    }
    if (length == 0) return 0;
    snprintf(plain + length, sizeof plain - (size_t)length, "e%ld", exponent);
    return strtod(plain, NULL);
}

static void trim(kl_text_cell *cell)
{
    const char *no_break = "\xc2\xa0";
    for (;;) {
        int64_t length = cell->end - cell->start;
        if (length >= 1 && *cell->start == ' ') cell->start++;
        else if (length >= 1 && cell->end[-1] == ' ') cell->end--;
        else if (length >= 2 && memcmp(cell->start, no_break, 2) == 0) cell->start += 2;
        else if (length >= 2 && memcmp(cell->end - 2, no_break, 2) == 0) cell->end -= 2;
        else return;
    }
}

kl_number kl_parse_cell(kl_text_cell cell, char decimal, bool needs_real)
{
    trim(&cell);
    if (cell.start == cell.end) return (kl_number){KL_EMPTY, 0, (double)NAN};
    kl_text_cell digits = cell;
    bool typeset_minus = cell.end - cell.start > 3 && memcmp(cell.start, "\xe2\x88\x92", 3) == 0;
    bool negative = *cell.start == '-' || typeset_minus;
    digits.start += typeset_minus ? 3 : negative || *cell.start == '+';

    decimal_number scanned;
    if (!scan_number(digits.start, digits.end, decimal, &scanned)) {
        if (is_spelled(digits, "inf") || is_spelled(digits, "infinity"))
            return (kl_number){KL_REAL, 0, negative ? -(double)INFINITY : (double)INFINITY};
        return (kl_number){is_not_available(cell) ? KL_NOT_AVAILABLE : KL_WORD, 0, (double)NAN};
    }
    kl_number number = {scanned.is_integer ? KL_HUGE_INTEGER : KL_REAL,
                        negative ? -scanned.digits : scanned.digits,
                        needs_real ? value_of(&scanned, digits.start) : 0};
    if (negative) number.real = -number.real;
    if (scanned.is_integer && !scanned.overflowed) {
        if (scanned.digits <= (uint64_t)INT64_MAX + negative) number.kind = KL_INTEGER;
        else if (!negative) number.kind = KL_LARGE_INTEGER;
    }
    return number;
}

bool kl_is_number_with_unit(kl_text_cell cell, char decimal)
{
    static const char *const units[] = {"-", "(", "$", "\xe2\x82\xac", "\xc2\xa3", "\xc2\xa5", "%", ")"};
    for (int i = 0; i < KL_LENGTH(units); i++) {
        int64_t length = (int64_t)strlen(units[i]);
        if (cell.end - cell.start > length && memcmp(cell.start, units[i], (size_t)length) == 0)
            cell.start += length;
        if (cell.end - cell.start > length && memcmp(cell.end - length, units[i], (size_t)length) == 0)
            cell.end -= length;
    }
    return kl_is_number(kl_parse_cell(cell, decimal, false).kind);
}
