"""A recording's sample rate, its gaps, and resampling to another rate."""

import numpy as np

from edgetwin.arrays import Array
from edgetwin.recording import Recording


def sample_rate(time: Array) -> float:
    """Samples per second, with gaps and repeated stamps left out; NaN for a single instant."""
    steps = np.diff(time)
    steps = steps[steps > 0]
    return float(1 / np.median(steps)) if steps.size else np.nan


def evenly_sampled(recording: Recording, rate: float | None = None) -> list[Recording]:
    """The stretches between gaps, each evenly sampled at `rate` (default: its own).

    Numbers are filtered and resampled where that is needed, and a note says so. Text columns,
    and numeric ones that hold only a few whole numbers, take the nearest earlier sample.
    """
    raise NotImplementedError
