"""Error bars for loosely determined parameters, from the profile likelihood (Raue et al., 2009).

The curvature at the optimum can promise too much where a valley of the loss bends away.
"""

import numpy as np

from edgetwin.arrays import Array
from edgetwin.identify.collocation import Solution, solve
from edgetwin.identify.loss import Weighting
from edgetwin.identify.record import Record
from edgetwin.identify.unknowns import Unknowns

_LOOSE, _TIGHT, _HOPELESS = 0.15, 0.01, 0.5  # relative standard deviations
_REACH = 3.0  # standard deviations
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
        valley = _REACH * covariance[index] / spread[index]
        rises = []
        for moved in (valley, -valley):
            parameters = scale.parameters(np.clip(moved, -2, 2))
            weighting = Weighting(record, solution.noise, parameters, 1)
            rises.append(
                solve(solution.motion, weighting, 12, 0.2, held=index).cost - solution.cost
            )
        found[index] = _REACH * spread[index] * scale.unit[index] / np.sqrt(max(min(rises), 0.1))
    return found
