"""The device filter against the float64 filter, frame by frame.

A filter that starts at the answer hardly moves, and proves little. So the record is replayed
three times: from the commissioned parameters, and from a factor of two off on either side.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from edgetwin.arrays import Array, IntArray, Mask
from edgetwin.export.ukf_formats import (
    decode_forecast,
    decode_track,
    encode_frames,
)
from edgetwin.filter_setup import ALARMS, Channel, FilterSetup, Status, Track, read_filter_setup
from edgetwin.identified_model import read_identified
from edgetwin.identify.predictor import Predictor, read_predictor
from edgetwin.identify.ukf_tracker import track
from edgetwin.measurements import Measurements, measure
from edgetwin.records.reading import read_recording
from edgetwin.verify.comparison import Comparison, ForeignData, Replay, Verdict
from edgetwin.verify.ukf_forecast import derived_verdicts

REFERENCE = "float64 UKF"
STARTS = (None, 2.0, 0.5)  # see `relearn` in the filter's header
STATUS_TOLERANCE = 0.02  # share of the frames: a threshold may be crossed one frame apart
# By process model: for the last frame's parameters, as a share of each; then for each of `_errors`.
# The predictor's 16 bits set its looser ones.
TOLERANCES = {"rk4": (1e-3, 0.1, 0.1, 0.2, 0.2), "predictor": (1e-2, 0.5, 0.5, 0.5, 0.5)}
VAGUE = 20  # a parameter counts as no smaller than this many of its standard deviations
WIDEST_STD = 4  # times a parameter's scale; the device's format ends not far above


@dataclass(frozen=True)
class _Run:
    """One replay, on both sides."""

    device: Track
    reference: Track
    forecast: Array  # the device's
    forecast_status: IntArray
    false_start: bool

    @property
    def comparable(self) -> Mask:
        """The frames before the two, both in misfit, first restart on different frames.

        A false start also ends where it has lost the grid, for rounding then grows without bound.
        """
        ours, theirs = self.device.status, self.reference.status
        parted = (ours ^ theirs) & Status.RESTARTED > 0
        parted &= ours & theirs & Status.MISFIT_ALARM > 0
        if self.false_start:
            parted |= (theirs & Status.MISFIT_ALARM | ours & Status.SATURATED) > 0
        return ~np.logical_or.accumulate(parted)


def check(replay: Replay) -> Comparison:
    """Replay the user's record, or the one that the model was identified from."""
    setup = read_filter_setup(replay.model)
    predictor = read_predictor(replay.model, setup)
    record = _record(replay.model, replay.data, setup)
    runs = [_run(replay, setup, predictor, record, start) for start in STARTS]
    device, reference = _joined([r.device for r in runs]), _joined([r.reference for r in runs])
    judged = np.concatenate([run.comparable for run in runs])
    errors = {name: error[judged] for name, error in _errors(setup, device, reference).items()}
    differing = (device.status ^ reference.status)[judged] & ~Status.SATURATED.value
    at_end, *in_frame = TOLERANCES[setup.process_model]
    kinds = list(zip(errors.items(), in_frame, strict=True))
    ended = [run for run in runs if run.comparable[-1] or not run.false_start]
    end_error, first = max(_error_at_end(setup, run) for run in ended), runs[0]
    sound = (first.device.status | first.forecast_status) & (Status.SATURATED | Status.WAITING) == 0
    verdicts = (
        Verdict(REFERENCE, "final parameters, share", end_error, at_end),
        *(Verdict(REFERENCE, name, float(e.max()), most) for (name, e), most in kinds),
        Verdict(REFERENCE, "status words, share", float(np.mean(differing > 0)), STATUS_TOLERANCE),
        *derived_verdicts(setup, predictor, first.device, first.forecast, record.power, sound),
    )
    counts = {
        "frames with an alarm, from the commissioned start": first.device.status & ALARMS,
        "saturated frames": device.status & Status.SATURATED,
        "frames not compared, after a misfit": ~judged,
    }
    return Comparison(
        verdicts,
        int(np.count_nonzero(np.any([error > most for (_, error), most in kinds], axis=0))),
        _columns(setup),
        _table(first.device),
        _table(first.reference),
        {name: int(np.count_nonzero(frames)) for name, frames in counts.items() if frames.any()},
    )


