/* Decimal numbers to float64, correctly rounded, for the loops that read millions of them. */
#pragma once

#include <float.h>
#include <stdlib.h>

#include "kernels/dtype.h"

/* Sets `*value` to digits * 10^exponent, for `digits` over 0, from one 64-bit product (the Eisel-Lemire
 * method). Returns false if the exponent is out of range, or the product too near halfway between two
 * float64s. */
KL_INLINE bool kl_decimal_by_product(uint64_t digits, int64_t exponent, double *value)
{
    enum { LEAST = -48 };

    /* The first 64 bits of each power of ten from 10^LEAST on. */
    static const uint64_t powers[] = {
        0xbb127c53b17ec159, 0xe9d71b689dde71af, 0x9226712162ab070d, 0xb6b00d69bb55c8d1, 0xe45c10c42a2b3b05,
        0x8eb98a7a9a5b04e3, 0xb267ed1940f1c61c, 0xdf01e85f912e37a3, 0x8b61313bbabce2c6, 0xae397d8aa96c1b77,
        0xd9c7dced53c72255, 0x881cea14545c7575, 0xaa242499697392d2, 0xd4ad2dbfc3d07787, 0x84ec3c97da624ab4,
        0xa6274bbdd0fadd61, 0xcfb11ead453994ba, 0x81ceb32c4b43fcf4, 0xa2425ff75e14fc31, 0xcad2f7f5359a3b3e,
        0xfd87b5f28300ca0d, 0x9e74d1b791e07e48, 0xc612062576589dda, 0xf79687aed3eec551, 0x9abe14cd44753b52,
        0xc16d9a0095928a27, 0xf1c90080baf72cb1, 0x971da05074da7bee, 0xbce5086492111aea, 0xec1e4a7db69561a5,
        0x9392ee8e921d5d07, 0xb877aa3236a4b449, 0xe69594bec44de15b, 0x901d7cf73ab0acd9, 0xb424dc35095cd80f,
        0xe12e13424bb40e13, 0x8cbccc096f5088cb, 0xafebff0bcb24aafe, 0xdbe6fecebdedd5be, 0x89705f4136b4a597,
        0xabcc77118461cefc, 0xd6bf94d5e57a42bc, 0x8637bd05af6c69b5, 0xa7c5ac471b478423, 0xd1b71758e219652b,
        0x83126e978d4fdf3b, 0xa3d70a3d70a3d70a, 0xcccccccccccccccc, 0x8000000000000000, 0xa000000000000000,
        0xc800000000000000, 0xfa00000000000000, 0x9c40000000000000, 0xc350000000000000, 0xf424000000000000,
        0x9896800000000000, 0xbebc200000000000, 0xee6b280000000000, 0x9502f90000000000, 0xba43b74000000000,
        0xe8d4a51000000000, 0x9184e72a00000000, 0xb5e620f480000000, 0xe35fa931a0000000, 0x8e1bc9bf04000000,
        0xb1a2bc2ec5000000, 0xde0b6b3a76400000, 0x8ac7230489e80000, 0xad78ebc5ac620000, 0xd8d726b7177a8000,
        0x878678326eac9000, 0xa968163f0a57b400, 0xd3c21bcecceda100, 0x84595161401484a0, 0xa56fa5b99019a5c8,
        0xcecb8f27f4200f3a, 0x813f3978f8940984, 0xa18f07d736b90be5, 0xc9f2c9cd04674ede, 0xfc6f7c4045812296};
    if (exponent < LEAST || exponent >= LEAST + KL_LENGTH(powers)) return false;
    const int zeros = __builtin_clzll(digits);
    const uint64_t product =
        (uint64_t)((unsigned __int128)(digits << zeros) * powers[exponent - LEAST] >> 64);

    /* The product has been cut twice, so it is too small by less than 2. */
    const int extra_bits = 10 + (int)(product >> 63);
    const uint64_t half = UINT64_C(1) << (extra_bits - 1), rest = product & (2 * half - 1);
    if (half - rest < 2) return false;
    const int64_t log2_of_power = exponent * 217706 >> 16, scale = log2_of_power + 1 + extra_bits - zeros;

    /* The significand's leading bit, and any carry from rounding it, add to the exponent. */
    *value = kl_from_bits(((uint64_t)(scale + 1074) << 52) + (product >> extra_bits) + (rest > half));
    return true;
}

