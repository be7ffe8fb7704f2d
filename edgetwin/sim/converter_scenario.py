"""A converter's scenario file. Quantities are per unit of its ratings unless a unit is given."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias, get_args

import numpy as np
from pydantic import Field, model_validator

from edgetwin.errors import InputError
from edgetwin.settings import Settings, validated

Fault: TypeAlias = Literal["line_to_line", "sensor_fault", "single_phase_sag", "three_phase_fault"]
Harmless: TypeAlias = Literal[
    "power_step", "load_step", "voltage_step", "frequency_drift", "phase_jump", "harmonics",
    "unbalance", "inertia_step", "damping_step",
]  # fmt: skip
Signal: TypeAlias = Literal[
    "v_a", "v_b", "v_c", "i_a", "i_b", "i_c", "f_c", "p", "m_d", "m_q", "theta", "p_ref", "v_dc",
    "q", "delta", "v_true", "i_true",
]  # fmt: skip
FAULTS: tuple[Fault, ...] = get_args(Fault)
SIGNALS: tuple[Signal, ...] = get_args(Signal)
MAX_ROWS = 30_000_000
MAX_STEPS = 1_000_000_000

_VALUES = {
    "power_step": (-2, 2),
    "load_step": (0, 3),
    "voltage_step": (-0.5, 0.5),
    "frequency_drift": (-5, 5),
    "phase_jump": (-180, 180),
    "harmonics": (0, 0.3),
    "unbalance": (0, 0.3),
    "inertia_step": (0.01, 60),
    "damping_step": (0, 2000),
}


class Converter(Settings):
    """The defaults are a 2.5 kW, 50 Hz laboratory converter."""

    power: float = Field(2500, gt=0)  # VA
    voltage: float = Field(311, gt=0)  # V, the peak of a phase
    frequency: float = Field(50, ge=10, le=1000)  # Hz
    dc_voltage: float = Field(800, gt=0)  # V
    dc_capacitance: float = Field(1e-3, gt=0)  # F
    filter_inductance: float = Field(0.1, ge=0.01, le=1)
    filter_resistance: float = Field(0.02, ge=0, le=1)
    filter_capacitance: float = Field(0.05, ge=0, le=0.5)  # 0 for an L filter
    capacitor_resistance: float = Field(0.3, ge=0, le=100)
    inertia: float = Field(2, ge=0.01, le=60)  # H, s
    damping: float = Field(60, ge=0, le=2000)  # D: power per unit of frequency
    power_setpoint: float = Field(0.5, ge=-2, le=2)
    voltage_droop: float = Field(0.05, ge=0, le=1)  # voltage per unit of reactive power
    voltage_bandwidth: float = Field(3, ge=0, le=50)  # Hz
    current_bandwidth: float = Field(700, gt=0)  # Hz
    estimator_bandwidth: float = Field(300, gt=0)  # Hz
    active_resistance: float = Field(0.2, ge=0, le=1)
    current_limit: float = Field(1.3, gt=0)
    ride_through_limit: float = Field(0.9, gt=0)  # the current limit during ride-through
    voltage_feedback: Literal["measured", "estimated"] = "measured"


class Grid(Settings):
    """A source behind an impedance, and a resistive load at the converter's terminals."""

    voltage: float = Field(1, ge=0.5, le=1.5)
    inductance: float = Field(0.2, ge=0.01, le=2)
    x_over_r: float = Field(10, gt=0)
    load: float = Field(0, ge=0, le=3)
    fault_location: float = Field(0.7, ge=0.05, le=1)  # 0 is the terminals, 1 the source


class Sensors(Settings):
    """What the controller and the log see."""

    noise: float = Field(0.003, ge=0, le=0.2)  # standard deviation
    gain_error: float = Field(0.003, ge=0, le=0.1)  # its standard deviation between sensors
    bits: int = Field(12, ge=6, le=32)
    voltage_range: float = Field(2, gt=0)  # the ADC spans plus and minus this
    current_range: float = Field(5, gt=0)
    reference: Literal["star", "earth"] = "star"  # only voltages to earth have a zero sequence


