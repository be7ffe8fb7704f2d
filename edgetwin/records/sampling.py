"""A recording's sample rate, its gaps, and resampling to another rate or instant."""

from dataclasses import replace

import numpy as np
import pandas as pd

from edgetwin.arrays import Array, IntArray
from edgetwin.errors import InputError
from edgetwin.progress import log
from edgetwin.recording import Recording

RATE_TOLERANCE = 1e-3  # rates that differ by less count as the same
MAX_RATE_RATIO = 1000
MAX_SAMPLES = 50_000_000  # of one resampled stretch
CODE_VALUES = 32  # a column of at most so many whole numbers is a code, not a waveform


def sample_rate(time: Array) -> float:
    """Samples per second, with gaps and repeated stamps left out; NaN for a single instant."""
    steps = np.diff(time)
    steps = steps[steps > 0]
    if not steps.size:
        return np.nan
    # The mean, since printed stamps are rounded: 30 frames/s steps by 0.033 s and 0.034 s.
    usual = steps[~_is_gap(steps)]
    ratio = usual / np.quantile(usual, 0.5, method="lower")
    return float(f"{1 / usual[(ratio > 0.45) & (ratio < 2.1)].mean():.9g}")


def gaps(time: Array) -> IntArray:
    """The rows that follow missing samples."""
    steps = np.diff(time)
    moving = np.flatnonzero(steps > 0)
    return moving[_is_gap(steps[moving])] + 1 if moving.size else moving


def is_even(time: Array) -> bool:
    """Whether each stamp lies within a third of a step of an even grid."""
    grid, step = np.linspace(time[0], time[-1], len(time), retstep=True)
    return len(time) < 3 or bool(np.abs(time - grid).max() <= step / 3)


def evenly_sampled(recording: Recording, rate: float | None = None) -> list[Recording]:
    """The stretches between gaps, each evenly sampled at `rate` (default: its own).

    Numbers are filtered and resampled where that is needed, and a note says so. Text columns,
    and numeric ones that hold only a few whole numbers, take the nearest earlier sample.
    """
    time = recording.time
    if not (last := np.append(np.diff(time) > 0, True)).all():
        recording, time = _without_repeats(recording, last), time[last]
    own = sample_rate(time)
    breaks = gaps(time)
    if breaks.size:
        log.warning(
            "%s: samples are missing in %d place(s), first before %s. Each stretch is taken alone.",
            recording.source, breaks.size, recording.locate(int(recording.table.index[breaks[0]])),
        )  # fmt: skip
    edges = [0, *breaks, len(time)]
    stretches = [recording.rows(slice(*edges[k : k + 2])) for k in range(len(edges) - 1)]
    rate = rate or own
    even = [_at_rate(stretch, rate) for stretch in stretches]
    if any(new is not old for new, old in zip(even, stretches, strict=True)):
        before = "uneven sampling" if abs(own / rate - 1) < RATE_TOLERANCE else f"{own:.6g} Hz"
        log.info("%s: filtered and resampled from %s to %.6g Hz.", recording.source, before, rate)
    return even


def without_skew(time: Array, values: Array, skew: float) -> Array:
    """A channel that was sampled `skew` seconds after each of `time`, as it was at `time`."""
    from scipy.interpolate import make_interp_spline

    known = np.isfinite(values)
    instants, first = np.unique(time[known], return_index=True)
    if len(instants) < 2:
        return values
    spline = make_interp_spline(instants, values[known][first], k=min(3, len(instants) - 1))
    earliest = 2 * instants[0] - instants[1]  # a spline is no guide beyond one step from its data
    return np.where(known, spline(np.maximum(time - skew, earliest)), values)


def _is_gap(steps: Array) -> np.ndarray:
    """Well above the steps on both sides, so that a change of sample rate is no gap."""
    if np.ptp(steps) < 0.5 * steps.min():
        return np.zeros(len(steps), dtype=bool)
    from scipy.ndimage import median_filter

    local = median_filter(steps, size=min(9, len(steps) - 1 | 1), mode="mirror")
    return np.asarray(steps > 1.75 * local)


def _without_repeats(recording: Recording, last: np.ndarray) -> Recording:
    first = int(last.argmin()) + 1
    if last.mean() < 0.9:
        raise InputError(
            f"{recording.place(first)}: this time stamp and {np.sum(~last) - 1:,} others repeat "
            "the one before. Save the time with more digits."
        )
    log.warning(
        "%s: a time stamp repeats (%d in all); the last row of each counts.",
        recording.place(first), np.sum(~last),
    )  # fmt: skip
    return recording.rows(last)


def _at_rate(stretch: Recording, rate: float) -> Recording:
    time = stretch.time
    if len(time) < 2:
        return stretch
    span = time[-1] - time[0]
    if is_even(time) and abs(span * rate - (len(time) - 1)) < max(RATE_TOLERANCE * len(time), 0.5):
        return stretch
    own = (len(time) - 1) / span
    if not 1 / MAX_RATE_RATIO <= rate / own <= MAX_RATE_RATIO or span * rate > MAX_SAMPLES:
        raise InputError(
            f"{stretch.source} is sampled at {own:.6g} Hz for {span:.6g} s, too far from "
            f"{rate:.6g} Hz to resample. Check its time column and that column's unit."
        )
    wanted = time[0] + np.arange(int(span * rate + 1e-6) + 1) / rate
    table = stretch.table.iloc[np.searchsorted(time, wanted + 1e-6 / rate) - 1].copy()
    for name in stretch.names:
        cells = stretch.table[name]
        if name == stretch.time_column:
            table[name] = wanted
        elif pd.api.types.is_numeric_dtype(cells) and not _is_code(cells.to_numpy(np.float64)):
            table[name] = _resampled(time, cells.to_numpy(np.float64), wanted, rate)
    return replace(stretch, table=table)


def _is_code(values: Array) -> bool:
    return bool((values == np.rint(values)).all()) and len(pd.unique(values)) <= CODE_VALUES


def _resampled(time: Array, values: Array, wanted: Array, rate: float) -> Array:
    """A spline through the samples, low-pass filtered without delay where they are faster."""
    from scipy.interpolate import make_interp_spline
    from scipy.signal import resample_poly

    known = np.isfinite(values)
    if known.sum() < 2:
        return np.full(len(wanted), np.nan)
    if is_even(time):
        time = np.linspace(time[0], time[-1], len(time))  # without the stamps' rounding
    spline = make_interp_spline(time[known], values[known], k=min(3, known.sum() - 1))
    factor = int(np.ceil(1 / np.quantile(np.diff(time), 0.1) / rate - RATE_TOLERANCE))
    fine = spline(wanted[0] + np.arange((len(wanted) - 1) * factor + 1) / (rate * factor))
    if factor > 1 and len(wanted) > 1:
        fine = resample_poly(fine, 1, factor, window=("kaiser", 8.0), padtype="antireflect")
    result: Array = fine
    result[np.interp(wanted, time, ~known) > 1e-6] = np.nan  # an empty cell stays empty
    return result
