"""The twin: an averaged three-phase grid-forming converter with its grid, faults and sensors."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from edgetwin.arrays import Array, IntArray
from edgetwin.classifier_model import Classes
from edgetwin.errors import InputError
from edgetwin.progress import progress
from edgetwin.recording import Recording
from edgetwin.sim.converter_circuit import AXES, circuit_matrix, operating_point
from edgetwin.sim.converter_control import NOISES, TWIN, advance
from edgetwin.sim.converter_scenario import (
    FAULTS,
    SIGNALS,
    Event,
    Scenario,
    check_ranges,
    draw_scenario,
)

LABELS = Classes(names=("normal", *FAULTS), multi_label=True)
UNITS = {
    **dict.fromkeys(("v_a", "v_b", "v_c", "v_dc"), "V"),
    **dict.fromkeys(("i_a", "i_b", "i_c"), "A"),
    **dict.fromkeys(("p", "p_ref", "q", "v_true", "i_true"), "pu"),
    **{"t": "s", "f_c": "Hz", "theta": "rad", "delta": "rad"},
}
_CHUNK = 20_000  # steps at a time: bounds the memory of a long run that logs little


@dataclass(frozen=True)
class Actions:
    """What a protection device asks of the converter."""

    ride_through: bool = False  # hold the rotor's angle, and lower the current limit
    trip: bool = False  # open the breaker; it stays open
    estimated_voltage: bool = False  # control from an estimate, not from the voltage sensors


class ConverterTwin:
    """One run of a drawn scenario, from a steady state. Each sample is `log_every` steps."""

    def __init__(self, scenario: Scenario, seed: int = 0, run: int = 0) -> None:
        self.scenario = scenario
        self.faults = 0  # those active at the latest sample, as a verdict of LABELS
        self._random = np.random.default_rng([seed, run, 1])
        self._calibration = 1 + scenario.sensors.gain_error * self._random.standard_normal(9)
        self._twin, self._state = _at_rest(scenario, self._random.uniform(0, 2 * math.pi))
        converter = scenario.converter
        amperes = converter.power / (1.5 * converter.voltage)
        bases = {"f_c": converter.frequency, "v_dc": converter.dc_voltage}
        bases |= {f"v_{k}": converter.voltage for k in "abc"} | {f"i_{k}": amperes for k in "abc"}
        self._bases = np.array([bases.get(name, 1.0) for name in SIGNALS])
        self._spans = [(event, *self._span(event)) for event in scenario.events]
        self._actions = Actions()
        self._steps = self._next_change = 0
        self._jumped = 0.0

    @property
    def sample_rate(self) -> float:
        return self.scenario.rate / self.scenario.log_every

    @property
    def samples(self) -> int:
        """In the scenario's duration."""
        return -(-self.scenario.steps // self.scenario.log_every)

    @property
    def label(self) -> str:
        """The truth at the latest sample."""
        return LABELS.label(self.faults)

    def act(self, actions: Actions) -> None:
        """From the next step on, until other actions are given."""
        actions = Actions(
            actions.ride_through, actions.trip or self._actions.trip, actions.estimated_voltage
        )
        if actions != self._actions:
            self._actions, self._next_change = actions, self._steps

    def step(self) -> Array:
        """The next sample: SIGNALS, in UNITS."""
        sample: Array = self.advance(1)[0][0]
        return sample

    def advance(self, samples: int) -> tuple[Array, IntArray]:
        """The next samples, (samples, SIGNALS), and the faults at each."""
        every = self.scenario.log_every
        values, faults = np.empty((samples, len(SIGNALS))), np.empty(samples, np.int8)
        # Sample k is step k * every, so the very first sample takes only one step.
        last = (-(-self._steps // every) + samples - 1) * every
        done = 0
        while self._steps <= last:
            if self._steps == self._next_change:
                self._apply_events()
            count = min(last + 1, self._next_change, self._steps + _CHUNK) - self._steps
            out = np.empty((count, len(SIGNALS)))
            noise = self._random.standard_normal((count, NOISES))
            advance(self._twin, self._matrix, self._state, self._gains, noise, out)
            logged = out[-self._steps % every :: every]
            values[done : done + len(logged)] = logged * self._bases
            faults[done : done + len(logged)] = self.faults
            done, self._steps = done + len(logged), self._steps + count
        return values, faults

    def _span(self, event: Event) -> tuple[int, int]:
        """The event's first step, and the first after it."""
        rate, never = self.scenario.rate, 2**62
        start = math.ceil(event.start * rate - 1e-6)
        if event.duration is None:
            return start, never
        return start, start + max(1, round(min(event.duration * rate, never)))

    def _apply_events(self) -> None:
        now, scenario, t = self._steps, self.scenario, self._twin[0]
        converter, actions = scenario.converter, self._actions
        edges = [edge for _, *span in self._spans for edge in span if edge > now]
        self._next_change = min(edges, default=2**62)
        active = [event for event, start, stop in self._spans if start <= now < stop]
        active.sort(key=lambda event: event.start)

        def values(kind: str) -> list[float]:
            return [event.value or 0.0 for event in active if event.kind == kind]

        t["setpoint"] = [converter.power_setpoint, *values("power_step")][-1]
        t["inertia"] = [converter.inertia, *values("inertia_step")][-1]
        t["damping"] = [converter.damping, *values("damping_step")][-1]
        t["source"] = scenario.grid.voltage + sum(values("voltage_step"))
        t["harmonics"] = sum(values("harmonics"))
        jumped = math.radians(sum(values("phase_jump")))
        t["grid_angle"] += jumped - self._jumped
        self._jumped = jumped
        t["unbalance"] = t["drift"] = 0
        self._gains = self._calibration.copy()
        for event in active:
            if event.kind == "unbalance":
                t["unbalance"] -= (event.value or 0) * AXES[event.phase or "a"] ** 2
            elif event.kind == "frequency_drift":
                steps = max(
                    1.0, (event.duration or scenario.duration - event.start) * scenario.rate
                )
                t["drift"] += (event.value or 0) / converter.frequency / steps
            elif event.kind == "sensor_fault":
                self._gains[["abc".index(name) for name in event.phase or "abc"]] *= event.retained

        t["riding"] = actions.ride_through
        t["estimated"] = actions.estimated_voltage or converter.voltage_feedback == "estimated"
        limit = converter.ride_through_limit if actions.ride_through else converter.current_limit
        t["current_limit"] = limit
        load = [scenario.grid.load, *values("load_step")][-1]
        self._matrix = circuit_matrix(scenario, active, load, closed=not actions.trip)
        kinds = {event.kind for event in active}
        self.faults = sum(1 << k for k, kind in enumerate(FAULTS) if kind in kinds)


def simulate_converter(tables: Mapping[str, Any], path: Path, seed: int) -> Recording:
    """Every run of the scenario file at `path`, with the columns run, t and label."""
    check_ranges(tables, path)
    first = draw_scenario(tables, path, seed)
    columns = list(dict.fromkeys(first.columns))
    samples = -(-first.steps // first.log_every)
    values = np.empty((len(columns), first.runs, samples))
    faults = np.empty((first.runs, samples), np.int8)
    # The circuit's matrices are small, so the BLAS's threads would only spin.
    with progress("Simulating", total=first.runs) as tick, threadpool_limits(1):
        for run in range(first.runs):
            try:
                twin = ConverterTwin(draw_scenario(tables, path, seed, run), seed, run)
            except NoSteadyState as error:
                raise InputError(f"{path}: run {run}: {error}") from error
            signals, faults[run] = twin.advance(samples)
            values[:, run] = signals[:, [SIGNALS.index(name) for name in columns]].T
            tick(1)
    for column in values:  # digits far below any sensor's step only slow the file down
        column.round(6 - int(np.log10(np.abs(column).max() + 1)), out=column)
    table = pd.DataFrame(values.reshape(len(columns), -1).T, columns=columns, copy=False)
    table.insert(0, "t", np.tile(np.arange(samples) * first.log_every / first.rate, first.runs))
    table.insert(0, "run", np.arange(first.runs).repeat(samples))
    labels = [LABELS.label(verdict) for verdict in range(2 ** len(FAULTS))]
    table["label"] = pd.Categorical.from_codes(faults.ravel(), labels).remove_unused_categories()
    units = {name: unit for name, unit in UNITS.items() if name in table}
    return Recording(str(path), table, "t", units, first.converter.frequency)


class NoSteadyState(InputError):
    """The converter cannot deliver its set-point into that grid."""


def _at_rest(scenario: Scenario, grid_angle: float) -> tuple[np.ndarray, Array]:
    """The settings and states of the controller and the circuit, one step before time 0."""
    converter, sensors = scenario.converter, scenario.sensors
    point = operating_point(scenario)
    reach = converter.dc_voltage / math.sqrt(3) / converter.voltage
    if point is None or abs(point.state[0]) > converter.current_limit or abs(point.bridge) > reach:
        raise NoSteadyState(
            f"a `power_setpoint` of {converter.power_setpoint:.3g} has no steady state within the "
            f"current limit and the DC voltage on a grid of inductance "
            f"{scenario.grid.inductance:.3g} and voltage {scenario.grid.voltage:.3g}. Lower it."
        )
    step = 2 * math.pi * converter.frequency / scenario.rate
    turn, delta = np.exp(1j * grid_angle), np.angle(point.bridge)
    settings = {
        "step": step,
        "seconds": 1 / scenario.rate,
        "droop": converter.voltage_droop,
        "voltage_gain": 2 * math.pi * converter.voltage_bandwidth / scenario.rate,
        "current_gain": converter.filter_inductance
        * converter.current_bandwidth
        / converter.frequency,
        "active_resistance": converter.active_resistance,
        "inductance": converter.filter_inductance,
        "resistance": converter.filter_resistance,
        "estimator_gain": -math.expm1(-2 * math.pi * converter.estimator_bandwidth / scenario.rate),
        "dc_storage": converter.dc_capacitance * converter.dc_voltage**2 / (2 * converter.power),
        "dc_reach": reach,
        "noise": sensors.noise,
        "voltage_range": sensors.voltage_range,
        "voltage_step": sensors.voltage_range / 2 ** (sensors.bits - 1),
        "current_range": sensors.current_range,
        "current_step": sensors.current_range / 2 ** (sensors.bits - 1),
    }
    states = {
        "angle": grid_angle + delta,
        "delta": delta,
        "grid_angle": grid_angle,
        "emf": abs(point.bridge) - 1 + converter.voltage_droop * point.power.imag,
        "q_mean": point.power.imag,
        "dc_energy": 1.0,
        "dc_integral": (point.bridge * point.state[0].conjugate()).real,
        "applied": point.bridge * turn * np.exp(0.5j * step),
        "pending": point.bridge * turn * np.exp(1.5j * step),
        "estimate": point.terminal * np.exp(-1j * delta),
        "current_mean": point.state[0] * np.exp(-1j * delta),
        "last_current": point.state[0] * turn,
    }
    twin = np.zeros(1, TWIN)
    for name, value in {**settings, **states}.items():
        twin[name] = value
    return twin, np.concatenate([(np.array(point.state) * turn).view(float), np.zeros(5)])
