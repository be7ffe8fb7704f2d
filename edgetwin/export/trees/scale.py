"""The fixed-point scale of the scores: the coarsest that provably keeps their tolerance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgetwin.arrays import Array
from edgetwin.errors import InputError
from edgetwin.lightgbm_text import Ensemble, Tree

TOLERANCE = 1e-3


@dataclass(frozen=True)
class Scale:
    """raw score = integer / 2^fraction_bits, within `error_bound` for every input."""

    fraction_bits: int
    error_bound: float
    wide: bool  # the sums need 64 bits


def trees_by_output(models: Sequence[Ensemble]) -> list[tuple[Tree, ...]]:
    """The trees of each score; the models' scores follow one another."""
    return [model.trees[k :: model.outputs] for model in models for k in range(model.outputs)]


def score_tolerance(model: Ensemble) -> float:
    """The error allowed in a raw score.

    A regression's range is not in its file, so the spread of its widest tree stands in: the range
    of a sum of trees is usually many times that. Logits get 1e-3, or less if they barely move.
    """
    span = max(map(_spread, model.trees))
    size = max(float(np.abs(tree.leaves).max()) for tree in model.trees)
    span = max(span, 1e-9 * size, 1e-30) if span else max(size * TOLERANCE, 1e-3)
    if model.task == "regression":
        return TOLERANCE * span
    may_be_regression = model.task == "custom" and model.outputs == 1
    return TOLERANCE * min(1.0, span if may_be_regression else max(30 * span, 1e-3))


def integer_leaves(tree: Tree, fraction_bits: int) -> Array:
    """A tree's leaves above its lowest one, in whole steps."""
    return np.asarray(np.rint(np.ldexp(tree.leaves - tree.leaves.min(), fraction_bits)))


def integer_base(trees: Sequence[Tree], fraction_bits: int) -> int:
    """What a score starts from: the sum of its trees' lowest leaves."""
    return round(math.ldexp(math.fsum(tree.leaves.min() for tree in trees), fraction_bits))


def choose_scale(models: Sequence[Ensemble], fraction_bits: int | None = None) -> Scale:
    """The scale with the fewest fraction bits, or the one with `fraction_bits`."""
    outputs = trees_by_output(models)
    if fraction_bits is None:
        # Two scores that vie for the class must keep the tolerance between them, too.
        tolerance = 0.99 * min(score_tolerance(model) / min(model.outputs, 2) for model in models)
        fraction_bits = math.ceil(math.log2(0.5 / tolerance))
        while _error_bound(outputs, fraction_bits) > tolerance:
            fraction_bits += 1
    reach = max(_reach(trees, fraction_bits) for trees in outputs)
    if reach >= 2**61:
        raise InputError(
            f"{models[0].source} has leaves so large that 64 bits cannot hold its scores within "
            f"{TOLERANCE}. Train again with max_delta_step or lambda_l2: the boosting diverged."
        )
    return Scale(fraction_bits, _error_bound(outputs, fraction_bits), reach >= 2**31)


def _spread(tree: Tree) -> float:
    """Twice the standard deviation over the training rows, so that a rare leaf counts little."""
    rises, rows = tree.leaves - tree.leaves.min(), np.add(tree.leaf_rows, 1.0)
    return 2 * math.sqrt(np.average((rises - np.average(rises, weights=rows)) ** 2, weights=rows))


def _error_bound(outputs: Sequence[Sequence[Tree]], bits: int) -> float:
    def worst(tree: Tree) -> float:
        exact = np.ldexp(tree.leaves - tree.leaves.min(), bits)
        return float(np.abs(integer_leaves(tree, bits) - exact).max())

    return math.ldexp(0.5 + max(sum(map(worst, trees)) for trees in outputs), -bits)


def _reach(trees: Sequence[Tree], bits: int) -> int:
    """The largest magnitude of a score, or of any partial sum."""
    base = integer_base(trees, bits)
    rise = sum(int(integer_leaves(tree, bits).max()) for tree in trees)
    return max(abs(base), abs(base + rise), rise)
