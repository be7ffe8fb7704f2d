"""Everything that goes into an identified model's folder."""

from pathlib import Path

import numpy as np

from edgetwin.arrays import Mask
from edgetwin.dense import Signal
from edgetwin.folder import writing_folder
from edgetwin.identified_model import Estimates, IdentifiedModel, write_identified
from edgetwin.identify import plots
from edgetwin.identify.methods import Outcome
from edgetwin.identify.quantise import write_networks
from edgetwin.identify.record import Record
from edgetwin.identify.tracking import Tracking, write_tracking
from edgetwin.progress import progress


def write_model(
    out: Path,
    record: Record,
    outcome: Outcome,
    tracking: Tracking,
    determined: Mask,
    method: str,
    source: str,
    seed: int,
) -> None:
    """Write the folder `out`, whole or not at all."""
    measurements, fit = record.measurements, outcome.fit
    estimates = Estimates(
        method=method,
        record=source,
        network=measurements.network,
        names=record.swing.parameter_names,
        values=fit.parameters.tolist(),
        determined=determined.tolist(),
        covariance=fit.covariance.tolist(),
    )
    trained = outcome.networks or tracking.predictor
    libraries = ["scipy", *(("tensorflow", "ai-edge-litert") if trained else ())]
    with (
        progress("Writing the model"),
        writing_folder(out, "identified", seed=seed, libraries=libraries) as folder,
    ):
        write_identified(folder, IdentifiedModel(estimates, measurements, fit.angle, fit.speed))
        write_tracking(folder, tracking)
        if outcome.networks:
            _write_trajectory(folder, record, outcome)
        write_plots(folder, record, outcome, determined)


def write_plots(folder: Path, record: Record, outcome: Outcome, determined: Mask) -> None:
    """fit.png, residuals.png and convergence.png."""
    fit = outcome.fit
    plots.plot_fit(folder / "fit.png", record, fit)
    plots.plot_residuals(folder / "residuals.png", record, fit)
    plots.plot_convergence(folder / "convergence.png", record, fit, determined, outcome.steps)


def _write_trajectory(folder: Path, record: Record, outcome: Outcome) -> None:
    """Of a record's networks, the one whose window holds the most motion."""

    def motion(frames: slice) -> float:
        speed = outcome.fit.speed[frames]
        return float(np.sum(np.var(speed, axis=0)) * len(speed)) if len(speed) else 0.0

    network = max(outcome.networks, key=lambda each: motion(each.window.frames))
    window = network.window
    elapsed = np.linspace(0, window.length, 1000)
    half, note = window.length / 2, f"time since {window.start:.10g} s of the record"
    write_networks(
        folder,
        "trajectory",
        network.dense_layers(window.start + elapsed),
        elapsed[:, None],
        [Signal(name="t", unit="s", offset=half, scale=half, note=note)],
        [Signal(name=f"delta_{bus}", unit="rad") for bus in record.swing.buses],
    )
