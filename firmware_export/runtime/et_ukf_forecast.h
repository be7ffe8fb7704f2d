/* Where the grid will be, from the filter's state, if the power stays as it is. */
#ifndef ET_UKF_FORECAST_H
#define ET_UKF_FORECAST_H

#include "et_ukf_predict.h"

static uint16_t et_forecast(const et_ukf_state *state, uint32_t ticks, et_ukf_motion *future)
{
    int32_t x[ET_CHANNELS];
    uint32_t saturations = ticks > ET_LONGEST_HORIZON;
    uint16_t status = state->running ? 0 : ET_WAITING;
    et_interval interval;
    int k;
    ticks = saturations ? ET_LONGEST_HORIZON : ticks;
    for (k = 0; k < ET_STATES; ++k) {
        x[k] = state->mean[ET_PARAMETERS + k];
    }
    et_interval_of(ticks, et_steps(state->mean, ticks), state->power, state->power, &interval);
    et_runge_kutta(state->mean, &interval, x, &saturations);
    et_load_speeds(state->mean, state->power, x, x + ET_STATES, &saturations);
    et_motion_of(x, future);
    return saturations ? (uint16_t)(status | ET_SATURATED) : status;
}

#endif
