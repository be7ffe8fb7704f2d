"""The predictor PINN: its form, its accuracy on the device, and the hybrid method."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.filter_cases import Device, compare, device_forecasts
from benchmarks.swing_cases import paper_system, random_case
from edgetwin import api
from edgetwin.component import Options
from edgetwin.errors import InputError
from edgetwin.export.models import compile_models
from edgetwin.export.predictor import compile_predictor_network
from edgetwin.export.ukf import compile_ukf
from edgetwin.export.ukf_formats import decode_forecast
from edgetwin.filter_setup import Status, read_filter_setup
from edgetwin.identified_model import read_identified
from edgetwin.identify.predictor import forecast_errors, read_predictor
from edgetwin.identify.tracking import prepare_tracking
from edgetwin.identify.ukf import fit_ukf
from edgetwin.identify.ukf_commissioning import Bands, commission
from edgetwin.integration import integrate
from edgetwin.sim.simulation import find_scenario
from edgetwin.workflows.measuring import measure
from tests import compiled
from tests.models import needs

NETWORK = find_scenario("system_a").with_name("system_a_network.toml")


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    path = tmp_path_factory.mktemp("record") / "a.csv"
    api.simulate("system_a", out=path)
    return path


@pytest.fixture(scope="module")
def folder(record):
    api.identify(record, NETWORK, method="hybrid", out=record.parent / "model")
    return record.parent / "model"


@pytest.fixture(scope="module")
def predictor(folder):
    return read_predictor(folder, read_filter_setup(folder))


def test_the_hybrid_method_finds_the_parameters(folder):
    estimates = read_identified(folder).estimates
    assert estimates.values == pytest.approx(paper_system("a").truth, rel=1e-3)


def test_the_predictor_is_the_default_network_and_the_trajectory_stays(folder):
    for options, name in ((Options(), "predictor"), (Options(network="trajectory"), "trajectory")):
        assert compile_models([folder], options)[0].interface.details["network"] == name


def test_it_starts_at_the_state_and_leaves_a_grid_at_rest_alone(predictor):
    points, power, _ = predictor.form.situations(predictor.network.spread_inputs(20))
    assert np.array_equal(predictor(points, power, 0.0)[0], points[:, 6:])
    swing, points[:, 10:] = predictor.form.model.swing, 0
    balanced = swing.electrical_power(points[:, 6:10], swing.a)
    assert predictor(points, balanced, 0.5)[0] == pytest.approx(points[:, 6:], abs=1e-12)


def test_its_range_is_half_to_twice_the_parameters_and_twice_the_swing(predictor):
    clean, (low, high) = paper_system("a").clean, np.transpose(predictor.network.input_ranges)
    assert (low[5:11] <= 0.5).all() and (high[5:11] >= 2).all()
    recorded = np.hstack([clean.angle[:, 1:] - clean.angle[:, :1], clean.speed[:, :2]])
    assert ((high - low)[:5] >= 2 * np.ptp(recorded, axis=0)).all()


def test_it_agrees_with_an_adaptive_integrator_at_any_horizon(predictor):
    model = predictor.form.model
    points, power, _ = predictor.form.situations(predictor.network.spread_inputs(100, seed=7))
    time = np.array([0, 0.05, 0.2, 0.5])
    parameters = model.parameters(points[:, :6])
    path = integrate(model.swing, points[:, 6:], parameters, lambda _: power, time)
    for span, exact in zip(time[1:], path[1:], strict=True):
        assert (np.abs(predictor(points, power, span)[0] - exact) < 0.02 * np.ptp(exact, 0)).all()


def test_the_devices_forecast_keeps_its_accuracy_and_its_budget(folder, predictor):
    points, power, _ = predictor.form.situations(predictor.network.spread_inputs(1002, seed=8)[2:])
    future, status, instructions = device_forecasts(folder, points, power)
    worst, rms = forecast_errors(predictor.form, points, power, 0.5, future)
    assert not status.any()
    assert worst <= 0.02 and rms <= 0.005
    assert instructions.max() <= 6000


def test_outside_its_range_the_forecast_is_flagged_and_integrated(folder, predictor):
    points, power, _ = predictor.form.situations(predictor.network.spread_inputs(50, seed=9))
    points[:, 0] = 3
    future, status, _ = device_forecasts(folder, points, power)
    assert (status == Status.OUTSIDE).all()
    assert forecast_errors(predictor.form, points, power, 0.5, future)[0] < 1e-3


def test_a_folder_with_a_predictor_verifies_and_a_wrong_horizon_does_not(folder):
    component = compile_ukf(folder, Options())
    assert all(verdict.passed for verdict in compare(component).verdicts)
    source = component.files["twin_ukf.c"].replace("PER_HORIZON_SHIFT ", "PER_HORIZON_SHIFT 1 + ")
    wrong = compare(replace(component, files={**component.files, "twin_ukf.c": source}))
    assert [v.quantity for v in wrong.verdicts if not v.passed] == ["forecast, share"]


@pytest.fixture(scope="module")
def network(folder):
    return compile_predictor_network(folder, Options())


def test_the_network_component_forecasts_within_its_targets(network):
    comparison = compiled.compare(network)
    worst, rms = (v.error for v in comparison.verdicts if v.against == "integration")
    assert compiled.passes(comparison) and 0 < worst <= 0.02 and rms <= 0.005
    assert measure(network, np.zeros(1, network.interface.input_dtype)).instructions.max() <= 6000


@pytest.mark.parametrize(
    "file, old, new, against",
    [
        ("twin_network.c", "PER_HORIZON_SHIFT ", "PER_HORIZON_SHIFT 1 + ", "float .tflite"),
        ("twin_network.c", "!inside || saturations", "0", "trained range"),
        ("twin_network.c", "!inside || saturations", "1", "trained range"),
        ("twin_network.c", "!inside || saturations", "!inside || !ticks", "trained range"),
        ("et_ukf_predictor.h", "et_minus(x[k], x[island])", "x[k]", "trained range"),
    ],
)
def test_a_faulty_network_component_does_not_verify(network, file, old, new, against):
    faulty = replace(network, files={**network.files, file: network.files[file].replace(old, new)})
    assert against in [v.against for v in compiled.compare(faulty, "host").verdicts if not v.passed]


def test_the_network_component_takes_a_users_rows_in_real_units(network, tmp_path):
    case, file = paper_system("a"), tmp_path / "rows.csv"
    names = "ahead delta_1 delta_2 delta_3 delta_4 omega_1 omega_2 m_1 m_2 d_1 d_2 d_3 d_4"
    start = [*case.clean.angle[20] + 100, *case.clean.speed[20, :2]]
    rows = [[0.3, *start, *values, *case.clean.setpoint[20]] for values in (case.truth, [0] * 6)]
    header = ",".join([*names.split(), *(f"power_{bus}" for bus in "1234")])
    np.savetxt(file, rows, delimiter=",", header=header, comments="")
    comparison = compiled.compare(network, data=file)
    assert compiled.passes(comparison) and comparison.counts == {"outside_the_trained_range": 1}
    later = [*case.clean.angle[50] - case.clean.angle[20], *case.clean.speed[50, :2]]
    assert comparison.device[0] == pytest.approx(later, abs=3e-3)
    np.savetxt(file, rows[1:], delimiter=",", header=header, comments="")
    with pytest.raises(InputError, match="nothing to compare"):
        compiled.compare(network, data=file)


@pytest.mark.slow
@needs("arm-none-eabi-gcc", "gcc")
@pytest.mark.parametrize("optimize", ["speed", "size"])
def test_the_network_component_builds_cleanly_and_takes_any_bits(folder, optimize, tmp_path):
    component = compile_predictor_network(folder, Options(optimize=optimize))
    for compiler in compiled.STRICT_COMPILERS:
        assert compiled.warnings(component, compiler, tmp_path) == "", compiler
    random = np.random.default_rng(0)
    rows = random.integers(-(2**31), 2**31, (5000, 19)) >> random.integers(0, 12, (5000, 19))
    assert not compiled.sanitiser_report(component, rows.astype(np.int32), tmp_path)


@pytest.mark.slow
def test_the_predictor_can_carry_the_filter_here_and_on_the_device(cli, record, tmp_path):
    words = "--method", "hybrid", "--process-model", "predictor", "--out", tmp_path / "m", "--json"
    found = cli("identify", record, "--network", NETWORK, *words).json["parameters"]
    case = paper_system("a")
    assert [p["value"] for p in found.values()] == pytest.approx(case.truth, rel=0.01)
    assert all(v.passed for v in compare(compile_ukf(tmp_path / "m", Options())).verdicts)

    device = Device.of(read_filter_setup(tmp_path / "m"), tmp_path / "m")
    assert not (device.track(case.clean).status & Status.OUTSIDE).any()
    violent = paper_system("a", power={"1": 0.9, "4": -1.0}).clean
    track = device.track(violent)
    assert (track.status[1:] & Status.OUTSIDE).all()
    assert track.parameters[-1] == pytest.approx(case.truth, rel=0.01)
    assert decode_forecast(device.component.interface, device.measure(violent).outputs)[1].all()


def test_a_large_network_gets_a_filter_and_no_predictor():
    frames = random_case(100, buses=16).frames(slice(40)).measurements
    tracking = prepare_tracking(frames, fit_ukf(frames), "rk4", 0)
    assert tracking.predictor is None
    assert tracking.setup.forecast_model == "rk4"


def test_the_alarms_bands_can_be_chosen(cli, record):
    words = "identify", record, "--network", NETWORK, "--method", "ukf", "--inertia-band"
    assert "--inertia-band is 0.2. Give a percentage" in cli(*words, 0.2, status=2).err
    frames = paper_system("a").measurements
    for bands, widths in (
        (Bands(), [0.15] * 2 + [0.3] * 4),
        (Bands(5, 50), [0.05] * 2 + [0.5] * 4),
    ):
        parameters = commission(frames, fit_ukf(frames), bands).parameters
        assert [p.band[1] / p.value - 1 for p in parameters] == pytest.approx(widths)


def test_the_predictor_carries_only_the_hybrid_method(cli, record):
    outcome = cli(
        "identify", record, "--network", NETWORK, "--process-model", "predictor", status=2
    )
    assert "needs --method hybrid" in outcome.err
