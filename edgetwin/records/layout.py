"""How a text table is laid out, judged from its first lines."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import mean

from edgetwin.records.cells import (
    MISSING,
    Decimal,
    decimal_mark,
    is_number,
    is_stamp,
    is_value,
    plain_text,
)
from edgetwin.records.headers import Header, Row, read_header, read_settings
from edgetwin.records.timebase import is_time_name

SPACES = " "  # as a separator: any run of blanks
SETTING_ROWS = 12  # the most rows of numbers in a row that a header may hold
JUDGED_ROWS = 30  # the last of the sample, which are past any header


@dataclass(frozen=True)
class Layout:
    """What the parser needs to know."""

    separator: str
    decimal: Decimal
    skipped_lines: int  # above the first row of data
    width: int
    filled: tuple[int, ...]  # the columns that most rows fill
    words: tuple[int, ...]  # those of them that hold text
    header: Header
    header_width: int  # cells in its widest row
    settings: dict[str, float]


def records(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not a blank line, and the number from 1 of the line where it starts."""
    if separator == SPACES:
        lines = (" ".join(line.split()) for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 1
    for cells in reader:
        if len(cells) > 1 or (cells and cells[0].strip()):
            yield start, cells
        start = reader.line_num + 1


def find_layout(lines: Sequence[str]) -> Layout | None:
    """None if no row of numbers stands among `lines`."""
    separator = _separator([line for line in lines if line.strip(" \t\n,;|")][-JUDGED_ROWS:])
    numbered = [(n, [plain_text(c) for c in cells]) for n, cells in records(lines, separator)]
    numbered = [(n, row) for n, row in numbered if any(row)]
    rows = [row for _, row in numbered]
    judged = [row for row in rows if any(map(is_value, row))][-JUDGED_ROWS:]
    judged = judged[len(judged) // 3 :]
    if not judged:
        return None
    by_column = [[_cell(row, c) for row in judged] for c in range(max(map(len, judged)))]
    filled = [c for c, cells in enumerate(by_column) if mean(map(bool, cells)) >= 0.5]
    values = [c for c in filled if mean(is_value(x) or x in MISSING for x in by_column[c]) >= 0.5]
    stamps = [
        c for c in values if mean(is_stamp(x) and not is_number(x) for x in by_column[c]) >= 0.5
    ]
    first = _first_data_row(rows, [c for c in values if c not in stamps], stamps)
    if first is None:
        return None
    width = max(map(len, rows[first:]))
    above = [_uncommented(row, separator) for row in rows[:first]]
    return Layout(
        separator=separator,
        decimal=decimal_mark((_cell(r, c) for r in rows[first:] for c in values), separator),
        skipped_lines=numbered[first][0] - 1,
        width=width,
        filled=tuple(filled),
        words=tuple(c for c in filled if c not in values),
        header=read_header(above, filled, width),
        header_width=max(map(len, above), default=0),
        settings=read_settings(
            [[" ".join(row)] for row in above] if separator == SPACES else above
        ),
    )


def _cell(row: Row, column: int) -> str:
    return row[column] if column < len(row) else ""


def _uncommented(row: list[str], separator: str) -> list[str]:
    """Without the mark that NumPy and MATLAB put before a header."""
    if separator == SPACES and row[0] in {"#", "%"}:
        return row[1:]
    return [row[0].lstrip("#% ") or row[0], *row[1:]]


def _separator(lines: Sequence[str]) -> str:
    def rows(separator: str) -> list[list[str]]:
        return [[cell.strip() for cell in cells] for _, cells in records(lines, separator)] or [[]]

    def splits(row: list[str]) -> bool:
        return len(row) > 1 and any(map(is_value, row)) and not row[0].endswith((",", ";"))

    def share(separator: str) -> tuple[float, int]:
        cells = [cell for row in rows(separator) for cell in row if cell]
        return mean([*map(is_value, cells)] or [0]), len(cells)

    for separator in "\t;|":  # unlike a comma or a space, these never stand inside a value
        if mean(map(splits, rows(separator))) >= 0.5:
            return separator
    return max((",", SPACES), key=share) if mean(map(splits, rows(SPACES))) >= 0.5 else ","


def _first_data_row(
    rows: Sequence[Row], numbers: Sequence[int], stamps: Sequence[int]
) -> int | None:
    """`numbers` and `stamps` are the columns that hold each in the rows of data."""
    tests = {**dict.fromkeys(numbers, is_number), **dict.fromkeys(stamps, is_stamp)}

    def share(row: Row) -> float:
        return mean(
            c < len(row) and (test(row[c]) or row[c] in MISSING) for c, test in tests.items()
        )

    def first_from(start: int) -> int | None:
        full = (k for k in range(start, len(rows)) if share(rows[k]) == 1)
        return next((k for k in full if any(rows[k][c] for c in tests)), None)

    def is_heading(row: Row) -> bool:
        return len(tests) > 1 and share(row) == 0 and all(_cell(row, c) for c in tests)

    first = first_from(0) if tests else None
    # An instrument's settings may be numbers too. Headings follow them, or a key stands before.
    while first is not None:
        ahead = range(first + 1, min(first + SETTING_ROWS, len(rows) - 1))
        heading = next((k for k in ahead if is_heading(rows[k])), None)
        is_keyed = 0 not in tests and rows[first][0] and not rows[-1][0]
        if heading is None or (first and is_heading(rows[first - 1]) and not is_keyed):
            return _with_damaged_rows(rows, first, share)
        first = first_from(heading)
    return None


def _with_damaged_rows(rows: Sequence[Row], first: int, share: Callable[[Row], float]) -> int:
    """A row with bad cells is data, so that they are reported and the row is not lost."""
    while first and (share(above := rows[first - 1]) >= 0.5 or is_value(above[0])):
        if not any(map(is_value, above)) or len(above) < len(rows[first]) / 2:
            break
        if is_time_name(above[0]) or above[0].endswith(("=", ":")) or above[0].startswith("#"):
            break
        first -= 1
    counts = [str(k) for k in range(len(rows[0]))]  # the header that pandas gives an array
    fractional = len(rows) > 1 and not any(cell.lstrip("-").isdecimal() for cell in rows[1])
    return 1 if first == 0 and len(counts) > 1 and rows[0] == counts and fractional else first
