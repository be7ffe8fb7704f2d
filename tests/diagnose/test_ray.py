import json
import os
import secrets
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

from edgetwin.diagnose.extras import environment
from edgetwin.diagnose.ray_cluster import loopback_environment, ray_runner
from edgetwin.errors import InputError
from tests.searches import (
    BY_RUN,
    addresses_used,
    command_line,
    lines_of,
    log_of_faults,
    needs_extra,
    wait_for,
)

with_ray = needs_extra("ray")


def test_an_address_that_is_a_file_or_does_not_answer_is_refused_at_once():
    with pytest.raises(InputError, match="Records go before"):
        ray_runner("more_runs.csv")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Ray cluster answers"):
            ray_runner(f"127.0.0.1:{silent.getsockname()[1]}")


@pytest.mark.slow
@with_ray
def test_a_local_search_prunes_and_touches_nothing_but_loopback(tmp_path):
    words = log_of_faults(tmp_path), *BY_RUN, "--trials", 12, "--ray", "--out", tmp_path / "m"
    used = addresses_used(command_line("train", *words), tmp_path / "trace")
    assert "127.0.0.1" in used and used <= {"127.0.0.1", "::1"}
    trials = lines_of(tmp_path / "m" / "trials.jsonl")
    assert len(trials) == 12 and all(trial["node"] for trial in trials)
    assert {trial["pruned"] for trial in trials} == {True, False}


@pytest.mark.slow
@with_ray
def test_compare_starts_a_local_ray_for_each_search(cli, tmp_path):
    words = "--families", "lightgbm,lightgbm-focal", "--budget", 1, "--out", tmp_path / "c"
    cli("compare", log_of_faults(tmp_path), *BY_RUN, *words, "--ray")
    for name in ("lightgbm", "lightgbm-focal"):
        assert lines_of(tmp_path / "c" / name / "trials.jsonl")[0]["node"]


def training(folder, *words):
    """A running `train`, and a function that gives the trials which it has finished."""
    command = command_line("train", log_of_faults(folder), *BY_RUN, "--out", folder / "m", *words)
    variables = os.environ | {"EDGETWIN_CACHE": str(folder / "cache")}
    process = subprocess.Popen(
        command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )

    def finished():
        assert process.poll() is None, process.stderr.read()
        return [trial for file in folder.glob("cache/studies/[!.]*") for trial in lines_of(file)]

    return process, finished


def living(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found += [process] * (process.status() != psutil.STATUS_ZOMBIE)
    return found


def kill_tree(process):
    if process.poll() is None:
        parent = psutil.Process(process.pid)
        for each in (parent, *parent.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                each.kill()
        process.wait()


@pytest.mark.slow
@with_ray
def test_ctrl_c_stops_a_local_ray_and_keeps_the_trials(tmp_path):
    process, finished = training(tmp_path, "--ray", "--budget", 600)
    try:
        wait_for(finished)
        started = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        _, err = process.communicate(timeout=90)
    finally:
        kill_tree(process)
    assert "trial(s) are saved" in err and "Traceback" not in err
    assert process.returncode and not (tmp_path / "m").exists()
    assert started and wait_for(lambda: not living(started), 30)


@pytest.fixture
def cluster(monkeypatch):
    """The address of a head and a worker on loopback, one CPU each, and the worker's killer."""
    from ray._private import ray_constants
    from ray.cluster_utils import Cluster

    with TemporaryDirectory(ignore_cleanup_errors=True) as home:
        monkeypatch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", False)
        monkeypatch.setenv("RAY_TMPDIR", home)
        monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
        nodes = Cluster(shutdown_at_exit=False)
        try:
            with environment(**loopback_environment(Path(home))):
                nodes.add_node(include_dashboard=False)
                worker = nodes.add_node()
            assert nodes.address.startswith("127.0.0.1:")
            yield nodes.address, lambda: nodes.remove_node(worker, allow_graceful=False)
        finally:
            nodes.shutdown()


@pytest.mark.slow
@with_ray
def test_a_search_outlives_a_killed_node_and_its_model_verifies(cluster, cli, flashed, tmp_path):
    address, kill_worker = cluster
    process, finished = training(
        tmp_path, "--ray", address, "--trials", 60, "--budget", 600, "--json"
    )
    try:
        wait_for(lambda: len(done := finished()) >= 10 and len({t["node"] for t in done}) == 2)
        before = finished()
        kill_worker()
        out, err = process.communicate(timeout=400)
    finally:
        kill_tree(process)
    assert process.returncode == 0 and "Traceback" not in err, err
    trials = lines_of(tmp_path / "m" / "trials.jsonl")
    print(len(before), "trials before the kill,", len(trials), "in all")
    assert json.loads(out)["trials"] == len(trials) and "starts again" in err
    for trial in before:
        del trial["trees"]
    assert trials[: len(before)] == before and len(trials) > len(before) + 8
    assert len({trial["node"] for trial in trials[-8:]}) == 1
    assert all(trial["curve"] for trial in trials)
    assert "PASSED" in cli("verify", flashed(tmp_path / "m")).out
