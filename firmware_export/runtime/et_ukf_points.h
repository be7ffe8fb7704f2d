/* Carries the sigma points from frame to frame, by the midpoint rule.
 *
 * The scaled unscented transform, with its usual small alpha, puts the points closer to the mean
 * than 32 bits can tell. So each pair is held as its two distances from the central point, per
 * standard deviation. The part that the two do not share (odd) is the pair's column of `spread`.
 * The part that they share (even) matters only summed over all pairs, in the column ET_EVEN.
 * As alpha vanishes these follow the equation's first and second derivatives, exactly:
 *     odd' = J odd,    even' = J even + sum over pairs of H(odd, odd) / 2.
 *
 * Rows are the angles, the machines' speeds, the parameters, and last the loads' speeds, which are
 * no states but are measured. Parameters do not move, so their rows stay as the triangular factor
 * left them: zero before column ET_STATES.
 */
#ifndef ET_UKF_POINTS_H
#define ET_UKF_POINTS_H

#include "et_ukf_motion.h"

#define ET_EVEN ET_SIZE
#define ET_THETA(state) ((state)->mean + ET_STATES)
#define ET_ROW(channel) \
    (ET_CHANNELS == ET_STATES || (channel) < ET_STATES ? (channel) : (channel) + ET_PARAMETERS)

typedef int32_t et_row[ET_SIZE + 1];

/* The equation about the central point, and the sums over pairs that drive the even part.
 * A bus's "answer" is its response in a step, or at an instant a load's speed. */
typedef struct {
    et_gains gains;
    int32_t reciprocal[ET_BUSES]; /* of each bus's divisor, Q24 */
    int32_t answer[ET_BUSES];
    int32_t by_divisor[ET_BUSES], by_damping[ET_BUSES]; /* its slope, per unit of coordinate */
    int32_t flow[ET_LINE_ROOM], loss[ET_LINE_ROOM];
    int32_t flow_slope[ET_LINE_ROOM], loss_slope[ET_LINE_ROOM]; /* Q31 */
    int32_t across_squared[ET_LINE_ROOM];                       /* square turns, Q32 */
    int64_t divisor_times_answer[ET_BUSES], damping_times_speed[ET_BUSES];
} et_expansion;

static void et_states_of(const et_ukf_state *state, int32_t *x)
{
    int i;
    ET_UNROLLED for (i = 0; i < ET_STATES; ++i) {
        x[i] = state->mean[i];
    }
}

ET_INLINE int32_t et_answer(const et_gains *gains, int k, int instant, int32_t surplus,
                            const int32_t *x, uint32_t *saturations)
{
    if (instant) {
        return ET_IS_MACHINE(k) ? 0 : et_rate(gains->rate[k], k, surplus, saturations);
    }
    return et_response(gains, k, surplus, x, saturations);
}

ET_NOINLINE void et_expand_lines(et_expansion *about, const int32_t *x, int32_t *surplus)
{
    const int32_t quarter_pi = et_opaque(INT32_C(1686629713)); /* Q31 */
    int k;
    ET_UNROLLED for (k = 0; k < ET_LINES; ++k) {
        const et_line *line = &et_lines[k];
        const int32_t across = et_across(line, x), a = et_opaque(line->a);
        const int32_t sine = et_sine(across), cosine = et_sine(et_plus(across, ET_QUARTER_TURN));
        about->flow[k] = et_mul_high(a, sine);
        about->loss[k] = et_mul_high(line->g, cosine);
        about->flow_slope[k] = et_product(et_opaque(et_mul_high(a, cosine)), quarter_pi, 29);
        about->loss_slope[k] =
            line->g ? -et_product(et_mul_high(line->g, sine), quarter_pi, 29) : 0;
        about->across_squared[k] = 0;
        et_draw(line, about->flow[k], about->loss[k], surplus);
    }
}

