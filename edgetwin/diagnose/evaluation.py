"""`evaluate`: a trained classifier on other records, labelled or not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgetwin.classifier_model import Description, Run, read_classifier
from edgetwin.diagnose.features import OUT_OF_RANGE, WARMING
from edgetwin.diagnose.inference import CERTAIN, Diagnosis, diagnose_runs
from edgetwin.diagnose.metrics import Scores, constant_stretches, score
from edgetwin.diagnose.runs import Records, Source, read_for, record_paths
from edgetwin.diagnose.splits import stretches
from edgetwin.errors import InputError
from edgetwin.progress import log, progress

UNKNOWN = "(out of range)"  # the label of an event that the model cannot judge


@dataclass(frozen=True)
class Event:
    """A stretch with the alarm raised, or with input far from the training data."""

    run: str
    label: str
    row: int  # of the run, from 0
    rows: int
    start: float | None  # s
    end: float | None
    confidence: float  # the mean over the event, 0 to 1


@dataclass(frozen=True)
class Evaluation:
    """What a classifier made of some records."""

    rows: int
    out_of_range_rows: int
    events: tuple[Event, ...]
    scores: Scores | None  # None without labels
    warnings: tuple[str, ...]


def evaluate(
    model: str | Path,
    records: Records,
    *,
    label: str | None = None,
    run: str | None = None,
    time: str | None = None,
    voltage: Sequence[str] = (),
    current: Sequence[str] = (),
    label_by_folder: bool = False,
    intervals: str | Path | None = None,
) -> Evaluation:
    """Run the classifier in the folder `model` over `records`, as the device would.

    Columns have the names that they had in training, unless others are given.
    """
    classifier = read_classifier(Path(model))
    description = classifier.description
    source = Source(
        record_paths(records), label, run, time, tuple(voltage), tuple(current), label_by_folder,
        Path(intervals) if intervals else None,
    )  # fmt: skip
    with progress("Classifying"):
        runs, warnings = read_for(description, source)
        diagnoses = diagnose_runs(classifier, runs)
    if all((diagnosis.status & WARMING).all() for diagnosis in diagnoses):
        raise InputError(f"{runs[0].name} is too short to judge: give over half a cycle.")
    rows = sum(map(len, runs))
    outside = [int(np.count_nonzero(d.status & OUT_OF_RANGE)) for d in diagnoses]
    if any(outside):
        message = (
            f"{sum(outside):,} of {rows:,} samples are far outside the training range: "
            f"{_excess(description, runs[int(np.argmax(outside))])}. Check units and sensors, or "
            "add such records with `train --from`."
        )
        if sum(outside) > 0.9 * rows:
            raise InputError(message)
        warnings.append(message)
    for warning in warnings:
        log.warning("%s", warning)
    pairs = zip(runs, diagnoses, strict=True)
    events = tuple(event for pair in pairs for event in _events(description, *pair))
    scores = None if runs[0].truth is None else score(description, runs, diagnoses)
    return Evaluation(rows, sum(outside), events, scores, tuple(warnings))


def _events(description: Description, run: Run, diagnosis: Diagnosis) -> Iterator[Event]:
    alarm = diagnosis.alarm
    found = [(rows, UNKNOWN) for rows in stretches(diagnosis.status & OUT_OF_RANGE != 0)]
    for rows in constant_stretches(alarm):
        if alarm[rows.start]:
            found.append((rows, description.classes.label(alarm[rows.start])))
    for rows, label in sorted(found, key=lambda each: each[0].start):
        agreeing = diagnosis.confidence[rows] * (diagnosis.verdict[rows] == alarm[rows])
        ends = [None] * 2 if run.time is None else run.time[[rows.start, rows.stop - 1]].tolist()
        confidence = float(agreeing.mean() / CERTAIN)
        yield Event(
            run.name, label, rows.start, rows.stop - rows.start, ends[0], ends[1], confidence
        )


def _excess(description: Description, run: Run) -> str:
    """What is out of range in `run`."""
    for channel, values in zip(description.sensing.channels, run.samples.T, strict=True):
        low, high = channel.low * channel.step, channel.high * channel.step
        if values.min() < low or values.max() > high:
            return (
                f"in {run.name}, {channel.column!r} spans {values.min():.4g} to "
                f"{values.max():.4g}, and the model takes {low:.4g} to {high:.4g}"
            )
    return f"in {run.name}, the voltage is under half the lowest that was seen in training"
