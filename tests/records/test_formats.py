"""Write-then-read and damage, for every format that is not plain text."""

import contextlib
import struct

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st

from edgetwin import api
from edgetwin.errors import InputError
from edgetwin.recording import Recording
from edgetwin.records.reading import read_recording, read_runs
from edgetwin.records.writing import SUFFIXES, write_recording

seeded = settings(derandomize=True, deadline=None, max_examples=25, database=None)
LABELS = ["normal", "=SUM(A1)", "-sag", 'a "b"; c', "défaut", "None"]
TIME, VOLTS = np.arange(50) / 100, np.sin(np.arange(50.0))


def recording_of(seed, rows):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"t": np.arange(rows) / rng.choice([30, 5000, 19200])})
    for name in ("v_a", "i a", "+P"):
        table[name] = rng.normal(size=rows) * 10.0 ** rng.integers(-9, 9)
    table.loc[rng.integers(1, rows), "v_a"] = np.nan
    table["label"] = rng.choice(LABELS, rows)
    return Recording("made", table, "t")


@pytest.mark.parametrize("suffix", SUFFIXES)
@seeded
@given(seed=st.integers(0, 2**32), rows=st.integers(3, 500))
def test_what_is_written_reads_back(tmp_path_factory, suffix, seed, rows):
    path, made = tmp_path_factory.mktemp("written") / f"r{suffix}", recording_of(seed, rows)
    write_recording(made, path)
    read = read_recording(path)
    np.testing.assert_allclose(read.time, made.time, rtol=1e-9)
    for name in ("v_a", "i a", "+P"):
        np.testing.assert_allclose(read.numbers(name, gaps=True), made.table[name], rtol=1e-7)
    assert list(read.table["label"]) == list(made.table["label"])


def test_a_spreadsheet_cannot_run_what_we_write(tmp_path):
    write_recording(recording_of(0, 100), tmp_path / "r.csv")
    cells = pd.read_csv(tmp_path / "r.csv", keep_default_na=False)
    assert not any(text.startswith(("=", "+", "-", "@")) for text in [*cells, *cells["label"]])


def test_each_run_becomes_a_comtrade_record_of_its_own(tmp_path):
    table = pd.DataFrame({"run": [0, 0, 1, 1], "t": [0, 0.5, 0, 0.5], "v": [1.0, 2, 3, 4]})
    write_recording(Recording("made", table, "t"), tmp_path / "r.cfg")
    assert [list(run.numbers("v")) for run in read_runs([tmp_path])] == [[1, 2], [3, 4]]


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".xlsx", ".npz", ".npy", ".mat"])
def test_a_damaged_file_is_read_or_refused_and_never_a_traceback(tmp_path, suffix):
    path, made, rng = tmp_path / f"r{suffix}", recording_of(1, 60), np.random.default_rng(5)
    savers = {
        ".xlsx": lambda: made.table.to_excel(path, index=False),
        ".npz": lambda: np.savez_compressed(path, t=TIME, v=VOLTS),
        ".npy": lambda: np.save(path, np.column_stack([TIME, VOLTS])),
        ".mat": lambda: scipy.io.savemat(path, {"t": TIME, "v": VOLTS}),
    }
    savers.get(suffix, lambda: write_recording(made, path))()
    whole, refused = path.read_bytes(), 0
    for attempt in range(4 if suffix == ".mat" else 60):
        content = bytearray(whole[: rng.integers(len(whole))] if attempt % 2 else whole)
        for at in rng.integers(len(whole), size=0 if attempt % 2 else 3):
            content[at] = rng.integers(256)
        path.write_bytes(content)
        refused += 1
        with contextlib.suppress(InputError):
            api.inspect(path)
            refused -= 1
    assert refused


def save_v73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in {"log/t": TIME[None], "log/v": VOLTS[None], "gain": [[2.0]]}.items():
            file.create_dataset(name, data=values).attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def save_simulink(path):
    signals = np.array([(VOLTS, "v"), (-VOLTS, "w")], dtype=[("values", "O"), ("label", "O")])
    scipy.io.savemat(path, {"ScopeData": {"time": TIME, "signals": signals, "blockName": "x"}})


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("v73.mat", save_v73),
        ("simulink.mat", save_simulink),
        ("rate.mat", lambda path: scipy.io.savemat(path, {"Fs": 100, "v": VOLTS})),
        ("named.npz", lambda path: np.savez(path, time=TIME, v=VOLTS, note="x")),
        ("fields.npy", lambda path: np.save(path, np.rec.fromarrays([TIME, VOLTS], names="t,v"))),
    ],
)
def test_named_arrays_become_columns(tmp_path, name, save):
    save(tmp_path / name)
    recording = read_recording(tmp_path / name)
    np.testing.assert_allclose(recording.time, TIME)
    np.testing.assert_array_equal(recording.numbers("v"), VOLTS)


