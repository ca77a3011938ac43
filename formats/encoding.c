/* From stored numbers to native ones. */
#include "engine/core/small_string.h"
#include "formats/binary.h"

bool kl_is_native(const kl_encoding *encoding)
{
    return encoding->size == kl_dtype_size(encoding->dtype) && !encoding->is_packed &&
           (!encoding->big_endian || encoding->size == 1);
}

const char *kl_encoding_name(const kl_encoding *encoding)
{
    int64_t native = kl_dtype_size(encoding->dtype);
    return encoding->size < native   ? "float16"
           : encoding->size > native ? "long double"
                                     : kl_dtype_names[encoding->dtype];
}

/* A normal float16 only needs its fields moved, and its exponent biased anew. */
static float half_to_float(uint16_t half)
{
    uint32_t magnitude = half & 0x7fffU,
             bits = (magnitude << 13) + (magnitude >= 0x7c00 ? 224U << 23 : 112U << 23);
    float value;
    memcpy(&value, &bits, sizeof value);
    if (magnitude < 0x400) value = (float)magnitude * 0x1p-24F;
    return half >> 15 ? -value : value;
}

/* Copies strided numbers, swapping their bytes if `swaps`. Pass a constant `size`, so that the loop is
 * specialised. */
KL_INLINE void gather(int size, char *to, const char *from, int64_t stride, int64_t count, bool swaps)
{
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, from + i * stride, (size_t)size);
        if (swaps) bits = __builtin_bswap64(bits) >> (64 - 8 * size);
        memcpy(to + i * size, &bits, (size_t)size);
    }
}

static void decode_plain(void *to, const char *from, int64_t stride, int64_t count,
                         const kl_encoding *encoding)
{
    bool swaps = encoding->big_endian;
    if (encoding->size > 8) {
        for (int64_t i = 0; i < count; i++) {
            long double value;
            memcpy(&value, from + i * stride, sizeof value);
            ((double *)to)[i] = (double)value;
        }
    } else if (encoding->size < kl_dtype_size(encoding->dtype)) {
        for (int64_t i = 0; i < count; i++) {
            uint16_t half;
            gather(2, (char *)&half, from + i * stride, 0, 1, swaps);
            ((float *)to)[i] = half_to_float(half);
        }
    } else if (!swaps && stride == encoding->size) {
        memcpy(to, from, (size_t)(count * stride));
    } else {
        switch (encoding->size) {
        case 1: gather(1, to, from, stride, count, false); break;
        case 2: gather(2, to, from, stride, count, swaps); break;
        case 4: gather(4, to, from, stride, count, swaps); break;
        default: gather(8, to, from, stride, count, swaps); break;
        }
    }
}

void kl_decode(void *to, const void *from, int64_t stride, int64_t count, const kl_encoding *encoding)
{
    enum { PIECE = 512 };
    const kl_packing *packing = &encoding->packing;
    if (!encoding->is_packed) decode_plain(to, from, stride, count, encoding);
    for (int64_t first = 0; encoding->is_packed && first < count; first += PIECE) {
        double stored[PIECE];
        decode_plain(stored, (const char *)from + first * stride, stride, KL_MIN(PIECE, count - first),
                     encoding);
        for (int64_t i = 0; i < KL_MIN(PIECE, count - first); i++) {
            double number = kl_read_real(stored, encoding->dtype, i),
                   value = number * packing->scale + packing->offset;
            for (int fill = 0; fill < packing->fill_count; fill++)
                if (number == packing->fills[fill]) value = (double)NAN;
            if (packing->dtype == KL_FLOAT32) ((float *)to)[first + i] = (float)value;
            else ((double *)to)[first + i] = value;
        }
    }
}
