"""What a classifier costs on a Cortex-M4: measured by the caller, and estimated between."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from edgetwin.classifier_model import Classifier, Run, Sensing
from edgetwin.diagnose.features import LEVEL, STATISTICS
from edgetwin.diagnose.signals import needed_for

if TYPE_CHECKING:
    from lightgbm import Booster

# Roughly the instructions of the dearer primitives of et_features.h; any other takes about 5.
_WORK = {
    "mend": 60, "half_shape": 36, "alignment": 30, "clarke": 24, "change": 24, "smooth_shape": 22,
    "behind": 20, "slope": 20, "flatness": 14, "length": 14, "half_mean": 12, "shape_of": 10,
}  # fmt: skip


@dataclass(frozen=True)
class Cost:
    """Of the whole classifier, features and alarm included."""

    instructions: int  # on the worst sample
    flash_bytes: int

    def __sub__(self, other: "Cost") -> "Cost":
        """At least 1 of each, so that it can be divided by."""
        instructions, flash = (
            self.instructions - other.instructions,
            self.flash_bytes - other.flash_bytes,
        )
        return Cost(max(instructions, 1), max(flash, 1))

    def share_of(self, limit: "Cost") -> float:
        """Of whichever limit is nearer."""
        return max(self.instructions / limit.instructions, self.flash_bytes / limit.flash_bytes)


DeviceCost: TypeAlias = Callable[[Classifier, Sequence[Run]], Cost]  # builds it and replays runs


@dataclass(frozen=True)
class Size:
    """What the cost of some trees depends on."""

    trees: int = 0
    leaves: int = 0
    paths: NDArray[np.int64] | int = 0  # comparisons that each probed row meets
    features: frozenset[str] = frozenset()

    def grown(self, booster: "Booster", first_round: int, rows: NDArray[np.float32]) -> Self:
        """With the trees of `booster` from `first_round` on."""
        model = booster.dump_model(start_iteration=first_round)
        reached = booster.predict(rows, first_round, pred_leaf=True, num_threads=1)
        paths, leaves, used = self.paths, self.leaves, set[int]()
        for tree, leaf in zip(model["tree_info"], np.transpose(reached), strict=True):
            depths = dict(_leaf_depths(tree["tree_structure"], 0, used))
            paths = paths + np.array([depths[k] for k in range(len(depths))])[leaf]
            leaves += len(depths)
        features = self.features | {model["feature_names"][k] for k in used}
        trees = self.trees + len(model["tree_info"])
        return replace(self, trees=trees, leaves=leaves, paths=paths, features=features)


@dataclass(frozen=True)
class Estimator:
    """Costs too quick to build for, scaled to agree with one that was measured."""

    sensing: Sensing
    scores: int
    instruction_scale: float = 1.0
    flash_scale: float = 1.0

    def __call__(self, size: Size) -> Cost:
        sensing, features = self.sensing, size.features
        work = _signal_work(features | {LEVEL} if sensing.least_level else features)
        work += 14 * sum(name.endswith(STATISTICS) for name in features)
        columns = {name.split("_")[1] for name in features if name.startswith("channel_")}
        work += 7 * (sensing.waveforms + len(columns)) + (50 if sensing.waveforms else 0)
        instructions = 70 + 32 * self.scores + work + 3 * size.trees + 4 * int(np.max(size.paths))
        flash = 500 + 3 * work + 13 * size.leaves
        return Cost(round(instructions * self.instruction_scale), round(flash * self.flash_scale))

    def agreeing(self, size: Size, measured: Cost) -> Self:
        """The estimator that gives `measured` for `size`."""
        guess = self(size)
        return replace(
            self,
            instruction_scale=self.instruction_scale * measured.instructions / guess.instructions,
            flash_scale=self.flash_scale * measured.flash_bytes / guess.flash_bytes,
        )


@lru_cache(maxsize=256)
def _signal_work(features: frozenset[str]) -> int:
    code = " ".join(signal.expression for signal in needed_for(features))
    return sum(_WORK.get(name, 5) for name in re.findall(r"\bet_(\w+)", code))


def _leaf_depths(node: dict[str, Any], depth: int, used: set[int]) -> Iterator[tuple[int, int]]:
    if "split_feature" in node:
        used.add(node["split_feature"])
        yield from _leaf_depths(node["left_child"], depth + 1, used)
        yield from _leaf_depths(node["right_child"], depth + 1, used)
    else:
        yield node.get("leaf_index", 0), depth
