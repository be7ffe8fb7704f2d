"""Run scenarios in lock-step with the flashed image, and judge each."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from edgetwin.device.connection import connect
from edgetwin.device.session import Session
from edgetwin.errors import InputError
from edgetwin.firmware_folder import Firmware
from edgetwin.progress import progress
from edgetwin.verify.classifier_loop import run_classifier
from edgetwin.verify.filter_loop import run_filter
from edgetwin.verify.image_check import check_image
from edgetwin.verify.loop_scenario import LoopScenario, Unsuited
from edgetwin.verify.loop_trace import Check, Trace, check_deadline, check_expectations
from edgetwin.verify.replay import Cost


@dataclass(frozen=True)
class LoopRun:
    """One scenario's outcome. A skipped one has its reason, and no trace."""

    name: str
    checks: tuple[Check, ...] = ()
    trace: Trace | None = None
    cost: Cost | None = None
    seconds: float = 0.0  # on the wall
    skipped: str = ""

    @property
    def failed(self) -> bool:
        return any(check.passed is False for check in self.checks)


@dataclass(frozen=True)
class LoopTest:
    """What `hil` found."""

    firmware: Firmware
    place: str
    runs: tuple[LoopRun, ...]
    folder: Path | None = None  # holds report.html, junit.xml and the traces

    @property
    def passed(self) -> bool:
        return not any(run.failed for run in self.runs)

    @property
    def steps_per_second(self) -> float:
        steps = sum(len(run.trace.time) for run in self.runs if run.trace)
        return steps / sum(run.seconds for run in self.runs)


def close_loop(
    firmware: Firmware,
    scenarios: Sequence[LoopScenario],
    port: str | None,
    seed: int,
    max_instructions: int | None,
) -> LoopTest:
    """`max_instructions`, if given, replaces each scenario's own."""
    runs = []
    with connect(firmware, port) as device, threadpool_limits(1):  # the plants' matrices are small
        check_image(firmware, device, on_port=port is not None).require_intact(firmware)
        if max_instructions and not (device.counter and device.counter.unit == "instructions"):
            raise InputError(
                f"{device.place} counts no instructions. Leave out --max-instructions."
            )
        with progress(f"Closing the loop on {device.place}", len(scenarios)) as advance:
            for scenario in scenarios:
                try:
                    runs.append(_run(firmware, device, scenario, seed, max_instructions))
                except Unsuited as error:
                    if not scenario.optional:
                        raise InputError(f"{scenario.path} cannot run: {error}.") from error
                    runs.append(LoopRun(scenario.path.stem, skipped=str(error)))
                advance(1)
    # A filter for another plant may sit out; a classifier that every scenario skips is untested.
    has_classifier = any(part.interface.name == "classifier" for part in firmware.parts)
    its = [run for run, s in zip(runs, scenarios, strict=True) if s.component == "classifier"]
    for group in (runs, its if has_classifier else []):
        if group and all(run.skipped for run in group):
            raise InputError(f"no scenario suits {firmware.folder}: {group[0].skipped}.")
    return LoopTest(firmware, device.place, tuple(runs))


def _run(
    firmware: Firmware,
    device: Session,
    scenario: LoopScenario,
    seed: int,
    max_instructions: int | None,
) -> LoopRun:
    names = [part.interface.name for part in firmware.parts]
    if scenario.component not in names:
        raise Unsuited(f"the firmware has no {scenario.component}")
    part = firmware.parts[index := names.index(scenario.component)]
    model, started = firmware.folder / part.model, time.perf_counter()
    if not model.is_dir():
        raise Unsuited("a bare LightGBM model does not say which signals it reads")
    device.paint_stack()
    running = device.start(index, part.interface)
    if scenario.component == "classifier":
        trace = run_classifier(scenario, model, running, seed)
    else:
        trace = run_filter(scenario, model, part.interface, running, seed)
    device.memory_used(scenario.component)
    if scenario.loop.expect.alarm and trace.onset is None:
        raise InputError(
            f"{scenario.path} expects an alarm, and no fault or change falls in its run."
        )
    cost = Cost.of(device, trace.counts)
    cycles = device.identity.clock_hz * float(np.diff(trace.time[:2]).sum())
    checks = (
        *check_expectations(trace, scenario.loop.expect),
        *check_deadline(cost, max_instructions or scenario.loop.max_instructions, cycles),
    )
    return LoopRun(scenario.path.stem, checks, trace, cost, time.perf_counter() - started)
