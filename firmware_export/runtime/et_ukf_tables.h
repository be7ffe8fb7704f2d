/* The shapes of the constants that the generator writes for the filter. */
#ifndef ET_UKF_TABLES_H
#define ET_UKF_TABLES_H

#include <stdint.h>

/* An inertia or a damping. The filter holds its coordinate, in Q24. */
typedef struct {
    int32_t commissioned; /* coordinate */
    int32_t low, high;    /* the band, as coordinates */
    int32_t scale;        /* in the format of the estimate */
    int16_t inverse;      /* value = scale / coordinate; otherwise scale * coordinate */
} et_parameter;

/* An angle or a speed, in its own format. Sizes are standard deviations. */
typedef struct {
    int32_t typical, spread; /* where it starts if the first frame lacks it, and how far off */
    int32_t noise, noise_ceiling;
    int32_t noise_share; /* of the value, Q31 */
    int32_t drift;       /* process noise in 2^24 ticks */
    int16_t bus;
    int16_t measured;
} et_channel;

typedef struct {
    int32_t rate_base, rate_slope, rate_damping; /* see et_steps */
    int16_t divisor; /* the parameter that divides its equation: m, or a load's d */
    int16_t island;  /* the first bus of its island; -1 if an infinite bus fixes its angle */
    int16_t anchor;  /* the same, but -1 if any angle of the island is measured */
    int16_t metered; /* measured electrical power stands in for its lines */
} et_bus;

#endif
