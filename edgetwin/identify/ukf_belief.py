"""The unscented Kalman filter's two steps, in float64.

The transform is Julier's scaled one (The scaled unscented transformation, 2002) with 2n + 1
points one standard deviation out, and the covariance taken about the central point, which keeps
it positive.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from edgetwin.arrays import Array

GATE = 4.0  # an innovation beyond this many standard deviations counts as only this many
UNDERWEIGHT = 2.0**-10  # share of the predicted variance that is added to a measurement's own


@dataclass
class Belief:
    """A Gaussian over the filter's state and whatever else is predicted with it."""

    mean: Array
    covariance: Array

    @classmethod
    def of(cls, centre: Array, deviations: Array) -> Self:
        """From where the central point went, and how far from it each other point ended."""
        return cls(centre + deviations.sum(axis=0) / 2, deviations.T @ deviations / 2)

    def sigma_points(self) -> Array:
        """(2n + 1, n): the mean, then the mean plus and minus each column of the factor."""
        columns = np.linalg.cholesky(self.covariance).T
        return self.mean + np.concatenate([np.zeros((1, len(columns))), columns, -columns])

    def correct(self, row: int, innovation: float, noise_variance: float) -> float:
        """Take in a measurement of one entry. Returns its innovation in standard deviations."""
        cross = self.covariance[row]
        variance = cross[row] * (1 + UNDERWEIGHT) + noise_variance
        size = max(variance**0.5, abs(innovation) / GATE)
        gain = cross / size
        self.mean += gain * (innovation / size)
        self.covariance -= gain[:, None] * gain
        return float(innovation / size)

    def first(self, count: int) -> Self:
        """The belief about the first `count` entries alone."""
        return type(self)(self.mean[:count], self.covariance[:count, :count])
