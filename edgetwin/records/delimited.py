"""Text tables: CSV, TSV and columns of numbers, plain or gzipped."""

import gzip
import io
import re
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, cast

import numpy as np
import pandas as pd

from edgetwin.errors import InputError
from edgetwin.records import limits
from edgetwin.records.cells import MISSING, tidied
from edgetwin.records.encoding import encoding_of
from edgetwin.records.layout import SPACES, Layout, find_layout, records
from edgetwin.records.sheet import Sheet

SAMPLE_LINES = 400  # a header may be nearly this long
SAMPLE_BYTES = 4 * 1024**2
SIDE_NOTE_ROWS = 40  # oscilloscopes list their settings beside the first rows
DEFLATE_RATIO = 1032  # the most that gzip can expand


@dataclass(frozen=True)
class _Text:
    """A file's text, which can be read again to find a row's line."""

    path: Path
    open: Callable[[], IO[bytes]]
    encoding: str

    def rows(self, layout: Layout) -> Iterator[tuple[int, list[str]]]:
        with io.TextIOWrapper(self.open(), self.encoding, errors="replace") as lines:
            for number, cells in records(
                islice(lines, layout.skipped_lines, None), layout.separator
            ):
                yield number + layout.skipped_lines, cells

    def line(self, layout: Layout, row: int) -> int:
        return next(islice(self.rows(layout), row, None), (row + 1, []))[0]


def read_text_file(path: Path) -> Sheet:
    """A text table in a file."""
    size = path.stat().st_size
    if path.suffix.lower() != ".gz":
        return read_text(path, lambda: path.open("rb"), size)
    if size * DEFLATE_RATIO > limits.MAX_BYTES:
        with gzip.open(path) as stream:
            while stream.read(1 << 22):
                limits.check_bytes(path, size := stream.tell())
    return read_text(path, lambda: cast(IO[bytes], gzip.open(path)), size)


def read_text(path: Path, opener: Callable[[], IO[bytes]], size: int, row: str = "line") -> Sheet:
    """The table in the `size` bytes that `opener` gives. Messages call a line a `row`."""
    with opener() as stream:
        sample = stream.read(SAMPLE_BYTES)
    whole = len(sample) < SAMPLE_BYTES
    if not sample.strip():
        raise InputError(f"{path} is empty. Export it again.")
    if (encoding := encoding_of(sample[: _cut(sample)])) is None:
        raise InputError(f"{path} is not text, nor a format that its extension names.")
    text = _Text(path, opener, encoding)
    lines = list(io.StringIO(sample.decode(encoding, "replace").lstrip("\ufeff"), newline=None))
    limits.check_shape(path, 1, max(max(map(line.count, ",;\t")) for line in lines[:SAMPLE_LINES]))
    layout = find_layout(lines[: SAMPLE_LINES if whole else min(SAMPLE_LINES, len(lines) - 1)])
    if layout is None:
        raise InputError(
            f"{path} has no rows of numbers in its first {SAMPLE_LINES} lines. Is it a recording?"
        )
    limits.check_shape(path, size * len(lines) // len(sample), layout.width)
    table = _parse(text, layout)
    if layout.filled[-1] in table and table[layout.filled[-1]].isna().any():
        _refuse_short_rows(text, layout)
    table = _without_strays(table, text, layout)
    for column in table:
        if not pd.api.types.is_numeric_dtype(table[column]):
            table[column] = tidied(table[column], layout.decimal, str(path))
    return Sheet(
        table,
        layout.header,
        layout.settings,
        locate=lambda index: f"{row} {text.line(layout, index)}",
        blank_rows=lambda: [
            k for k, (_, c) in enumerate(text.rows(layout)) if not "".join(c).strip()
        ],
    )


def _cut(sample: bytes) -> int:
    """The end of a whole line near 64 kB, at an even offset so that UTF-16 is not split."""
    ends = (found.end() for found in re.finditer(rb"\n\0?", sample) if found.end() % 2 == 0)
    return next((end for end in ends if end > 65_536), len(sample))


def _parse(text: _Text, layout: Layout) -> pd.DataFrame:
    with text.open() as raw, warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # `tidied` reads such columns
        stream = io.TextIOWrapper(raw, text.encoding.replace("utf_8", "utf_8_sig"), "replace")
        deque(islice(stream, layout.skipped_lines), maxlen=0)
        try:
            return pd.read_csv(
                stream,
                sep=r"\s+" if layout.separator == SPACES else layout.separator,
                decimal=layout.decimal,
                header=None,
                names=range(layout.width),
                dtype=dict.fromkeys(layout.words, "category"),
                skipinitialspace=True,
                keep_default_na=False,
                na_values=MISSING,
            )
        except pd.errors.ParserError as error:
            for number, cells in text.rows(layout):
                if len(cells) > layout.width:
                    raise _uneven(text, number, len(cells), layout.width) from error
            raise InputError(
                f"{text.path} has a quote that is never closed. Is it cut off?"
            ) from error


def _uneven(text: _Text, line: int, found: int, expected: int) -> InputError:
    remedy = "Is the file cut off?" if found < expected else "Does a value hold the separator?"
    return InputError(
        f"line {line} of {text.path} has {found} values where {expected} are expected. {remedy}"
    )


def _refuse_short_rows(text: _Text, layout: Layout) -> None:
    """The parser fills a short row with empty cells, which would hide a shifted or cut one."""
    needed = layout.filled[-1] + 1
    for number, cells in text.rows(layout):
        if len(cells) < needed and "".join(cells).strip(" \x1a"):
            raise _uneven(text, number, len(cells), needed)


def _without_strays(table: pd.DataFrame, text: _Text, layout: Layout) -> pd.DataFrame:
    """Drop the nameless columns that trailing separators and side notes make."""
    names, last = layout.header.names, layout.filled[-1]
    for column in [c for c in table if not names[c]]:
        used = np.flatnonzero(table[column].notna())
        touches_data = column == last + 1 or (any(names) and layout.header_width <= column <= last)
        if used.size and touches_data:
            raise _uneven(text, text.line(layout, int(used[0])), column + 1, column)
        is_note = used.size and column not in layout.filled and used[-1] < SIDE_NOTE_ROWS
        is_arrow = column in layout.words and list(table[column].unique()) == ["->"]  # serial logs
        if not used.size or is_note or is_arrow:
            del table[column]
    return table
