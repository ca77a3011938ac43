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

static bool is_not_available(const kl_notation *notation, kl_text_cell cell)
{
    static const char *const spellings[] = {"NA",     "N/A",     "NaN",     "-NaN",  "null",   "<NA>", "#N/A",
                                            "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!"};
    for (int i = 0; i < notation->missing_word_count; i++) {
        const char *word = notation->missing_words[i];
        if (is_spelled(cell, word) && memcmp(cell.start, word, strlen(word)) == 0) return true;
    }
    return !notation->missing_words && kl_is_among(cell, spellings, KL_LENGTH(spellings));
}

static bool is_missing_number(const kl_notation *notation, kl_number number)
{
    for (int i = 0; i < notation->missing_number_count; i++) {
        kl_number missing = notation->missing_numbers[i];
        bool are_integers = missing.kind != KL_REAL && number.kind != KL_REAL;
        if (missing.real == number.real && (!are_integers || missing.bits == number.bits)) return true;
    }
    return false;
}

static bool is_group_at(const char *at, const char *end)
{
    return end - at >= 3 && is_digit(at[0]) && is_digit(at[1]) && is_digit(at[2]) &&
           (at + 3 == end || !is_digit(at[3]));
}

/* Returns the length of the thousands mark at `at`, or 0. A space and an apostrophe have typeset forms. */
static int thousands_mark(const kl_notation *notation, const char *at, const char *end)
{
    static const struct {
        char mark, typeset[4];
    } marks[] = {{' ', "\xc2\xa0"}, {' ', "\xe2\x80\xaf"}, {'\'', "\xe2\x80\x99"}};
    char mark = *at;
    int length = 1;
    for (int i = 0; mark & 0x80 && i < KL_LENGTH(marks); i++) {
        length = (int)strlen(marks[i].typeset);
        if (end - at >= length && memcmp(at, marks[i].typeset, (size_t)length) == 0) mark = marks[i].mark;
    }
    bool is_mark = notation->thousands ? mark == notation->thousands
                                       : mark == ',' || mark == '.' || mark == '\'' || mark == ' ';
    return is_mark && mark != notation->decimal && is_group_at(at + length, end) ? length : 0;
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

static bool scan_number(const kl_notation *notation, const char *start, const char *end,
                        decimal_number *number)
{
    *number = (decimal_number){.is_integer = true};
    const char *at = take_digits(start, end, number);
    if (at < end && number->count >= 1 && number->count <= 3 && *start != '0')
        for (int length; at < end && (length = thousands_mark(notation, at, end));)
            at = take_digits(at + length, end, number);
    if (at < end && *at == notation->decimal) {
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

/* The cell is trimmed, and not empty. Anything but a number is a word. */
static kl_number number_in(const kl_notation *notation, kl_text_cell cell, bool needs_real)
{
    kl_text_cell digits = cell;
    bool typeset_minus = cell.end - cell.start > 3 && memcmp(cell.start, "\xe2\x88\x92", 3) == 0;
    bool negative = *cell.start == '-' || typeset_minus;
    digits.start += typeset_minus ? 3 : negative || *cell.start == '+';

    decimal_number scanned;
    if (!scan_number(notation, digits.start, digits.end, &scanned)) {
        if (is_spelled(digits, "inf") || is_spelled(digits, "infinity"))
            return (kl_number){KL_REAL, 0, negative ? -(double)INFINITY : (double)INFINITY};
        return (kl_number){KL_WORD, 0, (double)NAN};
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

kl_number kl_parse_cell_in(const kl_notation *notation, kl_text_cell cell, bool needs_real)
{
    trim(&cell);
    if (cell.start == cell.end) return (kl_number){KL_EMPTY, 0, (double)NAN};
    kl_number number = number_in(notation, cell, needs_real || notation->missing_number_count);
    bool is_missing =
        number.kind == KL_WORD ? is_not_available(notation, cell) : is_missing_number(notation, number);
    return is_missing ? (kl_number){KL_NOT_AVAILABLE, 0, (double)NAN} : number;
}

bool kl_is_exponent_code(kl_text_cell cell)
{
    const char *letter = cell.start, *end;
    while (letter < cell.end && is_digit(*letter)) letter++;
    if (letter == cell.start || letter == cell.end) return false;
    for (end = letter + 1; end < cell.end && is_digit(*end);) end++;
    return end == cell.end && (*letter == 'E' || (*letter == 'e' && letter - cell.start > 1));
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
