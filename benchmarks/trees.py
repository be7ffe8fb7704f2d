"""Our tree code beside m2cgen's and tl2cgen's, each built and emulated in this run.

python -m benchmarks.trees [--data FOLDER] [--cc zig | arm-none-eabi-gcc]
"""

import argparse
import os
import re
import resource
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import lightgbm
import m2cgen
import numpy as np
import tl2cgen
import treelite

from edgetwin.component import Component, Field, Harness, Interface, Options
from edgetwin.export.trees.component import compile_trees
from edgetwin.workflows.measuring import measure

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
GCC = "arm-none-eabi-gcc"
CORES = ("cortex-m4", "cortex-m0plus")
# (ours, peer, quantity) -> how many times smaller ours is meant to be
TARGETS = {
    ("speed", "m2cgen", "instructions"): 14,
    ("speed", "tl2cgen", "instructions"): 6,
    ("speed", "m2cgen", "flash"): 3,
    ("size", "m2cgen", "instructions"): 4.5,
    ("size", "m2cgen", "flash"): 7,
}
TIME_TARGET = 5  # for the large model
# Zig had not built m2cgen's large model for this core after six minutes.
NO_PEERS = ("large", "cortex-m0plus", "zig")

# Each peer's code is wrapped to do what ours does: a float32 row in, the class out.
PEER_SOURCE = """
#include "twin_classifier.h"
typedef __SIZE_TYPE__ size_t;
double exp(double);
#define memcpy __builtin_memcpy
{code}
uint16_t peer(const float *row)
{{
    double scores[{outputs}];
    uint16_t best = 0;
    {call}
    for (uint16_t k = 1; k < {outputs}; ++k) best = scores[k] > scores[best] ? k : best;
    return best;
}}
"""
M2CGEN_CALL = """double x[{features}];
    for (int k = 0; k < {features}; ++k) x[k] = row[k];
    score(x, scores);"""
TL2CGEN_CALL = """union Entry x[{features}];
    for (int k = 0; k < {features}; ++k) x[k].fvalue = row[k];
    for (int k = 0; k < {outputs}; ++k) scores[k] = 0;
    predict(x, 1, scores);"""


@dataclass(frozen=True)
class Result:
    instructions: float  # mean per row
    flash: int
    seconds: float  # of CPU: generating, building and emulating one row


class LGBMClassifier:
    """m2cgen takes only scikit-learn's wrapper, and knows it by its module and name."""

    __module__ = "lightgbm"

    def __init__(self, path: Path) -> None:
        self.booster_ = lightgbm.Booster(model_file=path)
        self.n_classes_ = self.booster_.num_model_per_iteration()


def m2cgen_component(path: Path, softmax: bool = True) -> Component:
    code = m2cgen.export_to_c(LGBMClassifier(path))
    if not softmax:  # the class needs none, so a careful user would cut it
        code = re.sub(
            r"softmax\((\(double\[\]\).*), (\d+), (\w+)\);", r"memcpy(\3, \1, 8 * \2);", code
        )
        code = re.sub(r"void softmax.*?\n}\n", "", code, count=1, flags=re.DOTALL)
    return _peer(path, code, M2CGEN_CALL)


def tl2cgen_component(path: Path) -> Component:
    with tempfile.TemporaryDirectory() as folder:
        model = treelite.frontend.load_lightgbm_model(path)
        tl2cgen.generate_c_code(model, dirpath=folder, params={"quantize": 1})
        parts = [Path(folder, name).read_text() for name in ("header.h", "quantize.c", "main.c")]
    return _peer(path, "\n".join(parts), TL2CGEN_CALL)


def _peer(path: Path, code: str, call: str) -> Component:
    booster = lightgbm.Booster(model_file=path)
    sizes = {"features": booster.num_feature(), "outputs": booster.num_model_per_iteration()}
    code = re.sub(r"#include.*", "", code)  # a bare-metal build has no C library headers
    files = {
        "twin_classifier.h": "#include <stdint.h>\nuint16_t peer(const float *row);\n",
        "twin_classifier.c": PEER_SOURCE.format(code=code, call=call.format(**sizes), **sizes),
    }
    interface = Interface(
        name="classifier",
        check="trees",
        inputs=(Field(name="features", dtype="float32", count=sizes["features"]),),
        outputs=(Field(name="label", dtype="uint16"),),
    )
    return Component(interface, path, files, Harness("label[0] = peer(features);"))


