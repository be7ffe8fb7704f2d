"""The physics-informed network (Stiasny et al., 2021), trained by Levenberg–Marquardt.

Two kinds of step take turns. One moves the output layers and the physical parameters together,
on the whole loss. The other moves one network's hidden layers, to lower its swing residual while
the data hold its angles in place.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgetwin.arrays import Array
from edgetwin.identify import polynomials
from edgetwin.identify.collocation import Motion, Solution, solve
from edgetwin.identify.fit import Fit
from edgetwin.identify.levenberg_marquardt import Point, minimise
from edgetwin.identify.loss import Basis, Weighting, swing_rows
from edgetwin.identify.pinn_layout import lay_out
from edgetwin.identify.pinn_network import TrajectoryNetwork, staircase
from edgetwin.identify.record import Record
from edgetwin.identify.start import tolerance
from edgetwin.identify.windows import Grid
from edgetwin.progress import progress

_DECAY = 0.05  # of the tolerance; keeps the output weights small enough for integers
_ORDERS_PER_UNIT, _POINTS_PER_UNIT = 1.5, 2.4


@dataclass(frozen=True)
class Pinn:
    """What training learnt: a network for each window, and the parameters that they share."""

    networks: Sequence[TrajectoryNetwork]
    fit: Fit


def train_pinn(
    record: Record, start: Solution, widths: Sequence[int], points: int | None, seed: int
) -> Pinn:
    """Train hidden layers of `widths`, with `points` collocation points for each network."""
    points = points or round(_POINTS_PER_UNIT * widths[-1])
    orders = min(points, round(_ORDERS_PER_UNIT * widths[-1]))
    allowed = tolerance(record, start)
    layout, decay = list(lay_out(record, start.motion, widths, allowed)), _DECAY * allowed
    networks, bases, outputs = [], [], []
    with progress("Training the PINN", 2 * len(layout) + 2) as advance:
        for place in layout:
            hidden = staircase(widths, place.grading, seed)
            networks.append(TrajectoryNetwork(place.window, hidden, len(record.swing.buses)))
            grid = Grid(place.window, points, orders, place.grading)
            bases.append(Basis.of(record, grid, _features(networks[-1]), decay))
            outputs.append(_follow(bases[-1], polynomials.evaluate(start.motion, grid.time)[0]))
        weighting = Weighting(record, start.noise, start.parameters, firmness=1)
        solution = solve(Motion(bases, outputs), weighting, steps=30)
        history = [solution.history]
        advance(1)

        weighting = replace(weighting, parameters=solution.parameters)
        outputs = list(solution.motion.coefficients)
        for index, network in enumerate(networks):
            network.output.assign(outputs[index])
            _train_hidden(network, bases[index], weighting)
            bases[index] = Basis.of(record, bases[index].grid, _features(network), decay)
            outputs[index] = network.output.numpy()
            advance(2)
        solution = solve(Motion(bases, outputs), weighting, steps=30)
        history.append(solution.history)

        noise = record.noise(solution.motion.at_frames())
        solution = solve(solution.motion, Weighting(record, noise, solution.parameters, 1), 30)
    for network, output in zip(networks, solution.motion.coefficients, strict=True):
        network.output.assign(output)
    solution = replace(
        solution, history=np.vstack([start.history, *history, solution.history]), doubt=start.doubt
    )
    return Pinn(networks, solution.as_fit(record))


def _features(network: TrajectoryNetwork) -> Callable[[Array], Array]:
    return lambda time: np.asarray(network.features(time))


def _follow(basis: Basis, angle: Array) -> Array:
    """Output weights that give `angle` at the collocation points."""
    return np.linalg.lstsq(basis.at_points[0], angle, rcond=basis.decay / 10)[0]


def _train_hidden(network: TrajectoryNetwork, basis: Basis, weighting: Weighting) -> None:
    """Steps on the hidden layers, with the output layer solved anew at each (Kaufman, 1975)."""
    swing, parameters, grid = weighting.record.swing, weighting.parameters, basis.grid
    physics, anchor = weighting.physics(basis).at(parameters)[0], weighting.anchor(basis.window)
    decay, buses = weighting.decay(basis).ravel(), len(swing.buses)
    angle = basis.at_points[0] @ network.output.numpy()
    m, d, a = swing.split(parameters)
    stiffness, first = swing.stiffness(angle, a), network.hidden_weights()

    def at(change: Array, _: Array) -> Point[Array]:
        network.assign_hidden(first + change)
        moved = replace(basis, at_points=network.features(grid.time).numpy())
        output = _follow(moved, angle)
        swing_residual, in_output, _ = swing_rows(swing, moved, physics, output, parameters)
        strayed = anchor * (grid.tests @ (moved.at_points[0] @ output - angle))
        held = np.kron(np.diag(anchor), grid.tests @ moved.at_points[0])
        residual = np.concatenate([swing_residual, strayed.T.ravel(), decay * output.T.ravel()])
        span, triangle = np.linalg.qr(np.vstack([in_output, held, np.diag(decay)]))
        output = output - np.linalg.solve(triangle, span.T @ residual).reshape(buses, -1).T

        def jacobian() -> Array:
            units = output[2:].T
            seeds = np.zeros((3, grid.points, 2 * buses, units.shape[1]))
            seeds[0, :, :buses], seeds[0, :, buses:] = stiffness @ units, units
            seeds[1, :, :buses], seeds[2, :, :buses] = d[:, None] * units, m[:, None] * units
            pointwise = network.hidden_jacobian(grid.time, seeds).numpy()
            weight = np.hstack([physics, np.broadcast_to(anchor, physics.shape)])
            rows = np.zeros((len(residual), len(first)))
            rows[: weight.size] = (
                (weight.T[..., None] * grid.tests) @ pointwise.transpose(1, 0, 2)
            ).reshape(weight.size, -1)
            return np.asarray(rows - span @ (span.T @ rows))

        return Point(change, residual - span @ (span.T @ residual), jacobian, output)

    start = at(np.zeros_like(first), network.output.numpy())
    steps = int(np.clip(2 + np.log(1 + start.cost) / 2, 2, 8))  # each gains a factor of about 3
    path = minimise(at, start, steps=steps, tolerance=0, damping=1e-3, reach=0.05)
    network.assign_hidden(first + path[-1].unknowns)
    network.output.assign(path[-1].state)
