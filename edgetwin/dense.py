"""A trained dense tanh network, as a model folder stores it."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from edgetwin.arrays import Array
from edgetwin.folder import read_json

TOLERANCE = 1e-3  # of the device's answer, as a share of each output's range


class Signal(BaseModel, frozen=True, allow_inf_nan=False):
    """An input or an output. The layers work on (value - offset) / scale."""

    name: str
    unit: str
    offset: float = 0.0
    scale: float = 1.0
    note: str = ""  # goes into the C header


class Layer(BaseModel, frozen=True, allow_inf_nan=False):
    """h @ weights + bias"""

    weights: list[list[float]]
    bias: list[float]


class DenseNetwork(BaseModel, frozen=True, allow_inf_nan=False):
    """A tanh follows every layer but the last. Ranges are (lowest, highest), in real units."""

    inputs: tuple[Signal, ...]
    outputs: tuple[Signal, ...]
    input_ranges: tuple[tuple[float, float], ...]
    output_ranges: tuple[tuple[float, float], ...]
    layers: tuple[Layer, ...] = Field(min_length=1)
    quantised_error: float | None = None  # of its quantised .tflite: the worst share of a range

    def __call__(self, inputs: Array) -> Array:
        """The outputs for rows of `inputs`, in float64."""
        *hidden, (weights, bias) = self.unit_layers()
        values = Span.of(self.input_ranges).to_unit(inputs)
        for hidden_weights, hidden_bias in hidden:
            values = np.tanh(values @ hidden_weights + hidden_bias)
        return Span.of(self.output_ranges).from_unit(values @ weights + bias)

    def unit_layers(self) -> list[tuple[Array, Array]]:
        """The same layers, rescaled so that each input's and output's range is -1 to 1."""
        layers = [(np.array(layer.weights), np.array(layer.bias)) for layer in self.layers]
        span, (weights, bias) = Span.of(self.input_ranges), layers[0]
        offset, scale = np.array([(signal.offset, signal.scale) for signal in self.inputs]).T
        gain = span.half / scale
        layers[0] = gain[:, None] * weights, bias + (span.middle - offset) / scale @ weights
        span, (weights, bias) = Span.of(self.output_ranges), layers[-1]
        offset, scale = np.array([(signal.offset, signal.scale) for signal in self.outputs]).T
        layers[-1] = weights * scale / span.half, (bias * scale + offset - span.middle) / span.half
        return layers

    def spread_inputs(self, count: int, seed: int = 0) -> Array:
        """Seeded rows over the inputs' ranges, beginning with both ends."""
        unit = np.random.default_rng(seed).uniform(-1, 1, (count, len(self.inputs)))
        unit[0], unit[1] = -1, 1
        low, high = np.array(self.input_ranges).T
        return np.asarray(np.clip(Span.of(self.input_ranges).from_unit(unit), low, high))

    def error_shares(self, outputs: Array, expected: Array) -> Array:
        """Each row's worst error, as a share of that output's range."""
        return np.asarray((abs(outputs - expected) / (2 * Span.of(self.output_ranges).half)).max(1))

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        sizes = [len(self.inputs), *(len(layer.bias) for layer in self.layers)]
        shapes = [np.shape(layer.weights) for layer in self.layers]
        ends = len(self.input_ranges), len(self.output_ranges), len(self.outputs)
        if shapes != list(pairwise(sizes)) or ends != (sizes[0], sizes[-1], sizes[-1]):
            raise ValueError("the sizes of its layers, inputs and outputs do not agree")
        return self


@dataclass(frozen=True)
class Span:
    """Maps each signal's range to -1..1."""

    middle: Array
    half: Array

    @classmethod
    def of(cls, ranges: tuple[tuple[float, float], ...]) -> Self:
        low, high = np.array(ranges).T
        middle = (low + high) / 2
        # A signal that barely moves is given a range that float32 can still resolve.
        half = np.maximum((high - low) / 2, 2e-4 * abs(middle))
        return cls(middle, np.where(half > 0, half, 1e-6))

    def to_unit(self, values: Array) -> Array:
        return (values - self.middle) / self.half

    def from_unit(self, values: Array) -> Array:
        return self.middle + self.half * values


def read_dense(path: Path) -> DenseNetwork:
    """The network in the JSON file at `path`."""
    return read_json(DenseNetwork, path)
