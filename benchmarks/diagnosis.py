"""Fault diagnosis through the command line: accuracy on unseen runs and grids, cost and speed.

python -m benchmarks.diagnosis [folds] [rig] [grids] [double] [transfer] [inertia] [speed]
"""

import json
import math
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import tomli_w

from edgetwin.classifier_model import Classes, read_classifier, read_kept_runs
from edgetwin.diagnose.features import compute_features
from edgetwin.diagnose.metrics import per_class_scores
from edgetwin.settings import read_toml
from edgetwin.sim.converter import ConverterTwin
from edgetwin.sim.converter_scenario import draw_scenario
from edgetwin.sim.simulation import find_scenario

OUT = Path(__file__).parent / "out" / "diagnosis"
FAULTS = Path(__file__).resolve().parents[2] / "shared" / "data" / "faults"
GFM = FAULTS / "gfm_runs.csv.gz"
BY_RUN = ("--label", "label", "--run", "run")


def edgetwin(*words: object) -> dict:
    """A command's JSON, with its CPU seconds and peak memory."""
    command = [sys.executable, "-m", "edgetwin", *map(str, words), "--json"]
    with (OUT / "log.txt").open("a") as log:
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log)
        text = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed: see {OUT / 'log.txt'}")
    spent = {"cpu": usage.ru_utime + usage.ru_stime, "peak_mb": usage.ru_maxrss / 1024}
    return json.loads(text) | spent


def simulated(scenario: str, name: str, seed: int, **changes: object) -> Path:
    tables = read_toml(find_scenario(scenario))
    for key, value in changes.items():
        tables[key] = tables[key] | value if isinstance(value, dict) else value
    (OUT / f"{name}.toml").write_text(tomli_w.dumps(tables))
    edgetwin("simulate", OUT / f"{name}.toml", "--seed", seed, "--out", OUT / f"{name}.parquet")
    return OUT / f"{name}.parquet"


def trained(name: str, *words: object) -> dict:
    result = edgetwin("train", *words, "--out", OUT / name)
    print(
        f"  trained {name}: macro-F1 {result['macro_f1']:.4f}, {result['trials']} trials, "
        f"{result['cpu']:.0f} CPU s, {result['peak_mb']:.0f} MB, {result['cost']}"
    )
    return result


def report(title: str, results: list[dict], multi_label: bool = False) -> None:
    """The scores of several results, pooled."""
    confusion: dict[str, dict[str, int]] = {}
    for result in results:
        for label, row in result["confusion"].items():
            for verdict, size in row.items():
                pooled = confusion.setdefault(label, {})
                pooled[verdict] = pooled.get(verdict, 0) + size
    classes = Classes(names=tuple(results[0]["per_class"]), multi_label=multi_label)
    f1 = [each.f1 for each in per_class_scores(classes, confusion).values()]
    delays = np.quantile([ms for r in results for ms in r["delays_ms"]] or [np.nan], [0.5, 0.95])
    named = [naming for result in results for naming in result["named"].values()]
    counts = {
        k: sum(r[k] for r in results) for k in ("missed_events", "false_alarms", "wrong_alarms")
    }
    print(
        f"{title}: macro-F1 {np.nanmean(f1):.4f}, worst class {np.nanmin(f1):.4f}; alarm "
        f"{delays[0]:.1f} ms median, {delays[1]:.1f} ms p95; {counts}; named rightly "
        f"{sum(n['right'] for n in named)} of {sum(n['events'] for n in named)}"
    )


def verified(name: str) -> None:
    firmware = OUT / f"{name}_firmware"
    edgetwin("export", OUT / name, "--target", "cortex-m4", "--out", firmware)
    edgetwin("flash", firmware)
    result = edgetwin("verify", firmware)["components"]["classifier"]
    keys = ("rows", "mismatches", "instructions", "flash_bytes", "ram_bytes")
    print(f"  {name} on cortex-m4:", {key: result[key] for key in keys})


