"""The reader's time and memory: a ten-million-row CSV beside pandas, and each format's growth."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.io

from edgetwin.cli.output import print_table
from edgetwin.recording import Recording
from edgetwin.records.reading import read_recording
from edgetwin.records.writing import write_recording

LARGE_ROWS = 10_000_000
PROBE = """
import sys, time, pathlib, re, pandas
from edgetwin.records.reading import read_recording
def peak():
    status = pathlib.Path("/proc/self/status").read_text()
    return int(re.search(r"VmHWM:\\s*(\\d+)", status)[1]) * 1024
before, start = peak(), time.process_time()
{"pandas": pandas.read_csv, "edgetwin": read_recording}[sys.argv[1]](pathlib.Path(sys.argv[2]))
print(time.process_time() - start, peak() - before)
"""


def waveforms(rows: int) -> Recording:
    rng = np.random.default_rng(rows)
    table = pd.DataFrame({"t": np.round(np.arange(rows) * 2e-4, 4)})
    for name in ("v_a", "v_b", "v_c", "i_a", "i_b", "i_c"):
        table[name] = np.round(rng.normal(0, 200, rows), 2)
    table["label"] = pd.Categorical.from_codes(np.arange(rows) // 500 % 2, ["normal", "sag"])
    return Recording("waveforms", table, "t")


def save(recording: Recording, path: Path) -> None:
    numbers = dict(recording.table.drop(columns="label").items())
    if path.suffix == ".xlsx":
        recording.table.to_excel(path, index=False)
    elif path.suffix == ".mat":
        scipy.io.savemat(path, {name: cells.to_numpy() for name, cells in numbers.items()})
    elif path.suffix == ".npz":
        np.savez(path, **numbers)
    else:
        write_recording(recording, path)


def against_pandas(folder: Path) -> None:
    path, recording = folder / "large.csv", waveforms(LARGE_ROWS)
    save(recording, path)
    rows = []
    for reader in ("pandas", "edgetwin") * 2:
        answer = subprocess.check_output([sys.executable, "-c", PROBE, reader, path], text=True)
        seconds, peak = map(float, answer.split())
        rows.append((reader, f"{seconds:.2f}", f"{peak / (8 * recording.table.size):.2f}"))
    print_table(["10 million rows", "CPU seconds", "peak memory / size as float64"], rows)


def growth(folder: Path) -> None:
    rows = []
    for suffix in (".csv", ".csv.gz", ".parquet", ".cfg", ".mat", ".npz", ".xlsx"):
        usual, seconds = 10_000 if suffix == ".xlsx" else 120_000, []
        for count in (usual, 10 * usual):
            save(waveforms(count), path := folder / f"record{suffix}")
            start = time.perf_counter()
            read_recording(path)
            seconds.append(time.perf_counter() - start)
        rows.append((suffix, f"{usual:,}", *(f"{s:.2f}" for s in seconds)))
    print_table(["format", "rows", "seconds", "at ten times the rows"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        against_pandas(Path(scratch))
        growth(Path(scratch))
