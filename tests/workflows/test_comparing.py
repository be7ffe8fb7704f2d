import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from edgetwin.classifier_model import read_kept_runs
from edgetwin.compare.families import FAMILIES, choose_families
from edgetwin.folder import open_folder
from tests.models import needs
from tests.searches import (
    BY_RUN,
    addresses_used,
    command_line,
    lines_of,
    log_of_faults,
    needs_extra,
    wait_for,
)

DOUBLE = ("ok", "hot", "open", "hot+open")


def is_server(process):
    with suppress(psutil.NoSuchProcess):  # a compiler, which has ended
        return "-flatfile" in process.cmdline()


@pytest.fixture(scope="module")
def compared(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("compared")
    words = "--families", "lightgbm,perceptron", "--budget", 1.5, "--out", folder / "c", "--json"
    return folder / "c", cli("compare", log_of_faults(folder, DOUBLE), *BY_RUN, *words).json


def test_the_leaderboard_is_ranked_on_one_split_and_every_trial_is_recorded(compared):
    folder, board = compared
    scores = [entry["macro_f1"] for entry in board["entries"]]
    assert len(scores) == 2 and scores == sorted(scores, reverse=True) and scores[0] > 0.9
    assert "leaderboard.png" in open_folder(folder, "comparison").files
    for entry in board["entries"]:
        place = folder / entry["name"]
        trials = lines_of(place / "trials.jsonl")
        assert len(trials) == entry["trials"] and trials[0]["curve"] and trials[0]["settings"]
        assert {(t["seed"], t["data_hash"]) for t in trials} == {(0, board["data_hash"])}
        assert {"parameters.png", "curves.png"} <= set(open_folder(place).files)
        held = [run.name for run in read_kept_runs(place) if run.parts.max() == 2]
        assert held == board["held_out_runs"]


def test_plain_lightgbm_has_no_focal_loss(compared):
    trials = lines_of(compared[0] / "lightgbm" / "trials.jsonl")
    assert {(t["settings"]["gamma"], t["settings"]["alpha"]) for t in trials} == {(0, 0.5)}


def test_the_perceptron_verifies_at_the_leaderboards_score_and_cost(compared, cli, flashed):
    folder, board = compared
    entry = next(entry for entry in board["entries"] if entry["name"] == "perceptron")
    firmware = flashed(folder / "perceptron")
    device = cli("verify", firmware, "--json").json["components"]["classifier"]
    assert device["mismatches"] == 0 and device["flash_bytes"] == entry["cost"]["flash_bytes"]
    assert device["instructions"]["max"] == pytest.approx(entry["cost"]["instructions"], rel=0.05)
    assert f"{1 - entry['macro_f1']:.3g}" in cli("verify", firmware).out


@pytest.mark.parametrize(
    "module, extra, words",
    [
        ("ray", "ray", ["train", "--ray"]),
        ("wandb", "wandb", ["train", "--wandb"]),
        ("ray", "ray", ["compare", "--ray"]),
        ("wandb", "wandb", ["compare", "--wandb"]),
        ("h2o", "h2o", ["compare", "--families", "h2o"]),
        ("sklearn", "compare", ["compare", "--families", "lightgbm,baselines"]),
    ],
)
def test_a_missing_extra_gives_its_install_command(
    cli, monkeypatch, tmp_path, module, extra, words
):
    monkeypatch.setitem(sys.modules, module, None)
    err = cli(words[0], "unread.csv", "--out", tmp_path / "m", *words[1:], status=2).err
    assert f'pip install ".[{extra}]"' in err and not (tmp_path / "m").exists()


def test_families_that_were_not_named_are_skipped_with_the_reason(monkeypatch):
    monkeypatch.setitem(sys.modules, "h2o", None)
    chosen, skipped = choose_families(())
    assert "tabnet" in chosen and "h2o" not in chosen and ".[h2o]" in skipped["h2o"]


def test_bad_options_are_refused_before_any_work(cli, tmp_path):
    words = "compare", "unread.csv", "--out", tmp_path / "c"
    assert "Did you mean 'tabnet'" in cli(*words, "--families", "tabnett", status=2).err
    assert "--budget" in cli(*words, "--budget", 0, status=2).err
    (tmp_path / "mine.txt").write_text("kept")
    assert "left alone" in cli("compare", "unread.csv", "--out", tmp_path, status=2).err
    assert all(name in cli("compare", "--help").out.replace("-\n", "-") for name in FAMILIES[1:])


@pytest.mark.slow
@pytest.mark.parametrize(
    "family, names",
    [
        ("tabnet", DOUBLE[:3]),
        ("tabtransformer", DOUBLE),
        pytest.param("baselines", DOUBLE, marks=needs_extra("sklearn")),
        pytest.param("h2o", DOUBLE, marks=[needs_extra("h2o"), needs("java")]),
    ],
)
def test_each_family_learns(cli, tmp_path, family, names):
    words = "--families", family, "--budget", 8, "--out", tmp_path / "c", "--json"
    done = cli("compare", log_of_faults(tmp_path, names), *BY_RUN, *words)
    assert "Warning" not in done.err and not done.json["skipped"]
    assert all(entry["macro_f1"] > 0.85 and entry["cost"] is None for entry in done.json["entries"])
    assert not [child for child in psutil.Process().children() if child.name() == "java"]


@pytest.mark.slow
@needs_extra("h2o")
@needs("java")
class TestH2o:
    @pytest.fixture
    def command(self, tmp_path):
        words = *BY_RUN, "--families", "h2o", "--budget", 5, "--out", tmp_path / "c"
        return command_line("compare", log_of_faults(tmp_path), *words)

    def test_it_touches_nothing_but_loopback(self, command, tmp_path):
        used = addresses_used(command, tmp_path / "trace")
        assert "127.0.0.1" in used and used <= {"127.0.0.1", "::1"}

    @pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
    def test_it_is_shut_down_when_the_command_is_stopped(self, command, tmp_path, stop):
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            children = psutil.Process(process.pid).children
            (java,) = wait_for(lambda: [c for c in children() if is_server(c)])
            wait_for(java.net_connections)
            process.send_signal(stop)
            _, err = process.communicate(timeout=60)
        assert not java.is_running() and "Traceback" not in err
        assert [path.name for path in tmp_path.iterdir()] == ["log.csv"]
