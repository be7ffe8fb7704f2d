"""`edgetwin identify`"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgetwin.cli.output import PATH, json_option, print_json, print_table

if TYPE_CHECKING:
    from edgetwin.identify.assessment import Residual
    from edgetwin.identify.identification import Estimate
    from edgetwin.identify.modes import Mode

_UNITS = {"m": "p.u. s²/rad", "d": "p.u. s/rad", "a": "p.u.", "H": "s", "D": "p.u."}


def _widths(_: click.Context, __: click.Parameter, text: str) -> tuple[int, ...]:
    try:
        return tuple(int(width) for width in text.split(","))
    except ValueError:
        raise click.BadParameter("give each hidden layer's width, such as 30,30") from None


@click.command("identify")
@click.argument("record", type=PATH)
@click.option("--network", type=PATH, required=True, help="The network file (TOML).")
@click.option("--from", "start", type=float, metavar="S", help="Start of the window, in seconds.")
@click.option("--to", "stop", type=float, metavar="S", help="End of the window, in seconds.")
@click.option(
    "--method",
    type=click.Choice(["pinn", "ukf", "hybrid", "ode"]),
    default="pinn",
    show_default=True,
)
@click.option("--out", type=PATH, help="Write a model folder, for `export`.")
@click.option("--plots", type=PATH, help="Write the plots into this folder.")
@click.option(
    "--layers",
    default="30,30",
    callback=_widths,
    show_default=True,
    help="Widths of the PINN's hidden layers.",
)
@click.option(
    "--optimizer",
    type=click.Choice(["lm", "adam"]),
    default="lm",
    show_default=True,
    help="Levenberg–Marquardt, or the published Adam schedule.",
)
@click.option("--collocation", type=int, metavar="N", help="Collocation points for each network.")
@click.option(
    "--process-model",
    type=click.Choice(["rk4", "predictor"]),
    default="rk4",
    show_default=True,
    help="What carries the hybrid filter from frame to frame, here and on the device.",
)
@click.option(
    "--inertia-band",
    default=15.0,
    metavar="PERCENT",
    show_default=True,
    help="How far an inertia may move before the device raises its alarm.",
)
@click.option(
    "--damping-band",
    default=30.0,
    metavar="PERCENT",
    show_default=True,
    help="The same for a damping.",
)
@click.option("--seed", default=0, show_default=True, help="Seed of the PINN's first weights.")
@json_option
def command(record: Path, network: Path, as_json: bool, **options: Any) -> None:
    """Estimate inertia and damping from a recording."""
    from edgetwin import api
    from edgetwin.identify.identification import Misfit

    try:
        result = api.identify(record, network, **options)
    except Misfit as misfit:
        if as_json:
            residuals = [asdict(residual) for residual in misfit.residuals]
            print_json({"passed": False, "residuals": residuals, "plot": misfit.plot})
        else:
            _print_residuals(misfit.residuals)
        raise
    if as_json:
        print_json({"passed": True, **asdict(result)})
        return
    estimates = {**result.parameters, **result.constants}
    print_table(
        ("parameter", "value", "std", "unit"),
        [(name, *_figures(estimate), _UNITS[name[0]]) for name, estimate in estimates.items()],
    )
    _print_oscillations([mode for mode in result.modes if mode.frequency > 0])
    outliers = sum(residual.outliers for residual in result.residuals)
    click.echo(
        f"\nFitted {result.frames:,} frames in {result.fit_seconds:.2f} s"
        + (f"; outliers left out: {outliers:,}." if outliers else ".")
    )
    if not all(estimate.determined for estimate in estimates.values()):
        click.echo("For what is undetermined, measure more buses or record a larger disturbance.")
    if options["out"] is not None:
        click.echo(f"Wrote {options['out']}")


def _figures(estimate: "Estimate") -> tuple[str, str]:
    if not estimate.determined:
        return "undetermined", ""
    return f"{estimate.value:.6g}", f"{estimate.std:.2g}"


def _print_oscillations(modes: "list[Mode]") -> None:
    if modes:
        click.echo()
        print_table(
            ("mode", "frequency (Hz)", "damping ratio", "mostly at bus"),
            [
                (
                    number,
                    f"{mode.frequency:.5g} ± {mode.frequency_std:.2g}",
                    f"{mode.damping_ratio:.4g} ± {mode.damping_ratio_std:.2g}",
                    mode.bus,
                )
                for number, mode in enumerate(modes, 1)
            ],
        )


def _print_residuals(residuals: "tuple[Residual, ...]") -> None:
    print_table(
        ("bus", "channel", "residual (RMS)", "unexplained", "worst at"),
        [
            (
                r.bus,
                r.kind,
                f"{r.rms:.3g} {r.unit}",
                f"{r.unexplained:.1%}",
                f"{r.worst_time:.6g} s",
            )
            for r in residuals
        ],
    )
