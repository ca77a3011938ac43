/* What an Arrow column holds, from the format strings of its schema. */
#pragma once

#include "formats/arrow/interface.h"
#include "formats/binary.h"

typedef enum {
    KL_ARROW_UNREADABLE,
    KL_ARROW_NUMBERS,
    KL_ARROW_BITS,
    KL_ARROW_NULLS,
    KL_ARROW_DECIMALS,
    KL_ARROW_DAYS,
    KL_ARROW_MOMENTS,
    KL_ARROW_CLOCKS,
    KL_ARROW_DURATIONS,
    KL_ARROW_STRINGS,      /* between offsets of `encoding.size` bytes */
    KL_ARROW_STRING_VIEWS, /* 16 bytes each */
    KL_ARROW_FIXED_STRINGS /* `encoding.size` bytes each */
} kl_arrow_kind;

typedef struct {
    kl_arrow_kind kind;
    kl_encoding encoding; /* of an element as stored, and the dtype that it is gathered in */
    int digits;           /* a decimal's scale, or a time's ticks as a power of ten a second */
    int64_t ticks_a_day;  /* of KL_ARROW_DAYS */
    bool is_binary, has_zone, is_period;
    bool has_dictionary;
    kl_dtype index_dtype;

    /* A list's elements are as the members above say. */
    bool is_list;
    int offset_size; /* 0 if every list has `fixed_length` elements */
    int64_t fixed_length;
} kl_arrow_type;

/* Of nested types, only a list of numbers is readable. */
kl_arrow_type kl_arrow_type_of(const struct ArrowSchema *column);

static inline bool kl_is_arrow_string(kl_arrow_kind kind)
{
    return kind >= KL_ARROW_STRINGS;
}

/* Returns the type's name for `contents`. */
const char *kl_arrow_type_name(const kl_arrow_type *type);
