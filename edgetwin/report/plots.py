"""Plots of a verification and of a run in the loop."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from edgetwin.plotting import envelope, figure
from edgetwin.verify.comparison import Comparison

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from edgetwin.verify.loop_trace import Trace

MOST_PANELS = 6


def plot_comparison(name: str, comparison: Comparison, path: Path) -> None:
    """The output that differs most for its range, on both sides, and that difference."""
    with np.errstate(invalid="ignore"):
        errors = comparison.device - comparison.reference
    sizes = np.abs(np.nan_to_num(errors, posinf=0, neginf=0)).max(axis=0)
    ranges = np.ptp(np.nan_to_num(comparison.reference, posinf=0, neginf=0), axis=0)
    worst = int(np.argmax(sizes / np.where(ranges > 0, ranges, np.inf)))
    rows = np.arange(len(errors), dtype=float)
    with figure(path, 10, 3.6) as drawing:
        both, difference = drawing.subplots(2, sharex=True, height_ratios=[2, 1])
        both.plot(*envelope(rows, comparison.reference[:, worst]), "0.7", lw=3, label="desktop")
        both.plot(*envelope(rows, comparison.device[:, worst]), "C0", lw=0.8, label="device")
        both.set(
            title=f"{name}: the output that differs most", ylabel=comparison.columns[worst][:30]
        )
        both.legend(loc="center left", bbox_to_anchor=(1, 0.5))
        difference.plot(*envelope(rows, errors[:, worst]), "C3", lw=0.8)
        difference.set(xlabel="row", ylabel="device − desktop")


def plot_trace(name: str, trace: "Trace", path: Path) -> None:
    """The plant with and without the device's action, the estimates, and the device's alarm."""
    estimates = list(trace.estimates.items())[: MOST_PANELS - 1]
    signals = list(trace.signals.items())[: min(3, MOST_PANELS - len(estimates))]
    count = len(signals) + len(estimates) + 1
    with figure(path, 10, 0.8 + 1.15 * count) as drawing:
        *panels, events = drawing.subplots(count, sharex=True, squeeze=False)[:, 0]
        for panel, (label, values) in zip(panels, signals, strict=False):
            if label in trace.unaided:
                panel.plot(trace.time, trace.unaided[label], "0.65", label="without the device")
            panel.plot(
                trace.time, values, "C0", label="with the device" if trace.unaided else "plant"
            )
            panel.set_ylabel(label.replace(" (", "\n("))
        for panel, (label, (estimate, truth)) in zip(
            panels[len(signals) :], estimates, strict=True
        ):
            panel.plot(trace.time, truth, "0.3", ls="--", label="truth")
            panel.plot(trace.time, estimate, "C0", label="device")
            panel.set_ylabel(label)
        for panel in {*panels[:1], *panels[len(signals) : len(signals) + 1]}:
            panel.legend(loc="center left", bbox_to_anchor=(1, 0.5))
        _draw_events(events, trace)
        drawing.suptitle(name)


def _draw_events(panel: "Axes", trace: "Trace") -> None:
    bars = {f"alarm: {n}": (trace.alarm == n, "C3") for n in dict.fromkeys(trace.alarm) if n}
    bars |= {n: (trace.action == n, "C2") for n in dict.fromkeys(trace.action) if n}
    for row, (active, colour) in enumerate(bars.values()):
        panel.fill_between(trace.time, row - 0.35, row + 0.35, where=active, color=colour)
    if trace.onset is not None:
        panel.axvline(trace.onset, color="0.3", ls=":")
    panel.set_yticks(range(max(len(bars), 1)), list(bars) or ["no alarm"], fontsize=7)
    panel.yaxis.tick_right()
    panel.set(xlabel="time (s)", ylim=(max(len(bars), 1) - 0.5, -0.5))
