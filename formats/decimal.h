/* Decimal numbers to float64, correctly rounded, for the loops that read millions of them. */
#pragma once

#include <float.h>
#include <stdlib.h>

#include "kernels/dtype.h"

/* Sets `*value` to digits * 10^exponent. Returns false if one operation cannot round that correctly. */
KL_INLINE bool kl_quick_decimal(uint64_t digits, int64_t exponent, double *value)
{
    static const long double powers[] = {1e0L,  1e1L,  1e2L,  1e3L,  1e4L,  1e5L,  1e6L,  1e7L,  1e8L,  1e9L,
                                         1e10L, 1e11L, 1e12L, 1e13L, 1e14L, 1e15L, 1e16L, 1e17L, 1e18L, 1e19L,
                                         1e20L, 1e21L, 1e22L, 1e23L, 1e24L, 1e25L, 1e26L, 1e27L};
    static const double short_powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                          1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                          1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

    /* Where both factors are exact, one operation rounds correctly (Clinger, 1990). */
    if (digits <= UINT64_C(1) << 53 && labs(exponent) < KL_LENGTH(short_powers)) {
        double is_integer = (double)(int64_t)digits;
        *value = exponent < 0 ? is_integer / short_powers[-exponent] : is_integer * short_powers[exponent];
        return true;
    }
    if (LDBL_MANT_DIG < 64 || labs(exponent) >= KL_LENGTH(powers)) return false;

    /* Otherwise the operation is done in long double. Rounding that again can err only from halfway between
     * two float64s, which is when its mirror image, as far again on the other side, is a float64 too. */
    long double wide = exponent < 0 ? digits / powers[-exponent] : digits * powers[exponent];
    *value = (double)wide;
    long double mirrored = wide + (wide - *value);
    return mirrored == wide || (double)mirrored != mirrored;
}

/* Appends the digits at `*at` to `*digits`, which may wrap. Returns how many there were. */
KL_INLINE int64_t kl_take_digits(const char **at, uint64_t *digits)
{
    const char *start = *at, *next = start;
    for (unsigned digit; (digit = (unsigned)(*next - '0')) < 10; next++) *digits = *digits * 10 + digit;
    *at = next;
    return next - start;
}

typedef struct {
    double value;
    uint64_t digits; /* without the sign */
    bool is_integer;
    bool has_bare_exponent; /* with no decimal mark before it, and no sign */
} kl_plain_number;

/* Reads a number in its commonest form, like -12.5e3. Returns its end, or NULL if it needs kl_parse_cell or
 * is no number. */
KL_INLINE const char *kl_read_plain_number(const char *at, char decimal, kl_plain_number *number)
{
    bool negative = *at == '-';
    const char *start = at += negative;
    uint64_t digits = 0, power = 0;
    int64_t count = kl_take_digits(&at, &digits), exponent = 0;
    if (count == 0 || (count > 1 && *start == '0')) return NULL;
    number->is_integer = *at != decimal && (*at | 0x20) != 'e';
    number->has_bare_exponent = (*at | 0x20) == 'e' && at[1] != '-' && at[1] != '+';
    if (*at == decimal) {
        for (at++; digits == 0 && *at == '0'; at++) exponent--;
        int64_t fraction = kl_take_digits(&at, &digits);
        count += fraction - (*start == '0');
        exponent -= fraction;
    }
    if ((*at | 0x20) == 'e') {
        bool negative_exponent = *++at == '-';
        at += negative_exponent || *at == '+';
        int64_t length = kl_take_digits(&at, &power);
        if (length == 0 || length > 4) return NULL;
        exponent += negative_exponent ? -(int64_t)power : (int64_t)power;
    }
    if (count > 19 || !kl_quick_decimal(digits, exponent, &number->value)) return NULL;
    number->value = kl_from_bits(kl_bits_of(number->value) | (uint64_t)negative << 63);
    number->digits = digits;
    return at;
}
