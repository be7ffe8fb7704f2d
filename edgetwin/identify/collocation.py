"""Minimise the loss of all windows over their coefficients and the shared parameters.

The coefficients are eliminated window by window with QR (variable projection), so the cost is
linear in the number of windows, and Levenberg–Marquardt sees only the parameters.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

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
    inflation: float = 1.0  # of the covariance, because the noise is only an estimate

    def then(self, later: "Solution") -> "Solution":
        """`later`, which set out from here, with the history of both."""
        return replace(later, history=np.vstack([self.history, later.history[1:]]))

    def as_fit(self, record: Record) -> Fit:
        fitted = self.motion.at_frames()
        inflation = self.inflation * variance_inflation(record.values, fitted, self.noise)
        (angle, speed), (angle_std, speed_std) = fitted, self.noise.std
        covariance = widened(inflation * self.covariance, self.doubt)
        return Fit(self.parameters, covariance, angle, speed, angle_std, speed_std, self.history)


@dataclass(frozen=True)
class _Sweep:
    """The loss, linearised at some coefficients and `parameters`, with the former eliminated."""

    parameters: Array
    coefficients: Sequence[Array]  # the best for `parameters`
    slopes: Sequence[Array]  # (functions, buses, parameters): how the best follow the parameters
    reduced: Array  # triangular, [parameters | right side]

    def best(self, parameters: Array) -> list[Array]:
        """The coefficients that are best for other `parameters`, to first order."""
        pairs = zip(self.coefficients, self.slopes, strict=True)
        return [own + slope @ (parameters - self.parameters) for own, slope in pairs]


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

    def at(unknowns: Array, coefficients: Sequence[Array]) -> Point[_Sweep]:
        for _ in range(4):
            sweep = _sweep(losses, coefficients, scale.parameters(unknowns))
            if _moved(motion.bases, coefficients, sweep.coefficients) < _NEARLY_LINEAR:
                break
            coefficients = sweep.coefficients
        residual = scale.with_prior(unknowns, -sweep.reduced[:, -1])
        jacobian = scale.jacobian(unknowns, sweep.reduced[:, :-1] * free)
        return Point(unknowns, residual, lambda: jacobian, sweep)

    path = minimise(
        lambda unknowns, sweep: at(unknowns, sweep.best(scale.parameters(unknowns))),
        at(np.zeros(len(free)), motion.coefficients),
        steps=steps,
        tolerance=tolerance,
        damping=1e-10,
        reach=1.0,
    )
    history = np.array([scale.parameters(point.unknowns) for point in path])
    end = path[-1]
    covariance = scale.covariance(end.unknowns, end.jacobian())
    found = Motion(motion.bases, end.state.coefficients)
    return Solution(found, history[-1], covariance, weighting.noise, history, end.cost)


def _moved(bases: Sequence[Basis], before: Sequence[Array], after: Sequence[Array]) -> float:
    """The largest change: in any bus's speed as a share of that speed, or in an angle (rad)."""
    change = size = turn = 0.0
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
    eliminated = []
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
        rest = solve_triangular(factor[:size, :size], factor[:size, size:], check_finite=False)
        eliminated.append(rest)
        carried = factor[size:, size:].copy()
    changes = _substitute_back(losses, eliminated)
    best = [own + change[..., -1] for own, change in zip(coefficients, changes, strict=True)]
    slopes = [-change[..., :-1] for change in changes]
    return _Sweep(parameters, best, slopes, carried[states:, states:])


def _substitute_back(losses: Sequence[WindowLoss], eliminated: Sequence[Array]) -> list[Array]:
    """Each window's (functions, buses, parameters + 1), free of the next window's state."""
    states = len(losses[0].joint)
    following, changes = np.zeros((states, eliminated[0].shape[1] - states)), []
    for loss, rows in zip(losses[::-1], eliminated[::-1], strict=True):
        change = rows[:, states:] - rows[:, :states] @ following
        following = loss.state_rows(0) @ change
        changes.append(change.reshape(len(loss.data), loss.basis.size, -1).transpose(1, 0, 2))
    return changes[::-1]


def _data_triangle(loss: WindowLoss, coefficients: Array, columns: int) -> Array:
    triangle = np.zeros((columns, columns), order="F")
    size = len(coefficients)
    for bus, data in enumerate(loss.data):
        block = slice(bus * size, (bus + 1) * size)
        triangle[block, block] = data[:size, :size]
        triangle[block, -1] = data[:size, size] - data[:size, :size] @ coefficients[:, bus]
    triangle[-1, -1] = np.linalg.norm(loss.data[:, size, size])
    return triangle
