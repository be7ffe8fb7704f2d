"""The motion as piecewise polynomials, on windows that shrink where it needs them to."""

from functools import partial

import numpy as np
from numpy.polynomial import legendre

from edgetwin.arrays import Array, Mask
from edgetwin.errors import InputError
from edgetwin.identify.collocation import Motion
from edgetwin.identify.loss import Basis, Weighting
from edgetwin.identify.noise import Noise, autocorrelation, white_level
from edgetwin.identify.quadrature import Grid
from edgetwin.identify.record import Record
from edgetwin.identify.windows import Window, stretches

_TERMS, _POINTS, _ORDERS = 20, 30, 22
_DERIVATIVE = np.vstack([legendre.legder(np.eye(_TERMS)), np.zeros(_TERMS)])
_LEAST_FRAMES_TO_CUT, _MOST_FRAMES = 24, 5000  # in one window
_MOST_WORK = 60_000  # windows × buses², which holds a fit to minutes and to under 2 GB


def polynomials(window: Window, time: Array) -> Array:
    """(3, times, terms): Legendre polynomials across `window`, and two derivatives in time."""
    value = legendre.legvander(window.scaled(time), _TERMS - 1)
    derivative = _DERIVATIVE * 2 / window.length
    return np.stack([value, value @ derivative, value @ derivative @ derivative])


def evaluate(motion: Motion, time: Array) -> Array:
    """(3, times, buses): angle, speed and acceleration of a polynomial `motion`."""
    starts = np.array([basis.window.start for basis in motion.bases])
    owner = np.clip(np.searchsorted(starts, time, "right") - 1, 0, None)
    result = np.empty((3, len(time), motion.coefficients[0].shape[1]))
    for index in np.unique(owner):
        mine, window = owner == index, motion.bases[index].window
        result[:, mine] = polynomials(window, time[mine]) @ motion.coefficients[index]
    return result


