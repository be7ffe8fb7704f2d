from dataclasses import replace

import numpy as np
import pytest

from benchmarks.swing_cases import paper_system
from edgetwin.identify import adam
from edgetwin.identify.pinn import train_pinn
from edgetwin.identify.pinn_network import TrajectoryNetwork, staircase
from edgetwin.identify.quiet_tensorflow import tf
from edgetwin.identify.record import Record
from edgetwin.identify.start import find_start
from edgetwin.identify.windows import Window

TIME = np.linspace(1, 4, 7)


@pytest.fixture
def network():
    random = np.random.default_rng(0)
    shapes = (1, 5), (5, 4), (4, 3)
    hidden = [(random.normal(size=shape), random.normal(size=shape[1])) for shape in shapes]
    network = TrajectoryNetwork(Window(1, 4, slice(0), slice(0), False), hidden, 2)
    network.output.assign(random.normal(size=(5, 2)))
    return network


@pytest.fixture(scope="module")
def system():
    case = paper_system("a")
    record = Record(case.measurements)
    return case, record, find_start(record)


def test_speed_and_acceleration_are_the_derivatives_that_tensorflow_finds(network):
    time = tf.constant(TIME)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(time)
        motion = network(time)
        angle, speed = motion[0, :, 1], motion[1, :, 1]
    assert tape.gradient(angle, time).numpy() == pytest.approx(speed.numpy())
    assert tape.gradient(speed, time).numpy() == pytest.approx(motion[2, :, 1].numpy())


def test_the_jacobian_in_the_weights_is_the_one_that_tensorflow_finds(network):
    seeds = np.random.default_rng(1).normal(size=(3, len(TIME), 2, 3))
    with tf.GradientTape() as tape:
        picked = tf.reduce_sum(network.features(TIME)[:, 4, 2:] * seeds[:, 4, 1])
    slopes = np.concatenate([np.ravel(g) for g in tape.gradient(picked, network.variables[:-1])])
    assert network.hidden_jacobian(TIME, seeds)[4, 1].numpy() == pytest.approx(slopes)


def test_the_trained_network_itself_obeys_the_equations_with_the_reported_parameters(system):
    case, record, start = system
    pinn = train_pinn(record, start, (30, 30), None, 0)
    (network,) = pinn.networks
    between = np.linspace(0.1, 1.9, 137)
    residual = record.swing.residual(
        *network(between).numpy(), pinn.fit.parameters, case.clean.power[0]
    )
    assert np.abs(residual).max() < 1e-4
    assert network(case.clean.time)[0].numpy() == pytest.approx(pinn.fit.angle, abs=1e-12)
    untrained = staircase((30, 30), 0, seed=0)[1][0]
    assert np.abs(network.hidden[1][0].numpy() - untrained).max() > 1e-4


def test_the_parameters_are_learnt_and_not_inherited_from_the_start(system):
    case, record, start = system
    wrong = replace(start, parameters=start.parameters * [2, 0.5, 0.5, 2, 0.6, 1.7])
    assert train_pinn(record, wrong, (30, 30), None, 0).fit.parameters == pytest.approx(
        case.truth, 1e-3
    )


@pytest.mark.parametrize("widths", [(12,), (10, 10), (40, 20, 30)])
def test_other_sizes_of_network_reach_the_same_answer(system, widths):
    case, record, start = system
    assert train_pinn(record, start, widths, None, 3).fit.parameters == pytest.approx(
        case.truth, 5e-3
    )


@pytest.mark.slow
def test_adam_descends_from_one_and_its_error_bars_own_up_to_stopping_short(system, monkeypatch):
    case, record, start = system
    monkeypatch.setattr(adam, "SCHEDULE", ((200, 100), (400, 50)))
    pinn = adam.train_by_adam(record, start, (30, 30), None, 0)
    fit, learnt = pinn.fit, pinn.networks[0](case.clean.time)[0].numpy()
    assert np.std(learnt - case.clean.angle) < 0.3 * np.std(case.clean.angle)
    error = np.abs(fit.parameters - case.truth)
    assert error.mean() < np.abs(1 - case.truth).mean()
    assert np.all(error < 2 * np.sqrt(np.diag(fit.covariance)))
