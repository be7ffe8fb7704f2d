import numpy as np
import pandas as pd
import pytest

from edgetwin.errors import InputError
from edgetwin.measurements import measure
from edgetwin.network import Network
from edgetwin.recording import Recording

TIME = np.arange(200) / 50


def measured(angle=TIME, speed=TIME, time=TIME, window=(), **keys):
    bus = {"name": "G", "kind": "machine", "power": 0.5, "angle": "delta", "speed": "omega"}
    table = pd.DataFrame({"t": time, "delta": angle, "omega": speed})
    network = Network.model_validate({"bus": [bus], **keys})
    return measure(Recording("r.csv", table, "t"), network, *window)


@pytest.mark.parametrize(("unit", "value"), [("Hz", 50.5), ("pu", 1.01), ("rad/s", np.pi)])
def test_speeds_become_deviations_in_radians_per_second(unit, value):
    assert measured(speed=value, frequency=50, speed_unit=unit).speed == pytest.approx(np.pi)


@pytest.mark.parametrize(("unit", "value"), [("Hz", 0.5), ("pu", 0.01), ("rad/s", 314.0)])
def test_absolute_and_relative_speeds_are_not_confused(unit, value):
    with pytest.raises(InputError, match="Check speed_unit"):
        measured(speed=value, frequency=50, speed_unit=unit)


def test_a_wrapped_angle_slips_no_turn_at_an_outlier_or_across_missing_frames():
    true = 20 * TIME + np.sin(5 * TIME)
    spoilt = true.copy()
    spoilt[50] += 3.0
    spoilt[100:112] = np.nan  # five radians pass unseen
    angle = measured((np.degrees(spoilt) + 180) % 360 - 180, angle_unit="deg").angle[:, 0]
    sound = spoilt == true
    assert angle[sound] == pytest.approx(true[sound])


def test_the_window_includes_its_ends_and_the_last_of_a_repeated_stamp():
    time = np.array([0, 1, 2, 2, 3, 4.0])
    frames = measured(np.arange(6) / 10, 0.0, time, window=(1, 3))
    assert frames.angle[:, 0].tolist() == [0.1, 0.3, 0.4]


def test_a_lost_frame_is_left_out_but_a_missing_set_point_is_refused():
    bus = {"name": "G", "kind": "machine", "power": "p", "angle": "a", "electrical_power": "pe"}
    network = Network.model_validate({"bus": [bus]})
    table = pd.DataFrame({"t": np.arange(5.0), "a": 0.1, "p": 0.5, "pe": 0.4})
    table.loc[1, "pe"] = table.loc[3, ["a", "p"]] = np.nan
    assert measure(Recording("r.csv", table, "t"), network).time.tolist() == [0, 2, 4]
    table.loc[2, "p"] = np.nan
    with pytest.raises(InputError, match="column 'p' is empty"):
        measure(Recording("r.csv", table, "t"), network)
