"""The device filter's behaviour, on the host build and on emulated cores."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.filter_cases import (
    Device,
    Grid,
    after_a_quiet_spell,
    alarm_delay,
    false_alarms,
    power_steps,
    second_event,
)
from benchmarks.swing_cases import paper_system
from edgetwin.errors import InputError
from edgetwin.export.ukf_formats import decode_forecast, decode_track, encode_frames
from edgetwin.filter_setup import ALARMS, Status
from edgetwin.workflows.measuring import measure
from tests.models import needs

BUDGETS = {"cortex-m4": 29_500, "cortex-m3": 46_000, "cortex-m0plus": 209_000}


@pytest.fixture(scope="module")
def grid():
    return Grid.commissioned("a")


@pytest.fixture(scope="module")
def stiff():
    return Grid.commissioned("b")


@pytest.fixture(scope="module")
def busy(grid):
    """Twelve seconds of power steps."""
    return grid.run(0, duration=12, start="steady", event=power_steps(0, 12, every=2))


@pytest.mark.parametrize(
    "core", ["cortex-m4", *(pytest.param(c, marks=pytest.mark.slow) for c in list(BUDGETS)[1:])]
)
def test_a_four_bus_frame_keeps_its_budget_and_the_hosts_bits(stiff, core):
    frames = stiff.run(0)
    result = stiff.device.measure(frames, target=core)
    assert result.instructions.max() <= BUDGETS[core]
    assert result.ram_bytes <= 4096
    assert result.outputs.tobytes() == stiff.device.measure(frames).outputs.tobytes()


def test_optimising_for_size_saves_flash_and_changes_no_bit(stiff):
    frames, small = stiff.run(0), Device.of(stiff.device.setup, optimize="size")
    fast, lean = (device.measure(frames, target="cortex-m4") for device in (stiff.device, small))
    assert lean.outputs.tobytes() == fast.outputs.tobytes()
    assert lean.flash_bytes < 0.7 * fast.flash_bytes


@pytest.mark.parametrize("seconds", [300, pytest.param(3600, marks=pytest.mark.slow)])
def test_a_quiet_spell_moves_no_inertia_and_the_next_step_finds_the_change(grid, seconds):
    error, track = after_a_quiet_spell(grid, 0, seconds, 1.2)
    quiet = slice(1, -300)
    assert np.ptp(np.unwrap(track.angle[:, 0])) > 2 * np.pi
    assert not (track.status[quiet] & ~Status.OUTLIER.value).any()
    assert np.abs(track.parameters[quiet, :2] / grid.event.truth[:2] - 1).max() < 0.03
    assert error < 0.05


@pytest.mark.parametrize(
    ("change", "alarm"),
    [
        ({"parameters": {"m_1": 0.21}}, Status.INERTIA_ALARM),
        ({"parameters": {"d_3": 0.4}}, Status.DAMPING_ALARM),
        ({"trip": ("2", "4")}, Status.MISFIT_ALARM),
    ],
    ids=["inertia", "damping", "trip"],
)
def test_a_change_raises_its_alarm_within_a_second_of_the_next_step(grid, change, alarm):
    assert alarm_delay(grid, 0, change, alarm) <= 1


@pytest.mark.parametrize("seconds", [60, pytest.param(600, marks=pytest.mark.slow)])
def test_power_steps_alone_raise_no_alarm(grid, seconds):
    assert false_alarms(grid, 1, seconds) == 0


def test_noise_that_grows_with_a_drifting_angle_raises_no_alarm():
    device = Device.commissioned_on(paper_system("b").noisy(77, proportional=0.01))
    steps = paper_system("b", duration=40, start="steady", event=power_steps(4, 40))
    assert np.abs(steps.clean.angle).max() > 1
    assert not (device.track(steps.noisy(5, proportional=0.01).measurements).status & ALARMS).any()


def test_commissioning_halves_the_early_error_on_a_second_event(stiff):
    frames, truth = second_event(stiff, 0)
    errors = [np.abs(stiff.device.track(frames, r).parameters / truth - 1) for r in (None, 2, 0.5)]
    ours, *cold = (error[:50].mean() for error in errors)
    assert ours < 0.5 * min(cold)
    assert errors[0][-1, :2].max() < 0.02


def spoil_all(value):
    def spoil(rows):
        for name in ("angle", "speed", "setpoint"):
            limits = np.iinfo(rows[name].dtype)
            rows[name] = np.clip(value, limits.min, limits.max)

    return spoil


def spoil_randomly(rows):
    rows[:] = np.frombuffer(np.random.default_rng(0).bytes(rows.nbytes), rows.dtype)
    rows["relearn"] = 0


def spoil_one_sensor(rows):
    rows["speed"][:, 1] = 2**26


@pytest.mark.parametrize(
    ("spoil", "flags"),
    [
        (spoil_all(0), Status.MISFIT_ALARM),
        (spoil_all(2**32), Status.SATURATED | Status.RESTARTED | Status.MISFIT_ALARM),
        (spoil_all(-(2**32)), Status.SATURATED | Status.RESTARTED | Status.MISFIT_ALARM),
        (spoil_randomly, Status.SATURATED | Status.RESTARTED),
        (spoil_one_sensor, Status.OUTLIER | Status.MISFIT_ALARM),
    ],
    ids=["zero", "highest", "lowest", "random", "stuck"],
)
def test_bad_input_is_flagged_and_then_forgotten(grid, busy, spoil, flags):
    component = grid.device.component
    rows = encode_frames(component.interface, busy)
    spoil(rows[250:450])
    track = decode_track(component.interface, measure(component, rows, "host").outputs)
    assert np.bitwise_or.reduce(track.status[250:450]) & flags == flags
    assert not (track.status[-300:] & ~Status.OUTLIER.value).any()
    assert track.parameters[-1] == pytest.approx(grid.event.truth, rel=0.06)


def test_outliers_and_missing_readings_hardly_move_the_estimates(grid, busy):
    random = np.random.default_rng(0)
    draws = random.random((2, *busy.angle.shape))
    spikes = np.where(draws < 0.01, random.normal(0, 1, draws.shape), 0)
    angle, speed = np.where(draws > 0.7, np.nan, spikes + np.array([busy.angle, busy.speed]))
    track = grid.device.track(replace(busy, angle=angle, speed=speed))
    assert (track.status & Status.OUTLIER).any()
    assert not (track.status[200:] & ALARMS).any()
    assert track.parameters[-1] == pytest.approx(grid.event.truth, rel=0.06)


def test_it_waits_for_a_measurement_and_restarts_after_a_long_gap(grid, busy):
    early = np.arange(len(busy.time))[:, None] < 5
    frames = replace(
        busy,
        time=busy.time + 60 * (busy.time > 7),
        angle=np.where(early, np.nan, busy.angle),
        speed=np.where(early, np.nan, busy.speed),
    )
    track = grid.device.track(frames)
    assert np.flatnonzero(track.status & Status.WAITING).tolist() == [0, 1, 2, 3, 4]
    assert np.flatnonzero(track.status & Status.RESTARTED).tolist() == [5, 700]
    assert track.parameters[700] == pytest.approx(track.parameters[699], rel=0.02)


def test_it_learns_sensors_that_are_noisier_than_at_commissioning(grid, busy):
    track = Device.commissioned_on(grid.event).track(busy)
    assert not (track.status[300:] & ALARMS).any()
    assert track.parameters[-1] == pytest.approx(grid.event.truth, rel=0.06)


def test_rocof_and_forecast_follow_the_true_motion(grid):
    clean, device = grid.event.clean, grid.device
    outputs = device.measure(clean).outputs
    rocof = decode_track(device.component.interface, outputs).rocof
    slope = np.gradient(clean.speed[:, :2], clean.time, axis=0) / (2 * np.pi)
    assert np.abs(rocof - slope)[20:-1].max() < 0.01 * np.abs(slope).max()
    forecast, _ = decode_forecast(device.component.interface, outputs)
    assert device.setup.horizon == 0.5
    assert np.abs(forecast[20:-50] - clean.speed[70:]).max() < 0.01 * np.ptp(clean.speed[:, :2])


def test_a_network_too_stiff_for_its_frames_is_refused(grid):
    with pytest.raises(InputError, match="Record at a higher rate"):
        Device.of(grid.device.setup.model_copy(update={"most_steps": 10**6}))


@pytest.mark.slow
@needs("arm-none-eabi-gcc")
def test_gcc_gives_the_same_bits(stiff):
    frames = stiff.run(0)
    result = stiff.device.measure(frames, 2, "cortex-m4", "arm-none-eabi-gcc")
    assert result.outputs.tobytes() == stiff.device.measure(frames, 2).outputs.tobytes()


HOSTILE = """
#include <stdlib.h>
#include "twin_ukf.h"
static int32_t any(int drop) { return (int32_t)(65599u * rand() + rand()) >> drop; }
int main(void) {
    static twin_ukf_state state;
    twin_ukf_frame frame;
    twin_ukf_motion future;
    twin_ukf_init(&state);
    for (int run = 0; run < 400; ++run) {
        const int angle = rand() % 32, speed = rand() % 32, power = rand() % 32, late = rand() % 4;
        if (rand() % 3 == 0) twin_ukf_relearn(&state, any(rand() % 10));
        for (int row = 0; row < 50; ++row) {
            frame.elapsed = late ? TWIN_UKF_PERIOD : (uint32_t)any(rand() % 12);
            for (int k = 0; k < TWIN_UKF_BUSES; ++k) {
                frame.angle[k] = (uint32_t)any(angle), frame.speed[k] = any(speed);
                frame.setpoint[k] = any(power), frame.metered[k] = any(power);
                frame.missing[k] = (uint16_t)(run % 5 ? 0 : run % 10 ? 3 : rand());
            }
            twin_ukf_step(&state, &frame);
        }
        twin_ukf_forecast(&state, (uint32_t)any(rand() % 12), &future);
    }
    return state.saturations == 0;
}
"""


@pytest.mark.slow
@needs("gcc")
@pytest.mark.parametrize("hidden", [False, True], ids=["all measured", "speeds only"])
def test_a_grid_with_loads_is_free_of_warnings_and_undefined_behaviour(tmp_path, hidden):
    files = Device.commissioned_on(paper_system("b").without(angle=hidden)).component.files
    for name, text in {**files, "main.c": HOSTILE}.items():
        (tmp_path / name).write_text(text)
    strict = "gcc -O2 -std=c99 -pedantic -Wall -Wextra -Wconversion -Werror -c twin_ukf.c"
    checked = "gcc -O1 -fsanitize=address,undefined -fno-sanitize-recover=all main.c twin_ukf.c"
    for command in (strict, checked, "./a.out"):
        done = subprocess.run(command.split(), cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[:3000]
