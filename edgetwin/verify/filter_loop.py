"""A grid, or the converter twin, frame by frame with the device's filter."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from edgetwin.arrays import Array
from edgetwin.classifier_model import JOINER
from edgetwin.component import Interface
from edgetwin.device.session import Running
from edgetwin.errors import InputError, suggestion
from edgetwin.export.ukf_formats import decode_track, encode_frames
from edgetwin.filter_setup import FilterSetup, Status, read_filter_setup
from edgetwin.measurements import Measurements, measure
from edgetwin.recording import Recording
from edgetwin.sim.converter import UNITS, ConverterTwin
from edgetwin.sim.converter_scenario import SIGNALS
from edgetwin.sim.grid import GridPlant
from edgetwin.sim.grid_scenario import grid_scenario
from edgetwin.swing import Swing
from edgetwin.verify.loop_scenario import LoopScenario, Unsuited
from edgetwin.verify.loop_trace import Trace

ALARMS = {
    "inertia": Status.INERTIA_ALARM,
    "damping": Status.DAMPING_ALARM,
    "misfit": Status.MISFIT_ALARM,
}


@dataclass(frozen=True)
class _Plant:
    """Either plant, as the loop needs it."""

    frames: int
    onset: float | None
    step: Callable[[], tuple[Measurements, Array]]  # a frame, and the true parameters
    act: Callable[[], None] | None = None
    unaided: Measurements | None = None


def run_filter(
    scenario: LoopScenario, model: Path, interface: Interface, device: Running, seed: int
) -> Trace:
    """One run. On a grid, the filter's first alarm brings about the scenario's `on_alarm`."""
    setup, loop = read_filter_setup(model), scenario.loop
    plant = (_grid if scenario.plant == "grid" else _converter)(scenario, setup, seed)
    expected = loop.expect.alarm
    if expected is not None and expected not in ALARMS:
        raise InputError(f"{scenario.path}: no alarm {expected!r}. {suggestion(expected, ALARMS)}")

    steps, since, due, acted = [], None, math.inf, False
    for _ in range(plant.frames):
        frame, truth = plant.step()
        relearn = loop.relearn if since is None else None
        answer, count = device.step(encode_frames(interface, frame, since, relearn))
        since = float(frame.time[0])
        if plant.act and not acted:
            if decode_track(interface, answer).status[0] & sum(ALARMS.values()):
                due = min(due, since + loop.action_delay_ms / 1e3)
            if acted := since >= due - 1e-9:
                plant.act()
        steps.append((frame.time, frame.speed, truth[None], answer, count, [acted]))
    time, speed, truth, answers, counts, acting = map(np.concatenate, zip(*steps, strict=True))

    track = decode_track(interface, answers)
    alarm = [JOINER.join(k for k, bit in ALARMS.items() if word & bit) for word in track.status]
    after = time >= (math.inf if plant.onset is None else plant.onset - 1e-9)
    return Trace(
        time=time,
        onset=plant.onset,
        alarm=np.array(alarm),
        action=np.where(acting, "on_alarm", ""),
        right=after & (track.status & int(ALARMS.get(expected or "", 0)) > 0),
        wrong=np.zeros(len(time), dtype=bool),
        counts=counts,
        signals=_speeds(setup, speed),
        unaided=_speeds(setup, plant.unaided.speed) if plant.unaided else {},
        estimates={
            parameter.name: (track.parameters[:, k], truth[:, k])
            for k, parameter in enumerate(setup.parameters)
        },
    )


def _speeds(setup: FilterSetup, speed: Array) -> dict[str, Array]:
    columns = zip(setup.network.moving, speed.T, strict=True)
    return {f"speed {bus.name} (rad/s)": s for bus, s in columns if np.isfinite(s).any()}


def _grid(scenario: LoopScenario, setup: FilterSetup, seed: int) -> _Plant:
    grid, action = grid_scenario(scenario.tables, scenario.path), scenario.loop.on_alarm
    ours, theirs = ([(b.name, b.kind) for b in n.moving] for n in (setup.network, grid.network))
    if ours != theirs:
        raise Unsuited("the filter was commissioned on other buses")
    if action is not None:
        grid.check(action)
    plant = GridPlant(grid, seed)
    order = [Swing.of(grid.network).parameter_names.index(p.name) for p in setup.parameters]
    changes = [event.time for event in grid.settings.events if event.parameters or event.trip]
    whole = _Plant(
        grid.frames, min(changes, default=None), lambda: (plant.step(), plant.parameters[order])
    )
    if action is None:
        return whole
    unaided = GridPlant(grid, seed).advance(grid.frames)
    return replace(whole, act=lambda: plant.apply(action), unaided=unaided)


def _converter(scenario: LoopScenario, setup: FilterSetup, seed: int) -> _Plant:
    """The filter's answer does not act on a converter, so its run is simulated first."""
    plant = scenario.converter(1 / setup.period, seed)
    twin = ConverterTwin(plant, seed)
    time = np.arange(twin.samples) / twin.sample_rate
    table = pd.DataFrame(twin.advance(twin.samples)[0], columns=SIGNALS).assign(t=time)
    recording = Recording("the twin", table, "t", UNITS)
    bus, *others = setup.network.moving
    read = (bus.angle, bus.speed, bus.power, bus.electrical_power)
    if others or bus.kind != "machine" or not set(read) <= {*SIGNALS, None} or not read[3]:
        raise Unsuited("the filter was not commissioned on the twin's own signals")
    frames = measure(recording, setup.network)

    converter = plant.converter
    truth = np.tile([2 * converter.inertia, converter.damping], (len(time), 1)).astype(float)
    changes = [event for event in plant.events if event.kind in {"inertia_step", "damping_step"}]
    for event in sorted(changes, key=lambda event: event.start):
        active = (time >= event.start) & (time < event.start + (event.duration or math.inf))
        column, factor = (0, 2) if event.kind == "inertia_step" else (1, 1)
        truth[active, column] = factor * (event.value or 0)
    truth /= 2 * math.pi * converter.frequency  # m = 2 H / ω0 and d = D / ω0
    steps = ((frames.rows(slice(k, k + 1)), truth[k]) for k in range(len(time)))
    return _Plant(len(time), min((e.start for e in changes), default=None), lambda: next(steps))
