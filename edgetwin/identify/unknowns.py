"""The parameters as an optimiser moves them: all of like size, and inertia never negative."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from edgetwin.arrays import Array, Mask
from edgetwin.swing import Swing

MOST_RELATIVE_STD = 1 / 3  # beyond it, three standard deviations reach zero
PRIOR_STD = 3.0  # only keeps a parameter finite where the record says nothing about it


@dataclass(frozen=True)
class Unknowns:
    """Zero is `centre`. Inertia and a load's damping move by their logarithm. A machine's
    damping and a line's strength, either of which may truly be zero, move in steps of `unit`."""

    centre: Array
    unit: Array
    logarithmic: Mask

    @classmethod
    def around(cls, swing: Swing, parameters: Array, duration: float) -> Self:
        count, buses = len(swing.machines), len(swing.buses)
        logarithmic = np.arange(len(parameters)) < count + buses
        logarithmic[count + swing.machines] = False
        unit = np.abs(parameters)
        unit[count + swing.machines] += 2 * parameters[:count] / duration
        unit[count + buses :] += 0.1 * np.abs(swing.split(parameters)[2]).max(initial=0)
        return cls(parameters, unit, logarithmic)

    def parameters(self, unknowns: Array) -> Array:
        growth = np.exp(unknowns * self.logarithmic)
        return np.where(self.logarithmic, self.centre * growth, self.centre + self.unit * unknowns)

    def slope(self, unknowns: Array) -> Array:
        """Of each parameter in its unknown."""
        return np.where(self.logarithmic, self.parameters(unknowns), self.unit)

    def with_prior(self, unknowns: Array, residual: Array) -> Array:
        """`residual`, then the prior's."""
        return np.concatenate([residual, unknowns / PRIOR_STD])

    def jacobian(self, unknowns: Array, in_parameters: Array) -> Array:
        """The Jacobian of `with_prior`, given that of `residual` in the parameters."""
        return np.vstack([in_parameters * self.slope(unknowns), np.eye(len(unknowns)) / PRIOR_STD])

    def covariance(self, unknowns: Array, jacobian: Array) -> Array:
        """Of the parameters, given `self.jacobian` at the optimum.

        The prior is all but left out: about an inertia that has shrunk towards zero it is narrow,
        and would narrow whatever trades against that inertia.
        """
        rows = np.vstack([jacobian[: -len(unknowns)], jacobian[-len(unknowns) :] / 100])
        _, singular, directions = np.linalg.svd(rows, full_matrices=False)
        root = directions / singular[:, None]
        root *= self.slope(unknowns) * np.minimum(PRIOR_STD / np.linalg.norm(root, axis=0), 1)
        return np.asarray(root.T @ root)
