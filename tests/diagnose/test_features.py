import numpy as np
import pandas as pd
import pytest

from edgetwin.classifier_model import UNIT, Channel, Run, Sensing
from edgetwin.diagnose.features import OUT_OF_RANGE, WARMING, compute_features, feature_names
from edgetwin.diagnose.phases import find_phases, fundamental
from edgetwin.diagnose.signals import needed_for
from edgetwin.recording import Recording

A = np.exp(2j * np.pi / 3)
BALANCED = np.array([1, A**2, A])
SAG = BALANCED * [0.4, 1, 1]
LINE_TO_LINE = BALANCED.real + 0.4j * BALANCED.imag


def waves(phasors, rate=5000, frequency=50, seconds=0.1):
    turns = np.exp(2j * np.pi * frequency * np.arange(round(rate * seconds)) / rate + 0.3j)
    return (turns[:, None] * phasors).real


def features(volts, amperes=None, rate=5000, frequency=50):
    amperes = waves(BALANCED / 2, rate, frequency) if amperes is None else amperes
    channels = [
        Channel(column=f"{role}{k}", role=role, step=1 / UNIT, low=-2 * UNIT, high=2 * UNIT)
        for role in ("voltage", "current")
        for k in range(3)
    ]
    sensing = Sensing(channels=channels, sample_rate=rate, reactance=0.15, least_level=UNIT // 100)
    found = compute_features(sensing, Run("", np.c_[volts, amperes].astype("f4"), None, frequency))
    return pd.DataFrame(found.values, columns=feature_names(sensing)).assign(status=found.status)


@pytest.mark.parametrize(
    ("rate", "frequency"), [(5000, 50), (5000, 60), (1000, 60), (7680, 60), (200_000, 50)]
)
def test_sequence_components_match_theory_at_any_sample_rate(rate, frequency):
    table = features(waves(LINE_TO_LINE, rate, frequency), None, rate, frequency)
    table = table[table.status == 0]
    level = 0.7**2 + 0.3**2
    assert table.v_level.to_numpy() / UNIT == pytest.approx(level, abs=0.01)
    assert table.v_unbalance.to_numpy() / 1024 == pytest.approx(2 * 0.7 * 0.3 / level, abs=0.04)


@pytest.mark.parametrize("shift", range(3))
def test_the_axis_tells_a_sag_from_a_line_to_line_fault_in_any_phase(shift):
    sag, line = (features(waves(np.roll(x, shift))).v_axis.iloc[-1] for x in (SAG, LINE_TO_LINE))
    assert sag < -300 and line > 300


def test_the_source_estimate_removes_the_drop_across_the_grid():
    current = BALANCED * -0.8j
    table = features(waves(BALANCED + 0.15j * 12 / 8 * current), waves(current))
    assert table.far_level.iloc[-1] / UNIT == pytest.approx(1, abs=0.01)
    assert table.v_level.iloc[-1] / UNIT > 1.35


@pytest.mark.parametrize("phase", range(3))
def test_a_failed_sensors_phase_is_rebuilt_even_during_another_fault(phase):
    healthy = features(waves(LINE_TO_LINE)).iloc[-1]
    failed = features(waves(LINE_TO_LINE * np.roll([0.3, 1, 1], phase))).iloc[-1]
    assert failed.mended_level == pytest.approx(healthy.v_level, abs=8)
    assert abs(failed.v_level - healthy.v_level) > 200


def test_features_never_drift_so_none_is_a_clock():
    cycle = waves(SAG, seconds=0.02) + np.random.default_rng(0).normal(0, 0.01, (100, 3))
    table = features(np.tile(cycle, (2000, 1)), np.tile(cycle[::-1], (2000, 1)))
    assert np.abs(table[-100:].to_numpy() - table[1000:1100].to_numpy()).max() == 0


def test_the_status_marks_the_warm_up_and_input_far_from_training():
    assert np.flatnonzero(features(waves(BALANCED)).status == WARMING).tolist() == [*range(51)]
    for scale in (3, 0.001):
        assert (features(waves(scale * BALANCED)).status[60:] == OUT_OF_RANGE).all()


def test_a_logs_running_mean_and_wobble_follow_their_definitions():
    column = pd.Series(np.random.default_rng(0).integers(-500, 500, 300))
    sensing = Sensing(channels=[Channel(column="x", role="plain")], history=True)
    values = compute_features(sensing, Run("", column.to_numpy("f4")[:, None], None)).values
    for found, series in zip(values.T[1:], (column, column.diff().fillna(0).abs()), strict=True):
        assert found / 8 == pytest.approx(series.ewm(alpha=1 / 8, adjust=False).mean(), abs=0.6)


def test_a_feature_brings_only_what_it_depends_on():
    assert [signal.name for signal in needed_for(["v_now"])] == ["v", "v_shape", "v_now"]


@pytest.mark.parametrize(
    ("voltages", "currents"),
    [
        ("v_a v_b v_c", "i_a i_b i_c"),
        ("V_phaseA V_phaseB V_phaseC", "I_phaseA I_phaseB I_phaseC"),
        ("Van Vbn Vcn", "IA IB IC"),
        ("UL1 UL2 UL3", "IL1 IL2 IL3"),
        ("GridVoltageR GridVoltageS GridVoltageT", "InvCurrentU InvCurrentV InvCurrentW"),
        ("inv_v_a inv_v_b inv_v_c", "inv_i_a inv_i_b inv_i_c"),
        ("Vab Vbc Vca", "Ir Iy Ib"),
    ],
)
def test_phase_columns_are_found_by_their_common_names(voltages, currents):
    names = f"t T1 T2 T3 VDC vref_a vref_b vref_c {currents} {voltages}".split()
    recording = Recording("", pd.DataFrame(columns=names))
    assert find_phases(recording, "voltage")[0] == tuple(voltages.split())
    assert find_phases(recording, "current")[0] == tuple(currents.split())


def test_the_fundamental_has_the_sign_of_the_phase_order_and_noise_has_none():
    assert fundamental(waves(SAG, frequency=60), 5000) == pytest.approx(60, abs=1)
    assert fundamental(waves(SAG.conjugate()), 5000) == pytest.approx(-50, abs=1)
    assert fundamental(np.random.default_rng(0).normal(size=(5000, 3)), 5000) is None
