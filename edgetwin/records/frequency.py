"""The grid frequency that a recording's waveforms show."""

from dataclasses import replace

import numpy as np

from edgetwin.progress import log
from edgetwin.recording import Recording
from edgetwin.units import parse_unit

NOMINAL = np.array([16.7, 25.0, 50.0, 60.0, 400.0])  # Hz
SAMPLES = 50_000  # looked at, from the start


def with_true_frequency(recording: Recording) -> Recording:
    """Keep the stated nominal frequency, unless the waveforms clearly have another."""
    if recording.frequency is None or (found := waveform_frequency(recording)) is None:
        return recording
    if abs(found / recording.frequency - 1) < 0.08:
        return recording
    log.warning(
        "%s states %g Hz, and its waveforms have %g Hz; %g Hz is used.",
        recording.source, recording.frequency, found, found,
    )  # fmt: skip
    return replace(recording, frequency=found)


def waveform_frequency(recording: Recording) -> float | None:
    """The nominal frequency nearest the peak of most voltages and currents, if one is near."""
    start = recording.rows(slice(SAMPLES))
    time = start.numbers(str(start.time_column))
    if len(time) < 16 or not time[-1] > time[0]:
        return None
    grid, step = np.linspace(time[0], time[-1], len(time), retstep=True)
    padded = 1 << (8 * len(time)).bit_length()
    peaks = []
    names = [n for n, unit in start.units.items() if (parse_unit(unit) or [""])[0] in {"V", "A"}]
    for name in names[:12]:
        samples = start.table[name].to_numpy(np.float64)
        wave = np.interp(grid, time, np.where(np.isfinite(samples), samples, 0))
        spectrum = np.abs(np.fft.rfft((wave - wave.mean()) * np.hanning(len(wave)), padded))
        peak = spectrum.argmax() / (padded * step)
        if peak * (time[-1] - time[0]) >= 3:  # cycles; fewer cannot tell 50 Hz from 60 Hz
            peaks.append(peak)
    near = np.abs(np.array(peaks)[:, None] / NOMINAL - 1) < 0.05
    votes = near.sum(axis=0)
    return float(NOMINAL[votes.argmax()]) if 2 * votes.max() > len(peaks) else None
