"""`edgetwin flash`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from edgetwin.cli.output import PATH, json_option, print_json


@click.command("flash")
@click.argument("firmware", type=PATH)
@click.option("--probe", metavar="ID", help="Which debug probe, where there are several.")
@click.option(
    "--emulator",
    type=click.Choice(["built-in", "qemu", "renode"]),
    help="Boot a board's image in an emulator instead.",
)
@click.option("--restore", is_flag=True, help="Put back what the board held before.")
@json_option
def command(firmware: Path, as_json: bool, **options: Any) -> None:
    """Program a board or an emulator with the image."""
    from edgetwin import api

    flashed = api.flash(firmware, **options)
    if as_json:
        print_json(asdict(flashed))
    elif options["restore"]:
        click.echo(f"Restored {flashed.size:,} bytes of {flashed.place}.")
    else:
        if flashed.backup:
            click.echo(f"Saved what was there as {flashed.backup}; --restore puts it back.")
        click.echo(f"Flashed {flashed.size:,} bytes to {flashed.place}.")
        click.echo(f"Next: edgetwin verify {firmware}")
