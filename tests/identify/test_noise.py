import numpy as np
import pytest

from edgetwin.identify.noise import noise_after_fit, repeats

SIGNAL = np.broadcast_to(np.sin(np.linspace(0, 12, 1000))[:, None], (2, 1000, 1))
DRAWS = np.random.default_rng(0).normal(size=SIGNAL.shape)
FLOOR = np.full((2, 1), 1e-6)


def test_each_channel_learns_whether_its_noise_is_additive_or_proportional():
    true = np.stack([np.full((1000, 1), 0.02), 0.05 * np.abs(SIGNAL[1])])
    noise = noise_after_fit(SIGNAL + true * DRAWS, SIGNAL, FLOOR)
    assert noise.std == pytest.approx(true, rel=0.1, abs=1e-3)
    assert noise.used.all()


def test_spikes_are_left_out_but_a_lasting_departure_is_not():
    values = SIGNAL + 0.01 * DRAWS
    values[0, 5::20] += 0.2
    values[1, 400:450] += 0.2
    noise = noise_after_fit(values, SIGNAL, FLOOR)
    assert np.flatnonzero(~noise.used[0]).tolist() == list(range(5, 1000, 20))
    assert noise.std[0] == pytest.approx(0.01, 0.1)
    assert noise.used[1].all()


@pytest.mark.parametrize("noise, digits", [(0, 12), (0, 2), (0.01, 2), (0.01, 3)])
def test_rounding_and_a_steady_start_are_not_taken_for_held_values(noise, digits):
    steady = np.append(np.zeros(300), SIGNAL[0, :700, 0])
    assert not repeats((steady + noise * DRAWS[0, :, 0]).round(digits)).any()
