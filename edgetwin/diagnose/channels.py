"""Which columns a classifier reads, and in what counts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgetwin.arrays import Array
from edgetwin.classifier_model import HELD_OUT, MAX_COUNTS, UNIT, Channel, Role, Run, Sensing
from edgetwin.diagnose.features import LEVEL, compute_features
from edgetwin.diagnose.phases import find_phases
from edgetwin.errors import InputError
from edgetwin.progress import log
from edgetwin.recording import Recording
from edgetwin.units import parse_unit

MAX_CHANNELS = 512
TYPICAL_REACTANCE = 0.15  # of a grid, in nominal voltage over the greatest normal current


def waveform_channels(
    recording: Recording, voltage: Sequence[str], current: Sequence[str]
) -> list[Channel]:
    """The named phases; or with none named, those that the columns' names suggest."""
    channels = []
    wanted: tuple[tuple[Role, Sequence[str], str], ...] = (
        ("voltage", voltage, "V"),
        ("current", current, "A"),
    )
    for role, named, usual_unit in wanted:
        if not voltage and not current:
            named = next(iter(find_phases(recording, role)), ())
        columns = [recording.name(column) for column in named]
        if columns and (len(columns) != 3 or len(set(columns)) != 3):
            raise InputError(f"--{role} takes three different columns, as A,B,C; not {named}.")
        for column in columns:
            stated = parse_unit(recording.units.get(column) or usual_unit)
            channels.append(Channel(column=column, role=role, unit=stated[0] if stated else None))
    return channels


def plain_channel(recording: Recording, column: str) -> Channel:
    """A column that the trees read as it is."""
    name = recording.name(column)
    return Channel(column=name, role="plain", unit=recording.units.get(name) or None)


def table_channels(recordings: Sequence[Recording], label: str, skip: set[str]) -> list[Channel]:
    """Every numeric column but those in `skip`, clocks, and names of runs or classes."""
    first = recordings[0]
    channels = []
    for name in first.names:
        if name in skip:
            continue
        if reason := _unfit(recordings, name, label):
            log.info("Leaving out column %r: %s. (--also keeps a column.)", name, reason)
        else:
            channels.append(plain_channel(first, name))
        if len(channels) > MAX_CHANNELS:
            raise InputError(
                f"{first.source} has over {MAX_CHANNELS} numeric columns, the most that a "
                "classifier reads. Leave some out with --ignore."
            )
    return channels


def is_log(recordings: Sequence[Recording], channels: Sequence[Channel], label: str) -> bool:
    """Whether rows follow each other in time: labels last, and within one a column has inertia."""
    recording = max(recordings, key=len).rows(slice(200_000))
    codes = recording.labels(label)[0]
    if len(codes) < 50 or np.mean(np.diff(codes) != 0) > 0.05:
        return False
    for channel in channels:
        values = recording.numbers(channel.column)
        values = values - (np.bincount(codes, values) / np.bincount(codes))[codes]
        if values[1:] @ values[:-1] > 0.5 * (values @ values):
            return True
    return False


def _unfit(recordings: Sequence[Recording], name: str, label: str) -> str | None:
    if not all(recording.find(name) for recording in recordings):
        return "not every record has it"
    if recordings[0].table[name].isna().all() or not recordings[0].is_numeric(name):
        return "it holds no numbers"
    columns = [recording.numbers(name) for recording in recordings]
    steps = np.concatenate([np.diff(column) for column in columns])
    moves, one_way = np.count_nonzero(steps), max(np.sum(steps > 0), np.sum(steps < 0))
    if not moves and len(steps):
        return "it never changes within a run"
    if one_way == moves >= 2 or (moves >= 50 and one_way >= 0.98 * moves):
        return "it only counts up or down, like a clock"
    labels = [recording.labels(label)[0] for recording in recordings]
    if not steps[np.concatenate([np.diff(codes) == 0 for codes in labels])].any() and moves:
        return "it changes only when the label does, so it gives the label away"
    return None


@dataclass(frozen=True)
class _Extent:
    """Of the rows that training may see."""

    low: Array
    high: Array
    whole: np.ndarray  # per channel: it holds only whole numbers
    normal: np.ndarray  # some of the rows labelled normal


def calibrated(sensing: Sensing, runs: Sequence[Run]) -> Sensing:
    """`sensing` with steps and ranges that suit the rows of `runs` that are not held out."""
    extent = _extent(runs)
    channels = list(sensing.channels)
    usual = {}
    for first in range(0, sensing.waveforms, 3):
        phases, role = slice(first, first + 3), channels[first].role
        peak = max(-extent.low[phases].min(), extent.high[phases].max(), 1e-30)
        sizes = np.sqrt(2 * extent.normal[:, phases].var(axis=1))
        size = float(np.quantile(sizes, 0.5 if role == "voltage" else 0.99))
        base = max(size, peak / 3.5)  # leaves room for twice the greatest value
        usual[role] = max(size / base, 0.1)
        reach = min(round(2 * peak / base * UNIT), MAX_COUNTS["waveform"] - 1)
        for k in range(first, first + 3):
            scale = {"step": float(f"{base / UNIT:.4g}"), "low": -reach, "high": reach}
            channels[k] = channels[k].model_copy(update=scale)
    for k in range(sensing.waveforms, len(channels)):
        channels[k] = _scaled(channels[k], extent.low[k], extent.high[k], extent.whole[k])
    reactance = round(TYPICAL_REACTANCE / usual.get("current", 1), 4)
    update = {"channels": tuple(channels), "reactance": reactance, "least_level": 0}
    sensing = sensing.model_copy(update=update)
    if "voltage" in usual:
        sensing = sensing.model_copy(update={"least_level": _least_level(sensing, runs)})
    return sensing


def _extent(runs: Sequence[Run]) -> _Extent:
    seen = np.concatenate([run.samples[run.parts != HELD_OUT] for run in runs])
    truth = np.concatenate([np.asarray(run.truth)[run.parts != HELD_OUT] for run in runs])
    normal = seen[truth == truth.min()]
    return _Extent(
        seen.min(axis=0).astype(float),
        seen.max(axis=0).astype(float),
        (seen == np.rint(seen)).all(axis=0),
        normal[:: 1 + len(normal) // 100_000].astype(float),
    )


def _scaled(channel: Channel, low: float, high: float, whole: bool) -> Channel:
    """Steps of a power of two, which lose nothing of a float32; of 1 for an ADC's counts."""
    step = 2.0 ** np.ceil(np.log2(4 * max(-low, high, 1e-30) / channel.max_count))
    step = max(step, 1.0) if whole else step
    margin = max(high - low, 0.05 * max(-low, high), step)
    reach = [round(end / step) for end in (low - margin, high + margin)]
    return channel.model_copy(update={"step": float(step), "low": reach[0], "high": reach[1]})


def _least_level(sensing: Sensing, runs: Sequence[Run]) -> int:
    """The square of half the lowest voltage seen."""
    levels = [UNIT]
    for run in runs:
        features = compute_features(sensing, run, [LEVEL])
        seen = (features.status == 0) & (run.parts != HELD_OUT)
        levels.append(int(features.values[seen].min(initial=UNIT)))
    return min(levels) // 4
