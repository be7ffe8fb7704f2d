/* Carries the sigma points from frame to frame, by the predictor. */
#ifndef ET_UKF_LEAPS_H
#define ET_UKF_LEAPS_H

#include "et_ukf_points.h"
#include "et_ukf_predictor.h"

/* Carry `centre` and the spread across the span, or return 0 and change nothing. A network of 16
 * bits cannot show a slope, so these points lie a whole standard deviation out; the even part
 * would be mostly its rounding, and is left out. */
static int et_leap_points(et_ukf_state *state, const et_span *span, int32_t *centre)
{
    const int64_t widest = et_mul_wide(ET_SURE_SPREAD, ET_SURE_SPREAD);
    const int32_t warp = et_warp(span->ticks);
    int32_t power[ET_BUSES], theta[ET_PARAMETERS], x[2][ET_STATES];
    int i, j, side;
    for (i = ET_STATES; i < ET_SIZE; ++i) { /* wide points would leave the trained range */
        const int32_t *row = state->spread[i] + ET_STATES;
        if (et_dot(row, row, ET_PARAMETERS) >= widest) {
            return 0;
        }
    }
    for (i = 0; i < ET_BUSES; ++i) {
        power[i] = (span->first[i] + span->last[i]) / 2;
    }
    if (!et_leap_point(ET_THETA(state), power, warp, centre, &state->saturations)) {
        et_states_of(state, centre);
        return 0;
    }
    ET_KEEP_LOOP for (j = 0; j < ET_SIZE; ++j) {
        for (side = 0; side < 2; ++side) {
            for (i = 0; i < ET_SIZE; ++i) {
                const int32_t offset = side ? -state->spread[i][j] : state->spread[i][j];
                *(i < ET_STATES ? &x[side][i] : &theta[i - ET_STATES]) =
                    et_plus(state->mean[i], offset);
            }
            (void)et_leap_point(theta, power, warp, x[side], &state->saturations);
        }
        for (i = 0; i < ET_STATES; ++i) {
            const int32_t odd = et_minus(x[0][i], x[1][i]) / 2;
            state->spread[i][j] = et_clamp(odd, ET_SPREAD_LIMIT, &state->saturations);
        }
    }
    return 1;
}

#endif
