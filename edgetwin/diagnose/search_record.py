"""What a search leaves behind: its trials, their parallel coordinates and their learning curves."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edgetwin.arrays import Array
from edgetwin.classifier_model import TRIALS_FILE
from edgetwin.diagnose.boosting import SEARCH_SPACE
from edgetwin.diagnose.journal import Tried, write_trials
from edgetwin.diagnose.objective import Reading
from edgetwin.plotting import figure

PLOTS = ("parameters.png", "curves.png")
_SHOWN = 0.9  # of the values; the worst would squeeze the rest together
_SCORE = "macro-F1"


def write_search(trials: Sequence[Tried], folder: Path) -> None:
    """Write the trials and their plots into `folder`."""
    write_trials(trials, folder / TRIALS_FILE)
    if ranked := sorted((t for t in trials if t.curve), key=lambda t: best_reading(t).merit):
        _plot_parameters(ranked, folder / PLOTS[0])
        _plot_curves(ranked, folder / PLOTS[1])


def best_reading(trial: Tried) -> Reading:
    """The point at which a trial's model is taken."""
    return max(trial.curve, key=lambda reading: reading.merit)


def _plot_parameters(ranked: Sequence[Tried], path: Path) -> None:
    """A line for each trial, across an axis for each setting; the best is drawn last."""
    from matplotlib import colormaps

    names = list(ranked[0].settings)
    f1 = np.array([best_reading(trial).macro_f1 for trial in ranked])
    columns = [_axis(name, [trial.settings[name] for trial in ranked]) for name in names]
    columns.append(_axis(_SCORE, f1.tolist()))
    heights = np.column_stack([column for column, _ in columns])
    with figure(path, max(6, 1.05 * len(columns)), 4.2) as drawing:
        axes = drawing.subplots()
        for line, rank in zip(heights, np.linspace(0, 1, len(ranked)), strict=True):
            axes.plot(line, c=colormaps["Blues"](0.25 + 0.75 * rank), lw=0.9, alpha=0.8)
        axes.plot(heights[-1], c="C1", lw=2.2)
        box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
        for x, (_, ticks) in enumerate(columns):
            axes.axvline(x, c="0.3", lw=0.8)
            for height, text in ticks.items():
                axes.text(x, height, text, ha="center", va="center", size=8, bbox=box)
        axes.set_xticks(range(len(columns)), [*names, _SCORE], rotation=20, ha="right")
        axes.set(yticks=[], title="Trials on validation. Darker is better; orange is the best.")
        axes.spines[:].set_visible(False)


def _axis(name: str, values: Sequence[float | str]) -> tuple[Array, dict[float, str]]:
    """Each value's height from 0 to 1, and the labels of some heights."""
    kinds = list(dict.fromkeys(values))
    if len(kinds) <= 2 or any(isinstance(value, str) for value in kinds):
        kinds.sort(key=lambda kind: (isinstance(kind, str), kind))
        places = np.linspace(0, 1, len(kinds)).tolist() if len(kinds) > 1 else [0.5]
        labels = [kind if isinstance(kind, str) else f"{kind:.4g}" for kind in kinds]
        heights = np.array([places[kinds.index(value)] for value in values])
        return heights, dict(zip(places, labels, strict=True))
    numbers = np.array(values, float)
    scaled = np.log(numbers) if name in SEARCH_SPACE and SEARCH_SPACE[name].log else numbers
    form = ".4f" if name == _SCORE else ".4g" if numbers.max() >= 1000 else ".3g"
    ticks = {0.0: format(numbers.min(), form), 1.0: format(numbers.max(), form)}
    return (scaled - scaled.min()) / np.ptp(scaled), ticks


def _plot_curves(ranked: Sequence[Tried], path: Path) -> None:
    with figure(path, 9, 4) as drawing:
        panels = drawing.subplots(1, 2)
        titles = {"macro_f1": _SCORE, "loss": "cross-entropy"}
        for axes, (key, title) in zip(panels, titles.items(), strict=True):
            lines = {}
            for trial in ranked:
                kind = (
                    "best" if trial is ranked[-1] else "stopped early" if trial.pruned else "ran on"
                )
                colour, width = {"best": ("C1", 2.2), "ran on": ("C0", 0.9)}.get(kind, ("0.6", 0.7))
                x, y = zip(*((p.step, getattr(p, key)) for p in trial.curve), strict=True)
                mark = "x" if trial.pruned else "."
                (lines[kind],) = axes.plot(x, y, c=colour, lw=width, marker=mark, markevery=[-1])
            values = np.array([getattr(p, key) for trial in ranked for p in trial.curve])
            low, high = np.quantile(values, [0, _SHOWN] if key == "loss" else [1 - _SHOWN, 1])
            margin = max(high - low, 1e-3) / 10
            axes.set(
                xlabel="step", ylabel=f"{title} on validation", ylim=(low - margin, high + margin)
            )
            axes.xaxis.get_major_locator().set_params(integer=True)
        drawing.legend(lines.values(), lines.keys(), loc="outside upper center", ncols=3)
