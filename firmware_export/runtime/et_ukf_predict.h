/* The filter's prediction. From the sigma points' odd and even parts (et_ukf_points.h), the
 * unscented transform with beta = 2 gives
 *     mean = centre + even,    covariance = odd odd' + 2 even even' + drift.
 */
#ifndef ET_UKF_PREDICT_H
#define ET_UKF_PREDICT_H

#include "et_ukf_matrix.h"
#include "et_ukf_points.h"
#if ET_PREDICTOR_CARRIES
#include "et_ukf_leaps.h"
#endif

/* mean[i] += change, within the range of that row. */
static void et_move_mean(et_ukf_state *state, int i, int64_t change)
{
    int32_t *mean = &state->mean[i];
    if (i < ET_BUSES) {
        *mean = et_signed((uint32_t)*mean + (uint32_t)change);
    } else {
        const int32_t sum = et_saturate(*mean + change, &state->saturations);
        const int is_parameter = i >= ET_STATES && i < ET_SIZE;
        *mean = et_clamp(sum, is_parameter ? ET_MOST_THETA : ET_SPEED_LIMIT, &state->saturations);
        if (is_parameter && sum < ET_LEAST_THETA && et_parameters[i - ET_STATES].inverse) {
            ++state->saturations;
            *mean = ET_LEAST_THETA;
        }
    }
}

/* Nothing tells a floating island's common angle, so it is no part of the spread. */
static void et_anchor(et_ukf_state *state)
{
    int j, k;
    for (k = ET_BUSES - 1; k >= 0; --k) {
        for (j = 0; j <= ET_EVEN && et_buses[k].anchor >= 0; ++j) {
            const int32_t relative = state->spread[k][j] - state->spread[et_buses[k].anchor][j];
            state->spread[k][j] = et_clamp(relative, ET_SPREAD_LIMIT, &state->saturations);
        }
    }
}

/* A diagonal entry, with its drift over so many ticks. It sets the row's shift. */
ET_NOINLINE void et_set_variance(et_ukf_work *work, int i, int64_t variance, const et_factor *drift,
                                 int32_t ticks)
{
    variance += (et_mul_wide(drift->mantissa, ticks) >> drift->shift) + 1;
    if (i < ET_STATES || i >= ET_SIZE) {
        variance += variance >> ET_JITTER_BITS;
    }
    work->shift[i] = et_row_shift(variance);
    work->covariance[ET_TRIANGLE(i) + i] = et_normalised(variance, 2 * work->shift[i]);
}

/* An entry below the diagonal, once both rows have their shifts. */
ET_INLINE void et_set_entry(et_ukf_state *state, int i, int j, int64_t covariance)
{
    et_ukf_work *work = &state->work;
    const int shifts = work->shift[i] + work->shift[j];
    work->covariance[ET_TRIANGLE(i) + j] = et_normalised(covariance, shifts);
}

/* The parameters' own block. Fading bounds the spread that drift builds up in a quiet grid. */
ET_NOINLINE void et_gather_parameters(et_ukf_state *state, int32_t ticks)
{
    const int32_t fading = et_product(ticks, et_opaque(ET_FADING), 29); /* Q31 */
    int i, j;
    ET_UNROLLED_ROWS for (i = ET_STATES; i < ET_SIZE; ++i) {
        int32_t *row = state->spread[i];
        ET_UNROLLED_ROWS for (j = i; j < ET_SIZE; ++j) {
            row[j] -= (et_mul_high(4 * row[j], fading) + 1) >> 1;
        }
        et_set_variance(&state->work, i, et_dot(row + i, row + i, ET_SIZE - i), &et_parameter_drift,
                        ticks);
        ET_UNROLLED_ROWS for (j = ET_STATES; j < i; ++j) {
            et_set_entry(state, i, j, et_dot(row + i, state->spread[j] + i, ET_SIZE - i));
        }
    }
}

/* Channel k's mean, and its row of the covariance. */
ET_NOINLINE void et_gather_channel(et_ukf_state *state, int k, int32_t centre, int32_t ticks)
{
    const int32_t root_two = et_opaque(INT32_C(1518500250)); /* Q30 */
    const int i = ET_ROW(k);
    int32_t *row = state->spread[i];
    int j;
    state->mean[i] = centre;
    et_move_mean(state, i, row[ET_EVEN]);
    row[ET_EVEN] = et_product(row[ET_EVEN], root_two, 30);
    et_set_variance(&state->work, i, et_dot(row, row, ET_EVEN + 1), &et_channels[k].drift, ticks);
    ET_KEEP_LOOP for (j = 0; j < k; ++j) {
        et_set_entry(state, i, ET_ROW(j), et_dot(row, state->spread[ET_ROW(j)], ET_EVEN + 1));
    }
    ET_UNROLLED_ROWS for (j = ET_STATES; j < ET_SIZE; ++j) {
        const int64_t product = et_dot(row + j, state->spread[j] + j, ET_SIZE - j);
        et_set_entry(state, i > j ? i : j, i > j ? j : i, product);
    }
}

/* The mean and the covariance at the end of the span. Returns status bits. */
ET_NOINLINE uint16_t et_predict(et_ukf_state *state, const et_span *span)
{
    int32_t centre[ET_CHANNELS];
    uint16_t status = 0;
    et_expansion about;
    int k;
    for (k = 0; k < ET_STATES; ++k) {
        state->spread[k][ET_EVEN] = 0;
    }
    ET_KEEP_LOOP for (k = 0; k < ET_BUSES; ++k) {
        about.reciprocal[k] = et_reciprocal(ET_THETA(state)[et_buses[k].divisor]);
    }
    et_states_of(state, centre);
#if ET_PREDICTOR_CARRIES
    if (span->steps && et_leap_points(state, span, centre)) {
        et_gains_of(ET_THETA(state), 0, &about.gains);
    } else
#endif
    {
        status = ET_PREDICTOR_CARRIES && span->steps ? ET_OUTSIDE : 0;
        et_carry_points(state, &about, span);
        et_runge_kutta(ET_THETA(state), span, centre, &state->saturations);
    }
    if (ET_CHANNELS > ET_STATES) {
        et_see_loads(state, &about, centre);
    }
    if (ET_FLOATING) {
        et_anchor(state);
    }
    et_gather_parameters(state, (int32_t)span->ticks);
    ET_KEEP_LOOP for (k = 0; k < ET_CHANNELS; ++k) {
        et_gather_channel(state, k, centre[k], (int32_t)span->ticks);
    }
    return status;
}

#endif
