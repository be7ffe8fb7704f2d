"""Quantised operators other than the dense layer, bit-exact with LiteRT's reference kernels."""

import math

import numpy as np

from edgetwin.export.networks import tables
from edgetwin.export.networks.graph import LIMITS, Operator, Tensor, Unsupported
from edgetwin.export.networks.multipliers import Rescale, rescale
from edgetwin.export.networks.program import GROUP, Buffer, Program, RowOf, groups

HEADER = "et_quantised.h"
MAX_SOFTMAX8 = 511  # LiteRT aborts where the exponentials of a longer row sum to 512


def is_lookup(operator: Operator) -> bool:
    """Whether an operator is a function of one 8-bit value."""
    by_value = operator.name in ("TANH", "LOGISTIC", "QUANTIZE", *LIMITS)
    return by_value and operator.inputs[0].dtype in ("int8", "uint8")


def compile_lookup(program: Program, operator: Operator, pending_zero: int) -> None:
    """`pending_zero` is still to be added to the input, which may also lie beyond 8 bits."""
    source = operator.inputs[0]
    table = program.table("int16_t", tables.byte_table(operator))
    zero = pending_zero - 128 * (source.dtype == "uint8")
    values, count = program.fill(program.read(source)), groups(source.size)
    target = program.output(operator.output, GROUP * count, filled=True)
    program.call(HEADER, "et_lookup", values, zero, f"{table} + 128", target, count)


def compile_sigmoid16(program: Program, operator: Operator) -> None:
    """TANH or LOGISTIC of 16 bits."""
    source = operator.inputs[0]
    power = _power_of_two(source.scale)
    if power == -12 or (power == -11 and operator.name == "TANH"):
        multiplier, shift = 3.0 * 2 ** (power + 12), 0
    else:
        multiplier, shift = source.scale * tables.TANH_STEPS, 0
        while multiplier <= 32767 / 2 and shift <= 30:
            multiplier, shift = 2 * multiplier, shift + 1
    if not 1 <= multiplier < 2**16:
        raise Unsupported(f"its input's scale, {source.scale:.3g}, overflows LiteRT's arithmetic")
    program.call(
        HEADER,
        f"et_{operator.name.lower()}16",
        program.read(source),
        int(multiplier),
        shift,
        program.table("int16_t", tables.tanh_table()),
        program.output(operator.output),
        source.size,
    )


def compile_requantise16(program: Program, operator: Operator) -> None:
    """QUANTIZE, or one of the ReLUs, from 16 bits."""
    source, result = operator.inputs[0], operator.output
    steps = Rescale(), Rescale(), rescale(source.scale / result.scale, source.zero)
    constants = _operands(program, steps, result, operator.name)
    values = program.read(source)
    program.call(HEADER, "et_requantise", values, constants, program.output(result), result.size)


def compile_binary(program: Program, operator: Operator, operands: list[Buffer]) -> None:
    """ADD or MUL, of `operands` that have the output's shape."""
    first, second = operator.inputs
    result = operator.output
    if len(first.scales) != 1 or len(second.scales) != 1:
        raise Unsupported("an operand does not have exactly one scale")
    if result.dtype == "int16" and (first.zero or second.zero or result.zero):
        raise Unsupported("a 16-bit tensor has a zero point")
    if operator.name == "MUL":
        product = rescale(first.scale * second.scale / result.scale)
        steps = Rescale(first.zero), Rescale(second.zero), product
    else:
        steps = _shifting_sum(operator) or _rescaling_sum(first, second, result)
    constants = _operands(program, steps, result, operator.activation)
    kernel = f"et_{operator.name.lower()}"
    program.call(HEADER, kernel, *operands, constants, program.output(result), result.size)


def compile_softmax(program: Program, operator: Operator, beta: float) -> None:
    """SOFTMAX along the last axis."""
    source, result = operator.inputs[0], operator.output
    depth = source.shape[-1]
    if source.dtype == "int16":
        by = rescale(source.scale * beta / (10 / 65535))
        if by.left > 15:
            raise Unsupported(
                f"its input's scale, {source.scale:.3g}, overflows LiteRT's arithmetic"
            )
        constants: list[str | int] = [
            program.table("et_rescale", [by]),
            program.table("int16_t", tables.softmax16_powers()),
            program.table("int16_t", tables.softmax16_reciprocals()),
        ]
    else:
        factor = beta * source.scale * 2**26
        if source.dtype != "int8" or depth > MAX_SOFTMAX8 or not 1 < factor < 2**30:
            raise Unsupported(f"it must be int8, of a usual scale, and at most {MAX_SOFTMAX8} long")
        powers = tables.softmax8_powers(rescale(factor))
        constants = [program.table("int32_t", powers), np.iinfo(result.dtype).bits]
    program.call(
        "et_softmax.h",
        f"et_softmax{np.iinfo(source.dtype).bits}",
        RowOf(program.read(source), depth),
        *constants,
        RowOf(program.output(result), depth),
        depth,
        rows=source.size // depth,
    )


def _rescaling_sum(
    first: Tensor, second: Tensor, result: Tensor
) -> tuple[Rescale, Rescale, Rescale]:
    left = 15 if result.dtype == "int16" else 20
    common = 2 * max(first.scale, second.scale)
    total = rescale(common / (2**left * result.scale))
    if total.left:
        raise Unsupported("its output's scale is too small for LiteRT")
    one, other = (rescale(tensor.scale / common, tensor.zero, left) for tensor in (first, second))
    return one, other, total


def _shifting_sum(operator: Operator) -> tuple[Rescale, Rescale, Rescale] | None:
    """LiteRT only shifts, where a 16-bit sum asks for it and all its scales are powers of two."""
    tensors = (*operator.inputs, operator.output)
    powers = [power for t in tensors if (power := _power_of_two(t.scale)) is not None]
    asked = getattr(operator.options, "potScaleInt16", False)
    if operator.output.dtype != "int16" or not asked or len(powers) < 3:
        return None
    if len({t.shape for t in tensors}) > 1 or not all(0 <= powers[2] - p < 32 for p in powers):
        raise Unsupported("LiteRT cannot add these shapes and scales by shifting")
    first, second, total = (Rescale(0, 1, 2**30, powers[2] - power) for power in powers)
    return first, second, total


def _operands(
    program: Program, steps: tuple[Rescale, Rescale, Rescale], result: Tensor, activation: str
) -> str:
    low, high = result.limits(activation)
    cell = f"{{{', '.join(map(str, steps))}, {{{result.zero}, {low}, {high}}}}}"
    return program.table("et_operands", [cell])


def _power_of_two(scale: float) -> int | None:
    """log2(scale), where LiteRT takes that for a whole number."""
    power = math.log2(scale)
    return round(power) if abs(power - round(power)) < 1e-3 else None
