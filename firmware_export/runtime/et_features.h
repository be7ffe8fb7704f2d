/* Streaming features of three-phase waveforms: space vectors, delay lines and half-cycle means.
 *
 * Samples and vectors are in Q12 of a base value, and so are their products. Every vector's parts
 * lie within +-32767, so no product or sum here can overflow, whatever the input.
 */
#ifndef ET_FEATURES_H
#define ET_FEATURES_H

#include "et_fixed.h"

#define ET_UNIT INT32_C(4096)

/* What the sample rate and the grid's frequency fix. */
typedef struct {
    int32_t stride;        /* samples in about 1/100 cycle, at least 1 */
    int32_t quarter;       /* samples in a quarter cycle, rounded */
    int32_t half;          /* samples in a half cycle, rounded down; at most 2048 */
    int32_t half_rest;     /* what that rounding lost, Q12 */
    int32_t half_inverse;  /* 1 / samples in a half cycle, Q32 */
    int32_t stride_cos, stride_sin; /* how far the fundamental turns in `stride` samples, Q14 */
    int32_t half_cos, half_sin;     /* and in `half` samples */
    int32_t slope_gain;    /* change of current over `stride` -> voltage across a reactance, Q8 */
    int32_t smoothing;     /* weight of a new sample in a running mean, Q8 */
} et_tuning;

typedef struct { int32_t x, y; } et_vector;       /* alpha and beta */
typedef struct { int16_t x, y; } et_stored;       /* a vector in a delay line */
typedef struct { int32_t power, x, y; } et_shape; /* |v|^2 and the complex square v^2 */

/* Where each delay line is written and read. A line has `half + 2` slots. Its last slot stays
 * zero, and is read in place of samples from before the start. */
typedef struct { int32_t age, now, stride, quarter, half; } et_taps;

ET_INLINE int32_t et_tap(const et_taps *taps, int32_t half, int32_t delay)
{
    const int32_t slot = taps->now - delay;
    return taps->age < delay ? half + 1 : slot < 0 ? slot + half + 1 : slot;
}

ET_INLINE void et_taps_start(et_taps *taps)
{
    taps->age = -1;
    taps->now = -1;
}

/* Move on by one sample. Returns 1 until a half cycle and a stride have been seen. */
ET_INLINE int et_taps_advance(et_taps *taps, const et_tuning *tuning)
{
    const int warming = taps->age < tuning->half + tuning->stride - 1;
    taps->age += warming;
    taps->now = taps->now < tuning->half ? taps->now + 1 : 0;
    taps->stride = et_tap(taps, tuning->half, tuning->stride);
    taps->quarter = et_tap(taps, tuning->half, tuning->quarter);
    taps->half = et_tap(taps, tuning->half, tuning->half);
    return warming;
}

ET_INLINE int32_t et_limit(int32_t x)
{
    return x > 32767 ? 32767 : x < -32767 ? -32767 : x;
}

ET_INLINE int32_t et_size(int32_t x)
{
    return (int32_t)et_abs(x);
}

ET_INLINE et_vector et_vector_of(int32_t x, int32_t y)
{
    et_vector v;
    v.x = et_limit(x);
    v.y = et_limit(y);
    return v;
}

/* Clarke's transform, amplitude-invariant. */
ET_INLINE et_vector et_clarke(const int16_t *abc)
{
    const int32_t a = abc[0], b = abc[1], c = abc[2];
    return et_vector_of(((2 * a - b - c) * 10923) >> 15, ((b - c) * 18919) >> 15);
}

ET_INLINE int32_t et_zero_sequence(const int16_t *abc)
{
    return et_limit((((int32_t)abc[0] + abc[1] + abc[2]) * 10923) >> 15);
}

/* Put v in a delay line, and return the line. */
ET_INLINE const et_stored *et_keep(et_stored *line, const et_taps *taps, et_vector v)
{
    line[taps->now].x = (int16_t)v.x;
    line[taps->now].y = (int16_t)v.y;
    return line;
}

ET_INLINE et_vector et_recall(const et_stored *line, int32_t slot)
{
    et_vector v;
    v.x = line[slot].x;
    v.y = line[slot].y;
    return v;
}

ET_INLINE int32_t et_inner(et_vector a, et_vector b)
{
    return (a.x * b.x + a.y * b.y) >> 12;
}

ET_INLINE int32_t et_outer(et_vector a, et_vector b)
{
    return (a.x * b.y - a.y * b.x) >> 12;
}

/* The length of (x, y), within 3%. */
ET_INLINE int32_t et_length(int32_t x, int32_t y)
{
    const int32_t a = et_size(x), b = et_size(y);
    const int32_t most = a > b ? a : b, blend = most - (most >> 3) + ((a + b - most) >> 1);
    return most > blend ? most : blend;
}

/* a / (b + 1/256) in Q10, for |a| < 2^21 and b >= 0. */
ET_INLINE int32_t et_share(int32_t a, int32_t b)
{
    return a * 1024 / (b + 16);
}

