"""Labels for runs that have no column of them: from their folders, or from a table of intervals."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from edgetwin.errors import InputError, suggestion
from edgetwin.recording import Recording
from edgetwin.records.reading import read_recording

LABEL = "label"  # the column that these functions add


def label_by_folder(runs: Sequence[Recording]) -> list[Recording]:
    """Label every row of a run with the name of the folder that holds its file."""
    return [_labelled(run, [Path(run.source).resolve().parent.name] * len(run)) for run in runs]


def label_by_intervals(
    runs: Sequence[Recording], path: Path, otherwise: str = "normal"
) -> list[Recording]:
    """Label from a table with columns start, end, label and, for several runs, file or run.

    Times are seconds on the run's own time column; an interval holds its start and not its end.
    Where intervals overlap, their labels are joined with "+".
    """
    table = read_recording(path)
    runs = [run for run in runs if Path(run.source).resolve() != path.resolve()]  # in their folder
    start = table.numbers(table.find("from") or "start", "s")
    end = table.numbers(table.find("to") or table.find("stop") or "end", "s")
    codes, names = table.labels(LABEL)
    applies = _runs_of_each_row(table, runs)
    labelled = []
    for number, run in enumerate(runs):
        time = run.time
        active = np.zeros((len(run), len(names)), dtype=bool)
        for row in np.flatnonzero(applies[:, number]).tolist():
            first, last = np.searchsorted(time, [start[row] - 1e-9, end[row] - 1e-9])
            if first >= last:
                raise InputError(
                    f"{table.place(row)}: {start[row]:g} s to {end[row]:g} s holds no sample of "
                    f"{run.source}, which runs from {time[0]:g} s to {time[-1]:g} s. Correct it."
                )
            active[first:last, codes[row]] = True
        changes = np.flatnonzero(np.append(True, (active[1:] != active[:-1]).any(axis=1)))
        texts = np.array(["+".join(names[active[at]]) or otherwise for at in changes], dtype=object)
        labelled.append(_labelled(run, texts.repeat(np.diff(changes, append=len(run)))))
    return labelled


def _runs_of_each_row(table: Recording, runs: Sequence[Recording]) -> np.ndarray:
    """(intervals, runs): whether the interval's `file` and `run` cells name that run."""
    spellings = {
        "file": [_file_names(Path(run.source)) for run in runs],
        "run": [{run.run} if run.run else _file_names(Path(run.source)) for run in runs],
    }
    keys = [key for key in spellings if table.find(key)]
    applies = np.ones((len(table), len(runs)), dtype=bool)
    for key in keys:
        codes, names = table.labels(key)
        applies &= np.array([[name in known for known in spellings[key]] for name in names])[codes]
    for row, count in enumerate(applies.sum(axis=1)):
        if count > 1:
            raise InputError(
                f"{table.place(row)} fits {count} runs. Say which in a column `file` or `run`."
            )
        if count == 0:
            cell = str(table.table[table.name(keys[0])].iloc[row])
            hint = suggestion(cell, (min(known, key=len) for known in spellings[keys[0]]))
            raise InputError(f"{table.place(row)}: no run is named {cell!r}. {hint}")
    return applies


def _file_names(path: Path) -> set[str]:
    return {path.stem, *("/".join(path.parts[first:]) for first in range(len(path.parts)))}


def _labelled(run: Recording, labels: ArrayLike) -> Recording:
    return replace(run, table=run.table.assign(**{LABEL: pd.Categorical(labels)}))