def folds() -> None:
    results = [
        trained(f"fold_{k}", GFM, *BY_RUN, "--budget", 120, "--fold", k) for k in range(1, 6)
    ]
    report("gfm_runs, five folds by run", results)
    verified("fold_5")


def rig() -> None:
    record = FAULTS / "inverter_rig" / "dataset CSV.csv"
    report("inverter_rig, last fifth", [trained("rig", record, "--label", "FDD")])
    verified("rig")
    words = record, "--label", "FDD", "--budget", 20
    report("inverter_rig, first fifth", [trained("rig_first", *words, "--fold", 1)])
    report("inverter_rig, last fifth, --table", [trained("rig_table", *words, "--table")])


def grids() -> None:
    report("twin, held-out runs", [trained("twin", simulated("converter", "twin", 60), *BY_RUN)])
    verified("twin")
    bands = {"strong": [0.05, 0.08], "weak": [0.4, 0.5], "weaker": [0.5, 0.6]}
    results = {}
    for seed, (name, band) in enumerate(bands.items(), 61):
        record = simulated("converter", name, seed, runs=280, grid={"inductance": band})
        results[name] = edgetwin("evaluate", OUT / "twin", record)
        report(f"twin, inductance {band}", [results[name]])
    report("twin, strong and weak", [results["strong"], results["weak"]])
    harmless = simulated("converter_harmless", "harmless_single", 16)
    report("twin, ten harmless minutes", [edgetwin("evaluate", OUT / "twin", harmless)])


def double() -> None:
    trained("double", simulated("converter_double", "double", 24), *BY_RUN)
    verified("double")
    result = edgetwin("evaluate", OUT / "double", simulated("converter_double", "unseen", 21))
    report("multi-label, unseen runs", [result], multi_label=True)
    print("  double faults:", {label: n for label, n in result["named"].items() if "+" in label})
    harmless = edgetwin("evaluate", OUT / "double", simulated("converter_harmless", "harmless", 23))
    report("multi-label, ten harmless minutes", [harmless], multi_label=True)


def transfer() -> None:
    trained("transfer", simulated("converter_12kva", "12kva", 30), *BY_RUN)
    report("trained on the twin, scored on gfm_runs", [edgetwin("evaluate", OUT / "transfer", GFM)])


def inertia() -> None:
    network = find_scenario("converter_step").with_stem("converter_step_network")
    truth = {"m_vsg": 2 * 2 / (2 * math.pi * 50), "d_vsg": 60 / (2 * math.pi * 50)}
    for seed in range(3):
        found = edgetwin(
            "identify", simulated("converter_step", "step", seed), "--network", network
        )
        errors = {k: f"{found['parameters'][k]['value'] / v - 1:+.2%}" for k, v in truth.items()}
        print(f"identify, seed {seed}:", errors)


def speed() -> None:
    """Needs the model of `grids`."""
    path = find_scenario("converter")
    twin = ConverterTwin(draw_scenario(read_toml(path) | {"log_every": 1}, path, run=2))
    twin.step()
    start = time.process_time()
    twin.advance(1_000_000)
    print(f"twin: {1_000_000 / 20_000 / (time.process_time() - start):.0f}x real time at 20 kHz")
    sensing, runs = read_classifier(OUT / "twin").description.sensing, read_kept_runs(OUT / "twin")
    compute_features(sensing, runs[0])
    start = time.process_time()
    rows = sum(len(compute_features(sensing, run).values) for run in runs)
    print(f"every feature: {rows / (time.process_time() - start) / 1e6:.1f} million samples/s")


if __name__ == "__main__":
    OUT.mkdir(parents=True, exist_ok=True)
    sys.stdout.reconfigure(line_buffering=True)
    studies = {f.__name__: f for f in (folds, rig, grids, double, transfer, inertia, speed)}
    for study in sys.argv[1:] or studies:
        studies[study]()
