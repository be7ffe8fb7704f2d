"""`edgetwin train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgetwin.cli.diagnosis import flattened, number, print_scores, record_options, training_options
from edgetwin.cli.output import PATH, json_option, print_json, print_table

if TYPE_CHECKING:
    from edgetwin.diagnose.metrics import Scores


@click.command("train")
@record_options
@click.option("--out", required=True, type=PATH, help="The model folder to write.")
@training_options
@click.option("--budget", default=60.0, show_default=True, help="Seconds of search.")
@click.option("--trials", type=int, help="End the search after so many trials.")
@click.option("--from", "from_model", type=PATH, help="Add the records to this model's own.")
@json_option
def command(records: tuple[Path, ...], out: Path, as_json: bool, **options: Any) -> None:
    """Train a fault classifier, and score it on runs that it has never seen.

    An interrupted search resumes when the same command is given again.
    """
    from edgetwin import api

    result = api.train(records, out, **options)
    if as_json:
        print_json(flattened(result))
        return
    click.echo(
        f"Held out: {result.held_out_rows:,} samples of {len(result.held_out_runs)} run(s).\n"
    )
    print_scores(result.scores)
    if result.previous:
        click.echo()
        figures = zip(
            _headlines(result.previous).items(), _headlines(result.scores).values(), strict=True
        )
        print_table(["on the same runs", "old", "new"], [[*old, new] for old, new in figures])
    click.echo(
        f"\nOn cortex-m4: {result.cost.instructions:,} instructions on the worst sample, "
        f"{result.cost.flash_bytes:,} bytes of flash, {len(result.features)} features.\n"
        f"Wrote {out}, the best of {result.trials} trial(s)."
    )


def _headlines(scores: "Scores") -> dict[str, object]:
    return {
        "macro-F1": number(scores.macro_f1, ".4f"),
        "median time to alarm (ms)": number(scores.detection_ms.median, ".1f"),
        "missed events": scores.missed_events,
        "false alarms": scores.false_alarms,
    }
