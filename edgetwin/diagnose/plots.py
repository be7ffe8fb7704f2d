"""The pictures in a classifier's folder."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from lightgbm import Booster

from edgetwin.classifier_model import Classifier
from edgetwin.diagnose.boosting import Examples
from edgetwin.diagnose.cost import Cost
from edgetwin.diagnose.explanation import contributions
from edgetwin.diagnose.features import feature_titles
from edgetwin.diagnose.journal import Trial
from edgetwin.diagnose.metrics import Scores
from edgetwin.plotting import figure

_DECISION_ROWS = 30
_DECISION_FEATURES = 10


def plot_confusion(scores: Scores, path: Path) -> None:
    """Samples by label and verdict, shaded by their share of the label."""
    rows, labels = scores.confusion, scores.labels()
    counts = np.array([[row.get(verdict, 0) for verdict in labels] for row in rows.values()])
    shares = counts / counts.sum(axis=1, keepdims=True)
    with figure(path, min(4 + 0.55 * len(labels), 30), min(3 + 0.4 * len(rows), 20)) as drawing:
        axes = drawing.subplots()
        axes.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1, aspect="auto")
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.4 else "black"
            axes.text(column, row, f"{counts[row, column]}", ha="center", va="center", c=colour)
        axes.set_xticks(range(len(labels)), labels, rotation=30, ha="right")
        axes.set_yticks(range(len(rows)), list(rows))
        axes.set(xlabel="verdict", ylabel="label", title="Held-out samples")
        axes.grid(False)


def plot_cost(trials: Sequence[Trial], best: Trial, limit: Cost, path: Path) -> None:
    """Accuracy against device cost at each point of each trial, and the best at each cost."""
    points = [point for trial in trials for point in trial.curve]
    f1 = np.array([point.macro_f1 for point in points])
    with figure(path, 9, 4) as drawing:
        panels = drawing.subplots(1, 2, sharey=True)
        titles = {"instructions": "instructions, worst sample", "flash_bytes": "flash (bytes)"}
        for axes, (key, title) in zip(panels, titles.items(), strict=True):
            costs = np.array([getattr(point, key) for point in points])
            order = np.argsort(costs)
            axes.plot(costs, f1, ".", color="0.7", label="trials")
            axes.step(costs[order], np.maximum.accumulate(f1[order]), where="post", label="best")
            axes.plot(getattr(best.best, key), best.best.macro_f1, "*", ms=13, label="chosen")
            axes.axvline(getattr(limit, key), color="black", ls=":", label="limit")
            axes.set_xlabel(f"estimated {title} on cortex-m4")
        span = max(f1.max() - np.quantile(f1, 0.15), 1e-3)
        panels[0].set(ylabel="macro-F1 on validation", ylim=(f1.max() - span, f1.max() + span / 10))
        panels[1].legend(loc="lower center", frameon=True)


def plot_decisions(classifier: Classifier, examples: Examples, path: Path) -> None:
    """A SHAP decision plot for each class: how the features build its samples' scores."""
    classes, sensing = classifier.description.classes, classifier.description.sensing
    booster = Booster(model_str=classifier.trees)
    titles = np.array(feature_titles(sensing, examples.names))
    members = classes.members(examples.truth)
    present = np.flatnonzero(classes.among(examples.truth)).tolist()
    columns = min(len(present), 3 if len(present) < 13 else 6)
    lines = -(-len(present) // columns)
    with figure(path, 4 * columns, 3.2 * lines) as drawing:
        drawing.suptitle("SHAP decision plots. Blue: the class wins; red: it loses.")
        for place, k in enumerate(present, 1):
            values = examples.rows(np.flatnonzero(members[:, k])).thinned(_DECISION_ROWS).values
            parts = _towards(contributions(booster, values), k, classes.multi_label)
            order = np.argsort(np.abs(parts[:, :-1]).mean(axis=0))[-_DECISION_FEATURES:]
            rest = parts.sum(axis=1) - parts[:, order].sum(axis=1)
            paths = np.cumsum(np.column_stack([rest, parts[:, order]]), axis=1)
            axes = drawing.add_subplot(lines, columns, place)
            for line in paths:
                axes.plot(line, range(len(line)), c="C0" if line[-1] > 0 else "C3", alpha=0.5)
            axes.axvline(0, color="black", lw=0.8)
            axes.set_yticks(range(len(order) + 1), ["base and the rest", *titles[order]])
            axes.set(title=classes.names[k], xlabel="lead over the strongest rival (raw score)")


def _towards(parts: np.ndarray, k: int, multi_label: bool) -> np.ndarray:
    """(rows, features + 1): contributions whose sum is positive where class `k` is the verdict."""
    rows, scores = np.arange(len(parts)), parts.sum(axis=2)
    if multi_label:
        return np.asarray(parts[:, k - 1] if k else -parts[rows, scores.argmax(axis=1)])
    scores[:, k] = -np.inf
    return np.asarray(parts[:, k] - parts[rows, scores.argmax(axis=1)])
