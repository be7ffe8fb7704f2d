"""`edgetwin identify`, as a user runs it."""

import tomllib
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from benchmarks.swing_cases import paper_system, random_case, write_case
from edgetwin.dense import read_dense
from edgetwin.identified_model import read_identified
from edgetwin.identify.record import Record
from edgetwin.identify.start import find_start
from edgetwin.network import Network

A, B, C = (paper_system(letter) for letter in "abc")
EVEN = np.arange(4) % 2 == 1
HALF = np.random.default_rng(0).random((2, 200, 4)) < 0.5


@pytest.fixture
def identify(cli, tmp_path):
    def run(case, *options, status=0):
        record, network = write_case(case.measurements, tmp_path)
        return cli("identify", record, "--network", network, "--json", *options, status=status)

    return run


def estimates(outcome):
    rows = [(e["value"], e["std"]) for e in outcome.json["parameters"].values()]
    return np.array(rows, float).T


def with_lines(case, change):
    tables = case.measurements.network.model_dump(by_alias=True)
    tables["line"] = [line | change(number, line) for number, line in enumerate(tables["line"])]
    network = Network.model_validate(tables)
    return replace(case, measurements=replace(case.measurements, network=network))


def stepping(lead, times=(1, 2, 3)):
    """Set-points in columns, which step `lead` seconds before the frame that first shows it."""
    events = [{"time": t - lead, "power": {"1": 0.1 * t, "4": -0.1 * t}} for t in times]
    return paper_system("a", duration=4, event=events).with_power_columns()


@pytest.mark.parametrize(
    ("name", "network", "within"),
    [
        *((f"paper_{letter}", "network", 1e-3) for letter in "abc"),
        ("ring10", "network", 5e-3),
        ("wscc9", "network", 5e-3),
        ("wscc9", "network_pe", 5e-3),
        ("psse_machine", "network", 5e-3),
    ],
)
def test_reference_records_give_their_true_parameters(cli, data, name, network, within):
    folder = data / "swing" / name
    truth = tomllib.loads((folder / "truth.toml").read_text())
    files = folder / "record.csv", "--network", folder / f"{network}.toml"
    found = cli(
        "identify", *files, "--from", truth["window"][0], "--to", truth["window"][1], "--json"
    ).json
    values = {key: estimate["value"] for key, estimate in found["parameters"].items()}
    assert values == pytest.approx(truth["parameters"], within)
    if name == "psse_machine":
        constants = {key: estimate["value"] for key, estimate in found["constants"].items()}
        assert constants == pytest.approx({"H_G": 3.148, "D_G": 2}, within)


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda: A.without(*HALF), id="half missing"),
        pytest.param(lambda: A.without(EVEN, EVEN), id="two buses unmeasured"),
        pytest.param(lambda: B.without(speed=True), id="angles only"),
        pytest.param(lambda: C.without(angle=True), id="speeds only"),
        pytest.param(lambda: B.frames(HALF[0, :, 0]), id="uneven frames"),
        pytest.param(lambda: A.frames(np.r_[30:80, 140:200]), id="mid-swing, with a gap"),
        pytest.param(lambda: paper_system("b", rate=10, duration=4), id="ten frames a second"),
        pytest.param(lambda: stepping(0, np.arange(0.5, 1.5, 0.05)), id="a step every five frames"),
        pytest.param(lambda: stepping(0.006), id="power steps between frames"),
        *(pytest.param(lambda s=s: random_case(s), id=f"random {s}") for s in (1000, 1007, 1008)),
    ],
)
def test_records_as_they_come(identify, make):
    case = make()
    assert estimates(identify(case))[0] == pytest.approx(case.truth, 1e-3)


@pytest.mark.parametrize("method", ["ode", "ukf"])
def test_the_other_methods_start_themselves(identify, method):
    assert estimates(identify(stepping(0), "--method", method))[0] == pytest.approx(A.truth, 5e-3)


def test_unknown_lines_are_estimated(identify):
    outcome = identify(with_lines(A, lambda *_: {"a": "unknown"}))
    assert list(outcome.json["parameters"])[6] == "a_1_3"
    assert estimates(outcome)[0] == pytest.approx([*A.truth, 0.5, 1.2, 1.4, 0.8, 0.1], 1e-3)


def test_damping_that_is_truly_zero_is_a_number_with_an_error_bar(identify):
    names = Record(B.clean).swing.parameter_names
    case = paper_system("b", parameters=dict(zip(names, B.truth, strict=True)) | {"d_1": 0})
    value, std = estimates(identify(case.noisy(0, additive=0.01)))
    assert abs(value[2]) < 3 * std[2] < 0.002


def test_outliers_are_counted_and_do_not_move_the_estimates(identify):
    random, noisy = np.random.default_rng(1), A.noisy(0, additive=0.01)
    hit = random.random((2, 200, 4)) < 0.05
    spikes = hit * random.choice([-1, 1], hit.shape) * random.uniform(0.1, 1, hit.shape)
    outcome = identify(noisy.changed(*(Record(noisy.measurements).values + spikes)))
    value, std = estimates(identify(noisy))
    assert np.all(np.abs(estimates(outcome)[0] - value) < std)
    assert sum(r["outliers"] for r in outcome.json["residuals"]) == pytest.approx(hit.sum(), abs=2)


