/* Fixed-point primitives. Every core gives the same bits.
 *
 * Qn holds a number times 2^n. An angle is a uint32_t in which 2^32 is one turn.
 * `>>` on a negative number is taken to be arithmetic, as it is in every embedded compiler.
 * A primitive that can saturate adds one to `*saturations` when it does.
 */
#ifndef ET_FIXED_H
#define ET_FIXED_H

#include <stdint.h>

#if defined(__GNUC__)
#define ET_INLINE static inline __attribute__((always_inline))
#define ET_RARELY(condition) __builtin_expect(!!(condition), 0)
#else
#define ET_INLINE static inline
#define ET_RARELY(condition) (condition)
#endif

/* The int32_t with the same bits as x. */
ET_INLINE int32_t et_signed(uint32_t x)
{
    return x <= (uint32_t)INT32_MAX ? (int32_t)x : -(int32_t)~x - 1;
}

/* |x|, for any x. */
ET_INLINE uint32_t et_abs(int32_t x)
{
    return x < 0 ? (uint32_t)0 - (uint32_t)x : (uint32_t)x;
}

/* x limited to [-limit, limit], for limit >= 0. */
ET_INLINE int32_t et_clamp(int32_t x, int32_t limit, uint32_t *saturations)
{
    if (ET_RARELY((uint32_t)x + (uint32_t)limit > (uint32_t)limit * 2u)) {
        ++*saturations;
        return x < 0 ? -limit : limit;
    }
    return x;
}

/* x limited to the range of int32_t. */
ET_INLINE int32_t et_saturate(int64_t x, uint32_t *saturations)
{
    const int32_t low = et_signed((uint32_t)x);
    if ((int32_t)(x >> 32) == low >> 31) {
        return low;
    }
    ++*saturations;
    return x < 0 ? INT32_MIN : INT32_MAX;
}

/* a * b, exactly. */
ET_INLINE int64_t et_mul_wide(int32_t a, int32_t b)
{
#if defined(__ARM_ARCH_6M__) || defined(ET_NARROW_MULTIPLIER)
    /* Without a long multiply, four short ones beat the compiler's 64 x 64-bit helper. */
    const int32_t a1 = a >> 16, b1 = b >> 16, a0 = a & 0xFFFF, b0 = b & 0xFFFF;
    const uint32_t low = (uint32_t)a0 * (uint32_t)b0;
    const int32_t first = a1 * b0 + (int32_t)(low >> 16);
    const int32_t second = a0 * b1 + (first & 0xFFFF);
    const int32_t high = a1 * b1 + (first >> 16) + (second >> 16);
    return (int64_t)high * ((int64_t)1 << 32) + (int64_t)((uint32_t)a * (uint32_t)b);
#else
    return (int64_t)a * (int64_t)b;
#endif
}

/* a * b / 2^32, rounded down. Cannot overflow. */
ET_INLINE int32_t et_mul_high(int32_t a, int32_t b)
{
    return (int32_t)(et_mul_wide(a, b) >> 32);
}

/* a * b / 2^shift for shift in 1..62, rounded to nearest with ties up, and saturated. */
ET_INLINE int32_t et_mul_shift(int32_t a, int32_t b, int shift, uint32_t *saturations)
{
    return et_saturate((et_mul_wide(a, b) + ((int64_t)1 << (shift - 1))) >> shift, saturations);
}

/* The number of zero bits above the highest one bit; 32 for 0. */
ET_INLINE int et_leading_zeros(uint32_t x)
{
#if defined(__ARM_FEATURE_CLZ) && defined(__GNUC__) && !defined(__ARM_ARCH_6M__)
    return x ? __builtin_clz(x) : 32;
#else
    int zeros = 0;
    if (x >> 16 == 0) { zeros += 16; x <<= 16; }
    if (x >> 24 == 0) { zeros += 8; x <<= 8; }
    if (x >> 28 == 0) { zeros += 4; x <<= 4; }
    if (x >> 30 == 0) { zeros += 2; x <<= 2; }
    if (x >> 31 == 0) { zeros += x ? 1 : 2; }
    return zeros;
#endif
}

