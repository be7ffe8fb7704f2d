"""The PINN as Stiasny et al. (2021) train it: one network, an unweighted loss, and Adam on
batches that grow. It is here for comparison; it is slow, and often stops short of the optimum."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from edgetwin.arrays import Array
from edgetwin.errors import InputError
from edgetwin.identify.collocation import Solution, solve
from edgetwin.identify.loss import Weighting
from edgetwin.identify.pinn import Pinn
from edgetwin.identify.pinn_network import Tensor, TrajectoryNetwork
from edgetwin.identify.quiet_tensorflow import tf
from edgetwin.identify.record import Record
from edgetwin.identify.windows import Window
from edgetwin.progress import progress

SCHEDULE = ((200, 100), (400, 200), (800, 400), (2000, 1000), (4000, 4000))  # batch, epochs
_POINTS_PER_FRAME = 20
_MOST_FRAMES = 5000


def train_by_adam(
    record: Record, start: Solution, widths: Sequence[int], points: int | None, seed: int
) -> Pinn:
    """Weights start at random and parameters at 1. `start` serves only to judge the result."""
    time, random = record.measurements.time, np.random.default_rng(seed)
    if len(time) > _MOST_FRAMES:
        raise InputError(
            f"--optimizer adam takes at most {_MOST_FRAMES:,} frames, and this window has "
            f"{len(time):,}. Shorten it with --from and --to, or use the default optimizer."
        )
    network = _glorot_network(record, widths, random)
    logarithms = tf.Variable(np.zeros(len(record.swing.parameter_names)))
    table = _table(record, points or _POINTS_PER_FRAME * len(time))
    epoch, history = _epoch(record, network, logarithms, table), []
    with progress("Training the PINN by Adam", sum(epochs for _, epochs in SCHEDULE)) as advance:
        for batch, epochs in SCHEDULE:
            for _ in range(epochs):
                epoch(tf.constant(random.permutation(len(table[0]))), tf.constant(batch))
                history.append(np.exp(logarithms.numpy()))
                advance(1)
    # The network can follow the data without obeying the equations, so the fit that is judged
    # is the best motion that does obey them, with these parameters.
    held = solve(start.motion, Weighting(record, start.noise, history[-1], 1), steps=0)
    fit = replace(
        held, history=np.array(history), doubt=start.doubt, inflation=start.inflation
    ).as_fit(record)
    # Where Adam stopped short of the optimum, that distance is part of its error.
    short = fit.parameters - start.parameters
    return Pinn([network], replace(fit, covariance=fit.covariance + np.outer(short, short)))


def _glorot_network(
    record: Record, widths: Sequence[int], random: np.random.Generator
) -> TrajectoryNetwork:
    time, buses = record.measurements.time, len(record.swing.buses)
    layers = [
        (random.uniform(-1, 1, shape) * np.sqrt(6 / sum(shape)), np.zeros(shape[1]))
        for shape in pairwise([1, *widths, buses])
    ]
    frames = slice(0, len(time))
    network = TrajectoryNetwork(
        Window(time[0], time[-1], frames, frames, False), layers[:-1], buses
    )
    network.output.assign(np.vstack([np.zeros((2, buses)), layers[-1][0]]))
    return network


def _table(record: Record, points: int) -> list[Array]:
    """Frames, then collocation points: time, measurements, their weights, and power."""
    frames, power = record.measurements.time, record.measurements.power
    time = np.concatenate([frames, np.linspace(frames[0], frames[-1], points)])
    values = np.pad(record.values, ((0, 0), (0, points), (0, 0)), constant_values=np.nan)
    values = values.transpose(1, 0, 2)
    held = power[np.searchsorted(frames, time, "right") - 1]
    return [time, np.nan_to_num(values), ~np.isnan(values) / len(frames), held]


def _epoch(
    record: Record, network: TrajectoryNetwork, logarithms: Tensor, table: list[Array]
) -> Callable[[Tensor, Tensor], None]:
    variables, rows = [*network.variables, logarithms], len(table[0])
    columns = [tf.constant(column) for column in table]
    optimizer = tf.compat.v1.train.AdamOptimizer()  # Keras's would load all of Keras

    def epoch(order: Tensor, batch: Tensor) -> None:
        for first in tf.range(0, rows, batch):
            time, values, weights, power = (
                tf.gather(column, order[first : first + batch]) for column in columns
            )
            with tf.GradientTape() as tape:
                angle, speed, acceleration = tf.unstack(network(time))
                parameters = tf.exp(logarithms)[None]
                swing = record.swing.residual(angle, speed, acceleration, parameters, power, tf)
                data = weights * (tf.stack([angle, speed], axis=1) - values) ** 2
                loss = tf.reduce_sum(data) + tf.reduce_sum(swing**2) / rows
                loss *= rows / tf.cast(tf.size(time), tf.float64)
            optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))

    traced: Callable[[Tensor, Tensor], None] = tf.function(epoch)
    return traced
