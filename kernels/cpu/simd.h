/* Vectors as wide as the instruction set that this file is being compiled for. */
#pragma once

#include <math.h>

#include "kernels/dtype.h"

#if defined(__AVX512F__)
#include <immintrin.h>
#define VECTOR_BYTES 64
#define X86(operation) _mm512_##operation
#elif defined(__AVX2__)
#include <immintrin.h>
#define VECTOR_BYTES 32
#define X86(operation) _mm256_##operation
#elif defined(__SSE2__)
#include <emmintrin.h>
#define VECTOR_BYTES 16
#define X86(operation) _mm_##operation
#else
#define VECTOR_BYTES 16
#endif

#ifdef __aarch64__
#include <arm_neon.h>
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
#define VECTOR_REGISTERS 32
#else
#define VECTOR_REGISTERS 16
#endif

/* Makes a short loop straight code, so that the arrays it indexes can live in registers. */
#define UNROLLED _Pragma("GCC unroll 16")

typedef float floats __attribute__((vector_size(VECTOR_BYTES), may_alias));
typedef int32_t ints __attribute__((vector_size(VECTOR_BYTES), may_alias));
typedef double doubles __attribute__((vector_size(VECTOR_BYTES), may_alias));
typedef int64_t longs __attribute__((vector_size(VECTOR_BYTES), may_alias));

typedef float quad __attribute__((vector_size(16)));
typedef double double_quad __attribute__((vector_size(32)));

enum { FLOAT_LANES = VECTOR_BYTES / 4, DOUBLE_LANES = VECTOR_BYTES / 8 };

KL_INLINE floats all_floats(float value)
{
    return value - (floats){0};
}

KL_INLINE doubles all_doubles(double value)
{
    return value - (doubles){0};
}

KL_INLINE ints pick_ints(ints mask, ints yes, ints no)
{
    return (mask & yes) | (~mask & no);
}

KL_INLINE longs pick_longs(longs mask, longs yes, longs no)
{
    return (mask & yes) | (~mask & no);
}

KL_INLINE doubles pick_doubles(longs mask, doubles yes, doubles no)
{
    return (doubles)pick_longs(mask, (longs)yes, (longs)no);
}

KL_INLINE floats lesser(floats a, floats b)
{
#ifdef X86
    return X86(min_ps)(a, b);
#else
    return (floats)pick_ints(a < b, (ints)a, (ints)b);
#endif
}

KL_INLINE floats greater(floats a, floats b)
{
#ifdef X86
    return X86(max_ps)(a, b);
#else
    return (floats)pick_ints(a > b, (ints)a, (ints)b);
#endif
}

/* a * b + c, fused where the processor can. */
KL_INLINE floats multiply_add(floats a, floats b, floats c)
{
#if defined(__FMA__) && VECTOR_BYTES > 16
    return X86(fmadd_ps)(a, b, c);
#elif defined(__aarch64__)
    return vfmaq_f32(c, a, b);
#else
    return a * b + c;
#endif
}

/* a * b + c, always fused. */
KL_INLINE doubles fused(doubles a, doubles b, doubles c)
{
#if defined(__FMA__) && VECTOR_BYTES > 16
    return X86(fmadd_pd)(a, b, c);
#else
    for (int lane = 0; lane < DOUBLE_LANES; lane++) c[lane] = fma(a[lane], b[lane], c[lane]);
    return c;
#endif
}

KL_INLINE floats float_roots(floats squares)
{
#ifdef X86
    return X86(sqrt_ps)(squares);
#else
    for (int lane = 0; lane < FLOAT_LANES; lane++) squares[lane] = sqrtf(squares[lane]);
    return squares;
#endif
}

KL_INLINE doubles double_roots(doubles squares)
{
#ifdef X86
    return X86(sqrt_pd)(squares);
#else
    for (int lane = 0; lane < DOUBLE_LANES; lane++) squares[lane] = sqrt(squares[lane]);
    return squares;
#endif
}

KL_INLINE void transpose(quad square[4])
{
#ifdef X86
    _MM_TRANSPOSE4_PS(square[0], square[1], square[2], square[3]);
#else
    const quad a = square[0], b = square[1], c = square[2], d = square[3];
    UNROLLED for (int i = 0; i < 4; i++) square[i] = (quad){a[i], b[i], c[i], d[i]};
#endif
}

/* Each lane holds two int16. Returns the sum of their two products. */
KL_INLINE ints products_of_pairs(ints a, ints b)
{
    typedef long long whole __attribute__((vector_size(VECTOR_BYTES)));
#if defined(X86)
    return (ints)X86(madd_epi16)((whole)a, (whole)b);
#elif defined(__aarch64__)
    int16x8_t x = (int16x8_t)(whole)a, y = (int16x8_t)(whole)b;
    return (ints)vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
#else
    typedef int16_t shorts __attribute__((vector_size(VECTOR_BYTES)));
    shorts x = (shorts)(whole)a, y = (shorts)(whole)b;
    for (int lane = 0; lane < FLOAT_LANES; lane++)
        a[lane] = x[2 * lane] * y[2 * lane] + x[2 * lane + 1] * y[2 * lane + 1];
    return a;
#endif
}

/* Whether the processor has AVX-512 VNNI, which the first with AVX-512 lack. */
KL_INLINE bool has_vnni(void)
{
#ifdef __AVX512F__
    return __builtin_cpu_supports("avx512vnni");
#else
    return false;
#endif
}

/* Returns sum + products_of_pairs(a, b), in one instruction if `by_vnni`. That is assembly, since the
 * intrinsic would let the compiler use VNNI anywhere. */
KL_INLINE ints add_products_of_pairs(ints sum, ints a, ints b, bool by_vnni)
{
    if (!by_vnni) return sum + products_of_pairs(a, b);
#ifdef __AVX512F__
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#endif
    return sum;
}

/* A comparison's outcome, as a bit a lane. */
KL_INLINE uint32_t lanes_set(ints mask)
{
#if defined(__AVX512F__)
    return _mm512_movepi32_mask((__m512i)mask);
#elif defined(X86)
    return (uint32_t)X86(movemask_ps)((floats)mask);
#else
    uint32_t bits = 0;
    for (int lane = 0; lane < FLOAT_LANES; lane++) bits |= (uint32_t)(mask[lane] & 1) << lane;
    return bits;
#endif
}
