"""A recording in memory, whatever file it came from."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from edgetwin.arrays import Array, IntArray, Mask
from edgetwin.errors import InputError, suggestion
from edgetwin.units import convert

Column: TypeAlias = str | int  # a name, or an index from 0
# A number as any locale spells it: 1.5e3, 1,5, 1 234.5, or 1.5- as in accounts.
NUMBER = re.compile(
    r"[-+−]?((\d[\d.,' ]*)?\d\.?|[.,]\d+)(e[-+−]?\d+|-)?|\(\d[\d.,]*\)|[-+]?inf(inity)?", re.I
)


def plain_name(name: str) -> str:
    """A column's name without the case, spaces and underscores that people vary."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


@dataclass(frozen=True)
class Recording:
    """Named columns of numbers or text. The table's index counts the file's rows from 0."""

    source: str
    table: pd.DataFrame
    time_column: str | None = None  # holds seconds
    units: Mapping[str, str] = field(default_factory=dict)  # where the file states them
    frequency: float | None = None  # Hz, where the file states a nominal one
    run: str | None = None  # which of the file's runs this is
    locate: Callable[[int], str] = lambda row: f"row {row + 1}"

    def __len__(self) -> int:
        return len(self.table)

    @property
    def names(self) -> list[str]:
        return list(self.table.columns)

    @property
    def time(self) -> Array:
        """Seconds, never decreasing. Stamps may repeat, and their steps may be uneven."""
        if self.time_column is None:
            raise InputError(f"{self.source} has no column that is clearly time. Name it.")
        time = self.numbers(self.time_column)
        if (back := np.flatnonzero(time[1:] < time[:-1])).size:
            row = int(back[0]) + 1
            raise InputError(
                f"{self.place(row)}: time goes back from {time[row - 1]:.6g} s to "
                f"{time[row]:.6g} s.\nIf the file holds several runs, name their column with --run."
            )
        return time

    def place(self, row: int) -> str:
        """Where a row stands in its file, for a message."""
        return f"{self.locate(int(self.table.index[row]))} of {self.source}"

    def find(self, column: Column) -> str | None:
        """The file's own name for `column`, regardless of case and spaces; None if absent."""
        names = self.names
        if column in names:
            return str(column)
        if isinstance(column, int) or column.isdecimal():
            return names[int(column)] if 0 <= int(column) < len(names) else None
        wanted = plain_name(column)
        matches = [
            name
            for name in names
            if wanted == plain_name(name)
            or wanted
            in {plain_name(f"{name}{a}{self.units.get(name)}{b}") for a, b in ("()", "[]")}
        ]
        if len(matches) > 1:
            raise InputError(
                f"{self.source}: {column!r} could be any of {matches}. Give one exactly."
            )
        return matches[0] if matches else None

    def name(self, column: Column) -> str:
        """As `find`, but a miss is an error that suggests the nearest name."""
        if (name := self.find(column)) is None:
            hint = suggestion(str(column), self.names)
            raise InputError(f"{self.source} has no column {column!r}. {hint}")
        return name

    def is_numeric(self, column: Column) -> bool:
        """Whether most filled cells are numbers, so that any other cell is a mistake."""
        cells = self.table[self.name(column)]
        if pd.api.types.is_numeric_dtype(cells):
            return True
        counts = cells.value_counts()
        numeric = [NUMBER.fullmatch(str(cell)) is not None for cell in counts.index]
        return bool(2 * counts[numeric].sum() > counts.sum())

    def numbers(
        self,
        column: Column,
        unit: str | None = None,
        *,
        gaps: bool = False,
        infinities: bool = False,
    ) -> Array:
        """A column as floats, converted to `unit` where the file states another.

        Text is an error. So is an empty cell, unless `gaps` lets it be NaN, and an infinity.
        """
        name = self.name(column)
        cells = self.table[name]
        if pd.api.types.is_numeric_dtype(cells):
            values: Array = cells.to_numpy(np.float64, na_value=np.nan)
        else:
            codes, distinct = pd.factorize(cells)  # the reader left as text what is no number
            known = [cell if isinstance(cell, Real) else np.nan for cell in distinct]
            values = np.array([*known, np.nan], dtype=np.float64)[codes]
        bad = np.isnan(values) if infinities else ~np.isfinite(values)
        if gaps and bad.any():
            bad &= cells.notna().to_numpy()
        if bad.any():
            row = int(bad.argmax())
            cell = cells.iloc[row]
            found = "is empty" if pd.isna(cell) else f"holds {str(cell)!r}, not a finite number"
            remedy = "Correct that cell."
            if isinstance(cell, str) and NUMBER.fullmatch(cell):
                remedy = "Use one decimal mark throughout, and no thousands separator."
            raise InputError(f"{self.place(row)}: column {name!r} {found}. {remedy}")
        if unit is None or not self.units.get(name):
            return values
        return convert(values, self.units[name], unit, f"column {name!r} of {self.source}")

    def labels(self, column: Column) -> tuple[IntArray, NDArray[np.str_]]:
        """A column as text: each row's index into the distinct values, and those, sorted."""
        name = self.name(column)
        codes, distinct = pd.factorize(self.table[name])
        if (codes < 0).any():
            place = self.place(int(codes.argmin()))
            raise InputError(f"{place}: column {name!r} is empty. Fill in that cell.")
        texts = [f"{v:.15g}" if isinstance(v, float) else str(v).strip() for v in distinct]
        values, merged = np.unique(texts, return_inverse=True)
        return merged[codes], values

    def rows(self, which: slice | IntArray | Mask) -> Self:
        """The same recording with only some of its rows."""
        return replace(self, table=self.table.iloc[which])
