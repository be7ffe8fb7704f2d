"""`edgetwin doctor`."""

from dataclasses import asdict

import click

from edgetwin.cli.output import json_option, print_json, print_table
from edgetwin.errors import DeviceError


@click.command("doctor")
@json_option
def command(as_json: bool) -> None:
    """Show the compilers, emulators, probes and ports found."""
    from edgetwin import api

    findings = api.doctor()
    if as_json:
        print_json({"findings": [asdict(finding) for finding in findings]})
    else:
        print_table(
            ["tool", "found", ""],
            [(f.name, "yes" if f.found else "no", f.detail) for f in findings],
        )
    if any(finding.required and not finding.found for finding in findings):
        raise SystemExit(DeviceError.exit_status)
