"""The classical yardstick: weighted least squares on the integrated equations.

The unknowns are the parameters and the state at the start of each stretch between power steps.
"""

import numpy as np

from edgetwin.arrays import Array
from edgetwin.identify.fit import Fit
from edgetwin.identify.levenberg_marquardt import Point, minimise
from edgetwin.identify.noise import Noise, variance_inflation
from edgetwin.identify.record import Record
from edgetwin.identify.unknowns import Unknowns
from edgetwin.identify.windows import Window, smooth_power, stretches
from edgetwin.integration import integrate
from edgetwin.progress import progress

_NUDGE = 1e-6  # of an unknown, for finite differences
_STATE_PRIOR = 1e-2  # per rad or rad/s; pins the common angle where only speeds are measured


def fit_ode(record: Record, start: Fit) -> Fit:
    """Refine `start`, and learn the noise again from what that leaves."""
    swing, parts = record.swing, stretches(record.measurements)
    first = [part.frames.start for part in parts]
    states = np.hstack([start.angle[first], start.speed[first][:, swing.machines]])
    fitted, parameters, history = np.stack([start.angle, start.speed]), start.parameters, []
    with progress("Fitting the integrated equations", 2) as advance:
        for _ in range(2):
            noise = record.noise(fitted)
            scale = Unknowns.around(swing, parameters, record.duration)
            path = _descend(record, parts, noise, scale, states)
            end = path[-1]
            (states, fitted), parameters = end.state, scale.parameters(end.unknowns)
            history += [scale.parameters(point.unknowns) for point in path]
            advance(1)
    covariance = scale.covariance(end.unknowns, end.jacobian())
    covariance *= variance_inflation(record.values, fitted, noise)
    (angle, speed), (angle_std, speed_std) = fitted, noise.std
    return Fit(parameters, covariance, angle, speed, angle_std, speed_std, np.array(history))


def _descend(
    record: Record, parts: list[Window], noise: Noise, scale: Unknowns, states: Array
) -> list[Point[tuple[Array, Array]]]:
    """Levenberg–Marquardt on the parameters; each stretch's first state is projected out."""

    def at(unknowns: Array, before: tuple[Array, Array]) -> Point[tuple[Array, Array]]:
        count, size = len(unknowns), states.shape[1]
        nudges = _NUDGE * np.eye(1 + size + count, size + count, k=-1)
        parameters = scale.parameters(unknowns) + nudges[:, size:] * scale.slope(unknowns)
        firsts, motions, reduced = [], [], []
        for part, first in zip(parts, before[0], strict=True):
            runs = _shoot(record, part, first + nudges[:, :size], parameters)
            slopes = (runs[1:] - runs[0]) / _NUDGE
            used = noise.used[:, part.frames]
            left = (runs[0] - record.values[:, part.frames])[used]
            rows = np.vstack([slopes[:, used], left]).T / noise.std[:, part.frames][used, None]
            prior = _STATE_PRIOR * np.eye(size + count + 1) * (np.arange(size + count + 1) < size)
            factor = np.asarray(np.linalg.qr(np.vstack([rows, prior]), mode="r"))
            change = -np.linalg.solve(factor[:size, :size], factor[:size, -1])
            firsts.append(first + change)
            motions.append(runs[0] + np.tensordot(change, slopes[:size], 1))
            reduced.append(factor[size:, size:])
        table = np.vstack(reduced)
        jacobian = scale.jacobian(unknowns, table[:, :-1] / scale.slope(unknowns))
        found = np.array(firsts), np.concatenate(motions, axis=1)
        return Point(unknowns, scale.with_prior(unknowns, table[:, -1]), lambda: jacobian, found)

    start = at(np.zeros(len(scale.centre)), (states, record.values))
    return minimise(at, start, steps=20, tolerance=1e-3, damping=1e-10, reach=1.0)


def _shoot(record: Record, part: Window, states: Array, parameters: Array) -> Array:
    """(runs, 2, frames, buses): angles and speeds from each row of `states` and `parameters`."""
    swing, measurements = record.swing, record.measurements
    time, buses = measurements.time[part.frames], len(swing.buses)
    path = integrate(swing, states, parameters, smooth_power(measurements, part), time)
    speed = swing.derivative(path, parameters, measurements.power[part.frames, None])
    return np.stack([path[..., :buses], speed[..., :buses]]).transpose(2, 0, 1, 3)
