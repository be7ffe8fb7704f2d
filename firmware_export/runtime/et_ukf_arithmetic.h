/* Sums, products and reciprocals, as the filter and the predictor need them. */
#ifndef ET_UKF_ARITHMETIC_H
#define ET_UKF_ARITHMETIC_H

#include "et_fixed.h"
#include "et_hints.h"

#define ET_ONE (INT32_C(1) << 24)

/* x, with its sign hidden from Clang, which would multiply by a positive constant in three
 * instructions where one will do. */
ET_INLINE int32_t et_opaque(int32_t x)
{
#if defined(__clang__) && defined(__thumb2__)
    __asm__("" : "+r"(x));
#endif
    return x;
}

/* a + b, wrapping as an angle does. */
ET_INLINE int32_t et_plus(int32_t a, int32_t b)
{
    return et_signed((uint32_t)a + (uint32_t)b);
}

/* a - b, wrapping as an angle does. */
ET_INLINE int32_t et_minus(int32_t a, int32_t b)
{
    return et_signed((uint32_t)a - (uint32_t)b);
}

/* a * b / 2^shift, rounded to nearest, for a result that is known to fit or is an angle. */
ET_HOT int32_t et_product(int32_t a, int32_t b, int shift)
{
    return et_signed((uint32_t)((et_mul_wide(a, b) + ((int64_t)1 << shift >> 1)) >> shift));
}

/* wide / 2^shift for shift >= 2, rounded to nearest, and saturated to [-2^30, 2^30). */
ET_HOT int32_t et_narrow(int64_t wide, int shift, uint32_t *saturations)
{
    const int64_t rounded = wide + ((int64_t)1 << (shift - 1));
    const int32_t high = (int32_t)(rounded >> 32);
    if (shift <= 33 && ET_RARELY((uint32_t)((high >> (shift - 2)) + 1) > 1u)) {
        ++*saturations;
        return INT32_C(0x3FFFFFFF) ^ (high >> 31);
    }
    return (int32_t)(rounded >> shift);
}

/* 1 / x for x from 1/32 to 16, both in Q24, within 2^-20 of its value: a division that is good
 * for 11 bits or more, then one step of Newton's rule. */
ET_HOT int32_t et_reciprocal(int32_t x)
{
    const int32_t rough = (int32_t)(UINT32_MAX / ((uint32_t)x >> 8) << 8);
    const int32_t excess = et_signed((uint32_t)(et_mul_wide(x, rough) >> 16)); /* less 1, Q32 */
    return rough - et_product(rough, excess, 32);
}

ET_INLINE int64_t et_dot(const int32_t *a, const int32_t *b, int count)
{
    int64_t sum = 0;
    int k;
    ET_UNROLLED_ROWS for (k = 0; k < count; ++k) {
        sum += et_mul_wide(a[k], b[k]);
    }
    return sum;
}

#endif
