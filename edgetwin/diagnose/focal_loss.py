"""Focal loss (Lin et al., 2017) for one label a sample or for several, with its derivatives.

With p the probability given to the truth, the loss is −w (1 − p)^γ log p.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from edgetwin.arrays import IntArray, Mask
from edgetwin.classifier_model import Classes

Floats: TypeAlias = NDArray[np.floating[Any]]
_TINY = 1e-7


def probabilities(scores: Floats, multi_label: bool) -> Floats:
    """Of each class, or with `multi_label` of each fault, from raw scores (rows, scores)."""
    if multi_label:
        return 0.5 + 0.5 * np.tanh(scores / 2)
    powers: Floats = np.exp(scores - scores.max(axis=1, keepdims=True))
    powers /= powers.sum(axis=1, keepdims=True)
    return powers


def verdicts(scores: Floats, multi_label: bool) -> IntArray:
    """The verdict of each row of raw scores."""
    chosen: IntArray = (
        (scores > 0) @ (1 << np.arange(scores.shape[1])) if multi_label else scores.argmax(axis=1)
    )
    return chosen


def class_weights(truth: IntArray, counts: Floats, alpha: float, balance: float) -> Floats:
    """The weight of each row, which stands for `counts` samples. A sample's mean weight is 1.

    Faults weigh α and normal rows 1 − α. With `balance` 1 every verdict weighs the same in all,
    however rare; with 0 every row does.
    """
    sizes = np.bincount(truth, counts)[truth]
    weights: Floats = np.where(truth == 0, 1 - alpha, alpha) * counts * sizes**-balance
    weights *= counts.sum() / weights.sum()
    return weights


@dataclass(frozen=True)
class FocalLoss:
    """The loss on fixed rows."""

    targets: Mask  # (rows, scores)
    weights: Floats  # (rows,)
    gamma: float
    multi_label: bool

    def value(self, scores: Floats) -> float:
        """The weighted mean."""
        p = self._of_truth(probabilities(scores, self.multi_label))
        losses = -((1 - p) ** self.gamma * np.log(p)).sum(axis=1)
        return float(np.average(losses, weights=self.weights))

    def derivatives(self, scores: Floats) -> tuple[Floats, Floats]:
        """Each row's exact gradient, and a curvature for Newton's step.

        The gradient is cross-entropy's times a factor. The true second derivative turns negative
        on hard rows, so the curvature is cross-entropy's times that same factor.
        """
        shares = probabilities(scores, self.multi_label)
        p = self._of_truth(shares)
        factor = (1 - p) ** self.gamma * (1 - self.gamma * p * np.log(p) / (1 - p))
        factor *= self.weights[:, None]
        return factor * (shares - self.targets), factor * shares * (1 - shares)

    def _of_truth(self, shares: Floats) -> Floats:
        if self.multi_label:
            return np.clip(np.where(self.targets, shares, 1 - shares), _TINY, 1 - _TINY)
        p: Floats = (shares * self.targets).sum(axis=1, keepdims=True)
        return np.clip(p, _TINY, 1 - _TINY)


def focal_loss(classes: Classes, truth: IntArray, weights: Floats, gamma: float) -> FocalLoss:
    """The loss for rows whose verdicts are `truth`."""
    targets = np.asfortranarray(classes.targets(truth))
    return FocalLoss(targets, weights.astype(np.float32), gamma, classes.multi_label)
