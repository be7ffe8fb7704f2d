"""Minimise the loss of all windows over their coefficients and the shared parameters.

The coefficients are eliminated window by window with QR (variable projection; Golub and
Pereyra, 1973), so the cost is linear in the number of windows, and Levenberg–Marquardt sees
only the parameters.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from edgetwin.arrays import Array
from edgetwin.identify.fit import Fit, widened
from edgetwin.identify.levenberg_marquardt import Point, minimise
from edgetwin.identify.loss import Basis, Weighting, WindowLoss, swing_rows
from edgetwin.identify.noise import Noise, variance_inflation
from edgetwin.identify.record import Record
from edgetwin.identify.unknowns import Unknowns

_NEARLY_LINEAR = 0.05  # a correction, as a share of the motion, that needs no second look


@dataclass(frozen=True)
class Motion:
    """Every bus's angle over the record: a basis and (functions, buses) for each window."""

    bases: Sequence[Basis]
    coefficients: Sequence[Array]

    def at_frames(self) -> Array:
        """(2, frames, buses): angles, then speeds."""
        parts = [b.at_frames @ c for b, c in zip(self.bases, self.coefficients, strict=True)]
        return np.concatenate(parts, axis=1)


@dataclass(frozen=True)
class Solution:
    """A minimum of the loss."""

    motion: Motion
    parameters: Array
    covariance: Array
    noise: Noise  # as it weighed the data
    history: Array  # (steps, parameters)
    cost: float  # χ²
    doubt: Array | float = 0.0  # least standard deviations, from what the curvature cannot show

    def as_fit(self, record: Record) -> Fit:
        fitted = self.motion.at_frames()
        inflation = variance_inflation(record.values, fitted, self.noise)
        (angle, speed), (angle_std, speed_std) = fitted, self.noise.std
        covariance = widened(inflation * self.covariance, self.doubt)
        return Fit(self.parameters, covariance, angle, speed, angle_std, speed_std, self.history)


@dataclass(frozen=True)
class _Sweep:
    """The loss, linearised at `coefficients`, with those eliminated."""

    losses: Sequence[WindowLoss]
    coefficients: Sequence[Array]
    parameters: Array
    factors: Sequence[Array]  # rows [own | next window's state | parameters | right side]
    reduced: Array  # triangular, [parameters | right side]

    def best(self, parameters: Array) -> list[Array]:
        """The coefficients that are best for `parameters`, to first order."""
        known = np.concatenate([np.zeros(len(self.losses[0].joint)), parameters - self.parameters])
        best = []
        for loss, old, factor in reversed(
            list(zip(self.losses, self.coefficients, self.factors, strict=True))
        ):
            right = factor[:, -1] - factor[:, old.size : -1] @ known
            change = solve_triangular(factor[:, : old.size], right, check_finite=False)
            known[: len(loss.joint)] = loss.state_rows(0) @ change
            best.append(old + change.reshape(old.T.shape).T)
        return best[::-1]


