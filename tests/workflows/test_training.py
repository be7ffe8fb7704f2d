import json
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

from edgetwin.classifier_model import read_classifier, read_kept_runs
from edgetwin.component import Options
from edgetwin.diagnose.inference import diagnose_runs
from edgetwin.diagnose.journal import Journal
from edgetwin.export.classifier import compile_classifier, input_rows, output_diagnosis
from edgetwin.folder import cache_folder
from edgetwin.native.toolchain import ZIG
from edgetwin.settings import read_toml
from edgetwin.sim.converter import simulate_converter
from edgetwin.sim.simulation import find_scenario
from edgetwin.workflows.measuring import measure

BY_RUN = ("--label", "label", "--run", "run")
PHASES = ["v_a", "v_b", "v_c", "i_a", "i_b", "i_c"]


def simulated(runs, seed, scenario="converter", **changes):
    path = find_scenario(scenario)
    tables = read_toml(path) | {"runs": runs, "log_every": 4, "columns": PHASES, **changes}
    return simulate_converter(tables, path, seed).table


def saved(table, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(path, index=False) if path.suffix == ".csv" else table.to_parquet(path)
    return path


def sensor_log(path, names=("ok", "hot", "open"), column="x"):
    random = np.random.default_rng(0)
    run, row = np.divmod(np.arange(3000), 200)
    state = np.where(row > 100, run % 3, 0)
    table = {"run": run, column: random.normal(state, 0.5), "label": np.array(names)[state]}
    table |= {"wave": np.sin(row / 5) * (1 + state), "noise": random.normal(size=len(run))}
    return saved(pd.DataFrame(table), path)


def trials_of(model):
    return [json.loads(line) for line in (model / "trials.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def trained(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    record = saved(simulated(105, 0), folder / "twin.parquet")
    return folder / "model", cli(
        "train", record, *BY_RUN, "--trials", 3, "--out", folder / "model", "--json"
    )


@pytest.fixture
def model(trained):
    return trained[0]


@pytest.fixture(scope="module")
def unseen():
    return simulated(14, 1)


def test_train_scores_unseen_runs_within_the_default_budget_and_says_what_it_chose(trained):
    model, outcome = trained
    result = outcome.json
    assert result["macro_f1"] > 0.97 and result["missed_events"] == 0
    assert result["detection_ms"]["median"] < 6 and result["warnings"] == []
    assert result["cost"]["instructions"] <= 4000 and result["cost"]["flash_bytes"] <= 32000
    assert "v_a, v_b, v_c" in outcome.err and "LightGBM" not in outcome.err
    assert {"confusion.png", "cost.png", "decisions.png"} <= {f.name for f in model.iterdir()}
    assert all(t["curve"] and t["data_hash"] and "gamma" in t["settings"] for t in trials_of(model))


def test_the_device_gives_the_desktops_answers_exactly(cli, model, flashed, unseen, tmp_path):
    firmware = flashed(model)
    result = cli("verify", firmware, "--json").json["components"]["classifier"]
    assert result["mismatches"] == 0 and result["rows"] == 21 * 1400
    assert result["instructions"]["max"] <= 4000
    given = cli("verify", firmware, "--data", saved(unseen, tmp_path / "new.parquet"), "--json")
    assert given.json["components"]["classifier"]["rows"] == len(unseen)
    renamed = saved(unseen.assign(label="arc"), tmp_path / "arc.parquet")
    assert "not scored against the labels" in cli("verify", firmware, "--data", renamed).err
    foreign = cli("verify", firmware, "--data", sensor_log(tmp_path / "log.csv"), status=2)
    assert "none of the classifier's columns" in foreign.err


def test_full_scale_noise_is_flagged_alike_on_device_and_desktop(model):
    classifier, run = read_classifier(model), read_kept_runs(model)[0]
    run.samples[300:] = np.random.default_rng(0).choice([-1e30, 0, 1e30], run.samples[300:].shape)
    rows = input_rows(classifier.description.sensing, run.samples, 50)
    device = output_diagnosis(measure(compile_classifier(model, Options()), rows).outputs)
    (desktop,) = diagnose_runs(classifier, [run])
    assert all(np.array_equal(vars(device)[key], vars(desktop)[key]) for key in vars(device))
    assert device.status[301:].all() and not device.status[60:300].any()


def test_evaluate_lists_the_events_of_an_unlabelled_record_with_other_names(
    cli, model, unseen, tmp_path
):
    run = unseen[unseen.run == 2]
    renamed = run[["t", *PHASES]].rename(columns=lambda name: name.replace("v_", "Voltage "))
    result = cli("evaluate", model, saved(renamed, tmp_path / "field.csv"), "--json").json
    (event,) = result["events"]
    assert event["label"] == "line_to_line" and "macro_f1" not in result
    assert 0 < event["start"] - run.t[run.label != "normal"].min() < 0.01


def test_evaluate_resamples_another_rate_and_says_so(cli, model, tmp_path):
    record = saved(simulated(7, 1, log_every=2), tmp_path / "fast.parquet")
    result = cli("evaluate", model, record, "--json").json
    assert "10000 samples/s" in result["warnings"][0] and result["macro_f1"] > 0.9


def test_evaluate_flags_a_stretch_far_outside_the_training_range(cli, model, unseen, tmp_path):
    run = unseen[unseen.run == 0].copy()
    run.loc[run.t > 0.2, "i_a"] += 100
    result = cli("evaluate", model, saved(run, tmp_path / "odd.csv"), "--json").json
    assert "'i_a' spans" in result["warnings"][0]
    assert "(out of range)" in [event["label"] for event in result["events"]]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda r: r.assign(**{k: r[k] / 1000 for k in PHASES}), "outside the training range"),
        (lambda r: r.assign(**{k: r[k] * 0 for k in PHASES}), "outside the training range"),
        (lambda r: r.assign(t=r.t / 1.2), "the model knows 50 Hz"),
        (lambda r: r.rename(columns={"v_b": "v_c", "v_c": "v_b"}), "turn the other way"),
        (lambda r: r.drop(columns="i_b"), "no column 'i_b'"),
        (lambda r: r.assign(label="arc"), "no class 'arc'"),
        (lambda r: r[:20], "too short"),
    ],
)
def test_evaluate_refuses_what_it_cannot_judge(cli, model, unseen, tmp_path, change, reason):
    record = saved(change(unseen[unseen.run == 0]), tmp_path / "bad.csv")
    assert reason in cli("evaluate", model, record, status=2).err


