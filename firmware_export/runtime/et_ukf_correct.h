/* The filter's correction, one measurement at a time. Each is a row of the prediction, so
 *     s = P[r][r] + noise^2,    v = P[:][r] / sqrt(s),    z = innovation / sqrt(s),
 *     mean += v z,    P -= v v'.
 */
#ifndef ET_UKF_CORRECT_H
#define ET_UKF_CORRECT_H

#include "et_ukf_heed.h"

/* Noise makes innovations jump from frame to frame; a wrong model makes them persist. */
static void et_judge(et_ukf_sensor *sensor, const et_channel *channel, int32_t z)
{
    const int32_t jump = z - sensor->innovation;                              /* Q26 */
    const int32_t excess = et_mul_high(jump, jump) / 2 - (INT32_C(1) << 20); /* Q20 */
    const int32_t noise = sensor->noise + et_product(sensor->noise, excess, 22 + ET_MEMORY_BITS);
    sensor->level += (et_mul_high(z, z) - sensor->level) >> ET_MEMORY_BITS;
    sensor->innovation = z;
    sensor->noise = noise < channel->noise           ? channel->noise
                    : noise > channel->noise_ceiling ? channel->noise_ceiling
                                                     : noise;
}

/* What the measurements so far add to row i, in its own units. */
ET_INLINE int64_t et_correction(const et_ukf_work *work, int i)
{
    return work->shift[i] > 6 ? ((work->correction[i] >> (work->shift[i] - 7)) + (int64_t)1) >> 1
                              : et_mul_wide(work->correction[i], INT32_C(64) >> work->shift[i]);
}

/* v, into `work->column`, and v z into the corrections. Loads' speeds from this row on are done. */
ET_NOINLINE void et_take_gain(et_ukf_work *work, int row, et_divider divider, int32_t z)
{
    const int32_t *along = work->covariance + ET_TRIANGLE(row), *down = work->covariance + row;
    int i;
    ET_UNROLLED_ROWS for (i = 0; i < ET_ROWS; ++i) {
        if (i >= ET_SIZE && i >= row) {
            return;
        }
        work->column[i] = et_divide(i <= row ? along[i] : down[ET_TRIANGLE(i)], divider);
        work->correction[i] = et_plus(work->correction[i], et_mul_high(work->column[i], z));
    }
}

/* Take in one channel's reading. Returns whether it was an outlier. */
static int et_measure(et_ukf_state *state, int k, int32_t reading)
{
    et_ukf_work *work = &state->work;
    const int row = ET_ROW(k), shift = work->shift[row];
    const int32_t so_far = et_signed((uint32_t)et_correction(work, row));
    const int32_t predicted = et_plus(state->mean[row], so_far);
    const int32_t innovation = et_minus(reading, predicted);
    const int32_t noise = state->sensors[k].noise;
    const int32_t relative = et_product(predicted, et_channels[k].noise_share, 31);
    const uint32_t entry = et_abs(work->covariance[ET_TRIANGLE(row) + row]) & UINT32_C(0x3FFFFFFF);
    const uint64_t own = ((uint64_t)(entry + (entry >> ET_UNDERWEIGHT_BITS)) << 32) >> (2 * shift);
    const uint64_t expected =
        own + (uint64_t)(et_mul_wide(noise, noise) + et_mul_wide(relative, relative));
    const uint64_t found = (uint64_t)et_mul_wide(innovation, innovation) >> (2 * ET_GATE_BITS);
    const et_root root = et_inverse_root(found > expected ? found : expected);
    const int32_t z = et_product(innovation, root.mantissa, 35 - root.exponent); /* Q26 */
    et_take_gain(work, row, et_divider_of(root, shift), z);
    et_downdate(work, row > ET_SIZE ? row : ET_SIZE);
    et_judge(&state->sensors[k], &et_channels[k], z);
    return found > expected;
}

/* Returns whether any reading was an outlier. Loads' speeds go first: their rows then drop out.
 * A `starting` frame is wholly heeded: it cannot show motion, and it tells only of loads. */
static int et_correct(et_ukf_state *state, const et_readings *readings, int starting)
{
    int32_t prior[ET_PARAMETERS], stir[ET_BUSES];
    int i, k, outlier = 0;
    et_watch(state, readings, stir);
    for (i = 0; i < ET_ROWS; ++i) {
        state->work.correction[i] = 0;
    }
    ET_UNROLLED_ROWS for (i = ET_STATES; i < ET_SIZE; ++i) {
        prior[i - ET_STATES] = state->work.covariance[ET_TRIANGLE(i) + i];
    }
    ET_KEEP_LOOP for (k = ET_CHANNELS - 1; k >= 0; --k) {
        if (readings->seen[k]) {
            outlier |= et_measure(state, k, readings->value[k]);
        }
    }
    ET_KEEP_LOOP for (i = 0; i < ET_PARAMETERS && !starting; ++i) {
        et_heed(state, i, prior[i], stir);
    }
    ET_KEEP_LOOP for (i = 0; i < ET_SIZE; ++i) {
        et_move_mean(state, i, et_correction(&state->work, i));
    }
    return outlier;
}

#endif
