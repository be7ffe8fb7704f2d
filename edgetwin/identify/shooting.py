"""The integrated motion that best follows the data, for given parameters.

The motion's own unknowns are eliminated by QR, which leaves least squares in the parameters.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial import polynomial
from scipy.interpolate import make_interp_spline
from scipy.linalg import lapack

from edgetwin.arrays import Array, IntArray
from edgetwin.identify.fit import Fit
from edgetwin.identify.noise import Noise
from edgetwin.identify.record import Record
from edgetwin.identify.windows import Window, power_noise, smooth_power, stretches
from edgetwin.integration import integrate

_NUDGE = 1e-6  # of an unknown, for finite differences
_STATE_PRIOR = 1e-2  # per rad or rad/s; pins the common angle where only speeds are measured
_LEAST_POWER_NOISE = 1e-9  # p.u.
_BATCH = 20_000  # states that are integrated at once
_NODES = np.linspace(0, 1, 4)  # across a frame; they fix a cubic


@dataclass(frozen=True)
class Shot:
    """The best motion at some parameters."""

    states: Array  # its unknowns, from which the next shot sets out
    fitted: Array  # (2, frames, buses): angles, then speeds
    reduced: Array  # [slope in each parameter, per unit | weighted residual]


class ByStretch:
    """For powers that are known: the unknowns are the first state after each step or gap."""

    rounds = 2

    def __init__(self, record: Record, start: Fit) -> None:
        self.record, self.parts = record, stretches(record.measurements)
        self.first = _states(record, start)[[part.frames.start for part in self.parts]]

    def shoot(self, noise: Noise, states: Array, parameters: Array, units: Array) -> Shot:
        """One Gauss–Newton step from `states`."""
        size = states.shape[1]
        nudges, parameters = _nudged(size, parameters, units)
        prior = _STATE_PRIOR * np.eye(size, len(parameters))
        firsts, motions, reduced = [], [], []
        for part, first in zip(self.parts, states, strict=True):
            runs = self._runs(part, first + nudges, parameters)
            slopes = (runs[1:] - runs[0]) / _NUDGE
            used = noise.used[:, part.frames]
            left = (runs[0] - self.record.values[:, part.frames])[used]
            rows = np.vstack([slopes[:, used], left]).T / noise.std[:, part.frames][used, None]
            factor = _triangle(np.vstack([rows, prior]))
            change = -np.linalg.solve(factor[:size, :size], factor[:size, -1])
            firsts.append(first + change)
            motions.append(runs[0] + np.tensordot(change, slopes[:size], 1))
            reduced.append(factor[size:, size:])
        return Shot(np.array(firsts), np.concatenate(motions, axis=1), np.vstack(reduced))

    def _runs(self, part: Window, states: Array, parameters: Array) -> Array:
        """(runs, 2, frames, buses), from each row of `states` and `parameters`."""
        swing, measurements = self.record.swing, self.record.measurements
        time, buses = measurements.time[part.frames], len(swing.buses)
        path = integrate(swing, states, parameters, smooth_power(measurements, part), time)
        speed = swing.derivative(path, parameters, measurements.power[part.frames, None])
        return np.stack([path[..., :buses], speed[..., :buses]]).transpose(2, 0, 1, 3)


class ByFrame:
    """For powers that are measured, whose noise would add up along a stretch.

    Such a power is the smooth one that `start` implies, plus corrections that are linear between
    frames. Each frame's unknowns are those corrections (p.u.), then the state. The equations tie
    a state to the frame before, and the measured power is data like any other.
    """

    rounds = 1  # this motion follows some of the noise, so its residuals would understate it

    def __init__(self, record: Record, start: Fit) -> None:
        measurements, self.record = record.measurements, record
        time, level, parts = measurements.time, power_noise(measurements), stretches(measurements)
        self.noisy = np.eye(len(level))[level > 0]  # (corrections, buses)
        self.power_weight = 1 / np.maximum(level[level > 0], _LEAST_POWER_NOISE)
        self.first = np.pad(_states(record, start), ((0, 0), (len(self.noisy), 0)))
        implied = np.vstack([_implied_power(record, start, part.frames) for part in parts])
        self.power = np.where(level > 0, implied, measurements.power)
        self.offset = (self.power - measurements.power) @ self.noisy.T
        smooth = replace(measurements, setpoint=self.power, metered=0 * self.power)
        self.spans = np.zeros(len(time))  # s to the next frame; 0 at the end of a stretch
        power = np.empty((len(_NODES), *self.power.shape))
        for part in parts:
            self.spans[part.frames][:-1] = np.diff(time[part.frames])
            moments = time[part.frames] + _NODES[:, None] * self.spans[part.frames]
            power[:, part.frames] = smooth_power(smooth, part)(moments)
        self.opens = np.roll(self.spans, 1) == 0
        self.cubics = np.tensordot(np.linalg.inv(polynomial.polyvander(_NODES, 3)), power, 1)

    def shoot(self, noise: Noise, states: Array, parameters: Array, units: Array) -> Shot:
        """Two Gauss–Newton steps, since the slope in the parameters depends on the corrections."""
        nearer = self._step(noise, states, parameters, units).states
        return self._step(noise, nearer, parameters, units)

    def _step(self, noise: Noise, states: Array, parameters: Array, units: Array) -> Shot:
        """A frame's columns are [its unknowns | parameters | 1]. Its link to the next frame has
        that frame's corrections before them."""
        record, noisy, size = self.record, len(self.noisy), states.shape[1]
        motion, links = self._linearised(states, parameters, units)
        misses = motion.copy()
        misses[..., -1] -= np.nan_to_num(record.values)
        powers = np.tile(np.eye(noisy, motion.shape[-1]), (len(states), 1, 1))
        powers[..., -1] = states[:, :noisy] + self.offset
        rows = np.hstack([*(misses * noise.weight[..., None]), powers * self.power_weight[:, None]])
        gains, reduced = self._eliminate(rows, links)
        change = np.zeros((len(states), motion.shape[-1]))
        change[:, -1] = 1
        for frame, (now, gain) in enumerate(zip(change, gains, strict=True)):
            if self.opens[frame]:
                now[:size] = -np.linalg.solve(gain[:, :size], gain[:, -1])
            else:
                before = change[frame - 1]
                now[:noisy] = -np.linalg.solve(gain[:, :noisy], gain[:, noisy:] @ before)
                now[noisy:size] = links[frame - 1] @ np.append(now[:noisy], before)
        return Shot(states + change[:, :size], np.einsum("kfbc,fc->kfb", motion, change), reduced)

    def _eliminate(self, rows: Array, links: Array) -> tuple[list[Array], Array]:
        """From the last frame back: the rows that fix what is free at each frame, and the rest."""
        noisy, size, width = len(self.noisy), self.first.shape[1], rows.shape[2]
        onward = np.eye(width, noisy + width, noisy)  # a link's columns to the next frame's own
        onward[:noisy] = np.eye(noisy, noisy + width)
        stack, later = np.zeros((width + rows.shape[1], noisy + width)), np.zeros((width, width))
        gains, reduced = [], []
        for frame in reversed(range(len(rows))):
            if self.spans[frame]:
                onward[noisy:size] = links[frame]
                stack[:width], stack[width:, noisy:] = later @ onward, rows[frame]
                factor = _triangle(stack)
                gains.append(factor[:noisy].copy())
                later = factor[noisy:, noisy:]
            else:
                later = _triangle(rows[frame])
            if self.opens[frame]:
                factor = _triangle(np.vstack([later, _STATE_PRIOR * np.eye(size, width)[noisy:]]))
                gains.append(factor[:size])
                reduced.append(factor[size:, size:])
        return gains[::-1], np.vstack(reduced)

    def _linearised(self, states: Array, parameters: Array, units: Array) -> tuple[Array, Array]:
        """Each frame's motion, as (2, frames, buses, columns); and its link: by how much it
        overshoots the next frame's state, as (frames, states, columns)."""
        swing, noisy = self.record.swing, len(self.noisy)
        following = np.roll(states, -1, axis=0)
        nudges, parameters = _nudged(noisy + states.shape[1], parameters, units)
        unknowns = np.hstack([following[:, :noisy], states])[:, None] + nudges
        last, first, state = np.split(unknowns, [noisy, 2 * noisy], axis=-1)
        last, first = last @ self.noisy, first @ self.noisy
        speed = swing.derivative(state, parameters, self.power[:, None] + first)
        ends = np.empty_like(state)
        for rows in np.array_split(
            np.arange(len(state)), min(1 + state.size // _BATCH, len(state))
        ):
            cubics = self.cubics[:, rows, None].repeat(len(nudges), axis=2)
            cubics[:2] += first[rows], last[rows] - first[rows]
            ends[rows] = self._carry(rows, state[rows], parameters, cubics)
        seen = np.stack([state, speed])[..., : len(swing.buses)]
        return _with_slopes(seen)[..., noisy:], _with_slopes(ends - following[:, None, noisy:])

    def _carry(self, rows: IntArray, state: Array, parameters: Array, cubics: Array) -> Array:
        """`state` a frame on, for all of the frames `rows` at once."""
        record = self.record
        begin, pace = record.measurements.time[rows[0]], self.spans[rows, None, None]

        def power(moment: Array) -> Array:
            return np.asarray(np.tensordot((moment - begin) ** np.arange(4), cubics, 1))

        path = integrate(record.swing, state, parameters, power, begin + np.arange(2), pace)
        return np.asarray(path[-1])


def _states(record: Record, fit: Fit) -> Array:
    return np.hstack([fit.angle, fit.speed[:, record.swing.machines]])


def _implied_power(record: Record, fit: Fit, frames: slice) -> Array:
    """(frames, buses): the power under which the motion of `fit` obeys the equations."""
    time, speed = record.measurements.time[frames], fit.speed[frames]
    if len(time) < 4:
        return record.measurements.power[frames]
    acceleration = make_interp_spline(time, speed)(time, 1)
    return np.asarray(
        record.swing.residual(fit.angle[frames], speed, acceleration, fit.parameters, 0)
    )


def _nudged(size: int, parameters: Array, units: Array) -> tuple[Array, Array]:
    """Each run's changes to `size` unknowns, and its parameters. The first run is plain."""
    count = size + len(parameters)
    nudges = _NUDGE * np.eye(1 + count, count, k=-1)
    return nudges[:, :size], parameters + nudges[:, size:] * units


def _with_slopes(runs: Array) -> Array:
    """From (..., runs, values) to (..., values, each nudge's slope and then the plain value)."""
    plain = runs[..., :1, :]
    return np.concatenate([(runs[..., 1:, :] - plain) / _NUDGE, plain], axis=-2).mT


def _triangle(rows: Array) -> Array:
    """The square R of QR."""
    factor, width = lapack.dgeqrf(rows)[0], rows.shape[1]
    return np.triu(np.vstack([factor, np.zeros((width, width))])[:width])
