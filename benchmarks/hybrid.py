"""The predictor PINN and the hybrid filter: forecast, process models, a second event and alarms.

python -m benchmarks.hybrid [forecast] [process] [second] [alarms]
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.filter_cases import (
    Device,
    Grid,
    alarm_delay,
    device_forecasts,
    false_alarms,
    second_event,
)
from benchmarks.swing_cases import Case, paper_system
from edgetwin.filter_setup import Status
from edgetwin.identify.fit import Fit
from edgetwin.identify.methods import Training, load_method
from edgetwin.identify.predictor import forecast_errors
from edgetwin.identify.record import Record
from edgetwin.identify.start import find_start
from edgetwin.identify.tracking import Tracking, prepare_tracking, write_tracking
from edgetwin.identify.ukf_commissioning import commission

POINTS = 5000
SEEDS = 20


def hybrid_fit(case: Case) -> Fit:
    record = Record(case.measurements)
    return load_method("hybrid")(record, find_start(record), Training()).fit


def trained(case: Case, process_model: str, folder: Path, seed: int = 0) -> tuple[Tracking, float]:
    """The filter and its predictor, written into `folder`, and the CPU seconds that they took."""
    fit, began = hybrid_fit(case), time.process_time()
    tracking = prepare_tracking(case.measurements, fit, process_model, seed)
    seconds = time.process_time() - began
    write_tracking(folder, tracking)
    return tracking, seconds


def forecast(folder: Path) -> None:
    print(f"Forecast on the Cortex-M4, from {POINTS:,} unseen points in the trained range.")
    print("system seed horizon  training  by          worst      RMS  instructions")
    for letter, seed in (("a", 0), ("a", 1), ("a", 2), ("b", 0), ("c", 0)):
        tracking, seconds = trained(paper_system(letter), "rk4", folder, seed)
        form, horizon = tracking.predictor.form, tracking.setup.horizon
        inputs = tracking.predictor.network.spread_inputs(POINTS + 2, 100 + seed)[2:]
        points, power, _ = form.situations(inputs)
        for by in ("predictor", "rk4")[: 1 if seed else 2]:
            setup = tracking.setup.model_copy(update={"forecast_model": by})
            write_tracking(folder, replace(tracking, setup=setup))
            future, _, counts = device_forecasts(folder, points, power)
            worst, rms = forecast_errors(form, points, power, horizon, future)
            print(
                f"{letter.upper():6} {seed:4} {horizon:5.2f} s {seconds:7.1f} s  {by:9} "
                f"{worst:7.2%} {rms:8.3%} {counts.mean():13,.0f}"
            )


def process(folder: Path) -> None:
    print("Process models on the Cortex-M4: the worst parameter after a second event, no noise.")
    print("system frames/s   RK4 error  instructions   predictor error  instructions  integrated")
    for letter in "abc":
        for rate in (10, 25, 50, 100):
            first = paper_system(letter, rate=rate, duration=4)
            tracking, _ = trained(first, "predictor", folder)
            names = [parameter.name for parameter in tracking.setup.parameters]
            truth = first.truth * [1.2, 0.8, 1, 1, 1, 1]
            parameters, power = dict(zip(names, truth, strict=True)), {"1": 0.15, "2": 0.15}
            frames = paper_system(letter, rate=rate, duration=4, parameters=parameters, power=power)
            cells = []
            for by in ("rk4", "predictor"):
                device = Device.of(tracking.setup.model_copy(update={"process_model": by}), folder)
                run = device.track(frames.clean)
                counts = device.measure(frames.clean, target="cortex-m4").instructions
                error = np.abs(run.parameters[-1] / truth - 1).max()
                cells.append(f"{error:11.2%} {counts[1:].mean():13,.0f}")
            outside = np.mean(run.status & Status.OUTSIDE > 0)
            print(f"{letter.upper():6} {rate:8} {cells[0]}       {cells[1]} {outside:11.0%}")


def second(_: Path) -> None:
    print(f"A second event on B, inertias shifted by 20%; medians of {SEEDS} seeds.")
    print(
        "noise            first 0.5 s: hybrid  2x off  1/2 off   at 2 s: inertias  all  within 2%"
    )
    event = paper_system("b")
    for kind, level in (("additive", 0.01), ("proportional", 0.01), ("proportional", 0.05)):
        rows = []
        for seed in range(SEEDS):
            first = event.noisy(1000 + seed, **{kind: level})
            device = Device.of(commission(first.measurements, hybrid_fit(first)))
            frames, truth = second_event(Grid("b", event, 0, device), seed)
            frames = Case(frames, truth, frames).noisy(seed, **{kind: level}).measurements
            errors = [
                np.abs(device.track(frames, r).parameters / truth - 1) for r in (None, 2, 0.5)
            ]
            end = errors[0][-1]
            rows.append([*(error[:50].mean() for error in errors), end[:2].max(), end.max()])
        ours, double, half, inertias, worst = np.median(rows, axis=0)
        within = np.count_nonzero(np.array(rows)[:, -1] <= 0.02)
        print(
            f"{level:.0%} {kind:13} {ours:19.1%} {double:7.1%} {half:8.1%} {inertias:18.2%} "
            f"{worst:5.2%} {within:4}/{SEEDS}"
        )


def alarms(_: Path) -> None:
    print("Alarms at 1% noise: seconds after the next power step (below 0: before it).")
    for letter in "abc":
        grid = Grid.commissioned(letter)
        drops = [
            alarm_delay(
                grid, seed, {"parameters": {m: 0.7 * grid.parameters[m]}}, Status.INERTIA_ALARM
            )
            for seed in range(5)
            for m in ("m_1", "m_2")
        ]
        trips = {
            "-".join(line.between): alarm_delay(
                grid, 0, {"trip": line.between}, Status.MISFIT_ALARM
            )
            for line in grid.device.setup.network.lines
        }
        print(
            f"{letter.upper()}: 30% drop in inertia, slowest of {len(drops)}: {np.max(drops):.2f}; "
            f"trips: {', '.join(f'{line} {delay:.2f}' for line, delay in trips.items())}; "
            f"frames with a false alarm in 10 minutes: {false_alarms(grid, 0, 600)}"
        )


def main() -> None:
    studies = {study.__name__: study for study in (forecast, process, second, alarms)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=", ".join(studies))
    with tempfile.TemporaryDirectory() as folder:
        for name in parser.parse_args().studies or studies:
            studies[name](Path(folder))
            print()


if __name__ == "__main__":
    main()