/* Sets `*value` to digits * 10^exponent. Returns false if one operation cannot round that correctly. */
KL_INLINE bool kl_quick_decimal(uint64_t digits, int64_t exponent, double *value)
{
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

    /* Where both factors are exact, one operation rounds correctly (Clinger, 1990). That holds up to 2^53,
     * but a lower bound keeps numbers of 15 to 17 digits on one side of the branch. */
    if (digits >> 46 || labs(exponent) >= KL_LENGTH(powers))
        return digits > 0 && kl_decimal_by_product(digits, exponent, value);
    const double whole = (double)(int64_t)digits;
    *value = exponent < 0 ? whole / powers[-exponent] : whole * powers[exponent];
    return true;
}

/* Appends the digits at `*at` to `*digits`, which may wrap. Returns how many there were. */
KL_INLINE int64_t kl_take_digits(const char **at, uint64_t *digits)
{
    const char *start = *at, *next = start;
    for (unsigned digit; (digit = (unsigned)(*next - '0')) < 10; next++) *digits = *digits * 10 + digit;
    *at = next;
    return next - start;
}

/* The same, eight bytes at a time (SWAR), with no branch that depends on a short run's length. It reads up to
 * seven bytes past the first that is no digit. */
KL_INLINE int64_t kl_take_padded_digits(const char **at, uint64_t *digits)
{
    static const uint32_t powers[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
    const uint64_t ones = UINT64_MAX / 0xff;
    const char *start = *at;
    for (;; *at += 8) {
        uint64_t word;
        memcpy(&word, *at, sizeof word);
        word ^= '0' * ones;
        const uint64_t non_digits = (word | (word + (0x80 - 10) * ones)) & 0x80 * ones;
        const int count = non_digits ? __builtin_ctzll(non_digits) / 8 : 8;

        /* The digits move to the top, below zeros, and are then joined in twos, fours and eights. */
        word = word << (32 - 4 * count) << (32 - 4 * count);
        word = (word * (10 << 8 | 1)) >> 8 & UINT64_C(0x00ff00ff00ff00ff);
        word = (word * (100 << 16 | 1)) >> 16 & UINT64_C(0x0000ffff0000ffff);
        *digits = *digits * powers[count] + ((word * (UINT64_C(10000) << 32 | 1)) >> 32);
        if (!non_digits) continue;
        *at += count;
        return *at - start;
    }
}

typedef struct {
    double value;
    uint64_t digits; /* without the sign */
    bool is_integer;
    bool has_bare_exponent; /* with no decimal mark before it, and no sign */
} kl_plain_number;

KL_INLINE const char *kl_scan_plain_number(bool is_padded, const char *at, char decimal,
                                           kl_plain_number *number)
{
    bool negative = *at == '-';
    const char *start = at += negative;
    uint64_t digits = 0, power = 0;
    int64_t count = is_padded ? kl_take_padded_digits(&at, &digits) : kl_take_digits(&at, &digits),
            exponent = 0;
    if (count == 0 || (count > 1 && *start == '0')) return NULL;
    number->is_integer = *at != decimal && (*at | 0x20) != 'e';
    number->has_bare_exponent = (*at | 0x20) == 'e' && at[1] != '-' && at[1] != '+';
    if (*at == decimal) {
        for (at++; digits == 0 && *at == '0'; at++) exponent--;
        int64_t fraction = is_padded ? kl_take_padded_digits(&at, &digits) : kl_take_digits(&at, &digits);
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

/* Reads a number in its commonest form, like -12.5e3. Returns its end, or NULL if it needs kl_parse_cell or
 * is no number. */
KL_INLINE const char *kl_read_plain_number(const char *at, char decimal, kl_plain_number *number)
{
    return kl_scan_plain_number(false, at, decimal, number);
}

/* The same, but quicker, for text from kl_read_text, which has spare bytes after its end. */
KL_INLINE const char *kl_read_padded_number(const char *at, char decimal, kl_plain_number *number)
{
    return kl_scan_plain_number(true, at, decimal, number);
}
