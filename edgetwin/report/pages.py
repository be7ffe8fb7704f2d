"""What the pages of `verify` and `hil` say."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from edgetwin.firmware_folder import Firmware
from edgetwin.folder import open_folder
from edgetwin.report import tables
from edgetwin.report.page import Page, Section
from edgetwin.verify.replay import Verification

if TYPE_CHECKING:  # `verify` has no use for the plants
    from edgetwin.verify.closed_loop import LoopTest

_MODEL_PLOTS = ("fit", "residuals", "confusion", "decisions", "cost")


def verification_page(result: Verification, plots: list[Path]) -> Page:
    """`plots` compare device and desktop."""
    sections = [
        Section("Device against desktop", tables=[tables.verdict_table(result)], plots=plots),
        Section(
            "Cost on the device",
            "Emulators count instructions, not cycles. RAM includes the stack.",
            [tables.cost_table(result), tables.limit_table(result.firmware, result)],
        ),
        *_about(result.firmware, result.place),
    ]
    title = f"edgetwin verify: {result.firmware.folder.resolve().name}"
    return Page(title, result.passed, tables.verification_summary(result), sections)


def loop_page(result: "LoopTest", plots: list[Path]) -> Page:
    """`plots` has one for each scenario that ran."""
    sections = [
        Section("Expectations", tables.LOCK_STEP, [tables.loop_table(result)]),
        Section("Runs", plots=plots),
        Section("Cost on the device", tables=[tables.limit_table(result.firmware)]),
        *_about(result.firmware, result.place),
    ]
    title = f"edgetwin hil: {result.firmware.folder.resolve().name}"
    return Page(title, result.passed, tables.loop_summary(result), sections)


def _about(firmware: Firmware, place: str) -> Iterator[Section]:
    """A section for each model folder, then what identifies this very run."""
    description = firmware.description
    facts: list[tuple[str, ...]] = [
        ("device", place),
        ("run at", datetime.now().astimezone().isoformat(" ", "seconds")),
        ("build", description.build_hash),
        ("compiler", f"{description.compiler}, optimised for {description.optimize}"),
        ("exported with", _versions(open_folder(firmware.folder).versions)),
        (
            "checked with",
            _versions({n: version(n) for n in ("edgetwin", "lightgbm", "ai-edge-litert")}),
        ),
        *((f"{part.interface.name} model", part.model_hash) for part in firmware.parts),
    ]
    for model in dict.fromkeys(firmware.folder / part.model for part in firmware.parts):
        if not model.is_dir():
            continue
        manifest = open_folder(model)
        made = f"seed {manifest.seed}; {_versions(manifest.versions)}"
        facts.append((f"{manifest.kind} folder", made))
        plots = [model / f"{n}.png" for n in _MODEL_PLOTS if f"{n}.png" in manifest.files]
        if manifest.kind == "identified":
            yield Section(
                "Identified parameters", tables=[tables.estimate_table(model)], plots=plots
            )
        else:
            yield Section("Fault classifier", "Scored on data held out from training.", plots=plots)
    yield Section("Hashes and versions", tables=[tables.Table(("", ""), facts)])


def _versions(versions: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {number}" for name, number in versions.items())
