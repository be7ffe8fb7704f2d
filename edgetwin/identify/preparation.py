"""From a user's files to the frames that are fitted."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from edgetwin.errors import InputError
from edgetwin.identify.noise import repeats
from edgetwin.identify.record import Record
from edgetwin.identify.windows import power_steps
from edgetwin.measurements import Measurements, measure
from edgetwin.network import read_network
from edgetwin.progress import log
from edgetwin.records.reading import read_recording

MOST_FRAMES = 200_000
_LEAST_FRAMES = 8
_LEAST_THINNED_RATE = 50  # frames/s; slower ones could alias a swing


def prepare(record: Path, network_file: Path, start: float | None, stop: float | None) -> Record:
    """The window from `start` to `stop` (s), once it is known to be enough and not too much."""
    network = read_network(network_file)
    if all(bus.angle is None and bus.speed is None for bus in network.buses):
        raise InputError(f"{network_file} measures nothing. Give a bus an `angle` or a `speed`.")
    measurements = measure(read_recording(record, network.time), network, start, stop)
    frames = Record(_thinned(_fresh(measurements, record), record))
    seen = ~np.isnan(frames.values)
    # Each state and each parameter costs a value, and the noise is learnt from the rest.
    least = 2 * (len(frames.swing.parameter_names) + len(frames.swing.buses))
    if (filled := seen.any(axis=(0, 2)).sum()) < _LEAST_FRAMES or seen.sum() < least:
        raise InputError(
            f"{record} has {seen.sum()} measured values in {filled} frames of this window, and "
            f"this network needs {least} in {_LEAST_FRAMES}. Check --from, --to and the columns."
        )
    if np.abs(frames.values[seen]).max() > 1e9:
        raise InputError(
            f"{record} holds an angle or a speed beyond 1e9. If that marks a missing value, "
            "leave the cell empty."
        )
    return frames


def _thinned(measurements: Measurements, source: Path) -> Measurements:
    time = measurements.time
    stride = -(-len(time) // MOST_FRAMES)
    if stride == 1:
        return measurements
    if stride * np.median(np.diff(time)) > 1 / _LEAST_THINNED_RATE:
        raise InputError(
            f"{source} has {len(time):,} frames in this window, and one fit takes "
            f"{MOST_FRAMES:,} at this rate. Choose a part of it with --from and --to."
        )
    keep, jumps = np.arange(len(time)) % stride == 0, power_steps(measurements)
    keep[:-1] |= jumps
    keep[1:] |= jumps
    log.info("%s: fitting one frame in %d of its %s.", source, stride, f"{len(time):,}")
    return measurements.rows(keep)


def _fresh(measurements: Measurements, source: Path) -> Measurements:
    """Without the values that a logger held, through a drop-out or between a sensor's updates."""
    angle, speed = measurements.angle.copy(), measurements.speed.copy()
    count = 0
    for trace in (*angle.T, *speed.T):
        held = repeats(trace)
        trace[held], count = np.nan, count + int(held.sum())
    if count:
        log.info("%s: leaving out %s values that only repeat the one before.", source, f"{count:,}")
    return replace(measurements, angle=angle, speed=speed)
