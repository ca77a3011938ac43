#include "engine/core/small_string.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

const char *const kl_dtype_names[KL_DTYPES + 1] = {"int8",   "int16",  "int32",  "int64",   "uint8",
                                                   "uint16", "uint32", "uint64", "float32", "float64"};

kl_small_string kl_format_count(int64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRId64, count);
    kl_small_string words = {0};
    char *next = words.text;
    for (int i = 0; i < length; i++) {
        if (i > (count < 0) && (length - i) % 3 == 0) *next++ = ',';
        *next++ = digits[i];
    }
    return words;
}

kl_small_string kl_format_large_count(double count)
{
    return count < 0x1p62 ? kl_format_count((int64_t)count) : kl_format_real(count);
}

kl_small_string kl_format_size(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    int unit = 0;
    for (; bytes >= 1024 && unit + 1 < KL_LENGTH(units); unit++) bytes /= 1024;
    kl_small_string words;
    snprintf(words.text, sizeof words.text, "%.*g %s", bytes < 999.5 ? 3 : 4, bytes, units[unit]);
    return words;
}

kl_small_string kl_format_time(double ms)
{
    kl_small_string words;
    if (ms >= 7200e3) snprintf(words.text, sizeof words.text, "%.1f h", ms / 3600e3);
    else if (ms >= 120e3) snprintf(words.text, sizeof words.text, "%.0f min", ms / 60e3);
    else if (ms >= 999.5) snprintf(words.text, sizeof words.text, "%.3g s", ms / 1e3);
    else if (ms >= 0.1) snprintf(words.text, sizeof words.text, "%.3g ms", ms);
    else snprintf(words.text, sizeof words.text, "%.3f ms", ms);
    return words;
}

kl_small_string kl_format_shape(int ndim, const int64_t *shape)
{
    kl_small_string words = {"1"};
    size_t length = 0;
    for (int i = 0; i < ndim; i++)
        length += (size_t)snprintf(words.text + length, sizeof words.text - length, "%s%" PRId64,
                                   i ? "x" : "", shape[i]);
    return words;
}

kl_small_string kl_format_real(double value)
{
    kl_small_string words;
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(words.text, sizeof words.text, "%.*g", digits, value);
        if (!isfinite(value) || strtod(words.text, NULL) == value) break;
    }
    return words;
}

kl_small_string kl_excerpt(const char *text, int64_t length)
{
    int kept = (int)KL_MIN(length, 60);
    while (kept < length && kept > 0 && ((unsigned char)text[kept] & 0xc0) == 0x80) kept--;
    kl_small_string words;
    snprintf(words.text, sizeof words.text, "%.*s%s", kept, text, kept < length ? "..." : "");
    return words;
}

void kl_append_to_list(char *list, size_t size, const char *item)
{
    size_t length = strlen(list);
    if (length >= 3 && strcmp(list + length - 3, "...") == 0) return;
    bool fits = length + strlen(item) + sizeof ", , ..." <= size;
    snprintf(list + length, size - length, "%s%s", length ? ", " : "", fits ? item : "...");
}
