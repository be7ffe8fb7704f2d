/* An unscented Kalman filter for a grid's angles, speeds, inertias and damping, in 32-bit integers.
 *
 * Between frames it keeps the mean and the covariance's triangular factor. A frame is
 * predict (et_ukf_predict.h), correct (et_ukf_correct.h), factorise (et_ukf_matrix.h), report.
 */
#ifndef ET_UKF_STEP_H
#define ET_UKF_STEP_H

#include "et_ukf_correct.h"

#define ET_PATIENCE (2 << ET_MEMORY_BITS) /* frames of misfit before the filter starts again */

/* Start from the trusted coordinates times `ratio` (Q24), which are wide without a factor. */
static void et_forget(et_ukf_state *state, int32_t ratio, const int32_t *factor)
{
    const int32_t wide = et_product(ET_RELEARN_SPREAD, ratio, 24);
    int i, j;
    for (i = 0; i < ET_PARAMETERS; ++i) {
        const int row = ET_STATES + i;
        state->mean[row] = 0;
        et_move_mean(state, row, et_product(state->trusted[i], ratio, 24));
        for (j = 0; j < ET_SIZE; ++j) {
            state->spread[row][j] = j < row ? 0 : factor ? *factor++ : j == row ? wide : 0;
        }
    }
    state->running = 0;
    state->misfit_frames = 0;
}

/* The same, from the commissioned coordinates. */
static void et_commission(et_ukf_state *state, int32_t ratio, const int32_t *factor)
{
    int i;
    for (i = 0; i < ET_PARAMETERS; ++i) {
        state->trusted[i] = et_parameters[i].commissioned;
    }
    state->trusted_alarms = 0;
    et_forget(state, ratio, factor);
}

static void et_initialise(et_ukf_state *state)
{
    int k;
    state->saturations = 0;
    state->alarm_frames = 0;
    for (k = 0; k < ET_CHANNELS; ++k) {
        state->sensors[k].noise = et_channels[k].noise;
        state->sensors[k].level = 0;
        state->sensors[k].innovation = 0;
        state->sensors[k].slow = INT32_MIN; /* no speed yet */
        state->sensors[k].stir = 0;
    }
    for (k = 0; k < ET_BUSES; ++k) {
        state->setpoint[k] = 0;
        state->power[k] = 0;
        state->estimate.motion.speed[k] = 0;
        state->estimate.rocof[k] = 0;
    }
    for (k = 0; k < ET_ROWS; ++k) {
        state->mean[k] = 0;
    }
    et_commission(state, ET_ONE, et_start_factor);
}

static void et_read(const et_ukf_frame *frame, et_readings *readings, uint32_t *saturations)
{
    int k;
    for (k = 0; k < ET_CHANNELS; ++k) {
        const int bus = et_channels[k].bus, is_angle = k < ET_BUSES;
        const int missing = frame->missing[bus] & (is_angle ? ET_NO_ANGLE : ET_NO_SPEED);
        readings->seen[k] = (int16_t)(et_channels[k].measured && !missing);
        if (!readings->seen[k]) {
            readings->value[k] = et_channels[k].typical;
        } else if (is_angle) {
            readings->value[k] = et_signed(frame->angle[bus]);
        } else {
            readings->value[k] = et_clamp(frame->speed[bus], ET_SPEED_LIMIT, saturations);
        }
    }
}

/* How far the island of an unseen angle has turned from its usual place. */
static int32_t et_island_offset(const et_readings *readings, int island)
{
    int k;
    for (k = 0; k < ET_BUSES && island >= 0; ++k) {
        if (readings->seen[k] && et_buses[k].island == island) {
            return et_minus(readings->value[k], et_channels[k].typical);
        }
    }
    return 0;
}

/* Take the states from a frame. What it lacks keeps its usual place in its island. */
static void et_start(et_ukf_state *state, const et_readings *readings)
{
    int j, k;
    for (k = 0; k < ET_STATES; ++k) {
        int32_t start = readings->value[k], spread = et_channels[k].spread;
        if (readings->seen[k] && state->sensors[k].noise < spread / ET_START_NOISE) {
            spread = state->sensors[k].noise * ET_START_NOISE;
        } else if (!readings->seen[k] && k < ET_BUSES) {
            start = et_plus(start, et_island_offset(readings, et_buses[k].island));
        }
        state->mean[k] = start;
        for (j = 0; j < ET_SIZE; ++j) {
            state->spread[k][j] = j == k ? spread : 0;
        }
    }
    for (k = 0; k < ET_CHANNELS; ++k) {
        state->running = state->running || readings->seen[k];
    }
}

/* Net power at both ends of the time since the last frame, whose set-point holds until now. */
static void et_take_power(et_ukf_state *state, const et_ukf_frame *frame, et_span *span)
{
    int k;
    for (k = 0; k < ET_BUSES; ++k) {
        const int32_t reading = et_buses[k].metered ? frame->metered[k] : 0;
        const int32_t metered = et_clamp(reading, ET_POWER_LIMIT, &state->saturations);
        span->first[k] = state->power[k];
        span->last[k] = state->setpoint[k] - metered;
        state->setpoint[k] = et_clamp(frame->setpoint[k], ET_POWER_LIMIT, &state->saturations);
        state->power[k] = state->setpoint[k] - metered;
    }
}

