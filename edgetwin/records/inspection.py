"""`inspect`: what the reader understood of a recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgetwin.arrays import Array
from edgetwin.errors import InputError
from edgetwin.plotting import envelope, figure
from edgetwin.recording import Column, Recording
from edgetwin.records.reading import read_runs, split_runs
from edgetwin.records.sampling import gaps, is_even, sample_rate

PLOTTED_UNITS, PLOTTED_CHANNELS = 8, 8


@dataclass(frozen=True)
class Channel:
    """A column other than time. Text has `values` and no range."""

    name: str
    unit: str | None
    min: float | None
    max: float | None
    missing: int
    values: tuple[str, ...] = ()


@dataclass(frozen=True)
class Inspection:
    """A recording, or a set of runs, in summary."""

    rows: int
    runs: int
    time_column: str | None
    sample_rate: float | None  # Hz; the median over runs
    duration: float | None  # s, summed over runs
    frequency: float | None  # Hz, nominal
    gaps: int
    repeated_stamps: int
    channels: tuple[Channel, ...]
    notes: tuple[str, ...]
    plot: Path | None


def inspect(
    record: str | Path,
    *,
    time: Column | None = None,
    run: Column | None = None,
    plot: str | Path | None = None,
) -> Inspection:
    """Summarise a file or a folder of runs, and draw its first run to the PNG file `plot`."""
    if plot is not None and Path(plot).suffix.lower() != ".png":
        raise InputError(f"cannot write the plot {plot}: end its name in .png.")
    runs = read_runs([Path(record)], time=time, run=run, aligned=False)
    if run is None:
        runs = [part for r in runs for part in (split_runs(r, "run") if r.find("run") else [r])]
    timed = [(r, r.time) for r in runs if r.time_column]
    rates = [rate for _, t in timed if np.isfinite(rate := sample_rate(t))]
    names = dict.fromkeys(name for r in runs for name in r.names if name != r.time_column)
    channels = tuple(_channel(name, [r for r in runs if name in r.table]) for name in names)
    if plot is not None:
        _draw(runs[0], Path(plot))
    notes = [note for r, t in timed for note in _timing_notes(r, t)][:10]
    if rates and max(rates) > 1.01 * min(rates):
        notes.append(f"The runs' sample rates differ: {min(rates):.6g} Hz to {max(rates):.6g} Hz.")
    return Inspection(
        rows=sum(map(len, runs)),
        runs=len(runs),
        time_column=runs[0].time_column,
        sample_rate=float(np.median(rates)) if rates else None,
        duration=sum(float(t[-1] - t[0]) for _, t in timed) if timed else None,
        frequency=runs[0].frequency,
        gaps=sum(len(gaps(t)) for _, t in timed),
        repeated_stamps=sum(int(np.count_nonzero(t[1:] == t[:-1])) for _, t in timed),
        channels=channels,
        notes=tuple(notes),
        plot=None if plot is None else Path(plot),
    )


def _channel(name: str, runs: Sequence[Recording]) -> Channel:
    unit = runs[0].units.get(name)
    missing = sum(int(run.table[name].isna().sum()) for run in runs)
    if not runs[0].is_numeric(name):
        values = sorted({str(value) for run in runs for value in run.table[name].dropna().unique()})
        return Channel(name, unit, None, None, missing, tuple(values[:50]))
    columns = (run.numbers(name, unit, gaps=True) for run in runs)
    ends = np.array([(np.fmin.reduce(values), np.fmax.reduce(values)) for values in columns])
    if np.isnan(ends).all():
        return Channel(name, unit, None, None, missing)
    return Channel(name, unit, float(np.nanmin(ends)), float(np.nanmax(ends)), missing)


def _timing_notes(run: Recording, time: Array) -> list[str]:
    notes = []
    if (after := gaps(time)).size:
        row = int(after[0])
        notes.append(
            f"{len(after):,} gap(s), the first from {time[row - 1]:.9g} s to {time[row]:.9g} s, "
            f"before {run.place(row)}."
        )
    if (repeats := np.flatnonzero(time[1:] == time[:-1])).size:
        notes.append(
            f"{len(repeats):,} repeated time stamp(s), first at {run.place(repeats[0] + 1)}."
        )
    if not notes and not is_even(time):
        steps = np.diff(time)
        notes.append(
            f"{run.source} has uneven steps, of {steps.min():.6g} s to {steps.max():.6g} s."
        )
    return notes


def _draw(run: Recording, path: Path) -> None:
    """One panel per unit; channels without a unit are grouped by the start of their names."""
    x = run.time if run.time_column else np.arange(len(run), dtype=float)
    panels: dict[str, list[str]] = {}
    for name in run.names:
        if name != run.time_column and run.is_numeric(name) and run.table[name].nunique() > 1:
            group = run.units.get(name) or name.split("_")[0].rstrip("0123456789") or "value"
            panels.setdefault(group, []).append(name)
    shown = list(panels.items())[:PLOTTED_UNITS] or [("no channel varies", [])]
    with figure(path, 10, 1 + 1.6 * len(shown)) as drawing:
        axes = drawing.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
        for panel, (group, names) in zip(axes, shown, strict=True):
            for name in names[:PLOTTED_CHANNELS]:
                panel.plot(*envelope(x, run.numbers(name, gaps=True)), label=name[:30], lw=0.8)
            panel.set_ylabel(group)
            if names:
                title = (
                    f"first {PLOTTED_CHANNELS} of {len(names)}"
                    if len(names) > PLOTTED_CHANNELS
                    else None
                )
                panel.legend(
                    loc="center left",
                    bbox_to_anchor=(1, 0.5),
                    fontsize=7,
                    title=title,
                    labelspacing=0.2,
                )
        axes[0].set_title(Path(run.source).name + (f", run {run.run}" if run.run else ""))
        axes[-1].set_xlabel("time (s)" if run.time_column else "row")
