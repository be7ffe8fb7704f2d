"""From the user's records to labelled, split runs and the channels that describe them."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgetwin.classifier_model import (
    HELD_OUT,
    TRAINING,
    Classes,
    Columns,
    Description,
    Run,
    Sensing,
)
from edgetwin.diagnose.channels import (
    calibrated,
    is_log,
    plain_channel,
    table_channels,
    waveform_channels,
)
from edgetwin.diagnose.features import SAMPLES_PER_CYCLE
from edgetwin.diagnose.labels import find_classes
from edgetwin.diagnose.phases import NOMINAL_FREQUENCIES, fundamental, nearest
from edgetwin.diagnose.runs import Source, rate_of, read_labelled, renamed_for, runs_of, samples_of
from edgetwin.diagnose.splits import FOLDS, fingerprint, split
from edgetwin.diagnose.trust import doubts
from edgetwin.errors import InputError
from edgetwin.progress import log
from edgetwin.recording import Recording

MAX_FREQUENCIES = 4


@dataclass(frozen=True)
class Choices:
    """How to turn records into a dataset."""

    also: tuple[str, ...] = ()  # columns to read as they are, whatever they look like
    ignore: tuple[str, ...] = ()
    table: bool = False  # judge each row alone, by its columns as they are
    rate: float | None = None  # Hz, of the device; by default the records' own
    normal: str | None = None
    multi_label: bool | None = None
    fold: int = FOLDS  # which fifth is held out, from 1
    seed: int = 0


@dataclass(frozen=True)
class Dataset:
    """Everything that any model family needs."""

    columns: Columns
    sensing: Sensing
    classes: Classes
    runs: tuple[Run, ...]
    doubts: tuple[str, ...]  # why a score on it may not be trusted

    def digest(self) -> str:
        """A hash of the samples, their labels and their split."""
        digest = hashlib.sha256((self.sensing.model_dump_json() + repr(self.classes)).encode())
        for run in self.runs:
            digest.update(fingerprint(run) + np.array([run.truth, run.parts], np.int16).tobytes())
        return digest.hexdigest()


def load_dataset(source: Source, choices: Choices) -> Dataset:
    """Read, label and split the records of `source`."""
    recordings, label = _labelled(source, Columns(), choices.normal or "normal")
    classes = find_classes(recordings, label, choices.normal, choices.multi_label)
    if label in map(recordings[0].name, (*choices.also, *source.voltage, *source.current)):
        raise InputError(f"column {label!r} is the label, so the model may not read it.")
    sensing = _waveform_sensing(recordings, source, choices)
    sensing = sensing or _table_sensing(recordings, source, choices, label)
    runs = [run for r in recordings for run in runs_of(r, sensing, label, classes)]
    columns = Columns(label=label, run=source.run, time=source.time)
    return _prepared(columns, sensing, classes, runs, choices)


def extend_dataset(
    earlier: Description, kept: Sequence[Run], source: Source, choices: Choices
) -> Dataset:
    """An earlier model's runs, split as they were, and the new runs of `source`."""
    if choices.also or choices.ignore or choices.table or choices.rate or choices.normal:
        raise InputError(
            "--from keeps the model's channels, rate and normal class, so it does not go with "
            "--also, --ignore, --table, --rate or --normal."
        )
    old = earlier.classes
    recordings, label = _labelled(source, earlier.columns, old.names[0])
    classes = find_classes(recordings, label, None, old.multi_label or choices.multi_label, old)
    runs = [replace(run, truth=classes.translated(np.asarray(run.truth), old)) for run in kept]
    for recording in recordings:
        renamed = renamed_for(recording, earlier.sensing, source, say=len(runs) == len(kept))
        runs += runs_of(recording, renamed, label, classes)
    columns = earlier.columns.model_copy(update={"run": earlier.columns.run or source.run})
    return _prepared(columns, earlier.sensing, classes, runs, choices)


def _labelled(source: Source, usual: Columns, normal: str) -> tuple[list[Recording], str]:
    recordings, label = read_labelled(source, usual, normal)
    if label is None:
        raise InputError(
            "Training needs labels. Name their column with --label, or give --label-by-folder "
            "or --intervals."
        )
    return recordings, label


