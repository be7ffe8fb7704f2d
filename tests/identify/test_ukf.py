"""The float64 filter: its transform, `--method ukf`, commissioning and modes."""

import tomllib
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import fsolve

from benchmarks.swing_cases import paper_system
from edgetwin import api
from edgetwin.filter_setup import FilterSetup
from edgetwin.identify.modes import find_modes
from edgetwin.identify.start import starting_fit
from edgetwin.identify.ukf import fit_ukf
from edgetwin.identify.ukf_belief import GATE, UNDERWEIGHT, Belief
from edgetwin.identify.ukf_commissioning import commission


def carried(belief, function):
    ends = function(belief.sigma_points())
    return Belief.of(ends[0], ends[1:] - ends[0])


def test_the_transform_is_exact_for_a_linear_map():
    matrix, covariance = np.array([[1, 2], [0, -1], [3, 1]]), np.array([[2, 0.5], [0.5, 1]])
    after = carried(Belief(np.array([1.0, -2.0]), covariance), lambda x: x @ matrix.T)
    assert after.mean == pytest.approx([-3, 2, 1])
    assert after.covariance == pytest.approx(matrix @ covariance @ matrix.T)


def test_the_transform_gives_the_moments_of_a_gaussians_square():
    after = carried(Belief(np.array([3.0]), np.array([[4.0]])), np.square)
    assert after.mean == pytest.approx([9 + 4])
    assert after.covariance.item() == pytest.approx(4 * 9 * 4 + 2 * 16, rel=1e-4)


def test_a_correction_is_kalmans_and_an_outlier_counts_for_less():
    belief = Belief(np.zeros(2), np.array([[1, 0.5], [0.5, 1.0]]))
    belief.correct(0, 1.0, 1 - UNDERWEIGHT)
    assert belief.mean == pytest.approx([0.5, 0.25])
    assert belief.covariance.diagonal() == pytest.approx([0.5, 0.875])
    assert belief.correct(0, 1e6, 1.0) == pytest.approx(GATE)
    assert belief.mean == pytest.approx([0.5, 0.25], abs=1e-4)


@pytest.mark.parametrize("letter", "abc")
def test_the_filter_finds_the_parameters_from_a_factor_of_two_off(letter):
    case = paper_system(letter)
    start = starting_fit(case.measurements)
    wrong = case.truth * [2, 0.5, 0.5, 2, 2, 0.5]
    fit = fit_ukf(case.measurements, replace(start, parameters=wrong, covariance=np.diag(wrong**2)))
    assert fit.parameters == pytest.approx(case.truth, rel=2e-3)


def test_error_bars_match_the_errors_under_noise():
    case = paper_system("a")
    fits = [fit_ukf(case.noisy(seed, additive=0.01).measurements) for seed in range(4)]
    scores = [(fit.parameters - case.truth) / np.sqrt(fit.covariance.diagonal()) for fit in fits]
    assert 0.6 < np.sqrt(np.mean(np.square(scores))) < 1.5


def test_a_set_up_survives_its_file():
    record = paper_system("b").measurements
    setup = commission(record, fit_ukf(record))
    assert FilterSetup.model_validate_json(setup.model_dump_json()) == setup


def test_an_undetermined_parameter_starts_wide_with_a_wide_band():
    record = paper_system("a").measurements
    fit = fit_ukf(record)
    fit.covariance[0, 0] = np.inf
    setup = commission(record, fit)
    assert np.linalg.eigvalsh(setup.covariance).min() > 0
    assert setup.covariance[0][0] > 10 * setup.covariance[1][1]
    assert setup.parameters[0].band == pytest.approx((0.03, 0.57), rel=1e-3)


def test_one_machines_mode_is_the_textbooks(data):
    folder = data / "swing" / "psse_machine"
    found = api.identify(
        folder / "record.csv", folder / "network.toml", start=1.02, stop=6, method="ukf"
    )
    m, d = (found.parameters[name].value for name in ("m_G", "d_G"))
    natural = np.sqrt(np.sqrt(2.607855**2 - 0.5**2) / m)
    (mode,) = found.modes
    assert mode.decay == pytest.approx(d / (2 * m))
    assert mode.damping_ratio == pytest.approx(d / (2 * m * natural))
    assert 2 * np.pi * mode.frequency == pytest.approx(np.sqrt(natural**2 - mode.decay**2))


def true_oscillations(folder):
    """wscc9's eigenvalues, from its own files by a route that shares no code with the product."""
    network = tomllib.loads((folder / "network.toml").read_text())
    truth = tomllib.loads((folder / "truth.toml").read_text())["parameters"]
    names = [bus["name"] for bus in network["bus"]]
    m, d = (np.array([truth[f"{kind}_{name}"] for name in names]) for kind in "md")

    def rates(x):
        surplus = np.array([bus["power"] for bus in network["bus"]]) - d * x[3:]
        for line in network["line"]:
            ends = [names.index(end) for end in line["between"]]
            for k, j in (ends, ends[::-1]):
                surplus[k] -= line["a"] * np.sin(x[k] - x[j]) + line["g"] * np.cos(x[k] - x[j])
        return np.append(x[3:], surplus / m)

    def state(u):
        return np.array([0, *u[:2], u[2], u[2], u[2]])

    point = state(fsolve(lambda u: rates(state(u))[3:], np.zeros(3)))
    slope = np.transpose([rates(point + h) - rates(point - h) for h in 1e-6 * np.eye(6)]) / 2e-6
    return sorted((v for v in np.linalg.eigvals(slope) if v.imag > 0), key=np.imag)


def test_the_modes_of_wscc9_are_within_one_percent_of_its_true_ones(cli, data):
    folder = data / "swing" / "wscc9"
    words = folder / "record.csv", "--network", folder / "network.toml", "--from", 1.1, "--to", 5.1
    modes = cli("identify", *words, "--method", "ukf", "--json").json["modes"]
    found = sorted((m for m in modes if m["frequency"] > 0), key=lambda mode: mode["frequency"])
    for mode, true in zip(found, true_oscillations(folder), strict=True):
        assert mode["frequency"] == pytest.approx(true.imag / (2 * np.pi), rel=0.01)
        assert mode["damping_ratio"] == pytest.approx(-true.real / abs(true), rel=0.01)


def test_a_modes_error_bar_matches_its_scatter():
    record = paper_system("a").noisy(0, additive=0.02).measurements
    fit = fit_ukf(record)
    mode = find_modes(record, fit)[0]
    draws = np.random.default_rng(0).multivariate_normal(fit.parameters, fit.covariance, 60)
    others = [find_modes(record, replace(fit, parameters=draw))[0] for draw in draws]
    assert np.std([o.frequency for o in others]) == pytest.approx(mode.frequency_std, rel=0.3)
    ratios = [other.damping_ratio for other in others]
    assert np.std(ratios) == pytest.approx(mode.damping_ratio_std, rel=0.3)


def test_powers_that_the_lines_cannot_carry_have_no_modes():
    record = paper_system("a").measurements
    assert find_modes(replace(record, setpoint=30 * record.setpoint), fit_ukf(record)) == ()
