"""`edgetwin inspect`."""

from dataclasses import asdict
from pathlib import Path

import click

from edgetwin.cli.output import PATH, json_option, print_json, print_table


@click.command("inspect")
@click.argument("record", type=PATH)
@click.option("--time", metavar="COL", help="The time column, where its name does not tell.")
@click.option("--run", metavar="COL", help="The column that tells runs apart.")
@click.option(
    "--plot", type=PATH, help="Where to draw it. Default, without --json: edgetwin's cache folder."
)
@json_option
def command(
    record: Path, time: str | None, run: str | None, plot: Path | None, as_json: bool
) -> None:
    """Show a recording's channels, units, rate and gaps."""
    from edgetwin import api
    from edgetwin.folder import cache_folder

    if plot is None and not as_json:
        plot = cache_folder() / "inspect.png"
    found = api.inspect(record, time=time, run=run, plot=plot)
    if as_json:
        print_json(asdict(found))
        return
    facts = [f"{found.rows:,} rows" + (f" in {found.runs:,} runs" if found.runs > 1 else "")]
    if found.sample_rate:
        facts.append(f"{found.duration:.6g} s at {found.sample_rate:.6g} Hz")
    facts.append(f"time in {found.time_column!r}" if found.time_column else "no time column")
    if found.frequency:
        facts.append(f"{found.frequency:g} Hz grid")
    click.echo(", ".join(facts))
    print_table(
        ["channel", "unit", "range", "missing"],
        [
            (
                c.name,
                c.unit or "",
                ", ".join(c.values[:10]) + ", ..." * (len(c.values) > 10)
                if c.min is None
                else f"{c.min:.6g} to {c.max:.6g}",
                f"{c.missing:,}" if c.missing else "",
            )
            for c in found.channels
        ],
    )
    for note in (*found.notes, f"Plot: {found.plot}"):
        click.echo(note)
