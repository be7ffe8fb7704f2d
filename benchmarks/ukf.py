"""The device filter: its cost, its agreement with the float64 filter, and long runs.

python -m benchmarks.ukf [--data FOLDER] [--cc arm-none-eabi-gcc] [--seeds N]
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.filter_cases import Device, Grid, after_a_quiet_spell
from benchmarks.swing_cases import Case, paper_system
from edgetwin.filter_setup import Status
from edgetwin.identify.ukf_tracker import track
from edgetwin.measurements import measure
from edgetwin.network import read_network
from edgetwin.records.reading import read_recording
from edgetwin.settings import read_toml
from edgetwin.verify.ukf import STARTS

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
# A textbook float32 UKF's instructions on a 4-bus frame, as recorded; and our target.
CORES = {
    "cortex-m4": (117_991, 29_500),
    "cortex-m3": (1_401_651, 46_000),
    "cortex-m0plus": (3_351_470, 209_000),
    "rv32imc": (None, None),
}


def cost(cc: str | None) -> None:
    print("One frame. The float32 filter's count is a recorded one, not from this run.")
    print(
        "system  optimize  core              mean    worst   target    float32  ratio  flash   RAM"
    )
    for letter, optimize in (("a", "speed"), ("b", "speed"), ("c", "speed"), ("a", "size")):
        case = paper_system(letter).noisy(0, additive=0.01)
        device = Device.commissioned_on(case, optimize=optimize)
        for core, (peer, target) in CORES.items():
            if cc and not core.startswith("cortex"):
                continue
            result = device.measure(case.measurements, target=core, cc=cc)
            mean, worst = result.instructions.mean(), result.instructions.max()
            goal = f"{target:,}" if target and optimize == "speed" else "-"
            versus = f"{peer:10,} {peer / mean:5.1f}x" if peer else " " * 17
            print(
                f"{letter.upper():7} {optimize:9} {core:13} {mean:8,.0f} {worst:8,.0f} {goal:>8} "
                f"{versus} {result.flash_bytes:6,} {result.ram_bytes:5,}"
            )


def agreement(folder: Path) -> None:
    print("\nWorst final parameter against the float64 filter, over three starts (target 0.1%).")
    print("record                        no noise  5% noise")
    for file in sorted(folder.glob("*/network*.toml")):
        network = read_network(file)
        recording = read_recording(file.with_name("record.csv"), network.time)
        frames = measure(recording, network, *read_toml(file.with_name("truth.toml"))["window"])
        cases = [Case(frames, np.empty(0), frames).noisy(0, noise) for noise in (0, 0.05)]
        cells = "".join(f"{_disagreement(case):10.4%}" for case in cases)
        print(f"{file.parent.name + '/' + file.name:28}{cells}")


def _disagreement(case: Case) -> float:
    device, frames = Device.commissioned_on(case), case.measurements
    ends = [
        device.track(frames, start).parameters[-1]
        / track(device.setup, frames, start).parameters[-1]
        for start in STARTS
    ]
    return float(np.abs(np.subtract(ends, 1)).max())


def quiet_hour(seeds: int) -> None:
    print("\nAn hour of quiet with drifting angles and 1% noise; then m_1 changes by 20%.")
    print("system  worst inertia 2 s after the power step (target 5%)  flagged frames in the hour")
    for letter in "abc":
        grid = Grid.commissioned(letter)
        errors, flagged = [], 0
        for seed in range(seeds):
            error, run = after_a_quiet_spell(grid, seed, 3600, 1 + 0.2 * (-1) ** seed)
            errors.append(error)
            flagged += np.count_nonzero(run.status[1:-301] & ~Status.OUTLIER.value)
        print(f"{letter.upper():7} {max(errors):<51.2%} {flagged}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--cc", help="a GCC for Arm, in place of Zig; only the cost is measured")
    parser.add_argument("--seeds", type=int, default=2, help="hours for each system")
    arguments = parser.parse_args()
    cost(arguments.cc)
    if arguments.cc is None:
        agreement(arguments.data / "swing")
        quiet_hour(arguments.seeds)


if __name__ == "__main__":
    main()
