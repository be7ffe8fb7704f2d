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
from edgetwin.identify.loss import Basis, Weighting
from edgetwin.identify.pinn_layout import Placement, lay_out
from edgetwin.identify.pinn_network import TrajectoryNetwork, staircase
from edgetwin.identify.quadrature import Grid
from edgetwin.identify.record import Record
from edgetwin.identify.start import tolerance
from edgetwin.identify.unknowns import MOST_RELATIVE_STD, Unknowns
from edgetwin.progress import progress

_DECAY = 0.05  # of the tolerance; keeps the output weights small enough for integers
_ATTEMPTS = 3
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
    allowed, attempts = tolerance(record, start), []
    for _ in range(_ATTEMPTS):
        networks, solution = _train(record, start, allowed, widths, points, seed)
        attempts.append((solution.cost, networks, solution))
        # Networks and polynomials err in different ways, so where they agree, both are fine enough.
        apart = np.abs(solution.parameters - start.parameters)
        if np.all(apart < _agreement(record, start)):
            break
        allowed /= 6
    else:
        _, networks, solution = min(attempts, key=lambda attempt: attempt[0])
    doubt = np.maximum(start.doubt, np.abs(solution.parameters - start.parameters))
    weighting = Weighting(record, record.noise(solution.motion.at_frames()), solution.parameters, 1)
    solution = solution.then(solve(solution.motion, weighting, 30))
    for network, output in zip(networks, solution.motion.coefficients, strict=True):
        network.output.assign(output)
    return Pinn(networks, replace(solution, doubt=doubt, inflation=start.inflation).as_fit(record))


def _agreement(record: Record, start: Solution) -> Array:
    """(parameters,): a difference that is small beside the record's noise, or just tiny."""
    unit = Unknowns.around(record.swing, start.parameters, record.duration).unit
    std = np.sqrt(np.diag(start.covariance))
    noisy = min(1.0, np.sqrt(start.cost / start.noise.used.sum()))
    return np.where(
        std > unit * MOST_RELATIVE_STD, np.inf, np.maximum(0.4 * noisy * std, 2e-4 * unit)
    )


def _train(
    record: Record,
    start: Solution,
    allowed: float,
    widths: Sequence[int],
    points: int | None,
    seed: int,
) -> tuple[list[TrajectoryNetwork], Solution]:
    """Lay out networks that can follow the speeds to within `allowed`, and train them."""
    points = points or round(_POINTS_PER_UNIT * widths[-1])
    orders = min(points, round(_ORDERS_PER_UNIT * widths[-1]))
    layout, decay = list(lay_out(record, start.motion, widths, allowed)), _DECAY * allowed

    def untrained(place: Placement) -> TrajectoryNetwork:
        hidden = staircase(widths, place.grading, seed)
        return TrajectoryNetwork(place.window, hidden, len(record.swing.buses))

    networks, bases, outputs = [], [], []
    with progress("Training the PINN", len(layout) + 1) as advance:
        for place in layout:
            networks.append(untrained(place))
            grid = Grid(place.window, points, orders, place.grading)
            bases.append(Basis.of(record, grid, _features(networks[-1]), decay))
            outputs.append(_follow(bases[-1], polynomials.evaluate(start.motion, grid.time)[0]))
        first = solve(
            Motion(bases, outputs), Weighting(record, start.noise, start.parameters, 1), 30
        )
        weighting = Weighting(record, start.noise, first.parameters, 1)
        # Copies are trained, since lasting tensors amid large passing ones fragment the heap.
        learnt = np.empty((len(layout), len(networks[0].hidden_weights())))
        trained = np.array(first.motion.coefficients)
        for index, place in enumerate(layout):
            copy = untrained(place)
            copy.output.assign(trained[index])
            _train_hidden(copy, bases[index], weighting)
            learnt[index], trained[index] = copy.hidden_weights(), copy.output.numpy()
            advance(1)
        for index, network in enumerate(networks):
            network.assign_hidden(learnt[index])
            bases[index] = Basis.of(record, bases[index].grid, _features(network), decay)
        last = solve(Motion(bases, list(trained)), weighting, 30)
    return networks, start.then(first).then(last)


def _features(network: TrajectoryNetwork) -> Callable[[Array], Array]:
    return lambda time: np.asarray(network.features(time))


def _follow(basis: Basis, angle: Array) -> Array:
    """Output weights that give `angle` at the collocation points."""
    return np.asarray(np.linalg.lstsq(basis.at_points[0], angle, rcond=basis.decay / 10)[0])


def _train_hidden(network: TrajectoryNetwork, basis: Basis, weighting: Weighting) -> None:
    """Steps on the hidden layers, with the output layer solved anew at each.

    Each bus takes its neighbours' angles as given, which keeps the cost linear in the buses.
    """
    swing, parameters, grid = weighting.record.swing, weighting.parameters, basis.grid
    (m, d, a), first = swing.split(parameters), network.hidden_weights()
    angle = basis.at_points[0] @ network.output.numpy()
    springs = np.einsum("pbb->pb", swing.stiffness(angle, a))
    physics, anchor = weighting.physics(basis).at(parameters)[0].T, weighting.anchor(basis.window)
    decay = weighting.decay(basis)[..., None] * np.eye(basis.size)
    # A bus's rows are weighted sums, over the points, of its swing residual and of its angle.
    weights = np.stack([physics[..., None] * grid.tests, anchor[:, None, None] * grid.tests])
    mix = np.zeros((3, 2, *springs.T.shape))  # (derivative, kind of row, bus, point)
    mix[0, 0], mix[1, 0], mix[2, 0], mix[0, 1] = springs.T, d[:, None], m[:, None], 1
    pull = basis.drive + grid.tests @ (springs * angle - swing.electrical_power(angle, a))
    wanted = np.hstack([physics * pull.T, (anchor * (grid.tests @ angle)).T, 0 * decay[..., 0]])

    def at(change: Array, _: Array) -> Point[Array]:
        network.assign_hidden(first + change)
        features = np.einsum("dkbp,dpf->kbpf", mix, network.features(grid.time).numpy())
        span, triangle = np.linalg.qr(np.hstack([*(weights @ features), decay]))
        reached = span.mT @ wanted[..., None]
        output = np.linalg.solve(triangle, reached)[..., 0]

        def jacobian() -> Array:
            seeds = np.einsum("dkbp,bu->dpkbu", mix, output[:, 2:])
            seeds = seeds.reshape(3, grid.points, 2 * len(output), -1)
            pointwise = network.hidden_jacobian(grid.time, seeds).numpy().transpose(1, 0, 2)
            rows = np.hstack(list(weights @ pointwise.reshape(*mix.shape[1:], -1)))
            projected = -span @ (span[:, : rows.shape[1]].mT @ rows)
            projected[:, : rows.shape[1]] += rows
            return np.asarray(projected.reshape(wanted.size, -1))

        return Point(change, ((span @ reached)[..., 0] - wanted).ravel(), jacobian, output.T)

    start = at(np.zeros_like(first), network.output.numpy())
    steps = int(np.clip(2 + np.log(1 + start.cost) / 2, 2, 8))  # each gains a factor of about 3
    path = minimise(at, start, steps=steps, tolerance=0, damping=1e-3, reach=0.05)
    network.assign_hidden(first + path[-1].unknowns)
    network.output.assign(path[-1].state)
