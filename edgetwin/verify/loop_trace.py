"""What one run of the loop recorded, and how it compares with the scenario's expectations."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from edgetwin.arrays import Array, Mask
from edgetwin.verify.loop_scenario import Expect
from edgetwin.verify.replay import Cost

NO_ALARM = ""


@dataclass(frozen=True)
class Trace:
    """One entry per sample."""

    time: Array  # s
    onset: float | None  # s: the first fault, or the first change of a parameter or line
    alarm: NDArray[np.str_]  # the device's
    action: NDArray[np.str_]  # in force on the plant
    right: Mask  # the alarm is the expected one, and due
    wrong: Mask  # during a fault: the alarm names another, or has lapsed
    counts: Array  # instructions or cycles
    signals: Mapping[str, Array]  # by name with unit
    unaided: Mapping[str, Array]  # the same, in a run where the device's answer does not act
    estimates: Mapping[str, tuple[Array, Array]] = field(default_factory=dict)  # device, truth
    over: float | None = None  # s: the end of the last fault, if the run sees it


@dataclass(frozen=True)
class Check:
    """One expectation. `passed` is None where it could not be measured."""

    name: str
    expected: str
    measured: str
    passed: bool | None


def check_expectations(trace: Trace, expect: Expect) -> list[Check]:
    """Each stated expectation but the deadline."""
    judges = _alarms, _clearing, _peaks, _estimates
    return [check for judge in judges for check in judge(trace, expect)]


def check_deadline(cost: Cost | None, max_instructions: int | None, cycles: float) -> list[Check]:
    """On a board, the worst call against the `cycles` of one sample; else against the limit."""
    checks = []
    limit = f"{max_instructions:,} instructions" if max_instructions else "one sample"
    if cost is None:
        checks.append(Check("deadline", limit, "unavailable", None))
    elif cost.unit == "cycles":
        period, met = f"{cycles:,.0f} cycles, one sample", cost.max <= cycles if cycles else None
        checks.append(Check("deadline", period, f"{cost.max:,} cycles", met))
    elif max_instructions:
        measured = f"{cost.max:,} instructions"
        checks.append(Check("deadline", limit, measured, cost.max <= max_instructions))
    return checks


def _alarms(trace: Trace, expect: Expect) -> Iterator[Check]:
    if expect.no_alarm:
        yield _quiet("alarm", trace, np.ones(len(trace.time), dtype=bool))
    if expect.alarm is None or expect.within_ms is None:
        return
    assert trace.onset is not None
    yield _quiet("alarm before the onset", trace, trace.time < trace.onset - 1e-9)
    wanted = f"{expect.alarm} within {expect.within_ms:g} ms"
    if trace.right.any():
        delay = 1e3 * (trace.time[trace.right.argmax()] - trace.onset)
        yield Check(
            "alarm", wanted, f"after {delay:.1f} ms", bool(delay <= expect.within_ms + 1e-6)
        )
    else:
        raised = ", ".join(name for name in dict.fromkeys(trace.alarm) if name) or "no alarm"
        yield Check("alarm", wanted, raised, False)
    # A classifier that runs through every class would also hit the right one.
    if (wrong_ms := 1e3 * trace.wrong.sum() * np.diff(trace.time[:2]).sum()) > 0:
        measured = f"{trace.alarm[trace.wrong][0] or 'none'} for {wrong_ms:.1f} ms"
        limit = f"at most {expect.within_ms:g} ms"
        yield Check("wrong alarm", limit, measured, bool(wrong_ms <= expect.within_ms))


def _clearing(trace: Trace, expect: Expect) -> Iterator[Check]:
    if (limit := expect.clears_within_ms) is None:
        return
    wanted = f"within {limit:g} ms of the fault's end"
    if trace.over is None or trace.alarm[-1] != NO_ALARM:
        why = "no fault ends in the run" if trace.over is None else f"{trace.alarm[-1]} stays up"
        yield Check("alarm clears", wanted, why, False)
        return
    last = trace.time[1:][trace.alarm[:-1] != NO_ALARM].max(initial=trace.over)
    delay = 1e3 * (last - trace.over)
    yield Check("alarm clears", wanted, f"after {delay:.1f} ms", bool(delay <= limit + 1e-6))


def _quiet(name: str, trace: Trace, during: Mask) -> Check:
    raised = np.flatnonzero(during & (trace.alarm != NO_ALARM))
    if not raised.size:
        return Check(name, "none", "none", True)
    return Check(name, "none", f"{trace.alarm[raised[0]]} at {trace.time[raised[0]]:.4g} s", False)


def _peaks(trace: Trace, expect: Expect) -> Iterator[Check]:
    after = expect.peaks_after_ms
    start = 0.0 if after is None else (trace.onset or 0.0) + after / 1e3
    during = trace.time >= start
    for quantity, limit in (("current", expect.peak_current), ("voltage", expect.peak_voltage)):
        if limit is None:
            continue
        name = f"peak {quantity}" + ("" if after is None else f" after {after:g} ms")
        peak, unaided = (
            float(run[f"{quantity} (pu)"][during].max()) if during.any() else np.nan
            for run in (trace.signals, trace.unaided)
        )
        measured = f"{peak:.2f} p.u. ({unaided:.2f} without the device)"
        yield Check(name, f"at most {limit:g} p.u.", measured, peak <= limit)


def _estimates(trace: Trace, expect: Expect) -> Iterator[Check]:
    limits = {"m": expect.inertia_percent, "d": expect.damping_percent}
    for name, (estimate, truth) in trace.estimates.items():
        if (limit := limits.get(name[0])) is not None:
            error = abs(estimate[-1] - truth[-1])
            percent = 100 * error / truth[-1] if truth[-1] else np.inf
            yield Check(name, f"within {limit:g}%", f"{percent:.2f}% off", bool(percent <= limit))