def most_windows(record: Record) -> int:
    """The limit on a fit's size."""
    return min(_MOST_WORK // len(record.swing.buses) ** 2, 1200)


def smooth(record: Record, noise: Noise) -> Motion:
    """A motion that follows the data to within their noise. It knows no physics."""
    bases: list[Basis] = []
    coefficients: list[Array] = []
    pending = stretches(record.measurements)[::-1]
    while pending:
        if len(bases) + len(pending) > most_windows(record):
            raise InputError(
                f"the record holds more swings and power steps than one fit of "
                f"{len(record.swing.buses)} buses can take ({most_windows(record)} windows). "
                "Choose a part of it with --from and --to."
            )
        window = pending.pop()
        frames = window.frames.stop - window.frames.start
        if frames <= _MOST_FRAMES:
            basis = _basis(record, window)
            found, misfit = _follow(record, noise, basis)
            if misfit < 1.6 or frames < _LEAST_FRAMES_TO_CUT:
                bases.append(basis)
                coefficients.append(found)
                continue
        pending += window.cut(window.start + window.length / 2, record.measurements.time)[::-1]
    _join(record, bases, coefficients)
    return Motion(bases, coefficients)


def refined(motion: Motion, weighting: Weighting, tolerance: float) -> Motion:
    """The same motion, with each window cut whose last terms exceed `tolerance` of the speed,
    unless they are so small that they may be following the noise."""
    record = weighting.record
    pairs = list(zip(motion.bases, motion.coefficients, strict=True))
    speeds, (m, d, _) = speed_ranges(motion), record.swing.split(weighting.parameters)
    room = most_windows(record) - len(pairs)
    bases, coefficients = [], []
    for basis, own in pairs:
        window = basis.window
        tail = np.sqrt(np.mean((basis.at_points[1, :, -3:] @ own[-3:]) ** 2, axis=0))
        seen = tail * weighting.sharpness(window, 2 * _TERMS / window.length) * window.length**0.5
        shaken = record.power_density / np.hypot(d, m * _TERMS / window.length) / window.length**0.5
        coarse = (tail > tolerance * speeds) & (seen > 2)
        if (blurred := tail < 3 * shaken).any():  # by a noisy power, so the data must tell
            coarse = np.where(blurred, _leaves_motion(weighting, basis, own), coarse)
        # Only a decay at the start of a stretch can be faster than the frames.
        elapsed = window.start - record.measurements.time[window.stretch.start]
        shortest = np.clip(elapsed, record.step / 4, 6 * record.step)
        if not coarse.any() or window.length < shortest or room < 1:
            bases.append(basis)
            coefficients.append(own)
            continue
        room -= 1
        share = 0.3 if window.opens_stretch else 0.5
        for part in window.cut(window.start + share * window.length, record.measurements.time):
            bases.append(_basis(record, part))
            angle = polynomials(window, bases[-1].grid.time)[0] @ own
            coefficients.append(np.linalg.lstsq(bases[-1].at_points[0], angle)[0])
    return Motion(bases, coefficients)


def speed_ranges(motion: Motion) -> Array:
    """(buses,): each speed's range, or a tenth of the largest if that is more."""
    pairs = zip(motion.bases, motion.coefficients, strict=True)
    spans = np.ptp(np.concatenate([basis.at_points[1] @ own for basis, own in pairs]), axis=0)
    return np.asarray(np.maximum(spans, max(0.1 * spans.max(), 1e-6)))


def _leaves_motion(weighting: Weighting, basis: Basis, coefficients: Array) -> Mask:
    """(buses,): whether a window's residuals are too large and too smooth to be noise."""
    record, frames = weighting.record, basis.window.frames
    left = record.values[:, frames] - basis.at_frames @ coefficients
    found = np.zeros(record.floor.shape, bool)
    for kind, bus in zip(*np.nonzero(record.measured), strict=True):
        trace = left[kind, weighting.noise.used[kind, frames, bus], bus]
        if len(trace) >= _LEAST_FRAMES_TO_CUT and np.std(trace) > record.floor[kind, bus]:
            found[kind, bus] = autocorrelation(trace, 1) * np.sqrt(len(trace)) > 4
    return np.asarray(found.any(axis=0))


def _basis(record: Record, window: Window) -> Basis:
    return Basis.of(record, Grid(window, _POINTS, _ORDERS), partial(polynomials, window))


def _follow(record: Record, noise: Noise, basis: Basis) -> tuple[Array, float]:
    """Least squares on one window, and the worst bus's residual as a multiple of its noise."""
    frames = basis.window.frames
    coefficients, misfit = np.zeros((_TERMS, len(record.swing.buses))), 0.0
    for bus in range(coefficients.shape[1]):
        used = noise.used[:, frames, bus]
        if count := int(used.sum()):
            terms = int(np.clip(used.any(axis=0).sum() // 2, np.clip(count - 1, 2, 4), _TERMS - 4))
            weight = 1 / noise.std[:, frames, bus][used]
            rows = basis.at_frames[used][:, :terms] * weight[:, None]
            measured = record.values[:, frames, bus][used] * weight
            coefficients[:terms, bus] = np.linalg.lstsq(rows, measured, rcond=1e-4)[0]
            left = rows @ coefficients[:terms, bus] - measured
            size = np.median(np.abs(left)) / 0.6745 * np.sqrt(count / max(count - terms, 1))
            misfit = max(misfit, size / max(1, 0.8 * white_level(left)))  # noise varies in time
    return coefficients, misfit


def _join(record: Record, bases: list[Basis], coefficients: list[Array]) -> None:
    """Give an angle that was not measured a level: continuous, and near those that were."""
    has_angle, has_speed = record.measured
    for index, (basis, own) in enumerate(zip(bases, coefficients, strict=True)):
        level = own[0, has_angle].mean() if has_angle.any() else 0.0
        if basis.window.joined:
            level = bases[index - 1].at_ends[0, 1] @ coefficients[index - 1]
        unanchored = np.isnan(record.values[0, basis.window.frames]).all(axis=0)
        own[0] += unanchored * (level - basis.at_ends[0, 0] @ own)
        seen = has_angle | has_speed
        own[:, ~seen] = own[:, seen].mean(axis=1, keepdims=True)
