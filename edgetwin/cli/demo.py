"""`edgetwin demo`."""

from pathlib import Path

import click

from edgetwin.cli.output import PATH


@click.command("demo")
@click.argument("folder", metavar="DIR", type=PATH)
def command(folder: Path) -> None:
    """Run every step on a built-in converter, printing each command."""
    from edgetwin import api

    done = api.demo(folder, lambda text: click.secho(text, bold=True))
    click.echo(f"\nThe demo passed in {done.seconds:.0f} s.\nThe C library: {done.library}")
    click.echo(f"The reports: {' and '.join(map(str, done.reports))}")
