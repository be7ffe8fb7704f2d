"""What a release wrote must open in every later version. Never regenerate a fixture: add one."""

import shutil
from pathlib import Path

import pytest

from edgetwin.folder import open_folder
from edgetwin.verify.loop_scenario import SUITE

RELEASES = sorted((Path(__file__).parent / "fixtures").glob("format-*.zip"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def firmware(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path / "stored")
    return tmp_path / "stored"


def test_a_stored_firmware_folder_flashes_and_verifies(cli, firmware):
    cli("flash", firmware)
    assert set(cli("verify", firmware, "--json").json["components"]) == {
        "classifier",
        "network",
        "ukf",
    }


def test_stored_models_export_verify_and_evaluate(cli, flashed, firmware, tmp_path):
    models = {open_folder(path).kind: path for path in (firmware / "models").iterdir()}
    assert "PASSED" in cli("verify", flashed(models["identified"], models["classifier"])).out
    cli("simulate", SUITE / "line_to_line.toml", "--out", tmp_path / "r.csv")
    assert "line_to_line" in cli("evaluate", models["classifier"], tmp_path / "r.csv").out