def _record(folder: Path, data: Path | None, setup: FilterSetup) -> Measurements:
    if data is None:
        return read_identified(folder).measurements
    recording = read_recording(data)
    columns = [c for bus in setup.network.moving for c in (bus.angle, bus.speed) if c is not None]
    if not any(map(recording.find, columns)):
        listed = ", ".join(map(repr, columns[:8]))
        raise ForeignData(
            f"{data} has none of the columns that the filter reads, such as {listed}."
        )
    if setup.network.time is not None:
        recording = read_recording(data, setup.network.time)
    return measure(recording, setup.network)


def _run(
    replay: Replay,
    setup: FilterSetup,
    predictor: Predictor | None,
    record: Measurements,
    start: float | None,
) -> _Run:
    answers = replay.run(encode_frames(replay.interface, record, relearn=start))
    return _Run(
        decode_track(replay.interface, answers),
        track(setup, record, start, predictor),
        *decode_forecast(replay.interface, answers),
        false_start=start is not None,
    )


def _joined(tracks: list[Track]) -> Track:
    return Track(*(np.concatenate([getattr(t, f.name) for t in tracks]) for f in fields(Track)))


def _error_at_end(setup: FilterSetup, run: _Run) -> float:
    """A damping that may be zero is judged by its scale, and a vague parameter by its doubt."""
    last = np.flatnonzero(run.comparable)[-1]
    device, reference = run.device.parameters[last], run.reference.parameters[last]
    least = [0 if parameter.inverse else parameter.scale for parameter in setup.parameters]
    size = np.max([np.abs(reference), least, VAGUE * run.reference.std[last]], axis=0)
    return float(np.max(np.abs(device - reference) / size))


def _errors(setup: FilterSetup, device: Track, reference: Track) -> dict[str, Array]:
    """Each frame's worst error of each kind."""
    widest = [WIDEST_STD * parameter.scale for parameter in setup.parameters]
    turned = np.remainder(device.angle - reference.angle + np.pi, 2 * np.pi) - np.pi
    angles, speeds = zip(*((bus.angle, bus.speed) for bus in setup.buses), strict=True)
    errors = {
        "parameters, in their standard deviations": (
            (device.parameters - reference.parameters) / reference.std
        ),
        "standard deviations, relative": (
            np.minimum(device.std, widest) / np.minimum(reference.std, widest) - 1
        ),
        "angles, in their noise": turned / _noise(angles, reference.angle),
        "speeds, in their noise": (device.speed - reference.speed)
        / _noise(speeds, reference.speed),
    }
    return {name: np.abs(error).max(axis=1) for name, error in errors.items()}


def _noise(channels: Sequence[Channel], values: Array) -> Array:
    """For what is not measured, a tenth of its swing stands in."""
    floors = [c.noise if c.measured else max(c.noise, c.spread / 10) for c in channels]
    return np.asarray(np.hypot(floors, values * [channel.noise_share for channel in channels]))


def _columns(setup: FilterSetup) -> tuple[str, ...]:
    buses = setup.network.moving
    return (
        *(parameter.name for parameter in setup.parameters),
        *(f"std_{parameter.name}" for parameter in setup.parameters),
        *(f"{quantity}_{bus.name}" for quantity in ("angle", "speed") for bus in buses),
        *(f"rocof_{bus.name}" for bus in buses if bus.kind == "machine"),
        "status",
    )


def _table(run: Track) -> Array:
    angle = np.remainder(run.angle + np.pi, 2 * np.pi) - np.pi
    return np.column_stack([run.parameters, run.std, angle, run.speed, run.rocof, run.status])
