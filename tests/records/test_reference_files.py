"""Other makers' files, against a second reading of each."""

import shutil

import comtrade
import numpy as np
import pandas as pd
import pytest
import scipy.io

from edgetwin.records.reading import read_recording

# file, lines above the data, rows, samples per second, the first channel's unit
TABLES = [
    ("files/scopes/keysight/scope_0.csv", 2, 2000, 1e9, "V"),
    ("files/scopes/keysight/scope_1.csv", 2, 2000, 1e5, "V"),
    ("files/scopes/rigol_rs/DS1052E.csv", 16, 8192, 5e8, "V"),
    ("files/scopes/rigol_rs/DS1054Z-A.csv", 2, 1200, 2e9, "V"),
    ("files/scopes/rigol_rs/DS1102D-A.csv", 1, 1024, 1 / 1.001e-5, "V"),
    ("files/scopes/rigol_rs/DS1102E-B.csv", 2, 600, 5e7, "V"),
    ("files/scopes/rigol_rs/DS1204B-A-original.csv", 2, 8192, 125e3, "V"),
    ("files/scopes/rigol_rs/DS2072A-1.csv", 2, 1400, 2e5, "V"),
    ("files/scopes/rigol_rs/DS4024-A.csv", 2, 1356, 5e5, "V"),
    ("files/scopes/rigol_rs/rs_rtp_01.Wfm.csv", 0, 4000, None, None),
    ("files/scopes/rigol_rs/rs_rtp_02.Wfm.csv", 0, 4000, None, None),
    ("files/scopes/rigol_rs/rs_rtp_04.Wfm.csv", 0, 4000, 4e10, None),
    ("files/pmu/case3_first_20s.csv", 3, 600, 30, "Hz"),
    ("faults/inverter_rig/dataset CSV.csv", 1, 10892, None, None),
]
# configuration, data, encoding, rows, samples per second
RECORDS = [
    ("dparrini/sample_ascii.cfg", "dparrini/sample_ascii.dat", "utf-8", 40, 1200),
    ("dparrini/sample_ascii.cfg", "dparrini/sample_ascii_missing.dat", "utf-8", 40, 1200),
    ("dparrini/sample_sub_char.cfg", "dparrini/sample_ascii.dat", "utf-8", 40, 1200),
    ("dparrini/sample_ascii_utf-8.cfg", "dparrini/sample_ascii.dat", "utf-8", 40, 1200),
    ("dparrini/sample_ascii.cff", None, "utf-8", 40, 1200),
    ("dparrini/sample_float32.cff", None, "utf-8", 301, 100),
    ("dparrini/sample_bin.cfg", "dparrini/sample_bin.dat", "utf-8", 5, 15360),
    ("dparrini/sample_bin.cfg", "dparrini/sample_bin_missing.dat", "utf-8", 5, 15360),
    ("dparrini/sample_iso8859-1.cfg", "dparrini/sample_iso8859-1.dat", "latin-1", 40, 1200),
    ("dparrini/sample_iso8859-1_bin.cfg", "dparrini/sample_iso8859-1_bin.dat", "latin-1", 40, 1200),
    ("keating/keating_1999.CFG", "keating/keating_1999.DAT", "utf-8", 2048, 30707),
    ("pnnl_pv/f2_1bc392run.cfg", "pnnl_pv/f2_1bc392run.dat", "utf-8", 40001, 1e5),
    ("wisp/1.cfg", "wisp/1.dat", "cp1251", 5316, 2403),
    ("wisp/2.cfg", "wisp/2.dat", "cp1251", 19680, 1200),
    ("wisp/3.cfg", "wisp/3.dat", "cp1251", 1360, 800),
    ("wisp/4.CFG", "wisp/4.DAT", "cp1251", 2400, 600),
    ("wisp/5.cfg", "wisp/5.dat", "cp1251", 202, 2000),
]


