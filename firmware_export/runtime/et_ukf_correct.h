/* The filter's correction, one measurement at a time. Each is a row of the prediction, so
 *     s = P[r][r] + noise^2,    v = P[:][r] / sqrt(s),    z = innovation / sqrt(s),
 *     mean += v z,    P -= v v'.
 */
#ifndef ET_UKF_CORRECT_H
#define ET_UKF_CORRECT_H

#include "et_ukf_predict.h"

/* One frame's angles and speeds, in the order of `et_channels`. */
typedef struct {
    int32_t value[ET_CHANNELS];
    int16_t seen[ET_CHANNELS];
} et_readings;

/* Noise makes innovations jump from frame to frame; a wrong model makes them persist. */
static void et_judge(et_ukf_sensor *sensor, const et_channel *channel, int32_t z)
{
    const int32_t jump = z - sensor->innovation;                              /* Q26 */
    const int32_t excess = et_mul_high(jump, jump) / 2 - (INT32_C(1) << 20); /* Q20 */
    const int32_t twice = et_product(sensor->noise, excess, 21 + ET_MEMORY_BITS);
    const int32_t noise = sensor->noise + ((twice + 1) >> 1);
    sensor->level += (et_mul_high(z, z) - sensor->level) >> ET_MEMORY_BITS;
    sensor->innovation = z;
    sensor->noise = noise < channel->noise           ? channel->noise
                    : noise > channel->noise_ceiling ? channel->noise_ceiling
                                                     : noise;
}

/* What the measurements so far add to row i, in its own units. */
ET_INLINE int64_t et_correction(const et_ukf_work *work, int i)
{
    return ((((int64_t)work->correction[i] * 128) >> work->shift[i]) + 1) >> 1;
}

/* Take in one channel's reading, in rows below `end`. Returns whether it was an outlier. */
static int et_measure(et_ukf_state *state, int k, int32_t reading, int end)
{
    et_ukf_work *work = &state->work;
    const int row = ET_PARAMETERS + k, shift = work->shift[row];
    const int32_t predicted = et_add(state->mean[row], et_signed((uint32_t)et_correction(work, row)));
    const int32_t innovation = et_subtract(reading, predicted);
    const int32_t noise = state->sensors[k].noise;
    const int32_t relative = et_product(predicted, et_channels[k].noise_share, 31);
    const uint32_t entry = et_abs(work->covariance[ET_TRIANGLE(row) + row]) & UINT32_C(0x3FFFFFFF);
    const uint64_t own = ((uint64_t)(entry + (entry >> ET_UNDERWEIGHT_BITS)) << 32) >> (2 * shift);
    const uint64_t expected =
        own + (uint64_t)(et_mul_wide(noise, noise) + et_mul_wide(relative, relative));
    const uint64_t found = (uint64_t)et_mul_wide(innovation, innovation) >> (2 * ET_GATE_BITS);
    const et_root root = et_inverse_root(found > expected ? found : expected);
    const int32_t z = et_product(innovation, root.mantissa, 35 - root.exponent); /* Q26 */
    int i;
    et_column(work->covariance, row, 0, end, root, shift, work->column);
    et_downdate(work->covariance, work->column, 0, end);
    for (i = 0; i < end; ++i) {
        work->correction[i] = et_add(work->correction[i], et_mul_high(work->column[i], z));
    }
    et_judge(&state->sensors[k], &et_channels[k], z);
    return found > expected;
}

/* Returns whether any reading was an outlier. Loads' speeds go first: their rows then drop out. */
static int et_correct(et_ukf_state *state, const et_readings *readings)
{
    int i, k, outlier = 0;
    for (i = 0; i < ET_ROWS; ++i) {
        state->work.correction[i] = 0;
    }
    for (k = ET_CHANNELS - 1; k >= 0; --k) {
        if (readings->seen[k]) {
            const int end = k > ET_STATES ? ET_PARAMETERS + k : ET_SIZE;
            outlier |= et_measure(state, k, readings->value[k], end);
        }
    }
    for (i = 0; i < ET_SIZE; ++i) {
        et_move_mean(state, i, et_correction(&state->work, i));
    }
    return outlier;
}

#endif
