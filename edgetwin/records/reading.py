"""The one reader that serves every command."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from edgetwin.arrays import Array
from edgetwin.errors import InputError
from edgetwin.recording import Column, Recording


def read_recording(path: Path, time: Column | None = None) -> Recording:
    """Read one file. `time` names the time column where its name does not give it away."""
    try:
        first = pd.read_csv(path, nrows=1, header=None)
        headed = not all(map(pd.api.types.is_numeric_dtype, first.dtypes))
        table = pd.read_csv(path, header=0 if headed else None, float_precision="round_trip")
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    recording = Recording(str(path), table.rename(columns=str))
    found = (
        (recording.find("t") or recording.find("time")) if time is None else recording.name(time)
    )
    return replace(recording, time_column=found)


def read_runs(
    paths: Sequence[Path], *, time: Column | None = None, run: Column | None = None
) -> list[Recording]:
    """One recording per run: each file, each file of a folder, or each value of column `run`."""
    runs = []
    for path in paths:
        recording = read_recording(path, time)
        if run is None:
            runs.append(recording)
            continue
        codes, _ = recording.labels(run)
        runs += [recording.rows(codes == code) for code in pd.unique(codes)]
    return runs


def read_matrix(path: Path, names: Sequence[str]) -> Array:
    """A model's inputs, (rows, len(names)): by name, or else in order. NaN and ±inf are kept."""
    values: Array = read_recording(path).table.to_numpy(np.float64)
    if values.shape[1] != len(names):
        raise InputError(f"{path} has {values.shape[1]} columns; the model takes {len(names)}.")
    return values
