"""The device's classifier against LightGBM or LiteRT on the desktop, and against the labels."""

from dataclasses import astuple, fields, replace
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from edgetwin.arrays import Array
from edgetwin.classifier_model import HELD_OUT, Description, Run, read_classifier, read_kept_runs
from edgetwin.diagnose.features import OUT_OF_RANGE, WARMING
from edgetwin.diagnose.inference import CERTAIN, Diagnosis, diagnose_runs
from edgetwin.diagnose.labels import UnknownLabel
from edgetwin.diagnose.metrics import score
from edgetwin.diagnose.runs import ForeignRecord, Source, read_for
from edgetwin.errors import InputError
from edgetwin.export.classifier import input_rows, output_diagnosis
from edgetwin.progress import log
from edgetwin.verify.comparison import Comparison, ForeignData, Replay, Verdict

KEPT_ROWS = 60_000  # replayed of the held-out runs: about two minutes on a UART

_COLUMNS = tuple(field.name for field in fields(Diagnosis))


def check(replay: Replay) -> Comparison:
    """Replay `--data`, or else held-out runs. Every answer must be the desktop's exactly."""
    classifier = read_classifier(replay.model)
    description = classifier.description
    runs, note = _runs(replay, description)
    answers = [
        output_diagnosis(replay.run(input_rows(description.sensing, run.samples, run.frequency)))
        for run in runs
    ]
    expected = diagnose_runs(classifier, runs)
    if all((diagnosis.status & WARMING).all() for diagnosis in expected):
        raise InputError(f"{note} ends before the classifier has warmed up. Give a longer record.")
    device, reference = _table(answers), _table(expected)
    errors = np.abs(device - reference)
    confidence = _COLUMNS.index("confidence")
    differing = np.delete(errors, confidence, axis=1).any(axis=1)
    against = "LiteRT" if classifier.perceptron else "LightGBM"
    verdicts = [
        Verdict(against, "confidence", float(errors[:, confidence].max()), 0),
        Verdict(against, "rows of another class, alarm or status", int(differing.sum()), 0),
    ]
    if runs[0].truth is not None and not differing.any():
        verdicts += _against_labels(description, runs, answers, note)
    outside = sum(int(np.count_nonzero(answer.status & OUT_OF_RANGE)) for answer in answers)
    mismatches = int(errors.any(axis=1).sum())
    counts = {"out_of_range": outside}
    return Comparison(
        tuple(verdicts), mismatches, _COLUMNS, device, reference, counts, _places(runs)
    )


def _places(runs: list[Run]) -> dict[str, ArrayLike]:
    """Answers come run by run, at the model's rate, which need not be the file's order of rows."""
    places: dict[str, ArrayLike] = {"run": np.repeat([r.name for r in runs], list(map(len, runs)))}
    if times := [run.time for run in runs if run.time is not None]:
        places["t"] = np.concatenate(times)
    return places


def _runs(replay: Replay, description: Description) -> tuple[list[Run], str]:
    if replay.data is None:
        return _held_out(replay.model)
    try:
        runs, warnings = read_for(description, Source((replay.data,)))
    except ForeignRecord as error:
        raise ForeignData(str(error)) from error
    except UnknownLabel as error:  # the device must still answer as the desktop does
        log.warning("%s\nThe answers are verified, but not scored against the labels.", error)
        unlabelled = description.columns.model_copy(update={"label": None})
        return _runs(replay, description.model_copy(update={"columns": unlabelled}))
    for warning in warnings:
        log.warning("%s", warning)
    return runs, replay.data.name


def _held_out(model: Path) -> tuple[list[Run], str]:
    """The held-out runs; if they are many, some of each kind."""
    kinds: dict[bytes, list[Run]] = {}
    for run in read_kept_runs(model):
        if np.any(run.parts == HELD_OUT):
            kinds.setdefault(np.unique(np.asarray(run.truth)).tobytes(), []).append(_cut(run))
    runs = [run for run in chain(*zip_longest(*kinds.values())) if run is not None]
    enough = int(np.searchsorted(np.cumsum(list(map(len, runs))), KEPT_ROWS)) + 1
    chosen = runs[: max(enough, len(kinds))]
    return chosen, f"{len(chosen)} of {len(runs)} runs with held-out rows"


def _cut(run: Run) -> Run:
    """The end of a very long run's held-out rows."""
    assert run.truth is not None and run.parts is not None
    stop = np.flatnonzero(run.parts == HELD_OUT)[-1] + 1
    rows = slice(max(0, stop - KEPT_ROWS), stop)
    return replace(run, samples=run.samples[rows], truth=run.truth[rows], parts=run.parts[rows])


def _table(diagnoses: list[Diagnosis]) -> Array:
    table = np.concatenate([np.column_stack(astuple(each)) for each in diagnoses]).astype(float)
    table[:, _COLUMNS.index("confidence")] /= CERTAIN
    return table


def _against_labels(
    description: Description, runs: list[Run], answers: list[Diagnosis], note: str
) -> list[Verdict]:
    scores = score(description, runs, answers, None if runs[0].parts is None else HELD_OUT)
    return [
        Verdict("labels", "1 - macro-F1", 1 - scores.macro_f1, None, note),
        Verdict("labels", "missed events", scores.missed_events, None),
        Verdict("labels", "false alarms", scores.false_alarms, None),
    ]
