"""Our own dense tanh networks in integers: 16 bits where that is accurate enough, or else 32."""

import ctypes
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from edgetwin.arrays import Array
from edgetwin.dense import TOLERANCE, DenseNetwork, Span
from edgetwin.errors import CheckFailed
from edgetwin.export.networks.dense_layers import fast_layer
from edgetwin.export.networks.program import GROUP, Buffer, Program, groups, padded
from edgetwin.export.networks.tables import TANH_STEPS
from edgetwin.native.sources import c_row, render
from edgetwin.native.toolchain import host_library

TRIAL_ROWS = 20_000
TRIAL_MARGIN = 0.6  # the share of the tolerance that 16 bits may use on those rows
OUTPUT_ROOM = 4  # outputs are represented up to this many half ranges from their middle

Layers = list[tuple[Array, Array]]


@dataclass(frozen=True)
class FixedCode:
    """`<symbol>.h` defines `static int <symbol>(const int32_t *in, int32_t *out)`.

    It returns 1 if it had to limit an input to its range, or an output to its format.
    """

    files: dict[str, str]
    input_bits: tuple[int, ...]  # in[i] = real value * 2^input_bits[i]
    output_bits: tuple[int, ...]
    width: int  # of weights and activations, in bits
    error: float  # the worst on the trial rows, as a share of an output's range


def generate_fixed(
    network: DenseNetwork,
    symbol: str,
    *,
    input_bits: Sequence[int] | None = None,
    output_bits: Sequence[int] | None = None,
    effect: Callable[[Array, Array], float] = lambda _inputs, _outputs: 0.0,
) -> FixedCode:
    """The narrowest code whose host build keeps the tolerance. It uses no 8-bit type.

    `effect` gives the error, as a share of a range, in what the caller makes of the outputs.
    """
    source, result = Span.of(network.input_ranges), Span.of(network.output_ranges)
    bits = (
        tuple(input_bits or _fraction_bits(abs(source.middle) + source.half)),
        tuple(output_bits or _fraction_bits(abs(result.middle) + OUTPUT_ROOM * result.half)),
    )
    for width, share in ((16, TRIAL_MARGIN), (32, 1.0)):
        files = _files(network, symbol, width, *bits)
        inputs, outputs = _trial(network, symbol, files, *bits)
        error = max(network.error_shares(outputs, network(inputs)).max(), effect(inputs, outputs))
        if error <= share * TOLERANCE:
            return FixedCode(files, *bits, width, error)
    raise CheckFailed(
        f"even in 32 bits the network is off by {error:.2%} of an output's range, because its "
        "weights nearly cancel. Identify again with another --seed."
    )


def _fraction_bits(sizes: Array) -> list[int]:
    return [28 - math.frexp(size)[1] for size in sizes]


def _files(
    network: DenseNetwork,
    symbol: str,
    width: int,
    input_bits: Sequence[int],
    output_bits: Sequence[int],
) -> dict[str, str]:
    program = Program(symbol, headers={"et_dsp.h"})
    source, result = Span.of(network.input_ranges), Span.of(network.output_ranges)
    middle = np.rint(np.ldexp(source.middle, input_bits))
    half = np.ceil(np.ldexp(source.half, input_bits)) + 1
    gain = (2**30 - 2**15) // half  # whole, so the first layer takes up the rest of the scaling
    if (gain < 1).any() or (abs(middle) + half >= 2**31).any():
        raise ValueError("input_bits leave no room for an input's range")
    layers = network.unit_layers()
    weights, bias = layers[0]
    shift = source.to_unit(np.ldexp(middle, np.negative(input_bits)))
    stretch = 2**30 / gain / np.ldexp(source.half, input_bits)
    layers[0] = stretch[:, None] * weights, bias + shift @ weights

    values = Buffer(f"int{width}_t", len(middle))
    entries = _table(program, "et_entry", [middle - half, middle + half, middle, gain])
    unit = f"et_to_unit(in[k], &{entries}[k], &limited)"
    stored = unit if width == 32 else f"(int16_t)(({unit} + 16384) >> 15)"
    program.loop(values.size, f"{{}}[k] = {stored};", values)
    emit: Callable[[Program, Buffer, Layers], tuple[Buffer, int]] = {16: _narrow, 32: _wide}[width]
    values, bits = emit(program, values, layers)

    centres, sizes = np.ldexp(result.middle, output_bits), np.ldexp(result.half, output_bits)
    if (abs(centres) + OUTPUT_ROOM * sizes >= 2**29).any():
        raise ValueError("output_bits leave no room for an output's range")
    gains, suffix = np.ldexp(sizes, -bits), "16" if width == 16 else ""
    exits = [centres, np.ldexp(gains, 16)]
    if width == 32:
        places = np.minimum(30 - np.frexp(gains)[1], 62)
        exits = [centres, np.ldexp(gains, places), places]
    table = _table(program, f"et_exit{suffix}", exits)
    call = f"et_from_unit{suffix}({{}}[k], &{table}[k], &limited)"
    program.loop(len(centres), f"out[k] = {call};", values)
    program.headers.add("et_dense_ends.h")
    return {f"{symbol}.h": render("network_fixed.h.j2", program=program), **program.runtime()}


