"""LightGBM's text model, checked line by line. LightGBM's own parser can abort the process."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from edgetwin.arrays import Array
from edgetwin.errors import InputError
from edgetwin.model_file import read_model_bytes

if TYPE_CHECKING:
    import lightgbm

MAX_BYTES = 64_000_000
MAX_LEAVES = 500_000  # over all trees; about 3 MB of flash at the smallest
MAX_FEATURES = 10_000
MAX_OUTPUTS = 1_000

# Bits of a split's decision type; the two above them say what counts as missing.
CATEGORICAL, DEFAULT_LEFT = 1, 2
MISSING_NONE, MISSING_ZERO, MISSING_NAN = 0, 1, 2
ZERO = float(np.float32(1e-35))  # LightGBM reads any input this small as 0

Task: TypeAlias = Literal["binary", "multiclass", "one-vs-all", "regression", "custom"]
_REGRESSIONS = (
    "regression regression_l1 huber fair poisson quantile mape gamma tweedie "
    "cross_entropy_lambda xentlambda lambdarank rank_xendcg"
)
_TASKS: dict[str, Task] = {
    "binary": "binary",
    "cross_entropy": "binary",
    "xentropy": "binary",
    "multiclass": "multiclass",
    "multiclassova": "one-vs-all",
    "custom": "custom",
    **dict.fromkeys(_REGRESSIONS.split(), "regression"),
}
_INTEGERS = re.compile(r"[-0-9 ]*")
_REALS = re.compile(r"[-+0-9.e infa]*")
_REMEDY = "Save it again with Booster.save_model()."


@dataclass(frozen=True)
class Tree:
    """Lists over splits, the root first. A child below 0 is the leaf ~child."""

    feature: list[int]
    threshold: list[float]  # of a categorical split: an index into `categories`
    decision: list[int]
    left: list[int]
    right: list[int]
    leaves: Array
    leaf_rows: list[int]  # training rows that reached each leaf
    categories: list[tuple[int, ...]]  # each set goes left


@dataclass(frozen=True)
class Ensemble:
    """A LightGBM model. Tree i adds to the raw score i % outputs."""

    source: str  # names it in messages
    features: tuple[str, ...]
    outputs: int
    objective: str
    logit_scale: float  # from a raw score to the argument of the sigmoid or softmax
    trees: tuple[Tree, ...]
    text: str  # the lines that were checked, and no others

    @property
    def task(self) -> Task:
        return _TASKS[self.objective]

    def booster(self) -> "lightgbm.Booster":
        """The model as LightGBM itself reads it."""
        import lightgbm

        return lightgbm.Booster(model_str=self.text)


def read_model(path: Path) -> Ensemble:
    """The model in the file at `path`."""
    content = read_model_bytes(path, MAX_BYTES)
    return parse_model(content.decode("utf-8-sig", "replace"), str(path))


def parse_model(text: str, source: str = "the model") -> Ensemble:
    """The model in `text`, whatever its line ends."""
    header, *blocks = _blocks(text, source)
    count = header.integer("max_feature_idx", 0, MAX_FEATURES - 1) + 1
    outputs = header.integer("num_class", 1, MAX_OUTPUTS)
    if "num_tree_per_iteration" in header.values:
        header.integer("num_tree_per_iteration", outputs, outputs)
    names = tuple(name for name in header.text("feature_names").split(" ") if name)
    if len(names) != count:
        raise header.error("feature_names", f"holds {len(names)} names, not {count}")
    promised = len(header.values.get("tree_sizes", "").split()) or len(blocks)
    if not blocks or len(blocks) != promised or len(blocks) % outputs:
        raise InputError(f"{source} lacks trees: it holds {len(blocks)}. {_REMEDY}")
    if sum(block.integer("num_leaves", 1, MAX_LEAVES) for block in blocks) > MAX_LEAVES:
        raise InputError(f"{source} has over {MAX_LEAVES:,} leaves. Train a smaller model.")
    trees = tuple(_tree(block, count) for block in blocks)
    objective, sigmoid = _objective(header, outputs)
    averaged = "average_output" in header.values
    lines = [
        f"tree\nnum_class={outputs}\nlabel_index=0\nmax_feature_idx={count - 1}",
        *([] if objective == "custom" else [f"objective={header.text('objective')}"]),
        *(["average_output"] if averaged else []),
        f"feature_names={' '.join(names)}\nfeature_infos={' '.join(['none'] * count)}\n",
        *(f"Tree={index}\n{block.checked_lines()}\n" for index, block in enumerate(blocks)),
        "end of trees\n",
    ]
    scale = sigmoid * (outputs / len(trees) if averaged else 1.0)
    return Ensemble(source, names, outputs, objective, scale, trees, "\n".join(lines))


class _Block:
    """The key=value lines of the header or of one tree."""

    def __init__(self, source: str, line: int) -> None:
        self.source, self.line = source, line
        self.values: dict[str, str] = {}
        self.lines: dict[str, int] = {}
        self._checked: dict[str, str] = {}

    def error(self, key: str, reason: str, remedy: str = _REMEDY) -> InputError:
        line = self.lines.get(key, self.line)
        return InputError(f"line {line} of {self.source}: {key} {reason}. {remedy}")

    def text(self, key: str) -> str:
        if key not in self.values:
            raise self.error(key, "is missing")
        return self.values[key]

    def reals(self, key: str, count: int, pattern: re.Pattern[str] = _REALS) -> Array:
        words = self.text(key).split()
        try:
            numbers = np.array(words, np.float64) if pattern.fullmatch(self.values[key]) else None
        except ValueError:
            numbers = None
        if numbers is None or len(numbers) != count:
            raise self.error(key, f"should hold {count} number{'s' * (count != 1)}")
        self._checked[key] = " ".join(words)
        return numbers

    def integers(self, key: str, count: int, low: int, high: int) -> list[int]:
        numbers = self.reals(key, count, _INTEGERS)
        if count and not low <= numbers.min() <= numbers.max() <= high:
            raise self.error(key, f"lies outside the limits {low:,} to {high:,}")
        return [int(number) for number in numbers.tolist()]

    def integer(self, key: str, low: int, high: int) -> int:
        return self.integers(key, 1, low, high)[0]

    def checked_lines(self) -> str:
        return "".join(f"{key}={value}\n" for key, value in self._checked.items())


def _blocks(text: str, source: str) -> list[_Block]:
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    if lines[0].strip() != "tree" or "\0" in text:
        raise InputError(f"{source} is not a LightGBM text model. {_REMEDY}")
    blocks = [_Block(source, 1)]
    for number, line in enumerate(lines, 1):
        key, _, value = line.partition("=")
        if key in ("end of trees", "feature importances:"):  # the second: before LightGBM 2.1
            return blocks
        if key == "Tree":
            blocks.append(_Block(source, number))
        elif key:
            repeated = key in blocks[-1].values
            blocks[-1].values[key], blocks[-1].lines[key] = value, number
            if repeated:
                raise blocks[-1].error(repr(key[:40]), f"appears again on line {number}")
    raise InputError(f"{source} is cut off at line {len(lines)}, before 'end of trees'. {_REMEDY}")


def _objective(header: _Block, outputs: int) -> tuple[str, float]:
    """The objective's name, and its sigmoid's slope."""
    name, *words = header.values.get("objective", "custom").split(" ")
    if name not in _TASKS:
        raise header.error("objective", f"{name[:40]!r} is not one of LightGBM's")
    settings: Mapping[str, str] = dict(word.partition(":")[::2] for word in words)
    classes = settings.get("num_class") if _TASKS[name] in ("multiclass", "one-vs-all") else "1"
    if name != "custom" and classes != str(outputs):
        raise header.error("objective", f"does not agree with num_class={outputs}")
    if name not in ("binary", "multiclassova"):
        return name, 1.0
    slope = settings.get("sigmoid", "")
    if not re.fullmatch(r"[0-9]+\.?[0-9]*(e[-+][0-9]{1,2})?", slope) or float(slope) == 0:
        raise header.error("objective", "needs a sigmoid above 0")
    return name, float(slope)


def _tree(block: _Block, features: int) -> Tree:
    if block.values.get("is_linear", "0").strip() != "0":
        reason = "marks a linear tree, which is not supported"
        raise block.error("is_linear", reason, "Train with linear_tree=false.")
    leaves = block.reals("leaf_value", block.integer("num_leaves", 1, MAX_LEAVES))
    if not (np.abs(leaves) < 1e100).all():
        raise block.error("leaf_value", "is not finite", "Train again: the boosting diverged.")
    splits = len(leaves) - 1
    sets = block.integer("num_cat", 0, splits)
    if not splits:
        return Tree([], [], [], [], [], leaves, [1], [])
    for key in ("split_gain", "internal_value", "internal_weight", "internal_count", "leaf_weight"):
        if key in block.values:  # LightGBM's explanations use these
            block.reals(key, splits + key.startswith("leaf"))
    counted = "leaf_count" in block.values
    tree = Tree(
        feature=block.integers("split_feature", splits, 0, features - 1),
        threshold=block.reals("threshold", splits).tolist(),
        decision=block.integers("decision_type", splits, 0, 11),
        left=block.integers("left_child", splits, ~splits, splits - 1),
        right=block.integers("right_child", splits, ~splits, splits - 1),
        leaves=leaves,
        leaf_rows=block.integers("leaf_count", splits + 1, 0, 2**31)
        if counted
        else [1] * len(leaves),
        categories=_categories(block, sets) if sets else [],
    )
    _check_splits(tree, block)
    return tree


def _categories(block: _Block, count: int) -> list[tuple[int, ...]]:
    ends = block.integers("cat_boundaries", count + 1, 0, MAX_BYTES)
    if ends[0] != 0 or ends != sorted(ends):
        raise block.error("cat_boundaries", "should rise from 0")
    words = np.array(block.integers("cat_threshold", ends[-1], 0, 2**32 - 1), "<u4")
    bits = (
        np.unpackbits(part.view(np.uint8), bitorder="little")
        for part in np.split(words, ends[1:-1])
    )
    return [tuple(np.flatnonzero(part).tolist()) for part in bits]


def _check_splits(tree: Tree, block: _Block) -> None:
    splits = len(tree.left)
    each_once = sorted([0, *tree.left, *tree.right]) == list(range(~splits, splits))
    children = zip(range(splits), tree.left, tree.right, strict=True)
    if not each_once or any(0 <= a <= node or 0 <= b <= node for node, a, b in children):
        raise block.error("left_child", "and right_child do not form a tree")
    for threshold, decision in zip(tree.threshold, tree.decision, strict=True):
        known_set = threshold.is_integer() and 0 <= threshold < len(tree.categories)
        if threshold != threshold or (decision & CATEGORICAL and not known_set):
            raise block.error("threshold", f"holds {threshold}, which no split can use")