ET_INLINE void et_expand(et_expansion *about, int instant, const int32_t *power, const int32_t *x,
                         uint32_t *saturations)
{
    int32_t surplus[ET_BUSES];
    int k;
    ET_UNROLLED for (k = 0; k < ET_BUSES; ++k) {
        surplus[k] = power[k];
    }
    et_expand_lines(about, x, surplus);
    ET_UNROLLED for (k = 0; k < ET_BUSES; ++k) {
        const et_bus *bus = &et_buses[k];
        about->answer[k] = et_answer(&about->gains, k, instant, surplus[k], x, saturations);
        about->by_divisor[k] =
            et_narrow(et_mul_wide(about->answer[k], about->reciprocal[k]), 24, saturations);
        about->divisor_times_answer[k] = 0;
        if (ET_IS_MACHINE(k) && !instant) {
            const int64_t slope = et_mul_wide(about->gains.drag[k], x[bus->speed]) >> 4;
            about->by_damping[k] = et_narrow(slope, bus->push.shift, saturations);
            about->damping_times_speed[k] = 0;
        }
    }
}

/* How the surplus changes with a change `d` of the angles. The even part also bends with the
 * lines, whose second derivative is minus themselves. */
ET_INLINE void et_vary_surplus(et_expansion *about, const int32_t *d, int even, int32_t *surplus,
                               uint32_t *saturations)
{
    const int32_t half_square = INT32_C(1324675879); /* (2 pi)^2 / 2 in Q26 */
    int k;
    ET_UNROLLED for (k = 0; k < ET_BUSES; ++k) {
        surplus[k] = 0;
    }
    if (even) {
        ET_UNROLLED for (k = 0; k < ET_LINES; ++k) {
            const int64_t wide = et_mul_wide(about->across_squared[k], et_opaque(half_square));
            const int32_t bend = -et_narrow(wide, 26, saturations);
            et_draw(&et_lines[k], et_product(about->flow[k], bend, 32),
                    et_lines[k].g ? et_product(about->loss[k], bend, 32) : 0, surplus);
        }
    }
    ET_UNROLLED for (k = 0; k < ET_LINES; ++k) {
        const int32_t across = et_across(&et_lines[k], d);
        et_draw(&et_lines[k], et_mul_high(about->flow_slope[k], 2 * across),
                et_lines[k].g ? et_mul_high(about->loss_slope[k], 2 * across) : 0, surplus);
        about->across_squared[k] = et_plus(about->across_squared[k], et_mul_high(across, across));
    }
}

/* What a pair's change of parameters adds to bus k's answer. */
ET_INLINE int32_t et_with_parameters(et_ukf_state *state, et_expansion *about, int instant,
                                     int column, int k, const int32_t *d, int32_t answer)
{
    const int32_t divisor = state->spread[ET_STATES + et_buses[k].divisor][column];
    if (ET_IS_MACHINE(k) && !instant) {
        const int32_t damping = state->spread[ET_STATES + ET_DAMPER(k)][column];
        answer = et_plus(answer, et_product(damping, about->by_damping[k], 24));
        about->damping_times_speed[k] += et_mul_wide(damping, d[et_buses[k].speed]);
    }
    about->divisor_times_answer[k] += et_mul_wide(divisor, answer);
    return et_plus(answer, et_product(divisor, about->by_divisor[k], 24));
}

/* What the products of parameters and states add to the even part of bus k's answer. */
ET_INLINE int32_t et_with_products(const et_expansion *about, int instant, int k, int32_t answer,
                                   uint32_t *saturations)
{
    const int32_t product = et_narrow(about->divisor_times_answer[k], 24, saturations);
    if (ET_IS_MACHINE(k) && !instant) {
        const int32_t speed = et_narrow(about->damping_times_speed[k], 24, saturations);
        const int64_t drag = et_mul_wide(about->gains.drag[k], speed) >> 4;
        answer = et_plus(answer, et_narrow(drag, et_buses[k].push.shift, saturations));
    }
    return et_plus(answer, et_narrow(et_mul_wide(product, about->reciprocal[k]), 24, saturations));
}

