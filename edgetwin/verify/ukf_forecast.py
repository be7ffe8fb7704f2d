"""What the device works out from its own estimate, worked out again in float64."""

import math

import numpy as np

from edgetwin import dense
from edgetwin.arrays import Array, Mask
from edgetwin.filter_setup import FilterSetup, Track
from edgetwin.identify.predictor import Form, Predictor
from edgetwin.verify.comparison import Verdict

TOLERANCE = 5e-3  # share of the quantity's range
LEAST_RANGE = 50  # times a speed's noise: a quiet record has no range of its own


def derived_verdicts(
    setup: FilterSetup,
    predictor: Predictor | None,
    device: Track,
    forecast: Array,
    power: Array,
    judged: Mask,
) -> list[Verdict]:
    """The rate of change of frequency and the forecast, in the `judged` frames."""
    if not judged.any():
        return []
    form, forecast, power = Form.of(setup), forecast[judged], power[judged]
    model, machines = form.model, form.model.swing.machines
    states = np.hstack([device.angle, device.speed[:, machines]])[judged]
    parameters = device.parameters[judged]
    points = np.hstack([model.coordinates(parameters), states])
    least = LEAST_RANGE * np.array([bus.speed.noise for bus in setup.buses])

    rocof = form.rates(points, power)[:, model.buses :]
    rocof_error = _share(device.rocof[judged], rocof, least[machines] / math.tau / setup.horizon)
    verdicts = [Verdict("float64", "rate of change of frequency, share", rocof_error, TOLERANCE)]
    expected = exact = form.integrated(points, power, setup.horizon)
    if predictor is not None and setup.forecast_model == "predictor":
        predicted, inside = predictor(points, power, setup.horizon)
        expected = np.where(inside[:, None], predicted, exact)
        note = f"the predictor answered in {inside.mean():.0%} of the frames"
        error = _share(forecast[:, machines], exact[:, model.buses :], least[machines])
        verdicts.append(Verdict("integration", "machines' forecast, share", error, None, note))
        least = np.maximum(least, _rounding(predictor, form.rates(points, power)) / TOLERANCE)
    speeds = model.swing.derivative(expected, parameters, power)[:, : model.buses]
    error = _share(forecast, speeds, least)
    return [*verdicts, Verdict("float64", "forecast, share", error, TOLERANCE)]


def _rounding(predictor: Predictor, rates: Array) -> Array:
    """(frames, buses): the error in a forecast speed that the network's own tolerance allows."""
    model = predictor.form.model
    ranges = np.ptp(predictor.network.output_ranges, axis=1).reshape(model.states, -1)
    slopes = model.swing.linearised(np.zeros(model.buses), model.scale)[: model.buses]
    return np.asarray(dense.TOLERANCE * np.abs(rates) @ ranges.T @ np.abs(slopes).T)


def _share(device: Array, expected: Array, least_range: Array) -> float:
    ranges = np.maximum(np.ptp(expected, axis=0), least_range)
    return float((np.abs(device - expected) / ranges).max(initial=0))
