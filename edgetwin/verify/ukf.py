"""The device filter against the float64 filter, frame by frame.

A filter that starts at the answer hardly moves, and proves little. So the record is replayed
three times: from the commissioned parameters, and from a factor of two off on either side.
"""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from edgetwin.arrays import Array, Mask
from edgetwin.export.ukf_formats import COORDINATE_BITS, decode_track, encode_frames
from edgetwin.filter_setup import FilterSetup, Status, Track, read_filter_setup
from edgetwin.identified_model import read_identified
from edgetwin.identify.ukf_tracker import track
from edgetwin.measurements import Measurements, measure
from edgetwin.records.reading import read_recording
from edgetwin.verify.comparison import Comparison, Replay, Verdict

REFERENCE = "float64 UKF"
STARTS = (None, 2.0, 0.5)  # see `relearn` in the filter's header
END_TOLERANCE = 1e-3  # share of each parameter
FRAME_TOLERANCE = 0.1  # share of the reference's own uncertainty
STATUS_TOLERANCE = 0.02  # share of the frames: a threshold may be crossed one frame apart
WIDEST_STD = 4  # times a parameter's scale; the device's format ends not far above


@dataclass(frozen=True)
class _Run:
    """One replay, on both sides."""

    device: Track
    reference: Track

    @property
    def comparable(self) -> Mask:
        """The frames before the two, both in misfit, first restart on different frames."""
        ours, theirs = self.device.status, self.reference.status
        parted = (ours ^ theirs) & Status.RESTARTED > 0
        parted &= ours & theirs & Status.MISFIT_ALARM > 0
        return np.cumsum(parted) == 0


def check(replay: Replay) -> Comparison:
    """Replay the user's record, or the one that the model was identified from."""
    setup = read_filter_setup(replay.model)
    record = _record(replay.model, replay.data, setup)
    runs = [_run(replay, setup, record, start) for start in STARTS]
    device, reference = (_joined([getattr(run, side.name) for run in runs]) for side in fields(_Run))
    judged = np.concatenate([run.comparable for run in runs])
    errors = {name: error[judged] for name, error in _errors(setup, device, reference).items()}
    differing = (device.status ^ reference.status)[judged] & ~Status.SATURATED.value
    saturated = np.count_nonzero(device.status & Status.SATURATED)
    note = f"the device saturated in {saturated} frames" if saturated else ""
    at_end = max(_error_at_end(setup, run) for run in runs)
    verdicts = (
        Verdict(REFERENCE, "final parameters, relative", at_end, END_TOLERANCE, note),
        *(Verdict(REFERENCE, name, float(e.max()), FRAME_TOLERANCE) for name, e in errors.items()),
        Verdict(REFERENCE, "status words, share", float(np.mean(differing > 0)), STATUS_TOLERANCE),
    )
    counts = {
        "frames with an alarm": np.count_nonzero(device.status >= Status.INERTIA_ALARM),
        "saturated frames": saturated,
        "frames after the filters restarted apart": np.count_nonzero(~judged),
    }
    return Comparison(
        verdicts,
        int(np.count_nonzero(np.max(list(errors.values()), axis=0) > FRAME_TOLERANCE)),
        _columns(setup),
        _table(device),
        _table(reference),
        {name: int(count) for name, count in counts.items() if count},
    )


def _record(folder: Path, data: Path | None, setup: FilterSetup) -> Measurements:
    if data is None:
        return read_identified(folder).measurements
    return measure(read_recording(data, setup.network.time), setup.network)


def _run(replay: Replay, setup: FilterSetup, record: Measurements, start: float | None) -> _Run:
    rows = encode_frames(replay.interface, record)
    rows["relearn"][0] = (start or 0) * 2**COORDINATE_BITS
    return _Run(decode_track(replay.interface, replay.run(rows)), track(setup, record, start))


def _joined(tracks: list[Track]) -> Track:
    return Track(*(np.concatenate([getattr(t, f.name) for t in tracks]) for f in fields(Track)))


def _error_at_end(setup: FilterSetup, run: _Run) -> float:
    """A damping that may be zero is judged by its scale."""
    device, reference = (t.parameters[run.comparable][-1] for t in (run.device, run.reference))
    least = [0 if parameter.inverse else parameter.scale for parameter in setup.parameters]
    return float(np.max(np.abs(device - reference) / np.maximum(np.abs(reference), least)))


def _errors(setup: FilterSetup, device: Track, reference: Track) -> dict[str, Array]:
    """Each frame's worst error of each kind."""
    widest = [WIDEST_STD * parameter.scale for parameter in setup.parameters]
    turned = np.remainder(device.angle - reference.angle + np.pi, 2 * np.pi) - np.pi
    errors = {
        "parameters, in their standard deviations": (
            (device.parameters - reference.parameters) / reference.std
        ),
        "standard deviations, relative": (
            np.minimum(device.std, widest) / np.minimum(reference.std, widest) - 1
        ),
        "angles, in their noise": turned / _noise(setup, "angle"),
        "speeds, in their noise": (device.speed - reference.speed) / _noise(setup, "speed"),
    }
    return {name: np.abs(error).max(axis=1) for name, error in errors.items()}


def _noise(setup, kind):
    return [getattr(bus, kind).noise for bus in setup.buses]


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
