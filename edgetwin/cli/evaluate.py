"""`edgetwin evaluate`."""

from pathlib import Path
from typing import Any

import click

from edgetwin.cli.diagnosis import flattened, number, print_scores, record_options
from edgetwin.cli.output import PATH, json_option, print_json, print_table

LISTED_EVENTS = 200


@click.command("evaluate")
@click.argument("model", type=PATH)
@record_options
@json_option
def command(model: Path, records: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Score a classifier on labelled records, or list the events in unlabelled ones.

    Columns have the names that they had in training, unless others are given.
    """
    from edgetwin import api

    result = api.evaluate(model, records, **options)
    if as_json:
        print_json(flattened(result))
        return
    if result.scores:
        print_scores(result.scores)
        return
    click.echo(f"{len(result.events):,} event(s) in {result.rows:,} samples.")
    if result.events:
        print_table(
            ["event", "start (s)", "end (s)", "rows", "confidence", "in"],
            [
                [
                    event.label,
                    number(event.start, ".4f"),
                    number(event.end, ".4f"),
                    f"{event.row + 1}-{event.row + event.rows}",
                    f"{event.confidence:.2f}",
                    event.run,
                ]
                for event in result.events[:LISTED_EVENTS]
            ],
        )
    if len(result.events) > LISTED_EVENTS:
        click.echo("--json lists them all.")
