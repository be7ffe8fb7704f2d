"""A bounded number of rows that stand for a dataset of any size.

Most samples of a waveform say what their neighbours say. A quick pilot model finds the rows that
are hard; those are kept, the easy ones are thinned, and weights undo the bias.
"""

from dataclasses import dataclass
from itertools import islice

import numpy as np
from lightgbm import Booster

from edgetwin.arrays import Array, IntArray
from edgetwin.classifier_model import HELD_OUT, TRAINING, VALIDATION, Classes
from edgetwin.diagnose.boosting import FIRST_SETTINGS, Examples, boost
from edgetwin.diagnose.dataset import Dataset
from edgetwin.diagnose.features import WARMING, compute_features, feature_names
from edgetwin.diagnose.focal_loss import probabilities
from edgetwin.errors import InputError

ROWS = {TRAINING: 24_000, VALIDATION: 12_000}
PILOT_ROWS = 12_000
PILOT_ROUNDS = 10
_EASY = 0.02  # the hardness credited to a row that the pilot is sure of


@dataclass(frozen=True)
class Problem:
    """What a search works on. It holds no held-out row."""

    classes: Classes
    training: Examples
    validation: Examples

    def only(self, names: tuple[str, ...]) -> "Problem":
        return Problem(self.classes, self.training.only(names), self.validation.only(names))


def draw_problem(dataset: Dataset, seed: int) -> tuple[Problem, Booster]:
    """The rows to train and tune on, and the pilot that chose them."""
    random = np.random.default_rng(seed)
    classes = dataset.classes
    every = {part: _all_rows(dataset, part) for part in ROWS}
    training = every[TRAINING]
    after_change = np.convolve(np.diff(training.truth, prepend=0) != 0, np.ones(32))
    guess = np.minimum(after_change[: len(training.truth)], 1) / 4
    first = _drawn(training, guess, PILOT_ROWS, random)
    settings = {**FIRST_SETTINGS, "gamma": 0, "learning_rate": 0.6, "min_data_in_leaf": 2}
    pilots = list(islice(boost(classes, first, {**settings, "extra_trees": 0}, seed), PILOT_ROUNDS))
    if not pilots:
        raise InputError("No column tells the classes apart. Check the labels, or record more.")
    pilot = pilots[-1]
    drawn = [
        _drawn(rows, _hardness(pilot, classes, rows), ROWS[part], random)
        for part, rows in every.items()
    ]
    return Problem(classes, *drawn), pilot


def _all_rows(dataset: Dataset, part: int) -> Examples:
    assert part != HELD_OUT
    names = tuple(feature_names(dataset.sensing))
    most = sum(np.count_nonzero(run.parts == part) for run in dataset.runs)
    values, truth = np.empty((most, len(names)), np.float32), np.empty(most, np.int16)
    count = 0
    for run in dataset.runs:
        if (chosen := run.parts == part).any():
            features = compute_features(dataset.sensing, run)
            rows = np.flatnonzero(chosen & (features.status & WARMING == 0))
            values[count : count + len(rows)] = features.values[rows]
            truth[count : count + len(rows)] = np.asarray(run.truth)[rows]
            count += len(rows)
    if not count:
        raise InputError("The runs are too short: the features need over half a cycle of each.")
    return Examples(names, values[:count], truth[:count], np.ones(count))


def _hardness(pilot: Booster, classes: Classes, examples: Examples) -> Array:
    scores = np.asarray(pilot.predict(examples.values, raw_score=True, num_threads=1))
    errors = probabilities(scores, classes.multi_label) - classes.targets(examples.truth)
    return np.asarray(np.abs(errors).max(axis=1), float)


def _drawn(examples: Examples, hardness: Array, most: int, random: np.random.Generator) -> Examples:
    """About `most` rows, each with a chance that grows with its hardness and its class's rarity."""
    if len(hardness) <= most:
        return examples
    sizes: IntArray = np.bincount(examples.truth)[examples.truth]
    chance = hardness + _EASY * np.sqrt(sizes.max() / sizes)
    for _ in range(8):
        chance = np.minimum(chance * most / chance.sum(), 1)
    rows = np.flatnonzero(random.random(len(chance)) < chance)
    return Examples(examples.names, examples.values[rows], examples.truth[rows], 1 / chance[rows])
