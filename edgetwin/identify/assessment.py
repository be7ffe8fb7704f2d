"""Whether a fit may be believed: what it leaves unexplained, and what the record cannot tell."""

from dataclasses import dataclass

import numpy as np

from edgetwin.arrays import Array, Mask
from edgetwin.identify.fit import Fit
from edgetwin.identify.noise import autocorrelation
from edgetwin.identify.record import Record
from edgetwin.identify.unknowns import MOST_RELATIVE_STD

MOST_UNEXPLAINED = 0.01  # RMS, as a share of the channel's swing
_LAGS = np.arange(8, 25)  # frames: a sensor's filter has forgotten by then, a wrong model has not
KINDS = (("angle", "rad"), ("speed", "rad/s"))


@dataclass(frozen=True)
class Residual:
    """What the fit leaves of one measured channel."""

    bus: str
    kind: str  # "angle" or "speed"
    unit: str
    rms: float  # outliers aside
    unexplained: float  # the part that is not noise, as a share of the channel's swing
    worst_time: float  # s
    outliers: int

    @property
    def fits(self) -> bool:
        return self.unexplained <= MOST_UNEXPLAINED


def fitted_values(fit: Fit) -> Array:
    """(2, frames, buses), as `Record.values`."""
    return np.stack([fit.angle, fit.speed])


def residuals(record: Record, fit: Fit) -> tuple[Residual, ...]:
    """One entry for each measured channel."""
    time, noise = record.measurements.time, record.noise(fitted_values(fit))
    left, swings = record.values - fitted_values(fit), _swings(record, noise.used)
    swings = np.maximum(swings, 0.1 * swings.max(axis=1, keepdims=True)).clip(1e-9)
    found = []
    for bus, kind in zip(*np.nonzero(noise.used.any(axis=1).T), strict=True):
        used = noise.used[kind, :, bus]
        residual = left[kind, used, bus]
        structure = _structure(residual, noise.std[kind, used, bus])
        structure = np.sqrt(max(structure**2 - 3 * record.floor[kind, bus] ** 2, 0))
        found.append(
            Residual(
                record.swing.buses[bus],
                *KINDS[kind],
                rms=float(np.sqrt(np.mean(residual**2))),
                unexplained=float(structure / swings[kind, bus]),
                worst_time=float(time[used][np.abs(residual).argmax()]),
                outliers=int(np.sum(~used & ~np.isnan(left[kind, :, bus]))),
            )
        )
    return tuple(found)


def determined(record: Record, fit: Fit) -> Mask:
    """(parameters,): which estimates the record supports."""
    swing = record.swing
    count, buses = len(swing.machines), len(swing.buses)
    std, size = np.sqrt(np.diag(fit.covariance)), np.abs(fit.parameters)
    # A damping or a line that is truly zero is known once it is known to be too small to matter.
    damping = count + swing.machines
    size[damping] = np.maximum(size[damping], 0.5 * size[:count] / record.duration)
    strongest = np.abs(swing.split(fit.parameters)[2]).max(initial=0)
    size[count + buses :] = np.maximum(size[count + buses :], 0.05 * strongest)
    known = std < MOST_RELATIVE_STD * size
    # In a bus's own noise, some small inertia will always find a swing to fit.
    known[:count] &= (record.moving | ~record.measured.any(axis=0))[swing.machines]
    known[damping] &= known[:count] | (std < MOST_RELATIVE_STD * fit.parameters)[damping]
    # A bus that follows its neighbours far faster than the frames come shows neither m nor d.
    m, d, a = swing.split(fit.parameters)
    nyquist = np.pi / record.step
    seen = np.abs(d) * nyquist + m * nyquist**2 > 0.05 * swing.springs(a)
    known[: count + buses] &= np.concatenate([seen[swing.machines], seen])
    return np.asarray(known & record.moves)


def _swings(record: Record, used: Mask) -> Array:
    """(2, buses): the RMS of each speed about its mean, and of each angle about its drift."""
    swings = np.zeros(record.ranges.shape)
    for kind, bus in zip(*np.nonzero(used.sum(axis=1) > 2), strict=True):
        rows = used[kind, :, bus]
        time, trace = record.measurements.time[rows], record.values[kind, rows, bus]
        swings[kind, bus] = np.std(
            trace - np.polynomial.Polynomial.fit(time, trace, 1 - kind)(time)
        )
    return swings


def _structure(residual: Array, std: Array) -> float:
    """The RMS of the part of a residual that cannot be noise."""
    rms, scaled = float(np.sqrt(np.mean(residual**2))), residual / std
    if len(residual) < 8:
        return 0.0
    if rms > 10 * np.sqrt(np.mean(np.diff(residual, 2) ** 2) / 6):
        return rms
    chance, lags = 1 / np.sqrt(len(scaled)), _LAGS[len(scaled) / 2 > _LAGS]
    memory = min(
        max((abs(autocorrelation(trace, lag)) for lag in lags), default=0)
        for trace in (residual, scaled)
    )
    # Undoing the neighbours' correlation whitens filtered noise. On a smooth error under white
    # noise it overshoots, and neighbours come out opposed.
    undone = scaled[1:] - autocorrelation(scaled, 1) * scaled[:-1]
    unlike_noise = memory > 0.6 or autocorrelation(undone, 1) < -2.5 * chance
    return rms * float(np.sqrt(memory)) if memory > 5 * chance and unlike_noise else 0.0
