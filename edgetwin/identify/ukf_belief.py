"""The unscented Kalman filter's two steps, in float64.

The transform is Julier's scaled one (The scaled unscented transformation, 2002), with the usual
small alpha and beta = 2, written about the central point so that the covariance stays positive.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from edgetwin.arrays import Array

REACH = 0.01  # standard deviations from the mean to a sigma point: alpha * sqrt(n)
BETA = 2.0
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
        weight = 1 / (2 * REACH**2)
        shift = weight * deviations.sum(axis=0)
        return cls(
            centre + shift, weight * deviations.T @ deviations + BETA * np.outer(shift, shift)
        )

    def sigma_points(self) -> Array:
        """(2n + 1, n): the mean, then a point on either side along each column of the factor."""
        columns = REACH * np.linalg.cholesky(self.covariance).T
        return np.vstack([self.mean, self.mean + columns, self.mean - columns])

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
