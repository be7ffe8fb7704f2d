"""Levenberg–Marquardt for least squares, with damping that follows each step's gain."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from edgetwin.arrays import Array

S = TypeVar("S")
_LEAST_DAMPING = 1e-14  # of the largest curvature: below it, Cholesky may fail
_MOST_REJECTIONS = 6


@dataclass(frozen=True)
class Point(Generic[S]):
    """The residuals at some unknowns. `state` is whatever else the problem found there."""

    unknowns: Array
    residual: Array
    jacobian: Callable[[], Array]  # called only at accepted points
    state: S

    @property
    def cost(self) -> float:
        return float(self.residual @ self.residual)


def minimise(
    evaluate: Callable[[Array, S], Point[S]],
    start: Point[S],
    *,
    steps: int,
    tolerance: float,
    damping: float = 1e-6,
    reach: float = np.inf,
) -> list[Point[S]]:
    """The accepted points, `start` first. `evaluate` is handed the last accepted state.

    It ends after `steps` steps, or with a step that could gain no more than `tolerance` in cost.
    `damping` is a share of the largest curvature. No unknown moves by more than `reach` a step.
    """
    path = [start]
    for _ in range(steps):
        point = path[-1]
        jacobian = point.jacobian()
        solve = _damped_solver(jacobian, point.residual)
        for rejections in range(_MOST_REJECTIONS):
            step = solve(damping)
            while tolerance and damping > _LEAST_DAMPING and not rejections:
                if point.cost - _predicted(point, jacobian, step) > tolerance:
                    break
                damping = max(damping / 100, _LEAST_DAMPING)  # is it the damping that holds us?
                step = solve(damping)
            step *= min(1.0, reach / max(np.abs(step).max(), 1e-300))
            hoped = point.cost - _predicted(point, jacobian, step)
            trial = evaluate(point.unknowns + step, point.state)
            if (gained := point.cost - trial.cost) > 0:
                path.append(trial)
                ratio = min(gained / max(hoped, 1e-300), 1.0)
                damping = max(damping * max(0.1, 1 - (2 * ratio - 1) ** 3), _LEAST_DAMPING)
            if hoped <= tolerance:
                return path
            if gained > 0:
                break
            damping *= 10 ** (rejections + 1)
        else:
            break
    return path


def _predicted(point: Point[S], jacobian: Array, step: Array) -> float:
    return float(np.sum((point.residual + jacobian @ step) ** 2))


def _damped_solver(jacobian: Array, residual: Array) -> Callable[[float], Array]:
    """The step as a function of the damping, through the smaller of JᵀJ and JJᵀ."""
    wide = jacobian.shape[0] < jacobian.shape[1]
    gram = jacobian @ jacobian.T if wide else jacobian.T @ jacobian
    identity = np.eye(len(gram)) * max(np.trace(gram), 1e-300)

    def solve(damping: float) -> Array:
        factor = cho_factor(gram + damping * identity, check_finite=False)
        if wide:
            return np.asarray(-jacobian.T @ cho_solve(factor, residual))
        return np.asarray(-cho_solve(factor, jacobian.T @ residual))

    return solve
