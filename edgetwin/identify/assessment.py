"""Whether a fit may be believed: what it leaves unexplained, and what the record cannot tell."""

from dataclasses import dataclass

import numpy as np

from edgetwin.arrays import Array, Mask
from edgetwin.identify.fit import Fit
from edgetwin.identify.loss import Record
from edgetwin.identify.noise import FLOOR, Noise, noise_after_fit, white_level

MOST_UNEXPLAINED = 0.02  # RMS, as a share of the channel's swing
MOST_RELATIVE_STD = 1 / 3  # beyond it, three standard deviations reach zero
_LAGS = range(4, 13)  # frames: a sensor's filter has forgotten by then, a wrong model has not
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


def final_noise(record: Record, fit: Fit) -> Noise:
    """The noise and the outliers, as the fit's own residuals show them."""
    return noise_after_fit(record.values, fitted_values(fit), FLOOR * record.ranges)


def residuals(record: Record, fit: Fit) -> tuple[Residual, ...]:
    """One entry for each measured channel."""
    time, noise = record.measurements.time, final_noise(record, fit)
    left, swings = record.values - fitted_values(fit), _swings(record, record.values, noise.used)
    swings = np.maximum(swings, 0.1 * swings.max(axis=1, keepdims=True)).clip(1e-9)
    found = []
    for bus, kind in zip(*np.nonzero(noise.used.any(axis=1).T), strict=True):
        used = noise.used[kind, :, bus]
        residual = left[kind, used, bus]
        structure = _structure(residual, noise.std[kind, used, bus])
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
    known[damping] &= known[:count] | (std < MOST_RELATIVE_STD * np.abs(fit.parameters))[damping]
    return np.asarray(known & _excited(record, fit))


def _excited(record: Record, fit: Fit) -> bool:
    """Whether anything moved. A swing that is fitted to noise can still have a sharp frequency."""
    noise, fitted = final_noise(record, fit), fitted_values(fit)
    level = np.sqrt(np.mean(noise.std**2, axis=1))
    fitted_energy = (_swings(record, fitted, noise.used) / level) ** 2 * noise.used.sum(axis=1)
    return bool(fitted_energy.sum() > 30 + 10 * len(fit.parameters))


def _swings(record: Record, values: Array, used: Mask) -> Array:
    """(2, buses): the RMS of each speed about its mean, and of each angle about its drift."""
    swings = np.zeros(record.ranges.shape)
    for kind, bus in zip(*np.nonzero(used.sum(axis=1) > 2), strict=True):
        rows = used[kind, :, bus]
        time, trace = record.measurements.time[rows], values[kind, rows, bus]
        swings[kind, bus] = np.std(
            trace - np.polynomial.Polynomial.fit(time, trace, 1 - kind)(time)
        )
    return swings


def _structure(residual: Array, std: Array) -> float:
    """The RMS of the part of a residual that cannot be noise."""
    rms, scaled = float(np.sqrt(np.mean(residual**2))), residual / std
    if np.sqrt(np.mean(scaled**2)) > 6 * white_level(scaled):
        return rms
    lags = [lag for lag in _LAGS if lag < len(scaled) / 2]
    memory = max((abs(scaled[lag:] @ scaled[:-lag]) for lag in lags), default=0) / (scaled @ scaled)
    return rms * float(np.sqrt(memory)) if memory * np.sqrt(len(scaled)) > 5 else 0.0
