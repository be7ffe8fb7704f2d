"""A .tflite graph as a program: each operator goes to the code for its types."""

import math
from collections.abc import Mapping

import numpy as np

from edgetwin.component import Options
from edgetwin.export.fit import check_fit
from edgetwin.export.networks import float_operators, integer_operators
from edgetwin.export.networks.dense_layers import compile_dense
from edgetwin.export.networks.graph import QUANTISED, Graph, Operator, Tensor, Unsupported
from edgetwin.export.networks.program import C_BYTES, Buffer, Program

# Weights widened to 16 bits need a third fewer instructions. Up to here that costs 8 kB at most.
MAX_WIDENED_WEIGHTS = 8192


def lower(graph: Graph, symbol: str, options: Options, types: Mapping[Tensor, str]) -> Program:
    """`types` holds the C type in which the caller has each input and output."""
    layers = [operator for operator in graph.operators if operator.name == "FULLY_CONNECTED"]
    small = sum(layer.inputs[1].size for layer in layers) <= MAX_WIDENED_WEIGHTS
    program = Program(symbol, not (options.portable or (small and options.optimize == "speed")))
    target = options.target if _all_used(graph) else None
    if target:
        needed = _weight_bytes(graph, program.byte_weights)
        floats = any(operator.output.dtype == "float32" for operator in layers)
        remedy = f"Use a smaller one{', convert it to int8' * floats}"
        check_fit(target, "the network", needed, "flash", remedy)
    for name, tensor in zip(parameters("input", graph.inputs), graph.inputs, strict=True):
        if tensor.dtype == "float32":
            program.values[tensor] = Buffer("float", tensor.size, name=name)
        else:
            value = f"{name}[k]"
            if types[tensor] != f"{tensor.dtype}_t":  # a wider type could hold anything
                program.headers.add("et_dsp.h")
                value = "(int16_t)et_between({}, {}, {})".format(value, *tensor.limits())
            program.loop(tensor.size, f"{{}}[k] = {value};", program.output(tensor))
    pending: dict[Tensor, int] = {}
    for number, operator in enumerate(graph.operators):
        try:
            _compile(program, graph, operator, pending)
        except Unsupported as error:
            raise Unsupported(f"operator {number}, {operator.name}: {error}") from error
    for name, tensor in zip(parameters("output", graph.outputs), graph.outputs, strict=True):
        if tensor.dtype == "float32":
            program.headers.add(float_operators.HEADER)
        value = "et_canonical({}[k])" if tensor.dtype == "float32" else f"({types[tensor]}){{}}[k]"
        program.loop(tensor.size, f"{name}[k] = {value};", program.read(tensor))
    if target:
        needed = program.stack_bytes() + sum(t.size * C_BYTES[ctype] for t, ctype in types.items())
        check_fit(target, "the network", needed, "RAM", "Use narrower layers")
    return program


def parameters(role: str, tensors: tuple[Tensor, ...]) -> list[str]:
    """The C names of a graph's inputs, or of its outputs."""
    return [role] if len(tensors) == 1 else [f"{role}{index}" for index in range(len(tensors))]


def _all_used(graph: Graph) -> bool:
    """If not, a compiler may drop operators, and their sizes say nothing of the image's."""
    read = set(graph.outputs).union(*(operator.inputs for operator in graph.operators))
    return all(operator.output in read for operator in graph.operators)


def _weight_bytes(graph: Graph, byte_weights: bool) -> int:
    """Of the weights that no compiler can drop: those that vary, each table once."""
    sizes = {}
    for operator in graph.operators:
        weights = operator.inputs[1].data if operator.name == "FULLY_CONNECTED" else None
        if weights is not None and weights.size and weights.min() < weights.max():
            width = 4 if weights.dtype.kind == "f" else 1 if byte_weights else 2
            sizes[weights.tobytes()] = width * weights.size
    return sum(sizes.values())


def _compile(
    program: Program, graph: Graph, operator: Operator, pending: dict[Tensor, int]
) -> None:
    source = operator.inputs[0]
    _check_types(operator)
    floating = "float32" in (source.dtype, operator.output.dtype)
    family = float_operators if floating else integer_operators
    if operator.name == "FULLY_CONNECTED":
        if floating:
            float_operators.compile_dense(program, operator)
        else:
            _finish_dense(program, graph, operator, compile_dense(program, operator), pending)
    elif operator.name in ("ADD", "MUL"):
        family.compile_binary(program, operator, _broadcast(program, operator))
    elif source.size != operator.output.size:
        raise Unsupported("the shapes of its tensors do not agree")
    elif operator.name == "RESHAPE":
        program.values[operator.output] = program.read(source)
    elif operator.name == "SOFTMAX":
        beta = getattr(operator.options, "beta", 0.0)
        if not 0 < beta < math.inf or not source.shape:
            raise Unsupported(f"its beta is {beta}, or its input has no axis")
        family.compile_softmax(program, operator, beta)
    elif floating:
        float_operators.compile_unary(program, operator)
    elif integer_operators.is_lookup(operator):
        integer_operators.compile_lookup(program, operator, pending.get(source, 0))
    elif operator.name in ("TANH", "LOGISTIC"):
        integer_operators.compile_sigmoid16(program, operator)
    else:
        integer_operators.compile_requantise16(program, operator)


def _check_types(operator: Operator) -> None:
    source, result = operator.inputs[0], operator.output.dtype
    allowed = {
        "QUANTIZE": result in QUANTISED,
        "DEQUANTIZE": result == "float32" != source.dtype,
        "SOFTMAX": result == source.dtype or (source.dtype, result) == ("int8", "int16"),
        "RELU_N1_TO_1": result == source.dtype != "int16",  # LiteRT loads that, but cannot run it
        "ADD": result == source.dtype == operator.inputs[-1].dtype,
        "MUL": result == source.dtype == operator.inputs[-1].dtype,
    }.get(operator.name, result == source.dtype)
    known = source.dtype == "float32" or (source.dtype in QUANTISED and len(source.scales) == 1)
    if not allowed or not known:
        raise Unsupported(f"it maps {' and '.join(t.dtype for t in operator.inputs)} to {result}")


def _finish_dense(
    program: Program, graph: Graph, operator: Operator, zero: int, pending: dict[Tensor, int]
) -> None:
    """Add a layer's zero point and limit it, unless the tables that read it do both anyway."""
    result = operator.output
    low, high = result.limits(operator.activation)
    whole = (low, high) == result.limits()
    readers = (other for other in graph.operators if result in other.inputs)
    if whole and result not in graph.outputs and all(map(integer_operators.is_lookup, readers)):
        pending[result] = zero
    elif not whole or result.dtype != "int16":
        arguments = program.read(result), zero, low, high, result.size
        program.call(integer_operators.HEADER, "et_offset", *arguments)


def _broadcast(program: Program, operator: Operator) -> list[Buffer]:
    """Both operands, in the output's shape."""
    try:
        shape = np.broadcast_shapes(*(tensor.shape for tensor in operator.inputs))
    except ValueError:
        shape = (0,)
    if math.prod(shape) != operator.output.size or len(shape) > 6:
        raise Unsupported("the shapes of its tensors do not agree")
    return [
        program.read(tensor, np.broadcast_to(np.arange(tensor.size).reshape(tensor.shape), shape))
        for tensor in operator.inputs
    ]
