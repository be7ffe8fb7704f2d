import numpy as np
import pandas as pd
import pytest

from edgetwin.errors import InputError
from edgetwin.measurements import measure
from edgetwin.network import Network
from edgetwin.settings import read_toml
from edgetwin.sim.grid import GridPlant, as_recording
from edgetwin.sim.grid_scenario import GridEvent, GridScenario, GridSettings, grid_scenario
from edgetwin.sim.simulation import find_scenario

EVENTS = [
    {"time": 0.3, "power": {"1": 0.3}},
    {"time": 0.555, "parameters": {"m_1": 0.1}},
    {"time": 0.555, "trip": [3, 1]},
]


def plant(seed=0, **changes):
    path = find_scenario("system_a")
    return GridPlant(grid_scenario(read_toml(path) | changes, path), seed)


@pytest.mark.parametrize("letter", "abc")
def test_built_in_systems_match_an_independent_solver(cli, data, tmp_path, letter):
    cli("simulate", f"system_{letter}", "--out", tmp_path / "r.csv")
    reference = pd.read_csv(data / "swing" / f"paper_{letter}" / "record.csv")
    ours = pd.read_csv(tmp_path / "r.csv")
    assert ours[reference.columns].to_numpy() == pytest.approx(reference.to_numpy(), abs=1e-7)


def test_stepping_gives_the_frames_and_the_noise_of_a_whole_run():
    changes = {"event": EVENTS, "noise": {"proportional": 0.05, "angle": 0.01}}
    whole, stepped = plant(**changes).advance(100), plant(**changes)
    frames = [stepped.step() for _ in range(100)]
    for name in ("angle", "speed", "setpoint"):
        joined = np.vstack([getattr(frame, name) for frame in frames])
        assert joined == pytest.approx(getattr(whole, name), abs=1e-6)
    assert whole.setpoint[28:30, 0].tolist() == [0.1, 0.3]  # the frame at 0.3 s shows the step


def test_a_steady_start_stays_until_a_line_trips_and_then_the_other_line_carries_all():
    grid = plant(start="steady")
    assert np.abs(grid.advance(50).speed).max() < 1e-9
    grid.apply(GridEvent(trip=("1", "3")))
    angle = grid.advance(10_000).angle[-1]
    assert 1.2 * np.sin(angle[0] - angle[3]) == pytest.approx(0.1, abs=1e-6)


@pytest.mark.parametrize(("distribution", "std"), [("gaussian", 1), ("uniform", 3**-0.5)])
def test_noise_has_the_stated_size(distribution, std):
    noisy = plant(noise={"proportional": 0.05, "distribution": distribution}).advance(500)
    assert np.std(noisy.angle / plant().advance(500).angle) == pytest.approx(0.05 * std, 0.05)


def test_a_record_reads_back_in_the_network_files_units():
    bus = {"name": "G", "kind": "machine", "power": "p_ref", "angle": "delta", "speed": "f"}
    network = Network.model_validate(
        {
            "frequency": 50,
            "angle_unit": "deg",
            "speed_unit": "Hz",
            "bus": [bus | {"electrical_power": "p"}, {"name": "grid", "kind": "infinite"}],
            "line": [{"between": ["G", "grid"], "a": 2}],
        }
    )
    settings = GridSettings(duration=1, parameters={"m_G": 0.1, "d_G": 0.1}, power={"G": 0.5})
    frames = GridPlant(GridScenario("s", network, settings)).advance(100)
    read = measure(as_recording(frames, "s"), network)
    assert read.speed == pytest.approx(frames.speed, abs=1e-12)
    assert read.power == pytest.approx(0.5 - 2 * np.sin(frames.angle))


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"parameters": {"m_1": 1}}, "needs m_2"),
        ({"event": [{"parameters": {"m_1": 0}}]}, "above zero"),
        ({"event": [{"power": {"9": 1}}]}, "no bus '9'"),
        ({"event": [{"trip": [1, 2]}]}, "no line between"),
        ({"duration": 1e9}, "frames"),
        ({"start": "steady", "power": {"1": 9, "3": -9}}, "no steady state"),
    ],
)
def test_a_wrong_scenario_is_refused_with_the_reason(changes, reason):
    with pytest.raises(InputError, match=reason):
        plant(**changes)


def test_a_misspelt_scenario_name_gets_a_suggestion(cli, tmp_path):
    assert "'system_a'" in cli("simulate", "systm_a", "--out", tmp_path / "r.csv", status=2).err
    assert not list(tmp_path.iterdir())
