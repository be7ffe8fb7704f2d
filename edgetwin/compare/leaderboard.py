"""One row for each model, scored alike on the held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgetwin.classifier_model import HELD_OUT, VALIDATION, Description, Run
from edgetwin.compare.contest import Candidate
from edgetwin.diagnose.cost import Cost
from edgetwin.diagnose.dataset import Dataset
from edgetwin.diagnose.debounce import choose_debounce
from edgetwin.diagnose.features import compute_features
from edgetwin.diagnose.fitting import described
from edgetwin.diagnose.inference import Scored, debounced
from edgetwin.diagnose.metrics import Scores, score
from edgetwin.plotting import figure

LEADERBOARD_FILE = "leaderboard.json"


@dataclass(frozen=True)
class Entry:
    """One model. Its trials are in the folder of its name."""

    name: str
    family: str
    settings: dict[str, float | str]
    scores: Scores  # on data that played no part in training or tuning
    validation_f1: float  # on the rows that tuned it: choose by this to keep `scores` unbiased
    training_seconds: float  # the whole search
    trials: int
    cost: Cost | None  # measured on cortex-m4, if it exports


@dataclass(frozen=True)
class Leaderboard:
    """What `compare` found; leaderboard.json holds the same."""

    entries: tuple[Entry, ...]  # the highest held-out macro-F1 first
    skipped: dict[str, str]  # families, and why
    budget: float  # s for each family
    held_out_rows: int
    held_out_runs: tuple[str, ...]
    data_hash: str
    warnings: tuple[str, ...]  # why the scores may not be trusted


def runs_with(dataset: Dataset, part: int) -> list[Run]:
    """The runs that have rows in `part`."""
    return [run for run in dataset.runs if np.any(run.parts == part)]


def examine(
    dataset: Dataset, features: Sequence[str], candidate: Candidate
) -> tuple[Description, Scores]:
    """Give `candidate` the device's alarm, tuned on the validation runs, and score it."""
    description = described(dataset, features, {})

    def scored(runs: Sequence[Run]) -> list[Scored]:
        """In one call, which costs a server no more than a short one."""
        found = [compute_features(dataset.sensing, run, features) for run in runs]
        scores = candidate.scorer(np.concatenate([each.values for each in found]))
        parts = np.split(scores, np.cumsum([len(run) for run in runs[:-1]], dtype=int))
        return [Scored(part, each.status) for part, each in zip(parts, found, strict=True)]

    tuning, held = runs_with(dataset, VALIDATION), runs_with(dataset, HELD_OUT)
    debounce = choose_debounce(description, tuning, scored(tuning))
    description = description.model_copy(update={"debounce": debounce})
    diagnoses = (debounced(description, each) for each in scored(held))
    return description, score(description, held, diagnoses, HELD_OUT)


def plot_leaderboard(entries: Sequence[Entry], path: Path) -> None:
    """Each model's macro-F1 among its classes' F1, and its cost where it has one."""
    with figure(path, 9, 1.4 + 0.32 * len(entries)) as drawing:
        left, right = drawing.subplots(1, 2, sharey=True, width_ratios=(2, 1))
        for row, entry in enumerate(entries):
            f1 = [each.f1 for each in entry.scores.per_class.values()]
            (classes,) = left.plot(f1, [row] * len(f1), "|", c="0.5", ms=9)
            (macro,) = left.plot(entry.scores.macro_f1, row, "o", c="C0")
            if entry.cost:
                bar = right.barh(row, entry.cost.instructions, 0.5, color="C0")
                right.bar_label(bar, [f" {entry.cost.flash_bytes / 1000:.1f} kB"])
        left.set_yticks(range(len(entries)), [entry.name for entry in entries])
        left.set(xlabel="F1 on held-out data", ylim=(len(entries) - 0.5, -0.5))
        right.set_xlabel("instructions on cortex-m4, and flash")
        right.margins(x=0.3)
        drawing.legend(
            [macro, classes], ["macro", "each class"], loc="outside upper center", ncols=2
        )
