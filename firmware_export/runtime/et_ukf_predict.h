/* The filter's prediction: 2n + 1 sigma points, one standard deviation out, go through the model.
 *
 * Rows are the parameters, the angles, the machines' speeds, and last the loads' speeds, which
 * are no states but are measured. A pair of points that end a and b from the central one leaves
 * (a - b) / 2 in its column of `spread`, and (a + b) / 2 in a column of the second half. Then
 *     mean = centre + sum of the second half,    covariance = spread spread' + drift.
 * Parameters do not move, so their rows are the triangular factor's, untouched.
 */
#ifndef ET_UKF_PREDICT_H
#define ET_UKF_PREDICT_H

#include "et_ukf_matrix.h"
#include "et_ukf_motion.h"

ET_HOT void et_load_speeds(const int32_t *theta, const int32_t *power, const int32_t *x,
                           int32_t *speeds, uint32_t *saturations);

/* Angles and speeds by bus, from rows in the order of `et_channels`. */
static void et_motion_of(const int32_t *x, et_ukf_motion *motion)
{
    int k;
    for (k = 0; k < ET_BUSES; ++k) {
        motion->angle[k] = (uint32_t)x[k];
        motion->speed[et_channels[ET_BUSES + k].bus] = x[ET_BUSES + k];
    }
}

/* The mean, plus or minus one column of the factor. */
ET_INLINE void et_sigma_point(const et_ukf_state *state, int column, int32_t sign, int32_t *point)
{
    int i;
    for (i = 0; i < ET_SIZE; ++i) {
        point[i] = et_add(state->mean[i], sign * state->spread[i][column]);
    }
}

/* Carry a point's states across the interval, and add its loads' speeds under the new power. */
static void et_carry(et_ukf_state *state, const et_interval *interval, const et_gains *shared,
                     int32_t *point)
{
    int32_t *x = point + ET_PARAMETERS;
    uint32_t saturations = 0;
    et_gains own;
    if (!shared) {
        et_gains_of(point, interval->step, &own);
    }
    et_midpoint(shared ? shared : &own, interval, x, &saturations);
    et_load_speeds(point, state->power, x, point + ET_SIZE, &saturations);
    state->saturations += saturations;
}

/* Keep how far a pair of points ended from the central one. */
static void et_keep_pair(et_ukf_state *state, int column, const int32_t *centre, int32_t *a,
                         int32_t *b)
{
    uint32_t saturations = 0;
    int i;
    /* Nothing tells a floating island's common angle, so it is no part of the spread. */
    for (i = ET_FLOATING ? ET_BUSES : 0; i-- > 0;) {
        if (et_buses[i].anchor >= 0) {
            const int row = ET_PARAMETERS + i, anchor = ET_PARAMETERS + et_buses[i].anchor;
            a[row] = et_subtract(a[row], et_subtract(a[anchor], centre[anchor]));
            b[row] = et_subtract(b[row], et_subtract(b[anchor], centre[anchor]));
        }
    }
    for (i = ET_PARAMETERS; i < ET_ROWS; ++i) {
        const int32_t da = et_clamp(et_subtract(a[i], centre[i]), ET_SPREAD_LIMIT, &saturations);
        const int32_t db = et_clamp(et_subtract(b[i], centre[i]), ET_SPREAD_LIMIT, &saturations);
        const int32_t common = (da + db + (column & 1)) >> 1; /* rounds up and down in turn */
        state->spread[i][column] = da - common;
        state->spread[i][ET_SIZE + column] = common;
    }
    state->saturations += saturations;
}

/* The spread needs little accuracy and most of the work; the centre, the reverse. */
static void et_integrate_points(et_ukf_state *state, const et_interval *interval)
{
    int32_t *centre = state->work.points[0], *a = state->work.points[1], *b = state->work.points[2];
    int32_t *x = state->mean + ET_PARAMETERS;
    et_gains gains;
    int j;
    et_gains_of(state->mean, interval->step, &gains);
    et_sigma_point(state, 0, 0, centre);
    et_carry(state, interval, &gains, centre);
    for (j = 0; j < ET_SIZE; ++j) {
        const et_gains *shared = j < ET_PARAMETERS ? (const et_gains *)0 : &gains;
        et_sigma_point(state, j, 1, a);
        et_sigma_point(state, j, -1, b);
        et_carry(state, interval, shared, a);
        et_carry(state, interval, shared, b);
        et_keep_pair(state, j, centre, a, b);
    }
    et_runge_kutta(state->mean, interval, x, &state->saturations);
    et_load_speeds(state->mean, state->power, x, state->mean + ET_SIZE, &state->saturations);
}

/* mean[i] += change, within the range of that row. */
static void et_move_mean(et_ukf_state *state, int i, int64_t change)
{
    int32_t *mean = &state->mean[i];
    if (i < ET_PARAMETERS) {
        const int32_t least = et_parameters[i].inverse ? ET_LEAST_THETA : -ET_MOST_THETA;
        const int64_t sum = *mean + change;
        *mean = sum < least ? least : sum > ET_MOST_THETA ? ET_MOST_THETA : (int32_t)sum;
        state->saturations += *mean != sum;
    } else if (i < ET_PARAMETERS + ET_BUSES) {
        *mean = et_signed((uint32_t)*mean + (uint32_t)change);
    } else {
        const int32_t sum = et_saturate(*mean + change, &state->saturations);
        *mean = et_clamp(sum, ET_SPEED_LIMIT, &state->saturations);
    }
}

static int64_t et_spread_product(const et_ukf_state *state, int i, int j)
{
    if (j < ET_PARAMETERS) {
        return et_dot(state->spread[i], state->spread[j], j + 1);
    }
    return et_dot(state->spread[i], state->spread[j], 2 * ET_SIZE);
}

/* The predicted mean and covariance, from the spread that the points left. */
static void et_gather(et_ukf_state *state, int32_t ticks)
{
    const int32_t fading = et_product(ticks, ET_FADING, 29); /* Q31 */
    int32_t *entry = state->work.covariance;
    int16_t *shift = state->work.shift;
    int i, j;
    for (i = 0; i < ET_ROWS; ++i) {
        int32_t *row = state->spread[i], drift = ET_PARAMETER_DRIFT;
        int64_t variance, curvature = 0;
        if (i < ET_PARAMETERS) { /* fading bounds the spread that drift builds in a quiet grid */
            for (j = 0; j <= i; ++j) {
                row[j] -= (et_product(row[j], fading, 30) + 1) >> 1;
            }
        } else {
            for (j = ET_SIZE; j < 2 * ET_SIZE; ++j) {
                curvature += row[j];
            }
            if (curvature > ET_SIZE || curvature < -ET_SIZE) { /* less is the points' rounding */
                et_move_mean(state, i, curvature);
            }
            drift = et_channels[i - ET_PARAMETERS].drift;
        }
        variance = et_spread_product(state, i, i) + 1;
        variance += et_mul_wide(drift, et_product(drift, ticks, 24));
        variance += i < ET_PARAMETERS ? 0 : variance >> ET_JITTER_BITS;
        shift[i] = et_row_shift(variance);
        for (j = 0; j < i; ++j) {
            *entry++ = et_entry(et_spread_product(state, i, j), shift[i] + shift[j]);
        }
        *entry++ = et_entry(variance, 2 * shift[i]);
    }
}

#endif
