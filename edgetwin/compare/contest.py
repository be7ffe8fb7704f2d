"""What every family is given, and how its trials are run, judged and recorded."""

import time
from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from edgetwin.arrays import Array, IntArray
from edgetwin.classifier_model import Classes, Perceptron
from edgetwin.diagnose.boosting import SEARCH_SPACE
from edgetwin.diagnose.examples import Problem
from edgetwin.diagnose.focal_loss import Floats, class_weights
from edgetwin.diagnose.inference import Scorer
from edgetwin.diagnose.journal import Tried
from edgetwin.diagnose.objective import judge
from edgetwin.errors import CheckFailed

Values: TypeAlias = NDArray[np.float32]  # (rows, features)
Choice: TypeAlias = Mapping[str, float | str]

_LEAST_CHANCE = 1e-6


@dataclass(frozen=True)
class Contest:
    """The same for every family. The features come strongest first."""

    problem: Problem
    seconds: float
    seed: int
    data_hash: str

    def weights(self) -> Floats:
        """Of the training rows, with the classes weighed as at the start of LightGBM's search."""
        rows, alpha, balance = self.problem.training, SEARCH_SPACE["alpha"], SEARCH_SPACE["balance"]
        weights = class_weights(rows.truth, rows.weights, alpha.first, balance.first)
        return np.asarray(weights / weights.mean())


@dataclass(frozen=True)
class Candidate:
    """The best of a search on the validation rows."""

    name: str
    scorer: Scorer
    trials: tuple[Tried, ...]
    seconds: float
    perceptron: Perceptron | None = None  # if it can go on a device


# A family may hold a server for its candidates until it is closed.
Family: TypeAlias = Callable[[Contest], Generator[Candidate, None, None]]


class Trials:
    """Runs one search's trials against a clock that starts now, and keeps the best model."""

    def __init__(self, contest: Contest, seconds: float) -> None:
        self._contest, self._seconds, self._started = contest, seconds, time.monotonic()
        self._trials: list[Tried] = []
        self._best: tuple[float, Scorer] | None = None

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    @property
    def left(self) -> float:
        return self._seconds - self.elapsed

    def run(self, settings: Choice, models: Iterable[Scorer]) -> float:
        """Judge a model at each step of its training, while there is time. Gives its best merit."""
        contest, curve = self._contest, []
        for step, scorer in enumerate(models, 1):
            scores = scorer(contest.problem.validation.values)
            if not np.isfinite(scores).all():
                break  # it has diverged
            curve.append(reading := judge(contest.problem, scores, step))
            if self._best is None or reading.merit > self._best[0]:
                self._best = reading.merit, scorer
            if self.left <= 0:
                break
        self._trials.append(
            Tried(
                number=len(self._trials),
                settings=settings,
                curve=tuple(curve),
                pruned=False,
                elapsed=self.elapsed,
                seed=contest.seed,
                data_hash=contest.data_hash,
            )
        )
        return max((reading.merit for reading in curve), default=-np.inf)

    def winner(self, name: str) -> Candidate:
        """The best model so far."""
        if self._best is None:
            raise CheckFailed(f"{name} trained no model in {self._seconds:g} s. Raise --budget.")
        return Candidate(name, self._best[1], tuple(self._trials), self.elapsed)


def raw_scores(classes: Classes, verdicts: IntArray, chances: Array) -> Array:
    """Raw scores from a model that gives each of `verdicts`, double faults included, a chance."""
    shares = np.clip(chances @ classes.targets(verdicts), _LEAST_CHANCE, 1 - _LEAST_CHANCE)
    return np.asarray(np.log(shares / (1 - shares) if classes.multi_label else shares))
