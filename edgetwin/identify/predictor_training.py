"""Trains the predictor on the swing equation's residual alone. It never sees a solution."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from edgetwin.arrays import Array
from edgetwin.dense import DenseNetwork, Layer, Signal
from edgetwin.filter_setup import FilterSetup
from edgetwin.identify.fit import Fit
from edgetwin.identify.predictor import MOST_STATES, Form, Predictor
from edgetwin.identify.quiet_tensorflow import tf
from edgetwin.identify.soap import ROUND, minimise
from edgetwin.measurements import Measurements
from edgetwin.progress import progress

REACH = 3.0  # the trained range, in recorded swings
MOST_GAIN = 4.0  # the norm of an output's weights, in its own standard deviations
BATCH = 192
POOL = 50_000  # collocation points from which batches are drawn
# Up to so many states: the widths of the hidden layers, and the rounds of training.
_SIZES = {3: ((16, 16), 150), 6: ((20, 28), 1000), MOST_STATES: ((32, 48), 200)}


def train_predictor(setup: FilterSetup, record: Measurements, fit: Fit, seed: int) -> Predictor:
    """A predictor for half to twice the commissioned parameters, and thrice the recorded swing."""
    form, random = Form.of(setup), np.random.default_rng(seed)
    low, high = _ranges(form, setup, record, fit)
    problem = _Problem(form, (high + low) / 2, (high - low) / 2, random)
    widths, rounds = next(size for most, size in _SIZES.items() if form.model.states <= most)
    sizes = pairwise((len(low), *widths, form.model.states**2))
    start = [random.normal(0, 1 / math.sqrt(a), (a + 1, b)) for a, b in sizes]
    start[-1] *= 0.1

    def batches() -> Any:
        return problem.pool.take(random.integers(POOL, size=(ROUND, BATCH)), axis=0)

    with progress("Training the predictor", rounds) as advance:
        matrices = minimise(problem.loss, start, batches, rounds, advance)
    network = DenseNetwork(
        inputs=_input_signals(form, problem.middle, problem.half),
        outputs=_output_signals(form, problem.entry_scale),
        input_ranges=tuple(zip(low, high, strict=True)),
        output_ranges=tuple((-size, size) for size in problem.entry_scale.ravel()),
        layers=tuple(Layer(weights=m[:-1].tolist(), bias=m[-1].tolist()) for m in matrices),
    )
    return Predictor(form, network)


def _ranges(form: Form, setup: FilterSetup, record: Measurements, fit: Fit) -> tuple[Array, Array]:
    """The lowest and the highest of each input."""
    model, machines = form.model, form.model.swing.machines
    relative = model.relative(fit.angle)[:, form.angles]
    relative -= math.tau * np.rint(relative.mean(axis=0) / math.tau)
    surplus = record.power - model.swing.electrical_power(fit.angle, model.swing.a)
    speed = fit.speed[:, machines]
    centre = np.array([p.coordinate(p.value) for p in setup.parameters])
    parts = (
        _widened(relative, 0).clip(-math.pi, math.pi),
        _widened(np.vstack([speed, -speed]), 0),
        np.array([centre - 0.505, centre + 1.01]),
        _widened(record.power, np.abs([surplus, record.power / 2]).max(axis=(0, 1))),
        np.array([[0], [1]]),
    )
    low, high = np.hstack(parts)
    return low, high


def _widened(values: Array, least_swing: Array | float) -> Array:
    """A bus that hardly moved in the record may move like the others next time."""
    swing = np.maximum(np.ptp(values, axis=0), least_swing)
    half = REACH / 2 * np.maximum(swing, max(swing.max(initial=0) / 2, 1e-4))
    middle = (values.max(axis=0) + values.min(axis=0)) / 2
    return np.array([middle - half, middle + half])


@dataclass
class _Problem:
    """Collocation points, and the residual on them."""

    form: Form
    middle: Array
    half: Array
    random: np.random.Generator

    def __post_init__(self) -> None:
        form, model = self.form, self.form.model
        # A little beyond the range, so that its faces are learnt as well as its inside.
        unit = np.clip(self.random.uniform(-1.15, 1.15, (POOL, len(self.half))), -1, 1)
        inputs = self.middle + self.half * unit
        points, power, span = form.situations(inputs)
        coordinates, states = np.hsplit(points, [len(model.scale)])
        parameters, rates = model.parameters(coordinates), form.rates(points, power)
        rate_scale = np.sqrt(np.mean(rates**2, axis=0))
        self.change_scale = self._change_scale(rate_scale)
        self.entry_scale = np.outer(self.change_scale, 1 / rate_scale) / math.sqrt(model.states)
        pace = ((span + form.knee * form.horizon) / (1 + form.knee - inputs[:, -1]))[:, None]
        drive = rates / rate_scale / math.sqrt(model.states)
        weight = self._weight(coordinates, parameters, pace)
        columns = unit, inputs[:, -1:], pace, drive, states, parameters, power, weight
        self.widths = [column.shape[1] for column in columns]
        self.pool = np.hstack(columns).astype(np.float32)

    def loss(self, matrices: Sequence[Any], batch: Any) -> Any:
        """The mean square of the weighted residual."""
        model, count = self.form.model, self.form.model.states
        unit, w, pace, drive, state, parameters, power, weight = tf.split(batch, self.widths, 1)
        outputs = _with_slope(matrices, unit)
        matrix, slope = (
            tf.reduce_sum(tf.reshape(each, (-1, count, count)) * drive[:, None], axis=2)
            for each in outputs
        )
        future = state + w * matrix * self.change_scale
        rate = (matrix + w * slope) * self.change_scale / pace
        by_machine = np.eye(model.buses)[model.swing.machines]
        (angle, speed), (turning, acceleration) = (
            tf.split(each, [model.buses, len(by_machine)], 1) for each in (future, rate)
        )
        every_speed = speed @ by_machine + turning * (1 - by_machine.sum(axis=0))
        imbalance = model.swing.residual(
            angle, every_speed, acceleration @ by_machine, parameters, power, tf
        )
        residual = tf.concat([imbalance, turning @ by_machine.T - speed], axis=1)
        return tf.reduce_mean(tf.square(residual * weight)) + _cancelling(matrices[-1], outputs[0])

    def _settling(self, coordinates: Array) -> Array:
        """(..., buses): the rate (1/s) at which an error in a bus's own equation dies away."""
        model = self.form.model
        _, slope, damping = model.rate_terms
        rate: Array = damping.copy()
        rate[model.loads] = slope[model.loads]
        return rate * coordinates[..., model.divisor]

    def _change_scale(self, rate_scale: Array) -> Array:
        """About how far each state moves within the horizon."""
        model, machines = self.form.model, self.form.model.swing.machines
        rates = self._settling(np.ones_like(model.scale)) + model.rate_terms[0] / 2
        time = 1 / (1 / self.form.horizon + rates)
        speed = math.tau * rate_scale[model.buses :] * time[machines]
        angle = rate_scale[: model.buses] * time
        angle[machines] = np.hypot(rate_scale[machines], speed / 2) * self.form.horizon
        return np.append(np.maximum(angle, np.median(angle)), speed)

    def _weight(self, coordinates: Array, parameters: Array, pace: Array) -> Array:
        """Turns each residual into the error that it would leave, in units of that change."""
        model, machines = self.form.model, self.form.model.swing.machines
        moved = self.change_scale[: model.buses].copy()
        moved[model.loads] /= 2  # an error in a load's angle soon shows in the machines' speeds
        moved[machines] = self.change_scale[model.buses :]
        lasting = 1 / (1 / pace + self._settling(coordinates))
        buses = lasting / parameters[:, model.divisor] / moved
        return np.hstack([buses, pace / self.change_scale[machines]])


