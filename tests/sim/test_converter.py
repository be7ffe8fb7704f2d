from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from edgetwin.errors import InputError
from edgetwin.settings import read_toml
from edgetwin.sim.converter import Actions, ConverterTwin, simulate_converter
from edgetwin.sim.converter_scenario import SIGNALS, check_ranges, draw_scenario
from edgetwin.sim.simulation import built_in_scenarios

VOLTS, AMPERES, CYCLE = 311, 2500 / (1.5 * 311), 400
A = np.exp(2j * np.pi / 3)
IDEAL = {"noise": 0, "gain_error": 0, "bits": 32}
LINE = 0.2 * (0.1 + 1j)


def twin(*events, **tables):
    tables = {"plant": "converter", "duration": 5, "sensors": IDEAL, "event": [*events], **tables}
    return ConverterTwin(draw_scenario(tables, Path("test.toml")))


def run(converter, seconds):
    return pd.DataFrame(converter.advance(round(seconds * 20_000))[0], columns=SIGNALS)


def phasors(table, kind):
    """Each phase's fundamental over the last cycle, per unit."""
    waves = table[[f"{kind}_{k}" for k in "abc"]].to_numpy()[-CYCLE:]
    return np.fft.fft(waves, axis=0)[1] * 2 / CYCLE / (VOLTS if kind == "v" else AMPERES)


def sequences(phases):
    return np.array([[1, 1, 1], [1, A, A**2], [1, A**2, A]]) @ phases / 3


def fault(kind, **more):
    return {"kind": kind, "start": 0.04, "retained": 0.4, **more}


@pytest.mark.parametrize("capacitance", [0.05, 0])
def test_the_twin_starts_at_rest(capacitance):
    table = run(twin(converter={"filter_capacitance": capacitance}), 0.3)
    assert np.abs(table.p - 0.5).max() < 0.01
    assert np.abs(table.f_c - 50).max() < 0.002


def test_after_a_power_step_the_phasors_obey_the_line_and_the_droop():
    table = run(twin({"kind": "power_step", "start": 0.1, "value": 0.9}), 2)
    v, i = phasors(table, "v")[0], phasors(table, "i")[0]
    assert (v * i.conjugate()).real == pytest.approx(0.9, abs=1e-3)
    assert abs(v - LINE * i) == pytest.approx(1, abs=1e-3)
    assert abs(v) == pytest.approx(1 - 0.05 * (v * i.conjugate()).imag, abs=1e-3)


def test_the_bridge_delivers_the_output_power_and_the_filters_losses():
    table = run(twin(grid={"load": 0.3}, converter={"power_setpoint": 0.8}), 0.4)
    last = table.iloc[-1]
    v, output = phasors(table, "v")[0], phasors(table, "i")[0]
    capacitor = v / (0.3 + 1 / 0.05j)
    # The phasors' angle is that of the cycle's first sample.
    bridge = complex(last.m_d, last.m_q) * last.v_dc / 2 / VOLTS
    bridge *= np.exp(1j * table.theta.iloc[-CYCLE])
    losses = 0.02 * abs(output + capacitor) ** 2 + 0.3 * abs(capacitor) ** 2
    delivered = (bridge * (output + capacitor).conjugate()).real
    assert delivered == pytest.approx(0.8 + losses, abs=1e-3)
    assert last.v_dc == pytest.approx(800, abs=0.1)


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        (fault("single_phase_sag", phase="b"), [0.2, 0.8, 0.2]),
        (fault("line_to_line", phase="ab"), [0, 0.7, 0.3]),
        (fault("three_phase_fault"), [0, 0.4, 0]),
    ],
)
def test_faults_leave_the_textbook_sequence_components_at_the_source(event, expected):
    sensors = {**IDEAL, "reference": "earth"}
    table = run(twin(event, grid={"fault_location": 1}, sensors=sensors), 0.3)
    source = phasors(table, "v") - LINE * phasors(table, "i")
    assert np.abs(sequences(source)) == pytest.approx(expected, abs=0.005)


def test_a_fault_along_the_line_is_its_thevenin_equivalent():
    table = run(twin(fault("three_phase_fault"), grid={"fault_location": 0.5}), 0.3)
    v, i = phasors(table, "v")[0], phasors(table, "i")[0]
    beyond, shunt = LINE / 2, LINE / 2 * 0.4 / 0.6
    node = v - LINE / 2 * i
    assert abs(node - beyond * (i - node / shunt)) == pytest.approx(1, abs=0.01)


