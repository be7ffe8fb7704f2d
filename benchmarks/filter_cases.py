"""Long runs of the paper's systems past the device filter, for benchmarks and tests."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.swing_cases import Case, paper_system
from edgetwin.arrays import Array
from edgetwin.component import Component, Field, Interface, Options
from edgetwin.export.ukf import compile_filter
from edgetwin.export.ukf_formats import (
    COORDINATE_BITS,
    PER_RADIAN,
    Formats,
    decode_track,
    encode_frames,
)
from edgetwin.filter_setup import ALARMS, FilterSetup, Status, Track, read_filter_setup
from edgetwin.folder import writing_folder
from edgetwin.identified_model import Estimates, IdentifiedModel, write_identified
from edgetwin.identify.fit import Fit
from edgetwin.identify.predictor import Form
from edgetwin.identify.tracking import Tracking, write_tracking
from edgetwin.identify.ukf import fit_ukf
from edgetwin.identify.ukf_commissioning import commission
from edgetwin.measurements import Measurements
from edgetwin.swing import Swing
from edgetwin.verify.comparison import Comparison, Replay
from edgetwin.verify.ukf import check
from edgetwin.workflows.measuring import Measurement, measure

POWER = {"1": 0.1, "2": 0.2, "3": -0.1, "4": -0.2}  # of the paper's event


@dataclass(frozen=True)
class Device:
    """A filter, compiled."""

    setup: FilterSetup
    component: Component

    @classmethod
    def of(cls, setup: FilterSetup, folder: Path = Path(), **options) -> "Device":
        return cls(setup, compile_filter(setup, folder, Options(**options)))

    @classmethod
    def commissioned_on(cls, case: Case, **options) -> "Device":
        return cls.of(commission(case.measurements, fit_ukf(case.measurements)), **options)

    def measure(self, frames: Measurements, relearn=None, target="host", cc=None) -> Measurement:
        rows = encode_frames(self.component.interface, frames, relearn=relearn)
        return measure(self.component, rows, target, cc)

    def track(self, frames: Measurements, relearn=None) -> Track:
        return decode_track(self.component.interface, self.measure(frames, relearn).outputs)


@dataclass(frozen=True)
class Grid:
    """One of the paper's systems, with sensors whose noise is a share of that event's peaks."""

    letter: str
    event: Case
    noise: float
    device: Device

    @classmethod
    def commissioned(cls, letter: str, noise: float = 0.01, seed: int = 1000) -> "Grid":
        event = paper_system(letter)
        return cls(letter, event, noise, Device.commissioned_on(event.noisy(seed, additive=noise)))

    @property
    def parameters(self) -> dict[str, float]:
        names = [parameter.name for parameter in self.device.setup.parameters]
        return dict(zip(names, self.event.truth.tolist(), strict=True))

    def run(self, seed: int, **scenario) -> Measurements:
        """Frames of another scenario of this system."""
        frames, random = paper_system(self.letter, **scenario).clean, np.random.default_rng(seed)

        def sensed(values: Array, first: Array) -> Array:
            return values + self.noise * np.abs(first).max(0) * random.normal(size=values.shape)

        first = self.event.clean
        return replace(
            frames, angle=sensed(frames.angle, first.angle), speed=sensed(frames.speed, first.speed)
        )


def write_folder(case: Case, folder: Path, fit: Fit | None = None) -> FilterSetup:
    """A model folder with a filter alone, which takes no TensorFlow."""
    record = case.measurements
    fit = fit or fit_ukf(record)
    estimates = Estimates(
        method="ukf",
        record="simulated",
        network=record.network,
        names=Swing.of(record.network).parameter_names,
        values=fit.parameters.tolist(),
        determined=[True] * len(fit.parameters),
        covariance=fit.covariance.tolist(),
    )
    setup = commission(record, fit)
    with writing_folder(folder, "identified") as staging:
        write_identified(staging, IdentifiedModel(estimates, record, fit.angle, fit.speed))
        write_tracking(staging, Tracking(setup, None))
    return setup


def compare(component: Component, data: Path | None = None) -> Comparison:
    """What `verify` finds of a filter, on the host build."""

    def run(rows):
        return measure(component, rows, "host").outputs

    return check(Replay(component.interface, component.model, data, run))


PLACE = """
    twin_ukf_motion future;
    for (int k = 0; k < {size}; ++k) state.mean[k] = mean[k];
    for (int k = 0; k < {buses}; ++k) {{
        state.power[k] = power[k];
        state.estimate.motion.speed[k] = speed[k];
        state.estimate.rocof[k] = rocof[k];
    }}
    state.running = 1;
    if (ahead[0]) status[0] = twin_ukf_forecast(&state, TWIN_UKF_HORIZON, &future);
    else future = state.estimate.motion;
    for (int k = 0; k < {buses}; ++k) angle[k] = future.angle[k], later[k] = future.speed[k];
