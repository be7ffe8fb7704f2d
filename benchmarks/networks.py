"""Our compiled networks on a Cortex-M4F, beside recorded figures for TFLite Micro and CMSIS-NN.

python -m benchmarks.networks [--data FOLDER]
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from edgetwin import api

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
GCC = "arm-none-eabi-gcc"
# Recorded with arm-none-eabi-gcc 12 at -O2, and not built here: (instructions, flash in kB).
PEERS = {
    "trajectory_int8": {"TFLite Micro": (30_102, 42), "direct CMSIS-NN": (6_127, 6.2)},
    "predictor_int8": {"TFLite Micro": (32_669, 43), "direct CMSIS-NN": (7_121, 6.9)},
    "trajectory_16x8": {"TFLite Micro": (9_413, 31), "direct CMSIS-NN": (8_197, 3.6)},
    "predictor_16x8": {"TFLite Micro": (11_039, 32), "direct CMSIS-NN": (9_666, 4.2)},
    "trajectory_float": {"TFLite Micro": (14_266, 47), "unrolled C, table tanh": (4_005, 8.5)},
    "predictor_float": {"TFLite Micro": (17_219, 49), "unrolled C, table tanh": (5_419, 11)},
    "public/ad01_int8": {},
}
INSTRUCTION_TARGETS = {
    "trajectory_int8": 3_000,
    "predictor_int8": 3_500,
    "trajectory_16x8": 3_500,
    "predictor_16x8": 4_200,
}
FLASH_TARGET = 4  # times less than TFLite Micro


def run(model: Path, optimize: str, cc: str | None) -> tuple[float, int]:
    """Mean instructions and flash bytes, of firmware that has passed `verify`."""
    data = model.with_name(f"{model.name.partition('_')[0]}_inputs.csv")
    with tempfile.TemporaryDirectory() as scratch:
        firmware = Path(scratch, "firmware")
        api.export(model, target="cortex-m4", out=firmware, optimize=optimize, cc=cc)
        api.flash(firmware)
        result = api.verify(firmware, data=data if data.exists() else None)
    if not result.passed:
        raise SystemExit(f"{model} does not verify")
    network = result.components["network"]
    return network.cost.mean, network.flash_bytes


def report(name: str, model: Path) -> None:
    print(f"\n{name:34}{'instructions':>13}{'flash, bytes':>14}")
    peers = PEERS[name]
    for cc in (None, GCC) if shutil.which(GCC) else (None,):
        for optimize in ("speed", "size") if name in INSTRUCTION_TARGETS else ("speed",):
            instructions, flash = run(model, optimize, cc)
            notes = [
                f"{peer} {theirs / instructions:.1f}x, {1000 * kb / flash:.1f}x"
                for peer, (theirs, kb) in peers.items()
            ]
            if optimize == "speed" and (target := INSTRUCTION_TARGETS.get(name)):
                notes.append(f"target {target:,}{': MISSED' * bool(instructions > target)}")
            if peers and FLASH_TARGET * flash > 1000 * peers["TFLite Micro"][1]:
                notes.append("a quarter of TFLite Micro's flash: MISSED")
            label = f"edgetwin, {optimize}, {'gcc' if cc else 'zig'}"
            print(f"{label:34}{instructions:13,.0f}{flash:14,}   {'; '.join(notes)}", flush=True)
    for peer, (instructions, kb) in peers.items():
        print(f"{peer + ' (recorded)':34}{instructions:13,}{1000 * kb:14,.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    folder = parser.parse_args().data / "nets"
    print("Ratios are the peer's instructions, then its flash, over ours.")
    for name in PEERS:
        report(name, folder / f"{name}.tflite")


if __name__ == "__main__":
    main()