def test_the_current_is_limited_in_a_fault_and_the_converter_stays_in_step():
    event = fault("three_phase_fault", duration=0.15, retained=0.2)
    table = run(twin(event, grid={"inductance": 0.05}, converter={"power_setpoint": 0.9}), 1.5)
    assert table.i_true[2000:3700].to_numpy() == pytest.approx(1.3, abs=0.03)
    assert table.p.iloc[-1] == pytest.approx(0.9, abs=0.02)
    assert table.delta.max() < 1


def test_the_converter_follows_the_grids_frequency_and_damping_acts_as_droop():
    table = run(twin({"kind": "frequency_drift", "start": 0, "duration": 0.2, "value": -0.2}), 2)
    assert table.f_c.iloc[-1] == pytest.approx(49.8, abs=1e-3)
    assert table.p.iloc[-1] == pytest.approx(0.5 + 60 * 0.2 / 50, abs=2e-3)


def test_a_sensor_fault_reaches_the_circuit_only_through_the_controller():
    misled, spared = twin(fault("sensor_fault")), twin(fault("sensor_fault"))
    spared.act(Actions(estimated_voltage=True))
    assert run(misled, 0.2).v_true.iloc[-1] > 1.05
    table = run(spared, 0.2)
    assert table.v_true.iloc[-1] == pytest.approx(1, abs=0.01)
    assert abs(phasors(table, "v")[0]) == pytest.approx(0.4, abs=0.01)


def test_ride_through_lowers_the_current_and_a_trip_ends_it_for_good():
    converter = twin(fault("three_phase_fault"))
    run(converter, 0.05)
    converter.act(Actions(ride_through=True))
    assert run(converter, 0.05).i_true.iloc[-1] == pytest.approx(0.9, abs=0.04)
    converter.act(Actions(trip=True))
    converter.step()
    converter.act(Actions())
    assert run(converter, 0.05).i_true.max() == 0


def test_single_steps_give_the_samples_and_labels_of_a_whole_run():
    events = fault("single_phase_sag", duration=0.02), fault("sensor_fault", start=0.05, phase="b")
    whole, stepped = (twin(*events, log_every=4, sensors={}) for _ in range(2))
    samples, labels = zip(*[(stepped.step(), stepped.label) for _ in range(400)], strict=True)
    assert np.array_equal(samples, whole.advance(400)[0])
    assert [labels[k] for k in (199, 200, 250, 300)] == [
        "normal", "single_phase_sag", "sensor_fault+single_phase_sag", "sensor_fault",
    ]  # fmt: skip


def test_readings_are_rounded_and_clipped_by_the_adc():
    volts = run(twin(sensors={"bits": 8, "voltage_range": 0.5}), 0.02).v_a / VOLTS
    assert volts.max() == 0.5
    assert volts.to_numpy() * 256 == pytest.approx(np.rint(volts.to_numpy() * 256))


def test_runs_differ_and_a_seed_repeats_them():
    path = built_in_scenarios()["converter"]
    tables = read_toml(path) | {"runs": 7, "log_every": 20}
    first, again, other = (simulate_converter(tables, path, seed).table for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)
    assert first.label.nunique() == 5 and first.groupby("run").p_ref.first().nunique() == 7


def test_every_built_in_scenario_is_valid_at_the_ends_of_its_ranges():
    paths = [path for name, path in built_in_scenarios().items() if name.startswith("converter")]
    assert len(paths) >= 5
    for path in paths:
        check_ranges(read_toml(path), path)


@pytest.mark.parametrize(
    ("tables", "reason"),
    [
        ({"grid": {"inductanse": 0.1}}, "Did you mean 'inductance'"),
        ({"grid": {"inductance": [-0.001, 1]}}, "grid inductance"),
        ({"grid": {"inductance": [0.3, 0.1]}}, r"\[low, high\]"),
        ({"event": [{"kind": "power_step", "start": 0}]}, "needs `value`"),
        ({"event": [fault("line_to_line", phase="a")]}, "does not suit"),
        ({"event": [fault("sensor_fault", start=3)]}, "after the run's end"),
        ({"converter": {"power_setpoint": 1.6}}, "no steady state"),
        ({"duration": 1e9}, "rows"),
        ({"rate": 1000}, "log_every"),
    ],
)
def test_a_bad_scenario_is_refused_with_its_reason(tables, reason):
    with pytest.raises(InputError, match=rf"(?s)bad\.toml.*{reason}"):
        simulate_converter({"plant": "converter", "duration": 0.1, **tables}, Path("bad.toml"), 0)
