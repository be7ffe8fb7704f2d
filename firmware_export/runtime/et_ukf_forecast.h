/* Where the grid will be, from the filter's state, if the power stays as it is. */
#ifndef ET_UKF_FORECAST_H
#define ET_UKF_FORECAST_H

#include "et_ukf_step.h"

static void et_integrate_ahead(const et_ukf_state *state, uint32_t ticks, int32_t *x,
                               uint32_t *saturations)
{
    et_span span;
    int k;
    span.ticks = ticks < ET_LONGEST_HORIZON ? ticks : ET_LONGEST_HORIZON;
    *saturations += ticks > ET_LONGEST_HORIZON;
    span.steps = et_steps(ET_THETA(state), span.ticks);
    for (k = 0; k < ET_BUSES; ++k) {
        span.first[k] = span.last[k] = state->power[k];
    }
    et_states_of(state, x);
    et_runge_kutta(ET_THETA(state), &span, x, saturations);
}

static uint16_t et_forecast(const et_ukf_state *state, uint32_t ticks, et_ukf_motion *future)
{
    int32_t x[ET_STATES];
    uint32_t saturations = 0;
    unsigned status = state->running ? 0u : ET_WAITING;
#if ET_PREDICTOR_FORECASTS
    et_states_of(state, x);
    if (!et_leap(ET_THETA(state), state->power, et_warp(ticks), state->estimate.motion.speed,
                 state->estimate.rocof, x, &saturations)) {
        status |= ET_OUTSIDE;
        saturations = 0;
        et_integrate_ahead(state, ticks, x, &saturations);
    }
#else
    et_integrate_ahead(state, ticks, x, &saturations);
#endif
    et_motion_of(state, x, future, 0, &saturations);
    return (uint16_t)(saturations ? status | ET_SATURATED : status);
}

#endif
