/* Operators on float tensors, without libm. Sums run in the order of LiteRT's reference kernels.
 * Fused multiply-add would change the last bits. The pragmas turn it off, unless Clang is given
 * -ffp-contract=fast.
 */
#ifndef ET_FLOAT_OPS_H
#define ET_FLOAT_OPS_H

#include <stdint.h>

#ifdef __FAST_MATH__
#error "-ffast-math and -Ofast change the verified results. Add -fno-fast-math for this file."
#endif

#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif defined(__GNUC__)
#pragma GCC optimize("fp-contract=off")
#endif

#include "et_hints.h"

typedef union {
    uint32_t bits;
    float value;
} et_single;

static inline float et_from_bits(uint32_t bits)
{
    et_single single;
    single.bits = bits;
    return single.value;
}

static inline uint32_t et_to_bits(float value)
{
    et_single single;
    single.value = value;
    return single.bits;
}

/* The bits of |x|, which rise with it; NaN lies above infinity. */
static inline uint32_t et_size_bits(float x)
{
    return et_to_bits(x) & UINT32_C(0x7FFFFFFF);
}

/* x, with every NaN made the same one, since processors differ in which they produce. */
static inline float et_canonical(float x)
{
    return et_size_bits(x) > UINT32_C(0x7F800000) ? et_from_bits(UINT32_C(0x7FC00000)) : x;
}

/* exp(-size) for size >= 0, within 2 ulp; 0 from 87 on. */
static inline float et_decay(float size)
{
    int32_t halvings;
    float r, y;
    if (et_size_bits(size) >= UINT32_C(0x42AE0000)) {
        return et_size_bits(size) > UINT32_C(0x7F800000) ? size : 0.0f;
    }
    halvings = (int32_t)(size * 1.44269502f + 0.5f);
    r = (float)halvings * 0.693145752f - size + (float)halvings * 1.42860677e-06f; /* ln 2, split */
    y = (((0.00139467553f * r + 0.00836934382f) * r + 0.0416662588f) * r + 0.166665144f) * r + 0.500000008f;
    y = r * r * y + r + 1.0f;
    return y * et_from_bits((uint32_t)(127 - halvings) << 23);
}

static inline void et_tanh_f32(const float *in, float *out, uint32_t count)
{
    while (count--) {
        const float x = *in++;
        if (et_size_bits(x) < UINT32_C(0x3F200000)) { /* below 0.625, 1 - exp would cancel */
            const float u = x * x;
            const float y = (((-0.00570404252f * u + 0.0206378615f) * u - 0.0537391565f) * u + 0.133314318f) * u - 0.333332813f;
            *out++ = x + x * u * y;
        } else {
            const float decay = et_decay(2.0f * et_from_bits(et_size_bits(x)));
            const float y = 1.0f - 2.0f * decay / (1.0f + decay);
            *out++ = et_to_bits(x) >> 31 ? -y : y;
        }
    }
}

static inline void et_logistic_f32(const float *in, float *out, uint32_t count)
{
    while (count--) {
        const float x = *in++, decay = et_decay(et_from_bits(et_size_bits(x)));
        *out++ = (et_to_bits(x) >> 31 ? decay : 1.0f) / (1.0f + decay);
    }
}

/* For beta > 0. */
static inline void et_softmax_f32(const float *in, float beta, float *out, uint32_t count)
{
    float largest = in[0], sum = 0.0f;
    uint32_t k;
    for (k = 1; k < count; ++k) {
        largest = in[k] > largest ? in[k] : largest;
    }
    for (k = 0; k < count; ++k) {
        out[k] = et_decay((largest - in[k]) * beta);
        sum += out[k];
    }
    for (k = 0; k < count; ++k) {
        out[k] /= sum;
    }
}

/* Writes 4 * `groups` outputs. A group's constants are four weights per input, then four biases. */
static inline void et_dense_f32(const float *in, uint32_t inputs, const float *constants,
                                float *out, uint32_t groups)
{
    ET_KEEP_LOOP
    for (; groups--; constants += 4, out += 4) {
        float a = 0.0f, b = 0.0f, c = 0.0f, d = 0.0f;
        const float *x;
        for (x = in; x != in + inputs; ++x, constants += 4) {
            a += *x * constants[0];
            b += *x * constants[1];
            c += *x * constants[2];
            d += *x * constants[3];
        }
        out[0] = a + constants[0];
        out[1] = b + constants[1];
        out[2] = c + constants[2];
        out[3] = d + constants[3];
    }
}

static inline void et_add_f32(const float *a, const float *b, float *out, uint32_t count)
{
    while (count--) {
        *out++ = *a++ + *b++;
    }
}

static inline void et_mul_f32(const float *a, const float *b, float *out, uint32_t count)
{
    while (count--) {
        *out++ = *a++ * *b++;
    }
}

/* `out` may be `in`. */
static inline void et_limit_f32(const float *in, float low, float high, float *out, uint32_t count)
{
    while (count--) {
        const float x = *in++;
        *out++ = x < low ? low : x > high ? high : x;
    }
}

/* x / scale rounded with ties away from zero, plus `zero`, limited. NaN goes to `low`. */
static inline void et_quantise(const float *in, float scale, int32_t zero, int32_t low,
                               int32_t high, int16_t *out, uint32_t count)
{
    while (count--) {
        const float steps = *in++ / scale;
        int32_t y = steps > 0.0f ? high : low;
        if (et_size_bits(steps) < UINT32_C(0x48000000)) { /* 2^17 */
            const int32_t halves = (int32_t)(steps + steps);
            y = halves - halves / 2 + zero;
        }
        *out++ = (int16_t)(y < low ? low : y > high ? high : y);
    }
}

static inline void et_dequantise(const int16_t *in, float scale, int32_t zero, float *out,
                                 uint32_t count)
{
    while (count--) {
        *out++ = scale * (float)(*in++ - zero);
    }
}

#endif
