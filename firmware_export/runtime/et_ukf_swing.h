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

#include "et_ukf_arithmetic.h"

#define ET_SPEED_LIMIT (INT32_C(1) << 29)
#define ET_POWER_LIMIT (INT32_C(1) << 28)
#define ET_QUARTER_TURN (INT32_C(1) << 30)
#define ET_IS_MACHINE(bus) (et_buses[bus].speed < ET_STATES)
#define ET_DAMPER(bus) (ET_MACHINES + (bus)) /* the parameter that is its damping */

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

/* A load's speed, or a machine's rate of change of frequency if `surplus` is net of damping. */
ET_INLINE int32_t et_rate(int32_t gain, int k, int32_t surplus, uint32_t *saturations)
{
    return et_narrow(et_mul_wide(gain, surplus), et_buses[k].rate.shift, saturations);
}

/* sum = x + dx / 2^halve */
ET_NOINLINE void et_advance(const int32_t *x, const int32_t *dx, int halve, int32_t *sum,
                            uint32_t *saturations)
{
    int i;
    ET_UNROLLED for (i = 0; i < ET_STATES; ++i) {
        const int32_t moved = et_plus(x[i], dx[i] >> halve);
        sum[i] = i < ET_BUSES ? moved : et_clamp(moved, ET_SPEED_LIMIT, saturations);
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
