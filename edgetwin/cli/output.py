"""What commands share: the --json option, tables and the JSON object."""

import json
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from edgetwin.verify.replay import Cost

PATH = click.Path(path_type=Path)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def print_json(result: object) -> None:
    """Print `result` as strict JSON: a number that is not finite becomes null."""
    click.echo(json.dumps(_finite(result), indent=2, default=str))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print left-aligned columns, never cut to fit the terminal."""
    cells = [[_printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        click.secho(line.rstrip(), bold=number == 0)


def costs_as_json(cost: "Cost | None") -> dict[str, object]:
    """Both units' keys; the one that was not counted holds nulls, never zeros."""
    costs: dict[str, object] = {u: {"mean": None, "max": None} for u in ("instructions", "cycles")}
    if cost is not None:
        costs[cost.unit] = {"mean": cost.mean, "max": cost.max}
    return costs


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)[1:-1]


def _finite(value: object) -> object:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
