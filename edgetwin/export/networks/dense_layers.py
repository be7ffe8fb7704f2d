"""Fully connected layers over integers."""

import math
from dataclasses import dataclass

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edgetwin.arrays import Array, IntArray
from edgetwin.export.networks.graph import Operator, Unsupported
from edgetwin.export.networks.multipliers import q64_multiplier, signed_words
from edgetwin.export.networks.program import GROUP, Buffer, Program, RowOf, groups, padded
from edgetwin.litert import Values


@dataclass(frozen=True)
class Layout:
    """A fully connected operator's constants, and how many rows it is applied to."""

    weights: Values  # (neurons, inputs)
    bias: Values
    rows: int


def dense_layout(operator: Operator) -> Layout:
    """The constants of a FULLY_CONNECTED operator, once their shapes agree."""
    source, weights, *rest = operator.inputs
    if weights.data is None or (rest and rest[0].data is None):
        raise Unsupported("its weights or bias are not constant")
    if getattr(operator.options, "weightsFormat", 0):
        raise Unsupported("its weights are shuffled")
    neurons, inputs = weights.shape if len(weights.shape) == 2 else (0, 1)
    bias = np.ravel(np.asarray(rest[0].data)) if rest else np.zeros(neurons, np.int64)
    rows, extra = divmod(source.size, inputs)
    if extra or len(bias) != neurons or operator.output.size != rows * neurons:
        raise Unsupported("the shapes of its tensors do not agree")
    return Layout(weights.data, bias, rows)


def dense_output(program: Program, operator: Operator, layout: Layout) -> RowOf:
    """Each row's last group may run into the next row, which is written after it."""
    neurons = len(layout.bias)
    size = operator.output.size + -neurons % GROUP
    return RowOf(program.output(operator.output, size, size % GROUP == 0), neurons)


def compile_dense(program: Program, operator: Operator) -> int:
    """Add a quantised layer without its limits. Returns the zero point still to be added."""
    source, kernel = operator.inputs[:2]
    layout, result = dense_layout(operator), operator.output
    neurons, inputs = layout.weights.shape
    if kernel.dtype != "int8" or kernel.zero or len(kernel.scales) not in (1, neurons):
        raise Unsupported(f"its weights are {kernel.dtype}, and must be symmetric int8")
    if source.dtype == "uint8" or result.dtype != source.dtype:
        raise Unsupported(f"it maps {source.dtype} to {result.dtype}")
    bias_type = operator.inputs[2].dtype if len(operator.inputs) == 3 else None
    if bias_type not in (None, "int32", "int64" if source.dtype == "int16" else "int32"):
        raise Unsupported(f"it has {source.dtype} inputs and a bias of {bias_type}")
    weights = layout.weights.astype(np.int64)
    bias = layout.bias - source.zero * weights.sum(axis=1)
    factors = np.broadcast_to(source.scale * kernel.scales / result.scale, neurons)
    largest_input = -np.iinfo(source.dtype).min
    reach = np.abs(bias.astype(np.float64)) + largest_input * np.abs(weights).sum(axis=1)
    asked = getattr(operator.options, "quantizedBiasType", 0) == schema.TensorType.INT32
    if (source.dtype == "int8" or bias_type == "int32" or asked) and reach.max() >= 2**31:
        raise Unsupported("its sums can overflow LiteRT's 32 bits, and need 16x8 with int64 biases")
    if reach.max() >= 2**53:
        raise Unsupported("its bias is beyond 53 bits")
    found = [q64_multiplier(f, int(r)) for f, r in zip(factors.tolist(), reach, strict=True)]
    multipliers = [multiplier for multiplier in found if multiplier is not None]
    if len(multipliers) < neurons or (result.zero and result.dtype == "int16"):
        _general_layer(program, operator, layout, bias, factors)
        return 0
    if layout.rows == 1 or inputs % GROUP == 0:
        values = program.fill(program.read(source))
    else:  # each row must start on a word
        values = program.read(source, padded(np.arange(source.size).reshape(-1, inputs), 1, GROUP))
    target = dense_output(program, operator, layout)
    fast_layer(program, values, weights, bias, multipliers, target, layout.rows)
    return result.zero


def fast_layer(
    program: Program,
    source: Buffer,
    weights: IntArray,
    bias: IntArray,
    multipliers: list[int],
    target: Buffer | RowOf,
    rows: int = 1,
) -> None:
    """Call the kernel whose sums have 32 bits and whose multipliers are in Q64."""
    count, quads = groups(weights.shape[0]), groups(weights.shape[1])
    # Axes: group, half of the group, neuron of the half, pair of inputs, input of the pair.
    blocks = padded(weights, GROUP, GROUP).reshape(count, 2, 2, 2 * quads, 2)
    ordered = blocks.transpose((0, 3, 1, 4, 2) if program.byte_weights else (0, 3, 1, 2, 4))
    words = padded(np.array([signed_words(multiplier) for multiplier in multipliers]), GROUP, 1)
    constants = np.hstack([padded(bias, GROUP).reshape(count, -1), words.reshape(count, -1)])
    stored = "int8" if program.byte_weights else "int16"
    if program.byte_weights:
        program.headers.add("et_dsp_bytes.h")
    name = f"{program.symbol}_dense"
    program.definitions[f"ET_DEFINE_DENSE({name}, {stored}_t, et_accumulate_{stored})"] = None
    program.call(
        "et_dense.h",
        name,
        RowOf(source, GROUP * quads),
        quads,
        program.table(f"{stored}_t", ordered.ravel().tolist()),
        program.table("int32_t", constants.ravel().tolist()),
        target,
        count,
        rows=rows,
    )


def _general_layer(
    program: Program, operator: Operator, layout: Layout, bias: IntArray, factors: Array
) -> None:
    neurons, inputs = layout.weights.shape
    cells = [
        f"{{INT64_C({offset}), UINT64_C({int(math.ldexp(fraction, 64))}), {64 - exponent}}}"
        for offset, (fraction, exponent) in zip(
            bias.tolist(), map(math.frexp, factors), strict=True
        )
    ]
    stored = "int8_t" if program.byte_weights else "int16_t"
    name = f"{program.symbol}_general_dense"
    program.definitions[f"ET_DEFINE_GENERAL_DENSE({name}, {stored})"] = None
    program.call(
        "et_dense.h",
        name,
        RowOf(program.read(operator.inputs[0]), inputs),
        inputs,
        program.table(stored, layout.weights.ravel().tolist()),
        program.table("et_neuron", cells),
        operator.output.zero,
        RowOf(program.output(operator.output), neurons),
        neurons,
        rows=layout.rows,
    )
