/* The primitives of dense layers: plain C, and Arm DSP instructions that give the same bits.
 * Define ET_NO_DSP to use the plain C everywhere.
 */
#ifndef ET_DSP_H
#define ET_DSP_H

#include "et_fixed.h"
#include "et_hints.h"

#if defined(__GNUC__) && defined(__thumb2__) && defined(__ARM_FEATURE_DSP) && \
    defined(__ARMEL__) && !defined(ET_NO_DSP)
#define ET_DSP 1
#else
#define ET_DSP 0
#endif

/* The running sums of four neurons. */
typedef struct {
    int32_t a, b, c, d;
} et_sums;

/* x limited to [low, high]. */
ET_INLINE int32_t et_between(int32_t x, int32_t low, int32_t high)
{
    return x < low ? low : x > high ? high : x;
}

/* x limited to 16 bits. */
ET_INLINE int16_t et_saturate16(int32_t x)
{
#if ET_DSP
    __asm__("ssat %0, #16, %0" : "+r"(x) : : "cc");
    return (int16_t)x;
#else
    return (int16_t)et_between(x, INT16_MIN, INT16_MAX);
#endif
}

/* x limited to 8 bits. */
ET_INLINE int32_t et_saturate8(int32_t x)
{
#if ET_DSP
    __asm__("ssat %0, #8, %0" : "+r"(x) : : "cc");
    return x;
#else
    return et_between(x, -128, 127);
#endif
}

/* sum + a * b / 2^32, rounded down. The caller rules out overflow. */
ET_INLINE int32_t et_add_high(int32_t sum, int32_t a, int32_t b)
{
#if ET_DSP
    int32_t result;
    __asm__("smmla %0, %1, %2, %3" : "=r"(result) : "r"(a), "r"(b), "r"(sum));
    return result;
#else
    return sum + et_mul_high(a, b);
#endif
}

/* x * (high * 2^32 + low) / 2^64, rounded to nearest with ties up. */
ET_INLINE int32_t et_mul_q64(int32_t x, int32_t high, int32_t low)
{
#if ET_DSP
    int32_t result;
    __asm__("smmul %1, %2, %1\n\t"
            "asr %0, %1, #31\n\t"
            "smlal %1, %0, %2, %3\n\t"
            "add %0, %0, %1, lsr #31"
            : "=&r"(result), "+&r"(low)
            : "r"(x), "r"(high));
    return result;
#else
    return (int32_t)((et_mul_wide(x, high) + ((int64_t)et_mul_high(x, low) - INT32_MIN)) >> 32);
#endif
}

/* Adds four inputs' products to four neurons' sums, and moves both pointers on. The 16 weights
 * are a0 a1 b0 b1 c0 c1 d0 d1 a2 a3 b2 b3 ... Both arrays are ET_WORD_ALIGNED, and the caller
 * rules out overflow. */
ET_INLINE void et_accumulate_int16(et_sums *sums, const int16_t **inputs, const int16_t **weights)
{
#if ET_DSP
    int32_t x01, x23, u, v;
    __asm__("ldrd %[x01], %[x23], [%[x]], #8\n\t"
            "ldrd %[u], %[v], [%[w]], #8\n\t"
            "smlad %[a], %[x01], %[u], %[a]\n\t"
            "smlad %[b], %[x01], %[v], %[b]\n\t"
            "ldrd %[u], %[v], [%[w]], #8\n\t"
            "smlad %[c], %[x01], %[u], %[c]\n\t"
            "smlad %[d], %[x01], %[v], %[d]\n\t"
            "ldrd %[u], %[v], [%[w]], #8\n\t"
            "smlad %[a], %[x23], %[u], %[a]\n\t"
            "smlad %[b], %[x23], %[v], %[b]\n\t"
            "ldrd %[u], %[v], [%[w]], #8\n\t"
            "smlad %[c], %[x23], %[u], %[c]\n\t"
            "smlad %[d], %[x23], %[v], %[d]"
            : [a] "+r"(sums->a), [b] "+r"(sums->b), [c] "+r"(sums->c), [d] "+r"(sums->d),
              [x] "+r"(*inputs), [w] "+r"(*weights), [x01] "=&r"(x01), [x23] "=&r"(x23),
              [u] "=&r"(u), [v] "=&r"(v)
            :
            : "memory");
#else
    const int16_t *x = *inputs, *w = *weights;
    int k;
    ET_UNROLL
    for (k = 0; k < 2; ++k, x += 2, w += 8) {
        const int32_t x0 = x[0], x1 = x[1];
        sums->a += x0 * w[0] + x1 * w[1];
        sums->b += x0 * w[2] + x1 * w[3];
        sums->c += x0 * w[4] + x1 * w[5];
        sums->d += x0 * w[6] + x1 * w[7];
    }
    *inputs = x;
    *weights = w;
#endif
}

#endif
