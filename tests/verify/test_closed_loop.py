from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from edgetwin.classifier_model import DESCRIPTION_FILE
from edgetwin.folder import open_folder, writing_folder
from edgetwin.verify.loop_scenario import SUITE
from edgetwin.verify.loop_trace import check_deadline
from edgetwin.verify.replay import Cost
from tests.models import needs

SAG = (SUITE / "single_phase_sag.toml").read_text()


def failed(result):
    checks = [check for run in result["scenarios"].values() for check in run["checks"]]
    return {check["name"] for check in checks if check["passed"] is False}


def test_the_suite_passes_and_writes_junit_and_traces(demo):
    root = ElementTree.parse(demo / "firmware/hil/junit.xml").getroot()
    assert [suite.get("name") for suite in root] == sorted(
        path.stem for path in SUITE.glob("*.toml")
    )
    assert len(list(root.iter("testcase"))) > 20 and not list(root.iter("failure"))
    trace = pd.read_csv(demo / "firmware/hil/traces/three_phase_fault.csv")
    assert trace["current (pu)"].iloc[-1] < 0.05 < trace["unaided current (pu)"].iloc[-1]


@pytest.mark.parametrize("delay_ms", [0, 10])
def test_the_plant_parts_from_the_unaided_run_only_once_the_action_is_due(
    cli, flashed, demo, tmp_path, delay_ms
):
    (tmp_path / "s.toml").write_text(SAG.replace("delay_ms = 0.4", f"delay_ms = {delay_ms}"))
    cli("hil", flashed(demo / "classifier"), tmp_path / "s.toml", "--out", tmp_path / "out")
    trace = pd.read_csv(tmp_path / "out" / "traces" / "s.csv")
    alarm = trace["t"][trace["alarm"].notna()].min()
    parted = trace["t"][trace["current (pu)"] != trace["unaided current (pu)"]].min()
    assert 0 < parted - alarm - delay_ms / 1e3 < 0.5e-3


def test_a_classifier_that_swaps_two_classes_fails(cli, flashed, demo, tmp_path):
    with writing_folder(tmp_path / "wrong", "classifier") as folder:
        for name in open_folder(demo / "classifier").files:
            (folder / name).write_bytes((demo / "classifier" / name).read_bytes())
        text = (folder / DESCRIPTION_FILE).read_text().replace("single_phase_sag", "SWAP")
        text = text.replace("sensor_fault", "single_phase_sag").replace("SWAP", "sensor_fault")
        (folder / DESCRIPTION_FILE).write_text(text)
    firmware = flashed(tmp_path / "wrong")
    result = cli("hil", firmware, "single_phase_sag", "--json", status=1).json
    assert failed(result) == {"alarm", "wrong alarm", "peak current after 20 ms"}
    assert len(list(ElementTree.parse(firmware / "hil/junit.xml").iter("failure"))) == 3


@pytest.mark.parametrize(
    ("old", "new"), [("clears_within_ms = 35", "clears_within_ms = 1"), ("= 0.1\n", "= 0.139\n")]
)
def test_an_alarm_that_outlasts_its_fault_fails(cli, flashed, demo, tmp_path, old, new):
    (tmp_path / "s.toml").write_text(SAG.replace(old, new))
    result = cli("hil", flashed(demo / "classifier"), tmp_path / "s.toml", "--json", status=1).json
    assert failed(result) == {"alarm clears"}


def test_the_filter_can_start_a_factor_off_and_finds_its_way_back(cli, flashed, demo, tmp_path):
    text = (SUITE / "inertia_step.toml").read_text().replace("[hil]", "[hil]\nrelearn = 2")
    (tmp_path / "s.toml").write_text(text[: text.index("alarm =")] + "inertia_percent = 5")
    cli("hil", flashed(demo / "swing"), tmp_path / "s.toml", "--out", tmp_path / "out")
    first = pd.read_csv(tmp_path / "out" / "traces" / "s.csv").iloc[0]
    assert first["m_vsg"] == pytest.approx(first["true m_vsg"] / 2, rel=0.02)


