"""A trained perceptron as a .tflite file of 16-bit activations and 8-bit weights."""

from collections.abc import Sequence

import numpy as np

from edgetwin.classifier_model import SCORE_BITS, Perceptron
from edgetwin.compare.contest import Values
from edgetwin.compare.scaler import Scaler
from edgetwin.litert import ModelWriter

HEADROOM = 2  # of an activation's range over what the training rows reach
_INPUT_STEP = 2.0**-15
_NO_ACTIVATION, _RELU = 0, 1  # as the schema numbers them


def quantised(parameters: Sequence[Values], scaler: Scaler, sample: Values) -> Perceptron:
    """`parameters` are each layer's weights and bias in turn, for inputs from `scaler`."""
    layers = [
        (weights.astype(float), bias.astype(float))
        for weights, bias in zip(parameters[::2], parameters[1::2], strict=True)
    ]
    weights, bias = layers[0]
    weights = weights / scaler.deviation[:, None]
    layers[0] = weights / _INPUT_STEP, bias - scaler.mean @ weights

    writer, step = ModelWriter(), _INPUT_STEP
    values = scaler.spans.inputs(sample) * step
    entry = tensor = writer.tensor("int16", (1, values.shape[1]), step)
    for number, (weights, bias) in enumerate(layers, 1):
        hidden = number < len(layers)
        scales = np.maximum(np.abs(weights).max(axis=0), 1e-3) / 127
        integers = np.rint(weights / scales)
        # The bias makes up for the mean of what rounding the weights has changed.
        corrected = bias + values.mean(axis=0) @ (weights - integers * scales)
        constants = [
            writer.constant(integers.T.astype(np.int8), scales),
            writer.constant(np.rint(corrected / (step * scales)).astype(np.int64), step * scales),
        ]
        values = np.maximum(values @ weights + bias, 0)
        step = HEADROOM * max(values.max(), 1) / 2**15 if hidden else 2.0**-SCORE_BITS
        tensor = writer.operator(
            "FULLY_CONNECTED",
            [tensor, *constants],
            writer.tensor("int16", (1, len(bias)), step),
            version=7,
            fusedActivationFunction=_RELU if hidden else _NO_ACTIVATION,
        )
    return Perceptron(scaler.spans, writer.content([entry], [tensor]))
