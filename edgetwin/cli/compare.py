"""`edgetwin compare`."""

import signal
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgetwin.cli.diagnosis import (
    columns_option,
    flattened,
    number,
    record_options,
    training_options,
)
from edgetwin.cli.output import PATH, json_option, print_json, print_table

if TYPE_CHECKING:
    from edgetwin.compare.leaderboard import Entry

_FAMILIES = "Some of: lightgbm-focal, lightgbm, baselines, h2o, perceptron, tabnet, tabtransformer."


@click.command("compare")
@record_options
@click.option(
    "--out", default="comparison", show_default=True, type=PATH, help="The folder to write."
)
@columns_option("--families", "NAME,...", _FAMILIES)
@click.option("--budget", default=60.0, show_default=True, help="Seconds for each family.")
@training_options
@json_option
def command(records: tuple[Path, ...], out: Path, as_json: bool, **options: Any) -> None:
    """Train several families of classifier on one split, and rank them on unseen runs."""
    from edgetwin import api

    # A kill then stops H2O's server too, as Ctrl-C does.
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        board = api.compare(records, out, **options)
    finally:
        signal.signal(signal.SIGTERM, usual)
    entries = board.entries
    if as_json:
        print_json(asdict(board) | {"entries": [flattened(entry) for entry in entries]})
        return
    click.echo(f"Held out: {board.held_out_rows:,} samples of {len(board.held_out_runs)} run(s).\n")
    rows = [_summary(entry) for entry in entries]
    print_table(list(rows[0]), [list(row.values()) for row in rows])
    click.echo()
    print_table(
        ["F1", *entries[0].scores.per_class],
        [[e.name, *(number(c.f1, ".4f") for c in e.scores.per_class.values())] for e in entries],
    )
    click.echo(f"\nWrote {out}. Instructions (worst sample) and flash are measured on cortex-m4.")
    if exportable := [str(out / entry.name) for entry in entries if entry.cost]:
        click.echo(f"`export` takes: {', '.join(exportable)}")


def _summary(entry: "Entry") -> dict[str, object]:
    scores, cost = entry.scores, entry.cost
    return {
        "model": entry.name,
        "macro-F1": number(scores.macro_f1, ".4f"),
        "validation": number(entry.validation_f1, ".4f"),
        "alarm ms": number(scores.detection_ms.median, ".1f"),
        "p95": number(scores.detection_ms.p95, ".1f"),
        "missed": scores.missed_events,
        "false": scores.false_alarms,
        "trials": entry.trials,
        "train s": number(entry.training_seconds, ".1f"),
        "instructions": number(cost.instructions if cost else None, ","),
        "flash": number(cost.flash_bytes if cost else None, ","),
    }
