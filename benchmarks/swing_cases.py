"""Records with known parameters, and the Cramér–Rao bound on estimating them."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import tomli_w

from edgetwin.arrays import Array
from edgetwin.integration import integrate
from edgetwin.measurements import Measurements
from edgetwin.network import Network
from edgetwin.records.writing import write_recording
from edgetwin.settings import read_toml
from edgetwin.sim.grid import GridPlant, as_recording
from edgetwin.sim.grid_scenario import GridScenario, GridSettings, grid_scenario
from edgetwin.sim.simulation import find_scenario
from edgetwin.swing import Swing


@dataclass(frozen=True)
class Case:
    """What an estimator is given, and what it is not."""

    measurements: Measurements
    truth: Array
    clean: Measurements  # every channel, without noise

    def changed(self, angle: Array, speed: Array) -> "Case":
        return replace(self, measurements=replace(self.measurements, angle=angle, speed=speed))

    def noisy(self, seed, proportional=0.0, additive=0.0, uniform=False) -> "Case":
        """Noise as a share of each value, and of each channel's peak."""
        random = np.random.default_rng(seed)

        def spoil(values):
            shape = (2, *values.shape)
            draws = random.uniform(-1, 1, shape) if uniform else random.normal(size=shape)
            peak = np.abs(np.nan_to_num(values)).max(axis=0)
            return values * (1 + proportional * draws[0]) + additive * peak * draws[1]

        return self.changed(spoil(self.measurements.angle), spoil(self.measurements.speed))

    def without(self, angle=False, speed=False) -> "Case":
        """Leave out values; each mask broadcasts to (frames, buses)."""
        given = self.measurements
        return self.changed(
            np.where(angle, np.nan, given.angle), np.where(speed, np.nan, given.speed)
        )

    def with_buses(self, change) -> "Case":
        """The same record, with the keys `change(bus)` set in each bus of its network file."""
        tables = self.measurements.network.model_dump(by_alias=True)
        tables["bus"] = [bus | change(bus) for bus in tables["bus"]]
        network = Network.model_validate(tables)
        return replace(self, measurements=replace(self.measurements, network=network))

    def with_power_columns(self) -> "Case":
        return self.with_buses(lambda bus: {"power": f"p_{bus['name']}"})

    def frames(self, rows) -> "Case":
        return Case(self.measurements.rows(rows), self.truth, self.clean.rows(rows))

    def bound(self, additive: float) -> Array:
        """Each parameter's least relative standard deviation, with the first state unknown,
        under constant power and noise of `additive` times each channel's peak."""
        clean, swing = self.clean, Swing.of(self.clean.network)
        state = np.concatenate([clean.angle[0], clean.speed[0, swing.machines]])
        count, buses, power = len(self.truth), len(swing.buses), clean.power[0]
        nudges = 1e-5 * np.vstack([eye := np.eye(count + len(state)), -eye])
        parameters = self.truth * (1 + nudges[:, :count])
        path = integrate(swing, state + nudges[:, count:], parameters, lambda _: power, clean.time)
        motion = np.stack(
            [path[..., :buses], swing.derivative(path, parameters, power)[..., :buses]]
        )
        slopes = (motion[:, :, : len(eye)] - motion[:, :, len(eye) :]) / 2e-5
        peaks = np.abs([clean.angle, clean.speed]).max(axis=1)[:, None, None]
        seen = ~np.isnan([self.measurements.angle, self.measurements.speed])
        rows = (slopes / (additive * peaks)).transpose(0, 1, 3, 2)[seen]
        _, singular, directions = np.linalg.svd(np.vstack([rows, 1e-4 * eye]), full_matrices=False)
        return np.linalg.norm(directions / singular[:, None], axis=0)[:count]


def run(scenario: GridScenario, seed: int = 0) -> Case:
    plant = GridPlant(scenario, seed)
    truth, frames = plant.parameters.copy(), plant.advance(scenario.frames)
    return Case(frames, truth, frames)


def paper_system(letter: str, **changes) -> Case:
    """System a, b or c, with other values for any keys of its scenario file."""
    path = find_scenario(f"system_{letter}")
    return run(grid_scenario(read_toml(path) | changes, path))