def solve(
    motion: Motion,
    weighting: Weighting,
    steps: int,
    tolerance: float = 1e-3,
    held: int | None = None,
) -> Solution:
    """Descend from `motion` and the weighting's parameters, to within `tolerance` in χ².

    The parameter whose index is `held` stays as it is.
    """
    record = weighting.record
    losses = [WindowLoss.of(basis, weighting) for basis in motion.bases]
    scale = Unknowns.around(record.swing, weighting.parameters, record.duration)
    free = np.arange(len(scale.centre)) != held

    def at(unknowns: Array, coefficients: Sequence[Array]) -> Point[list[Array]]:
        parameters = scale.parameters(unknowns)
        for _ in range(4):
            sweep = _sweep(losses, coefficients, parameters)
            before, coefficients = coefficients, sweep.best(parameters)
            if _moved(motion.bases, before, coefficients) < _NEARLY_LINEAR:
                break
        latest[:] = [sweep]
        residual = scale.with_prior(unknowns, -sweep.reduced[:, -1])
        jacobian = scale.jacobian(unknowns, sweep.reduced[:, :-1] * free)

        def accept() -> Array:  # factors are large, so only the last accepted point keeps its own
            accepted[:] = latest
            return jacobian

        return Point(unknowns, residual, accept, list(coefficients))

    latest: list[_Sweep] = []
    accepted: list[_Sweep] = []
    path = minimise(
        lambda unknowns, _: at(unknowns, accepted[0].best(scale.parameters(unknowns))),
        at(np.zeros(len(scale.centre)), motion.coefficients),
        steps=steps,
        tolerance=tolerance,
        damping=1e-10,
        reach=1.0,
    )
    history = np.array([scale.parameters(point.unknowns) for point in path])
    end = path[-1]
    covariance = scale.covariance(end.unknowns, end.jacobian())
    found = Motion(motion.bases, end.state)
    return Solution(found, history[-1], covariance, weighting.noise, history, end.cost)


def _moved(bases: Sequence[Basis], before: Sequence[Array], after: Sequence[Array]) -> float:
    """The largest change: in any bus's speed as a share of that speed, or in an angle (rad)."""
    change = size = 0.0
    turn = 0.0
    for basis, old, new in zip(bases, before, after, strict=True):
        angle, speed = basis.at_points[:2] @ (new - old)
        change += np.sum(speed**2, axis=0)
        size += np.sum((basis.at_points[1] @ new) ** 2, axis=0)
        turn = max(turn, np.abs(angle).max())
    return max(float(np.sqrt(np.max(change / (size + 1e-20)))), turn * 10)


def _sweep(
    losses: Sequence[WindowLoss], coefficients: Sequence[Array], parameters: Array
) -> _Sweep:
    states = len(losses[0].joint)
    shared = len(parameters) + 1
    carried = np.zeros((0, states + shared))
    factors = []
    for index, (loss, own) in enumerate(zip(losses, coefficients, strict=True)):
        weight, loosening = loss.physics.at(parameters)
        residual, in_own, in_parameters = swing_rows(
            loss.swing, loss.basis, weight, own, parameters
        )
        in_parameters += residual[:, None] * loosening.T.reshape(in_parameters.shape)
        size, physics = own.size, len(residual)
        rows = np.zeros((physics + states + len(carried), size + states + shared), order="F")
        rows[:physics, :size] = in_own
        rows[:physics, -shared:-1], rows[:physics, -1] = in_parameters, -residual
        if index + 1 < len(losses):
            after, stop = losses[index + 1], loss.state_rows(1)
            jump = after.state_rows(0) @ coefficients[index + 1].T.ravel() - stop @ own.T.ravel()
            joint = rows[physics : physics + states]
            joint[:, :size], joint[:, size:-shared], joint[:, -1] = stop, -np.eye(states), jump
            joint *= after.joint[:, None]
        rows[physics + states :, :size] = carried[:, :states] @ loss.state_rows(0)
        rows[physics + states :, -shared:] = carried[:, states:]
        triangle = _data_triangle(loss, own, rows.shape[1])
        factor = lapack.dtpqrt(0, min(16, len(triangle)), triangle, rows, True, True)[0]
        factors.append(factor[:size])
        carried = factor[size:, size:]
    return _Sweep(losses, coefficients, parameters, factors, carried[states:, states:])


def _data_triangle(loss: WindowLoss, coefficients: Array, columns: int) -> Array:
    triangle = np.zeros((columns, columns), order="F")
    size = len(coefficients)
    for bus, data in enumerate(loss.data):
        block = slice(bus * size, (bus + 1) * size)
        triangle[block, block] = data[:size, :size]
        triangle[block, -1] = data[:size, size] - data[:size, :size] @ coefficients[:, bus]
    triangle[-1, -1] = np.linalg.norm(loss.data[:, size, size])
    return triangle
