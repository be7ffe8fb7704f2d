"""The look-up tables behind quantised activations."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from edgetwin.arrays import Array
from edgetwin.export.networks.graph import Operator, rounded
from edgetwin.export.networks.multipliers import Rescale
from edgetwin.litert import ModelWriter, run_reference

TANH_STEPS = 12288  # of the 16-bit kernels' argument, per unit: 256 to each 1/48


def byte_table(operator: Operator) -> list[int]:
    """LiteRT's answer to each of the 256 inputs of a one-operand operator, the lowest first.

    LiteRT fills its own tables with the C library's float functions, so only it knows their ties.
    """
    writer = ModelWriter()
    source, result = operator.inputs[0], operator.output
    ends = [writer.tensor(t.dtype, (256,), t.scale, t.zero) for t in (source, result)]
    writer.operator(operator.name, ends[:1], ends[1])
    inputs = (np.arange(256) + np.iinfo(source.dtype).min).astype(source.dtype)
    return list(run_reference(writer.content(ends[:1], ends[1:]), [inputs[None]])[0][0].tolist())


@cache
def tanh_table() -> list[int]:
    """LiteRT's 16-bit tanh at k / 48 for k up to 255. Its entries are tuned, not just rounded."""
    writer = ModelWriter()
    entry = writer.tensor("int16", (256,), 1.000001 * 2 / TANH_STEPS)
    answer = writer.operator("TANH", [entry], writer.tensor("int16", (256,), 2.0**-15))
    inputs = (128 * np.arange(256)).astype(np.int16)
    return list(run_reference(writer.content([entry], [answer]), [inputs[None]])[0][0].tolist())


def softmax8_powers(by: Rescale) -> list[int]:
    """exp(-gap) in Q31 for each gap of 0 to 255 steps, which `by` turns into Q26."""
    widest = (31 << 26) >> by.left
    gaps = (_mul_q31(-gap << by.left, by.multiplier) for gap in range(min(widest, 255) + 1))
    return [*map(_exp_q26, gaps), *[0] * (255 - widest)]


def softmax16_powers() -> list[int]:
    """exp over -10..0, in Q15."""
    return _table513(np.exp, -10.0, 0.0)


def softmax16_reciprocals() -> list[int]:
    """1 / (1 + x) over 0..1, in Q15."""
    return _table513(lambda x: 1 / (1 + x), 0.0, 1.0)


def _table513(function: Callable[[Array], Array], low: float, high: float) -> list[int]:
    """Each entry gives up half of the error that interpolation makes midway to the next."""
    values = function(np.linspace(low, high, 1025)) * 32768
    entries = rounded(values[::2])
    midway = rounded((values[2::2] + entries[:-1]) / 2) - rounded(values[1::2])
    entries[:-1] -= rounded(midway / 2)
    return [int(entry) for entry in np.minimum(entries, 32767)]


def _mul_q31(a: int, b: int) -> int:
    return (a * b + 2**30) >> 31


def _exp_q26(x: int) -> int:
    """exp(x) in Q31 for x <= 0, as gemmlowp finds it: a series about -1/8, times exp(-2^k)s."""
    if x == 0:
        return 2**31 - 1
    part = x % 2**24 - 2**24
    u = part * 32 + 2**28
    square = _mul_q31(u, u)
    higher = _mul_q31(((_mul_q31(square, square) + 2) >> 2) + _mul_q31(square, u), round(2**31 / 3))
    centre = round(2**31 * math.exp(-1 / 8))
    result = centre + _mul_q31(centre, u + ((higher + square + 1) >> 1))
    for power in range(-2, 5):
        if (part - x) >> (26 + power) & 1:
            result = _mul_q31(result, round(2**31 * math.exp(-(2.0**power))))
    return result