def test_error_bars_are_the_cramer_rao_bound_and_the_pinn_is_the_likeliest_fit(identify):
    case = B.noisy(0, additive=0.01)
    value, std = estimates(identify(case))
    assert std == pytest.approx(B.bound(0.01) * B.truth, 0.15)
    assert np.all(np.abs(value - estimates(identify(case, "--method", "ode"))[0]) < 0.3 * std)


@pytest.mark.slow
@pytest.mark.parametrize("noise", [{"additive": 0.01}, {"proportional": 0.05}])
def test_intervals_hold_the_truth_as_often_as_they_claim(identify, noise):
    runs = [
        (case, *estimates(identify(case.noisy(seed, **noise))))
        for case in (A, B, C)
        for seed in range(15)
    ]
    held = [np.abs(value - case.truth) < 1.96 * std for case, value, std in runs]
    assert 0.9 <= np.mean(held) <= 0.99


@pytest.mark.parametrize("kind", ["rounded", "filtered"])
def test_rounding_and_filtered_noise_are_not_taken_for_a_misfit(identify, kind):
    values = np.stack([A.clean.angle, A.clean.speed])
    draws = lfilter([0.6], [1, -0.8], np.random.default_rng(0).normal(size=values.shape), axis=1)
    filtered = values + 0.01 * np.abs(values).max(axis=1, keepdims=True) * draws
    value, std = estimates(
        identify(A.changed(*(values.round(3) if kind == "rounded" else filtered)))
    )
    assert np.all(np.abs(value - A.truth) < 3.5 * std)


def test_what_the_record_cannot_tell_is_not_given_a_number(identify):
    value, std = estimates(identify(C.without(EVEN, EVEN).noisy(0, additive=0.01)))
    assert np.isnan(value[[3, 5]]).all()  # the damping of the two buses that were not measured
    assert not np.any(np.abs(value - C.truth) > 3.5 * std)


def test_a_record_of_noise_alone_determines_nothing_and_makes_no_model(identify, tmp_path):
    still = paper_system("a", duration=0.5, start="steady", noise={"angle": 1e-3, "speed": 1e-3})
    assert np.isnan(estimates(identify(still))).all()
    assert "determines none" in identify(still, "--out", tmp_path / "model", status=1).err
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(
            lambda: with_lines(A, lambda k, n: {"a": n["a"] * (1.05 if k else 1)}), id="line"
        ),
        pytest.param(
            lambda: with_lines(C, lambda k, n: {"a": n["a"] * (1.3 if k == 1 else 1)}).noisy(
                0, 0.05
            ),
            id="line, under noise",
        ),
        pytest.param(lambda: A.changed(A.clean.angle, A.clean.speed / (2 * np.pi)), id="unit"),
        pytest.param(lambda: paper_system("a", event=[{"time": 1, "trip": [1, 4]}]), id="trip"),
    ],
)
def test_a_model_that_does_not_fit_fails_and_shows_the_residuals(identify, tmp_path, make):
    outcome = identify(
        make(), "--method", "ode", "--plots", tmp_path, "--out", tmp_path / "m", status=1
    )
    assert "parameters" not in outcome.json
    assert max(residual["unexplained"] for residual in outcome.json["residuals"]) > 0.01
    assert (tmp_path / "residuals.png").exists()
    assert not (tmp_path / "m").exists()


@pytest.mark.slow
def test_the_folder_keeps_the_estimates_the_frames_and_the_trained_network(identify, tmp_path):
    drifting = paper_system("b", power={"1": 0.4}).with_power_columns()
    outcome, frames = identify(drifting, "--out", tmp_path / "model"), drifting.measurements
    model = read_identified(tmp_path / "model")
    assert list(model.estimates.values) == estimates(outcome)[0].tolist()
    assert model.measurements.angle == pytest.approx(frames.angle)
    network = read_dense(tmp_path / "model" / "trajectory.json")
    assert network(frames.time[:, None] - frames.time[0]) == pytest.approx(frames.angle, abs=1e-4)


def test_ten_times_the_record_takes_about_ten_times_the_windows():
    def windows(seconds):
        events = [{"time": t, "power": {"1": 0.1 * (t % 3)}} for t in range(2, seconds, 2)]
        return len(
            find_start(Record(paper_system("b", duration=seconds, event=events).clean)).motion.bases
        )

    assert windows(20) <= 12 * windows(2)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (("--from", 5), "Check --from and --to"),
        (("--to", 0.05), "this network needs"),
        (("--layers", "30,x"), "such as 30,30"),
        (("--layers", "3000"), "--layers takes"),
        (("--collocation", 5), "--collocation takes"),
    ],
)
def test_bad_options_are_refused(identify, options, reason):
    assert reason in identify(A, *options, status=2).err
