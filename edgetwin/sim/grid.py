"""A network of swing equations as a plant: to record, or to step inside a loop."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import least_squares

from edgetwin.arrays import Array
from edgetwin.errors import InputError
from edgetwin.integration import integrate, runge_kutta
from edgetwin.measurements import Measurements
from edgetwin.progress import progress
from edgetwin.recording import Recording
from edgetwin.sim.grid_scenario import GridEvent, GridScenario, grid_scenario
from edgetwin.swing import Swing

_STEP_REACH = 0.3  # of the fastest time constant: RK4 then errs by about 1e-4 of that mode
_MOST_STEPS = 20  # beyond it, the stiff integrator is the cheaper one


class GridPlant:
    """The first frame comes one period after time 0. `state` and `parameters` are the truth."""

    def __init__(self, scenario: GridScenario, seed: int = 0) -> None:
        self.scenario, settings, buses = scenario, scenario.settings, scenario.network.moving
        swing = Swing.of(scenario.network)
        self._metered = swing.metered
        self.swing = replace(swing, metered=np.zeros_like(swing.metered))
        self.parameters = np.array([settings.parameters[name] for name in swing.parameter_names])
        self.power = np.array([settings.power.get(bus.name, bus.power) for bus in buses], float)
        self.state = np.zeros(len(buses) + len(swing.machines))
        self.time, self._frame = 0.0, 0
        self._tripped = np.zeros(len(swing.a), bool)
        self._pending = sorted(settings.events, key=lambda event: event.time, reverse=True)
        self._random = np.random.default_rng(seed)
        self._unseen = np.array(
            [[b.angle is None for b in buses], [b.speed is None for b in buses]]
        )
        self.apply(GridEvent())
        if settings.start == "steady":
            self.state = self._equilibrium()

    def step(self) -> Measurements:
        """The next frame."""
        return self.advance(1)

    def advance(self, frames: int) -> Measurements:
        """The next `frames` frames, as the sensors see them."""
        time = (self._frame + 1 + np.arange(frames)) / self.scenario.settings.rate
        self._frame += frames
        parts, done = [], 0
        while self._pending and (due := self._pending[-1].time) <= time[-1] + 1e-9:
            before = max(done, int(np.searchsorted(time, due - 1e-9)))
            parts.append(self._run(time[done:before], until=min(due, time[before])))
            self.apply(self._pending.pop())
            done = before
        parts.append(self._run(time[done:], until=time[-1]))
        return self._sensed(time, np.concatenate(parts))

    def apply(self, event: GridEvent) -> None:
        """Make the event's changes now, whatever its `time`."""
        self.scenario.check(event)
        swing = self.swing
        for bus, value in event.power.items():
            self.power[swing.buses.index(bus)] = value
        for name, value in event.parameters.items():
            self.parameters[swing.parameter_names.index(name)] = value
        if event.trip:
            lines = self.scenario.network.lines
            self._tripped |= [set(line.between) == set(event.trip) for line in lines]
        self.swing = replace(swing, incidence=swing.incidence * ~self._tripped[:, None])
        slope = self.swing.linearised(np.zeros(len(swing.buses)), self.parameters)
        self._fastest = float(np.abs(np.linalg.eigvals(slope)).max())

    def _run(self, time: Array, until: float) -> Array:
        """(frames, 4, buses): true angle, speed, set-point and electrical power at `time`."""
        swing, span = self.swing, until - self.time
        steps = math.ceil(span * self._fastest / _STEP_REACH) or 1
        if len(time) == 1 and time[0] == until and steps <= _MOST_STEPS:
            path = runge_kutta(swing, self.state, self.parameters, self.power, span, steps)[None]
            self.state = path[0]
        else:
            moments = np.concatenate([[self.time], time, [until]])
            path = integrate(swing, self.state, self.parameters, lambda _: self.power, moments)
            self.state, path = path[-1], path[1:-1]
        self.time, buses = until, len(swing.buses)
        truth = np.empty((len(path), 4, buses))
        truth[:, 0], truth[:, 2] = path[:, :buses], self.power
        truth[:, 1] = swing.derivative(path, self.parameters, self.power)[:, :buses]
        truth[:, 3] = swing.electrical_power(truth[:, 0], swing.split(self.parameters)[2])
        return truth

    def _sensed(self, time: Array, truth: Array) -> Measurements:
        noise, shape = self.scenario.settings.noise, (len(time), 5, truth.shape[2])
        uniform = noise.distribution == "uniform"
        draws = self._random.uniform(-1, 1, shape) if uniform else self._random.normal(size=shape)
        motion = truth[:, :2] * (1 + noise.proportional * draws[:, :2])
        motion += np.array([[noise.angle], [noise.speed]]) * draws[:, 2:4]
        motion[:, self._unseen] = np.nan
        metered = (truth[:, 3] + noise.power * draws[:, 4]) * self._metered
        return Measurements(
            self.scenario.network, time, motion[:, 0], motion[:, 1], truth[:, 2], metered
        )

    def _equilibrium(self) -> Array:
        """Angles at which every bus turns at one speed, which is zero beside an infinite bus."""
        swing, buses = self.swing, len(self.swing.buses)
        islanded = buses == len(self.scenario.network.buses)

        def imbalance(unknowns: Array) -> Array:
            angle, speed = unknowns[:-1], unknowns[-1]
            left = swing.residual(angle, speed, 0, self.parameters, self.power)
            return np.append(left, angle[0] if islanded else speed)

        found = least_squares(imbalance, np.zeros(buses + 1), xtol=1e-15, ftol=1e-15, gtol=1e-15)
        if np.abs(found.fun).max() > 1e-8:
            raise InputError(
                f"{self.scenario.source}: the lines cannot carry these powers, so there is no "
                'steady state. Lower them, or use start = "rest".'
            )
        return np.concatenate([found.x[:-1], np.full(len(swing.machines), found.x[-1])])


def simulate_grid(tables: Mapping[str, Any], path: Path, seed: int) -> Recording:
    """The scenario's record, with the columns and units that its network file names."""
    scenario = grid_scenario(tables, path)
    with progress("Simulating"):
        return as_recording(GridPlant(scenario, seed).advance(scenario.frames), str(path))


def as_recording(frames: Measurements, source: str) -> Recording:
    """The inverse of `measurements.measure`."""
    network = frames.network
    angle = np.degrees(frames.angle) if network.angle_unit == "deg" else frames.angle
    speed = frames.speed
    if network.frequency is not None and network.speed_unit != "rad/s":
        speed = network.frequency + speed / (2 * np.pi)
        speed = speed / network.frequency if network.speed_unit == "pu" else speed
    buses = network.moving
    columns = [("t" if network.time is None else network.time, "s", frames.time)]
    for names, unit, values in (
        ([bus.angle for bus in buses], network.angle_unit, angle),
        ([bus.speed for bus in buses], network.speed_unit, speed),
        (
            [bus.power if isinstance(bus.power, str) else None for bus in buses],
            "pu",
            frames.setpoint,
        ),
        ([bus.electrical_power for bus in buses], "pu", frames.metered),
    ):
        columns += [(n, unit, v) for n, v in zip(names, values.T, strict=True) if n is not None]
    units = {name: unit for name, unit, _ in columns if isinstance(name, str)}
    if len(units) < len(columns):
        raise InputError(
            f"{source}: to be simulated, a network file must give each column a name of its own, "
            "and none by index."
        )
    table = pd.DataFrame({name: values for name, _, values in columns})
    return Recording(source, table, next(iter(units)), units, network.frequency)
