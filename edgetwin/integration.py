"""The swing equation, integrated in time."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy.integrate import ODEintWarning, odeint

from edgetwin.arrays import Array
from edgetwin.errors import CheckFailed
from edgetwin.swing import Swing


def integrate(
    swing: Swing, state: Array, parameters: Array, power: Callable[[Array], Array], time: Array
) -> Array:
    """(times, ..., states), from `state` at `time[0]`, to about 1e-10. Stiff systems are welcome.

    Rows of `state` and `parameters` are separate systems that share their steps, so differences
    between them are smooth.
    """

    def rate(flat: Array, moment: float) -> Array:
        return swing.derivative(
            flat.reshape(state.shape), parameters, power(np.array(moment))
        ).ravel()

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
