"""The predictor PINN: from state, parameters, power and horizon to the future state.

    future = state + w G(inputs) rates

`rates` is the present motion (each bus's speed, then each machine's rate of change of frequency),
`w` the warped horizon, and the network gives the matrix G. So the prediction starts exactly at the
state, a grid at rest stays at rest, and the error shrinks with the motion.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from edgetwin.arrays import Array, IntArray, Mask
from edgetwin.dense import DenseNetwork, read_dense
from edgetwin.filter_setup import FilterSetup
from edgetwin.identify.ukf_model import Model
from edgetwin.integration import runge_kutta

PREDICTOR = "predictor"  # begins the names of its files
MOST_STATES = 16  # the network gives a matrix, so it grows with the square of this


@dataclass(frozen=True)
class Form:
    """All of the predictor but its network. Points are as in `Model`."""

    model: Model
    horizon: float  # s

    @classmethod
    def of(cls, setup: FilterSetup) -> Self:
        return cls(Model.of(setup), setup.horizon)

    @property
    def knee(self) -> float:
        """w = t (1 + knee) / (t + knee), for t as a share of the horizon, resolves fast modes."""
        fastest = self.model.rate(np.ones_like(self.model.scale)) * self.horizon
        return min(max(12 / (fastest + 1e-9), 1 / 16), 4)

    def warp(self, span: Array | float) -> Array:
        share = np.asarray(span) / self.horizon
        return np.asarray(share * (1 + self.knee) / (share + self.knee))

    def span(self, warped: Array) -> Array:
        """The inverse of `warp`."""
        return self.horizon * self.knee * warped / (1 + self.knee - warped)

    @property
    def angles(self) -> IntArray:
        """The buses whose angle is an input: all but the first of each floating island."""
        return np.flatnonzero(~self.model.firsts)

    def inputs(self, points: Array, power: Array, span: Array | float) -> Array:
        """Rows of relative angles, machines' speeds, coordinates, net powers and w."""
        model = self.model
        coordinates, angle, speed = np.hsplit(points, np.cumsum([len(model.scale), model.buses]))
        relative = np.remainder(model.relative(angle) + np.pi, math.tau) - np.pi
        power, warped = np.broadcast_to(power, angle.shape), self.warp(span) * np.ones(len(points))
        return np.column_stack([relative[:, self.angles], speed, coordinates, power, warped])

    def situations(self, inputs: Array) -> tuple[Array, Array, Array]:
        """Points, powers and spans that give these inputs."""
        model = self.model
        sizes = len(self.angles), len(model.swing.machines), len(model.scale), model.buses
        relative, speed, coordinates, power, warped = np.hsplit(inputs, np.cumsum(sizes))
        angle = relative @ np.eye(model.buses)[self.angles]
        return np.hstack([coordinates, angle, speed]), power, self.span(warped[:, 0])

    def rates(self, points: Array, power: Array) -> Array:
        """Each bus's speed (rad/s), then each machine's rate of change of frequency (Hz/s)."""
        coordinates, states = np.hsplit(points, [len(self.model.scale)])
        rates = self.model.swing.derivative(states, self.model.parameters(coordinates), power)
        rates[:, self.model.buses :] /= math.tau
        return rates

    def motion(self, points: Array, future: Array) -> Array:
        """How far each bus has turned in the states `future`, then each machine's speed there."""
        angles = np.arange(self.model.states) < self.model.buses
        return np.asarray(future - angles * points[:, -self.model.states :])

    def integrated(self, points: Array, power: Array, span: float) -> Array:
        """What the predictor stands in for: the states after `span` seconds, by fine RK4 steps."""
        model = self.model
        coordinates, states = np.hsplit(points, [len(model.scale)])
        steps = math.ceil(3 * span * model.rate(np.abs(coordinates).max(axis=0))) + 1
        return runge_kutta(model.swing, states, model.parameters(coordinates), power, span, steps)


@dataclass(frozen=True)
class Predictor:
    """A trained network in its form."""

    form: Form
    network: DenseNetwork

    @classmethod
    def read(cls, folder: Path, setup: FilterSetup) -> Self:
        return cls(Form.of(setup), read_dense(folder / f"{PREDICTOR}.json"))

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The trained range of each input but the time, with parameters in their own units."""
        model, ends = self.form.model, np.transpose(self.network.input_ranges)
        coordinates = slice(-1 - model.buses - len(model.scale), -1 - model.buses)
        ends[:, coordinates] = np.sort(model.parameters(ends[:, coordinates]), axis=0)
        names = [signal.name for signal in self.network.inputs]
        return dict(zip(names[:-1], zip(*ends[:, :-1], strict=True), strict=True))

    def __call__(
        self,
        points: Array,
        power: Array,
        span: Array | float,
        layers: Callable[[Array], Array] | None = None,
    ) -> tuple[Array, Mask]:
        """Each point's states `span` seconds on, and whether it lay in the trained range.

        `layers` stands in for the network's own arithmetic.
        """
        inputs, states = self.form.inputs(points, power, span), self.form.model.states
        low, high = np.transpose(self.network.input_ranges)
        matrix = (layers or self.network)(np.clip(inputs, low, high)).reshape(-1, states, states)
        change = np.einsum("nij,nj->ni", matrix, self.form.rates(points, power))
        inside = ((inputs >= low) & (inputs <= high + 1e-12)).all(axis=1)
        return points[:, -states:] + inputs[:, -1:] * change, inside

    def carry(self, points: Array, power: Array, span: float) -> Array | None:
        """A filter's sigma points, moved; None if the central one is outside the trained range.

        Each pair stays symmetric, as on the device, where 16 bits cannot show its curvature.
        """
        moved, inside = self(points, power, span)
        odd = np.subtract(*np.split(moved[1:], 2)) / 2
        return moved[0] + np.vstack([0 * moved[0], odd, -odd]) if inside[0] else None

    def errors(self, count: int, seed: int) -> tuple[float, float]:
        """The worst and the RMS error of its speeds at the horizon, from seeded points in range."""
        points, power, _ = self.form.situations(self.network.spread_inputs(count, seed))
        span = self.form.horizon
        return forecast_errors(self.form, points, power, span, self(points, power, span)[0])


def forecast_errors(
    form: Form, points: Array, power: Array, span: float, future: Array
) -> tuple[float, float]:
    """The worst and the RMS error in `future`, against integration.

    They are those of the machines' speeds, or else of the angles, as shares of each one's range.
    """
    model = form.model
    exact = form.integrated(points, power, span)
    judged = slice(model.buses if model.swing.machines.size else 0, None)
    shares = ((future - exact) / np.ptp(exact, axis=0))[:, judged]
    return float(np.abs(shares).max()), float(np.sqrt(np.mean(shares**2, axis=0)).max())


def read_predictor(folder: Path, setup: FilterSetup) -> Predictor | None:
    """The folder's predictor, if its filter uses one."""
    if setup.forecast_model == setup.process_model == "rk4":
        return None
    return Predictor.read(folder, setup)
