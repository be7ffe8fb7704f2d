/* How far the parameters heed a frame.
 *
 * In a still grid, noise in the power and in the states passes for information: power that moves
 * nothing, as if the inertia were vast. So a parameter learns only while the grid is seen to move.
 */
#ifndef ET_UKF_HEED_H
#define ET_UKF_HEED_H

#include "et_ukf_predict.h"

#define ET_WHOLLY INT32_C(32768) /* heed is Q15 */

/* One frame's angles and speeds, in the order of `et_channels`. */
typedef struct {
    int32_t value[ET_CHANNELS];
    int16_t seen[ET_CHANNELS];
} et_readings;

/* A speed's stir is the furthest that its quick average has lately been from its slow one, as a
 * multiple (Q15, up to 4) of what noise could cause. */
static void et_stir(et_ukf_sensor *sensor, const et_channel *channel, int32_t speed)
{
    const uint32_t relative = et_abs(et_product(speed, channel->noise_share, 31));
    const uint32_t calm =
        2 * ((uint32_t)sensor->noise + relative) + (uint32_t)(channel->spread >> ET_CALM_BITS);
    uint32_t apart;
    if (sensor->slow == INT32_MIN) {
        sensor->quick = sensor->slow = speed;
    }
    sensor->quick += (speed - sensor->quick) >> ET_QUICK_BITS;
    sensor->slow += (((speed - sensor->slow) >> ET_MEMORY_BITS) + 1) >> 1;
    apart = et_abs(sensor->quick - sensor->slow);
    if (apart / 4 >= calm) {
        sensor->stir = 4 * ET_WHOLLY;
    } else if (apart > calm) {
        const int up = et_leading_zeros(apart);
        const int32_t ratio = (int32_t)((apart << up) / (calm << up >> 15));
        sensor->stir = ratio > sensor->stir ? ratio : sensor->stir;
    }
}

/* The greatest stir in each group of buses, at the place of its first bus. In a group without a
 * clear speed sensor, the predicted speeds serve. */
static void et_watch(et_ukf_state *state, const et_readings *readings, int32_t *greatest)
{
    int k;
    for (k = 0; k < ET_BUSES; ++k) {
        greatest[k] = 0;
    }
    ET_KEEP_LOOP for (k = ET_BUSES; k < ET_CHANNELS; ++k) {
        const et_channel *channel = &et_channels[k];
        et_ukf_sensor *sensor = &state->sensors[k];
        int32_t *most = &greatest[et_buses[channel->bus].group];
        const int predicted = channel->watched == ET_BY_PREDICTION;
        sensor->stir -= sensor->stir >> ET_MEMORY_BITS;
        if (predicted || (channel->watched == ET_BY_SENSOR && readings->seen[k])) {
            et_stir(sensor, channel, predicted ? state->mean[ET_ROW(k)] : readings->value[k]);
        }
        *most = sensor->stir > *most ? sensor->stir : *most;
    }
}

/* Take back what this frame taught parameter i, whose variance was `prior`: all of it if its
 * group's stir is 1, and none at 2. */
ET_INLINE void et_heed(et_ukf_state *state, int i, int32_t prior, const int32_t *greatest)
{
    const int bus = i < ET_MACHINES ? et_channels[ET_BUSES + i].bus : i - ET_MACHINES;
    const int32_t stir = greatest[et_buses[bus].group];
    if (stir < 2 * ET_WHOLLY) {
        const int row = ET_STATES + i;
        const int32_t heed = stir > ET_WHOLLY ? stir - ET_WHOLLY : 0, rest = ET_WHOLLY - heed;
        int32_t *variance = &state->work.covariance[ET_TRIANGLE(row) + row];
        state->work.correction[row] = et_product(state->work.correction[row], heed, 15);
        *variance = et_plus(*variance, et_product(et_minus(prior, *variance), rest * rest, 30));
    }
}

#endif
