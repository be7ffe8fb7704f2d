"""Operators that read or write float32."""

import numpy as np

from edgetwin.export.networks.dense_layers import dense_layout, dense_output
from edgetwin.export.networks.graph import LIMITS, Operator, Unsupported
from edgetwin.export.networks.program import (
    GROUP,
    Buffer,
    Program,
    RowOf,
    float_literal,
    groups,
    padded,
)

HEADER = "et_float_ops.h"


def compile_dense(program: Program, operator: Operator) -> None:
    """FULLY_CONNECTED, with its activation."""
    if {tensor.dtype for tensor in (*operator.inputs, operator.output)} != {"float32"}:
        raise Unsupported("it has float inputs and integer weights (dynamic-range quantisation)")
    layout = dense_layout(operator)
    neurons, inputs = layout.weights.shape
    constants = padded(np.column_stack([layout.weights, layout.bias]), GROUP, 1)
    ordered = constants.reshape(-1, GROUP, inputs + 1).transpose(0, 2, 1)
    source = RowOf(program.read(operator.inputs[0]), inputs)
    table = program.table("float", ordered.ravel().tolist())
    target = dense_output(program, operator, layout)
    arguments = source, inputs, table, target, groups(neurons)
    program.call(HEADER, "et_dense_f32", *arguments, rows=layout.rows)
    _limit(program, operator.activation, target.buffer, target.buffer, operator.output.size)


def compile_binary(program: Program, operator: Operator, operands: list[Buffer]) -> None:
    """ADD or MUL, of `operands` that have the output's shape."""
    target, size = program.output(operator.output), operator.output.size
    program.call(HEADER, f"et_{operator.name.lower()}_f32", *operands, target, size)
    _limit(program, operator.activation, target, target, size)


def compile_softmax(program: Program, operator: Operator, beta: float) -> None:
    """SOFTMAX along the last axis."""
    source, depth = operator.inputs[0], operator.inputs[0].shape[-1]
    values, target = (
        RowOf(program.read(source), depth),
        RowOf(program.output(operator.output), depth),
    )
    arguments = values, float_literal(beta), target, depth
    program.call(HEADER, "et_softmax_f32", *arguments, rows=source.size // depth)


def compile_unary(program: Program, operator: Operator) -> None:
    """An activation, QUANTIZE from float, or DEQUANTIZE."""
    source, result = operator.inputs[0], operator.output
    values, target = program.read(source), program.output(result)
    if operator.name in LIMITS:
        _limit(program, operator.name, values, target, result.size)
    elif operator.name == "QUANTIZE":
        constants = float_literal(result.scale), result.zero, *result.limits()
        program.call(HEADER, "et_quantise", values, *constants, target, result.size)
    elif operator.name == "DEQUANTIZE":
        scale = float_literal(source.scale)
        program.call(HEADER, "et_dequantise", values, scale, source.zero, target, result.size)
    else:
        program.call(HEADER, f"et_{operator.name.lower()}_f32", values, target, result.size)


def _limit(program: Program, activation: str, values: Buffer, target: Buffer, size: int) -> None:
    if activation in LIMITS:
        bounds = map(float_literal, np.minimum(LIMITS[activation], np.finfo(np.float32).max))
        program.call(HEADER, "et_limit_f32", values, *bounds, target, size)
