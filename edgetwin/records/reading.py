"""The one reader that serves every command."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from edgetwin.arrays import Array
from edgetwin.errors import EdgetwinError, InputError
from edgetwin.progress import progress
from edgetwin.recording import Column, Recording
from edgetwin.records import array_files, limits
from edgetwin.records.comtrade_reader import partner, read_comtrade
from edgetwin.records.delimited import read_text_file
from edgetwin.records.frequency import with_true_frequency
from edgetwin.records.sampling import without_skew
from edgetwin.records.sheet import Sheet
from edgetwin.records.timebase import with_time

SUFFIXES = ".cff .cfg .csv .dat .gz .mat .npy .npz .parquet .tsv .txt .xlsx".split()  # noqa: SIM905
# Sample 1 in binary, or samples 1 and 2 as whole numbers in text.
_COMTRADE_START = re.compile(rb"[\0\1]\0\0\0| *1,[-\d, ]+[\r\n]+ *2,[-\d, ]+[\r\n]")
SLOW_BYTES = 20_000_000  # a larger file shows progress


def read_recording(path: Path, time: Column | None = None, aligned: bool = True) -> Recording:
    """Read one file. `time` names the time column where its name does not give it away.

    Channels that a recorder sampled one after another are brought to one instant, if `aligned`.
    """
    sheet = _read_sheet(path)
    for column, skew in sheet.skews.items():
        if aligned and skew > 0:
            instants, values = (sheet.table[k].to_numpy() for k in (0, column))
            sheet.table[column] = without_skew(instants, values, skew)
    recording = _named(sheet, path)
    blank = np.ones(len(recording), dtype=bool)
    for _, cells in recording.table.items():
        if not (blank := blank & cells.isna().to_numpy()).any():
            break
    if blank.all():
        raise InputError(f"{path} holds no samples. Export it again.")
    recording = recording.rows(~blank) if blank.any() else recording
    return with_true_frequency(with_time(recording, time, sheet.settings))


def read_runs(
    paths: Sequence[Path],
    *,
    time: Column | None = None,
    run: Column | None = None,
    aligned: bool = True,
) -> list[Recording]:
    """One recording per run: each file, each file of a folder, or each value of column `run`."""
    runs = []
    for file in record_files(paths):
        recording = read_recording(file, time, aligned)
        runs += [recording] if run is None else split_runs(recording, run)
    return runs


def split_runs(recording: Recording, run: Column) -> list[Recording]:
    """The rows of each value of column `run`, in the order in which the values first appear."""
    codes, names = recording.labels(run)
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return [
        replace(recording.rows(_as_slice(groups[code])), run=str(names[code]))
        for code in pd.unique(codes)
    ]


def record_files(paths: Sequence[Path]) -> list[Path]:
    """`paths`, with each folder replaced by the recordings anywhere under it; each file once."""
    files: dict[Path, Path] = {}
    for path in paths:
        found = (
            sorted(f for f in path.rglob("*") if _is_record(f, path)) if path.is_dir() else [path]
        )
        if not found:
            raise InputError(f"{path} holds no recordings. Looked for {' '.join(SUFFIXES)}.")
        for file in map(_main_file, found):
            files.setdefault(file.resolve(), file)
    return list(files.values())


def read_matrix(path: Path, names: Sequence[str]) -> Array:
    """A model's inputs, (rows, len(names)): by name, or else in order. NaN and ±inf are kept."""
    sheet = _read_sheet(path)
    recording = _named(sheet, path)
    if recording.table.isna().all(axis=1).any():
        recording = replace(recording, table=recording.table.drop(index=sheet.blank_rows()))
    named = any(sheet.header.names) and not all(name.isdecimal() for name in recording.names)
    found = [recording.find(name) if named else None for name in names]
    if all(found):
        columns = [str(name) for name in found]
    elif any(found):
        columns = [recording.name(name) for name in names]  # raises, with the nearest name
    elif len(columns := recording.names) != len(names):
        raise InputError(
            f"{path} has {len(columns)} columns, and the model takes {len(names)}. "
            "Give its inputs alone and in order, or name the columns as the model does."
        )
    return np.column_stack([recording.numbers(c, gaps=True, infinities=True) for c in columns])


def _as_slice(rows: np.ndarray) -> slice | np.ndarray:
    """A run of neighbouring rows as a slice, which copies nothing."""
    return slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] + 1 == len(rows) else rows


def _is_record(file: Path, folder: Path) -> bool:
    hidden = any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts)
    prose = file.stem.lower().startswith(("readme", "license", "licence", "notes"))
    return file.suffix.lower() in SUFFIXES and file.is_file() and not hidden and not prose


def _main_file(path: Path) -> Path:
    """A COMTRADE record goes by its .cfg, whichever of its files was named."""
    is_data = path.suffix.lower() == ".dat" and path.is_file()
    return (partner(path, ".cfg") if is_data else None) or path


def _named(sheet: Sheet, path: Path) -> Recording:
    table = sheet.table.set_axis(sheet.names, axis=1)
    return Recording(str(path), table, None, sheet.units, sheet.frequency, locate=sheet.locate)


def _read_sheet(path: Path) -> Sheet:
    if not path.is_file():
        state = (
            "is a folder; give one of its files"
            if path.is_dir()
            else "does not exist. Check the path"
        )
        raise InputError(f"{path} {state}.")
    path = _main_file(path)
    limits.check_bytes(path, size := path.stat().st_size)
    try:
        if size < SLOW_BYTES:
            return _read_format(path)
        with progress(f"Reading {path}"):
            return _read_format(path)
    except EdgetwinError:
        raise
    except MemoryError as error:
        raise InputError(f"{path} does not fit in memory. Split it into several runs.") from error
    except PermissionError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from error
    except Exception as error:  # each format's library has its own ways to say "corrupt"
        reason = " ".join(str(error).split())[:160] or type(error).__name__
        raise InputError(
            f"{path} is damaged, cut off, or not what its extension says ({reason}). "
            "Export it again."
        ) from error


def _read_format(path: Path) -> Sheet:
    match path.suffix.lower():
        case ".cfg" | ".cff":
            return read_comtrade(path)
        case ".xlsx" | ".xlsm":
            from edgetwin.records.spreadsheet import read_workbook

            return read_workbook(path)
        case ".xls" | ".ods":
            raise InputError(f"{path} is a kind of workbook that is not read. Save it as .xlsx.")
        case ".parquet" | ".pq":
            return array_files.read_parquet(path)
        case ".npy" | ".npz":
            return array_files.read_numpy(path)
        case ".mat":
            return array_files.read_matlab(path)
        case ".dat" if _COMTRADE_START.match(_first_bytes(path)):
            raise InputError(
                f"{path} is COMTRADE data, and there is no {path.stem}.cfg beside it to give its "
                "channels and scales. Copy both files of the record."
            )
    return read_text_file(path)


def _first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)
