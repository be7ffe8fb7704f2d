"""`edgetwin identify` on records that say little, or whose power is itself measured."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from benchmarks.swing_cases import (
    Case,
    converter,
    paper_system,
    poor_record,
    two_machines,
    write_case,
)
from edgetwin import api


@pytest.fixture
def identify(tmp_path):
    """Each estimate's error in its own standard deviations, and those as a share of the truth."""

    def run(case: Case, method="pinn"):
        found = api.identify(*write_case(case.measurements, tmp_path), method=method)
        value, std = np.array([(e.value, e.std) for e in found.parameters.values()], float).T
        return np.abs(value - case.truth) / std, std / case.truth

    return run


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda: converter(0.02), id="angle and speed"),
        pytest.param(lambda: converter(0.02).without(angle=True), id="speed alone"),
        pytest.param(lambda: converter(0.01, rate=25), id="slow frames"),
        pytest.param(lambda: converter(0.02, duration=20), id="a long fading swing"),
        pytest.param(lambda: converter(0.01).frames(np.r_[:150, 200, 260:400]), id="gaps"),
    ],
)
def test_under_a_noisy_measured_power_the_ode_fit_is_as_good_as_the_pinn(identify, make):
    (error, std), (pinn_error, pinn_std) = (identify(make(), method) for method in ("ode", "pinn"))
    assert np.all(error < 3) and np.all(pinn_error < 3)
    assert std == pytest.approx(pinn_std, 0.1)
    assert std[0] < 0.01


def test_error_bars_allow_for_filtered_noise_on_a_measured_power(identify):
    errors = []
    for seed in range(20):
        case, draws = converter(0, seed), np.random.default_rng(99 + seed).normal(size=(400, 1))
        metered = case.measurements.metered + lfilter([0.006], [1, -0.8], draws, axis=0)
        noisy = replace(case, measurements=replace(case.measurements, metered=metered))
        errors.append(identify(noisy)[0])
    assert np.mean(np.less(errors, 1.96)) >= 0.85


def test_a_swing_of_four_frames_is_not_taken_for_noise(identify):
    case = converter(None, rate=30, parameters={"m_G": 0.0008, "d_G": 0.0004})
    assert np.all(identify(case.frames(slice(20, None)))[0] < 3)


def test_an_island_is_identified_from_one_of_its_two_machines(identify):
    error, std = identify(two_machines().without([False, True], [False, True]))
    assert np.all(error < 3) and np.all(std < 0.05)


@pytest.mark.parametrize("seed", range(6))
def test_an_inertia_too_small_to_see_does_not_skew_the_damping(identify, seed):
    case = converter(None, seed, duration=2, parameters={"m_G": 1e-4, "d_G": 0.2}, a=3)
    error, _ = identify(case)
    assert not error[0] > 3.5 and error[1] < 3.5


@pytest.mark.parametrize("seed", [382, 383, 467, 477, 486, 709])
def test_a_minimum_that_only_follows_the_noise_is_not_reported_as_sure(identify, seed):
    assert not np.any(identify(poor_record(seed))[0] > 3.5)


def test_error_bars_allow_for_noise_that_was_learnt_from_few_frames(identify):
    short = paper_system("b").frames(slice(12))
    errors = np.array([identify(short.noisy(seed, additive=0.003))[0] for seed in range(40)])
    assert 0.92 <= np.mean(errors[~np.isnan(errors)] < 1.96) <= 0.99


@pytest.mark.parametrize(
    "source",
    [
        pytest.param(np.arange(400) // 2 * 2, id="a logger twice as fast as the sensor"),
        pytest.param(np.r_[:150, [150] * 50, 200:400], id="a drop-out"),
    ],
)
def test_values_that_a_logger_held_are_left_out(identify, source):
    case = converter(None)
    error, std = identify(
        case.changed(case.measurements.angle[source], case.measurements.speed[source])
    )
    assert np.all(error < 3) and np.all(std < 0.01)
