"""What a search maximises: a model's merit on the validation rows as it grows to the budget."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
from lightgbm import Booster, Dataset
from pydantic import BaseModel

from edgetwin.arrays import Array
from edgetwin.diagnose.boosting import Settings, boost
from edgetwin.diagnose.cost import Cost, Estimator, Size
from edgetwin.diagnose.examples import Problem
from edgetwin.diagnose.focal_loss import focal_loss, verdicts
from edgetwin.diagnose.metrics import macro_f1

STEPS = 8  # a trial reports after each eighth of the trees' budget
MAX_ROUNDS = 160
PROBED_ROWS = 400  # whose paths through the trees stand for the worst sample's
LOSS_WEIGHT = 0.05  # between models of like F1, the better calibrated alarms sooner


class Reading(BaseModel, frozen=True):
    """One point of any model's learning curve."""

    step: int
    macro_f1: float
    loss: float  # cross-entropy: focal losses of different γ do not compare

    @property
    def merit(self) -> float:
        return self.macro_f1 - LOSS_WEIGHT * self.loss


class Point(Reading, frozen=True):
    """The same for trees."""

    rounds: int
    instructions: int  # estimated, as is the flash
    flash_bytes: int


def judge(problem: Problem, scores: Array, step: int) -> Reading:
    """How good the raw `scores` of the validation rows are."""
    classes, rows = problem.classes, problem.validation
    return Reading(
        step=step,
        macro_f1=macro_f1(classes, rows.truth, verdicts(scores, classes.multi_label), rows.weights),
        loss=focal_loss(classes, rows.truth, rows.weights, gamma=0).value(scores),
    )


@dataclass(frozen=True)
class Objective:
    """One problem under one budget."""

    problem: Problem
    estimator: Estimator
    limit: Cost
    seed: int

    def curve(self, settings: Settings) -> Iterator[tuple[Point, Booster]]:
        """Grow a model for as long as it fits the device. Stop iterating to prune it."""
        problem = self.problem
        probed = problem.validation.thinned(PROBED_ROWS).values
        scores = np.zeros((len(problem.validation.truth), problem.classes.scores), order="F")
        size, cost = Size(), Cost(0, 0)
        step = scored = rounds = 0

        def point(booster: Booster) -> Point:
            nonlocal scores, scored
            values = problem.validation.values
            scores += booster.predict(values, scored, rounds - scored, True, num_threads=1)
            scored = rounds
            return Point(**dict(judge(problem, scores, step)), rounds=rounds, **asdict(cost))

        growing = boost(problem.classes, problem.training, settings, self.seed, self._binned)
        for booster in islice(growing, MAX_ROUNDS):
            size = size.grown(booster, rounds, probed)
            if self.estimator(size).share_of(self.limit) > 1:
                break
            cost, rounds = self.estimator(size), rounds + 1
            reached = int(STEPS * max(self._spent(size), rounds / MAX_ROUNDS))
            if reached > step:
                step = reached
                yield point(booster), booster
        if rounds > scored:
            step += 1
            yield point(booster), booster

    def only(self, features: tuple[str, ...]) -> "Objective":
        """With fewer features."""
        return replace(self, problem=self.problem.only(features))

    @cached_property
    def _binned(self) -> Dataset:
        return self.problem.training.binned()

    def _spent(self, size: Size) -> float:
        """The trees' share of what the features leave of the budget."""
        features = frozenset(self.problem.training.names)
        floor = self.estimator(Size(features=features))
        return (self.estimator(replace(size, features=features)) - floor).share_of(
            self.limit - floor
        )
