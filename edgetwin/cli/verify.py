"""`edgetwin verify`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgetwin.cli.output import PATH, costs_as_json, json_option, print_json, print_table

if TYPE_CHECKING:
    from edgetwin.verify.replay import ComponentResult, Verification


@click.command("verify")
@click.argument("firmware", type=PATH)
@click.option("--data", type=PATH, help="A record to replay, in place of what the models keep.")
@click.option("--port", help="A serial port, in place of the device last flashed.")
@click.option("--outputs", type=PATH, help="Write the device's outputs to this table.")
@click.option(
    "--component", type=click.Choice(["classifier", "network", "ukf"]), help="Replay only this."
)
@click.option("--report", type=PATH, help="The HTML page. Default: FIRMWARE/report.html.")
@json_option
def command(firmware: Path, as_json: bool, **options: Any) -> None:
    """Prove that the flashed image computes what the desktop does."""
    from edgetwin import api

    result = api.verify(firmware, **options)
    if as_json:
        print_json(
            {
                "passed": result.passed,
                "failed": result.failed,
                "device": result.place,
                "build_hash": result.firmware.description.build_hash,
                "flash_checked": result.image.checked,
                "report": result.report,
                "components": {name: _as_json(part) for name, part in result.components.items()},
            }
        )
    else:
        _print(result)
    if not result.passed:
        raise SystemExit(1)


def _as_json(part: "ComponentResult") -> dict[str, object]:
    return {
        "passed": part.passed,
        "rows": part.rows,
        "data": part.data,
        "mismatches": part.comparison.mismatches,
        "max_error": part.max_error,
        **part.comparison.counts,
        **costs_as_json(part.cost),
        "flash_bytes": part.flash_bytes,
        "ram_bytes": part.ram_bytes,
        "stack_bytes": part.stack_bytes,
        "verdicts": [{**asdict(v), "passed": v.passed} for v in part.comparison.verdicts],
    }


def _print(result: "Verification") -> None:
    from edgetwin.report.tables import cost_table, verdict_table, verification_summary

    for table in (verdict_table(result), cost_table(result)):
        print_table(table.header, table.rows)
        click.echo()
    if result.report:
        click.echo(f"Report: {result.report}")
    click.secho(verification_summary(result), fg="green" if result.passed else "red", bold=True)
