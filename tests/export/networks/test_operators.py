"""Each operator against LiteRT, over every input where that is possible."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from edgetwin.litert import ModelWriter

EVERY_INT16 = np.arange(-(2**15), 2**15).astype(np.int16).reshape(-1, 128)
Q15 = 2.0**-15


def random_integers(dtype, shape, seed=0):
    limits = np.iinfo(dtype)
    return np.random.default_rng(seed).integers(limits.min, limits.max + 1, shape).astype(dtype)


def fan_out(name, source, results, **options):
    """One input, and one operator for each of `results`: (dtype, scale, zero)."""
    writer = ModelWriter()
    entry = writer.tensor(source[0], (1, 128), *source[1:])
    exits = [
        writer.operator(name, [entry], writer.tensor(dtype, (1, 128), *rest), **options)
        for dtype, *rest in results
    ]
    return writer.content([entry], exits)


def dense(dtype, weights, bias, scales, output_scale, rows=1, zeros=(0, 0), activation=0):
    writer = ModelWriter()
    entry = writer.tensor(dtype, (rows, weights.shape[1]), 1.0, zeros[0])
    constants = [
        writer.constant(weights.astype(np.int8), scales),
        writer.constant(np.asarray(bias, np.int32 if dtype == "int8" else np.int64), scales),
    ]
    result = writer.tensor(dtype, (rows, len(weights)), output_scale, zeros[1])
    writer.operator(
        "FULLY_CONNECTED", [entry, *constants], result, fusedActivationFunction=activation
    )
    return writer.content([entry], [result])


@pytest.mark.parametrize("name", ["TANH", "LOGISTIC"])
@pytest.mark.parametrize("scale", [2**-12, 2**-11 * 1.0003, 7.3e-5, 9.1e-4])
def test_16_bit_sigmoids_match_on_every_input(both_answers, name, scale):
    content = fan_out(name, ("int16", scale), [("int16", Q15)])
    assert_array_equal(*both_answers(content, [EVERY_INT16]))


@pytest.mark.parametrize("name", ["RELU", "RELU6", "QUANTIZE"])
def test_16_bit_rescaling_matches_on_every_input(both_answers, name):
    scales = np.random.default_rng(1).uniform(1e-4, 6e-4, 6)
    content = fan_out(name, ("int16", 2.9e-4), [("int16", scale) for scale in scales])
    assert_array_equal(*both_answers(content, [EVERY_INT16]))


@pytest.mark.parametrize(
    ("source", "result"),
    [
        (("int8", 0.031, 9), ("int8", 2**-8, -128)),
        (("int8", 0.4, -70), ("int8", 2**-8, -128)),
        (("int8", 0.02, 0), ("int16", 2**-16, -32768)),
        (("int16", 1.7e-4), ("int16", Q15)),
        (("int16", 3.3e-5), ("int16", Q15)),
    ],
)
def test_quantised_softmax_is_bit_exact(both_answers, source, result):
    writer = ModelWriter()
    entry = writer.tensor(source[0], (20, 3), *source[1:])
    answer = writer.operator(
        "SOFTMAX", [entry], writer.tensor(result[0], (20, 3), *result[1:]), beta=0.7
    )
    inputs = random_integers(source[0], (1500, 60))
    assert_array_equal(*both_answers(writer.content([entry], [answer]), [inputs]))


@pytest.mark.parametrize("name", ["ADD", "MUL"])
@pytest.mark.parametrize(
    ("dtype", "scales", "zero"),
    [
        ("int8", (0.013, 0.021, 0.027), 11),
        ("uint8", (0.013, 0.021, 0.027), 100),
        ("int16", (1.3e-4, 2.1e-4, 3.7e-4), 0),
    ],
)
def test_broadcast_add_and_mul_are_bit_exact(both_answers, name, dtype, scales, zero):
    writer = ModelWriter()
    shapes = (9, 1), (1, 7), (9, 7)
    first, second, result = (
        writer.tensor(dtype, *given, zero) for given in zip(shapes, scales, strict=True)
    )
    writer.operator(name, [first, second], result, fusedActivationFunction=3)
    inputs = [random_integers(dtype, (1500, 9)), random_integers(dtype, (1500, 7), seed=1)]
    assert_array_equal(*both_answers(writer.content([first, second], [result]), inputs))


def test_16_bit_add_of_powers_of_two_only_shifts(both_answers):
    writer = ModelWriter()
    first, second, result = (writer.tensor("int16", (1, 8), 2.0**p) for p in (-12, -9, -9))
    writer.operator("ADD", [first, second], result, potScaleInt16=True)
    inputs = [random_integers("int16", (500, 8), seed) for seed in (0, 1)]
    assert_array_equal(*both_answers(writer.content([first, second], [result]), inputs))


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m0plus"])
@pytest.mark.parametrize("optimize", ["speed", "size"])
def test_dense_rows_of_odd_sizes_are_bit_exact(both_answers, target, optimize):
    scales = np.random.default_rng(0).uniform(0.001, 0.01, 7)
    content = dense("int8", random_integers("int8", (7, 5)), range(7), scales, 1.3, 3, (-20, 9), 1)
    inputs = [random_integers("int8", (300, 15))]
    assert_array_equal(*both_answers(content, inputs, target, optimize=optimize))


@pytest.mark.parametrize(
    "output_scale", [4, 6, 14, 98, 2 * 49 * 3, 1.5], ids=lambda scale: f"one in {scale}"
)
def test_dense_rounds_ties_as_a_double_product_does(both_answers, output_scale):
    content = dense("int16", np.array([[1], [3], [-1]]), [0, 1, 5], [1.0], output_scale, rows=128)
    assert_array_equal(*both_answers(content, [EVERY_INT16]))


def test_dense_sums_may_pass_32_bits(both_answers):
    weights = np.vstack([np.full(700, 127), random_integers("int8", (2, 700))])
    content = dense("int16", weights, [0, 3 * 10**12, -7], [3e-6, 1.1e-9, 2e-4], 0.37)
    inputs = np.abs(random_integers("int16", (40, 700)) | 1)
    inputs[0], inputs[1] = -32768, 32767
    assert_array_equal(*both_answers(content, [inputs]))


def test_quantise_and_dequantise_round_as_litert_does(both_answers):
    writer = ModelWriter()
    entry, stored = writer.tensor("float32", (1, 64)), writer.tensor("int8", (1, 64), 0.3, -7)
    writer.operator("QUANTIZE", [entry], stored)
    result = writer.operator("DEQUANTIZE", [stored], writer.tensor("float32", (1, 64)))
    ties = (np.arange(-320, 320) / 2 * np.float32(0.3)).astype(np.float32).reshape(-1, 64)
    inputs = np.vstack(
        [ties, np.nextafter(ties, np.float32(99)), np.nextafter(ties, np.float32(-99))]
    )
    assert_array_equal(*both_answers(writer.content([entry], [result]), [inputs]))


@pytest.mark.parametrize("name", ["TANH", "LOGISTIC"])
def test_float_sigmoids_are_within_a_few_roundings(both_answers, name):
    sizes = np.concatenate([np.geomspace(1e-20, 1e20, 1280), np.linspace(0, 12, 5120)])
    inputs = np.concatenate([sizes, -sizes]).astype(np.float32).reshape(-1, 128)
    ours, theirs = both_answers(fan_out(name, ("float32",), [("float32",)]), [inputs])
    assert_allclose(ours, theirs, rtol=5e-7, atol=1e-7 if name == "LOGISTIC" else 0)
