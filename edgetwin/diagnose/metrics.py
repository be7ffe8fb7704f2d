"""Scores of each sample's verdict, and of the alarm."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from edgetwin.arrays import Array, IntArray, Mask
from edgetwin.classifier_model import Classes, Description, Run
from edgetwin.diagnose.inference import Diagnosis
from edgetwin.diagnose.splits import stretches


@dataclass(frozen=True)
class ClassScore:
    """NaN where nothing is there to count."""

    precision: float
    recall: float
    f1: float
    samples: int


@dataclass(frozen=True)
class Delay:
    """From a fault's first sample until the alarm names it."""

    median: float
    p95: float


@dataclass(frozen=True)
class Naming:
    """Events with one label, and those in which the alarm mostly gave exactly that label."""

    right: int
    events: int


@dataclass(frozen=True)
class Scores:
    """Every sample counts, those just after an onset and a run's start included."""

    macro_f1: float  # over the classes that occur
    per_class: dict[str, ClassScore]
    confusion: dict[str, dict[str, int]]  # samples, by label and then by verdict
    detection_ms: Delay
    delays_ms: list[float]
    missed_events: int  # faults that the alarm never named
    false_alarms: int  # alarms raised when all was normal
    wrong_alarms: int  # alarms that named one fault during another
    named: dict[str, Naming]

    def labels(self) -> list[str]:
        """Every label and verdict of the confusion matrix."""
        verdicts = (verdict for row in self.confusion.values() for verdict in row)
        return list(dict.fromkeys([*self.confusion, *verdicts]))


@dataclass
class _Tally:
    delays: list[int] = field(default_factory=list)  # samples
    missed: int = 0
    false: int = 0
    wrong: int = 0
    events: Counter[int] = field(default_factory=Counter)
    right: Counter[int] = field(default_factory=Counter)


def class_scores(truth: Mask, verdict: Mask, weights: Array) -> tuple[Array, Array, Array]:
    """Precision, recall and F1 of each class, from memberships (rows, classes)."""
    hits, actual, named = weights @ (truth & verdict), weights @ truth, weights @ verdict
    with np.errstate(invalid="ignore"):
        return hits / named, hits / actual, np.where(actual, 2 * hits / (actual + named), np.nan)


def macro_f1(classes: Classes, truth: IntArray, verdict: IntArray, weights: Array) -> float:
    """The mean F1 of the classes that occur."""
    *_, f1 = class_scores(classes.members(truth), classes.members(verdict), weights)
    return float(np.nanmean(f1))


def score(
    description: Description,
    runs: Sequence[Run],
    diagnoses: Iterable[Diagnosis],
    part: int | None = None,
) -> Scores:
    """Hold `diagnoses` against the labels of `runs`: all rows, or those of one part."""
    classes, tally = description.classes, _Tally()
    pairs: Counter[tuple[int, int]] = Counter()
    for run, diagnosis in zip(runs, diagnoses, strict=True):
        assert run.truth is not None
        counted = np.ones(len(run), bool) if part is None else np.asarray(run.parts == part)
        both = run.truth.astype(np.int32) << 16 | diagnosis.verdict
        for code, size in zip(*np.unique(both[counted], return_counts=True), strict=True):
            pairs[divmod(int(code), 1 << 16)] += int(size)
        _count_alarms(tally, description, run.truth, diagnosis.alarm, counted)
        _count_namings(tally, run.truth * counted, diagnosis.alarm)

    confusion: dict[str, dict[str, int]] = {}
    for (label, verdict), size in sorted(pairs.items()):
        confusion.setdefault(classes.label(label), {})[classes.label(verdict)] = size
    per_class = per_class_scores(classes, confusion)
    rate = description.sensing.sample_rate
    delays = [1e3 * delay / rate for delay in tally.delays] if rate else []
    return Scores(
        float(np.nanmean([each.f1 for each in per_class.values()])),
        per_class,
        confusion,
        Delay(*(np.quantile(delays, [0.5, 0.95]).tolist() if delays else [np.nan] * 2)),
        delays,
        tally.missed,
        tally.false,
        tally.wrong,
        {classes.label(v): Naming(tally.right[v], n) for v, n in sorted(tally.events.items())},
    )


def per_class_scores(
    classes: Classes, confusion: dict[str, dict[str, int]]
) -> dict[str, ClassScore]:
    """Each class's scores, from a confusion matrix."""
    cells = [(a, b, size) for a, row in confusion.items() for b, size in row.items()]
    labels, verdicts, sizes = zip(*cells, strict=True)
    truth, named = (
        classes.members(np.array([classes.verdict(label) for label in side]))
        for side in (labels, verdicts)
    )
    scores = np.transpose(class_scores(truth, named, np.array(sizes, float))).tolist()
    return {
        name: ClassScore(precision, recall, f1, int(size))
        for name, (precision, recall, f1), size in zip(
            classes.names, scores, np.array(sizes) @ truth, strict=True
        )
    }


def constant_stretches(values: IntArray) -> list[slice]:
    """Each unbroken series of one value."""
    edges = [0, *(np.flatnonzero(np.diff(values)) + 1).tolist(), len(values)]
    return [slice(start, stop) for start, stop in pairwise(edges)]


def _count_alarms(
    tally: _Tally, description: Description, truth: IntArray, alarm: IntArray, counted: Mask
) -> None:
    grace = description.debounce.clear_after  # an alarm may outlast a brief fault by this much
    faults, alarms = (description.classes.members(v)[:, 1:].T for v in (truth, alarm))
    for fault, named in zip(faults, alarms, strict=True):
        for event in stretches(fault & counted):
            answer = named[event.start : event.stop + grace]
            tally.missed += not answer.any()
            has_onset = event.start > 0 and not fault[event.start - 1]
            if has_onset and answer.any():
                tally.delays.append(int(answer.argmax()))
        for raised in stretches(named & counted):
            recent = slice(max(0, raised.start - grace), raised.start + 1)
            if not truth[recent].any():
                tally.false += 1
            elif not fault[recent].any():
                tally.wrong += 1


def _count_namings(tally: _Tally, truth: IntArray, alarm: IntArray) -> None:
    for event in constant_stretches(truth):
        if label := int(truth[event.start]):
            tally.events[label] += 1
            tally.right[label] += int(np.bincount(alarm[event]).argmax()) == label
