/* The predictor PINN in place of the integrators:
 *     future = x + w G rates,
 * where the network gives the matrix G, w is the warped time, and the rates are each bus's speed
 * and then each machine's rate of change of frequency. ET_NETWORK names the network's function.
 */
#ifndef ET_UKF_PREDICTOR_H
#define ET_UKF_PREDICTOR_H

#include "et_ukf_swing.h"

/* w = t (1 + knee) / (t + knee) in Q24, for t as a share of the horizon; past it, above 1. */
static int32_t et_warp(uint32_t ticks)
{
    const int32_t share = et_product((int32_t)ticks, ET_PER_HORIZON, ET_PER_HORIZON_SHIFT);
    if (ticks > ET_HORIZON) {
        return 2 * ET_ONE;
    }
    return et_product(et_product(share, et_reciprocal(share + ET_KNEE), 24), ET_ONE + ET_KNEE, 24);
}

/* Angles relative to their island's, in Q28 radians; speeds; coordinates; net powers; w. */
ET_INLINE void et_network_inputs(const int32_t *theta, const int32_t *power, int32_t warp,
                                 const int32_t *x, int32_t *in)
{
    const int32_t turn = et_opaque(INT32_C(1686629713)); /* 2 pi in Q28 */
    int k;
    ET_UNROLLED for (k = 0; k < ET_BUSES; ++k) {
        const int island = et_buses[k].island;
        if (island != k) {
            *in++ = et_mul_high(island < 0 ? x[k] : et_minus(x[k], x[island]), turn);
        }
    }
    ET_UNROLLED for (k = ET_BUSES; k < ET_STATES; ++k) {
        *in++ = x[k];
    }
    ET_UNROLLED for (k = 0; k < ET_PARAMETERS; ++k) {
        *in++ = theta[k];
    }
    ET_UNROLLED for (k = 0; k < ET_BUSES; ++k) {
        *in++ = power[k];
    }
    *in = warp;
}

/* Move the states in x, whose buses have these speeds and rates of change of frequency.
 * Returns 0 outside the trained range. */
static int et_leap(const int32_t *theta, const int32_t *power, int32_t warp, const int32_t *speed,
                   const int32_t *rocof, int32_t *x, uint32_t *saturations)
{
    const int32_t per_radian = et_opaque(INT32_C(1367130551)); /* 2^32 / (2 pi), times 2 */
    const int32_t w = et_opaque(warp < ET_ONE ? warp : ET_ONE);
    int32_t in[ET_NETWORK_INPUTS], matrix[ET_STATES * ET_STATES];
    int32_t rates[ET_STATES], dx[ET_STATES];
    int i, limited;
    et_network_inputs(theta, power, warp, x, in);
    limited = ET_NETWORK(in, matrix);
    ET_UNROLLED for (i = 0; i < ET_BUSES; ++i) {
        rates[i] = et_opaque(et_product(speed[i], w, 24));
        if (ET_IS_MACHINE(i)) {
            rates[et_buses[i].speed] = et_opaque(et_product(rocof[i], w, 24));
        }
    }
    ET_UNROLLED for (i = 0; i < ET_STATES; ++i) {
        const int64_t sum = et_dot(matrix + i * ET_STATES, rates, ET_STATES);
        const int32_t change = et_narrow(sum, et_network_shifts[i], saturations);
        dx[i] = i < ET_BUSES ? et_product(change, per_radian, 25) : change; /* from Q24 radians */
    }
    et_advance(x, dx, 0, x, saturations);
    return !limited;
}

/* The same, for states whose rates are not yet known. */
static inline int et_leap_point(const int32_t *theta, const int32_t *power, int32_t warp,
                                int32_t *x, uint32_t *saturations)
{
    int32_t speed[ET_BUSES], rocof[ET_BUSES];
    et_rates_of(theta, power, x, speed, rocof, saturations);
    return et_leap(theta, power, warp, speed, rocof, x, saturations);
}

#endif
