/* The swing equation, from the generated tables:
 *     machine:  m speed' = surplus - d speed,   angle' = speed
 *     load:     d angle' = surplus,             where surplus = power - what the lines draw.
 *
 * `x` is every angle, then each machine's speed. `theta` is the parameters' coordinates in Q24.
 * Speeds stay within 2^29 and their increments within 2^30, so no sum overflows. Angles wrap.
 * For a small network the loops unroll, and the tables fold into the code.
 */
#ifndef ET_UKF_SWING_H
#define ET_UKF_SWING_H

#include "et_fixed.h"
#include "et_hints.h"

#define ET_SPEED_LIMIT (INT32_C(1) << 29)
#define ET_POWER_LIMIT (INT32_C(1) << 28)
#define ET_ONE (INT32_C(1) << 24)
#define ET_QUARTER_TURN (INT32_C(1) << 30)
#define ET_IS_MACHINE(bus) (et_buses[bus].speed < ET_STATES)
#define ET_DAMPER(bus) (ET_MACHINES + (bus)) /* the parameter that is its damping */

/* The factors of `et_buses`, for one length of step and one set of parameters. */
typedef struct {
    int32_t push[ET_BUSES], turn[ET_BUSES], decay[ET_BUSES], rate[ET_BUSES];
    int32_t drag[ET_BUSES]; /* decay, before the coordinate of damping comes in */
} et_gains;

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

/* The sine of an angle in Q30, within 2^-27: a cubic for each 128th of a turn. */
ET_HOT int32_t et_sine(int32_t angle)
{
    const int32_t *c = et_cubics[((uint32_t)angle + UINT32_C(0x1000000)) >> 25];
    const int32_t x = et_signed((uint32_t)angle << 7);
    return c[0] + et_mul_high(x, c[1] + et_mul_high(x, c[2] + et_mul_high(x, c[3])));
}

ET_INLINE int32_t et_across(const et_line *line, const int32_t *x)
{
    return line->second < 0 ? x[line->first] : et_minus(x[line->first], x[line->second]);
}

/* Take from a line's buses what it draws: `loss` from both, and `flow` from the first only to
 * give it to the second. */
ET_INLINE void et_draw(const et_line *line, int32_t flow, int32_t loss, int32_t *surplus)
{
    if (!et_buses[line->first].metered) {
        surplus[line->first] -= loss + flow;
    }
    if (line->second >= 0 && !et_buses[line->second].metered) {
        surplus[line->second] -= loss - flow;
    }
}

ET_NOINLINE void et_surplus(const int32_t *power, const int32_t *x, int32_t *result)
{
    int32_t surplus[ET_BUSES];
    int k;
    ET_UNROLLED for (k = 0; k < ET_BUSES; ++k) {
        surplus[k] = power[k];
    }
    ET_UNROLLED for (k = 0; k < ET_LINES; ++k) {
        const et_line *line = &et_lines[k];
        const int32_t across = et_across(line, x);
        const int32_t cosine = line->g ? et_sine(et_plus(across, ET_QUARTER_TURN)) : 0;
        et_draw(line, et_mul_high(et_opaque(line->a), et_sine(across)),
                et_mul_high(line->g, cosine), surplus);
    }
    ET_UNROLLED for (k = 0; k < ET_BUSES; ++k) {
        result[k] = surplus[k];
    }
}

ET_INLINE int32_t et_rate_gain(const int32_t *theta, int k)
{
    return et_product(et_opaque(et_buses[k].rate.mantissa), theta[et_buses[k].divisor], 28);
}

ET_NOINLINE void et_gains_of(const int32_t *theta, int32_t step, et_gains *gains)
{
    int k;
    ET_UNROLLED for (k = 0; k < ET_BUSES; ++k) {
        const et_bus *bus = &et_buses[k];
        const int32_t push = et_product(step, et_opaque(bus->push.mantissa), ET_STEP_BITS);
        gains->push[k] = et_product(et_opaque(push), theta[bus->divisor], 28);
        gains->rate[k] = ET_IS_MACHINE(k) ? 0 : et_rate_gain(theta, k);
        if (ET_IS_MACHINE(k)) {
            const int32_t drag = et_product(step, et_opaque(bus->decay.mantissa), ET_STEP_BITS);
            gains->turn[k] = et_product(step, et_opaque(bus->turn.mantissa), ET_STEP_BITS);
            gains->drag[k] = et_product(et_opaque(drag), theta[bus->divisor], 28);
            gains->decay[k] = et_product(et_opaque(gains->drag[k]), theta[ET_DAMPER(k)], 28);
        }
    }
}

/* A step's change of a machine's speed, or of a load's angle. */
ET_INLINE int32_t et_response(const et_gains *gains, int k, int32_t surplus, const int32_t *x,
                              uint32_t *saturations)
{
    const et_bus *bus = &et_buses[k];
    if (!ET_IS_MACHINE(k)) {
        return et_product(gains->push[k], surplus, bus->push.shift);
    }
    return et_narrow(et_mul_wide(gains->push[k], surplus) +
                         et_mul_wide(gains->decay[k], x[bus->speed]),
                     bus->push.shift, saturations);
}

/* A load's speed, or a machine's rate of change of frequency if `surplus` is net of damping. */
ET_INLINE int32_t et_rate(int32_t gain, int k, int32_t surplus, uint32_t *saturations)
{
    return et_narrow(et_mul_wide(gain, surplus), et_buses[k].rate.shift, saturations);
}

/* A step's change of every state, given each bus's response. */
ET_INLINE void et_increments(const et_gains *gains, const int32_t *response, const int32_t *x,
                             int32_t *dx)
{
    int k;
    ET_UNROLLED for (k = 0; k < ET_BUSES; ++k) {
        const et_bus *bus = &et_buses[k];
        if (ET_IS_MACHINE(k)) {
            dx[k] = et_product(gains->turn[k], x[bus->speed], bus->turn.shift);
            dx[bus->speed] = response[k];
        } else {
            dx[k] = response[k];
        }
    }
}

/* Each bus's speed and, unless `rocof` is null, each machine's rate of change of frequency. */
ET_NOINLINE void et_rates_of(const int32_t *theta, const int32_t *power, const int32_t *x,
                             int32_t *speed, int32_t *rocof, uint32_t *saturations)
{
    int32_t surplus[ET_BUSES];
    int k;
    et_surplus(power, x, surplus);
    ET_UNROLLED for (k = 0; k < ET_BUSES; ++k) {
        const et_bus *bus = &et_buses[k];
        speed[k] = ET_IS_MACHINE(k) ? x[bus->speed]
                                    : et_rate(et_rate_gain(theta, k), k, surplus[k], saturations);
        if (rocof && ET_IS_MACHINE(k)) {
            const int32_t d = et_product(et_opaque(bus->damping.mantissa), theta[ET_DAMPER(k)], 28);
            surplus[k] -= et_narrow(et_mul_wide(d, speed[k]), bus->damping.shift, saturations);
            rocof[k] = et_rate(et_rate_gain(theta, k), k, surplus[k], saturations);
        } else if (rocof) {
            rocof[k] = 0;
        }
    }
}

#endif