def test_nothing_is_unpickled(tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    np.savez(tmp_path / "r.npz", v=np.array([Payload()]))
    with pytest.raises(InputError):
        read_recording(tmp_path / "r.npz")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("kind", ["ASCII", "BINARY"])
def test_comtrade_1991_with_two_rates_a_missing_value_and_padding(tmp_path, kind):
    lines = ["Nord,7", "2,1A,1D", "1,Ua,A,,kV,0.5,1,0,-100,100", "1,trip,0", "50", "2", "1000,2"]
    lines += ["100,4", *["12/31/99,23:59:60.000"] * 2, kind, "\x1a"]
    (tmp_path / "R.Cfg").write_text("\n".join(lines))
    raw = [2, -1, 99999 if kind == "ASCII" else -32768, 8]
    rows = [(n + 1, 0, value, n // 3) for n, value in enumerate(raw)]
    encode = (
        (lambda r: b"%d,%d,%d,%d\r\n" % r)
        if kind == "ASCII"
        else (lambda r: struct.pack("<IIhH", *r))
    )
    (tmp_path / "r.dAt").write_bytes(b"".join(map(encode, rows)) + b"\x1a" * 30)
    recording = read_recording(tmp_path / "R.Cfg")
    np.testing.assert_allclose(recording.time, [0, 0.001, 0.011, 0.021])
    np.testing.assert_array_equal(
        recording.numbers("ua", "V", gaps=True), [2000, 500, np.nan, 5000]
    )
    assert list(recording.numbers("trip")) == [0, 0, 0, 1]
    (tmp_path / "r.dAt").write_bytes(b"".join(map(encode, rows[:3])))
    with pytest.raises(InputError, match="cut off"):
        read_recording(tmp_path / "R.Cfg")


def ascii_record(folder, rows, skews=(0,), largest=32767, rate=1200):
    """Each row is a time stamp, then a value for each of `skews` (μs)."""
    lines = ["here,7,1999", f"{len(skews)},{len(skews)}A,0D"]
    lines += [f"1,v{k},,,V,1,0,{skew},-{largest},{largest},1,1,P" for k, skew in enumerate(skews)]
    lines += ["50", str(int(rate > 0)), f"{rate},{len(rows)}", *["1/1/2020,00:00:00.000000"] * 2]
    (folder / "r.cfg").write_text("\n".join([*lines, "ASCII", "1"]))
    cells = (",".join(map(str, [n, *row])) for n, row in enumerate(rows, 1))
    (folder / "r.dat").write_text("\n".join(cells))
    return read_recording(folder / "r.cfg")


def test_skewed_comtrade_channels_are_brought_to_one_instant(tmp_path):
    skews, time = np.array([20, 300, 820]), np.arange(240) / 1200
    rows = [[0, *np.sin(100 * np.pi * (t + skews * 1e-6))] for t in time]
    rows[100][2] = ""
    recording = ascii_record(tmp_path, rows, skews)
    first = recording.numbers("v0")
    np.testing.assert_allclose(first, [row[1] for row in rows], atol=1e-15)
    np.testing.assert_allclose(recording.numbers("v2"), first, atol=2e-3)  # as sampled: 0.25
    assert api.inspect(tmp_path / "r.cfg").channels[2].max == max(row[3] for row in rows)
    holed = np.where(np.arange(240) == 100, np.nan, first)
    np.testing.assert_allclose(recording.numbers("v1", gaps=True), holed, atol=2e-3)


@pytest.mark.parametrize(
    ("largest", "expected"),
    [
        (32767, [np.nan, np.nan, np.nan]),
        (999_998, [99_999, np.nan, np.nan]),
        (3.4e38, [99_999, 999_999, np.nan]),
    ],
)
def test_each_revisions_mark_is_missing_unless_it_lies_in_range(tmp_path, largest, expected):
    recording = ascii_record(tmp_path, [[0, 99_999], [0, 999_999], [0, ""]], largest=largest)
    np.testing.assert_array_equal(recording.numbers("v0", gaps=True), expected)


@pytest.mark.parametrize(
    ("stamps", "seconds"),
    [
        ([0, 3_600_000_000, 7_200_000_000], [0, 3600, 7200]),
        ([2**32 - 10**6, 0, 10**6], 2**32 / 1e6 + np.arange(-1, 2)),
    ],
)
def test_comtrade_stamps_may_wrap_or_lie_an_hour_apart(tmp_path, stamps, seconds):
    recording = ascii_record(tmp_path, [[stamp, 1] for stamp in stamps], rate=0)
    np.testing.assert_allclose(recording.time, seconds)
