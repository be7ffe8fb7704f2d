"""Each channel's noise and outliers, learnt from the record.

Arrays are (2, frames, buses): angles, then speeds. NaN marks what was not measured.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter
from scipy.special import comb

from edgetwin.arrays import Array, Mask

_FLOOR = 1e-4  # of a channel's range: no record is trusted further than this
_OUTLIER = 4.5  # standard deviations
_QUANTILE, _GAUSSIAN_QUANTILE = 0.75, 1.1503  # of |x|
# σ ∝ √(knee² + (value / peak)²): the first knee is additive noise, the last proportional.
_KNEES = np.array([1e3, 1, 0.5, 0.25, 0.12, 0.06, 0.03, 0.015, 0.007, 1e-4])
_LEAST_KNEE = 0.007  # for weights: near a zero crossing the fit's own error outweighs the noise
_EVIDENCE = 4.0  # log-likelihood by which another knee must beat additive noise


@dataclass(frozen=True)
class Noise:
    """Each measurement's standard deviation, and whether a fit should use it."""

    std: Array
    used: Mask

    @property
    def weight(self) -> Array:
        return self.used / self.std


def ranges(values: Array) -> Array:
    """(2, buses): how far each channel moves, a few outliers aside. Never zero."""
    spans = np.zeros((2, values.shape[2]))
    for channel in np.ndindex(spans.shape):
        trace = _trace(values, channel)
        if trace.size:
            spans[channel] = np.ptp(trace[~_spikes(trace)])
    return np.asarray(spans.clip(1e-2 * spans.max(axis=1, keepdims=True)).clip(1e-6))


def noise_floor(values: Array, spans: Array) -> Array:
    """(2, buses): a small share of `spans`, or the rounding error where values repeat."""
    floor = _FLOOR * spans
    for channel in np.ndindex(floor.shape):
        trace = _trace(values, channel)
        if 1 < len(levels := np.unique(trace)) < 0.8 * len(trace):
            floor[channel] = max(floor[channel], np.diff(levels).min() / np.sqrt(12))
    return floor