def test_from_adds_double_faults_at_60_hz_and_compares_on_the_same_runs(
    cli, model, flashed, tmp_path
):
    record = saved(
        simulated(60, 2, "converter_double", converter={"frequency": 60}), tmp_path / "more.parquet"
    )
    out = tmp_path / "extended"
    result = cli("train", record, "--from", model, "--trials", 1, "--out", out, "--json").json
    old, new = read_classifier(model).description, read_classifier(out).description
    assert new.classes.multi_label and new.sensing.frequencies == (50, 60)
    assert trials_of(out)[0]["settings"] == old.settings
    assert all(
        np.array_equal(a.parts, b.parts)
        for a, b in zip(read_kept_runs(model), read_kept_runs(out), strict=False)
    )
    previous = result["previous"]
    assert previous["per_class"]["normal"]["samples"] == result["per_class"]["normal"]["samples"]
    assert result["macro_f1"] > previous["macro_f1"]
    assert cli("verify", flashed(out), "--json").json["passed"]


def test_a_tight_budget_holds_and_dropped_features_leave_the_device(cli, model, flashed, tmp_path):
    limits = "--max-instructions", 2000, "--max-flash", 8000
    words = model.parent / "twin.parquet", *BY_RUN, "--trials", 2, *limits
    result = cli("train", *words, "--out", tmp_path / "small", "--json").json
    device = cli("verify", flashed(tmp_path / "small"), "--json").json["components"]["classifier"]
    assert device["instructions"]["max"] <= 2000 and device["flash_bytes"] <= 8000
    assert result["macro_f1"] > 0.9 and len(result["features"]) < 40


def test_an_impossible_budget_is_refused_and_nothing_is_written(cli, tmp_path):
    words = sensor_log(tmp_path / "log.csv"), *BY_RUN, "--trials", 2, "--max-flash", 300
    assert "--max-flash" in cli("train", *words, "--out", tmp_path / "m", status=2).err
    assert not (tmp_path / "m").exists()


def test_the_search_prunes_drops_the_useless_column_and_repeats_exactly(cli, tmp_path):
    words = sensor_log(tmp_path / "log.csv"), *BY_RUN, "--table", "--trials", 24
    for name in "ab":
        cli("train", *words, "--out", tmp_path / name)
    trials = trials_of(tmp_path / "a")
    assert any(trial["pruned"] for trial in trials)
    assert sorted(next(t for t in trials if t["stage"] == 1)["features"]) == [
        "channel_0",
        "channel_1",
    ]
    assert (tmp_path / "a/trees.txt").read_bytes() == (tmp_path / "b/trees.txt").read_bytes()


def test_a_log_with_hostile_names_trains_and_verifies(cli, flashed, tmp_path):
    record = sensor_log(
        tmp_path / "log.csv", ("ok", 'a*/"b\\', "Übertemperatur $x_$"), "*/ {x}: ??/"
    )
    cli("train", record, *BY_RUN, "--trials", 1, "--out", tmp_path / "m")
    assert read_classifier(tmp_path / "m").description.sensing.history
    assert cli("verify", flashed(tmp_path / "m"), "--json").json["passed"]


