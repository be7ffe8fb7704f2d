"""Small problems for searches and comparisons, and the means to watch a command's processes."""

import json
import re
import shutil
import subprocess
import sys
import time
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

from edgetwin.classifier_model import Classes
from edgetwin.diagnose.boosting import Examples
from edgetwin.diagnose.examples import Problem

BY_RUN = ("--label", "label", "--run", "run")


def needs_extra(module):
    return pytest.mark.skipif(find_spec(module) is None, reason=f"needs the module {module}")


def blobs(multi_label=False):
    """Whole-numbered features of very different sizes; the first two tell the verdict."""
    random = np.random.default_rng(0)

    def rows(count):
        truth = random.integers(4 if multi_label else 3, size=count)
        values = random.normal(size=(count, 4))
        values[:, :2] += 6 * np.column_stack([truth & 1, truth >> 1])
        values = np.rint(values * [20, 1e5, 300, 5]).astype(np.float32)
        return Examples(tuple(f"channel_{k}" for k in range(4)), values, truth, np.ones(count))

    return Problem(Classes(names=("ok", "a", "b"), multi_label=multi_label), rows(1500), rows(500))


def log_of_faults(folder, names=("ok", "hot", "open")):
    """Runs in which each fault shifts columns of its own."""
    random = np.random.default_rng(0)
    run, row = np.divmod(np.arange(5 * len(names) * 150), 150)
    state = np.where(row > 70, run % len(names), 0)
    table = {"run": run, "label": np.array(names)[state], "noise": random.normal(size=len(run))}
    table |= {"x": random.normal(state & 1, 0.25), "y": random.normal(state >> 1, 0.25)}
    pd.DataFrame(table).to_csv(folder / "log.csv", index=False)
    return folder / "log.csv"


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines(True) if line.endswith("\n")]


def command_line(*words):
    return [sys.executable, "-m", "edgetwin", *map(str, words)]


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def addresses_used(command, trace):
    """Every address that a command's processes bind or reach, in a network of loopback alone."""
    apart = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    watched = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=bind,connect,sendto",
        "-s0",
        "-o",
        trace,
    ]
    if not shutil.which("unshare") or subprocess.run([*apart, *watched, "true"]).returncode:
        pytest.skip("needs strace, ip, and leave to make a network namespace")
    done = subprocess.run([*apart, *watched, *command], capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    found = re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', trace.read_text())
    return {address.removeprefix("::ffff:") for address in found}
