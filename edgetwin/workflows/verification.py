"""`verify`: replay the flashed image against the desktop, and write up the result."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from numpy.typing import ArrayLike

from edgetwin.errors import CheckFailed, DeviceError, InputError
from edgetwin.firmware_folder import REPORT, open_firmware
from edgetwin.progress import progress
from edgetwin.records.writing import TABLE_SUFFIXES, check_suffix, write_table
from edgetwin.report.page import Page, write_page
from edgetwin.report.pages import verification_page
from edgetwin.report.plots import plot_comparison
from edgetwin.verify.replay import Verification, replay_firmware


def verify(
    firmware: str | Path,
    *,
    data: str | Path | None = None,
    port: str | None = None,
    outputs: str | Path | None = None,
    component: str | None = None,
    report: str | Path | None = None,
) -> Verification:
    """Replay `data`, or what the models keep, on the device that was last flashed or on `port`.

    `outputs` names a table for the device's answers. `component` limits the replay to that one.
    `report` is the HTML page; by default, report.html in the firmware folder.
    """
    opened = open_firmware(firmware)
    page = opened.folder / REPORT if report is None else Path(report)
    if page.suffix.lower() != ".html":
        raise InputError(f"cannot write the report {page}: end its name in .html.")
    if outputs is not None:
        check_suffix(Path(outputs), TABLE_SUFFIXES)
    if data is not None and outputs is not None and Path(data).resolve() == Path(outputs).resolve():
        raise InputError(f"--outputs would overwrite the data, {data}. Choose another name.")
    try:
        result = replay_firmware(opened, None if data is None else Path(data), port, component)
    except (CheckFailed, DeviceError) as error:  # an earlier green page must not stand
        write_page(Page("edgetwin verify", False, f"FAILED: {error}", ()), page)
        raise
    if outputs is not None:
        _write_outputs(result, Path(outputs))
    with progress("Writing the report"), TemporaryDirectory() as scratch:
        plots = {name: Path(scratch) / f"{name}.png" for name in result.components}
        for name, plot in plots.items():
            plot_comparison(name, result.components[name].comparison, plot)
        write_page(verification_page(result, list(plots.values())), page)
    return replace(result, report=page)


def _write_outputs(result: Verification, path: Path) -> None:
    """One table; several components stand side by side, each under its own name."""
    several = len(result.components) > 1
    columns: dict[str, ArrayLike] = {}
    for name, part in result.components.items():
        comparison = part.comparison
        own = {
            **dict(zip(comparison.columns, comparison.device.T, strict=True)),
            **comparison.places,
        }
        columns |= {f"{name}.{key}" if several else key: values for key, values in own.items()}
    write_table(columns, path)
