/* Element-wise operators on quantised tensors, bit-exact with LiteRT's reference kernels.
 * Every tensor is held as int16_t, whatever its width in the model.
 */
#ifndef ET_QUANTISED_H
#define ET_QUANTISED_H

#include "et_dsp.h"

/* Stands for (x - zero) * 2^left * multiplier / 2^31 / 2^right. */
typedef struct {
    int32_t zero, left, multiplier, right;
} et_rescale;

/* An output's zero point and limits. */
typedef struct {
    int32_t zero, low, high;
} et_range;

/* One struct serves add, mul and requantise; each uses the parts that it names. */
typedef struct {
    et_rescale first, second, result;
    et_range range;
} et_operands;

/* a * b / 2^31, rounded to nearest with ties up; not both may be INT32_MIN. */
ET_INLINE int32_t et_mul_q31(int32_t a, int32_t b)
{
    return (int32_t)((et_mul_wide(a, b) + (INT32_C(1) << 30)) >> 31);
}

/* x / 2^shift for shift in 0..31, rounded to nearest with ties away from zero. */
ET_INLINE int32_t et_shift_away(int32_t x, int32_t shift)
{
    const uint32_t mask = (UINT32_C(1) << shift) - 1u;
    return (x >> shift) + (((uint32_t)x & mask) > (mask >> 1) + (uint32_t)(x < 0));
}

/* Rounds twice, and wraps where the left shift overflows, as LiteRT does. */
static inline int32_t et_rescaled(int32_t x, const et_rescale *by)
{
    const int32_t shifted = et_signed((uint32_t)(x - by->zero) << by->left);
    return et_shift_away(et_mul_q31(shifted, by->multiplier), by->right);
}

ET_INLINE int16_t et_result(int32_t x, const et_operands *op)
{
    const et_range *range = &op->range;
    const int32_t y = et_rescaled(x, &op->result);
    return (int16_t)(et_between(y, range->low - range->zero, range->high - range->zero) + range->zero);
}

static inline void et_add(const int16_t *a, const int16_t *b, const et_operands *op, int16_t *out,
                          uint32_t count)
{
    while (count--) {
        *out++ = et_result(et_rescaled(*a++, &op->first) + et_rescaled(*b++, &op->second), op);
    }
}

static inline void et_mul(const int16_t *a, const int16_t *b, const et_operands *op, int16_t *out,
                          uint32_t count)
{
    while (count--) {
        *out++ = et_result((*a++ - op->first.zero) * (*b++ - op->second.zero), op);
    }
}

static inline void et_requantise(const int16_t *in, const et_operands *op, int16_t *out,
                                 uint32_t count)
{
    while (count--) {
        *out++ = et_result(*in++, op);
    }
}

/* Adds `zero` and limits the sum, in place. */
static inline void et_offset(int16_t *values, int32_t zero, int32_t low, int32_t high,
                             uint32_t count)
{
    for (; count--; ++values) {
        *values = (int16_t)et_between(*values + zero, low, high);
    }
}

/* Any function of 8 bits: `table` points at the middle of its 256 entries, and is indexed by
 * x + `zero`, limited to 8 bits. Takes 4 * `groups` values. */
static inline void et_lookup(const int16_t *in, int32_t zero, const int16_t *table, int16_t *out,
                             uint32_t groups)
{
    ET_KEEP_LOOP
    for (; groups--; in += 4, out += 4) {
        out[0] = table[et_saturate8(in[0] + zero)];
        out[1] = table[et_saturate8(in[1] + zero)];
        out[2] = table[et_saturate8(in[2] + zero)];
        out[3] = table[et_saturate8(in[3] + zero)];
    }
}

/* `table` holds tanh(k / 48) in Q15 for k in 0..255. Interpolates at k = position / 2^bits,
 * and gives Q(15 + bits). */
ET_INLINE int32_t et_interpolate(const int16_t *table, uint32_t position, int bits)
{
    const int16_t *entry = table + (position >> bits);
    const int32_t part = (int32_t)(position & ((UINT32_C(1) << bits) - 1u));
    return entry[0] * (INT32_C(1) << bits) + part * ((int32_t)entry[1] - entry[0]);
}

/* tanh in Q15, where x * multiplier / 2^shift is 12288 times its argument. */
static inline void et_tanh16(const int16_t *in, int32_t multiplier, int shift, const int16_t *table,
                             int16_t *out, uint32_t count)
{
    const int32_t half = (int32_t)(UINT32_C(1) << shift >> 1);
    const int16_t *const end = in + count;
    ET_KEEP_LOOP
    while (in != end) {
        const int32_t x = (*in++ * multiplier + half) >> shift;
        const uint32_t size = et_abs(x);
        const int32_t y = size < 0xFF00u ? (et_interpolate(table, size, 8) + 128) >> 8 : INT16_MAX;
        *out++ = (int16_t)(x < 0 ? -y : y);
    }
}

/* The logistic function in Q15, with the same arguments. */
static inline void et_logistic16(const int16_t *in, int32_t multiplier, int shift,
                                 const int16_t *table, int16_t *out, uint32_t count)
{
    const int32_t half = (int32_t)(UINT32_C(1) << shift >> 1);
    const int16_t *const end = in + count;
    ET_KEEP_LOOP
    while (in != end) {
        const int32_t x = (*in++ * multiplier + half) >> shift;
        const uint32_t size = et_abs(x);
        const int32_t y = size < 0x1FE00u ? (et_interpolate(table, size, 9) + 512) >> 10 : 16383;
        *out++ = et_saturate16(x < 0 ? 16384 - y : 16384 + y);
    }
}

#endif