def test_labels_come_from_folders_or_intervals(cli, tmp_path):
    table = pd.read_csv(sensor_log(tmp_path / "log.csv")).assign(
        t=lambda rows: rows.index % 200 / 10
    )
    for (run, label), rows in table.groupby(["run", "label"]):
        saved(rows[["t", "x", "wave"]], tmp_path / "sorted" / label / f"{run}.csv")
    faults = table[table.label != "ok"].groupby(["run", "label"]).t.agg(start="min").assign(end=20)
    intervals = saved(faults.reset_index(), tmp_path / "intervals.csv")
    bare = saved(table.drop(columns="label"), tmp_path / "bare.csv")
    for words in [
        (tmp_path / "sorted", "--label-by-folder"),
        (bare, "--run", "run", "--intervals", intervals),
    ]:
        result = cli("train", *words, "--trials", 1, "--out", tmp_path / "m", "--json").json
        assert list(result["per_class"])[1:] == ["hot", "open"] and result["macro_f1"] > 0.8


def test_a_journal_forgets_only_the_line_that_a_kill_cut_short(model, tmp_path):
    Journal(tmp_path).path.write_text((model / "trials.jsonl").read_text()[:-20])
    journal = Journal(tmp_path)
    journal.add(journal.trials[0])
    assert [trial.number for trial in Journal(tmp_path).trials] == [0, 1, 0]
    journal.discard()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_search_resumes_with_every_finished_trial(cli, tmp_path, stop):
    words = [
        "train",
        sensor_log(tmp_path / "log.csv"),
        *BY_RUN,
        "--seed",
        100 + stop,
        "--out",
        tmp_path / "m",
    ]
    command = [sys.executable, "-m", "edgetwin", *map(str, words), "--budget", "600"]

    def finished():
        texts = (path.read_text() for path in cache_folder().glob("studies/[!.]*.jsonl"))
        return [
            line
            for text in texts
            for line in text.split("\n")[:-1]
            if f'"seed":{100 + stop},' in line
        ]

    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while len(finished()) < 3 and process.poll() is None:
            time.sleep(0.1)
        process.send_signal(stop)
    before = [json.loads(line)["elapsed"] for line in finished()]
    assert not (tmp_path / "m").exists()
    assert "Resuming" in cli(*words, "--trials", len(before) + 2).err
    assert [trial["elapsed"] for trial in trials_of(tmp_path / "m")][:-2] == before
    assert not finished()


def test_the_reference_converter_is_diagnosed_on_unseen_runs(cli, data, tmp_path):
    record = data / "faults" / "gfm_runs.csv.gz"
    result = cli("train", record, *BY_RUN, "--trials", 2, "--out", tmp_path / "m", "--json").json
    assert result["macro_f1"] >= 0.985 and result["false_alarms"] == result["missed_events"] == 0


def test_the_real_inverter_is_diagnosed_with_a_warning_about_its_single_runs(cli, data, tmp_path):
    record = data / "faults" / "inverter_rig" / "dataset CSV.csv"
    result = cli(
        "train", record, "--label", "FDD", "--trials", 8, "--out", tmp_path / "m", "--json"
    ).json
    assert result["macro_f1"] >= 0.95 and "only one run" in result["warnings"][0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        ("--voltage", "v_a,v_b,v_c"),
        ("--current", "i_a,i_b,i_c"),
        ("--also", "m_d,m_q"),
        ("--table",),
        ("--ignore", "v_a,i_a"),
    ],
)
def test_each_choice_of_channels_gives_clean_c_that_verifies(cli, flashed, tmp_path, words):
    columns, grids = [*PHASES, "m_d", "m_q"], {"frequency": {"one_of": [50, 60]}}
    table = simulated(35, 3, columns=columns, converter=grids, sensors={"reference": "earth"})
    record = saved(table, tmp_path / "twin.parquet")
    cli("train", record, *BY_RUN, *words, "--trials", 1, "--out", tmp_path / "m")
    assert cli("verify", flashed(tmp_path / "m"), "--json").json["passed"]
    for name, text in compile_classifier(tmp_path / "m", Options()).files.items():
        (tmp_path / name).write_text(text)
    strict = "-Wall", "-Wextra", "-Wconversion", "-Werror", "-target", "msp430-freestanding"
    command = [ZIG, "cc", *strict, "-c", "twin_classifier.c", "-o", "out.o"]
    built = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr


def test_a_column_that_no_tree_reads_costs_nothing_and_is_not_watched(cli, tmp_path):
    table = pd.read_csv(sensor_log(tmp_path / "log.csv")).assign(spare=0.0)
    words = saved(table, tmp_path / "log.csv"), *BY_RUN, "--also", "spare", "--trials", 1
    cli("train", *words, "--out", tmp_path / "m")
    source = compile_classifier(tmp_path / "m", Options()).files["twin_classifier.c"]
    assert "values[0]" in source and "values[3]" not in source
    moved = saved(table.assign(spare=1e9), tmp_path / "moved.csv")
    assert cli("evaluate", tmp_path / "m", moved, "--json").json["out_of_range_rows"] == 0
