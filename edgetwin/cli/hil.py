"""`edgetwin hil`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from edgetwin.cli.output import PATH, costs_as_json, json_option, print_json, print_table


@click.command("hil")
@click.argument("firmware", type=PATH)
@click.argument("scenarios", metavar="[SCENARIO]...", nargs=-1)
@click.option("--port", help="A serial port, in place of the device last flashed.")
@click.option(
    "--out", type=PATH, help="For the report, JUnit XML and traces. Default: FIRMWARE/hil."
)
@click.option("--ratings", metavar="SCENARIO", help="Use this scenario's converter in every run.")
@click.option("--max-instructions", type=click.IntRange(1), help="In place of each scenario's own.")
@click.option("--seed", default=0, show_default=True, help="Of the plant's noise.")
@json_option
def command(firmware: Path, scenarios: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Run the flashed image in the loop with a simulated plant.

    SCENARIO is a file, a folder of them, or a built-in name. The default is the built-in `suite`.
    """
    from edgetwin import api
    from edgetwin.report.tables import LOCK_STEP, loop_summary, loop_table

    result = api.hil(firmware, scenarios or "suite", **options)
    if as_json:
        runs = {
            run.name: {
                "passed": None if run.skipped else not run.failed,
                "skipped": run.skipped or None,
                "checks": [asdict(check) for check in run.checks],
                **costs_as_json(run.cost),
            }
            for run in result.runs
        }
        print_json(
            {
                "passed": result.passed,
                "device": result.place,
                "steps_per_second": result.steps_per_second,
                "folder": result.folder,
                "scenarios": runs,
            }
        )
    else:
        table = loop_table(result)
        print_table(table.header, table.rows)
        click.echo(f"\n{LOCK_STEP}\nReport, JUnit XML and traces: {result.folder}")
        click.secho(loop_summary(result), fg="green" if result.passed else "red", bold=True)
    if not result.passed:
        raise SystemExit(1)
