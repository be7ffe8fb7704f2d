"""A classifier on the desktop: the device's own features and alarm around LightGBM's trees."""

import ctypes
from collections.abc import Callable, Iterable, Iterator
from dataclasses import astuple, dataclass, fields
from functools import cache, partial
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from edgetwin.arrays import Array
from edgetwin.classifier_model import SCORE_BITS, Classifier, Description, Perceptron, Run
from edgetwin.diagnose.features import compute_features
from edgetwin.lightgbm_text import parse_model
from edgetwin.native.sources import render, runtime
from edgetwin.native.toolchain import host_library

ALARM_RUNTIME = ("et_fixed.h", "et_probability.h", "et_alarm.h")
CERTAIN = 32768  # a confidence of 1

Scorer: TypeAlias = Callable[[NDArray[np.float32]], Array]  # rows of features -> raw scores


@dataclass(frozen=True)
class AlarmRules:
    """The fields of `et_alarm_rules`, in order."""

    scores: int
    fraction_bits: int
    multi_label: int
    raise_after: int
    clear_after: int
    linger: int


@dataclass(frozen=True)
class Diagnosis:
    """The fields of `et_diagnosis`, in order, for each row of a run."""

    verdict: NDArray[np.uint16]
    alarm: NDArray[np.uint16]
    confidence: NDArray[np.uint16]
    status: NDArray[np.uint16]

    @classmethod
    def from_rows(cls, rows: NDArray[np.uint16]) -> "Diagnosis":
        return cls(*rows.reshape(-1, len(fields(cls))).T)


@dataclass(frozen=True)
class Scored:
    """A run before the alarm."""

    scores: Array  # raw, (rows, scores)
    status: NDArray[np.uint16]


def alarm_rules(description: Description) -> AlarmRules:
    """The constants of the alarm."""
    classes, debounce = description.classes, description.debounce
    return AlarmRules(
        classes.scores,
        SCORE_BITS,
        int(classes.multi_label),
        debounce.raise_after,
        debounce.clear_after,
        # Bridges the gaps between the peaks of a wave that is out of range.
        linger=debounce.clear_after if description.sensing.waveforms else 0,
    )


def score_runs(classifier: Classifier, runs: Iterable[Run]) -> Iterator[Scored]:
    """LightGBM's own raw scores for each run, or LiteRT's for a perceptron."""
    if classifier.perceptron:
        scorer: Scorer = partial(perceptron_scores, classifier.perceptron)
    else:
        booster = parse_model(classifier.trees).booster()
        scorer = partial(cast(Any, booster.predict), raw_score=True, num_threads=1)
    return score_with(scorer, classifier.description, runs)


def score_with(scorer: Scorer, description: Description, runs: Iterable[Run]) -> Iterator[Scored]:
    """Any model's raw scores for each run."""
    for run in runs:
        features = compute_features(description.sensing, run, description.features)
        yield Scored(scorer(features.values), features.status)


def perceptron_scores(perceptron: Perceptron, features: NDArray[np.float32]) -> Array:
    """From LiteRT's reference kernels."""
    from edgetwin.litert import run_reference

    (scores,) = run_reference(perceptron.content, [perceptron.spans.inputs(features)])
    return np.asarray(scores / 2**SCORE_BITS)


def debounced(description: Description, scored: Scored) -> Diagnosis:
    """Verdicts and alarm from any model's raw scores, as the device gives them."""
    scores = np.ascontiguousarray(np.rint(scored.scores * 2**SCORE_BITS), np.int32)
    rules = np.array(astuple(alarm_rules(description)), np.int32)
    out = np.empty((len(scores), len(fields(Diagnosis))), np.uint16)
    rows = ctypes.c_int64(len(scores))
    _library().run(rules.ctypes, scores.ctypes, scored.status.ctypes, rows, out.ctypes)
    return Diagnosis.from_rows(out)


def diagnose_runs(classifier: Classifier, runs: Iterable[Run]) -> list[Diagnosis]:
    """What the device would answer to each run, from a fresh start."""
    return [debounced(classifier.description, scored) for scored in score_runs(classifier, runs)]


@cache
def _library() -> ctypes.CDLL:
    source = render("classifier_alarm_host.c.j2")
    return host_library({"alarm.c": source, **runtime(*ALARM_RUNTIME)})
