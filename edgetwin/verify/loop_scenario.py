"""A scenario for the loop: a plant's scenario file, and what its [hil] table asks and expects."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

from pydantic import BaseModel, Field, model_validator

from edgetwin.errors import InputError
from edgetwin.settings import Settings, read_toml, validated
from edgetwin.sim.converter_scenario import Scenario, draw_scenario
from edgetwin.sim.grid_scenario import GridEvent
from edgetwin.sim.simulation import find_scenario

SUITE = Path(str(files("edgetwin.scenarios"))) / "suite"
Action: TypeAlias = Literal["ride_through", "trip", "estimated_voltage", "none"]
DEFAULT_ACTIONS: dict[str, Action] = {
    "line_to_line": "ride_through",
    "single_phase_sag": "ride_through",
    "three_phase_fault": "ride_through",
    "sensor_fault": "estimated_voltage",
}


class Expect(Settings):
    """What must hold. Times count from the onset: the first fault, or the first change."""

    alarm: str | None = None  # a class, several joined by "+"; or inertia, damping or misfit
    within_ms: float | None = Field(None, gt=0)
    clears_within_ms: float | None = Field(None, gt=0)  # of the last fault's end
    no_alarm: bool = False
    peak_current: float | None = Field(None, gt=0)  # p.u.
    peak_voltage: float | None = Field(None, gt=0)  # p.u.
    peaks_after_ms: float | None = Field(None, ge=0)  # by default, peaks of the whole run
    inertia_percent: float | None = Field(None, gt=0)  # each estimate's error at the end
    damping_percent: float | None = Field(None, gt=0)

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if (self.alarm is None) != (self.within_ms is None) or (self.alarm and self.no_alarm):
            raise ValueError("give `alarm` with `within_ms`, or `no_alarm`, or neither")
        if not self.model_dump(exclude_defaults=True, exclude={"peaks_after_ms"}):
            raise ValueError("state at least one expectation, such as no_alarm = true")
        return self


class Loop(Settings):
    """The [hil] table."""

    component: Literal["classifier", "ukf"] | None = None  # by default, what suits the plant
    action_delay_ms: float = Field(0.0, ge=0)  # from the sample to the action
    actions: dict[str, Action] = Field(default_factory=dict)  # by class, over the defaults
    on_alarm: GridEvent | None = None  # what a grid does at the filter's first alarm
    relearn: float | None = Field(None, ge=0.25, le=4)  # the filter starts off by this factor
    max_instructions: int | None = Field(None, gt=0)
    expect: Expect


class _File(BaseModel):
    plant: Literal["converter", "grid"]
    hil: Loop


class _Ratings(BaseModel):
    converter: dict[str, Any] = {}
    sensors: dict[str, Any] = {}


@dataclass(frozen=True)
class LoopScenario:
    """`tables` are the plant's, and are checked by its simulator."""

    path: Path
    tables: dict[str, Any]
    plant: Literal["converter", "grid"]
    loop: Loop
    optional: bool  # one of a folder, so skipped if the firmware is not meant for it

    @property
    def component(self) -> str:
        return self.loop.component or ("classifier" if self.plant == "converter" else "ukf")

    def converter(self, sample_rate: float | None, seed: int) -> Scenario:
        """The converter's one run, with its controller at the next multiple of `sample_rate`."""
        plant = draw_scenario(self.tables, self.path, seed)
        if plant.runs > 1:
            raise InputError(f"{self.path}: `hil` takes one run a file. Remove `runs`.")
        if sample_rate is None:
            return plant
        every = math.ceil(plant.rate / sample_rate - 1e-3)
        return plant.model_copy(update={"rate": every * sample_rate, "log_every": every})


class Unsuited(InputError):
    """The firmware lacks what the scenario tests."""


def read_scenarios(names: Sequence[str | Path], ratings: str | Path | None) -> list[LoopScenario]:
    """Files, folders of them, or built-in names. `ratings` lends its converter to each."""
    lender = find_scenario(ratings) if ratings else None
    lent = validated(_Ratings, read_toml(lender), lender) if lender else _Ratings()
    scenarios = []
    for name in names:
        folder = SUITE if str(name) == "suite" and not Path(name).exists() else Path(name)
        if not folder.is_dir():
            member = SUITE / f"{name}.toml"
            path = member if member.is_file() and not folder.exists() else find_scenario(name)
            scenarios.append(_scenario(path, read_toml(path), lent, optional=False))
            continue
        found = {path: read_toml(path) for path in sorted(folder.glob("*.toml"))}
        plants = {path: tables for path, tables in found.items() if "bus" not in tables}
        if not plants:
            raise InputError(f"{folder} holds no scenario files.")
        scenarios += [_scenario(*item, lent, optional=True) for item in plants.items()]
    stems = [scenario.path.stem for scenario in scenarios]
    if repeated := [stem for stem in stems if stems.count(stem) > 1]:
        raise InputError(f"two scenarios are named {repeated[0]!r}. Rename one, or run them apart.")
    return scenarios


def _scenario(path: Path, tables: dict[str, Any], lent: _Ratings, optional: bool) -> LoopScenario:
    if "hil" not in tables:
        raise InputError(
            f"{path} states no expectations. Add a table such as [hil.expect] with no_alarm = true."
        )
    file = validated(_File, tables, path)
    if file.plant == "converter":
        own = dict(validated(_Ratings, tables, path))
        tables = tables | {key: table | own[key] for key, table in lent}
    scenario = LoopScenario(path, tables, file.plant, file.hil, optional)
    _check_keys(scenario)
    return scenario


def _check_keys(scenario: LoopScenario) -> None:
    """A key that this kind of loop would ignore is an error."""
    loop = scenario.loop
    given = {*loop.model_fields_set, *loop.expect.model_fields_set}
    if scenario.component == "ukf":
        unused = {"actions", "clears_within_ms", "peak_current", "peak_voltage", "peaks_after_ms"}
        unused |= {"on_alarm"} if scenario.plant == "converter" else set()
    elif scenario.plant == "converter":
        unused = {"on_alarm", "relearn", "inertia_percent", "damping_percent"}
    else:
        raise InputError(f"{scenario.path}: a grid has no waveforms for a classifier.")
    if wrong := sorted(given & unused):
        raise InputError(
            f"{scenario.path}: hil: `{wrong[0]}` means nothing with the {scenario.component} "
            f"on a {scenario.plant}. Remove it, or set `component`."
        )
