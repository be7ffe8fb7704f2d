/* Carries one state from frame to frame, by the classical Runge-Kutta rule. */
#ifndef ET_UKF_MOTION_H
#define ET_UKF_MOTION_H

#include "et_ukf_swing.h"

/* A stretch of time, in which net power moves in a line from `first` to `last`. */
typedef struct {
    uint32_t ticks;
    int32_t steps; /* see et_steps */
    int32_t first[ET_BUSES], last[ET_BUSES];
} et_span;

/* The factors of `et_buses`, for one length of step and one set of parameters. */
typedef struct {
    int32_t push[ET_BUSES], turn[ET_BUSES], decay[ET_BUSES], rate[ET_BUSES];
    int32_t drag[ET_BUSES]; /* decay, before the coordinate of damping comes in */
} et_gains;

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

/* How many half time constants of the fastest mode lie in so many ticks, rounded up: the number
 * of Runge-Kutta steps. A bus's rate is base + u (slope + damping |v|), for the coordinates u of
 * its divisor and v of its damping. */
static int32_t et_steps(const int32_t *theta, uint32_t ticks)
{
    int32_t fastest = ET_LEAST_RATE;
    int k;
    ET_UNROLLED for (k = 0; k < ET_BUSES; ++k) {
        const et_bus *bus = &et_buses[k];
        const int32_t damping = (int32_t)et_abs(theta[ET_DAMPER(k)]);
        const int32_t slope = bus->rate_slope + et_product(bus->rate_damping, damping, 24);
        const int32_t rate = bus->rate_base + et_product(slope, theta[bus->divisor], 24);
        fastest = rate > fastest ? rate : fastest;
    }
    return (int32_t)((et_mul_wide((int32_t)ticks, fastest) - 1) >> (ET_RATE_SHIFT - 1)) + 1;
}

/* Net power after `halves` half steps out of `steps`. Only metered power moves between frames. */
ET_INLINE const int32_t *et_power_at(const et_span *span, int32_t halves, int32_t steps,
                                     int32_t *room)
{
    int k;
    if (!ET_METERED) {
        return span->first;
    }
    for (k = 0; k < ET_BUSES; ++k) {
        room[k] = span->first[k] + (span->last[k] - span->first[k]) / (2 * steps) * halves;
    }
    return room;
}

ET_INLINE int32_t et_step_of(const et_span *span, int32_t steps)
{
    return steps ? (int32_t)(span->ticks / (uint32_t)steps) : 0;
}

ET_NOINLINE void et_slope(const et_gains *gains, const int32_t *power, const int32_t *x,
                          int32_t *dx, uint32_t *saturations)
{
    int32_t surplus[ET_BUSES], response[ET_BUSES];
    int k;
    et_surplus(power, x, surplus);
    ET_UNROLLED for (k = 0; k < ET_BUSES; ++k) {
        response[k] = et_response(gains, k, surplus[k], x, saturations);
    }
    et_increments(gains, response, x, dx);
}

static void et_runge_kutta(const int32_t *theta, const et_span *span, int32_t *x,
                           uint32_t *saturations)
{
    const int32_t sixth = et_opaque(INT32_C(715827883)); /* Q32 */
    const int32_t third = et_opaque(INT32_C(1431655765));
    int32_t k[4][ET_STATES], trial[ET_STATES], room[ET_BUSES], step;
    et_gains gains;
    int i, stage;
    et_gains_of(theta, et_step_of(span, span->steps), &gains);
    for (step = 0; step < span->steps; ++step) {
        et_slope(&gains, et_power_at(span, 2 * step, span->steps, room), x, k[0], saturations);
        for (stage = 1; stage < 4; ++stage) {
            const int32_t *power = et_power_at(span, 2 * step + (stage + 1) / 2, span->steps, room);
            et_advance(x, k[stage - 1], stage < 3, trial, saturations);
            et_slope(&gains, power, trial, k[stage], saturations);
        }
        ET_UNROLLED for (i = 0; i < ET_STATES; ++i) {
            const int64_t sum = et_mul_wide(et_plus(k[0][i], k[3][i]), sixth) +
                                et_mul_wide(et_plus(k[1][i], k[2][i]), third);
            trial[i] = (int32_t)((sum + ((int64_t)1 << 31)) >> 32);
        }
        et_advance(x, trial, 0, x, saturations);
    }
}

#endif
