"""A table as a format's reader found it, before its time base is worked out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from edgetwin.records.headers import Header
from edgetwin.units import symbol


@dataclass(frozen=True)
class Sheet:
    """The table's columns are labelled by their place in the header, from 0."""

    table: pd.DataFrame
    header: Header
    settings: Mapping[str, float] = field(default_factory=dict)  # such as a sample interval
    locate: Callable[[int], str] = lambda row: f"row {row + 1}"
    blank_rows: Callable[[], Sequence[int]] = list  # rows of bare separators, unlike rows of NaN
    frequency: float | None = None  # Hz, nominal
    skews: Mapping[int, float] = field(default_factory=dict)  # s that a column was sampled late

    @property
    def names(self) -> list[str]:
        """A column without a name is called by its index."""
        given = [self.header.names[column] for column in self.table]
        return [name or (f"#{k}" if str(k) in given else str(k)) for k, name in enumerate(given)]

    @property
    def units(self) -> dict[str, str]:
        units = (self.header.units[column] for column in self.table)
        return {name: symbol(unit) for name, unit in zip(self.names, units, strict=True) if unit}
