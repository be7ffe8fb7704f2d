"""`demo`: one converter's whole way, from simulated recordings to an image tested in the loop."""

import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from edgetwin.errors import CheckFailed, DeviceError, InputError

SCRIPT = "demo.sh"  # lists the commands, and marks the folder as the demo's
INPUTS = ("converter_step.toml", "converter_step_network.toml", "converter_double.toml")
STEPS = {
    "Record a step of the converter's power, and identify its virtual inertia and damping": (
        "simulate converter_step.toml --out step.csv",
        "identify step.csv --network converter_step_network.toml --out swing",
    ),
    "Record its faults and harmless events, and train a classifier": (
        "simulate converter_double.toml --out faults.parquet",
        "train faults.parquet --label label --run run --trials 20 --out classifier",
    ),
    "Put both in one image, and prove that the device computes what the desktop does": (
        "export swing classifier --target cortex-m4 --out firmware",
        "flash firmware",
        "verify firmware",
    ),
    "Let the device's answers act on the converter": ("hil firmware suite",),
}


@dataclass(frozen=True)
class Demo:
    """Where the demo left its results."""

    folder: Path
    library: Path
    reports: tuple[Path, ...]
    seconds: float


def demo(folder: str | Path, announce: Callable[[str], None] = print) -> Demo:
    """Run every step in `folder`, each as the command that a user would type.

    `announce` is given each heading and command before it runs.
    """
    folder, started = Path(folder), time.perf_counter()
    _prepare(folder)
    for heading, commands in STEPS.items():
        announce(f"\n# {heading}")
        for command in commands:
            announce(f"\n$ edgetwin {command}")
            words = [sys.executable, "-P", "-m", "edgetwin", *shlex.split(command)]
            if status := subprocess.run(words, cwd=folder).returncode:
                kinds = {error.exit_status: error for error in (InputError, DeviceError)}
                raise kinds.get(status, CheckFailed)(f"the demo stopped at `edgetwin {command}`.")
    firmware = folder / "firmware"
    reports = firmware / "report.html", firmware / "hil" / "report.html"
    return Demo(folder, firmware / "library", reports, time.perf_counter() - started)


def _prepare(folder: Path) -> None:
    is_free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    if not is_free and not (folder / SCRIPT).is_file():
        raise InputError(f"{folder} holds other files, so it is left alone. Give a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    sections = (
        "\n".join([f"# {heading}", *(f"edgetwin {command}" for command in commands)])
        for heading, commands in STEPS.items()
    )
    (folder / SCRIPT).write_text("set -e\n\n" + "\n\n".join(sections) + "\n", "utf-8")
    for name in INPUTS:
        if not (folder / name).exists():  # an edited one is kept
            shutil.copyfile(str(files("edgetwin.scenarios") / name), folder / name)
