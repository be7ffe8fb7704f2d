import re

from edgetwin.identified_model import read_identified


def test_the_demo_prints_each_command_and_no_librarys_chatter(demo):
    log = (demo.parent / "demo.log").read_text()
    commands = [line for line in (demo / "demo.sh").read_text().splitlines() if "edgetwin" in line]
    assert re.findall(r"^\$ (.*)", log, re.M) == commands and len(commands) == 8
    assert log.count("PASSED") == 2 and "skipped" not in log
    assert not re.search(
        r"tensorflow|absl|\[LightGBM\]|cuda|Warning|^[IWE]\d{4} ", log, re.M | re.I
    )


def test_the_demo_finds_the_converters_inertia_and_damping(demo):
    m, d = read_identified(demo / "swing").estimates.values
    assert abs(m * 314.159 / 2 / 2 - 1) < 0.02 and abs(d * 314.159 / 60 - 1) < 0.02


def test_the_demos_library_fits_a_small_chip(cli, flashed, demo):
    parts = cli("verify", flashed(demo / "swing", demo / "classifier"), "--json").json["components"]
    assert set(parts) == {"classifier", "network", "ukf"}
    assert sum(part["flash_bytes"] for part in parts.values()) <= 64_000
    assert sum(part["ram_bytes"] for part in parts.values()) <= 8_000


def test_the_demo_leaves_a_folder_of_other_files_alone(cli, tmp_path):
    (tmp_path / "step.csv").write_text("mine")
    assert "left alone" in cli("demo", tmp_path, status=2).err
