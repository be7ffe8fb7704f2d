"""What `train`, `compare` and `evaluate` share: options and printed scores."""

import math
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import click

from edgetwin.cli.output import PATH, print_table

if TYPE_CHECKING:
    from edgetwin.compare.leaderboard import Entry
    from edgetwin.diagnose.evaluation import Evaluation
    from edgetwin.diagnose.metrics import Scores
    from edgetwin.workflows.training import Training

F = TypeVar("F", bound=Callable[..., Any])


def columns_option(name: str, metavar: str, help: str) -> Callable[[F], F]:
    """An option that takes names with commas between them."""

    def split(_context: object, _option: object, text: str | None) -> tuple[str, ...]:
        return tuple(part.strip() for part in text.split(",")) if text else ()

    return click.option(name, metavar=metavar, callback=split, help=help)


def record_options(function: F) -> F:
    """The records, and how to find labels, runs, time and phases in them."""
    for option in reversed(
        [
            click.argument("records", nargs=-1, required=True, type=PATH),
            click.option("--label", metavar="COL", help="The column of labels."),
            click.option("--label-by-folder", is_flag=True, help="Label each file by its folder."),
            click.option("--intervals", type=PATH, help="Label by a table of start, end, label."),
            click.option("--run", metavar="COL", help="The column that tells a file's runs apart."),
            click.option("--time", metavar="COL", help="The time column."),
            columns_option("--voltage", "A,B,C", "The phase voltages."),
            columns_option("--current", "A,B,C", "The phase currents, out of the converter."),
        ]
    ):
        function = option(function)
    return function


def training_options(function: F) -> F:
    """What to read of the records, the device's limits, and where a search runs and is logged."""
    option = partial(click.option, show_default=True)
    for each in reversed(
        [
            columns_option("--also", "COL,...", "More columns to read as they are."),
            columns_option("--ignore", "COL,...", "Columns to leave out."),
            option(
                "--table", is_flag=True, help="Judge each row alone, by its columns as they are."
            ),
            option("--rate", type=float, metavar="HZ", help="The device's sample rate."),
            option("--normal", metavar="LABEL", help="The class that raises no alarm."),
            option(
                "--multi-label/--single-label", default=None, help="Whether a+b names two faults."
            ),
            option("--fold", default=5, help="Which fifth of the data is held out."),
            option("--seed", default=0),
            option("--max-instructions", default=4000, help="A sample, on cortex-m4."),
            option("--max-flash", default=32000, help="Bytes, on cortex-m4."),
            option(
                "--ray",
                is_flag=False,
                flag_value="local",
                metavar="[ADDRESS]",
                help="Run LightGBM's trials through Ray Tune, here or on a cluster.",
            ),
            option("--wandb", is_flag=True, help="Log trials and model to Weights & Biases."),
        ]
    ):
        function = each(function)
    return function


def flattened(result: "Training | Evaluation | Entry") -> dict[str, object]:
    """`result` for --json, with its scores at the top level."""
    rest = asdict(result)
    return {**(rest.pop("scores") or {}), **rest}


def number(value: float | None, form: str) -> str:
    """A figure, or a dash where there is none."""
    return "-" if value is None or math.isnan(value) else format(value, form)


def print_scores(scores: "Scores") -> None:
    """Each class, the confusion matrix, and the alarm."""
    print_table(
        ["class", "precision", "recall", "F1", "samples"],
        [
            [name, *(number(v, ".4f") for v in (s.precision, s.recall, s.f1)), f"{s.samples:,}"]
            for name, s in scores.per_class.items()
        ],
    )
    click.echo(f"macro-F1 {scores.macro_f1:.4f}\n")
    if len(labels := scores.labels()) <= 10:
        print_table(
            ["label \\ verdict", *(f"({k})" for k in range(len(labels)))],
            [
                [f"({k}) {label}", *(row.get(verdict, ".") for verdict in labels)]
                for k, (label, row) in enumerate((x, scores.confusion.get(x, {})) for x in labels)
            ],
        )
        click.echo()
    right = sum(naming.right for naming in scores.named.values())
    events = sum(naming.events for naming in scores.named.values())
    click.echo(
        f"Alarm: {right} of {events} events named rightly, {scores.missed_events} missed; "
        f"{scores.false_alarms} false alarm(s), {scores.wrong_alarms} of the wrong fault."
    )
    if scores.delays_ms:
        delay = scores.detection_ms
        click.echo(f"Time to alarm: {delay.median:.1f} ms median, {delay.p95:.1f} ms p95.")
