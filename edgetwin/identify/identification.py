"""`identify`: from a recording and a network file to estimates and a model folder."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from edgetwin.arrays import Mask
from edgetwin.errors import CheckFailed
from edgetwin.filter_setup import ProcessModel
from edgetwin.folder import cache_folder, check_writable
from edgetwin.identify import assessment
from edgetwin.identify.assessment import Residual
from edgetwin.identify.fit import Fit
from edgetwin.identify.methods import Method, Optimizer, Outcome, Training, load_method
from edgetwin.identify.model_folder import write_model, write_plots
from edgetwin.identify.modes import Mode, find_modes
from edgetwin.identify.plots import plot_residuals
from edgetwin.identify.preparation import prepare
from edgetwin.identify.record import Record
from edgetwin.identify.start import find_start
from edgetwin.identify.tracking import check_process_model, prepare_tracking, refit_by_predictor
from edgetwin.identify.ukf_commissioning import Bands
from edgetwin.progress import progress


@dataclass(frozen=True)
class Estimate:
    """One identified parameter, in the units of the network file. None where undetermined."""

    value: float | None
    std: float | None
    determined: bool


@dataclass(frozen=True)
class Identification:
    """What `identify` found."""

    method: str
    parameters: Mapping[str, Estimate]  # m_<bus>, d_<bus>, a_<bus>_<bus>
    constants: Mapping[str, Estimate]  # H_<bus> (s) and D_<bus> (p.u.), given the frequency
    modes: tuple[Mode, ...]  # none unless every parameter is determined
    residuals: tuple[Residual, ...]
    frames: int
    fit_seconds: float


class Misfit(CheckFailed):
    """The network's equations do not explain the record, so there are no estimates."""

    def __init__(self, message: str, residuals: tuple[Residual, ...], plot: Path) -> None:
        super().__init__(message)
        self.residuals, self.plot = residuals, plot


def identify(
    record: str | Path,
    network: str | Path,
    *,
    start: float | None = None,
    stop: float | None = None,
    method: Method = "pinn",
    out: str | Path | None = None,
    plots: str | Path | None = None,
    layers: Sequence[int] = (30, 30),
    optimizer: Optimizer = "lm",
    collocation: int | None = None,
    process_model: ProcessModel = "rk4",
    inertia_band: float = Bands.inertia,
    damping_band: float = Bands.damping,
    seed: int = 0,
) -> Identification:
    """Estimate inertia, damping and unknown lines from the frames between `start` and `stop` (s).

    `out` names a model folder to write, and `plots` a folder for the plots alone.
    `process_model` carries the hybrid method's filter, and the device's, from frame to frame.
    The bands (percent) say how far the device's estimates may move before it raises an alarm.
    Raises `Misfit` if the equations do not explain the record.
    """
    training = Training(layers, optimizer, collocation, seed)
    bands = Bands(inertia_band, damping_band)
    if out is not None:
        check_writable(Path(out), "identified")
    frames = prepare(Path(record), Path(network), start, stop)
    check_process_model(process_model, method, frames.swing)
    with progress("Loading libraries"):
        run = load_method(method)
    began = time.perf_counter()
    with threadpool_limits(1):  # the matrices are small, and threads only get in each other's way
        with progress("Finding a start"):
            rough = find_start(frames)
        _check_fit(frames, rough.as_fit(frames), plots, _WRONG_MODEL.format(record, network))
        still = Outcome(rough.as_fit(frames), "step")
        outcome = run(frames, rough, training) if frames.moves else still
    seconds = time.perf_counter() - began
    residuals = assessment.residuals(frames, outcome.fit)
    if (method, optimizer) != ("pinn", "adam"):  # whose error bars hold how far it stopped short
        _check_fit(frames, outcome.fit, plots, _WRONG_METHOD.format(record))
    determined = assessment.determined(frames, outcome.fit)
    tracking = None
    if determined.any() and (out is not None or process_model == "predictor"):
        tracking = prepare_tracking(frames.measurements, outcome.fit, process_model, seed, bands)
        if process_model == "predictor":
            began = time.perf_counter()
            outcome = replace(
                outcome, fit=refit_by_predictor(frames.measurements, outcome.fit, tracking)
            )
            seconds += time.perf_counter() - began
    if plots is not None:
        write_plots(Path(plots), frames, outcome, determined)
    if out is not None:
        if tracking is None:
            raise CheckFailed(_UNDETERMINED.format(record, out))
        write_model(
            Path(out), frames, outcome, tracking, determined, method, Path(record).name, seed
        )
    modes = find_modes(frames.measurements, outcome.fit) if determined.all() else ()
    parameters = _estimates(frames, outcome.fit, determined)
    constants = _constants(parameters, frames.measurements.network.frequency)
    count = len(frames.measurements.time)
    return Identification(method, parameters, constants, modes, residuals, count, seconds)


_UNDETERMINED = (
    "{} determines none of the parameters, so {} is not written. "
    "Choose a window that holds a disturbance."
)
_WRONG_MODEL = (
    "{} does not follow the equations of {}.\nCheck the lines, powers, columns and units, and "
    "that no sensor has an offset or lags the others. If a fault or a switching lies inside the "
    "window, leave it out with --from and --to."
)
_WRONG_METHOD = (
    "the equations can explain {}, but this method stopped short of that fit.\n"
    "Use the default method, optimizer and layers."
)


def _check_fit(
    record: Record, fit: Fit, plots: str | Path | None, verdict: str
) -> tuple[Residual, ...]:
    residuals = assessment.residuals(record, fit)
    if all(residual.fits for residual in residuals):
        return residuals
    worst = max(residuals, key=lambda residual: residual.unexplained)
    plot = (cache_folder() / "misfit" if plots is None else Path(plots)) / "residuals.png"
    plot_residuals(plot, record, fit)
    raise Misfit(
        f"{verdict}\nOf the swing in bus {worst.bus}'s {worst.kind}, {worst.unexplained:.1%} is "
        f"neither explained nor noise (the limit is {assessment.MOST_UNEXPLAINED:.0%}), most of "
        f"all at {worst.worst_time:.6g} s. The residuals are plotted in {plot}",
        residuals,
        plot,
    )


def _estimates(record: Record, fit: Fit, determined: Mask) -> dict[str, Estimate]:
    stds = np.sqrt(np.diag(fit.covariance))
    rows = zip(record.swing.parameter_names, fit.parameters, stds, determined, strict=True)
    return {
        name: Estimate(float(value), float(std), True) if known else Estimate(None, None, False)
        for name, value, std, known in rows
    }


def _constants(parameters: Mapping[str, Estimate], frequency: float | None) -> dict[str, Estimate]:
    """H = m ω₀ / 2 and D = d ω₀, on the base of the network's powers."""
    if frequency is None:
        return {}
    nominal, constants = 2 * math.pi * frequency, {}
    for old, new, factor in (("m", "H", nominal / 2), ("d", "D", nominal)):
        for name, known in parameters.items():
            if name[0] == old:
                value, std = (None if x is None else x * factor for x in (known.value, known.std))
                constants[new + name[1:]] = Estimate(value, std, known.determined)
    return constants