def _with_slope(matrices: Sequence[Any], unit: Any) -> tuple[Any, Any]:
    """The network's outputs, and their derivative by w: half the range of its last input."""
    value, slope = unit @ matrices[0][:-1] + matrices[0][-1], 2 * matrices[0][-2]
    for matrix in matrices[1:]:
        hidden = tf.tanh(value)
        value, slope = hidden @ matrix[:-1] + matrix[-1], (slope * (1 - hidden**2)) @ matrix[:-1]
    return value, slope


def _cancelling(last: Any, outputs: Any) -> Any:
    """A penalty on weights that nearly cancel, which the device's 16 bits could not hold."""
    gains = tf.reduce_sum(tf.square(last[:-1]), axis=0) / tf.math.reduce_variance(outputs, axis=0)
    return 1e-4 * tf.reduce_mean(tf.square(tf.nn.relu(tf.math.log(gains / MOST_GAIN**2))))


def _input_signals(form: Form, middle: Array, half: Array) -> tuple[Signal, ...]:
    model, buses = form.model, form.model.swing.buses
    references = [f"less delta_{buses[k]}" if k >= 0 else "" for k in model.islands]
    coordinates = zip(model.swing.parameter_names, model.scale, model.inverse, strict=True)
    warp = f"t (1 + k) / (t + k) for k = {form.knee:.9g} and t = time ahead / {form.horizon:.9g} s"
    described = (
        *((f"delta_{buses[k]}", "rad", references[k]) for k in form.angles),
        *((f"omega_{buses[k]}", "rad/s", "") for k in model.swing.machines),
        *(
            (name, "1", f"as {scale:.9g} / value" if inverse else f"as value / {scale:.9g}")
            for name, scale, inverse in coordinates
        ),
        *((f"power_{bus}", "p.u.", "less any metered power") for bus in buses),
        ("w", "1", warp),
    )
    return tuple(
        Signal(name=name, unit=unit, note=note, offset=offset, scale=scale)
        for (name, unit, note), offset, scale in zip(described, middle, half, strict=True)
    )


def _output_signals(form: Form, scale: Array) -> tuple[Signal, ...]:
    buses = form.model.swing.buses
    machines = [buses[k] for k in form.model.swing.machines]
    states = [(f"delta_{b}", "rad") for b in buses] + [(f"omega_{b}", "rad/s") for b in machines]
    rates = [(f"omega_{b}", "rad/s") for b in buses] + [(f"rocof_{b}", "Hz/s") for b in machines]
    return tuple(
        Signal(
            name=f"{state}_by_{rate}",
            unit=f"({unit}) / ({per})",
            scale=scale[i, j],
            note=f"times w and the present {rate}, it adds to {state}",
        )
        for i, (state, unit) in enumerate(states)
        for j, (rate, per) in enumerate(rates)
    )