CONTENDERS: dict[str, Callable[[Path], Component]] = {
    "speed": lambda path: compile_trees(path, Options(optimize="speed")),
    "size": lambda path: compile_trees(path, Options(optimize="size")),
    "m2cgen": m2cgen_component,
    "m2cgen, no softmax": lambda path: m2cgen_component(path, softmax=False),
    "tl2cgen": tl2cgen_component,
}


def cpu_seconds() -> float:
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def run(name: str, path: Path, inputs: np.ndarray, core: str, cc: str | None) -> Result:
    start = cpu_seconds()
    component = CONTENDERS[name](path)
    rows = np.ascontiguousarray(inputs).view(component.interface.input_dtype)[:, 0]
    measure(component, rows[:1], core, cc)
    seconds = cpu_seconds() - start
    measured = measure(component, rows, core, cc)
    expected = lightgbm.Booster(model_file=path).predict(inputs).argmax(axis=1)
    if (wrong := np.sum(measured.outputs["label"][:, 0] != expected)) > 0:
        sys.exit(f"{name} names another class than LightGBM in {wrong} rows")
    return Result(float(measured.instructions.mean()), measured.flash_bytes, seconds)


def report(title: str, results: dict[str, Result], timed: bool) -> bool:
    """Print one model on one core, and say whether every target is met."""
    print(f"\n{title}\n{'':22}{'instructions':>14}{'flash, bytes':>14}{'build, CPU s':>14}")
    for name, result in results.items():
        label = f"edgetwin, {name}" if name in ("speed", "size") else name
        print(f"{label:22}{result.instructions:14,.0f}{result.flash:14,}{result.seconds:14.1f}")
    timing = {(ours, "m2cgen", "seconds"): TIME_TARGET for ours in ("speed", "size") if timed}
    met = True
    for (ours, peer, quantity), target in (TARGETS | timing).items():
        if peer not in results:
            print(f"  {ours} against {peer}, {quantity}: the peer was not built")
            continue
        ratio = getattr(results[peer], quantity) / getattr(results[ours], quantity)
        met &= ratio >= target
        mark = "" if ratio >= target else ": MISSED"
        print(
            f"  {ours} against {peer}, {quantity}: {ratio:.2f}x (target {target}x){mark}",
            flush=True,
        )
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--cc", choices=("zig", GCC), action="append")
    parser.add_argument("--model", choices=("small", "large"), action="append")
    options = parser.parse_args()
    inputs = np.loadtxt(options.data / "trees" / "inputs.csv", np.float32, delimiter=",")
    met = True
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["EDGETWIN_CACHE"] = scratch  # nothing is timed from an earlier run's cache
        gcc = Path(scratch, "gcc-with-libm")  # for the peers' exp
        gcc.write_text(f'#!/bin/sh\nexec {GCC} "$@" -lm\n')
        gcc.chmod(0o755)
        for compiler in options.cc or (["zig", GCC] if shutil.which(GCC) else ["zig"]):
            cc = None if compiler == "zig" else str(gcc)
            for core in CORES:
                warm_up = options.data / "trees" / "cases" / "f32_at_threshold" / "model.txt"
                run("size", warm_up, inputs[:1, :4], core, cc)  # builds the harness
                for model in options.model or ("small", "large"):
                    path = options.data / "trees" / f"{model}.txt"
                    names = [n for n in CONTENDERS if model == "small" or "softmax" not in n]
                    if (model, core, compiler) == NO_PEERS:
                        names = ["speed", "size"]
                    results = {name: run(name, path, inputs, core, cc) for name in names}
                    met &= report(f"{model}.txt, {core}, {compiler}", results, model == "large")
    print("\nEvery measured target is met." if met else "\nA target is missed.")


if __name__ == "__main__":
    main()
