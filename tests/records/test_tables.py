# ruff: noqa: E501  (a table reads best on one line)
import gzip
import resource
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from edgetwin.errors import InputError
from edgetwin.records.reading import read_matrix, read_recording, read_runs

ROWS = "0,1.5,normal\n0.001,-2,None\n0.002,1234.5,normal\n"
CLEAN = "t,v_a,label\n" + ROWS
FORMS = {
    "clean": CLEAN,
    "semicolons and decimal commas": "t;v_a;label\n0;1,5;normal\n0,001;-2;None\n0,002;1.234,5;normal",
    "quoted decimal commas": 't,v_a,label\n0,"1,5",normal\n"0,001",-2,None\n"0,002","1234,5",normal',
    "both decimal marks": "t;v_a;label\n0;1,5;normal\n0,001;-2;None\n2.0e-3;1234.5;normal",
    "tabs": CLEAN.replace(",", "\t"),
    "aligned by spaces": "# " + CLEAN.replace(",", "   "),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "title and settings": "Feeder 7, bay 2\nOperator:,Kim\n\n" + CLEAN,
    "empty rows and trailing separators": CLEAN.replace("\n", ",\n\n,,,\n"),
    "case and spaces": " T , V A ,LABEL\n" + ROWS,
    "unit row": "t,v_a,label\nms,kV,\n0,0.0015,normal\n1,-0.002,None\n2,1.2345,normal",
    "units in names": "Time (us),v_a [mVpk],label\n0,1500,normal\n1000,-2000,None\n2000,1234500,Normal",
    "time_ms": "time_ms,v_a,label\n0,1.5,normal\n1,−2,None\n2,1234.5,normal",
    "dates over midnight": "when,v_a,label\n01/02/2024 23:59:59.999,1.5,normal\n02/02/2024 00:00:00,-2,None\n02/02/2024 00:00:00.001,1234.5,normal",
    "date and time apart": "Date;Time;v_a;label\n31.01.2024;10:00:00,000;1,5;normal\n31.01.2024;10:00:00,001;-2;None\n31.01.2024;10:00:00,002;1234,5;normal",
    "clock over midnight": "time,v_a,label\n23:59:59.999,1.5,normal\n00:00:00.000,-2,None\n00:00:00.001,1234.5,normal",
    "start and increment": "X,v_a,label,Start,Increment\nSequence,Volt,,0,1e-3\n0,1.5,normal\n1,-2,None\n2,1234.5,normal",
    "a description under the names": "t,v_a,label\nTime of sample,Voltage a,Class\n" + ROWS,
    "settings as wide as the data": "60,1000,x\nRecord Length,3,\nVertical Units,V,\n" + CLEAN,
    "units after a slash": '"Time / ms","v_a / kV",label\n0,0.0015,normal\n1,-0.002,None\n2,1.2345,normal',
    "a stated rate": "Sample rate: 1 kHz\nv_a,label\n1.5,normal\n-2,None\n1234.5,normal",
}


def assert_is_the_table(recording):
    codes, names = recording.labels("label")
    np.testing.assert_allclose(recording.time, [0, 0.001, 0.002], atol=1e-9)
    np.testing.assert_allclose(recording.numbers("v_a", "V"), [1.5, -2, 1234.5])
    assert list(names[codes]) == ["normal", "None", "normal"]


def saved(tmp_path, text, name="r.csv", encoding="utf-8"):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(text.encode(encoding))
    return tmp_path / name


@pytest.mark.parametrize("form", FORMS)
def test_each_way_of_saving_a_table_reads_the_same(tmp_path, form):
    assert_is_the_table(read_recording(saved(tmp_path, FORMS[form])))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_text_from_windows_reads_the_same(tmp_path, encoding):
    text = "Prüfstand für Wechselrichter\n" + FORMS["units in names"].replace("us", "µs")
    assert_is_the_table(read_recording(saved(tmp_path, text, encoding=encoding)))


def test_a_workbook_with_a_title_and_a_sheet_of_notes_reads_the_same(tmp_path):
    table = pd.read_csv(saved(tmp_path, CLEAN), keep_default_na=False)
    with pd.ExcelWriter(tmp_path / "r.xlsx") as book:
        pd.DataFrame({"about": ["a test"]}).to_excel(book, sheet_name="notes")
        table.to_excel(book, sheet_name="data", index=False, startrow=3, startcol=1)
        book.sheets["data"]["A1"] = "Feeder 7"
    assert_is_the_table(read_recording(tmp_path / "r.xlsx"))


