/* Where the grid will be, from the filter's state, if the power stays as it is. */
#ifndef ET_UKF_FORECAST_H
#define ET_UKF_FORECAST_H

#include "et_ukf_step.h"

static uint16_t et_forecast(const et_ukf_state *state, uint32_t ticks, et_ukf_motion *future)
{
    int32_t x[ET_CHANNELS], rocof[ET_BUSES];
    uint32_t saturations = ticks > ET_LONGEST_HORIZON;
    uint16_t status = state->running ? 0 : ET_WAITING;
    et_span span;
    int k;
    span.ticks = saturations ? ET_LONGEST_HORIZON : ticks;
    span.steps = et_steps(ET_THETA(state), span.ticks);
    for (k = 0; k < ET_BUSES; ++k) {
        span.first[k] = span.last[k] = state->power[k];
    }
    et_states_of(state, x);
    et_runge_kutta(ET_THETA(state), &span, x, &saturations);
    et_motion_of(state, x, future, rocof, &saturations);
    return saturations ? (uint16_t)(status | ET_SATURATED) : status;
}

#endif
