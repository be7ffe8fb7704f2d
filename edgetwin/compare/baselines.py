"""Traditional models from scikit-learn. They share one family's budget."""

import copy
import warnings
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from edgetwin.arrays import Array
from edgetwin.classifier_model import Classes
from edgetwin.compare.contest import Candidate, Contest, Trials, Values, raw_scores
from edgetwin.compare.scaler import Scaler
from edgetwin.diagnose.objective import STEPS

NEIGHBOUR_ROWS = 5000  # every sample is held against each of them
_ITERATIONS, _TREES = 25, 4  # added at each step


@dataclass(frozen=True)
class _Fitted:
    model: Any
    classes: Classes
    scaler: Scaler | None = None

    def __call__(self, values: Values) -> Array:
        chances = self.model.predict_proba(self.scaler(values) if self.scaler else values)
        return raw_scores(self.classes, self.model.classes_, chances)


def _logistic(contest: Contest, inverse_penalty: float) -> Iterator[_Fitted]:
    rows = contest.problem.training
    scaler = Scaler.of(rows.values)
    values, weights = scaler(rows.values), contest.weights()
    model = LogisticRegression(C=inverse_penalty, max_iter=_ITERATIONS, warm_start=True)
    for _ in range(STEPS):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(values, rows.truth, weights)
        yield _Fitted(copy.deepcopy(model), contest.problem.classes, scaler)


def _neighbours(contest: Contest, count: float) -> Iterator[_Fitted]:
    """It takes no weights, so its rows are drawn by them."""
    rows, weights = contest.problem.training, contest.weights()
    scaler, size = Scaler.of(rows.values), min(NEIGHBOUR_ROWS, len(weights))
    random = np.random.default_rng(contest.seed)
    rows = rows.rows(random.choice(len(weights), size, replace=False, p=weights / weights.sum()))
    model = KNeighborsClassifier(min(int(count), size), algorithm="brute")
    yield _Fitted(model.fit(scaler(rows.values), rows.truth), contest.problem.classes, scaler)


def _tree(contest: Contest, leaves: float) -> Iterator[_Fitted]:
    rows = contest.problem.training
    model = DecisionTreeClassifier(max_leaf_nodes=int(leaves), random_state=contest.seed)
    yield _Fitted(model.fit(rows.values, rows.truth, contest.weights()), contest.problem.classes)


def _forest(contest: Contest, least_rows: float) -> Iterator[_Fitted]:
    rows = contest.problem.training
    model = RandomForestClassifier(
        min_samples_leaf=int(least_rows), warm_start=True, random_state=contest.seed
    )
    for step in range(1, 2 * STEPS + 1):
        model.set_params(n_estimators=step * _TREES).fit(rows.values, rows.truth, contest.weights())
        so_far = copy.copy(model)
        so_far.estimators_ = list(model.estimators_)
        yield _Fitted(so_far, contest.problem.classes)


# For each: how it trains, the setting that is tuned, and its values with the likeliest first.
_MODELS: dict[str, tuple[Callable[[Contest, float], Iterator[_Fitted]], str, tuple[float, ...]]] = {
    "nearest-neighbours": (_neighbours, "n_neighbors", (5, 15, 1, 45)),
    "decision-tree": (_tree, "max_leaf_nodes", (64, 256, 16, 1024)),
    "logistic-regression": (_logistic, "C", (1, 100, 0.01)),
    "random-forest": (_forest, "min_samples_leaf", (2, 10, 50)),
}


def candidates(contest: Contest) -> Generator[Candidate, None, None]:
    """The best of each model. Time that one leaves goes to those after it."""
    left = contest.seconds
    for done, (name, (train, setting, values)) in enumerate(_MODELS.items()):
        trials = Trials(contest, left / (len(_MODELS) - done))
        for tried, value in enumerate(values, 1):
            trials.run({setting: value}, train(contest, value))
            if trials.left < trials.elapsed / tried / 2:
                break
        winner = trials.winner(name)
        left -= winner.seconds
        yield winner