@pytest.mark.parametrize(("name", "above", "rows", "rate", "unit"), TABLES)
def test_a_table_has_its_rows_rate_unit_and_values(cli, data, name, above, rows, rate, unit):
    found = cli("inspect", data / name, "--json").json
    plain = pd.read_csv(data / name, skiprows=above, header=None).dropna(how="all")
    first, channel = plain[1 if rate else 0], found["channels"][0]
    assert (found["rows"], len(plain), channel["unit"]) == (rows, rows, unit)
    assert found["sample_rate"] == (rate and pytest.approx(rate, rel=1e-3))
    assert (channel["min"], channel["max"]) == (first.min(), first.max())


@pytest.mark.parametrize(("settings", "samples", "encoding", "rows", "rate"), RECORDS)
def test_a_record_matches_the_comtrade_package(
    cli, data, tmp_path, settings, samples, encoding, rows, rate
):
    folder = data / "files" / "comtrade"
    path = shutil.copyfile(folder / settings, tmp_path / f"r{settings[-4:].lower()}")
    if samples:
        shutil.copyfile(folder / samples, tmp_path / "r.dat")
    found, ours = cli("inspect", path, "--json").json, read_recording(path, aligned=False)
    assert (found["rows"], found["sample_rate"]) == (rows, pytest.approx(rate, rel=1e-3))

    if samples:  # that package takes neither blank lines nor a comma in a station's name
        first, rest = path.read_bytes().split(b"\n", 1)
        path.write_bytes(b",".join(first.split(b",")[-3:]) + b"\n" + rest)
        if b"ASCII" in rest:
            (tmp_path / "r.dat").write_bytes(
                (folder / samples).read_bytes().replace(b"\n\n", b"\n")
            )
    theirs = comtrade.load(
        str(path), encoding=encoding, ignore_warnings=True, use_double_precision=True
    )
    shared = slice(theirs.total_samples)
    for k, channel in enumerate(theirs.cfg.analog_channels):
        ratio = channel.primary / channel.secondary if channel.pors.lower() == "s" else 1
        expected = np.array(theirs.analog[k]) * ratio
        np.testing.assert_allclose(ours.numbers(k + 1, gaps=True)[shared], expected, 1e-6, 1e-9)
        assert ours.names[k + 1].startswith(" ".join(channel.name.split()))
    for k, status in enumerate(theirs.status, 1 + theirs.analog_count):
        np.testing.assert_array_equal(ours.numbers(k)[shared], status)


def test_the_waveform_overrules_a_wrong_nominal_frequency(cli, data):
    outcome = cli("inspect", data / "files/comtrade/pnnl_pv/f2_1bc392run.cfg", "--json")
    assert outcome.json["frequency"] == 60 and "states 50 Hz" in outcome.err


def test_half_a_comtrade_record_is_refused_for_that_reason(cli, data):
    for name in ("sample_sub_char.cfg", "sample_ascii_missing.dat", "sample_bin_missing.dat"):
        assert "both files" in cli("inspect", data / "files/comtrade/dparrini" / name, status=2).err


@pytest.mark.slow
def test_a_mat_file_takes_names_and_units_from_its_cell_array(data):
    path = data / "files/pmu/case3row.mat"
    recording, matrix = read_recording(path), scipy.io.loadmat(path, variable_names="num")["num"]
    np.testing.assert_array_equal(recording.table, matrix)
    np.testing.assert_allclose(
        recording.numbers("Sub:1:Ln:1 VM", "V", gaps=True), matrix[:, 2] * 1e3
    )


def test_runs_and_a_serial_log_are_understood(cli, data, tmp_path):
    runs = cli(
        "inspect", data / "faults/gfm_runs.csv.gz", "--json", "--plot", tmp_path / "p.png"
    ).json
    assert (runs["rows"], runs["runs"], runs["sample_rate"]) == (120_000, 100, 5000)
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    path = data / "faults/inverter_rig/HB1_LOW_SIDE_SC.txt"
    log = cli("inspect", path, "--json").json
    assert (log["rows"], len(log["channels"])) == (path.read_text().count("->"), 8)
    assert log["sample_rate"] == pytest.approx(10, rel=0.03)
