"""`edgetwin identify` beside DeepXDE, on the reference records, and as the job grows.

python -m benchmarks.identification_speed [--peer-python PYTHON] [--adam] [--data FOLDER]

PYTHON is that of an environment with deepxde and tensorflow-cpu 2.15. Every fit is a new process.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.identification import SYSTEMS, percent, print_table
from benchmarks.swing_cases import Case, paper_system, random_case, write_case
from edgetwin.swing import Swing

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"), "1"
)


@dataclass(frozen=True)
class Run:
    error: float  # of the worst parameter; NaN if the fit was refused or one was undetermined
    fit_seconds: float
    process_seconds: float  # CPU, with the imports
    megabytes: float

    def cells(self) -> list[str]:
        error = "refused" if np.isnan(self.error) else percent(self.error)
        return [
            error,
            f"{self.fit_seconds:.2f}",
            f"{self.process_seconds:.1f}",
            f"{self.megabytes:.0f}",
        ]


COLUMNS = ["worst error", "fit (s)", "process (CPU s)", "peak MB"]


def _run(command: list, truth: np.ndarray, read) -> Run:
    with subprocess.Popen(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | ONE_THREAD,
    ) as process:
        output = process.stdout.read().decode()
        usage = os.wait4(process.pid, 0)[2]
    values, seconds = read(output)
    error = np.abs(np.array(values, float) / truth - 1).max()
    return Run(error, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def ours(record: Path, network: Path, truth: np.ndarray, *options) -> Run:
    def read(output):
        answer = json.loads(output)
        if not answer["passed"]:
            return np.nan, np.nan
        return [estimate["value"] for estimate in answer["parameters"].values()], answer[
            "fit_seconds"
        ]

    command = [sys.executable, "-m", "edgetwin", "identify", record, "--network", network, "--json"]
    return _run([*command, *options], truth, read)


def peer(python: Path, case: Case, folder: Path) -> Run:
    frames, swing = case.measurements, Swing.of(case.measurements.network)
    arrays = {"time": frames.time, "angle": frames.angle, "speed": frames.speed, "a": swing.a}
    arrays |= {"power": frames.power[0], "incidence": swing.incidence, "machines": swing.machines}
    (folder / "case.json").write_text(json.dumps({k: v.tolist() for k, v in arrays.items()}))
    command = [python, Path(__file__).with_name("deepxde_peer.py"), folder / "case.json"]
    return _run(command, case.truth, lambda output: json.loads(output.splitlines()[-1]).values())


def against_peers(folder: Path, python: Path | None, adam: bool) -> Iterator[list[str]]:
    yield ["system", "method", *COLUMNS]
    for name, case in SYSTEMS.items():
        files = *write_case(case.measurements, folder), case.truth
        for method in ("pinn", "ukf", "ode"):
            yield [name, method, *ours(*files, "--method", method).cells()]
        if adam and name == "A":
            yield [name, "pinn, Adam", *ours(*files, "--optimizer", "adam").cells()]
        if python:
            yield [name, "DeepXDE", *peer(python, case, folder).cells()]


def reference_records(data: Path) -> Iterator[list[str]]:
    yield ["record", "network file", *COLUMNS]
    for network in sorted(data.glob("swing/*/network*.toml")):
        known = tomllib.loads(network.with_name("truth.toml").read_text())
        window = "--from", known["window"][0], "--to", known["window"][1]
        truth = np.array(list(known["parameters"].values()))
        run = ours(network.with_name("record.csv"), network, truth, *window)
        yield [network.parent.name, network.name, *run.cells()]


def growth(folder: Path) -> Iterator[list[str]]:
    def stepping(seconds: int) -> Case:
        steps = [{"time": t, "power": {"1": 0.1 + 0.05 * (t % 3)}} for t in range(2, seconds, 2)]
        return paper_system("a", duration=seconds, event=steps).with_power_columns()

    yield ["job", "frames", *COLUMNS]
    jobs = {f"A with a step every 2 s, {s} s": stepping(s) for s in (2, 20, 200)}
    jobs |= {f"a random network of {n} buses": random_case(0, n) for n in (4, 10, 30, 64)}
    for label, case in jobs.items():
        run = ours(*write_case(case.measurements, folder), case.truth)
        yield [label, str(len(case.measurements.time)), *run.cells()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", type=Path)
    parser.add_argument("--adam", action="store_true", help="also the published schedule, on A")
    parser.add_argument("--data", type=Path, default=DATA)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for table in (
            against_peers(Path(scratch), given.peer_python, given.adam),
            reference_records(given.data),
            growth(Path(scratch)),
        ):
            print_table(table)
            print()
