"""The classical yardstick: weighted least squares on the integrated equations."""

import numpy as np

from edgetwin.arrays import Array
from edgetwin.identify.fit import Fit
from edgetwin.identify.levenberg_marquardt import Point, minimise
from edgetwin.identify.noise import Noise, variance_inflation
from edgetwin.identify.record import Record
from edgetwin.identify.shooting import ByFrame, ByStretch, Shot
from edgetwin.identify.unknowns import Unknowns
from edgetwin.progress import progress


def fit_ode(record: Record, start: Fit) -> Fit:
    """Refine `start`, and learn the noise again from what that leaves."""
    shooting = ByFrame(record, start) if record.power_density.any() else ByStretch(record, start)
    states = shooting.first
    fitted, parameters, history = np.stack([start.angle, start.speed]), start.parameters, []
    with progress("Fitting the integrated equations", shooting.rounds) as advance:
        for _ in range(shooting.rounds):
            noise = record.noise(fitted)
            inflation = variance_inflation(record.values, fitted, noise)
            scale = Unknowns.around(record.swing, parameters, record.duration)
            path = _descend(shooting, noise, scale, states)
            end = path[-1]
            states, fitted = end.state.states, end.state.fitted
            history += [scale.parameters(point.unknowns) for point in path]
            parameters = history[-1]
            advance(1)
    covariance = inflation * scale.covariance(end.unknowns, end.jacobian())
    (angle, speed), (angle_std, speed_std) = fitted, noise.std
    return Fit(parameters, covariance, angle, speed, angle_std, speed_std, np.array(history))


def _descend(
    shooting: ByFrame | ByStretch, noise: Noise, scale: Unknowns, states: Array
) -> list[Point[Shot]]:
    """Levenberg–Marquardt on the parameters alone."""

    def at(unknowns: Array, states: Array) -> Point[Shot]:
        slope = scale.slope(unknowns)
        shot = shooting.shoot(noise, states, scale.parameters(unknowns), slope)
        residual = scale.with_prior(unknowns, shot.reduced[:, -1])
        jacobian = scale.jacobian(unknowns, shot.reduced[:, :-1] / slope)
        return Point(unknowns, residual, lambda: jacobian, shot)

    return minimise(
        lambda unknowns, shot: at(unknowns, shot.states),
        at(np.zeros(len(scale.centre)), states),
        steps=20,
        tolerance=1e-3,
        damping=1e-10,
        reach=1.0,
    )
