"""What a model folder holds for the device's filter: its set-up, and the predictor PINN."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from edgetwin.errors import InputError
from edgetwin.filter_setup import FILTER_FILE, FilterSetup, ProcessModel
from edgetwin.identify.fit import Fit
from edgetwin.identify.predictor import MOST_STATES, PREDICTOR, Predictor
from edgetwin.identify.quantise import MAX_ROWS, write_networks
from edgetwin.identify.ukf import fit_ukf
from edgetwin.identify.ukf_commissioning import USUAL_BANDS, Bands, commission
from edgetwin.identify.ukf_model import Model
from edgetwin.measurements import Measurements
from edgetwin.progress import log
from edgetwin.swing import Swing

GOOD_ENOUGH = 0.02, 0.005  # the worst and the RMS error with which the predictor forecasts
TRIAL_POINTS = 2000


@dataclass(frozen=True)
class Tracking:
    """A commissioned filter. A large network has no predictor."""

    setup: FilterSetup
    predictor: Predictor | None


def check_process_model(process_model: str, method: str, swing: Swing) -> None:
    """Refuse, before any work, a process model that cannot serve."""
    if process_model not in ("rk4", "predictor"):
        raise InputError(f"no process model {process_model!r}. Choose rk4 or predictor.")
    states = len(swing.buses) + len(swing.machines)
    needs = {
        "--method hybrid": method == "hybrid",
        "every line's strength to be known": not swing.unknown_lines.size,
        f"{MOST_STATES} angles and machine speeds at most, not {states}": states <= MOST_STATES,
    }
    for need, met in needs.items():
        if process_model == "predictor" and not met:
            raise InputError(f"--process-model predictor needs {need}. Or leave that option out.")


def prepare_tracking(
    measurements: Measurements,
    fit: Fit,
    process_model: ProcessModel,
    seed: int,
    bands: Bands = USUAL_BANDS,
) -> Tracking:
    """Commission the filter, and train and try its predictor."""
    with threadpool_limits(1):
        setup = commission(measurements, fit, bands)
        if process_model == "predictor":  # all of its accuracy goes into a frame, or a missed one
            setup = setup.model_copy(update={"horizon": 2.05 * setup.period})
        if (states := Model.of(setup).states) > MOST_STATES:
            log.info("With %d states there is no predictor, and the forecast integrates.", states)
            return Tracking(setup, None)
        from edgetwin.identify.predictor_training import train_predictor

        predictor = train_predictor(setup, measurements, fit, seed)
        errors = predictor.errors(TRIAL_POINTS, seed)
    good = bool(np.less_equal(errors, GOOD_ENOUGH).all())
    log.info(
        "At %.3g s the predictor is off by %.2g%% of the range at worst, and %.2g%% RMS%s.",
        setup.horizon,
        *np.multiply(errors, 100),
        "" if good else ", so the device's forecast integrates instead",
    )
    choices = {
        "process_model": process_model,
        "forecast_model": "predictor" if good else "rk4",
        "predictor_errors": errors,
    }
    return Tracking(setup.model_copy(update=choices), predictor)


def refit_by_predictor(measurements: Measurements, fit: Fit, tracking: Tracking) -> Fit:
    """`fit`, filtered again with the predictor as the process model.

    The predictor's own error moves the estimates, so their error bars grow by that move.
    """
    again = fit_ukf(measurements, fit, tracking.predictor)
    moved = np.diag((again.parameters - fit.parameters) ** 2)
    return replace(again, covariance=fit.covariance + moved)


def write_tracking(folder: Path, tracking: Tracking) -> None:
    """filter.json, and the predictor's three files."""
    (folder / FILTER_FILE).write_text(tracking.setup.model_dump_json(indent=2) + "\n", "utf-8")
    if tracking.predictor is not None:
        network = tracking.predictor.network
        layers = [(np.array(layer.weights), np.array(layer.bias)) for layer in network.layers]
        sample = network.spread_inputs(MAX_ROWS)
        write_networks(folder, PREDICTOR, layers, sample, network.inputs, network.outputs)