def random_case(seed: int, buses: int | None = None) -> Case:
    """A meshed network of 2 to 14 buses, released from rest. Inertias span a factor of 1,000 over
    the networks and 10 within one. A third have an infinite bus, and a third have losses."""
    random = np.random.default_rng(seed)

    def between(low, high):
        return float(np.exp(random.uniform(np.log(low), np.log(high))))

    count = buses or int(random.integers(2, 15))
    infinite, lossy, inertia = random.random() < 1 / 3, random.random() < 1 / 3, between(0.02, 2)
    power = random.uniform(-0.3, 0.3, count)
    power -= power.mean() * (random.random() < 0.7 and not infinite)
    table, parameters = [], {}
    for k in range(count - infinite):
        machine = k == 0 or random.random() < 0.5
        kind, columns = "machine" if machine else "load", {"angle": f"d{k}", "speed": f"w{k}"}
        table.append({"name": str(k), "kind": kind, "power": power[k], **columns})
        if machine:
            parameters[f"m_{k}"] = inertia * between(0.3, 3)
        parameters[f"d_{k}"] = inertia**0.5 * between(0.05 if machine else 0.1, 1)
    table += [{"name": str(count - 1), "kind": "infinite"}] * infinite
    ends = {(int(random.integers(k)), k) for k in range(1, count)}
    ends |= {tuple(sorted(random.choice(count, 2, replace=False))) for _ in range(count // 2)}
    lines = [
        {
            "between": [str(j), str(k)],
            "a": (a := between(0.6, 3)),
            "g": a * lossy * between(0.005, 0.03),
        }
        for j, k in sorted(ends)
    ]
    network = Network.model_validate({"bus": table, "line": lines})
    rate, duration = float(random.choice([25, 30, 50, 60, 100])), random.uniform(2, 6)
    settings = GridSettings(duration=duration, rate=rate, parameters=parameters)
    return run(GridScenario(f"random network {seed}", network, settings))


def poor_record(seed: int) -> Case:
    """A small network's noisy record that says little: by turns its first few frames, a few in
    mid-swing, its fading tail, or a short part of its channels."""
    random, kind = np.random.default_rng(seed), seed % 4
    if seed % 8 < 3:
        case = paper_system("abc"[seed // 4 % 3])
    else:
        case = random_case(5000 + seed, int(random.integers(2, 6)))
    frames, buses = case.clean.angle.shape
    if kind == 0:
        case = case.frames(slice(random.integers(10, 25)))
        return case.noisy(seed, additive=random.choice([0.01, 0.03, 0.05]))
    if kind == 1:
        first = random.integers(5, frames // 2)
        case = case.noisy(seed, additive=random.choice([0.003, 0.01, 0.03]))
        return case.frames(slice(first, first + random.integers(15, 40)))
    if kind == 2:
        case = case.noisy(seed, additive=random.choice([0.01, 0.03, 0.1]))
        return case.frames(slice(int(frames * random.uniform(0.4, 0.7)), None))
    hidden = (np.arange(buses) == random.integers(buses)) & (buses > 1)
    case = case.frames(slice(random.integers(20, 50))).noisy(seed, additive=0.02)
    return case.without(*[(True, False), (False, True), (hidden, hidden)][seed // 4 % 3])


def converter(power_noise: float | None, seed: int = 0, a: float = 2, **changes) -> Case:
    """A set-point step on a stiff grid. Given a noise (p.u.), the electrical power is metered."""
    bus = {"name": "G", "kind": "machine", "power": "p", "angle": "delta", "speed": "omega"}
    bus["electrical_power"] = None if power_noise is None else "pe"
    buses, line = [bus, {"name": "grid", "kind": "infinite"}], {"between": ["G", "grid"], "a": a}
    settings = {
        "duration": 4,
        "power": {"G": 0.3},
        "parameters": {"m_G": 0.03, "d_G": 0.02},
        "noise": {"angle": 1e-3, "speed": 3e-3, "power": power_noise or 0},
        "event": [{"time": 0.5, "power": {"G": 0.7}}],
    }
    return _from_steady(buses, line, settings | changes, seed)


def two_machines() -> Case:
    """An island, in which the load of one machine steps."""
    buses = [
        {"name": n, "kind": "machine", "power": f"p{n}", "angle": f"d{n}", "speed": f"w{n}"}
        for n in "NS"
    ]
    settings = {
        "duration": 8,
        "rate": 50,
        "power": {"N": 0.4, "S": -0.4},
        "parameters": {"m_N": 0.04, "m_S": 0.1, "d_N": 0.02, "d_S": 0.06},
        "noise": {"angle": 2e-3, "speed": 6e-3},
        "event": [{"time": 2, "power": {"S": -0.5}}],
    }
    return _from_steady(buses, {"between": ["N", "S"], "a": 1.2}, settings, 0)


def _from_steady(buses: list[dict], line: dict, settings: dict, seed: int) -> Case:
    network = Network.model_validate({"bus": buses, "line": [line]})
    checked = GridSettings.model_validate(settings | {"start": "steady"})
    return run(GridScenario("a small network", network, checked), seed)


def write_case(measurements: Measurements, folder: Path) -> tuple[Path, Path]:
    """The record and the network file, as a user would have them."""
    record, network = folder / "record.csv", folder / "network.toml"
    write_recording(as_recording(measurements, str(record)), record)
    tables = measurements.network.model_dump(by_alias=True, exclude_none=True)
    network.write_text(tomli_w.dumps(tables), "utf-8")
    return record, network
