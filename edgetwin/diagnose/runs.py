"""Recordings as runs of a classifier's channels, at its sample rate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from edgetwin.classifier_model import Channel, Classes, Columns, Description, Run, Samples, Sensing
from edgetwin.diagnose.labels import truth_of
from edgetwin.diagnose.phases import find_phases, fundamental, nearest
from edgetwin.errors import InputError
from edgetwin.progress import log
from edgetwin.recording import Recording
from edgetwin.records.labelling import LABEL, label_by_folder, label_by_intervals
from edgetwin.records.reading import read_runs, split_runs
from edgetwin.records.sampling import RATE_TOLERANCE, evenly_sampled, sample_rate

Records: TypeAlias = str | Path | Sequence[str | Path]


class ForeignRecord(InputError):
    """A record with none of the columns that a classifier reads."""


@dataclass(frozen=True)
class Source:
    """Records, and what the user said of their columns."""

    paths: tuple[Path, ...]
    label: str | None = None
    run: str | None = None
    time: str | None = None
    voltage: tuple[str, ...] = ()
    current: tuple[str, ...] = ()
    folder_labels: bool = False
    intervals: Path | None = None


def record_paths(records: Records) -> tuple[Path, ...]:
    """One path or several."""
    if not records:
        raise InputError("Give at least one record.")
    return (Path(records),) if isinstance(records, str | Path) else tuple(map(Path, records))


def read_labelled(
    source: Source, usual: Columns, normal: str
) -> tuple[list[Recording], str | None]:
    """One recording per run, and their label column. The `usual` columns may be absent."""
    if sum(map(bool, (source.label, source.folder_labels, source.intervals))) > 1:
        raise InputError("Give only one of --label, --label-by-folder and --intervals.")
    recordings = read_runs(source.paths, time=source.time or usual.time, run=source.run)
    if source.run is None and usual.run is not None:
        recordings = [run for recording in recordings for run in _by_run(recording, usual.run)]
    if source.folder_labels:
        return label_by_folder(recordings), LABEL
    if source.intervals:
        return label_by_intervals(recordings, source.intervals, normal), LABEL
    if source.label:
        return recordings, recordings[0].name(source.label)
    labelled = usual.label and any(recording.find(usual.label) for recording in recordings)
    return recordings, usual.label if labelled else None


def samples_of(recording: Recording, channels: Sequence[Channel]) -> Samples:
    """Physical samples, (rows, channels), each in its channel's unit."""
    samples = np.empty((len(recording), len(channels)), np.float32)
    limit = np.finfo(np.float32).max
    for k, channel in enumerate(channels):
        samples[:, k] = recording.numbers(channel.column, channel.unit).clip(-limit, limit)
    return samples


def rate_of(recording: Recording) -> float | None:
    """Samples per second, where the recording has a time."""
    rate = sample_rate(recording.time) if recording.time_column else np.nan
    return float(f"{rate:.6g}") if np.isfinite(rate) else None


def runs_of(
    recording: Recording, sensing: Sensing, label: str | None, classes: Classes
) -> list[Run]:
    """A run for each stretch between gaps. Waveforms are resampled; a table's rows stand alone."""
    stretches = [recording]
    if sensing.waveforms and recording.time_column:
        # Only what is read is resampled, and a bad cell is named before it is smeared.
        columns = {recording.time_column: recording.time}
        for channel in sensing.channels:
            columns[recording.name(channel.column)] = recording.numbers(channel.column)
        table = pd.DataFrame(columns, index=recording.table.index)
        if label:
            table[recording.name(label)] = pd.Categorical.from_codes(*recording.labels(label))
        stretches = evenly_sampled(replace(recording, table=table), sensing.sample_rate)
    name = (
        recording.source if recording.run is None else f"run {recording.run} of {recording.source}"
    )
    return [
        Run(
            name,
            samples_of(stretch, sensing.channels),
            truth_of(stretch, label, classes) if label else None,
            time=stretch.time if stretch.time_column else None,
        )
        for stretch in stretches
    ]


def read_for(description: Description, source: Source) -> tuple[list[Run], list[str]]:
    """The runs of `source` as a trained classifier takes them, and what is doubtful about them."""
    classes, sensing = description.classes, description.sensing
    recordings, label = read_labelled(source, description.columns, classes.names[0])
    runs: list[Run] = []
    for recording in recordings:
        renamed = renamed_for(recording, sensing, source, say=not runs)
        runs += runs_of(recording, renamed, label, classes)
    doubts = dict.fromkeys(_rate_doubt(recording, sensing) for recording in recordings)
    return [on_known_grid(run, sensing) for run in runs], [doubt for doubt in doubts if doubt]


def renamed_for(recording: Recording, sensing: Sensing, source: Source, say: bool) -> Sensing:
    """`sensing` with the names that `recording` has for the phases."""
    channels = list(sensing.channels)
    for first in range(0, sensing.waveforms, 3):
        phases = channels[first : first + 3]
        role = phases[0].role
        names = source.voltage if role == "voltage" else source.current
        if not names and not any(recording.find(channel.column) for channel in phases):
            names = next(iter(find_phases(recording, role)), ())
            if names and say:
                log.info("Taking %s of %s as the %s.", ", ".join(names), recording.source, role)
        if len(names) not in {0, 3}:
            raise InputError(f"--{role} takes three columns, as A,B,C; not {names}.")
        for k, name in enumerate(names):
            channels[first + k] = phases[k].model_copy(update={"column": name})
    if not any(recording.find(channel.column) for channel in channels):
        wanted = ", ".join(channel.column for channel in channels[:12])
        raise ForeignRecord(f"{recording.source} has none of the classifier's columns: {wanted}.")
    return sensing.model_copy(update={"channels": tuple(channels)})


def on_known_grid(run: Run, sensing: Sensing) -> Run:
    """`run` with its frequency, which must be one that the classifier was trained on."""
    if not sensing.waveforms or sensing.sample_rate is None:
        return run
    found = fundamental(run.samples[:, :3], sensing.sample_rate) or sensing.frequencies[0]
    if found < 0:
        raise InputError(
            f"{run.name}: the phases turn the other way than in training. "
            "Swap B and C with --voltage A,C,B and --current A,C,B."
        )
    if (frequency := nearest(found, sensing.frequencies)) is None:
        known = " and ".join(f"{f:g}" for f in sensing.frequencies)
        raise InputError(
            f"{run.name}: at {sensing.sample_rate:g} samples/s its waves have {found:.3g} Hz, and "
            f"the model knows {known} Hz. Check the time column, or add such records with "
            "`train --from`."
        )
    return replace(run, frequency=frequency)


def _by_run(recording: Recording, column: str) -> list[Recording]:
    return split_runs(recording, column) if recording.find(column) else [recording]


def _rate_doubt(recording: Recording, sensing: Sensing) -> str:
    rate, trained = rate_of(recording), sensing.sample_rate
    if trained is None or (rate is None and not sensing.waveforms):
        return ""
    if rate is None:
        return f"{recording.source} has no time column, and is taken to have {trained:g} samples/s."
    if abs(rate / trained - 1) < (RATE_TOLERANCE if sensing.waveforms else 0.1):
        return ""
    effect = (
        "It was resampled, which blurs the onset of a fault."
        if sensing.waveforms
        else "The alarm counts rows, so its delay differs."
    )
    return f"{recording.source} has {rate:g} samples/s, and the model {trained:g}. {effect}"
