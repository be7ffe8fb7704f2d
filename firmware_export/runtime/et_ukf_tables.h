/* The shapes of the constants that the generator writes for the filter. */
#ifndef ET_UKF_TABLES_H
#define ET_UKF_TABLES_H

#include <stdint.h>

/* A multiplier: mantissa / 2^shift. */
typedef struct {
    int32_t mantissa;
    int16_t shift;
} et_factor;

/* An inertia or a damping. The filter holds its coordinate, in Q24. */
typedef struct {
    int32_t commissioned; /* coordinate */
    int32_t low, high;    /* the band, as coordinates */
    int32_t scale;        /* in the format of the estimate */
    int16_t inverse;      /* value = scale / coordinate; otherwise scale * coordinate */
} et_parameter;

/* An angle or a speed, in its own format. Sizes are standard deviations.
 * Channels are every bus's angle, then the machines' speeds, then the loads' speeds. */
typedef struct {
    int32_t typical, spread; /* where it starts if the first frame lacks it, and how far off */
    int32_t noise, noise_ceiling;
    int32_t noise_share; /* of the value, Q31 */
    et_factor drift;     /* process noise: the variance that a tick adds */
    int16_t bus;
    int16_t measured;
    int16_t watched; /* what shows that this speed moves; 0 for nothing */
} et_channel;

#define ET_BY_SENSOR 1
#define ET_BY_PREDICTION 2

/* One bus's equation. Factors are for a step of 2^ET_STEP_BITS ticks, and coordinates of 16. */
typedef struct {
    et_factor push;    /* power to a step's change of speed, or of a load's angle */
    et_factor decay;   /* speed to a step's change of speed; it has the shift of `push` */
    et_factor turn;    /* speed to a step's change of angle */
    et_factor damping; /* speed to power */
    et_factor rate;    /* power to a machine's rate of change of frequency, or a load's speed */
    int32_t rate_base, rate_slope, rate_damping; /* see et_steps */
    int16_t speed;   /* the channel of its speed */
    int16_t divisor; /* the parameter that divides its equation: m, or a load's d */
    int16_t island;  /* the first bus of its island; -1 if an infinite bus fixes its angle */
    int16_t group;   /* the first bus that it is joined to, other than through an infinite bus */
    int16_t anchor;  /* as `island`, but -1 if any angle of the island is measured */
    int16_t metered; /* measured electrical power stands in for its lines */
} et_bus;

/* It draws g cos(across) + a sin(across) from its first bus, and g cos - a sin from its second. */
typedef struct {
    int32_t a, g;          /* power, with two more fraction bits */
    int16_t first, second; /* second is -1 for an infinite bus */
} et_line;

#endif
