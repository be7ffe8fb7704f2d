"""Where in a window the swing residual is taken, and how it is split by frequency."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.polynomial import legendre
from scipy.special import expit

from edgetwin.arrays import Array
from edgetwin.identify.windows import Window, smooth_power
from edgetwin.measurements import Measurements

_KNEE = 0.4  # the share of a graded window's points that crowd towards its start


def graded(share: Array, grading: float) -> tuple[Array, Array]:
    """Even shares of 0 to 1 as places from 0 to 1 that crowd towards 0; and the map's slope.

    The spacing grows geometrically, as a decay needs, and then stays even, as a swing needs.
    """
    if grading == 0:
        return share, np.ones_like(share)
    low, high = np.logaddexp(0, grading * (np.array([0, 1]) - _KNEE))
    bent = grading * (share - _KNEE)
    return (np.logaddexp(0, bent) - low) / (high - low), grading * expit(bent) / (high - low)


@dataclass(frozen=True)
class Grid:
    """A window's collocation points, and the orthonormal functions that weigh residuals there."""

    window: Window
    points: int
    orders: int
    grading: float = 0.0

    @cached_property
    def time(self) -> Array:
        return self._time(_gauss(self.points, self.orders)[0])

    @cached_property
    def tests(self) -> Array:
        """(orders, points): from values at the points to components of rising frequency."""
        return self._tests(*_gauss(self.points, self.orders))

    def drive(self, measurements: Measurements) -> Array:
        """(orders, buses): the components of the power, in which every frame has its say."""
        window = self.window
        power_at = smooth_power(measurements, window)
        power = power_at(self.time)
        if not np.ptp(power, axis=0).any():
            return self.tests @ power
        cells = max(64, 2 * (window.frames.stop - window.frames.start))
        edges = (1 - np.cos(np.linspace(0, np.pi, cells + 1)))[:, None] / 2
        inner, weights = legendre.leggauss(4)
        widths = np.diff(edges, axis=0)
        share = (edges[:-1] + widths * (inner + 1) / 2).ravel()
        rule = _polynomials(share, self.orders) * (widths * weights / 2).ravel()
        fine = power_at(self._time(share))
        level = np.broadcast_to(fine.mean(axis=0), power.shape)
        return np.asarray(self.tests @ level + self._tests(share, rule) @ (fine - level[0]))

    def _time(self, share: Array) -> Array:
        return self.window.start + self.window.length * graded(share, self.grading)[0]

    def _tests(self, share: Array, rule: Array) -> Array:
        return np.asarray(rule * np.sqrt(self.window.length * graded(share, self.grading)[1]))


@cache
def _gauss(points: int, orders: int) -> tuple[Array, Array]:
    nodes, weights = legendre.leggauss(points)
    share = (nodes + 1) / 2
    return share, _polynomials(share, orders) * weights / 2


def _polynomials(share: Array, orders: int) -> Array:
    """(orders, len(share)): the Legendre polynomials, orthonormal on 0 to 1."""
    values = legendre.legvander(2 * share - 1, orders - 1) * np.sqrt(2 * np.arange(orders) + 1)
    return np.asarray(values.T)