/* The sine of an angle in Q30, within 2^-26. Exactly odd, so sin(0) is 0. */
static inline int32_t et_sin(uint32_t angle)
{
    /* Fold into the first quadrant, as x in [0, 1) in Q31; then an odd polynomial. */
    const uint32_t half = angle & UINT32_C(0x7FFFFFFF);
    const uint32_t folded = half < UINT32_C(0x40000000) ? half : UINT32_C(0x80000000) - half;
    const int32_t x = (int32_t)(folded * 2u - (folded >> 30));
    const int32_t u = et_mul_high(x, x); /* Q30 */
    int32_t y = INT32_C(41456305);       /* coefficients in Q38, Q36, Q34, Q30 and Q30 */
    y = et_mul_high(y, u) - INT32_C(321072532);
    y = et_mul_high(y, u) + INT32_C(1369037572);
    y = (et_mul_high(y, u) >> 2) - INT32_C(693597875);
    y = et_mul_high(y, u) * 4 + INT32_C(1686629673);
    y = (int32_t)(et_mul_wide(y, x) >> 31);
    return angle >> 31 ? -y : y;
}

/* The cosine of an angle in Q30, within 2^-26. */
static inline int32_t et_cos(uint32_t angle)
{
    return et_sin(angle + UINT32_C(0x40000000));
}

/* 1 / sqrt(x) in Q29 for x in [1/4, 1) in Q32, within 2^-25 of its value. */
static inline int32_t et_rsqrt(uint32_t x)
{
    static const uint16_t seeds[96] = {
        65032u, 64054u, 63119u, 62223u, 61365u, 60541u, 59749u, 58988u, 58255u, 57549u,
        56868u, 56211u, 55575u, 54961u, 54367u, 53792u, 53234u, 52694u, 52169u, 51660u,
        51166u, 50685u, 50218u, 49764u, 49321u, 48891u, 48471u, 48062u, 47663u, 47274u,
        46894u, 46523u, 46161u, 45808u, 45462u, 45124u, 44793u, 44470u, 44153u, 43843u,
        43540u, 43243u, 42952u, 42666u, 42386u, 42112u, 41843u, 41579u, 41320u, 41066u,
        40816u, 40571u, 40330u, 40093u, 39861u, 39633u, 39408u, 39187u, 38970u, 38757u,
        38547u, 38340u, 38136u, 37936u, 37739u, 37545u, 37354u, 37166u, 36981u, 36798u,
        36618u, 36441u, 36266u, 36094u, 35924u, 35756u, 35591u, 35428u, 35268u, 35109u,
        34953u, 34798u, 34646u, 34496u, 34347u, 34201u, 34056u, 33913u, 33772u, 33633u,
        33496u, 33360u, 33225u, 33093u, 32962u, 32832u,
    };
    const int32_t half = (int32_t)(x >> 1); /* x / 2 in Q32 */
    int32_t y = (int32_t)seeds[(x >> 25) - 32u] * INT32_C(16384);
    int step;
    for (step = 0; step < 2; ++step) { /* Newton: y += y (1/2 - x y^2 / 2) */
        const int32_t root = et_mul_high(half, y) * 2; /* x y / 2 in Q30 */
        const uint32_t product = (uint32_t)(et_mul_wide(root, y) >> 27);
        y -= et_mul_high(y, et_signed(product - UINT32_C(0x80000000)));
    }
    return y;
}

/* The square root of x: within 1/2 + 2^-24 of its value, for x below 2^62. */
static inline uint32_t et_sqrt(uint64_t x)
{
    const uint32_t high = (uint32_t)(x >> 32);
    const int zeros = (high ? et_leading_zeros(high) : 32 + et_leading_zeros((uint32_t)x)) & ~1;
    uint32_t top, root;
    if (x == 0) {
        return 0;
    }
    top = (uint32_t)((x << zeros) >> 32);
    root = (uint32_t)(et_mul_wide((int32_t)(top >> 1), et_rsqrt(top)) >> 29); /* Q31 */
    return zeros <= 2 ? root : ((root >> (zeros / 2 - 2)) + 1u) >> 1;
}

#endif
