"""The tracking filter in float64: the reference that the device filter is held against.

It follows the same rules as the C in `et_ukf_step.h` and shares none of its arithmetic: it keeps a
covariance in real units, where the device keeps a triangular factor in scaled integers.
"""

import math

import numpy as np
from scipy.linalg import block_diag

from edgetwin.arrays import Array
from edgetwin.filter_setup import ALARMS, FilterSetup, Status, Track
from edgetwin.identify.predictor import Predictor
from edgetwin.identify.ukf_belief import GATE, Belief
from edgetwin.identify.ukf_heed import Watch
from edgetwin.identify.ukf_model import Model
from edgetwin.integration import runge_kutta
from edgetwin.measurements import Measurements

JITTER = 2.0**-18  # share of each state's variance that is added each frame, above all rounding
LEAST_VARIANCE = 1e-18  # an anchored angle has no other
START_NOISE = 4.0  # a state that starts at its measurement is doubted by this many times its noise
LONGEST_STEP = 32  # periods
SURE_SPREAD = 0.2  # a coordinate less sure is not trusted, and would leave the predictor's range
ALARM_DOUBT = 2.0  # standard deviations by which an estimate must clear its band


def track(
    setup: FilterSetup,
    measurements: Measurements,
    relearn: float | None = None,
    predictor: Predictor | None = None,
) -> Track:
    """Run the filter over a record, from the commissioned parameters.

    With `relearn`, every coordinate starts at that multiple of its commissioned value, with a
    wide spread. `predictor` is needed if it is the set-up's process model.
    """
    tracker = Tracker(setup, predictor if setup.process_model == "predictor" else None)
    if relearn is not None:
        tracker.relearn(relearn)
    readings = tracker.model.channels(measurements.angle, measurements.speed)
    elapsed = np.diff(measurements.time, prepend=measurements.time[0] - setup.period)
    frames = zip(elapsed, readings, measurements.setpoint, measurements.metered, strict=True)
    answers = [tracker.step(*frame) for frame in frames]
    means, variances, status = map(np.array, zip(*answers, strict=True))
    model, count = tracker.model, len(setup.parameters)
    parameters = model.parameters(means[:, :count])
    rates = model.swing.derivative(means[:, count:], parameters, measurements.power)
    return Track(
        angle=means[:, count : count + model.buses],
        speed=rates[:, : model.buses],
        rocof=rates[:, model.buses :] / (2 * np.pi),
        parameters=parameters,
        std=np.sqrt(variances) * np.abs(model.sensitivity(means[:, :count])),
        status=status,
    )