def white_level(trace: Array) -> float:
    """The noise on a smooth trace, or on rows of them, from the sixth differences."""
    order = min(6, trace.shape[-1] // 3)
    if order == 0:
        return 0.0
    differences = np.abs(np.diff(trace, order)) / np.sqrt(comb(2 * order, order))
    return float(np.median(differences) / 0.6745)


def slow_level(trace: Array) -> float:
    """The white noise that would do to a running sum of `trace` what its own noise does.

    A sensor's filter hides noise from `white_level`. Over means of ever more frames, such noise
    grows by a little at each doubling, white noise not at all, and the signal by far more.
    """
    level, span = white_level(trace), 1
    while len(trace) // (span := 2 * span) >= 18:
        trace = (trace[span // 2 :] + trace[: -span // 2]) / 2
        means = trace[: len(trace) // span * span].reshape(-1, span).T
        if not 1.2 * level < (slower := white_level(means) * np.sqrt(span)) < 4 * level:
            break
        level = slower
    return level


def repeats(trace: Array) -> Mask:
    """Values that equal the one before, in a trace too noisy for them to be new measurements."""
    same = np.diff(trace, prepend=np.nan) == 0
    fresh = trace[~same & ~np.isnan(trace)]
    if not same.any() or len(levels := np.unique(fresh)) < 8:
        return np.zeros(len(trace), bool)
    noise, resolution = white_level(fresh), np.diff(levels).min()
    chance = resolution / max(noise, 1e-300)  # of a repeat, and generously so
    return np.asarray(same & (noise > _FLOOR * np.ptp(levels)) & (same.mean() > 2 * chance))


def noise_before_fit(values: Array, floor: Array) -> Noise:
    """Additive noise of at least `floor` (2, buses), and the spikes that need no model to see."""
    std, used = np.ones_like(values), ~np.isnan(values)
    for kind, bus in np.ndindex(floor.shape):
        seen, trace = used[kind, :, bus].copy(), _trace(values, (kind, bus))
        if trace.size:
            used[kind, seen, bus] = sound = ~_spikes(trace)
            std[kind, :, bus] = np.maximum(white_level(trace[sound]), floor[kind, bus])
    return Noise(std, used)


def noise_after_fit(values: Array, fitted: Array, floor: Array) -> Noise:
    """The likeliest mix of additive and proportional noise in each channel's residuals."""
    std, used = np.ones_like(values), ~np.isnan(values)
    for kind, bus in np.ndindex(floor.shape):
        seen, model = used[kind, :, bus].copy(), fitted[kind, :, bus]
        if seen.any():
            residual = values[kind, seen, bus] - model[seen]
            peak = max(np.abs(model).max(), 1e-300)
            knee, level, outliers = _likeliest(residual, model[seen] / peak, floor[kind, bus])
            std[kind, :, bus] = np.maximum(
                level * np.hypot(max(knee, _LEAST_KNEE), model / peak), floor[kind, bus]
            )
            used[kind, seen, bus] = ~outliers
    return Noise(std, used)


def autocorrelation(residual: Array, lag: int) -> float:
    """The correlation of residuals that are `lag` frames apart."""
    power = residual @ residual
    return float(residual[lag:] @ residual[:-lag] / power) if power else 0.0


def holds_signal(values: Array, floor: Array) -> Mask:
    """(2, buses): the channels that vary more regularly than white noise does."""
    found = np.zeros(floor.shape, bool)
    for channel in np.ndindex(floor.shape):
        trace = _trace(values, channel)
        trace = trace[~_spikes(trace)]
        if len(trace) > 3 and (spread := np.std(trace)) > floor[channel]:
            # In a swing of four frames, neighbours are unrelated, but the next but one is opposed.
            memory = max(abs(autocorrelation(trace - trace.mean(), lag)) for lag in (1, 2))
            found[channel] = memory * np.sqrt(len(trace)) > 4 or spread > 3 * white_level(trace)
    return found


def variance_inflation(values: Array, fitted: Array, noise: Noise) -> float:
    """How many residuals count as one, in the channel where they are most correlated."""
    worst = 1.0
    for kind, bus in np.ndindex(2, values.shape[2]):
        channel = kind, noise.used[kind, :, bus], bus
        scaled = (values[channel] - fitted[channel]) / noise.std[channel]
        if (neighbours := autocorrelation(scaled, 1)) * np.sqrt(len(scaled)) > 4:
            run = min((1 + neighbours) / (1 - neighbours), len(scaled))
            worst = max(worst, run * float(np.mean(scaled**2)))
    return worst


def _trace(values: Array, channel: tuple[int, ...]) -> Array:
    trace = values[channel[0], :, channel[1]]
    return np.asarray(trace[~np.isnan(trace)])


def _spikes(trace: Array) -> Mask:
    """Samples much further from their neighbours than those are from each other."""
    if len(trace) < 8:
        return np.zeros(len(trace), bool)
    steps = np.abs(np.diff(trace, append=trace[-2]))
    usual = median_filter(steps, 15, mode="mirror")
    # A fast decay is steepest at an end, where it must not pass for a spike.
    usual[:3] = np.maximum(usual[:3], np.sort(steps[:4])[1] * 2)
    apart = np.abs(trace - median_filter(trace, 7, mode="mirror"))
    return np.asarray((apart > 5 * usual) & (usual > 0))


def _likeliest(residual: Array, size: Array, floor: Array | float) -> tuple[float, float, Mask]:
    """The knee, the level and the outliers. A long run of large residuals is not an outlier."""
    shapes = np.hypot(_KNEES[:, None], size)
    scaled = residual / shapes
    around = median_filter(residual, 11, mode="mirror")
    lone = np.minimum(np.abs(residual - around), np.abs(residual))
    telling = shapes >= min(_LEAST_KNEE, np.abs(size).max())  # not a tail that has died away
    level = (
        np.array(
            [
                [np.quantile(np.abs(row[rows]), _QUANTILE)]
                for row, rows in zip(scaled, telling, strict=True)
            ]
        )
        / _GAUSSIAN_QUANTILE
    )
    for _ in range(3):
        kept = lone <= _OUTLIER * np.maximum(level * np.maximum(shapes, _LEAST_KNEE), floor)
        level = np.sqrt(np.mean(scaled**2, axis=1, keepdims=True, where=kept & telling))
    std = np.maximum(level * shapes, floor)
    surprise = np.sum(np.log(std) + np.minimum((residual / std) ** 2, _OUTLIER**2) / 2, axis=1)
    surprise[1:] += _EVIDENCE
    best = int(surprise.argmin())
    return float(_KNEES[best]), float(level[best, 0]), ~kept[best]
