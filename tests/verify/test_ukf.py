"""`verify` of the filter: it passes for any kind of network, and fails for a wrong filter."""

import re
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.filter_cases import compare, power_steps, write_folder
from benchmarks.swing_cases import Case, paper_system, random_case, run
from edgetwin.component import Options
from edgetwin.errors import InputError
from edgetwin.export.ukf import compile_ukf
from edgetwin.network import Network
from edgetwin.records.writing import write_recording
from edgetwin.sim.grid import as_recording
from edgetwin.sim.grid_scenario import GridScenario, GridSettings
from edgetwin.verify.comparison import ForeignData

UNDAMPED = {"m_1": 0.3, "m_2": 0.2, "d_1": 0, "d_2": 0, "d_3": 0.25, "d_4": 0.25}
HALF = np.random.default_rng(0).random((2, 200, 4)) < 0.5


def beside_an_infinite_bus(kind, parameters, **bus) -> Case:
    buses = [
        {"name": "x", "kind": kind, "power": 0.4, "angle": "a", "speed": "w", **bus},
        {"name": "grid", "kind": "infinite"},
    ]
    lines = [{"between": ["grid", "x"], "a": 2.0, "g": 0.1}]
    network = Network.model_validate({"bus": buses, "line": lines})
    return run(GridScenario("one bus", network, GridSettings(duration=2, parameters=parameters)))


KINDS = {
    "stiff loads, noisy": lambda: paper_system("b").noisy(0, 0.05),
    "metered": lambda: beside_an_infinite_bus(
        "machine", {"m_x": 0.02, "d_x": 0.03}, electrical_power="p"
    ),
    "speeds only": lambda: paper_system("a").without(angle=True),
    "half the readings": lambda: paper_system("a").without(*HALF),
}
SLOW_KINDS = {
    "no machine": lambda: beside_an_infinite_bus("load", {"d_x": 0.8}),
    "slow": lambda: paper_system("c"),
    "angles only": lambda: paper_system("a").noisy(0, 0.01).without(speed=True),
    "hidden buses": lambda: paper_system("a").without(*[np.arange(4) % 2 == 1] * 2),
    "uneven frames": lambda: paper_system("b").frames(HALF[0, :, 0]),
    "ten frames a second": lambda: paper_system("b", rate=10, duration=5),
    "zero damping": lambda: paper_system("a", parameters=UNDAMPED),
    "drifting angles": lambda: paper_system("b", power={"1": 0.5}),
    "set-points": lambda: paper_system("a", duration=4, event=power_steps(0, 4, every=1)),
    "a small swing": lambda: paper_system("c", power={"1": 0.01, "2": 0, "3": 0, "4": -0.01}),
    "random": lambda: random_case(201, 7).noisy(0, 0.02),
}


def failures(comparison):
    return [verdict.quantity for verdict in comparison.verdicts if not verdict.passed]


@pytest.fixture(scope="module")
def component(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filter") / "model"
    write_folder(paper_system("a").noisy(0, 0.01), folder)
    return compile_ukf(folder, Options())


@pytest.mark.parametrize(
    "kind", [*KINDS, *(pytest.param(kind, marks=pytest.mark.slow) for kind in SLOW_KINDS)]
)
def test_the_device_follows_the_float64_filter(tmp_path, kind):
    case = (KINDS | SLOW_KINDS)[kind]()
    setup = write_folder(case, tmp_path / "model")
    comparison = compare(compile_ukf(tmp_path / "model", Options()))
    assert (failures(comparison), comparison.mismatches) == ([], 0)
    errors = comparison.device[-1, : len(case.truth)] - case.truth
    assert np.abs(errors / [parameter.scale for parameter in setup.parameters]).max() < 0.08


@pytest.mark.parametrize(
    ("file", "pattern", "factor"),
    [
        ("twin_ukf.c", r"(?<=et_lines\[ET_LINE_ROOM\] = \{\n    \{)\d+", 1.005),
        ("twin_ukf.c", r"(?<=et_parameter_drift = \{)\d+", 0.7),
        ("twin_ukf.c", r"(?<=ET_RELEARN_SPREAD INT32_C\()\d+", 0.8),
        pytest.param("et_ukf_points.h", r"1686629713", 0.8, marks=pytest.mark.slow),
    ],
    ids=["a line", "the drift", "the cold start", "the lines' slope"],
)
def test_a_filter_built_with_a_wrong_constant_fails(component, file, pattern, factor):
    text, count = re.subn(pattern, lambda m: str(int(factor * int(m[0]))), component.files[file])
    assert count == 1
    assert failures(compare(replace(component, files={**component.files, file: text})))


def test_a_record_with_a_line_trip_verifies_and_its_alarms_are_counted(component, tmp_path):
    tripped = paper_system("a", duration=3, event=[{"time": 1.5, "trip": ("1", "4")}])
    write_recording(as_recording(tripped.measurements, "trip"), tmp_path / "trip.csv")
    comparison = compare(component, tmp_path / "trip.csv")
    assert failures(comparison) == []
    assert comparison.counts["frames with an alarm, from the commissioned start"] > 100


def test_a_record_that_lacks_one_column_is_refused(component, tmp_path):
    recording = as_recording(paper_system("a").measurements, "part")
    recording.table.drop(columns="omega_2").to_csv(tmp_path / "part.csv", index=False)
    with pytest.raises(InputError, match="omega_2"):
        compare(component, tmp_path / "part.csv")


def test_a_table_with_none_of_the_columns_is_foreign(component, tmp_path):
    (tmp_path / "other.csv").write_text("t,va\n0,1\n1,2\n")
    with pytest.raises(ForeignData, match="delta_1"):
        compare(component, tmp_path / "other.csv")
