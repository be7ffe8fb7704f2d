"""Excel workbooks. A sheet is laid out like a text table, so it is read as one."""

import csv
import io
import warnings
import zipfile
from datetime import datetime, time
from pathlib import Path

import openpyxl

from edgetwin.errors import InputError
from edgetwin.records import limits
from edgetwin.records.delimited import read_text
from edgetwin.records.sheet import Sheet

NOTE_ROWS = 20  # a sheet with no more rows of numbers than this, beside a longer one, is a note


def read_workbook(path: Path) -> Sheet:
    """The one sheet that holds a recording."""
    with zipfile.ZipFile(path) as archive:
        limits.check_bytes(path, sum(entry.file_size for entry in archive.infolist()))
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about styles, which do not matter here
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheets = {sheet.title: _as_csv(sheet) for sheet in book.worksheets}
    long = [title for title, (_, rows) in sheets.items() if rows > NOTE_ROWS]
    if len(long) > 1:
        raise InputError(
            f"{path} has data on several sheets ({', '.join(long)}). Save each as its own file."
        )
    content, _ = max(sheets.values(), key=lambda sheet: sheet[1])
    return read_text(path, lambda: io.BytesIO(content), len(content), row="row")


def _as_csv(sheet: "openpyxl.worksheet.worksheet.Worksheet") -> tuple[bytes, int]:
    """The sheet as text, and how many of its rows hold a number."""
    text = io.StringIO()
    writer, numeric = csv.writer(text, delimiter="\t"), 0
    sheet.reset_dimensions()  # some programs state a wrong size
    for row in sheet.iter_rows(values_only=True):
        numeric += any(isinstance(cell, int | float) for cell in row)
        writer.writerow(c.isoformat() if isinstance(c, datetime | time) else c for c in row)
    return text.getvalue().encode("utf-8-sig"), numeric