/* One column of `from`, into d, and how each bus's answer changes with it. */
ET_INLINE void et_vary(et_ukf_state *state, et_expansion *about, int instant, et_row *from,
                       int column, int32_t *d, int32_t *answer)
{
    uint32_t *saturations = &state->saturations;
    int32_t surplus[ET_BUSES];
    int k;
    ET_UNROLLED for (k = 0; k < ET_STATES; ++k) {
        d[k] = from[k][column];
    }
    et_vary_surplus(about, d, column == ET_EVEN, surplus, saturations);
    ET_UNROLLED for (k = 0; k < ET_BUSES; ++k) {
        answer[k] = et_answer(&about->gains, k, instant, surplus[k], d, saturations);
    }
    if (column >= ET_STATES) {
        ET_UNROLLED for (k = 0; k < ET_BUSES; ++k) {
            if (instant && ET_IS_MACHINE(k)) {
                continue;
            }
            answer[k] = column == ET_EVEN
                            ? et_with_products(about, instant, k, answer[k], saturations)
                            : et_with_parameters(state, about, instant, column, k, d, answer[k]);
        }
    }
}

/* to = spread + increments at `from` / 2^halve, and the same for the central point. */
ET_NOINLINE void et_stage(et_ukf_state *state, et_expansion *about, const int32_t *power,
                          int32_t *centre, int32_t *halfway, int halve)
{
    et_row *from = halve ? state->spread : state->work.halfway;
    et_row *to = halve ? state->work.halfway : state->spread;
    int32_t d[ET_STATES], dx[ET_STATES], answer[ET_BUSES], central[ET_STATES];
    int i, j;
    et_expand(about, 0, power, halve ? centre : halfway, &state->saturations);
    et_increments(&about->gains, about->answer, halve ? centre : halfway, central);
    et_advance(centre, central, halve, halve ? halfway : centre, &state->saturations);
    ET_KEEP_LOOP for (j = 0; j <= ET_EVEN; ++j) {
        et_vary(state, about, 0, from, j, d, answer);
        et_increments(&about->gains, answer, d, dx);
        ET_UNROLLED for (i = 0; i < ET_STATES; ++i) {
            const int32_t moved = et_plus(state->spread[i][j], dx[i] >> halve);
            to[i][j] = et_clamp(moved, ET_SPREAD_LIMIT, &state->saturations);
        }
    }
}

/* Carry the states' rows of the spread across the span. The spread needs less accuracy than the
 * mean, so it takes a third of the steps, of a cheaper rule, about a central point of its own. */
static void et_carry_points(et_ukf_state *state, et_expansion *about, const et_span *span)
{
    const int32_t steps = (span->steps + 2) / 3;
    int32_t centre[ET_STATES], halfway[ET_STATES], room[ET_BUSES], half;
    et_states_of(state, centre);
    et_gains_of(ET_THETA(state), et_step_of(span, steps), &about->gains);
    for (half = 0; half < 2 * steps; ++half) {
        et_stage(state, about, et_power_at(span, half, steps, room), centre, halfway, !(half & 1));
    }
}

/* The loads' speeds under the new power: after the states in `centre`, and in the spread. */
ET_NOINLINE void et_see_loads(et_ukf_state *state, et_expansion *about, int32_t *centre)
{
    int32_t d[ET_STATES], answer[ET_BUSES];
    int j, k;
    et_expand(about, 1, state->power, centre, &state->saturations);
    ET_UNROLLED for (k = 0; k < ET_BUSES; ++k) {
        if (!ET_IS_MACHINE(k)) {
            centre[et_buses[k].speed] = about->answer[k];
        }
    }
    ET_KEEP_LOOP for (j = 0; j <= ET_EVEN; ++j) {
        et_vary(state, about, 1, state->spread, j, d, answer);
        ET_UNROLLED for (k = 0; k < ET_BUSES; ++k) {
            if (!ET_IS_MACHINE(k)) {
                state->spread[ET_ROW(et_buses[k].speed)][j] =
                    et_clamp(answer[k], ET_SPREAD_LIMIT, &state->saturations);
            }
        }
    }
}

#endif
