"""`hil`: close the loop between a simulated plant and the flashed image, and write it up."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from numpy.typing import ArrayLike

from edgetwin.errors import CheckFailed, DeviceError, InputError
from edgetwin.firmware_folder import LOOP_RESULTS, REPORT, open_firmware
from edgetwin.folder import check_writable, withdraw_folder, writing_folder
from edgetwin.progress import progress
from edgetwin.records.writing import write_table
from edgetwin.report.junit import write_junit
from edgetwin.report.page import write_page
from edgetwin.report.pages import loop_page
from edgetwin.report.plots import plot_trace
from edgetwin.verify.closed_loop import LoopRun, LoopTest, close_loop
from edgetwin.verify.loop_scenario import read_scenarios


def hil(
    firmware: str | Path,
    scenarios: str | Path | Sequence[str | Path] = "suite",
    *,
    port: str | None = None,
    out: str | Path | None = None,
    ratings: str | Path | None = None,
    max_instructions: int | None = None,
    seed: int = 0,
) -> LoopTest:
    """Run scenario files, folders of them, or built-in ones in lock-step with the device.

    `out` (default: `hil` in the firmware folder) gets report.html, junit.xml and the traces.
    `ratings` is a scenario whose [converter] and [sensors] stand behind those of each run.
    """
    if seed < 0:
        raise InputError("--seed must not be negative.")
    opened = open_firmware(firmware)
    names = [scenarios] if isinstance(scenarios, str | Path) else scenarios
    folder = opened.folder / LOOP_RESULTS if out is None else Path(out)
    check_writable(folder, "loop")
    try:
        result = close_loop(opened, read_scenarios(names, ratings), port, seed, max_instructions)
    except (CheckFailed, DeviceError):  # an earlier green result must not stand
        withdraw_folder(folder)
        raise
    with progress("Writing the report"), writing_folder(folder, "loop", seed=seed) as staging:
        write_junit(result, staging / "junit.xml")
        plots = [_write_trace(run, staging / "traces") for run in result.runs if run.trace]
        write_page(loop_page(result, plots), staging / REPORT)
    return replace(result, folder=folder)


def _write_trace(run: LoopRun, folder: Path) -> Path:
    """Write the run's table and plot, and return the plot."""
    trace = run.trace
    assert trace is not None
    columns: dict[str, ArrayLike] = {
        "t": trace.time,
        **trace.signals,
        **{f"unaided {name}": values for name, values in trace.unaided.items()},
        **{name: estimate for name, (estimate, _) in trace.estimates.items()},
        **{f"true {name}": truth for name, (_, truth) in trace.estimates.items()},
        "alarm": trace.alarm,
        "action": trace.action,
        **({run.cost.unit: trace.counts} if run.cost else {}),
    }
    write_table(columns, folder / f"{run.name}.csv")
    plot_trace(run.name, trace, folder / f"{run.name}.png")
    return folder / f"{run.name}.png"
