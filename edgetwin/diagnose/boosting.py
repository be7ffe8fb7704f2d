"""The search space, and LightGBM grown with focal loss one round at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import lightgbm
import numpy as np
from numpy.typing import NDArray

from edgetwin.arrays import Array, IntArray
from edgetwin.classifier_model import SCORE_BITS, Classes, Sensing
from edgetwin.diagnose.focal_loss import class_weights, focal_loss

Settings: TypeAlias = Mapping[str, float]


@dataclass(frozen=True)
class Range:
    """One setting's span, and where the search starts."""

    low: float
    high: float
    first: float
    log: bool = False
    whole: bool = False


SEARCH_SPACE = {
    "alpha": Range(0.15, 0.85, 0.5),
    "gamma": Range(0.0, 3.0, 1.0),
    "balance": Range(0.0, 0.7, 0.2),
    "learning_rate": Range(0.1, 0.8, 0.35, log=True),
    "num_leaves": Range(4, 48, 16, log=True, whole=True),
    "max_depth": Range(3, 10, 7, whole=True),
    "min_data_in_leaf": Range(2, 100, 10, log=True, whole=True),
    "lambda_l2": Range(0.01, 30.0, 1.0, log=True),
    "feature_fraction": Range(0.3, 0.9, 0.6),
}
CROSS_ENTROPY = {"alpha": 0.5, "gamma": 0.0, "balance": 0.0}  # a focal loss without focus
_OF_THE_LOSS = ("alpha", "gamma", "balance")
_FIXED = {
    "objective": "none",
    "metric": "none",
    "max_delta_step": 3.0,  # Newton's step is unbounded where a leaf is confidently wrong
    "num_threads": 1,  # on so few rows more gain little, and crawl on a busy machine
    "force_col_wise": True,
    "deterministic": True,
    "feature_pre_filter": False,
    "use_missing": False,
    "verbosity": -1,
}


@dataclass(frozen=True)
class Examples:
    """Rows of features with their labels."""

    names: tuple[str, ...]
    values: NDArray[np.float32]
    truth: IntArray
    weights: Array  # how many rows of the data each stands for

    def only(self, names: Sequence[str]) -> Self:
        """With fewer features."""
        values = self.values.take([self.names.index(name) for name in names], axis=1)
        return replace(self, names=tuple(names), values=values)

    def rows(self, which: slice | IntArray) -> "Examples":
        return Examples(self.names, self.values[which], self.truth[which], self.weights[which])

    def thinned(self, most: int) -> "Examples":
        return self.rows(slice(None, None, 1 + (len(self.truth) - 1) // most))

    def joined(self, other: "Examples") -> "Examples":
        return Examples(
            self.names,
            np.concatenate([self.values, other.values]),
            np.concatenate([self.truth, other.truth]),
            np.concatenate([self.weights, other.weights]),
        )

    def binned(self) -> lightgbm.Dataset:
        """As LightGBM holds them; one serves any number of trials."""
        return lightgbm.Dataset(
            self.values, self.truth, feature_name=list(self.names), params=_FIXED
        )


def first_settings(sensing: Sensing) -> dict[str, float]:
    """Where a search starts.

    Waveforms always get random thresholds. Exact ones can win on the validation runs, and then
    do far worse on a grid unlike those, so the search may not choose them.
    """
    first = {name: span.first for name, span in SEARCH_SPACE.items()}
    return first | {"extra_trees": int(sensing.waveforms > 0)}


def boost(
    classes: Classes,
    examples: Examples,
    settings: Settings,
    seed: int,
    binned: lightgbm.Dataset | None = None,
) -> Iterator[lightgbm.Booster]:
    """The same booster after each round, for as long as any tree can split."""
    weights = class_weights(
        examples.truth, examples.weights, settings["alpha"], settings["balance"]
    )
    loss = focal_loss(classes, examples.truth, weights, settings["gamma"])
    tuned = {
        name: int(settings[name]) if span.whole else settings[name]
        for name, span in SEARCH_SPACE.items()
        if name not in _OF_THE_LOSS
    }
    tuned["extra_trees"] = bool(settings["extra_trees"])
    parameters = {**_FIXED, **tuned, "num_class": classes.scores, "seed": seed}
    booster = lightgbm.Booster(parameters, binned or examples.binned())
    while not booster.update(fobj=lambda scores, _: loss.derivatives(scores.astype(np.float32))):
        yield booster


def model_text(booster: lightgbm.Booster, rounds: int) -> str:
    """The first `rounds` rounds, with each leaf rounded to what the device holds."""
    copy = lightgbm.Booster(model_str=booster.model_to_string(rounds))
    for tree in copy.dump_model()["tree_info"]:
        for leaf in range(tree["num_leaves"]):
            steps = round(copy.get_leaf_output(tree["tree_index"], leaf) * 2**SCORE_BITS)
            copy.set_leaf_output(tree["tree_index"], leaf, steps / 2**SCORE_BITS)
    return copy.model_to_string()
