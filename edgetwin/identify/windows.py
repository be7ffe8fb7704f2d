"""A record cut into windows, each short and smooth enough for one small function of time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.ndimage import median_filter

from edgetwin.arrays import Array, Mask
from edgetwin.identify.noise import slow_level, white_level
from edgetwin.measurements import Measurements

_GAP = 25  # usual frame steps; nothing is assumed about what happened in a longer silence


@dataclass(frozen=True)
class Window:
    """The time from `start` to `stop` (s), and how it joins the window before it."""

    start: float
    stop: float
    frames: slice
    stretch: slice  # the frames around it over which the power is smooth
    joined: bool  # the state carries over from the window before
    # (buses,), p.u. s: a power step comes at an unknown moment between two frames, which
    # leaves this much impulse in doubt at `start`. None where there is no step.
    impulse: Array | None = None

    @property
    def length(self) -> float:
        return self.stop - self.start

    @property
    def opens_stretch(self) -> bool:
        """Whether a fast transient may begin here."""
        return not self.joined or self.impulse is not None

    def scaled(self, time: Array) -> Array:
        """`time`, as −1 to 1 across the window."""
        return 2 * (time - self.start) / self.length - 1

    def cut(self, moment: float, time: Array) -> tuple[Self, Self]:
        """The two windows on either side of `moment`."""
        row = int(np.clip(np.searchsorted(time, moment), self.frames.start, self.frames.stop))
        before = replace(self, stop=moment, frames=slice(self.frames.start, row))
        after = replace(self, start=moment, frames=slice(row, self.frames.stop))
        return before, replace(after, joined=True, impulse=None)


def stretches(measurements: Measurements) -> list[Window]:
    """One window for each part of the record between power steps and long gaps."""
    time, power = measurements.time, measurements.power
    steps = np.diff(time)
    usual = float(np.median(steps))
    gaps, jumps = steps > _GAP * usual, power_steps(measurements)
    edges = [0, *(np.flatnonzero(gaps | jumps) + 1).tolist(), len(time)]
    windows = []
    for first, end in pairwise(edges):
        joined = first > 0 and not gaps[first - 1]
        reaches_next = end < len(time) and not gaps[end - 1]
        stop = time[end] if reaches_next else max(time[end - 1], time[first] + usual / 2)
        impulse = (power[first] - power[first - 1]) * steps[first - 1] if joined else None
        frames = slice(first, end)
        windows.append(Window(time[first], stop, frames, frames, joined, impulse))
    return windows


def power_steps(measurements: Measurements) -> Mask:
    """(frames − 1,): where a held set-point changes, or another power jumps beyond its noise
    and its smooth change."""
    flowing = _flowing_power(measurements)
    change = np.abs(np.diff(flowing, axis=0))
    usual = median_filter(change, (7, 1), mode="mirror")
    jitter = np.array([white_level(trace) for trace in flowing.T])
    least = np.maximum(8 * jitter, 1e-4 * np.ptp(flowing, axis=0))
    held = (np.diff(measurements.setpoint, axis=0) != 0) & _is_held(measurements.setpoint)
    return np.asarray((held | (change > 5 * usual) & (change > least)).any(axis=1))


def power_noise(measurements: Measurements) -> Array:
    """(buses,): the noise on a power that is measured, as the standard deviation of white noise
    that would shake the bus as much."""
    return np.array([slow_level(trace) for trace in _flowing_power(measurements).T])


def _is_held(setpoint: Array) -> Mask:
    """(buses,): a set-point that often repeats its value is a command, not a measurement."""
    return np.asarray(np.mean(np.diff(setpoint, axis=0) == 0, axis=0) > 0.3)


def _flowing_power(measurements: Measurements) -> Array:
    return measurements.setpoint * ~_is_held(measurements.setpoint) - measurements.metered


def smooth_power(measurements: Measurements, window: Window) -> Callable[[Array], Array]:
    """The power at any time in `window`: a cubic spline through the frames of its stretch."""
    first = max(window.frames.start - 6, window.stretch.start)
    near = slice(first, min(window.frames.stop + 6, window.stretch.stop))
    stamps, power = measurements.time[near], measurements.power[near]
    if not np.ptp(power, axis=0).any():
        return lambda time: np.zeros((*time.shape, 1)) + power[0]
    spline = make_interp_spline(stamps, power, k=min(3, len(stamps) - 1))
    return lambda time: spline(np.clip(time, stamps[0], stamps[-1]))
