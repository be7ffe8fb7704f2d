"""CPU time and peak memory of every command, on a usual input and on one ten times the size.

With --api, the same through `edgetwin.api`, in a process that has already made the call once.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import tomllib
from importlib.resources import files
from pathlib import Path

import tomli_w

from edgetwin.cli.output import print_table

WARM = """
import contextlib, io, sys, time
from edgetwin.cli.main import main
for _ in range(2):
    start = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        main(sys.argv[1:], standalone_mode=False)
print(time.process_time() - start)
"""
COMMANDS = (
    "--help",
    "doctor",
    "simulate grid.toml --out swing.csv --seed 71",
    "simulate converter.toml --out faults.csv --seed 71",
    "inspect faults.csv",
    "identify swing.csv --network network.toml",
    "identify swing.csv --network network.toml --method ukf",
    "identify swing.csv --network network.toml --out swing",
    "train faults.csv --label label --run run --trials 5 --out classifier",
    "evaluate classifier faults.csv",
    "export swing classifier --target cortex-m4 --out firmware",
    "flash firmware",
    "verify firmware --data faults.csv --component classifier",
    "verify firmware --component ukf",
    "hil firmware loop.toml",
)


def built_in(name: str) -> dict:
    """Without edgetwin's reader: a child process inherits this one's peak memory."""
    return tomllib.loads((files("edgetwin.scenarios") / f"{name}.toml").read_text())


def write_inputs(folder: Path, scale: int) -> None:
    """4 s of system A at 50 frames/s, 60 runs of the twin, and 1 s in the loop; times `scale`."""
    grid = built_in("system_a")
    steps = [{"time": 2.0 * k, "power": {"1": 0.1 + 0.1 * (k % 2)}} for k in range(1, 2 * scale)]
    grid |= {"network": "network.toml", "duration": 4.0 * scale, "rate": 50, "event": steps}
    network = built_in("system_a_network")
    network["bus"][0]["power"], grid["power"] = "p_1", {"1": 0.1}
    inputs = {
        "network.toml": network,
        "grid.toml": grid | {"noise": {"angle": 2e-4, "speed": 5e-4}},
        "converter.toml": built_in("converter_double") | {"runs": 60 * scale},
        "loop.toml": {
            "plant": "converter",
            "duration": scale,
            "hil": {"expect": {"peak_current": 2}},
        },
    }
    for name, tables in inputs.items():
        (folder / name).write_text(tomli_w.dumps(tables))


def timed(words: list[str], folder: Path) -> tuple[float, float, str]:
    """CPU seconds, peak MB and standard output of one Python process."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(
            [sys.executable, *words], cwd=folder, stdout=output, stderr=errors
        )
        _, status, usage = os.wait4(process.pid, 0)
        output.seek(0), errors.seek(0)
        if status:
            raise SystemExit(f"{shlex.join(words)} failed:\n{errors.read()}")
        return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--api", action="store_true")
    warm = parser.parse_args().api
    rows = [[command] for command in COMMANDS]
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as scratch:
            write_inputs(folder := Path(scratch), scale)
            for row in rows:
                program = ["-c", WARM] if warm else ["-m", "edgetwin"]
                seconds, peak, output = timed([*program, *row[0].split()], folder)
                row.append(f"{float(output) if warm else seconds:.2f} s, {peak:.0f} MB")
            loop = timed(["-m", "edgetwin", "hil", "firmware", "loop.toml", "--json"], folder)[2]
    print_table(["command", "usual", "ten times"], rows)
    print(f"The loop closes at {json.loads(loop)['steps_per_second']:,.0f} steps/s.")


if __name__ == "__main__":
    main()