/* (a - b) * gain, for a gain in Q8 below 128. */
ET_INLINE et_vector et_slope(et_vector a, et_vector b, int32_t gain)
{
    return et_vector_of(((a.x - b.x) * gain) >> 8, ((a.y - b.y) * gain) >> 8);
}

/* The voltage behind an inductance: v - drop * eighths / 8. */
ET_INLINE et_vector et_behind(et_vector v, et_vector drop, int32_t eighths)
{
    return et_vector_of(v.x - ((drop.x * eighths) >> 3), v.y - ((drop.y * eighths) >> 3));
}

/* v less what a steady wave would have made of `before` by now: the superimposed component. */
ET_INLINE et_vector et_change(et_vector v, et_vector before, int32_t cosine, int32_t sine)
{
    return et_vector_of(v.x - ((before.x * cosine - before.y * sine) >> 14),
                        v.y - ((before.x * sine + before.y * cosine) >> 14));
}

ET_INLINE et_shape et_shape_of(et_vector v)
{
    const int32_t xx = (v.x * v.x) >> 12, yy = (v.y * v.y) >> 12;
    et_shape shape;
    shape.power = xx + yy;
    shape.x = xx - yy;
    shape.y = (v.x * v.y) >> 11;
    return shape;
}

/* Averaged over half a cycle, or over two samples a quarter cycle apart, the shape of a wave with
 * sequence components P and N is |P|^2 + |N|^2 and 2 P N. */
ET_INLINE et_shape et_shape_between(et_shape a, et_shape b)
{
    a.power = (a.power + b.power) >> 1;
    a.x = (a.x + b.x) >> 1;
    a.y = (a.y + b.y) >> 1;
    return a;
}

/* The mean over half a cycle, given the value that enters and the one that leaves. Both below
 * 2^19. The sum is exact, so it never drifts. */
ET_INLINE int32_t et_half_mean(int32_t *sum, const et_tuning *tuning, int32_t in, int32_t out)
{
    *sum += in - out;
    return et_mul_high(*sum + ((out * tuning->half_rest) >> 12), tuning->half_inverse);
}

ET_INLINE et_shape et_half_shape(int32_t *sums, const et_tuning *tuning, et_shape in, et_shape out)
{
    in.power = et_half_mean(sums, tuning, in.power, out.power);
    in.x = et_half_mean(sums + 1, tuning, in.x, out.x);
    in.y = et_half_mean(sums + 2, tuning, in.y, out.y);
    return in;
}

/* A running mean over about 1/30 cycle, for |x| < 2^19. */
ET_INLINE int32_t et_smooth(int32_t *mean, const et_tuning *tuning, int32_t x)
{
    *mean += (x - (*mean >> 8)) * tuning->smoothing;
    return *mean >> 8;
}

ET_INLINE et_shape et_smooth_shape(int32_t *means, const et_tuning *tuning, et_shape shape)
{
    shape.power = et_smooth(means, tuning, shape.power);
    shape.x = et_smooth(means + 1, tuning, shape.x);
    shape.y = et_smooth(means + 2, tuning, shape.y);
    return shape;
}

/* How far a shape is from a circle: 0 for a circle, `power` for a line. */
ET_INLINE int32_t et_flatness(et_shape shape)
{
    return et_length(shape.x, shape.y);
}

/* Flatness times cos 6 theta, where theta is the long axis: positive along a phase's axis,
 * negative along a line voltage's. The same for all three phases. */
ET_INLINE int32_t et_alignment(et_shape shape)
{
    const int32_t cosine = shape.x * 1024 / (et_flatness(shape) + 1); /* of 2 theta, Q10 */
    return (shape.x * (((cosine * cosine) >> 8) - 3072)) >> 10;
}

/* Which of a vector's three phase values is the smallest: 0, 1 or 2. */
ET_INLINE int et_least_phase(et_vector v)
{
    const int32_t y = (v.y * 7094) >> 12; /* sqrt(3) */
    const int32_t a = et_size(2 * v.x), b = et_size(y - v.x), c = et_size(y + v.x);
    return a <= b && a <= c ? 0 : b <= c ? 1 : 2;
}

/* Three wires have no zero sequence, so any that is measured is the error of one sensor: the one
 * in step with it. This is v with that phase rebuilt from the other two. */
ET_INLINE et_vector et_mend(et_vector v, et_vector v_before, int32_t zero, int32_t zero_before)
{
    const int phase = et_least_phase(et_vector_of((zero * v_before.x - zero_before * v.x) >> 12,
                                                  (zero * v_before.y - zero_before * v.y) >> 12));
    const int32_t y = (zero * 7094) >> 12;
    return et_vector_of(phase ? v.x + zero : v.x - 2 * zero, phase ? v.y + (phase == 1 ? -y : y) : v.y);
}

/* The value that x had when `event` began; x itself between events. */
ET_INLINE int32_t et_latch(int32_t *memory, int event, int32_t x)
{
    memory[0] = event && memory[1] ? memory[0] : x;
    memory[1] = event;
    return memory[0];
}

/* The greatest x since `hold` was last 0. */
ET_INLINE int32_t et_peak(int32_t *peak, int hold, int32_t x)
{
    *peak = hold && *peak > x ? *peak : x;
    return *peak;
}

#endif