def _waveform_sensing(
    recordings: Sequence[Recording], source: Source, choices: Choices
) -> Sensing | None:
    """None for a table: no phases are named, and none are found that hold waveforms."""
    if choices.table:
        return None
    first = max(recordings, key=len)
    ignored = [first.name(column) for column in choices.ignore]
    visible = replace(first, table=first.table.drop(columns=ignored))
    if not (channels := waveform_channels(visible, source.voltage, source.current)):
        return None
    own = rate_of(first) or choices.rate
    found = fundamental(samples_of(first, channels[:3]), own) if own else None
    names = ", ".join(channel.column for channel in channels)
    if not own or not found or own / abs(found) < SAMPLES_PER_CYCLE[0] * 0.95:
        reason = (
            f"are no three-phase wave of {SAMPLES_PER_CYCLE[0]} or more samples a cycle"
            if own
            else "have no time column (name it with --time, or give --rate)"
        )
        if source.voltage or source.current:
            raise InputError(f"{first.source}: {names} {reason}. --table reads them as they are.")
        log.info("%s %s, so they are read as plain columns.", names, reason)
        return None
    if found < 0:
        log.info("The phases turn in the order A, C, B, so B and C change places.")
        channels = [channels[k + shift] for k in range(0, len(channels), 3) for shift in (0, 2, 1)]
    for k in range(0, len(channels), 3):
        trio = ", ".join(channel.column for channel in channels[k : k + 3])
        log.info("Three-phase %s: %s.", channels[k].role, trio)
    channels += [plain_channel(first, column) for column in choices.also]
    usual = Counter(filter(None, map(rate_of, recordings))).most_common(1)
    return Sensing(channels=tuple(channels), sample_rate=choices.rate or usual[0][0])


def _table_sensing(
    recordings: Sequence[Recording], source: Source, choices: Choices, label: str
) -> Sensing:
    first = recordings[0]
    named = (label, source.run, first.time_column, *choices.ignore, *choices.also)
    skip = {first.name(column) for column in named if column is not None}
    channels = table_channels(recordings, label, skip)
    channels += [plain_channel(first, column) for column in choices.also]
    if not channels:
        raise InputError(f"{first.source} has no column of measurements to learn from.")
    log.info("Columns: %s.", ", ".join(channel.column for channel in channels))
    if history := not choices.table and is_log(recordings, channels, label):
        log.info("The rows follow each other in time, so running means are features too.")
    rate = rate_of(first) or choices.rate
    return Sensing(channels=tuple(channels), sample_rate=rate, history=history)


def _prepared(
    columns: Columns, sensing: Sensing, classes: Classes, runs: list[Run], choices: Choices
) -> Dataset:
    distinct: dict[tuple[bytes, bytes], Run] = {}
    for run in runs:
        distinct.setdefault((fingerprint(run), np.asarray(run.truth).tobytes()), run)
    if copies := len(runs) - len(distinct):
        log.warning("%d run(s) are duplicates of others, and count once.", copies)
    runs = list(distinct.values())
    if sensing.waveforms:
        sensing, runs = _with_frequencies(sensing, runs)
    runs = split(runs, classes, choices.fold - 1, choices.seed)
    parts = np.concatenate([np.asarray(run.parts) for run in runs])
    if not np.bincount(parts, minlength=HELD_OUT + 1)[TRAINING:].all():
        raise InputError(f"{len(parts)} rows are too few to train, tune and score on. Record more.")
    sensing = calibrated(sensing, runs)
    return Dataset(columns, sensing, classes, tuple(runs), tuple(doubts(runs, sensing, classes)))


def _with_frequencies(sensing: Sensing, runs: list[Run]) -> tuple[Sensing, list[Run]]:
    """Give each run its grid's frequency; where a run does not show one, the commonest."""
    rate = sensing.sample_rate or 0.0
    known: tuple[float, ...] = (*sensing.frequencies, *NOMINAL_FREQUENCIES)
    found = []
    for run in runs:
        measured = run.frequency or fundamental(run.samples[:, :3], rate) or 0.0
        if measured < 0:
            raise InputError(f"{run.name}: its phases turn the other way. Swap its B and C.")
        known += () if not measured or nearest(measured, known) else (float(f"{measured:.3g}"),)
        found.append(nearest(measured, known))
    frequencies = tuple(f for f, _ in Counter(filter(None, found)).most_common())
    listed = ", ".join(f"{f:g}" for f in frequencies[: MAX_FREQUENCIES + 1])
    least, most = SAMPLES_PER_CYCLE
    if not frequencies or not all(least <= rate / f <= most for f in frequencies):
        raise InputError(
            f"The features need {least} to {most} samples a cycle, and {rate:g} samples/s does "
            "not give that. Choose the device's sample rate with --rate."
        )
    if len(frequencies) > MAX_FREQUENCIES:
        raise InputError(
            f"The runs' frequencies vary ({listed}, ... Hz), and a model takes at most "
            f"{MAX_FREQUENCIES}. Train on fewer, or read the columns as they are with --table."
        )
    log.info("%g samples/s on a grid of %s Hz.", rate, listed)
    runs = [replace(run, frequency=f or frequencies[0]) for run, f in zip(runs, found, strict=True)]
    return sensing.model_copy(update={"frequencies": frequencies}), runs
