/* Integrators for the swing equation, which the generated source supplies.
 *
 * `x` is every angle, then each machine's speed. `theta` is the parameters' coordinates in Q24.
 * Speeds stay within 2^29 and increments within 2^30, so no sum here can overflow; angles wrap.
 */
#ifndef ET_UKF_MOTION_H
#define ET_UKF_MOTION_H

#include "et_fixed.h"

#define ET_SPEED_LIMIT (INT32_C(1) << 29)
#define ET_POWER_LIMIT (INT32_C(1) << 28)
#define ET_ONE (INT32_C(1) << 24)

/* What turns power and speed into one step's increments. */
typedef struct {
    int32_t push[ET_BUSES];    /* step / m, or step / d for a load */
    int32_t turn[ET_BUSES];    /* step, for a machine */
    int32_t damping[ET_BUSES]; /* d, for a machine */
} et_gains;

/* The time between two frames. */
typedef struct {
    int32_t steps;
    int32_t step;            /* ticks */
    int32_t power[ET_BUSES]; /* at its start, net of metered power */
    int32_t ramp[ET_BUSES];  /* the change in a quarter of a step */
} et_interval;

ET_HOT void et_gains_of(const int32_t *theta, int32_t step, et_gains *gains);
ET_HOT void et_increments(const et_gains *gains, const int32_t *power, const int32_t *x,
                          int32_t *dx, uint32_t *saturations);

/* a + b, where an angle wraps. */
ET_INLINE int32_t et_add(int32_t a, int32_t b)
{
    return et_signed((uint32_t)a + (uint32_t)b);
}

/* a - b, where an angle wraps. */
ET_INLINE int32_t et_subtract(int32_t a, int32_t b)
{
    return et_signed((uint32_t)a - (uint32_t)b);
}

/* a * b / 2^shift, rounded down, for a result that is known to fit. */
ET_INLINE int32_t et_product(int32_t a, int32_t b, int shift)
{
    return et_signed((uint32_t)(et_mul_wide(a, b) >> shift));
}

/* a * b / 2^shift for shift >= 2, rounded down, and saturated to [-2^30, 2^30). */
ET_HOT int32_t et_scale(int32_t a, int32_t b, int shift, uint32_t *saturations)
{
    const int64_t product = et_mul_wide(a, b);
    const int32_t high = (int32_t)(product >> 32);
    if (shift <= 32 && ((uint32_t)high + (UINT32_C(1) << (shift - 2))) >> (shift - 1)) {
        ++*saturations;
        return (INT32_C(0x3FFFFFFF) ^ (high >> 31));
    }
    return (int32_t)(product >> shift);
}

/* The sine of an angle in Q30, within 2^-22: a parabola for each 256th of a turn. */
ET_HOT int32_t et_sine(int32_t angle)
{
    const int32_t *parabola = et_parabolas[((uint32_t)angle + UINT32_C(0x800000)) >> 24];
    const int32_t x = et_signed((uint32_t)angle << 8);
    return parabola[0] + et_mul_high(x, parabola[1] + (((x >> 19) * parabola[2]) >> 13));
}

/* Net power after so many quarters of a step. Metered power moves in a line between frames. */
ET_INLINE const int32_t *et_power_at(const et_interval *interval, int32_t quarters, int32_t *room)
{
    int k;
    if (!ET_METERED) {
        return interval->power;
    }
    for (k = 0; k < ET_BUSES; ++k) {
        room[k] = interval->power[k] + interval->ramp[k] * quarters;
    }
    return room;
}

ET_INLINE void et_advance(int32_t *x, const int32_t *dx, uint32_t *saturations)
{
    int i;
    for (i = 0; i < ET_STATES; ++i) {
        const int32_t sum = et_add(x[i], dx[i]);
        x[i] = i < ET_BUSES ? sum : et_clamp(sum, ET_SPEED_LIMIT, saturations);
    }
}

/* Carry x across the interval by the explicit midpoint rule. */
ET_HOT void et_midpoint(const et_gains *gains, const et_interval *interval, int32_t *x,
                        uint32_t *saturations)
{
    int32_t dx[ET_STATES], halfway[ET_STATES], room[ET_BUSES], step;
    int i;
    for (step = 0; step < interval->steps; ++step) {
        et_increments(gains, et_power_at(interval, 4 * step, room), x, dx, saturations);
        for (i = 0; i < ET_STATES; ++i) {
            halfway[i] = et_add(x[i], dx[i] >> 1);
        }
        et_increments(gains, et_power_at(interval, 4 * step + 2, room), halfway, dx, saturations);
        et_advance(x, dx, saturations);
    }
}

/* Carry x across the interval by the classical Runge-Kutta rule, in steps of half the size. */
static void et_runge_kutta(const int32_t *theta, const et_interval *interval, int32_t *x,
                           uint32_t *saturations)
{
    const int32_t sixth = INT32_C(715827883); /* Q32 */
    int32_t k[4][ET_STATES], trial[ET_STATES], room[ET_BUSES], step;
    et_gains gains;
    int i, stage;
    et_gains_of(theta, interval->step / 2, &gains);
    for (step = 0; step < 2 * interval->steps; ++step) {
        for (stage = 0; stage < 4; ++stage) {
            const int32_t *power = et_power_at(interval, 2 * step + (stage + 1) / 2, room);
            et_increments(&gains, power, stage ? trial : x, k[stage], saturations);
            for (i = 0; i < ET_STATES; ++i) {
                trial[i] = et_add(x[i], k[stage][i] >> (stage < 2));
            }
        }
        for (i = 0; i < ET_STATES; ++i) { /* the 1 offsets rounding down here and in each stage */
            const int64_t ends = et_mul_wide(k[0][i] + k[3][i], sixth);
            trial[i] = (int32_t)((ends + et_mul_wide(k[1][i] + k[2][i], 2 * sixth)) >> 32) + 1;
        }
        et_advance(x, trial, saturations);
    }
}

/* How many steps the fastest mode needs in so many ticks: `Model.rate` of the desktop filter. */
static int32_t et_steps(const int32_t *theta, uint32_t ticks)
{
    int32_t fastest = ET_LEAST_RATE;
    int k;
    for (k = 0; k < ET_BUSES; ++k) {
        const et_bus *bus = &et_buses[k];
        const int32_t damping = (int32_t)et_abs(theta[ET_MACHINES + k]);
        const int32_t slope = bus->rate_slope + et_product(bus->rate_damping, damping, 24);
        const int32_t rate = bus->rate_base + et_product(slope, theta[bus->divisor], 24);
        fastest = rate > fastest ? rate : fastest;
    }
    return (int32_t)((et_mul_wide((int32_t)ticks, fastest) - 1) >> ET_RATE_SHIFT) + 1;
}

/* An interval in which net power moves from `first` to `last`. */
static void et_interval_of(uint32_t ticks, int32_t steps, const int32_t *first,
                           const int32_t *last, et_interval *interval)
{
    int k;
    interval->steps = steps;
    interval->step = steps ? (int32_t)(ticks / (uint32_t)steps) : 0;
    for (k = 0; k < ET_BUSES; ++k) {
        interval->power[k] = first[k];
        interval->ramp[k] = ET_METERED && steps ? (last[k] - first[k]) / (4 * steps) : 0;
    }
}

#endif
