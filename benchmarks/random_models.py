"""Export, flash and verify random models, then every model of the reference data.

python -m benchmarks.random_models [--count 200] [--first SEED] [--data FOLDER]
"""

import argparse
import contextlib
import io
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.model_zoo import converted_network, random_network, random_trees
from edgetwin import api
from edgetwin.errors import EdgetwinError

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
GCC = "arm-none-eabi-gcc"
TARGETS = ("cortex-m4", "cortex-m4", "cortex-m3", "cortex-m0plus", "rv32imc")
REFUSED = {"linear_tree": "linear tree", "micro_speech": "DEPTHWISE_CONV_2D"}  # -> the reason


def outcome(model: Path, scratch: Path, **options: object) -> str:
    """How the whole way ends for one model."""
    try:
        api.export(model, out=scratch / "firmware", **options)
        api.flash(scratch / "firmware")
        return "verified" if api.verify(scratch / "firmware").passed else "FAILED"
    except EdgetwinError as error:
        expected = any(name in str(model) and why in str(error) for name, why in REFUSED.items())
        return "refused by name" if expected else f"FAILED: {error}"


def random_outcomes(seeds: range, scratch: Path) -> Iterator[tuple[str, str, str]]:
    """Of ten models, five are trees, four generated graphs, and one is from Keras."""
    for seed in seeds:
        rng = np.random.default_rng([seed, 1])
        own_seed = int(rng.integers(2**31))
        if seed % 10 < 5:
            kind, model = "LightGBM", scratch / "model.txt"
            model.write_text(random_trees(own_seed))
        else:
            kind, make = (
                ("graph", random_network) if seed % 10 < 9 else ("Keras", converted_network)
            )
            model = scratch / "model.tflite"
            with contextlib.redirect_stdout(io.StringIO()):
                model.write_bytes(make(own_seed))
        target = str(rng.choice(TARGETS))
        options = {
            "target": target,
            "optimize": str(rng.choice(["speed", "size"])),
            "portable": bool(rng.random() < 0.25),
            "cc": GCC if rng.random() < 0.4 and target != "rv32imc" and shutil.which(GCC) else None,
        }
        yield f"random {kind}", f"seed {seed}, {options}", outcome(model, scratch, **options)


def reference_outcomes(data: Path, scratch: Path) -> Iterator[tuple[str, str, str]]:
    texts = [path for suffix in ("txt", "model") for path in data.glob(f"trees/**/*.{suffix}")]
    trees = [path for path in texts if path.read_bytes().startswith(b"tree")]
    for model in sorted([*trees, *data.glob("nets/**/*.tflite")]):
        yield "reference", str(model), outcome(model, scratch, target="cortex-m4")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--data", type=Path, default=DATA)
    options = parser.parse_args()
    tally: Counter[tuple[str, str]] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        seeds = range(options.first, options.first + options.count)
        for group in (
            random_outcomes(seeds, Path(scratch)),
            reference_outcomes(options.data, Path(scratch)),
        ):
            for kind, name, result in group:
                tally[kind, result.partition(":")[0]] += 1
                if result.startswith("FAILED"):
                    print(f"{kind}, {name}: {result}", flush=True)
    for (kind, result), count in sorted(tally.items()):
        print(f"{kind:18}{count:5} {result}")
    sys.exit(any(result == "FAILED" for _, result in tally))


if __name__ == "__main__":
    main()
