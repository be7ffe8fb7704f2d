"""Store a trained network: as JSON for our own compiler, and as .tflite for stock runtimes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgetwin.arrays import Array
from edgetwin.dense import DenseNetwork, Layer, Signal, Span
from edgetwin.litert import ModelWriter, run_float
from edgetwin.progress import log

MAX_ROWS = 4000
HEADROOM = 1.25  # of a tensor's range over what the sample reaches
MAX_OUTPUT_GAIN = 16  # the outputs share 16 bits, of which this costs four
TANH_FLAT = 8.0  # beyond this, tanh is 1 to 16 bits


@dataclass(frozen=True)
class Report:
    """The quantised .tflite under LiteRT, against the trained network."""

    quantised_error: float  # the worst, as a share of an output's range


def write_networks(
    folder: Path,
    name: str,
    layers: Sequence[tuple[Array, Array]],
    inputs_sample: Array,
    inputs: Sequence[Signal],
    outputs: Sequence[Signal],
) -> Report:
    """Write `<name>.json`, `<name>_float.tflite` and `<name>_quantised.tflite` into `folder`.

    `layers` holds (weights, bias) as Keras does. The rows of `inputs_sample` span the valid range.
    Both .tflite files take and give float32 in real units.
    """
    network = _network(layers, inputs_sample, inputs, outputs)
    recorded = inputs_sample[:: -(-len(inputs_sample) // MAX_ROWS)]
    # Rows between those of a short record keep the refit from following only the record.
    sample = np.vstack([recorded, network.spread_inputs(MAX_ROWS // 4)])
    quantised = _quantised_model(network, sample)
    unseen = np.vstack([recorded, network.spread_inputs(MAX_ROWS // 4, seed=1)])
    error = float(network.error_shares(run_float(quantised, unseen), network(unseen)).max())
    stored = network.model_copy(update={"quantised_error": error})
    (folder / f"{name}.json").write_text(stored.model_dump_json() + "\n", "utf-8")
    (folder / f"{name}_float.tflite").write_bytes(_float_model(network))
    (folder / f"{name}_quantised.tflite").write_bytes(quantised)
    log.info("%s_quantised.tflite is within %.2g%% of each output's range.", name, 100 * error)
    return Report(error)


def _network(
    layers: Sequence[tuple[Array, Array]],
    sample: Array,
    inputs: Sequence[Signal],
    outputs: Sequence[Signal],
) -> DenseNetwork:
    def ranges(rows: Array) -> tuple[tuple[float, float], ...]:
        return tuple(zip(rows.min(axis=0).tolist(), rows.max(axis=0).tolist(), strict=True))

    network = DenseNetwork(
        inputs=tuple(inputs),
        outputs=tuple(outputs),
        input_ranges=ranges(sample),
        output_ranges=((-1.0, 1.0),) * len(outputs),
        layers=tuple(Layer(weights=w.tolist(), bias=b.tolist()) for w, b in layers),
    )
    return network.model_copy(update={"output_ranges": ranges(network(sample))})


def _float_model(network: DenseNetwork) -> bytes:
    writer = ModelWriter()
    entry, value = _write_entry(writer, network)
    for index, (weights, bias) in enumerate(network.unit_layers()):
        if index:
            value = writer.operator("TANH", [value], writer.tensor("float32", (1, len(weights))))
        constants = [writer.constant(array.astype(np.float32)) for array in (weights.T, bias)]
        output = writer.tensor("float32", (1, len(bias)))
        value = writer.operator(
            "FULLY_CONNECTED", [value, *constants], output, fusedActivationFunction=0
        )
    return writer.content([entry], [_write_exit(writer, network, value, 1.0)])


def _quantised_model(network: DenseNetwork, sample: Array) -> bytes:
    """16-bit activations and 8-bit weights with one scale a layer, which CMSIS-NN also accepts."""
    writer = ModelWriter()
    entry, value = _write_entry(writer, network)
    step = 2.0**-15
    shape = (1, len(network.inputs))
    value = writer.operator("QUANTIZE", [value], writer.tensor("int16", shape, step))
    exact = rounded = Span.of(network.input_ranges).to_unit(sample)
    layers = network.unit_layers()
    # Each output is scaled so that its weights fill 8 bits; the float exit undoes that.
    largest = np.abs(layers[-1][0]).max(axis=0) + 1e-9
    gain = np.minimum(largest.max() / largest, MAX_OUTPUT_GAIN)
    layers[-1] = layers[-1][0] * gain, layers[-1][1] * gain
    for index, (weights, bias) in enumerate(layers):
        hidden, shape = index < len(layers) - 1, (1, len(bias))
        sums = exact @ weights + bias
        integers, weight_step, bias = _refit(rounded, sums, weights)
        exact, rounded = np.tanh(sums), np.tanh(rounded @ integers * weight_step + bias)
        bias_step = step * weight_step
        constants = [
            writer.constant(integers.T.astype(np.int8), weight_step),
            writer.constant(np.rint(bias / bias_step).astype(np.int64), bias_step),
        ]
        reach = max(HEADROOM * float(np.abs(sums).max()), 1.0)
        output = writer.tensor("int16", shape, (min(reach, TANH_FLAT) if hidden else reach) * step)
        value = writer.operator(
            "FULLY_CONNECTED", [value, *constants], output, 7, fusedActivationFunction=0
        )
        if hidden:
            value = writer.operator("TANH", [value], writer.tensor("int16", shape, step), 3)
    value = writer.operator("DEQUANTIZE", [value], writer.tensor("float32", shape), 3)
    return writer.content([entry], [_write_exit(writer, network, value, gain)])


def _refit(inputs: Array, sums: Array, weights: Array) -> tuple[Array, float, Array]:
    """8-bit weights, their step and a bias that give `sums` from the rounded layers' `inputs`.

    Weights are rounded one input at a time. After each, least squares lets those not yet rounded
    make up for the error, and for that of the layers before.
    """
    centred = inputs - inputs.mean(axis=0)
    gram = centred.T @ centred
    ridge = (1e-5 * np.trace(gram) / len(gram) + 1e-12) * np.eye(len(gram))
    wanted: Array = np.linalg.solve(gram + ridge, centred.T @ sums + ridge @ weights)
    step = float(np.float32(max(np.abs(wanted).max(), 1e-6) / 127))
    coupling = np.linalg.cholesky(np.linalg.inv(gram + ridge))
    integers = np.zeros_like(wanted)
    for row in range(len(wanted)):
        integers[row] = np.clip(np.rint(wanted[row] / step), -127, 127)
        error = wanted[row] - integers[row] * step
        wanted[row:] -= np.outer(coupling[row:, row] / coupling[row, row], error)
    return integers, step, (sums - inputs @ integers * step).mean(axis=0)


def _write_entry(writer: ModelWriter, network: DenseNetwork) -> tuple[int, int]:
    """The input in real units, and the same scaled to -1..1."""
    span = Span.of(network.input_ranges)
    entry = writer.tensor("float32", (1, len(span.half)))
    centred = _write_with(writer, "ADD", entry, -span.middle)
    return entry, _write_with(writer, "MUL", centred, 1 / span.half)


def _write_exit(writer: ModelWriter, network: DenseNetwork, value: int, gain: Array | float) -> int:
    span = Span.of(network.output_ranges)
    scaled = _write_with(writer, "MUL", value, span.half / gain)
    return _write_with(writer, "ADD", scaled, span.middle)


def _write_with(writer: ModelWriter, operator: str, value: int, constants: Array) -> int:
    operands = [value, writer.constant(constants[None].astype(np.float32))]
    output = writer.tensor("float32", (1, len(constants)))
    return writer.operator(operator, operands, output, fusedActivationFunction=0)