"""


def device_forecasts(folder: Path, points: Array, power: Array) -> tuple[Array, Array, Array]:
    """The Cortex-M4's forecast with its filter put at each point: states, status, instructions."""
    device = Device.of(setup := read_filter_setup(folder), folder)
    formats, form = Formats.of(device.component.interface), Form.of(setup)
    buses, machines, size = form.model.buses, list(formats.machines), points.shape[1]
    names = dict.fromkeys(("power", "speed", "rocof"), buses) | {"mean": size, "ahead": 1}
    inputs = tuple(Field(name=name, dtype="int32", count=n) for name, n in names.items())
    names = {"status": 1, "angle": buses, "later": buses}
    outputs = tuple(Field(name=name, dtype="int32", count=n) for name, n in names.items())
    interface = Interface(name="ukf", check="ukf", inputs=inputs, outputs=outputs)
    harness = replace(
        device.component.harness, call=PLACE.format(size=size, buses=buses), collect=""
    )
    component = replace(device.component, interface=interface, harness=harness)

    rows, rates = np.zeros(len(points), interface.input_dtype), form.rates(points, power)
    units = np.append([PER_RADIAN] * buses, np.exp2(formats.speed_bits)[machines])
    coordinates, states = np.hsplit(points, [len(setup.parameters)])
    rows["mean"] = np.hstack([states * units, coordinates * 2**COORDINATE_BITS])
    rows["power"] = np.ldexp(power, formats.power_bits)
    rows["speed"] = np.ldexp(rates[:, :buses], formats.speed_bits)
    rows["rocof"][:, machines] = rates[:, buses:] * np.exp2(formats.rocof_bits)[machines]
    placing = measure(component, rows[:1]).instructions  # the fragment's own, without a forecast
    rows["ahead"] = 1
    result = measure(component, rows)
    future = np.hstack([result.outputs["angle"], result.outputs["later"][:, machines]]) / units
    return future, result.outputs["status"][:, 0], result.instructions - placing


def power_steps(seed: int, duration: float, every: float = 4.0) -> list[dict]:
    """Every set-point steps by 0.1 p.u. or so, back and forth, and they do not quite balance."""
    random, events = np.random.default_rng(seed), []
    for number, time in enumerate(np.arange(every, duration, every)):
        change = random.uniform(0.03, 0.07, 4) * [1, 1, -1, -1] * (-1) ** number
        powers = np.add(change, [*POWER.values()])
        events.append({"time": time, "power": dict(zip(POWER, powers, strict=True))})
    return events


def after_a_quiet_spell(
    grid: Grid, seed: int, seconds: float, factor: float
) -> tuple[float, Track]:
    """Angles drift in a quiet grid. Then m_1 changes by `factor`, and a second later power steps.

    Returns the worst relative error of an inertia 2 s after the step, and the whole track.
    """
    truth = grid.parameters | {"m_1": factor * grid.parameters["m_1"]}
    events = [
        {"time": seconds - 1, "parameters": truth},
        {"time": seconds, "power": {"1": 0.22, "2": 0.3, "3": -0.2, "4": -0.3}},
    ]
    scenario = {"duration": seconds + 2, "start": "steady", "power": {"1": 0.12}, "event": events}
    track = grid.device.track(grid.run(seed, **scenario))
    return float(np.abs(track.parameters[-1, :2] / [truth["m_1"], truth["m_2"]] - 1).max()), track


def alarm_delay(grid: Grid, seed: int, change: dict, alarm: Status) -> float:
    """Seconds from the first power step after `change` to the alarm; inf if there is none.

    It is negative if the change itself disturbs the grid enough, and NaN after a false alarm.
    """
    events = [*power_steps(seed, 26), {"time": 23.0, **change}]
    frames = grid.run(seed, duration=26, start="steady", event=events)
    status = grid.device.track(frames).status
    if (status[frames.time < 23] & ALARMS).any():
        return np.nan
    return float(frames.time[status & alarm > 0].min(initial=np.inf) - 24)


def false_alarms(grid: Grid, seed: int, seconds: float) -> int:
    """Frames with an alarm, among power steps and with no change."""
    frames = grid.run(seed, duration=seconds, start="steady", event=power_steps(seed, seconds))
    return int(np.count_nonzero(grid.device.track(frames).status & ALARMS))


def second_event(grid: Grid, seed: int) -> tuple[Measurements, Array]:
    """Two seconds from rest under other powers, with one inertia 20% up and the other 20% down."""
    up = 0.2 * (-1) ** seed
    first = grid.parameters
    truth = first | {"m_1": first["m_1"] * (1 + up), "m_2": first["m_2"] * (1 - up)}
    power = {"1": 0.2, "2": 0.05, "3": -0.15, "4": -0.1}
    return grid.run(seed, parameters=truth, power=power), np.array([*truth.values()])