def _table(program: Program, ctype: str, members: Sequence[Array]) -> str:
    """The name of a table of structures, given each member's column."""
    return program.table(ctype, map(c_row, np.rint(members).astype(int).T.tolist()))


def _narrow(program: Program, values: Buffer, layers: Layers) -> tuple[Buffer, int]:
    """Q15 in, with a scale for each neuron. Returns the outputs and their fraction bits."""
    table = np.minimum(np.rint(32768 * np.tanh(np.arange(256) / 48)), 32767).astype(int).tolist()
    output_bits = 15 - int(math.log2(OUTPUT_ROOM))
    for index, (weights, bias) in enumerate(layers):
        hidden = index < len(layers) - 1
        steps = TANH_STEPS / 2 if hidden else 2**output_bits  # of the sum, per unit
        # As large as 32-bit sums allow, even if every weight is rounded up.
        room = (2**16 - 2 - len(weights)) / (abs(weights).sum(axis=0) + abs(bias) + 1e-9)
        scale = np.minimum(room, 32767 / (abs(weights).max(axis=0) + 1e-9))
        factors = np.minimum(steps / (scale * 2**15), 0.49)  # a neuron beyond that fails the trial
        sums = Buffer("int16_t", len(bias), filled=True)
        fast_layer(
            program,
            program.fill(values),
            np.rint(weights * scale).T.astype(np.int64),
            np.rint(bias * scale * 2**15).astype(np.int64),
            [round(math.ldexp(factor, 64)) for factor in factors],
            sums,
        )
        values = Buffer("int16_t", len(bias)) if hidden else sums
        if hidden:
            arguments = sums, 2, 0, program.table("int16_t", table), values, len(bias)
            program.call("et_quantised.h", "et_tanh16", *arguments)
    return values, output_bits


def _wide(program: Program, values: Buffer, layers: Layers) -> tuple[Buffer, int]:
    """Q30 in, with one scale for each layer. Returns the outputs and their fraction bits."""
    table = np.rint(2**31 * np.tanh(np.arange(129) / 16)).astype(int).tolist()
    for index, (weights, bias) in enumerate(layers):
        reach = max((abs(weights).sum(axis=0) + abs(bias)).max(), 4 * abs(weights).max())
        bits = min(max(31 - math.frexp(1.001 * reach)[1], 0), 27)
        # Each product is rounded down, which the bias makes up for.
        rows = np.vstack([np.ldexp(bias, bits) + len(weights) / 2, np.ldexp(weights, bits + 2)])
        ordered = padded(np.rint(rows), 1, GROUP).reshape(len(rows), -1, GROUP).swapaxes(0, 1)
        constants = program.table("int32_t", ordered.astype(np.int64).ravel().tolist())
        sums = Buffer("int32_t", len(bias))
        arguments = values, len(weights), constants, sums, groups(len(bias))
        program.call("et_dense32.h", "et_dense32", *arguments)
        values = sums
        if index < len(layers) - 1:
            tanh = sums, bits, program.table("int32_t", table), sums, len(bias)
            program.call("et_dense32.h", "et_tanh32", *tanh)
    return values, bits


def _trial(
    network: DenseNetwork,
    symbol: str,
    files: dict[str, str],
    input_bits: Sequence[int],
    output_bits: Sequence[int],
) -> tuple[Array, Array]:
    """Seeded inputs, and the outputs that the host build of `files` gives, in real units."""
    shape = {"inputs": len(input_bits), "outputs": len(output_bits)}
    library = host_library(
        {**files, "trial.c": render("network_trial.c.j2", symbol=symbol, **shape)}
    )
    inputs = network.spread_inputs(TRIAL_ROWS, seed=2)
    stored = np.rint(np.ldexp(inputs, input_bits)).astype(np.int32)
    outputs = np.empty((len(inputs), len(output_bits)), np.int32)
    library.trial(*(ctypes.c_void_p(a.ctypes.data) for a in (stored, outputs)), len(inputs))
    return np.ldexp(stored, np.negative(input_bits)), np.ldexp(outputs, np.negative(output_bits))