def test_a_missed_deadline_fails_and_an_absent_counter_is_not_zero(cli, flashed, demo, tmp_path):
    (tmp_path / "s.toml").write_text(SAG.replace("= 4000", "= 500"))
    result = cli("hil", flashed(demo / "classifier"), tmp_path / "s.toml", "--json", status=1).json
    assert failed(result) == {"deadline"}
    on_host = cli("hil", flashed(demo / "classifier", target="host"), tmp_path / "s.toml").out
    cli("hil", tmp_path / "firmware", tmp_path / "s.toml", "--max-instructions", 1, status=2)
    assert "unavailable" in on_host and "1 deadline(s) not checked" in on_host


def test_on_a_board_cycles_are_held_against_the_sample_period():
    verdicts = [check_deadline(Cost("cycles", 0, n), 10**6, 8400)[0].passed for n in (8400, 8401)]
    assert verdicts == [True, False]


@pytest.mark.slow
def test_the_filters_alarm_acts_on_a_grid(cli, flashed, tmp_path):
    network = SUITE.parent / "system_a_network.toml"
    noisy = (SUITE.parent / "system_a.toml").read_text() + "[noise]\nangle = 1e-4\nspeed = 2e-4\n"
    (tmp_path / "a.toml").write_text(noisy)
    (tmp_path / network.name).write_text(network.read_text())
    cli("simulate", tmp_path / "a.toml", "--out", record := tmp_path / "a.csv")
    cli("identify", record, "--network", network, "--method", "ode", "--out", tmp_path / "a")
    cli("hil", flashed(tmp_path / "a"), "system_a_inertia_step", "--out", tmp_path / "out")
    trace = pd.read_csv(tmp_path / "out" / "traces" / "system_a_inertia_step.csv")
    difference = np.abs(trace["speed 1 (rad/s)"] - trace["unaided speed 1 (rad/s)"])
    assert difference[trace["action"].isna()].max() < 1e-3 < 0.05 < difference.max()


@pytest.mark.slow
@needs("qemu-system-arm")
def test_a_short_run_passes_on_the_f429_image_in_qemu(cli, flashed, demo):
    firmware = flashed(demo / "classifier", target="nucleo-f429zi", flash=("--emulator", "qemu"))
    run = cli("hil", firmware, "line_to_line", "--json").json["scenarios"]["line_to_line"]
    assert run["passed"] and 500 < run["instructions"]["max"] <= 4000


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\nwithin_ms", "\nwithin", "unknown key 'within'. Did you mean 'within_ms'?"),
        ('alarm = "single_phase_sag"', 'alarm = "single_sag"', "Did you mean 'single_phase_sag'?"),
        ("start = 0.06", "start = 0.19999", "no fault or change falls in its run"),
        ("peak_current", "inertia_percent", "`inertia_percent` means nothing"),
        ("[hil]", "[converter]\nfrequency = 60\n[hil]", "knows 50 Hz"),
        (SAG[SAG.index("alarm =") :], "", "at least one expectation"),
        (SAG[SAG.index("[hil]") :], "", "states no expectations"),
    ],
    ids=range(7),
)
def test_a_scenario_that_could_not_mean_what_it_says_is_refused(
    cli, flashed, demo, tmp_path, old, new, message
):
    (tmp_path / "s.toml").write_text(SAG.replace(old, new))
    assert message in cli("hil", flashed(demo / "classifier"), tmp_path / "s.toml", status=2).err


def test_a_scenario_for_an_absent_component_is_never_a_pass(cli, flashed, demo, tree_model):
    assert "has no ukf" in cli("hil", flashed(demo / "classifier"), "inertia_step", status=2).err
    assert "no scenario suits" in cli("hil", flashed(tree_model), status=2).err