class Event(Settings):
    """A fault, which has `retained`, or a harmless change, which has `value`."""

    kind: Fault | Harmless
    start: float = Field(ge=0)  # s
    duration: float | None = Field(None, gt=0)  # s; by default to the end
    retained: float = Field(0.5, ge=0, le=2)  # what is left of the voltage, or of a sensor's gain
    phase: Literal["a", "b", "c", "ab", "bc", "ca", "abc"] | None = None
    value: float | None = None

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        low, high = _VALUES.get(self.kind, (0, 0))
        if self.kind in FAULTS:
            if self.value is not None:
                raise ValueError(f"a {self.kind} takes `retained`, not `value`")
            if self.retained >= 1 and self.kind != "sensor_fault":
                raise ValueError(f"a {self.kind} needs `retained` below 1")
        elif self.value is None or "retained" in self.model_fields_set:
            raise ValueError(f"a {self.kind} needs `value`, and takes no `retained`")
        elif not low <= self.value <= high:
            raise ValueError(f"the `value` of a {self.kind} must be {low} to {high}")
        counts = {"line_to_line": [2], "sensor_fault": [1, 2, 3], "three_phase_fault": [3]}
        allowed = counts.get(
            self.kind, [1] if self.kind in {"single_phase_sag", "unbalance"} else []
        )
        if self.phase is not None and len(self.phase) not in allowed:
            raise ValueError(f"phase {self.phase!r} does not suit a {self.kind}")
        return self


class Case(Settings):
    """Events of some runs only. The cases take turns."""

    events: tuple[Event, ...] = Field((), alias="event")


class Scenario(Settings):
    """A scenario file, once each range and choice in it has been drawn."""

    plant: Literal["converter"]
    duration: float = Field(gt=0)  # s, of each run
    runs: int = Field(1, ge=1, le=100_000)
    rate: float = Field(20_000, gt=0, le=1e6)  # Hz, of the controller
    log_every: int = Field(1, ge=1)  # control steps
    columns: tuple[Signal, ...] = Field(SIGNALS[:13], min_length=1)
    converter: Converter = Converter()
    grid: Grid = Grid()
    sensors: Sensors = Sensors()
    events: tuple[Event, ...] = Field((), alias="event")
    cases: tuple[Case, ...] = Field((), alias="case")
    hil: dict[str, Any] = Field(default_factory=dict)  # read by `hil` alone

    @property
    def steps(self) -> int:
        """Of the controller, in one run."""
        return max(1, round(self.duration * self.rate))

    @model_validator(mode="after")
    def _is_feasible(self) -> Self:
        converter, steps = self.converter, self.runs * self.duration * self.rate
        if steps > MAX_STEPS or steps / self.log_every > MAX_ROWS:
            raise ValueError(
                f"this is over {MAX_ROWS:,} rows or {MAX_STEPS:,} steps. "
                "Lower `runs` or `duration`, or raise `log_every`"
            )
        if self.rate < max(14 * converter.current_bandwidth, 40 * converter.frequency):
            raise ValueError(
                "`rate` must be at least 14 times the converter's `current_bandwidth` and 40 times "
                "its `frequency`. For a slower log, use `log_every`"
            )
        if converter.dc_voltage < 3**0.5 * converter.voltage:
            raise ValueError("the converter's `dc_voltage` is below its line voltage's peak")
        for event in (*self.events, *(event for case in self.cases for event in case.events)):
            if event.start >= self.duration:
                raise ValueError(f"a {event.kind} starts at {event.start:g} s, after the run's end")
        return self


def draw_scenario(tables: Mapping[str, Any], path: Path, seed: int = 0, run: int = 0) -> Scenario:
    """Run number `run` of the file at `path`: its values drawn, and its case among its events."""
    random = np.random.default_rng([seed, run])
    scenario = _drawn(
        tables, path, random.uniform, lambda among: among[int(random.integers(len(among)))]
    )
    case = scenario.cases[run % len(scenario.cases)].events if scenario.cases else ()
    return scenario.model_copy(update={"events": (*scenario.events, *case), "cases": ()})


def check_ranges(tables: Mapping[str, Any], path: Path) -> None:
    """Refuse a file whose ranges end at a bad value, whatever would be drawn."""
    _drawn(tables, path, min, lambda among: among[0])
    _drawn(tables, path, max, lambda among: among[-1])


def _drawn(
    tables: Mapping[str, Any],
    path: Path,
    between: Callable[[float, float], float],
    choose: Callable[[Sequence[object]], object],
) -> Scenario:
    def draw(key: str, value: object) -> object:
        match value:
            case {"one_of": [_, *_] as among, **others} if not others:
                return choose(among)
            case [int() | float() as low, int() | float() as high]:
                if not -1e30 < low <= high < 1e30:
                    raise InputError(f"{path}: {key}: a range is [low, high], not {value}.")
                return between(low, high)
            case dict():
                return {name: draw(name, item) for name, item in value.items()}
            case list():
                return [draw(key, item) for item in value]
        return value

    varying = ("converter", "grid", "sensors", "event", "case")
    return validated(
        Scenario, {k: draw(k, v) if k in varying else v for k, v in tables.items()}, path
    )
