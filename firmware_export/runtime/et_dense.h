/* Dense layers over 16-bit inputs. Outputs are limited to 16 bits. */
#ifndef ET_DENSE_H
#define ET_DENSE_H

#include "et_dsp.h"

/* Defines the fast layer `name`, for weights of one type. Inputs and neurons come in fours: it
 * reads 4 * `quads` inputs and writes 4 * `groups` outputs. A group has 12 `constants`: its four
 * biases, then the high and low word of each neuron's multiplier in Q64. */
#define ET_DEFINE_DENSE(name, weight_t, accumulate)                                            \
    ET_NOINLINE void name(const int16_t *in, uint32_t quads, const weight_t *weights,          \
                          const int32_t *constants, int16_t *out, uint32_t groups)             \
    {                                                                                          \
        const int16_t *const in_end = in + 4u * quads, *const out_end = out + 4u * groups;     \
        ET_KEEP_LOOP                                                                           \
        do {                                                                                   \
            const int16_t *x = in;                                                             \
            et_sums sums;                                                                      \
            sums.a = constants[0];                                                             \
            sums.b = constants[1];                                                             \
            sums.c = constants[2];                                                             \
            sums.d = constants[3];                                                             \
            ET_KEEP_LOOP                                                                       \
            do {                                                                               \
                accumulate(&sums, &x, &weights);                                               \
            } while (x != in_end);                                                             \
            out[0] = et_saturate16(et_mul_q64(sums.a, constants[4], constants[5]));            \
            out[1] = et_saturate16(et_mul_q64(sums.b, constants[6], constants[7]));            \
            out[2] = et_saturate16(et_mul_q64(sums.c, constants[8], constants[9]));            \
            out[3] = et_saturate16(et_mul_q64(sums.d, constants[10], constants[11]));          \
            constants += 12;                                                                   \
            out += 4;                                                                          \
        } while (out != out_end);                                                              \
    }

/* A neuron of the general layer. Its multiplier is mantissa / 2^shift, with the top bit set. */
typedef struct {
    int64_t bias;
    uint64_t mantissa;
    int32_t shift;
} et_neuron;

/* size * multiplier for size below 2^53, rounded first to 53 bits, as an IEEE 754 product is,
 * then to an integer with ties up. At most 2^17. */
static inline int32_t et_scale_twice_rounded(uint64_t size, const et_neuron *neuron)
{
    const uint64_t mask = UINT32_MAX, m1 = neuron->mantissa >> 32, m0 = neuron->mantissa & mask;
    const int zeros = size >> 32 ? et_leading_zeros((uint32_t)(size >> 32))
                                 : 32 + et_leading_zeros((uint32_t)size | 1u);
    const uint64_t s1 = size << zeros >> 32, s0 = size << zeros & mask;
    const uint64_t first = s1 * m0 + (s0 * m0 >> 32), second = s0 * m1 + (first & mask);
    const uint64_t product = (s1 * m1 + (first >> 32) + (second >> 32)) >> 1;
    const int32_t fraction_bits = neuron->shift + zeros - 65;
    if (size == 0 || fraction_bits > 64) {
        return 0;
    }
    if (fraction_bits < 46) {
        return INT32_C(1) << 17;
    }
    return (int32_t)((((product + (product >> 62 ? 512u : 256u)) >> (fraction_bits - 1)) + 1u) >> 1);
}

/* Defines the general layer `name`, for sums beyond 32 bits or multipliers that Q64 cannot hold.
 * Its weights lie neuron by neuron, and it adds `zero` to each output. */
#define ET_DEFINE_GENERAL_DENSE(name, weight_t)                                                \
    ET_NOINLINE void name(const int16_t *in, uint32_t inputs, const weight_t *weights,         \
                          const et_neuron *neurons, int32_t zero, int16_t *out, uint32_t count) \
    {                                                                                          \
        uint32_t n, k;                                                                         \
        for (n = 0; n < count; ++n) {                                                          \
            int64_t sum = neurons[n].bias;                                                     \
            int32_t size;                                                                      \
            for (k = 0; k < inputs; ++k) {                                                     \
                sum += (int32_t)in[k] * *weights++;                                            \
            }                                                                                  \
            size = et_scale_twice_rounded((uint64_t)(sum < 0 ? -sum : sum), &neurons[n]);      \
            out[n] = et_saturate16(zero + (sum < 0 ? -size : size));                           \
        }                                                                                      \
    }

#endif
