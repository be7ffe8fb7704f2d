"""Measurements, with what every fit derives from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgetwin.arrays import Array, Mask
from edgetwin.identify.noise import Noise, holds_signal, noise_after_fit, noise_floor, ranges
from edgetwin.identify.windows import power_noise
from edgetwin.measurements import Measurements
from edgetwin.swing import Swing


@dataclass(frozen=True)
class Record:
    """The frames that are fitted."""

    measurements: Measurements

    @cached_property
    def swing(self) -> Swing:
        return Swing.of(self.measurements.network)

    @cached_property
    def values(self) -> Array:
        """(2, frames, buses): angles, then speeds."""
        return np.stack([self.measurements.angle, self.measurements.speed])

    @cached_property
    def measured(self) -> Mask:
        """(2, buses): the channels that hold any value."""
        return np.asarray(~np.isnan(self.values).all(axis=1))

    @cached_property
    def ranges(self) -> Array:
        return ranges(self.values)

    @cached_property
    def floor(self) -> Array:
        """(2, buses): the least noise that is assumed."""
        return noise_floor(self.values, self.ranges)

    @cached_property
    def step(self) -> float:
        """The usual time between frames (s)."""
        return float(np.median(np.diff(self.measurements.time)))

    @cached_property
    def duration(self) -> float:
        """Seconds of measurement, gaps aside."""
        return self.step * len(self.measurements.time)

    @cached_property
    def power_density(self) -> Array:
        """(buses,), p.u. √s: noise on a measured power, which the equations cannot beat."""
        return np.asarray(power_noise(self.measurements) * np.sqrt(self.step))

    @cached_property
    def moving(self) -> Mask:
        """(buses,): those with a channel that holds more than noise."""
        return np.asarray(holds_signal(self.values, self.floor).any(axis=0))

    @property
    def moves(self) -> bool:
        """Whether any channel holds more than noise. Noise alone can be fitted, and sharply."""
        return bool(self.moving.any())

    def noise(self, fitted: Array) -> Noise:
        """The noise and the outliers, as the residuals from `fitted` show them."""
        return noise_after_fit(self.values, fitted, self.floor)

    def noise_level(self, noise: Noise) -> float:
        """The usual noise of the cleanest channel, as a share of its range."""
        return float(np.min((np.median(noise.std, axis=1) / self.ranges)[noise.used.any(axis=1)]))
