"""`edgetwin export`."""

import re
from pathlib import Path
from typing import Any

import click

from edgetwin.cli.output import PATH, json_option, print_json, print_table


def _size(text: str | int) -> int:
    """Bytes from "65536", "0x10000", "64k" or "1MB"."""
    found = re.fullmatch(r"(0x[0-9a-f]+|[0-9]+) *(?:([km])i?)?b?", str(text).strip().lower())
    if found is None:
        raise ValueError(f"{text!r} is not a size such as 65536, 0x10000, 64k or 1M.")
    number, unit = found.groups("")
    return int(number, 16 if "x" in number else 10) << {"": 0, "k": 10, "m": 20}[unit]


@click.command("export")
@click.argument("models", metavar="MODEL...", nargs=-1, required=True, type=PATH)
@click.option(
    "--target",
    required=True,
    help="host, cortex-m0plus, cortex-m3, cortex-m4, cortex-m7, rv32imc, nucleo-f429zi, "
    "nucleo-g474re, nucleo-h743zi, or your own board's .toml file.",
)
@click.option("--out", required=True, type=PATH, help="The firmware folder to write.")
@click.option(
    "--optimize", type=click.Choice(["speed", "size"]), default="speed", show_default=True
)
@click.option("--prefix", default="twin", show_default=True, help="Begins every C symbol.")
@click.option("--portable", is_flag=True, help="No 8-bit types, for chips such as TI's C2000.")
@click.option("--probabilities", is_flag=True, help="A tree model also gives probabilities.")
@click.option(
    "--network",
    type=click.Choice(["predictor", "trajectory"]),
    default="predictor",
    show_default=True,
    help="Which of an identified model's networks to export.",
)
@click.option("--cc", help="A GCC to use in place of Zig, such as arm-none-eabi-gcc.")
@click.option("--flash", "flash_bytes", type=_size, metavar="SIZE", help="Flash, such as 256k.")
@click.option("--ram", "ram_bytes", type=_size, metavar="SIZE", help="RAM, such as 32k.")
@click.option(
    "--flash-offset", type=_size, metavar="SIZE", default=0, help="Flash to leave to a bootloader."
)
@json_option
def command(models: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Compile models to a C library and a harness image.

    MODEL is a folder from `identify` or `train`, a LightGBM text model, or a .tflite file.
    """
    from edgetwin import api

    firmware = api.export(models, **options)
    description = firmware.description
    sizes = {
        part.interface.name: part.footprint.flash_bytes if part.footprint else None
        for part in firmware.parts
    }
    if as_json:
        print_json(
            {
                "folder": firmware.folder,
                "target": firmware.target.name,
                "build_hash": description.build_hash,
                "image_flash_bytes": description.image_flash_bytes,
                "components": {name: {"flash_bytes": size} for name, size in sizes.items()},
            }
        )
        return
    rows = [*sizes.items(), ("image, with harness", description.image_flash_bytes)]
    print_table(["component", "flash"], [(n, f"{size:,} B" if size else "-") for n, size in rows])
    click.echo(f"Wrote {firmware.folder}. Next: edgetwin flash {firmware.folder}")
