"""What a component's check is given, and what it answers.

Each check is a module of this package with `def check(replay: Replay) -> Comparison`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from numpy.typing import ArrayLike

from edgetwin.arrays import Array, Rows
from edgetwin.component import Interface
from edgetwin.errors import InputError


class ForeignData(InputError):
    """The user's data is not of this component's kind. It may be another's, in the same image."""


@dataclass(frozen=True)
class Replay:
    """One component on the device, ready to be fed."""

    interface: Interface
    model: Path  # the firmware folder's copy of the model
    data: Path | None  # the user's --data
    run: Callable[[Rows], Rows]  # resets the component, then calls it once per row


@dataclass(frozen=True)
class Verdict:
    """One comparison and its outcome."""

    against: str  # such as "LightGBM", "float64 UKF" or "labels"
    quantity: str  # such as "raw score"
    error: float
    tolerance: float | None  # None: reported, not judged
    note: str = ""

    @property
    def passed(self) -> bool:
        return self.tolerance is None or self.error <= self.tolerance  # NaN fails


@dataclass(frozen=True)
class Comparison:
    """The device against its desktop reference."""

    verdicts: tuple[Verdict, ...]  # the first is the headline: its error is `max_error`
    mismatches: int  # rows outside the tolerance
    columns: tuple[str, ...]
    device: Array  # (rows, columns) in real units: what --outputs writes
    reference: Array  # the same from the desktop
    counts: Mapping[str, int] = field(default_factory=dict)  # such as near ties, counted apart
    places: Mapping[str, ArrayLike] = field(default_factory=dict)  # such as each row's run and time
