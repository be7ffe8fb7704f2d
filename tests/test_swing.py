"""The shared physics against closed forms, since every method would share a mistake in it."""

import numpy as np
import pytest

from edgetwin.integration import integrate, runge_kutta
from edgetwin.network import Network
from edgetwin.swing import Swing

TIME = np.linspace(0, 2, 41)


def swing_of(kinds, lines):
    buses = [{"name": k, "kind": kind, "power": 0.0} for k, kind in enumerate(kinds)]
    lines = [{"between": ends, "a": a, "g": g} for ends, a, g in lines]
    return Swing.of(Network.model_validate({"bus": buses, "line": lines}))


def run(swing, state, parameters, power):
    state, parameters, power = (np.array(x, float) for x in (state, parameters, power))
    return integrate(swing, state, parameters, lambda _: power, TIME)


def test_a_free_machine_approaches_the_speed_at_which_damping_takes_its_power():
    speed = run(swing_of(["machine"], []), [0, 0], [0.5, 0.25], [0.1])[:, 1]
    assert speed == pytest.approx(0.4 * (1 - np.exp(-0.5 * TIME)), abs=1e-9)


def test_a_small_swing_against_an_infinite_bus_is_a_damped_cosine():
    swing = swing_of(["machine", "infinite"], [((0, 1), 2.0, 0.0)])
    decay, frequency = 0.5, np.sqrt(2.0 / 0.1 - 0.25)
    angle = run(swing, [1e-4, -decay * 1e-4], [0.1, 0.1], [0])[:, 0]
    assert angle == pytest.approx(
        1e-4 * np.exp(-decay * TIME) * np.cos(frequency * TIME), abs=1e-10
    )
    mode = np.linalg.eigvals(swing.linearised(np.zeros(1), np.array([0.1, 0.1])))[0]
    assert (mode.real, abs(mode.imag)) == pytest.approx((-decay, frequency))


def test_a_load_released_from_a_large_angle_follows_the_exact_solution():
    angle = run(swing_of(["infinite", "load"], [((0, 1), 1.5, 0.0)]), [2.0], [0.5], [0])[:, 0]
    assert angle == pytest.approx(2 * np.arctan(np.tan(1.0) * np.exp(-3 * TIME)), abs=1e-9)


def test_a_lossy_line_draws_power_at_both_ends():
    swing = swing_of(["machine", "machine"], [((0, 1), 2.0, 0.3)])
    flow, loss = 2 * np.sin(0.4), 0.3 * np.cos(0.4)
    power = swing.electrical_power(np.array([0.5, 0.1]), swing.a)
    assert power == pytest.approx([loss + flow, loss - flow])


def test_residual_slope_and_runge_kutta_agree_with_the_derivative():
    swing = swing_of(["machine", "load", "infinite"], [((0, 1), 2.0, 0.3), ((2, 1), 1.0, 0.1)])
    state, parameters, power = np.array([0.3, -0.2, 0.7]), np.array([0.2, 0.1, 0.4]), np.ones(2)
    rate = swing.derivative(state, parameters, power)
    residual = swing.residual(state[:2], rate[:2], np.array([rate[2], 99]), parameters, power)
    assert residual == pytest.approx(0, abs=1e-12)
    nudged = swing.derivative(state + 1e-7 * np.eye(3), parameters, power)
    assert swing.linearised(state[:2], parameters) == pytest.approx((nudged - rate).T / 1e-7, 1e-5)
    stepped = runge_kutta(swing, state, parameters, power, TIME[1], 10)
    assert stepped == pytest.approx(run(swing, state, parameters, power)[1], abs=1e-7)
