"""The device filter between disturbances, when noise is all that it hears."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.filter_cases import Device
from benchmarks.swing_cases import run
from edgetwin.filter_setup import ALARMS, Status
from edgetwin.identify.ukf_tracker import track
from edgetwin.network import Network
from edgetwin.sim.grid_scenario import GridScenario, GridSettings

TRUTH = {"m_1": 0.03, "m_2": 0.05, "d_1": 0.02, "d_2": 0.04}
NOISE = {"angle": 1e-3, "speed": 3e-3, "power": 2e-3}


def machine(name):
    columns = {"angle": "delta", "speed": "omega", "power": "p", "electrical_power": "pe"}
    return {"name": name, "kind": "machine"} | {key: f"{c}_{name}" for key, c in columns.items()}


# Two metered machines, which only an infinite bus joins.
NETWORK = Network.model_validate(
    {
        "bus": [machine("1"), machine("2"), {"name": "grid", "kind": "infinite"}],
        "line": [{"between": [name, "grid"], "a": 2} for name in "12"],
    }
)


def steps(times, buses="12"):
    return [
        {"time": time, "power": dict.fromkeys(buses, 0.6 - 0.1 * (k % 2))}
        for k, time in enumerate(times)
    ]


def frames(duration, events=(), noise=NOISE):
    tables = {"duration": duration, "start": "steady", "parameters": TRUTH, "noise": noise}
    settings = GridSettings.model_validate(
        tables | {"power": {"1": 0.5, "2": 0.5}, "event": events}
    )
    return run(GridScenario("two machines", NETWORK, settings))


@pytest.fixture(scope="module")
def device():
    return Device.commissioned_on(frames(5, steps([0.5, 2.5])))


@pytest.mark.parametrize("spoil", ["noisier meter", "offset", "one zero", "the other moves"])
def test_power_that_moves_nothing_leaves_the_inertia_alone(device, spoil):
    events = steps(range(1, 60, 2), "1") if spoil == "the other moves" else ()
    record = frames(60, events, NOISE | {"power": 4e-3}).measurements
    metered = record.metered + 1e-3 * (spoil == "offset")
    metered[1000, 1] *= spoil != "one zero"
    found = device.track(replace(record, metered=metered))
    assert not (found.status & Status.INERTIA_ALARM).any()
    assert found.parameters[-1, :2] == pytest.approx([0.03, 0.05], rel=0.03)


def test_a_restart_keeps_what_was_learnt_and_its_alarm_until_the_inertia_is_back(device):
    changes = [{"time": 1, "parameters": {"m_1": 0.018}}, {"time": 24, "parameters": TRUTH}]
    record = frames(32, [*changes, *steps([2, 4, 25, 27, 29])]).measurements
    angle = record.angle + 0.1 * (np.abs(record.time - 20) < 0.4)[:, None]
    record = replace(record, angle=angle)
    for found in device.track(record), track(device.setup, record):
        assert (found.status[1950:2100] & Status.RESTARTED).any()
        assert (found.status[400:2400] & Status.INERTIA_ALARM).all()
        assert found.parameters[2399, 0] == pytest.approx(0.018, rel=0.05)
        assert not found.status[-1] & ALARMS


@pytest.mark.parametrize("ratio", [0.5, 2])
def test_after_relearn_every_parameter_finds_its_way(device, ratio):
    found = device.track(frames(10, steps([2, 4, 6, 8])).measurements, ratio)
    assert found.parameters[-1] == pytest.approx([*TRUTH.values()], rel=0.05)