/* The alarm outlasts the misfit, so that it stays up while the filter restarts in vain. */
static uint16_t et_misfit_alarm(et_ukf_state *state)
{
    int k, misfit = 0;
    for (k = 0; k < ET_CHANNELS; ++k) {
        misfit |= state->sensors[k].level > ET_MISFIT_LEVEL;
    }
    state->misfit_frames = (int16_t)(misfit ? state->misfit_frames + 1 : 0);
    state->alarm_frames =
        (int16_t)(misfit ? ET_PATIENCE : state->alarm_frames - (state->alarm_frames > 0));
    return state->alarm_frames ? ET_MISFIT_ALARM : 0;
}

/* Whether the grid stands still, and its last disturbance has been explained. */
static int et_settled(const et_ukf_state *state, uint16_t status)
{
    int k, settled = state->running && !(status & (ET_OUTLIER | ET_MISFIT_ALARM));
    ET_KEEP_LOOP for (k = ET_BUSES; k < ET_CHANNELS && settled; ++k) {
        settled = state->sensors[k].stir < ET_WHOLLY;
    }
    return settled;
}

/* Each parameter and its standard deviation in real units. Returns their alarms.
 *
 * A misfit spoils the estimates, so a restart goes back to those that were last sure and `settled`.
 * Their alarms last until the measurements fit and the estimates are back in their bands. */
static uint16_t et_report_parameters(et_ukf_state *state, int settled)
{
    uint16_t alarms = state->alarm_frames ? state->trusted_alarms : 0;
    uint32_t unheeded = 0; /* a standard deviation that fills its format is no fault */
    int i;
    ET_KEEP_LOOP for (i = 0; i < ET_PARAMETERS; ++i) {
        const et_parameter *parameter = &et_parameters[i];
        const int32_t theta = ET_THETA(state)[i];
        const int32_t *row = state->spread[ET_STATES + i] + ET_STATES;
        const int32_t std = (int32_t)et_sqrt((uint64_t)et_dot(row, row, ET_PARAMETERS));
        const uint16_t alarm = i < ET_MACHINES ? ET_INERTIA_ALARM : ET_DAMPING_ALARM;
        const int32_t doubt = state->trusted_alarms & alarm ? 0 : std;
        int32_t ratio = theta, slope = ET_ONE; /* Q24 */
        if (parameter->inverse) {
            ratio = et_reciprocal(theta);
            slope = et_product(ratio, ratio, 24);
        }
        state->estimate.parameter[i] = et_product(parameter->scale, ratio, 24);
        slope = et_narrow(et_mul_wide(std, slope), 24, &unheeded);
        state->estimate.std[i] = et_narrow(et_mul_wide(parameter->scale, slope), 24, &unheeded);
        if ((parameter->low - theta) / ET_ALARM_DOUBT > doubt ||
            (theta - parameter->high) / ET_ALARM_DOUBT > doubt) {
            alarms |= alarm;
        }
        if (settled && std < ET_SURE_SPREAD) {
            state->trusted[i] = theta;
        }
    }
    if (settled) {
        state->trusted_alarms = alarms;
    }
    return alarms;
}

/* Angles and speeds by bus, and rates of change of frequency, from the states in x. */
static void et_motion_of(const et_ukf_state *state, const int32_t *x, et_ukf_motion *motion,
                         int32_t *rocof, uint32_t *saturations)
{
    int k;
    et_rates_of(ET_THETA(state), state->power, x, motion->speed, rocof, saturations);
    ET_UNROLLED for (k = 0; k < ET_BUSES; ++k) {
        motion->angle[k] = (uint32_t)x[k];
    }
}

/* Returns status bits. */
static uint16_t et_filter(et_ukf_state *state, const et_span *span, const et_readings *readings)
{
    const uint16_t status = et_predict(state, span);
    const int outlier = et_correct(state, readings, span->steps == 0);
    if (!et_factorise(state)) {
        ++state->saturations;
        et_forget(state, ET_ONE, 0);
    }
    return outlier ? (uint16_t)(status | ET_OUTLIER) : status;
}

static uint16_t et_step(et_ukf_state *state, const et_ukf_frame *frame)
{
    const uint32_t saturations = state->saturations;
    uint16_t status = 0;
    et_readings readings;
    et_span span;
    et_read(frame, &readings, &state->saturations);
    et_take_power(state, frame, &span);
    if (state->misfit_frames >= ET_PATIENCE) {
        et_forget(state, ET_ONE, 0);
    }
    span.ticks = frame->elapsed;
    span.steps = span.ticks > ET_LONGEST_GAP ? INT32_MAX : et_steps(ET_THETA(state), span.ticks);
    if (span.steps > 2 * ET_MOST_STEPS || !state->running) {
        state->running = 0;
        et_start(state, &readings);
        status = state->running ? ET_RESTARTED : ET_WAITING;
        span.ticks = 0;
        span.steps = 0;
    }
    if (state->running) {
        status |= et_filter(state, &span, &readings);
    }
    status |= et_misfit_alarm(state);
    status |= et_report_parameters(state, et_settled(state, status));
    et_motion_of(state, state->mean, &state->estimate.motion, state->estimate.rocof,
                 &state->saturations);
    return state->saturations == saturations ? status : (uint16_t)(status | ET_SATURATED);
}

#endif
