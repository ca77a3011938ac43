#include "formats/scanner.h"

#include <ctype.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#include "formats/cells.h"
#include "formats/decimal.h"

kl_status kl_scanner_open(kl_job *job, const kl_input *input, const char *format, kl_text_options options,
                          kl_scanner *scanner)
{
    *scanner = (kl_scanner){job, input, format, .at = ""};
    if (kl_read_text(job, input, options, &scanner->text) == KL_OK) scanner->at = scanner->text.bytes;
    scanner->reported = scanner->at;
    kl_begin_step(job, 1);
    return job->status;
}

bool kl_refuse_line(kl_scanner *from, const char *format, ...)
{
    if (from->job->status != KL_OK) return false;
    char reason[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    const char *line = from->at;
    while (line > from->text.bytes && line[-1] != '\n') line--;
    if (*line)
        kl_fail(from->job, KL_FILE_ERROR, "line %ld of %s, \"%s\", cannot be read as %s: %s",
                kl_line_of(&from->text, line), from->input->path, kl_line_excerpt(line).text, from->format,
                reason);
    else
        kl_fail(from->job, KL_FILE_ERROR, "%s is cut short, or is not %s: at its end, %s", from->input->path,
                from->format, reason);
    return false;
}

void kl_skip_line(kl_scanner *from)
{
    from->at = strchrnul(from->at, '\n');
    from->at += *from->at == '\n';
}

bool kl_skip_to_content(kl_scanner *from, char comment)
{
    enum { BYTES_A_REPORT = 1 << 20 };
    while (kl_skip_spaces(from) == '\n' || (comment && *from->at == comment)) kl_skip_line(from);
    if (from->at - from->reported > BYTES_A_REPORT) {
        from->reported = from->at;
        kl_advance(from->job, (double)(from->at - from->text.bytes) / (double)from->text.length);
    }
    return *from->at && from->job->status == KL_OK;
}

bool kl_expect_line_end(kl_scanner *from, char comment)
{
    return kl_skip_spaces(from) == '\n' || *from->at == comment ||
           kl_refuse_line(from, "it should end before \"%s\"", kl_line_excerpt(from->at).text);
}

bool kl_take_word(kl_scanner *from, const char *word)
{
    const size_t length = strlen(word);
    kl_skip_spaces(from);
    if (strncasecmp(from->at, word, length) != 0 || !strchr(" \t\n", from->at[length])) return false;
    from->at += length;
    return true;
}

const char *kl_parse_real(const char *at, double *value)
{
    kl_plain_number plain;
    const char *plain_end = kl_read_plain_number(at, '.', &plain);
    if (plain_end) *value = plain.value;
    if (plain_end || isspace((unsigned char)*at)) return plain_end;
    char *end;
    locale_t locale = newlocale(LC_ALL_MASK, "C", NULL);
    *value = strtod_l(at, &end, locale);
    freelocale(locale);
    return end > at ? end : NULL;
}

/* Whether a number may end here: 12 is no number in 12.5, 12kg or 12-3. */
static bool is_boundary(char next)
{
    return !isalnum((unsigned char)next) && next != '.' && next != '-' && next != '+' && !(next & 0x80);
}

bool kl_scan_real(kl_scanner *from, double *value)
{
    kl_skip_spaces(from);
    const char *end = kl_parse_real(from->at, value);
    if (!end || !is_boundary(*end)) return kl_refuse_line(from, "a number is wanted");
    from->at = end;
    return from->job->status == KL_OK;
}

static bool scan_wide_integer(kl_scanner *from, __int128_t least, __int128_t most, __int128_t *value)
{
    const bool is_negative = kl_skip_spaces(from) == '-';
    const char *start = from->at + (is_negative || *from->at == '+'), *end = start;
    for (*value = 0; isdigit((unsigned char)*end) && *value <= UINT64_MAX; end++)
        *value = *value * 10 + (*end - '0');
    if (is_negative) *value = -*value;
    if (end == start || !is_boundary(*end) || *value < least || *value > most) return false;
    from->at = end;
    return from->job->status == KL_OK;
}

bool kl_scan_integer(kl_scanner *from, int64_t least, int64_t most, const char *what, int64_t *value)
{
    __int128_t wide;
    const bool fits = scan_wide_integer(from, least, most, &wide);
    *value = fits ? (int64_t)wide : least;
    if (fits) return true;
    if (most == INT64_MAX) return kl_refuse_line(from, "%s is wanted, as a whole number", what);
    return kl_refuse_line(from, "%s is wanted, from %ld to %s", what, least, kl_format_count(most).text);
}

bool kl_scan_element(kl_scanner *from, kl_value *array, int64_t index)
{
    if (kl_is_float(array->dtype)) {
        double real = 0;
        if (!kl_scan_real(from, &real)) return false;
        kl_set_real(array, index, real);
        return true;
    }
    const __int128_t span = (__int128_t)1 << 8 * kl_dtype_size(array->dtype),
                     least = kl_is_signed(array->dtype) ? -span / 2 : 0;
    __int128_t integer;
    if (!scan_wide_integer(from, least, least + span - 1, &integer))
        return kl_refuse_line(from, "a whole number that fits %s is wanted", kl_dtype_names[array->dtype]);
    kl_write_integer(array->data, array->dtype, index, (int64_t)integer);
    return true;
}

bool kl_expect_numbers(kl_scanner *from, double count)
{
    if (from->job->status == KL_OK && 2 * count > (double)(from->text.bytes + from->text.length - from->at))
        kl_fail(from->job, KL_FILE_ERROR,
                "%s is cut short: it cannot hold the %s numbers that it declares. Fetch or save it again",
                from->input->path, kl_format_large_count(count).text);
    return from->job->status == KL_OK;
}
