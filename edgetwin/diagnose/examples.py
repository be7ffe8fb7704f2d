"""A bounded number of rows that stand for a dataset of any size.

Most samples of a waveform say what their neighbours say. A quick pilot model finds the rows that
are hard; those are kept, the easy ones are thinned, and weights undo the bias.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from lightgbm import Booster

from edgetwin.arrays import Array, IntArray
from edgetwin.classifier_model import TRAINING, VALIDATION, Classes, Run, Sensing
from edgetwin.diagnose.boosting import Examples, boost, first_settings
from edgetwin.diagnose.dataset import Dataset
from edgetwin.diagnose.features import WARMING, compute_features, feature_names
from edgetwin.diagnose.focal_loss import probabilities, verdicts
from edgetwin.diagnose.metrics import macro_f1
from edgetwin.diagnose.variation import varied_runs
from edgetwin.errors import InputError

ROWS = {TRAINING: 40_000, VALIDATION: 20_000}
PILOT_ROWS = 12_000
PILOT_ROUNDS = 10
VARIATION_PRICE = 0.02  # the most macro-F1 that the pilot may lose by it
_PILOT_SETTINGS = {"gamma": 0, "learning_rate": 0.6, "min_data_in_leaf": 2}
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
    """The rows to train and tune on, and the pilot that chose them.

    They come from varied runs, unless that costs accuracy on the real validation rows, as it
    does where the size of a current is itself the fault.
    """
    random, classes = np.random.default_rng(seed), dataset.classes
    runs: Sequence[Run] = dataset.runs
    pilot = _pilot(dataset, runs, seed)
    if varied := varied_runs(dataset, random):
        rival = _pilot(dataset, varied, seed)
        real = _all_rows(dataset.sensing, runs, VALIDATION).thinned(ROWS[VALIDATION])
        if _f1(rival, classes, real) >= _f1(pilot, classes, real) - VARIATION_PRICE:
            runs, pilot = varied, rival

    def drawn(part: int) -> Examples:
        rows = _all_rows(dataset.sensing, runs, part)
        return _drawn(rows, _hardness(pilot, classes, rows), ROWS[part], random)

    return Problem(classes, drawn(TRAINING), drawn(VALIDATION)), pilot


def _all_rows(sensing: Sensing, runs: Sequence[Run], part: int) -> Examples:
    names = tuple(feature_names(sensing))
    most = sum(np.count_nonzero(run.parts == part) for run in runs)
    values, truth = np.empty((most, len(names)), np.float32), np.empty(most, np.int16)
    count = 0
    for run in runs:
        if np.any(chosen := run.parts == part):
            features = compute_features(sensing, run)
            rows = np.flatnonzero(chosen & (features.status & WARMING == 0))
            values[count : count + len(rows)] = features.values[rows]
            truth[count : count + len(rows)] = np.asarray(run.truth)[rows]
            count += len(rows)
    if not count:
        raise InputError("The runs are too short: the features need over half a cycle of each.")
    return Examples(names, values[:count], truth[:count], np.ones(count))


def _pilot(dataset: Dataset, runs: Sequence[Run], seed: int) -> Booster:
    """A small model, trained with most care on the rows just after a change of label."""
    training = _all_rows(dataset.sensing, runs, TRAINING)
    settings = first_settings(dataset.sensing) | _PILOT_SETTINGS
    changed = np.convolve(np.diff(training.truth, prepend=0) != 0, np.ones(32))
    guess = np.minimum(changed[: len(training.truth)], 1) / 4
    rows = _drawn(training, guess, PILOT_ROWS, np.random.default_rng(seed))
    if grown := list(islice(boost(dataset.classes, rows, settings, seed), PILOT_ROUNDS)):
        return grown[-1]
    raise InputError("No column tells the classes apart. Check the labels, or record more.")


def _f1(pilot: Booster, classes: Classes, rows: Examples) -> float:
    scores = np.asarray(pilot.predict(rows.values, raw_score=True, num_threads=1))
    return macro_f1(classes, rows.truth, verdicts(scores, classes.multi_label), rows.weights)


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
