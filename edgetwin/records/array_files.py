"""Files of typed columns or named arrays: Parquet, NumPy and MATLAB."""

import subprocess
import sys
import tempfile
import zipfile
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from edgetwin.errors import InputError
from edgetwin.recording import plain_name
from edgetwin.records import limits
from edgetwin.records.cells import plain_text, tidied
from edgetwin.records.headers import Header, read_header, split_units
from edgetwin.records.sheet import Sheet

HEADER_ROWS = 8  # of a cell array that names a matrix's columns, as `xlsread` returns


def read_parquet(path: Path) -> Sheet:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        about = file.metadata
        limits.check_shape(path, about.num_rows, about.num_columns)
        groups = map(about.row_group, range(about.num_row_groups))
        limits.check_bytes(path, sum(group.total_byte_size for group in groups))
        table = file.read().to_pandas(ignore_metadata=True)
    table = table.drop(columns="__index_level_0__", errors="ignore")
    return _sheet(path, [cells for _, cells in table.items()], split_units(list(table)), {})


def read_numpy(path: Path) -> Sheet:
    if path.suffix.lower() == ".npy":
        return _from_arrays(path, {"": np.load(path, mmap_mode="r", allow_pickle=False)})
    return _from_arrays(path, _load_archive(path, path))


def read_matlab(path: Path) -> Sheet:
    """In a process of its own: a damaged file can crash the native readers."""
    with tempfile.TemporaryDirectory() as scratch:
        archive = Path(scratch) / "arrays.npz"
        command = [sys.executable, "-P", "-m", "edgetwin.records.matlab", str(path), str(archive)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode == InputError.exit_status:
            raise InputError(done.stdout.strip())
        if done.returncode:
            raise ValueError(done.stderr.strip().rpartition("\n")[2] or "its reader crashed")
        return _from_arrays(path, _load_archive(archive, path))


def _load_archive(archive: Path, path: Path) -> dict[str, NDArray[Any]]:
    with zipfile.ZipFile(archive) as entries:
        limits.check_bytes(path, sum(entry.file_size for entry in entries.infolist()))
    with np.load(archive, allow_pickle=False) as arrays:
        return dict(arrays)


def _from_arrays(path: Path, arrays: Mapping[str, NDArray[Any]]) -> Sheet:
    """The arrays that share the longest length become columns; scalars become settings."""
    arrays = {
        (f"{name}.{field}" if name and field else name or field): array[field] if field else array
        for name, array in arrays.items()
        for field in array.dtype.names or ("",)
    }
    numeric = {name: array for name, array in arrays.items() if array.dtype.kind in "biufc"}
    scalars = {n: a.item() for n, a in numeric.items() if a.size == 1 and a.dtype.kind != "c"}
    settings = {plain_name(name.rpartition(".")[2]): float(x) for name, x in scalars.items()}
    if not (lengths := [max(a.shape) for n, a in numeric.items() if a.size > 1]):
        raise InputError(f"{path} holds no array of numbers. Save plain vectors or a matrix.")
    rows = len(arrays[""]) if "" in arrays else max(lengths)  # a .npy is as it was saved
    blocks = {n: _upright(a, rows) for n, a in arrays.items() if rows in a.shape and a.size}
    limits.check_shape(path, rows, sum(block.shape[1] for block in blocks.values()))
    if complex_names := [name for name, block in blocks.items() if block.dtype.kind == "c"]:
        raise InputError(f"{path}: {complex_names[0]!r} is complex. Save its parts separately.")
    texts = [np.atleast_2d(a) for n, a in arrays.items() if a.dtype.kind == "U" and n not in blocks]
    blocks = {n: b for n, b in blocks.items() if b.dtype.kind in "biufmM" or b.shape[1] == 1}
    columns = [pd.Series(np.array(column)) for block in blocks.values() for column in block.T]
    return _sheet(path, columns, _header(blocks, texts), settings)


def _upright(array: NDArray[Any], rows: int) -> NDArray[Any]:
    array = np.moveaxis(array, array.shape.index(rows), 0).reshape(rows, -1)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _header(blocks: Mapping[str, NDArray[Any]], texts: list[NDArray[Any]]) -> Header:
    """A vector is called by its name, without its structure's; a matrix's columns by text."""
    short = Counter(name.rpartition(".")[2] for name in blocks)
    names: list[str] = []
    units: list[str] = []
    for full, block in blocks.items():
        name, width = full.rpartition(".")[2], block.shape[1]
        name = name if short[name] == 1 else full
        cells = [t.reshape(-1, width) for t in texts if width in (t.shape[1], t.size) and width > 1]
        if cells:
            rows = [[plain_text(cell) for cell in row] for row in cells[0][:HEADER_ROWS]]
            header = read_header(rows, range(width), width)
        else:
            numbered = [f"{name}_{k + 1}" if len(blocks) > 1 else "" for k in range(width)]
            header = Header(tuple(numbered) if width > 1 else (name,), ("",) * width)
        names += header.names
        units += header.units
    return Header(split_units(names).names, tuple(units))


def _sheet(
    path: Path, columns: list[pd.Series], header: Header, settings: Mapping[str, float]
) -> Sheet:
    tidy = [c if c.dtype.kind in "biufmM" else tidied(c, ".", str(path)) for c in columns]
    return Sheet(pd.DataFrame(dict(enumerate(tidy)), copy=False), header, settings)
