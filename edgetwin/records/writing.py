"""Recordings and result tables to files."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from numpy.typing import ArrayLike

from edgetwin.errors import InputError
from edgetwin.folder import writing_file
from edgetwin.recording import Recording
from edgetwin.records.cells import FORMULA_STARTS
from edgetwin.records.comtrade_writer import write_comtrade

TABLE_SUFFIXES = (".csv", ".csv.gz", ".tsv", ".parquet")
SUFFIXES = (*TABLE_SUFFIXES, ".cfg", ".cff")


def check_suffix(path: Path, suffixes: tuple[str, ...] = SUFFIXES) -> None:
    """Refuse a name whose format cannot be written."""
    if not path.name.lower().endswith(suffixes):
        raise InputError(f"cannot write {path}: end its name in one of {', '.join(suffixes)}.")


def write_recording(recording: Recording, path: Path) -> list[Path]:
    """Write the format that the suffix of `path` names, whole or not at all; returns the files."""
    check_suffix(path)
    suffix = path.suffix.lower()
    if suffix in {".cfg", ".cff"}:
        return write_comtrade(recording, path)
    with writing_file(path) as staging:
        if suffix == ".parquet":
            recording.table.to_parquet(staging, index=False)
        else:
            _write_text(recording.table, staging, suffix)
    return [path]


def write_table(columns: Mapping[str, ArrayLike], path: Path) -> None:
    """Write named columns; a short one is filled with empty cells."""
    table = pd.DataFrame({name: pd.Series(values) for name, values in columns.items()})
    write_recording(Recording(str(path), table), path)


def _write_text(table: pd.DataFrame, path: Path, suffix: str) -> None:
    """Through Arrow, which prints floats exactly and several times as fast as pandas."""

    import pyarrow
    import pyarrow.csv

    separator = "\t" if suffix == ".tsv" else ","
    header = io.StringIO()
    csv.writer(header, delimiter=separator, lineterminator="\n").writerow(map(_as_text, table))
    columns = [
        cells
        if pd.api.types.is_numeric_dtype(cells)
        else cells.astype("category").map(_as_text, "ignore")
        for _, cells in table.items()
    ]
    rows = pyarrow.table([pyarrow.array(cells) for cells in columns], names=list(table))
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator)
    with pyarrow.output_stream(
        str(path), compression="gzip" if suffix == ".gz" else None
    ) as stream:
        stream.write(header.getvalue().encode())
        pyarrow.csv.write_csv(rows, stream, options)


def _as_text(cell: object) -> str:
    """With a quote before what a spreadsheet would run as a formula. Our reader removes it."""
    text = str(cell)
    return f"'{text}" if text.startswith(FORMULA_STARTS) else text
