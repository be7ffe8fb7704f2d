"""`edgetwin simulate`"""

from dataclasses import asdict
from pathlib import Path

import click

from edgetwin.cli.output import PATH, json_option, print_json


@click.command("simulate")
@click.argument("scenario")
@click.option("--out", type=PATH, required=True, help="The recording; its suffix sets the format.")
@click.option("--seed", default=0, show_default=True, help="Seed of the noise and of random runs.")
@json_option
def command(scenario: str, out: Path, seed: int, as_json: bool) -> None:
    """Record a simulated grid or converter.

    SCENARIO is a TOML file, or the name of a built-in one, such as system_a or converter.
    """
    from edgetwin import api

    result = api.simulate(scenario, out, seed=seed)
    if as_json:
        print_json(asdict(result))
        return
    click.echo(f"Wrote {result.rows:,} rows of {len(result.columns)} columns to {out}")
    if result.network:
        click.echo(f"Its network file is {result.network}")
