#include "formats/arrow/type.h"

#include <stdlib.h>

static kl_arrow_type type_of(kl_arrow_kind kind, kl_dtype dtype, int64_t size)
{
    return (kl_arrow_type){kind, .encoding = {dtype, .size = (int)size}};
}

/* Returns the dtype of a format like "i", or KL_DTYPES. */
static kl_dtype dtype_of(const char *format)
{
    static const char letters[KL_DTYPES] = {'c', 's', 'i', 'l', 'C', 'S', 'I', 'L', 'f', 'g'};
    const char *letter = format[0] && !format[1] ? memchr(letters, format[0], KL_DTYPES) : NULL;
    return letter ? (kl_dtype)(letter - letters) : KL_DTYPES;
}

/* The format is d:PRECISION,SCALE[,BITS]. Decimals are gathered as their bytes. */
static kl_arrow_type decimal_type(const char *format)
{
    char *end = strchr(format, ',');
    const long scale = end ? strtol(end + 1, &end, 10) : 0,
               bits = end && *end ? strtol(end + 1, NULL, 10) : 128;
    kl_arrow_type type =
        type_of(labs(scale) <= 300 ? KL_ARROW_DECIMALS : KL_ARROW_UNREADABLE, KL_UINT8, bits / 8);
    type.digits = (int)scale;
    return type;
}

/* The format is t, a letter for the kind, and one for the unit. A timestamp's zone follows a colon. */
static kl_arrow_type time_type(const char *format)
{
    const char kind = format[1], unit = format[2];
    const kl_dtype dtype = unit == 'D' || (kind == 't' && (unit == 's' || unit == 'm')) ? KL_INT32 : KL_INT64;
    kl_arrow_type type = type_of(kind == 'd'   ? KL_ARROW_DAYS
                                 : kind == 's' ? KL_ARROW_MOMENTS
                                 : kind == 't' ? KL_ARROW_CLOCKS
                                 : kind == 'D' ? KL_ARROW_DURATIONS
                                               : KL_ARROW_UNREADABLE,
                                 dtype, kl_dtype_size(dtype));
    type.digits = unit == 'm' ? 3 : unit == 'u' ? 6 : unit == 'n' ? 9 : 0;
    type.ticks_a_day = unit == 'm' ? 86400000 : 1;
    type.has_zone = kind == 's' && strlen(format) > strlen("tss:");
    return type;
}

static kl_arrow_type flat_type(const char *format)
{
    const kl_dtype dtype = dtype_of(format);
    if (dtype != KL_DTYPES) return type_of(KL_ARROW_NUMBERS, dtype, kl_dtype_size(dtype));
    switch (format[0]) {
    case 'e': return type_of(KL_ARROW_NUMBERS, KL_FLOAT32, 2);
    case 'b': return type_of(KL_ARROW_BITS, KL_UINT8, 1);
    case 'n': return type_of(KL_ARROW_NULLS, KL_FLOAT64, 8);
    case 'd': return decimal_type(format);
    case 't': return time_type(format);
    case 'u':
    case 'z': return type_of(KL_ARROW_STRINGS, KL_INT32, 4);
    case 'U':
    case 'Z': return type_of(KL_ARROW_STRINGS, KL_INT32, 8);
    case 'v': return type_of(KL_ARROW_STRING_VIEWS, KL_INT32, 16);
    case 'w': return type_of(KL_ARROW_FIXED_STRINGS, KL_INT32, strtol(format + 2, NULL, 10));
    default: return (kl_arrow_type){0};
    }
}

/* Metadata is a count of pairs, and then each key and value after its length, all as int32. */
static bool is_pandas_period(const char *metadata)
{
    static const char name[] = "pandas.period";
    int32_t pairs = 0, length = 0;
    if (metadata) memcpy(&pairs, metadata, sizeof pairs);
    for (int64_t i = 0, at = sizeof pairs; i < 2 * (int64_t)pairs; i++, at += length) {
        memcpy(&length, metadata + at, sizeof length);
        at += (int64_t)sizeof length;
        if (length == sizeof name - 1 && memcmp(metadata + at, name, sizeof name - 1) == 0) return true;
    }
    return false;
}

kl_arrow_type kl_arrow_type_of(const struct ArrowSchema *column)
{
    const char *format = column->format;
    if (strcmp(format, "+l") == 0 || strcmp(format, "+L") == 0 || strncmp(format, "+w:", 3) == 0) {
        kl_arrow_type type = flat_type(column->children[0]->format);
        if ((type.kind != KL_ARROW_NUMBERS && type.kind != KL_ARROW_BITS) || column->children[0]->dictionary)
            return (kl_arrow_type){0};
        type.is_list = true;
        type.offset_size = format[1] == 'l' ? 4 : format[1] == 'L' ? 8 : 0;
        type.fixed_length = type.offset_size ? 0 : strtol(format + 3, NULL, 10);
        return type;
    }
    const struct ArrowSchema *values = column->dictionary ? column->dictionary : column;
    kl_arrow_type type = values->dictionary ? (kl_arrow_type){0} : flat_type(values->format);
    type.is_binary = kl_is_arrow_string(type.kind) && !strpbrk(values->format, "uU");
    type.is_period = is_pandas_period(column->metadata);
    type.has_dictionary = column->dictionary;
    type.index_dtype = dtype_of(format);
    return type;
}

const char *kl_arrow_type_name(const kl_arrow_type *type)
{
    switch (type->kind) {
    case KL_ARROW_UNREADABLE: return "nested";
    case KL_ARROW_NUMBERS:
    case KL_ARROW_BITS:
    case KL_ARROW_NULLS: return kl_encoding_name(&type->encoding);
    case KL_ARROW_DECIMALS: return "decimal";
    case KL_ARROW_DAYS:
    case KL_ARROW_MOMENTS: return "date";
    case KL_ARROW_CLOCKS: return "time";
    case KL_ARROW_DURATIONS: return "duration";
    default: return type->is_binary ? "binary" : "text";
    }
}
