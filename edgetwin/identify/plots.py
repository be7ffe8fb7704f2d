"""The fit, its residuals and its convergence, as PNG files."""

from pathlib import Path

import numpy as np

from edgetwin.arrays import Array, Mask
from edgetwin.identify.assessment import KINDS, fitted_values
from edgetwin.identify.fit import Fit
from edgetwin.identify.record import Record
from edgetwin.plotting import figure

_MOST_LABELS = 16
_MOST_DOTS = 5000


def plot_fit(path: Path, record: Record, fit: Fit) -> None:
    """Measurements as dots, and the fitted motion of every bus as lines."""
    time, fitted = record.measurements.time, fitted_values(fit)
    some = slice(None, None, len(time) // _MOST_DOTS + 1)
    with figure(path) as drawing:
        panels = drawing.subplots(2, sharex=True)
        for kind, (panel, (quantity, unit)) in enumerate(zip(panels, KINDS, strict=True)):
            for bus, name in enumerate(record.swing.buses):
                dots = record.values[kind, some, bus]
                panel.plot(time[some], dots, ".", color=f"C{bus}", markersize=3, alpha=0.5)
                panel.plot(time, fitted[kind, :, bus], color=f"C{bus}", label=f"bus {name}")
            panel.set_ylabel(f"{quantity} ({unit})")
        panels[0].set_title("Measured (dots) and fitted (lines)")
        panels[1].set_xlabel("time (s)")
        if len(record.swing.buses) <= _MOST_LABELS:
            drawing.legend(*panels[0].get_legend_handles_labels(), loc="outside right upper")


def plot_residuals(path: Path, record: Record, fit: Fit) -> None:
    """Measured less fitted, with outliers marked at the edge of the panel."""
    time, used = record.measurements.time, record.noise(fitted_values(fit)).used
    left = record.values - fitted_values(fit)
    kinds = np.flatnonzero(used.any(axis=(1, 2)))
    with figure(path) as drawing:
        panels = drawing.subplots(len(kinds), sharex=True, squeeze=False)[:, 0]
        for kind, panel in zip(kinds, panels, strict=True):
            edge = 1.1 * np.abs(left[kind][used[kind]]).max()
            for bus in np.flatnonzero(used[kind].any(axis=0)):
                kept, trace = used[kind, :, bus], left[kind, :, bus]
                label = f"bus {record.swing.buses[bus]}"
                panel.plot(time[kept], trace[kept], color=f"C{bus}", linewidth=0.8, label=label)
                panel.plot(time[~kept], trace[~kept].clip(-edge, edge), "x", color=f"C{bus}")
            panel.set_ylabel("{} ({})".format(*KINDS[kind]))
        panels[0].set_title("Measured less fitted (× outlier)")
        panels[-1].set_xlabel("time (s)")
        if len(record.swing.buses) <= _MOST_LABELS:
            drawing.legend(*panels[0].get_legend_handles_labels(), loc="outside right upper")


def plot_convergence(path: Path, record: Record, fit: Fit, determined: Mask, steps: str) -> None:
    """How far each estimate was from its final value as the method went."""
    std = np.sqrt(np.diag(fit.covariance))
    distance: Array = np.abs(fit.history - fit.parameters) / std
    with figure(path, height=4) as drawing:
        panel = drawing.subplots()
        for index in np.flatnonzero(determined):
            panel.plot(distance[:, index], label=record.swing.parameter_names[index])
        panel.set_yscale("symlog", linthresh=0.1)
        panel.set_ylim(0, max(10, 2 * distance[:, determined].max(initial=0)))
        panel.yaxis.set_major_formatter("{x:g}")
        panel.locator_params(axis="x", integer=True)
        panel.set(title="Convergence", xlabel=steps)
        panel.set_ylabel("standard deviations from the final estimate")
        if 0 < determined.sum() <= _MOST_LABELS:
            drawing.legend(loc="outside right upper")
