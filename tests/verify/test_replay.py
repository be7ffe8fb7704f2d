import shutil

import lightgbm
import numpy as np
import pandas as pd
import pytest

from edgetwin.device.location import emulated_flash
from edgetwin.firmware_folder import open_firmware
from tests.models import train_trees


@pytest.mark.parametrize("target", ["host", "cortex-m0plus", "cortex-m4", "rv32imc"])
def test_outputs_are_lightgbms_raw_scores(cli, flashed, tree_model, tmp_path, target):
    inputs = np.random.default_rng(3).normal(size=(200, 4)).astype(np.float32)
    np.savetxt(tmp_path / "in.csv", inputs, delimiter=",")
    options = ["--data", tmp_path / "in.csv", "--outputs", tmp_path / "out.csv", "--json"]
    result = cli("verify", flashed(tree_model, target=target), *options).json
    expected = lightgbm.Booster(model_file=tree_model).predict(inputs, raw_score=True)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv"), expected, atol=1e-3)
    part = result["components"]["classifier"]
    assert result["passed"] and (part["rows"], part["mismatches"]) == (200, 0)
    figures = [part["instructions"]["max"], part["flash_bytes"]]
    assert figures == [None, None] if target == "host" else min(figures) > 0


@pytest.mark.parametrize("target", ["host", "cortex-m4"])
def test_a_stale_image_is_refused_until_it_is_flashed_again(
    cli, flashed, tree_model, tmp_path, target
):
    firmware = flashed(tree_model, target=target)
    other = train_trees(tmp_path / "other.txt", seed=1)
    for model, options, cause in [
        (other, [], "another classifier"),
        (other, ["--optimize", "size"], "another build"),
    ]:
        cli("export", model, "--target", target, "--out", firmware, *options)
        error = cli("verify", firmware, status=1).err
        assert "stale" in error and cause in error
        assert "FAILED: stale" in (firmware / "report.html").read_text()
        cli("flash", firmware)
        cli("verify", firmware)


def test_any_changed_bit_of_the_flash_fails(cli, flashed, tree_model, tmp_path):
    """Most of these change no answer to these few rows, or crash the device instead."""
    firmware = flashed(tree_model)
    np.savetxt(tmp_path / "in.csv", np.zeros((2, 4)))
    opened, flash = open_firmware(firmware), emulated_flash(firmware)
    place, image = opened.parts[0].footprint, flash.read_bytes()
    for address in np.linspace(place.start, place.stop - 1, 6).astype(int):
        changed = bytearray(image)
        changed[address - opened.target.flash.origin] ^= 4
        flash.write_bytes(changed)
        outcome = cli("verify", firmware, "--data", tmp_path / "in.csv", status=1)
        assert "flash of the classifier differs" in outcome.out + outcome.err


def test_a_firmware_folder_verifies_elsewhere_without_its_model(cli, flashed, tree_model, tmp_path):
    model = shutil.copy(tree_model, tmp_path / "model.txt")
    moved = flashed(model).rename(tmp_path / "a folder (copy) é")
    model.unlink()
    assert "PASSED" in cli("verify", moved).out


def test_an_unflashed_or_edited_folder_is_refused(cli, tree_model, tmp_path):
    cli("export", tree_model, "--target", "cortex-m4", "--out", tmp_path / "fw")
    assert "has not been flashed" in cli("verify", tmp_path / "fw", status=3).err
    with (tmp_path / "fw" / "library" / "twin_classifier.c").open("a") as source:
        source.write("/* tuned */")
    assert "twin_classifier.c has changed" in cli("flash", tmp_path / "fw", status=2).err


def test_bad_data_is_a_short_error(cli, flashed, tree_model, tmp_path):
    firmware, rows = flashed(tree_model), tmp_path / "in.csv"
    assert "does not exist" in cli("verify", firmware, "--data", rows, status=2).err
    for text, message in [("1,2,3,4\n1,x,3,4\n1,2,3,4\n", "line 2"), ("1,2,3\n", "takes 4")]:
        rows.write_text(text)
        assert message in cli("verify", firmware, "--data", rows, status=2).err
    assert "overwrite" in cli("verify", firmware, "--data", rows, "--outputs", rows, status=2).err
