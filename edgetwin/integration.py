"""The swing equation, integrated in time."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy.integrate import ODEintWarning, odeint

from edgetwin.arrays import Array
from edgetwin.errors import CheckFailed
from edgetwin.swing import Swing


def integrate(
    swing: Swing,
    state: Array,
    parameters: Array,
    power: Callable[[Array], Array],
    time: Array,
    pace: Array | float = 1.0,
) -> Array:
    """(times, ..., states), from `state` at `time[0]`, to about 1e-10. Stiff systems are welcome.

    Rows of `state` and `parameters` are separate systems that share their steps, so differences
    between them are smooth. Each lives through `pace` of its own seconds in a second of `time`.
    """

    def rate(flat: Array, moment: float) -> Array:
        slope = swing.derivative(flat.reshape(state.shape), parameters, power(np.array(moment)))
        return (pace * slope).ravel()

    band = state.shape[-1] - 1
    with warnings.catch_warnings(action="error", category=ODEintWarning):
        try:
            path = odeint(
                rate, state.ravel(), time, rtol=1e-11, atol=1e-12, ml=band, mu=band, mxstep=20_000
            )
        except ODEintWarning as warning:
            raise CheckFailed(
                f"the swing equations cannot be integrated from {time[0]:.6g} s: the motion "
                "runs away. Check the powers, the lines and the parameters."
            ) from warning
    return np.asarray(path).reshape(len(time), *state.shape)


def runge_kutta(
    swing: Swing,
    state: Array,
    parameters: Array,
    power: Array | Callable[[float], Array],
    span: float,
    steps: int,
) -> Array:
    """The state `span` seconds on, by classical RK4: far cheaper than `integrate` for a frame.

    `power` is constant, or a function of the time since the start.
    """
    h = span / max(steps, 1)

    def slope(at: Array, step: float) -> Array:
        return swing.derivative(at, parameters, power(step * h) if callable(power) else power)

    for step in range(steps):
        k1 = slope(state, step)
        k2 = slope(state + h / 2 * k1, step + 0.5)
        k3 = slope(state + h / 2 * k2, step + 0.5)
        k4 = slope(state + h * k3, step + 1)
        state = state + h / 6 * (k1 + 2 * (k2 + k3) + k4)
    return state
