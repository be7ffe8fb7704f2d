"""Results as tables of text, the same in the terminal and on the page."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from edgetwin.classifier_model import read_classifier
from edgetwin.filter_setup import read_filter_setup
from edgetwin.firmware_folder import Firmware
from edgetwin.verify.replay import Cost, Verification

if TYPE_CHECKING:
    from edgetwin.verify.closed_loop import LoopTest

LOCK_STEP = (
    "The loop is lock-step, not real time: the plant waits for each answer. "
    "An emulator counts instructions, not cycles."
)


@dataclass(frozen=True)
class Table:
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]


def outcome(passed: bool | None) -> str:
    return {True: "pass", False: "FAIL", None: "not checked"}[passed]


def verification_summary(result: Verification) -> str:
    """The verdict in a sentence or two."""
    if not result.passed:
        altered = " and ".join(result.image.altered)
        cause = f" The flash of the {altered} differs from the image." if altered else ""
        return f"FAILED on {result.place}: {', '.join(result.failed)}.{cause}"
    unchecked = (
        "" if result.image.checked else " It is your own build, so its flash was not checked."
    )
    return f"PASSED on {result.place}: {', '.join(result.components)}.{unchecked}"


def verdict_table(result: Verification) -> Table:
    """Each comparison, with its error and tolerance."""
    rows: list[tuple[str, ...]] = []
    for name, part in result.components.items():
        for v in part.comparison.verdicts:
            judged = (
                ("-", "info") if v.tolerance is None else (f"{v.tolerance:.3g}", outcome(v.passed))
            )
            rows.append((name, v.against, v.quantity, f"{v.error:.3g}", *judged, v.note))
    return Table(("component", "against", "quantity", "error", "tolerance", "result", ""), rows)


def cost_table(result: Verification) -> Table:
    """Rows replayed, and what each component costs the device."""
    rows: list[tuple[str, ...]] = [
        (
            name,
            f"{part.rows:,}" + (f" of {part.data.name}" if part.data else ""),
            ", ".join(
                [f"{part.comparison.mismatches:,}"]
                + [f"{n:,} {k.replace('_', ' ')}" for k, n in part.comparison.counts.items() if n]
            ),
            cost_text(part.cost),
            _bytes(part.flash_bytes),
            _bytes(part.ram_bytes),
        )
        for name, part in result.components.items()
    ]
    return Table(("component", "rows", "mismatches", "per call", "flash", "RAM"), rows)


def limit_table(firmware: Firmware, result: Verification | None = None) -> Table:
    """The library against the target's flash; after a replay, its RAM and sample periods too."""
    target, footprints = firmware.target, [part.footprint for part in firmware.parts]
    sizes: dict[str, list[int | None]] = {
        "flash": [f.flash_bytes if f else None for f in footprints]
    }
    if result is not None:
        sizes["RAM"] = [part.ram_bytes for part in result.components.values()]
    rows: list[tuple[str, ...]] = []
    for (memory, each), limit in zip(sizes.items(), (target.flash, target.ram), strict=False):
        if None not in each:
            used = sum(filter(None, each))
            rows.append((memory, _bytes(used), _bytes(limit.size), f"{used / limit.size:.1%}"))
    rows += _deadlines(result) if result else ()
    return Table(("resource", "needed", f"{target.name} has", "share"), rows)


def _deadlines(result: Verification) -> Iterator[tuple[str, ...]]:
    for part in result.firmware.parts:
        name, model = part.interface.name, result.firmware.folder / part.model
        replayed = result.components.get(name)
        if not (replayed and replayed.cost and (rate := _calls_per_second(name, model))):
            continue
        cost = replayed.cost
        needed = f"{cost.max * rate / 1e6:.3g} million {cost.unit}/s"
        if cost.unit == "cycles" and result.clock_hz:
            has = f"{result.clock_hz / 1e6:g} MHz", f"{cost.max * rate / result.clock_hz:.1%}"
        else:
            has = "no real clock", ""
        yield (f"{name}'s deadline, at {rate:g} calls/s", needed, *has)


def _calls_per_second(name: str, model: Path) -> float | None:
    if name == "ukf":
        return 1 / read_filter_setup(model).period
    if name == "classifier" and model.is_dir():
        return read_classifier(model).description.sensing.sample_rate
    return None


def estimate_table(folder: Path) -> Table:
    """An identified model's parameters."""
    from edgetwin.identified_model import read_identified

    estimates = read_identified(folder).estimates
    rows: list[tuple[str, ...]] = []
    for k, (name, value) in enumerate(zip(estimates.names, estimates.values, strict=True)):
        reach = 1.96 * estimates.covariance[k][k] ** 0.5
        found = f"{value:.6g}", f"{value - reach:.6g} to {value + reach:.6g}"
        rows.append((name, *(found if estimates.determined[k] else ("undetermined", ""))))
    return Table(("parameter", f"estimate ({estimates.method})", "95% interval"), rows)


def loop_summary(result: "LoopTest") -> str:
    """The loop's verdict in a sentence."""
    ran = [run for run in result.runs if not run.skipped]
    if not result.passed:
        return f"FAILED on {result.place}: {', '.join(run.name for run in ran if run.failed)}."
    unchecked = sum(check.passed is None for run in ran for check in run.checks)
    notes = {"skipped": len(result.runs) - len(ran), "deadline(s) not checked": unchecked}
    rest = "".join(f", {count} {what}" for what, count in notes.items() if count)
    return f"PASSED on {result.place}: {len(ran)} scenario(s){rest}."


def loop_table(result: "LoopTest") -> Table:
    """Each expectation beside what was measured."""
    rows: list[tuple[str, ...]] = []
    for run in result.runs:
        rows += [(run.name, c.name, c.expected, c.measured, outcome(c.passed)) for c in run.checks]
        if run.skipped:
            rows.append((run.name, "", "", run.skipped, "skipped"))
        elif not any(check.name == "deadline" for check in run.checks):
            rows.append((run.name, "per call", "", cost_text(run.cost), "info"))
    return Table(("scenario", "check", "expected", "measured", "result"), rows)


def cost_text(cost: Cost | None) -> str:
    return f"{cost.mean:,.0f} {cost.unit}, worst {cost.max:,}" if cost else "unavailable"


def _bytes(size: int | None) -> str:
    return "unavailable" if size is None else f"{size:,} B"