def test_settings_beside_the_data_are_not_channels(tmp_path):
    notes = ["Record Length,100,", "Sample Interval,0.001,", "Source,CH1,"] + [",,"] * 97
    text = "".join(f"{note},{k / 1000},{k % 7},\n" for k, note in enumerate(notes))
    recording = read_recording(saved(tmp_path, text))
    np.testing.assert_allclose(recording.time, np.arange(100) / 1000)
    assert len(recording.names) == 2 and list(recording.numbers(1)[:8]) == [*range(7), 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title\n\nt,v_a\n0,1\n\n1,oops\n2,3\n", r"line 6 of .*'v_a' holds 'oops'"),
        ("t,v_a\n0,oops\n1,2\n2,3\n", r"line 2 of .*'oops'"),
        ("t;v_a\n0;1,5\n1;2.250\n2;3,5\n", r"line 3 of .*decimal mark"),
        ("t;v_a;x\n0;1.234;0,5\n1;2.250;0,25\n", r"line 2 of .*decimal mark"),
        ("t,v_a,w,x\n0,Bad,Bad,Bad\n1,2,2,2\n2,3,3,3\n", r"line 2 of .*'Bad'"),
        ("Time (cycles),v_a\n0,1\n1,2\n", "is in cycles, where s is needed"),
        ("t,v_a\n0,1\n1,\n2,3\n", r"line 3 of .*is empty"),
        ("t,v_a\n0,1\n1,2\n0,3\n", r"line 4 of .*time goes back"),
        ("t,v_a,w\n0,1,2\n1,2,3\n2,3", r"line 4 of .*cut off"),
        ("t,v_a\n0,1\n1,2,5\n2,3\n3,4\n", r"line 3 of .*has 3 values"),
        ("t,v_a\n0,0,1,5\n0,1,2,5\n", r"line 2 of .*separator"),
        ("t,v_b\n0,1\n", r"no column 'v_a'. Did you mean 'v_b'"),
        ("t,v_a (A)\n0,1\n", r"is in A, where V is needed"),
        ("t,v_a\n01/02/2024 10:00,1\n01/03/2024 10:00,1\n", "day first or month first"),
        ("t,v_a\n45355.5,1\n45355.50001,1\n", "spreadsheet's date"),
        ("t,v_a\n", "no rows of numbers"),
        ("", "is empty"),
    ],
)
def test_a_bad_table_is_refused_with_the_place_and_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        recording = read_recording(saved(tmp_path, text))
        recording.time, recording.numbers("v_a", "V")


def test_a_bad_cell_far_down_a_long_file_is_found(tmp_path):
    lines = [f"{k};{k},5" for k in range(400_000)]
    lines[399_000] = "399000;x"
    with pytest.raises(InputError, match=r"line 399002 of .*'x'"):
        read_recording(saved(tmp_path, "t;v\n" + "\n".join(lines))).numbers("v")


def test_a_folder_is_a_set_of_runs_and_so_is_a_column(tmp_path):
    saved(tmp_path, "run,t,v\nb,0,1\na,0,2\nb,1,3\na,1,4\n", "x/one.csv")
    saved(tmp_path, "run,t,v\nc,0,5\n", "y/two.TSV")
    saved(tmp_path, "Recorded in May.", "README.txt")
    assert [len(run) for run in read_runs([tmp_path])] == [4, 1]
    runs = read_runs([tmp_path, tmp_path / "x" / "one.csv"], run="run")
    assert {r.run: list(r.numbers("v")) for r in runs} == {"b": [1, 3], "a": [2, 4], "c": [5]}
    assert "line 5" in runs[1].place(1)


@pytest.mark.parametrize(
    "text",
    [
        "nan,nan\n1.5,-inf\n,\n",
        "b,a,note\nNaN,NaN,x\n-inf,1.5,y\n",
        "0\tnan\n1.5\t-inf".replace("0", "nan"),
    ],
)
def test_model_inputs_keep_nan_and_infinity_and_go_by_name(tmp_path, text):
    values = read_matrix(saved(tmp_path, text), ["a", "b"])
    np.testing.assert_array_equal(values, [[np.nan, np.nan], [1.5, -np.inf]])


def test_input_past_a_limit_is_refused_within_two_gigabytes(tmp_path):
    (tmp_path / "bomb.csv.gz").write_bytes(gzip.compress(b"0,0\n" * 2**22) * 140)
    (tmp_path / "wide.csv").write_text("0," * 3_000_000)
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(3 * 2**30)
    for path in tmp_path.iterdir():
        done = subprocess.run(
            [sys.executable, "-m", "edgetwin", "inspect", path],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30,) * 2),
            capture_output=True,
            text=True,
        )
        assert done.returncode == 2 and "limit" in done.stderr, done.stderr


def test_properties_listed_by_key_give_names_units_and_time(tmp_path):
    keys = "BlockNumber,1,1\nTraceName,U,I\nBlockSize,3,3\nVUnit,kV,A\nHResolution,0.5,0.5\n"
    text = keys + "HOffset,-1,-1\nHUnit,s,s\nDate,2024/01/31,2024/01/31\n\n,1,2\n,3,4\n,5,6\n"
    recording = read_recording(saved(tmp_path, text))
    assert list(recording.time) == [-1, -0.5, 0]
    assert list(recording.numbers("U", "V")) == [1000, 3000, 5000]


def test_milliseconds_since_1970_become_seconds(tmp_path):
    recording = read_recording(saved(tmp_path, "timestamp,v\n1700000000000,1\n1700000000020,2"))
    assert np.diff(recording.time) == pytest.approx(0.02, rel=1e-4)
