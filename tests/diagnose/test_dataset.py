import numpy as np
import pandas as pd
import pytest

from edgetwin.classifier_model import HELD_OUT
from edgetwin.diagnose.dataset import Choices, load_dataset
from edgetwin.diagnose.examples import draw_problem
from edgetwin.diagnose.runs import Source
from edgetwin.errors import InputError


def table(runs=9, rows=100):
    random = np.random.default_rng(0)
    run, row = np.divmod(np.arange(runs * rows), rows)
    state = np.where(row > rows // 2, run % 3, 0)
    columns = {name: random.normal(state, 1).round(4) for name in ("x", "y")}
    return pd.DataFrame({"run": run, **columns, "state": np.array(["ok", "hot", "open"])[state]})


def three_phase(frequency=50, order=(0, 1, 2), runs=6):
    run, row = np.divmod(np.arange(runs * 400), 400)
    faulty = (row > 200) & (run % 2 == 1)
    angle = 2 * np.pi * (frequency * row / 2000 + run / 7)
    waves = {
        f"U{k + 1}": np.cos(angle - 2 * np.pi / 3 * order[k]) * (1 - faulty / 2) for k in range(3)
    }
    return pd.DataFrame(
        {"run": run, "t": row / 2000, **waves, "state": np.where(faulty, "sag", "ok")}
    )


@pytest.fixture
def load(tmp_path):
    def loaded(rows, run="run", **choices):
        rows.to_csv(tmp_path / "rows.csv", index=False)
        return load_dataset(Source((tmp_path / "rows.csv",), "state", run), Choices(**choices))

    return loaded


def columns(dataset):
    return [channel.column for channel in dataset.sensing.channels]


def test_sound_data_raises_no_doubt_and_the_normal_class_comes_first(load):
    dataset = load(table())
    assert dataset.doubts == () and dataset.classes.names == ("ok", "hot", "open")
    assert not dataset.sensing.history


def test_clocks_run_ids_and_copies_of_the_label_never_reach_the_model(load):
    rows = table()
    rows = rows.assign(
        tick=rows.index, second=rows.index // 10, wrapping=rows.index % 64,
        serial=rows.run * 7 % 11, code=rows.state.map(len), note="text",
    )  # fmt: skip
    assert columns(load(rows)) == ["x", "y"]
    assert columns(load(rows, also=("serial",), ignore=("y",))) == ["x", "serial"]


def test_a_column_that_gives_away_the_label_is_named(load):
    rows = table()
    assert (
        "'relay' alone gives away"
        in load(rows.assign(relay=rows.state.map(len) + rows.x / 99)).doubts[0]
    )


def test_one_run_per_class_is_a_doubt(load):
    assert "only one run of" in load(table(runs=3)).doubts[0]


def test_rows_on_both_sides_of_the_split_are_a_doubt(load):
    rows = table().drop(columns="run")
    assert any("duplicates" in doubt for doubt in load(pd.concat([rows, rows]), run=None).doubts)


def test_a_class_too_rare_to_score_is_a_doubt(load):
    rows = table()
    rows.loc[[3, 4], "state"] = "spark"
    assert any("'spark' is absent from the held-out" in doubt for doubt in load(rows).doubts)


def test_a_copied_run_counts_once(load):
    rows = table()
    assert len(load(pd.concat([rows, rows.assign(run=rows.run + 100)])).runs) == 9


def test_held_out_rows_have_no_effect_on_what_is_learnt(load):
    rows = table()
    dataset = load(rows)
    held = np.concatenate([run.parts for run in dataset.runs]) == HELD_OUT
    other = load(rows.assign(x=np.where(held, rows.x * 1000, rows.x)))
    assert other.sensing == dataset.sensing
    assert (
        draw_problem(other, 0)[1].model_to_string() == draw_problem(dataset, 0)[1].model_to_string()
    )


def test_labels_are_joined_only_where_a_part_also_stands_alone(load):
    assert load(table().replace("open", "hot+open")).classes.multi_label
    assert load(table().replace("open", "D1+D2")).classes.names == ("ok", "D1+D2", "hot")


def test_the_grids_frequencies_and_phase_order_are_found(load):
    other = three_phase(60, (0, 2, 1)).assign(run=lambda rows: rows.run + 10)
    dataset = load(pd.concat([three_phase(50.3, (0, 2, 1)), other]))
    assert dataset.sensing.frequencies == (50, 60) and columns(dataset) == ["U1", "U3", "U2"]


def test_waveforms_are_resampled_to_the_devices_rate(load):
    dataset = load(three_phase(), rate=1000)
    assert dataset.sensing.sample_rate == 1000 and len(dataset.runs[0]) == 200


def test_phases_that_hold_no_wave_are_a_table(load):
    rows = table().assign(
        t=lambda r: r.index / 30, Va=lambda r: r.x, Vb=lambda r: r.y, Vc=lambda r: r.x**2
    )
    assert load(rows).sensing.waveforms == 0


@pytest.mark.parametrize(
    ("rows", "choices", "reason"),
    [
        (table().assign(state="ok"), {}, "needs 2 to 64"),
        (table().assign(state=lambda rows: rows.x), {}, "needs 2 to 64"),
        (table()[["run", "state"]], {}, "no column of measurements"),
        (
            table().astype({"x": object}).replace({"x": {table().x[7]: "oops"}}),
            {},
            "line 9.*'oops'",
        ),
        (table(), {"normal": "okay"}, "Did you mean 'ok'"),
        (table(), {"also": ("state",)}, "is the label"),
        (table(runs=2, rows=4), {}, "too few"),
        (three_phase(), {"rate": 200}, "samples a cycle"),
    ],
)
def test_unusable_data_is_refused_with_its_reason(load, rows, choices, reason):
    with pytest.raises(InputError, match=reason):
        load(rows, **choices)
