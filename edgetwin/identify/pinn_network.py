"""The TensorFlow network from time to angles, with its derivatives in time and in its weights."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from edgetwin.arrays import Array
from edgetwin.identify.quadrature import graded
from edgetwin.identify.quiet_tensorflow import tf
from edgetwin.identify.windows import Window

Tensor: TypeAlias = Any
Layers: TypeAlias = list[tuple[Array, Array]]  # (weights, bias), as Keras holds them

_OVERHANG = 0.09  # share of the units that stand beyond each end of the window
_STEEPNESS = 0.42  # per spacing: steeper steps ripple, flatter ones need large output weights
_GAIN = 0.4  # of the later layers, which start nearly linear


def staircase(widths: Sequence[int], grading: float, seed: int) -> Layers:
    """Hidden layers whose last units start as smooth steps, spread over the times −1 to 1."""
    random, count = np.random.default_rng(seed), min(widths)
    share, spacing = np.linspace(-_OVERHANG, 1 + _OVERHANG, count, retstep=True)
    place, slope = graded(share, grading)
    centres = np.append(2 * place - 1, random.uniform(-1, 1, widths[0] - count))
    slopes = _STEEPNESS / (2 * spacing * slope)
    slopes = np.append(slopes, random.uniform(0.3, 1, widths[0] - count) * slopes.min())
    layers = [(slopes[None], -slopes * centres)]
    for before, after in pairwise(widths):
        weights = random.normal(0, 1e-3, (before, after))
        weights[:, count:] *= 100
        weights[:count, :count] += _GAIN * np.eye(count)
        layers.append((weights, np.zeros(after)))
    return layers


class TrajectoryNetwork:
    """Dense tanh layers, then a linear one that also sees the time itself, for drifting angles."""

    def __init__(self, window: Window, hidden: Layers, buses: int) -> None:
        self.window = window
        self.hidden = [(tf.Variable(weights), tf.Variable(bias)) for weights, bias in hidden]
        self.output = tf.Variable(np.zeros((2 + len(hidden[-1][1]), buses)))  # bias, ramp, units

    @property
    def variables(self) -> list[Tensor]:
        return [*(variable for layer in self.hidden for variable in layer), self.output]

    def __call__(self, time: Tensor) -> Tensor:
        """(3, times, buses): angle (rad), speed and acceleration at `time` (s)."""
        return self.features(time) @ self.output

    def features(self, time: Tensor) -> Tensor:
        """(3, times, 2 + units): what the output layer sees, and two derivatives in time."""
        passed = self._forward(time)[0]
        one = tf.ones_like(passed[0]) * np.array([1.0, 0, 0])[:, None, None]
        return tf.concat([one, passed[0], passed[-1]], axis=-1)

    def hidden_weights(self) -> Array:
        """All hidden weights and biases as one vector."""
        return np.concatenate([variable.numpy().ravel() for variable in self.variables[:-1]])

    def assign_hidden(self, vector: Array) -> None:
        start = 0
        for variable in self.variables[:-1]:
            size = variable.shape.num_elements()
            variable.assign(vector[start : start + size].reshape(variable.shape))
            start += size

    def hidden_jacobian(self, time: Array, seeds: Array) -> Tensor:
        """(times, rows, hidden weights): the slope of Σ seeds · units, at each time by itself.

        `seeds` is (3, times, rows, units), on the last hidden layer's value and derivatives.
        One backward pass serves all times, where a gradient tape would need one for each.
        """
        passed, sums = self._forward(time)
        back, parts = tf.constant(seeds), []
        for index in reversed(range(len(self.hidden))):
            y, (_, rate, bend) = passed[index + 1][0, :, None], tf.unstack(sums[index][:, :, None])
            s, (value_seed, rate_seed, bend_seed) = 1 - y * y, tf.unstack(back)
            curve = 2 * y * bend + 2 * (1 - 3 * y * y) * rate * rate
            back = s * tf.stack(
                [
                    value_seed - 2 * y * rate * rate_seed - curve * bend_seed,
                    rate_seed - 4 * y * rate * bend_seed,
                    bend_seed,
                ]
            )
            inputs = tf.transpose(passed[index], [1, 2, 0])[:, None]
            in_weights = inputs @ tf.transpose(back, [1, 2, 0, 3])
            parts += [back[0], tf.reshape(in_weights, (*seeds.shape[1:3], -1))]
            back = tf.matmul(back, self.hidden[index][0], transpose_b=True)
        return tf.concat(parts[::-1], axis=-1)

    def dense_layers(self, time: Array) -> Layers:
        """The same function as plain dense layers: the units take over the ramp across `time`."""
        features, output = self.features(time)[0].numpy(), self.output.numpy()
        others = np.delete(features, 1, axis=1)
        ramp = np.linalg.lstsq(others, features[:, 1], rcond=1e-6)[0]
        last = np.delete(output, 1, axis=0) + np.outer(ramp, output[1])
        return [*((w.numpy(), b.numpy()) for w, b in self.hidden), (last[1:], last[0])]

    def _forward(self, time: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """The input and each layer's output; and each layer's sums. All are (3, times, width)."""
        x = tf.convert_to_tensor(self.window.scaled(time))[:, None]
        passed = [tf.stack([x, tf.ones_like(x) * (2 / self.window.length), tf.zeros_like(x)])]
        sums = []
        for weights, bias in self.hidden:
            sums.append(passed[-1] @ weights)
            value, rate, bend = tf.unstack(sums[-1])
            y = tf.tanh(value + bias)
            s = 1 - y * y
            passed.append(tf.stack([y, s * rate, s * (bend - 2 * y * rate * rate)]))
        return passed, sums
