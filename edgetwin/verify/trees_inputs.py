"""Seeded inputs that press on a tree model: its thresholds, from both sides, and odd values."""

import numpy as np
from numpy.typing import NDArray

from edgetwin.lightgbm_text import CATEGORICAL, ZERO, Ensemble, Tree

ROWS = 2000
MAX_VALUES = 500_000  # a model with very many features gets fewer rows
_LARGEST = float(np.finfo(np.float32).max)
_SIZES = np.array([0, 1e-45, ZERO, ZERO * 1.0000001, 0.5, 1, 2**31, _LARGEST, np.inf, np.nan])
ODD_VALUES = np.concatenate([_SIZES, -_SIZES]).astype(np.float32)


def edge_inputs(model: Ensemble, seed: int = 0) -> NDArray[np.float32]:
    """Each row is steered to one split, by values that only just take each turn on the way."""
    rng = np.random.default_rng(seed)
    count = min(ROWS, MAX_VALUES // len(model.features))
    rows = np.zeros((count, len(model.features)), np.float32)
    splits = [(tree, node) for tree in model.trees for node in range(len(tree.left))]
    chosen = [splits[index] for index in rng.permutation(len(splits))[: 10 * count]]
    edges: dict[int, list[float]] = {}
    for tree, node in chosen:
        edges.setdefault(tree.feature[node], []).extend(_sides(tree, node, rng))
    for feature, values in edges.items():
        rows[:, feature] = rng.choice(values, count)
    for index, (tree, node) in enumerate(chosen[: count // 2]):
        _steer(rows[2 * index], tree, node, rng)
        rows[2 * index + 1] = rows[2 * index]
        rows[2 * index : 2 * index + 2, tree.feature[node]] = _sides(tree, node, rng)
    odd = rng.random(rows.shape) < 0.2
    odd[: count * 3 // 4] = False
    rows[odd] = rng.choice(ODD_VALUES, odd.sum())
    rows[-len(ODD_VALUES) :] = ODD_VALUES[:, None]
    return rows


def _sides(tree: Tree, node: int, rng: np.random.Generator) -> tuple[float, float]:
    """Neighbouring values: the first goes left, and the second, as a rule, right."""
    threshold = tree.threshold[node]
    if tree.decision[node] & CATEGORICAL:
        members = tree.categories[int(threshold)] or (0,)
        member = members[rng.integers(len(members))]
        return member + rng.choice([0, 0.75]), member + rng.choice([-1, 1])
    with np.errstate(over="ignore"):
        below = np.float32(threshold)
        if float(below) > threshold:
            below = np.nextafter(below, np.float32(-np.inf))
        return float(below), float(np.nextafter(below, np.float32(np.inf)))


def _steer(row: NDArray[np.float32], tree: Tree, node: int, rng: np.random.Generator) -> None:
    turns = {child: (parent, 0) for parent, child in enumerate(tree.left)}
    turns |= {child: (parent, 1) for parent, child in enumerate(tree.right)}
    path = []
    while node:
        node, side = turns[node]
        path.append((node, side))
    for node, side in reversed(path):
        row[tree.feature[node]] = _sides(tree, node, rng)[side]
