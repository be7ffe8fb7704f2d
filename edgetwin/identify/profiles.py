"""Error bars for loosely determined parameters, from the profile likelihood.

The curvature at the optimum can promise too much where a valley of the loss bends away.
"""

import numpy as np

from edgetwin.arrays import Array
from edgetwin.identify.collocation import Solution, solve
from edgetwin.identify.loss import Weighting
from edgetwin.identify.record import Record
from edgetwin.identify.unknowns import Unknowns

_LOOSE, _TIGHT, _HOPELESS = 0.15, 0.01, 0.5  # relative standard deviations
_REACH = 3.5  # standard deviations
_MOST_WORK = 4000  # profiles × windows × buses²


def profiled_std(record: Record, solution: Solution) -> Array:
    """(parameters,): the standard deviation that the rise in χ² implies; 0 where not needed."""
    scale = Unknowns.around(record.swing, solution.parameters, record.duration)
    covariance = solution.covariance / np.outer(scale.unit, scale.unit)
    spread, found = np.sqrt(np.diag(covariance)), np.zeros(len(scale.unit))
    if spread.max() < _LOOSE or not record.moves:
        return found
    suspects = [k for k in np.argsort(-spread) if _TIGHT < spread[k] < _HOPELESS]
    work = len(solution.motion.bases) * len(record.swing.buses) ** 2
    for index in suspects[: max(_MOST_WORK // work, 2)]:
        valley = covariance[index] / spread[index] ** 2
        distance = max(
            _climb(record, solution, scale, index, sign * _REACH * spread[index] * valley)
            for sign in (1, -1)
        )
        found[index] = distance * scale.unit[index] / _REACH
    return found


def _climb(record: Record, best: Solution, scale: Unknowns, index: int, move: Array) -> float:
    """How far unknown `index` can go along `move`, the others following, before χ² has risen by
    `_REACH` squared."""
    here, parameters, distance = best, scale.parameters(np.clip(move, -2, 2)), abs(move[index])
    for _ in range(4):
        alone = np.sign(move) * distance * (np.arange(len(move)) == index)
        parameters = np.where(alone, scale.parameters(alone), parameters)
        here = solve(here.motion, Weighting(record, best.noise, parameters, 1), 15, 0.1, held=index)
        shortfall = _REACH / np.sqrt(max(here.cost - best.cost, 1))
        parameters, distance = here.parameters, distance * shortfall
        if shortfall < 1.05 or distance > _REACH * _HOPELESS:
            break
    return float(distance)
