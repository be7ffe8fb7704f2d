/* Dense tanh layers in 32 bits, for networks whose weights nearly cancel. */
#ifndef ET_DENSE32_H
#define ET_DENSE32_H

#include "et_dsp.h"

/* Writes 4 * `groups` sums of in * weight / 2^32. A group's constants are four biases, then four
 * weights per input. The generator scales them so that no sum overflows. */
static inline void et_dense32(const int32_t *in, uint32_t inputs, const int32_t *constants,
                              int32_t *out, uint32_t groups)
{
    ET_KEEP_LOOP
    for (; groups--; out += 4) {
        int32_t a = constants[0], b = constants[1], c = constants[2], d = constants[3];
        const int32_t *x;
        constants += 4;
        for (x = in; x != in + inputs; ++x, constants += 4) {
            a = et_add_high(a, *x, constants[0]);
            b = et_add_high(b, *x, constants[1]);
            c = et_add_high(c, *x, constants[2]);
            d = et_add_high(d, *x, constants[3]);
        }
        out[0] = a;
        out[1] = b;
        out[2] = c;
        out[3] = d;
    }
}

/* tanh in Q30, within 3e-7, of values with `fraction_bits` in 0..27. `table` holds tanh(k / 16)
 * in Q31 for k in 0..128, and the step from the nearest entry is a series of third order. */
static inline void et_tanh32(const int32_t *in, int fraction_bits, const int32_t *table,
                             int32_t *out, uint32_t count)
{
    const uint32_t limit = UINT32_C(8) << fraction_bits;
    ET_KEEP_LOOP
    while (count--) {
        const int32_t x = *in++;
        const uint32_t size = (et_abs(x) < limit ? et_abs(x) : limit) << (27 - fraction_bits);
        const int32_t t = table[(size + (UINT32_C(1) << 22)) >> 23];
        const int32_t d = et_signed(size << 9) >> 4;                  /* Q32 */
        const int32_t slope = (INT32_C(1) << 30) - et_add_high(0, t, t); /* 1 - t^2, Q30 */
        /* d - t d^2 + (t^2 - 1/3) d^3, in Q32 */
        const int32_t bend = et_add_high(-(t >> 1), INT32_C(715827883) - slope, d);
        const int32_t step = et_add_high(d, bend, et_add_high(0, d, d) * 4);
        const int32_t y = et_add_high(t >> 1, slope, step);
        *out++ = x < 0 ? -y : y;
    }
}

#endif