class Tracker:
    """The filter between two frames. Channels are ordered as by `Model.channels`."""

    def __init__(self, setup: FilterSetup, predictor: Predictor | None = None) -> None:
        self.setup, self.tuning, self.predictor = setup, setup.tuning, predictor
        self.model = model = Model.of(setup)
        self.count = len(setup.parameters)
        self.channels = [bus.angle for bus in setup.buses]
        self.channels += [setup.buses[bus].speed for bus in model.speed_order]
        self.measured = np.array([channel.measured for channel in self.channels])
        self.anchors = model.anchors(self.measured[: model.buses])
        self.commissioned = np.array([p.coordinate(p.value) for p in setup.parameters])
        self.bands = np.sort([[p.coordinate(end) for end in p.band] for p in setup.parameters])
        drifts = [self.tuning.parameter_drift] * self.count + [c.drift for c in self.channels]
        self.drift, self.watch = np.square(drifts), Watch(model, setup)
        self.noise = np.array([channel.noise for channel in self.channels])
        self.level, self.last_innovation = np.zeros((2, len(self.channels)))
        self.misfit_frames = self.alarm_frames = 0
        self.setpoint, self.metered = np.zeros((2, model.buses))
        # A misfit spoils the estimates, so a restart goes back to those last sure in a still grid.
        self.trusted, self.trusted_alarms = self.commissioned, Status(0)
        self._forget(1, np.array(setup.covariance))

    def relearn(self, ratio: float) -> None:
        """Start again with little trust in the parameters."""
        self.trusted, self.trusted_alarms = self.commissioned, Status(0)
        self._forget(ratio)

    def step(
        self, elapsed: float, readings: Array, setpoint: Array, metered: Array
    ) -> tuple[Array, Array, int]:
        """Take in one frame. Returns the mean, the coordinates' variances and the status."""
        readings = np.where(self.measured, readings, np.nan)
        patience = 2 << self.tuning.memory_bits
        if self.misfit_frames >= patience:
            self._forget(1)
        rate = self.model.rate(self.belief.mean[: self.count])
        steps = math.ceil(2 * elapsed * max(rate, 1 / (LONGEST_STEP * self.setup.period)))
        too_long = elapsed > self.tuning.longest_gap * self.setup.period
        self.running &= not too_long and steps <= 2 * self.setup.most_steps
        status = Status(0)
        if not self.running:
            self._start(readings)
            status = Status.RESTARTED if self.running else Status.WAITING
            elapsed, steps = 0.0, 0
        if self.running:
            status |= self._predict(elapsed, steps, setpoint, metered)
            status |= self._correct(readings, starting=not steps)
        self.setpoint, self.metered = setpoint, metered
        misfit = bool((self.level > self.tuning.misfit_level).any())
        self.misfit_frames = self.misfit_frames + 1 if misfit else 0
        self.alarm_frames = patience if misfit else max(self.alarm_frames - 1, 0)
        variances = self.belief.covariance.diagonal()[: self.count].copy()
        mean, status = self.belief.mean.copy(), status | self._alarms(variances)
        fits = not status & (Status.OUTLIER | Status.MISFIT_ALARM)
        if self.running and self.watch.still and fits:
            self.trusted = np.where(variances < SURE_SPREAD**2, mean[: self.count], self.trusted)
            self.trusted_alarms = status & ALARMS
        return mean, variances, int(status)

    def _forget(self, ratio: float, covariance: Array | None = None) -> None:
        wide = (self.tuning.relearn_spread * ratio) ** 2 * np.eye(self.count)
        mean = np.append(self.trusted * ratio, np.zeros(self.model.states))
        self.belief = Belief(mean, wide if covariance is None else covariance)
        self.running, self.misfit_frames = False, 0

    def _start(self, readings: Array) -> None:
        """Take the states from a frame. What it lacks keeps its usual place in its island."""
        states, islands, count = self.model.states, self.model.islands, self.count
        seen = ~np.isnan(readings)
        typical = np.array([channel.typical for channel in self.channels])
        spread = np.array([channel.spread for channel in self.channels])
        start = np.where(seen, readings, typical)
        for bus in np.flatnonzero(~seen[: len(islands)] & (islands >= 0)):
            for guide in np.flatnonzero(seen[: len(islands)] & (islands == islands[bus]))[:1]:
                start[bus] += readings[guide] - typical[guide]
        spread = np.where(seen, np.minimum(spread, START_NOISE * self.noise), spread)
        self.belief = Belief(
            np.append(self.belief.mean[:count], start[:states]),
            block_diag(self.belief.covariance[:count, :count], np.diag(spread[:states] ** 2)),
        )
        self.running = bool(seen.any())

    def _predict(self, elapsed: float, steps: int, setpoint: Array, metered: Array) -> Status:
        model, count = self.model, self.count
        points = self.belief.sigma_points()
        parameters = model.parameters(points[:, :count])
        moved = None
        sure = self.belief.covariance.diagonal()[:count].max() < SURE_SPREAD**2
        if self.predictor is not None and steps and sure:
            moved = self.predictor.carry(
                points, self.setpoint - (self.metered + metered) / 2, elapsed
            )
        status = Status.OUTSIDE if self.predictor and steps and moved is None else Status(0)
        if moved is None:
            moved = self._integrate(points[:, count:], parameters, elapsed, steps, metered)
        seen = model.with_load_speeds(moved, parameters, setpoint - metered)
        deviations = seen[1:] - seen[0]
        floating = np.flatnonzero(self.anchors >= 0)
        deviations[:, floating] -= deviations[:, self.anchors[floating]]
        fading = 1 - elapsed / (2 * self.tuning.parameter_memory)
        offsets = (points[1:, :count] - points[0, :count]) * fading
        self.belief = Belief.of(
            np.append(points[0, :count], seen[0]), np.hstack([offsets, deviations])
        )
        variances = self.belief.covariance.diagonal() + self.drift * elapsed + LEAST_VARIANCE
        variances[count:] *= 1 + JITTER
        np.fill_diagonal(self.belief.covariance, variances)
        return status

    def _integrate(
        self, states: Array, parameters: Array, elapsed: float, steps: int, metered: Array
    ) -> Array:
        """The spread needs less accuracy than the mean, and most of the work."""

        def power(time: float) -> Array:
            return self.setpoint - self.metered - (metered - self.metered) * time / elapsed

        rough = self.model.midpoint(states, parameters, power, elapsed, (steps + 2) // 3)
        centre = runge_kutta(self.model.swing, states[0], parameters[0], power, elapsed, steps)
        return np.asarray(centre + (rough - rough[0]))

    def _correct(self, readings: Array, starting: bool) -> Status:
        """A starting frame is wholly heeded: it cannot show motion, and it tells only of loads."""
        belief, count, status = self.belief, self.count, Status(0)
        rows, buses = np.arange(count), self.model.buses
        prior, variances = belief.mean[rows], belief.covariance[rows, rows]
        heed = self.watch.heed(readings[buses:], belief.mean[count + buses :], self.noise[buses:])
        heed = np.maximum(heed, starting)
        for k in np.flatnonzero(~np.isnan(readings))[::-1]:
            predicted = belief.mean[count + k]
            innovation = readings[k] - predicted
            if k < buses:
                innovation = math.remainder(innovation, math.tau)
            variance = self.noise[k] ** 2 + (self.channels[k].noise_share * predicted) ** 2
            surprise = belief.correct(int(count + k), innovation, variance)
            self._judge(int(k), surprise)
            if abs(surprise) >= GATE * (1 - 1e-9):
                status = Status.OUTLIER
        belief.mean[rows] = prior + heed * (belief.mean[rows] - prior)
        gained = variances - belief.covariance[rows, rows]
        belief.covariance[rows, rows] += (1 - heed) ** 2 * gained
        self.belief = belief.first(count + self.model.states)
        coordinates, angles, _ = np.split(self.belief.mean, [count, count + buses])
        angles -= math.tau * np.rint(angles / math.tau)
        coordinates[:] = self.model.limited(coordinates, self.tuning.coordinate_limit)
        return status

    def _judge(self, k: int, surprise: float) -> None:
        """Noise makes innovations jump from frame to frame; a wrong model makes them persist."""
        share, channel = 2.0**-self.tuning.memory_bits, self.channels[k]
        self.level[k] += share * (surprise**2 - self.level[k])
        jump = (surprise - self.last_innovation[k]) ** 2 / 2
        learnt = self.noise[k] * (1 + share / 4 * (jump - 1))
        self.noise[k] = min(max(learnt, channel.noise), channel.noise_ceiling)
        self.last_innovation[k] = surprise

    def _alarms(self, variances: Array) -> Status:
        """A trusted one lasts until the measurements fit and the estimates are back in band."""
        inertia = np.arange(self.count) < len(self.model.swing.machines)
        alarms = np.where(inertia, Status.INERTIA_ALARM, Status.DAMPING_ALARM)
        doubt = np.where(alarms & self.trusted_alarms, 0, ALARM_DOUBT * np.sqrt(variances))
        coordinates, (low, high) = self.belief.mean[: self.count], self.bands.T
        outside = (coordinates + doubt < low) | (coordinates - doubt > high)
        held = Status.MISFIT_ALARM | self.trusted_alarms if self.alarm_frames else Status(0)
        return held | int(np.bitwise_or.reduce(alarms[outside]))
