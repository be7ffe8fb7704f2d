/* Softmax of a quantised row, bit-exact with LiteRT's reference kernels. */
#ifndef ET_SOFTMAX_H
#define ET_SOFTMAX_H

#include "et_quantised.h"

static inline int32_t et_largest(const int16_t *in, uint32_t count)
{
    int32_t largest = in[0];
    while (--count) {
        largest = in[count] > largest ? in[count] : largest;
    }
    return largest;
}

/* 1 / (2 * half) in Q31, for `half` in [1/2, 1) in Q31: three Newton steps in Q29. */
static inline int32_t et_reciprocal(int32_t half)
{
    int32_t x = INT32_C(1515870810) + et_mul_q31(half, -INT32_C(1010580540)); /* 48/17, 32/17 */
    int step;
    for (step = 0; step < 3; ++step) {
        x += 4 * et_mul_q31(x, (INT32_C(1) << 29) - et_mul_q31(half, x));
    }
    return x >= INT32_C(1) << 30 ? INT32_MAX : 2 * x;
}

/* From at most 511 values of 8 bits to signed outputs of `bits` bits, whose lowest value is 0.
 * `powers[d]` is the exponential, in Q31, of a value d below the largest. */
static inline void et_softmax8(const int16_t *in, const int32_t *powers, int bits, int16_t *out,
                               uint32_t count)
{
    const int32_t largest = et_largest(in, count), middle = INT32_C(1) << (bits - 1);
    uint32_t sum = 0, k; /* Q19 */
    int32_t reciprocal;
    int zeros;
    for (k = 0; k < count; ++k) {
        sum += (uint32_t)et_shift_away(powers[largest - in[k]], 12);
    }
    zeros = et_leading_zeros(sum);
    reciprocal = et_reciprocal((int32_t)(sum << (zeros - 1)));
    for (k = 0; k < count; ++k) {
        const int32_t share = et_mul_q31(reciprocal, powers[largest - in[k]]);
        const int32_t y = et_shift_away(share, 43 - zeros - bits) - middle;
        out[k] = (int16_t)(y < middle ? y : middle - 1);
    }
}

/* A table of 513 entries that spans all of int16_t, interpolated at x limited to that. */
static inline int32_t et_table513(const int16_t *table, int32_t x)
{
    const int32_t position = et_saturate16(x) + INT32_C(32768);
    const int16_t *entry = table + (position >> 7);
    return entry[0] + ((((int32_t)entry[1] - entry[0]) * (position & 127) + 64) >> 7);
}

/* From 16 bits to Q15. `by` maps the gap below the largest value so that -65535 is -10;
 * `powers` holds exp over -10..0, and `reciprocals` 1 / (1 + x) over 0..1. */
static inline void et_softmax16(const int16_t *in, const et_rescale *by, const int16_t *powers,
                                const int16_t *reciprocals, int16_t *out, uint32_t count)
{
    const int32_t largest = et_largest(in, count);
    uint32_t sum = 0, k;
    int32_t reciprocal;
    int top;
    for (k = 0; k < count; ++k) {
        out[k] = (int16_t)et_table513(powers, et_rescaled(in[k] - largest, by) + 32767);
        sum += (uint32_t)out[k];
    }
    top = 31 - et_leading_zeros(sum);
    reciprocal = et_table513(reciprocals, (int32_t)(((sum << (30 - top)) + 8192u) >> 14) - 98304);
    for (k = 0; k < count; ++k) {
        out[k] = et_saturate16((out[k] * reciprocal + (INT32_C(1) << (top - 1))) >> top);
    }
}

#endif
