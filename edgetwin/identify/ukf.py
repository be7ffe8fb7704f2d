"""`--method ukf`: a float64 unscented Kalman filter, run over the record, finds the parameters."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.linalg import block_diag

from edgetwin.arrays import Array
from edgetwin.errors import CheckFailed
from edgetwin.identify.fit import Fit
from edgetwin.identify.predictor import Predictor
from edgetwin.identify.start import starting_fit
from edgetwin.identify.ukf_belief import Belief
from edgetwin.identify.ukf_model import Model
from edgetwin.identify.windows import power_noise
from edgetwin.integration import runge_kutta
from edgetwin.measurements import Measurements
from edgetwin.progress import progress
from edgetwin.records.sampling import sample_rate

# For a pass: the least noise, as a share of a channel's swing, and the least spread of a
# coordinate. A filter that is far from the answer and believes in tiny noise grows sure of a wrong
# one, so a coarse pass comes first. With hidden angles that pass can diverge, and is left out.
COARSE, FINE = (3e-3, 0.3), (1e-4, 1e-3)
WIDEST_SPREAD = 0.5
WIDENING = 8  # a pass starts this much less sure than the last ended, so the data counts once
STEPS_PER_RATE = 3  # Runge–Kutta steps in the time constant of the fastest mode
MOST_STEPS = 2000  # in one period


def fit_ukf(
    measurements: Measurements, start: Fit | None = None, predictor: Predictor | None = None
) -> Fit:
    """Filter the record, from `start` or else from a rough fit of the record itself.

    A `predictor` stands in for the integrator wherever it was trained.
    """
    start = start or starting_fit(measurements)
    fit = start
    histories: list[Array] = []
    all_angles = np.isfinite(measurements.angle).any(axis=0).all()
    passes = [COARSE, FINE] if all_angles else [FINE]
    if predictor is not None:  # it is not exact enough for the fine pass's noise
        passes = [(COARSE[0], passes[0][1])]
    with progress("Filtering", len(passes) * len(measurements.time)) as advance:
        for floor, least in passes:
            try:
                with np.errstate(over="raise", invalid="raise"):
                    fit = _Pass(measurements, start, fit, floor, predictor).run(least, advance)
            except (FloatingPointError, np.linalg.LinAlgError) as error:
                raise CheckFailed(
                    "the filter diverged on this record. Check the network file and the window, "
                    "or use --method pinn."
                ) from error
            histories.append(fit.history)
    # In a bent valley the filter can leave a good start and still be sure. Doubt it by as much.
    strayed = np.maximum((fit.parameters - start.parameters) ** 2 - fit.covariance.diagonal(), 0)
    covariance = fit.covariance + np.diag(strayed * (not all_angles))
    return replace(fit, covariance=covariance, history=np.concatenate(histories))


@dataclass
class _Pass:
    """One run of the filter from the first frame to the last."""

    record: Measurements
    start: Fit  # gives the first state and the noise
    previous: Fit  # gives the parameters
    floor: float
    predictor: Predictor | None

    def __post_init__(self) -> None:
        record, start = self.record, self.start
        self.model = model = Model.around(record.network, self.previous.parameters)
        self.count = len(model.scale)
        self.readings = model.channels(record.angle, record.speed)
        spans = [np.ptp(values, axis=0) for values in (start.angle, start.speed)]
        swing = model.channels(*(np.maximum(span, max(span.max() / 10, 1e-9)) for span in spans))
        learnt = np.nan_to_num(model.channels(start.angle_noise, start.speed_noise))
        self.swing, self.noise = swing, np.maximum(learnt, self.floor * swing)
        self.most_rate = MOST_STEPS * sample_rate(record.time)
        self.metered = CubicSpline(record.time, record.metered)
        kicks = power_noise(record) / model.scale[model.divisor]
        self.kick = np.append(kicks, kicks[model.swing.machines])  # per second, on each state
        self.kick[model.swing.machines] = 0

    def run(self, least_spread: float, advance: Callable[[float], None]) -> Fit:
        model, count = self.model, self.count
        belief, means = self._first_belief(least_spread), []
        for frame, readings in enumerate(self.readings):
            belief = self._predict(belief, frame)
            for k in np.flatnonzero(~np.isnan(readings)):
                row = int(count + k)
                belief.correct(row, readings[k] - belief.mean[row], self.noise[frame, k] ** 2)
            belief = belief.first(count + model.states)
            belief.mean[:count] = model.limited(belief.mean[:count], 100)
            means.append(belief.mean.copy())
            advance(1)
        coordinates, states = np.hsplit(np.array(means), [count])
        history = model.parameters(coordinates)
        slope = model.sensitivity(coordinates[-1])
        return replace(
            self.start,
            parameters=history[-1],
            covariance=belief.covariance[:count, :count] * np.outer(slope, slope),
            angle=states[:, : model.buses],
            speed=model.swing.derivative(states, history, self.record.power)[:, : model.buses],
            history=history,
        )

    def _first_belief(self, least_spread: float) -> Belief:
        """The last answer, much less sure. A hidden state is as doubtful as the parameters."""
        model, states = self.model, self.model.states
        coordinates = model.coordinates(self.previous.parameters)
        slope = model.sensitivity(coordinates)
        variances, directions = np.linalg.eigh(self.previous.covariance / np.outer(slope, slope))
        spreads = np.clip(WIDENING * np.sqrt(np.abs(variances)), least_spread, WIDEST_SPREAD)
        first = model.channels(self.start.angle[0], self.start.speed[0])
        hidden = np.isnan(self.readings[0]) * self.swing * min(spreads.max(), 0.25)
        doubt = hidden + WIDENING * self.noise[0]
        doubt[: model.buses] = np.minimum(doubt, np.maximum(0.1, self.noise[0]))[: model.buses]
        return Belief(
            np.append(coordinates, first[:states]),
            block_diag((directions * spreads**2) @ directions.T, np.diag(doubt[:states] ** 2)),
        )

    def _predict(self, belief: Belief, frame: int) -> Belief:
        model, count, record = self.model, self.count, self.record
        span = record.time[frame] - record.time[max(frame - 1, 0)]
        points = belief.sigma_points()
        parameters = model.parameters(points[:, :count])
        moved = self._leap(points, parameters, frame) if frame else points[:, count:]
        if moved is None:
            moved = self._integrate(points, parameters, frame)
        seen = model.with_load_speeds(
            moved, parameters, record.setpoint[frame] - record.metered[frame]
        )
        ends = np.hstack([points[:, :count], seen])
        predicted = Belief.of(ends[0], ends[1:] - ends[0])
        variances = predicted.covariance.diagonal() * (1 + 1e-9)
        variances[count : count + model.states] += (self.kick * span) ** 2
        np.fill_diagonal(predicted.covariance, variances)
        return predicted

    def _leap(self, points: Array, parameters: Array, frame: int) -> Array | None:
        if self.predictor is None:
            return None
        record, own = self.record, self.predictor.form.model.coordinates(parameters)
        power = record.setpoint[frame - 1] - record.metered[frame - 1 : frame + 1].mean(axis=0)
        span = record.time[frame] - record.time[frame - 1]
        return self.predictor.carry(np.hstack([own, points[:, self.count :]]), power, span)

    def _integrate(self, points: Array, parameters: Array, frame: int) -> Array:
        model, record = self.model, self.record
        begin, end = record.time[frame - 1 : frame + 1]
        rate = min(STEPS_PER_RATE * model.rate(points[0, : self.count]), self.most_rate)

        def power(time: float) -> Array:
            metered = self.metered(begin + time) if model.swing.metered.any() else 0
            return np.asarray(record.setpoint[frame - 1] - metered)

        steps = max(math.ceil(rate * (end - begin)), 1)
        return runge_kutta(
            model.swing, points[:, self.count :], parameters, power, end - begin, steps
        )
