"""The primitives of et_fixed.h keep the ranges and roundings that the header states."""

import ctypes

import numpy as np
import pytest

from edgetwin.native.sources import runtime
from edgetwin.native.toolchain import host_library

CALLS = {
    "mul_wide": "et_mul_wide((int32_t)a, (int32_t)b)",
    "mul_shift": "et_mul_shift((int32_t)a, (int32_t)b, 20, &count)",
    "sin": "et_sin((uint32_t)a)",
    "cos": "et_cos((uint32_t)a)",
    "rsqrt": "et_rsqrt((uint32_t)a)",
    "sqrt": "et_sqrt((uint64_t)a)",
    "leading_zeros": "et_leading_zeros((uint32_t)a)",
}
LOOP = """uint32_t call_{}(const int64_t *x, const int64_t *y, int64_t *out, int n) {{
    uint32_t count = 0;
    for (int k = 0; k < n; ++k) {{ const int64_t a = x[k], b = y[k]; out[k] = {}; }}
    return count;
}}
"""
RANDOM = np.random.default_rng(0)
ENDS = [-(2**31), -(2**31) + 1, -65536, -1, 0, 1, 65535, 2**31 - 1]


@pytest.fixture(scope="module", params=["", "#define ET_NARROW_MULTIPLIER\n"], ids=["wide", "m0"])
def call(request):
    source = request.param + '#include "et_fixed.h"\n'
    source += "".join(LOOP.format(*item) for item in CALLS.items())
    library = host_library({"calls.c": source, **runtime("et_fixed.h")})

    def run(name, a, b=None):
        arrays = [np.array(x, np.int64) for x in (a, a if b is None else b, a)]
        pointers = [ctypes.c_void_p(array.ctypes.data) for array in arrays]
        return arrays[2], getattr(library, f"call_{name}")(*pointers, len(a))

    return run


def pairs():
    ends = np.reshape(np.meshgrid(ENDS, ENDS), (2, -1))
    sizes = RANDOM.integers(32, size=(2, 20_000))
    return np.hstack([ends, RANDOM.integers(-(2**31), 2**31, (2, 20_000)) >> sizes])


def test_the_wide_product_is_exact(call):
    a, b = pairs()
    assert np.array_equal(call("mul_wide", a, b)[0], a * b)


def test_a_shifted_product_rounds_saturates_and_counts(call):
    a, b = pairs()
    exact = (a * b + 2**19) >> 20
    limited = np.clip(exact, -(2**31), 2**31 - 1)
    result, saturations = call("mul_shift", a, b)
    assert np.array_equal(result, limited)
    assert saturations == np.count_nonzero(exact != limited) > 0


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_sine_and_cosine_are_within_their_bound(call, name):
    angle = np.append(np.arange(4) * 2**30, RANDOM.integers(2**32, size=50_000))
    exact = getattr(np, name)(angle * 2 * np.pi / 2**32)
    assert np.abs(call(name, angle)[0] / 2**30 - exact).max() < 2**-26


def test_roots_are_within_their_bounds(call):
    x = np.append([2**30, 2**32 - 1], RANDOM.integers(2**30, 2**32, 50_000))
    assert np.abs(call("rsqrt", x)[0] / 2**29 * np.sqrt(x / 2**32) - 1).max() < 2**-25
    x = np.append([0, 1], RANDOM.integers(2**62, size=50_000) >> RANDOM.integers(62, size=50_000))
    assert (np.abs(call("sqrt", x)[0] - np.sqrt(x)) <= 0.5 + np.sqrt(x) * 2**-24).all()


def test_leading_zeros_count_from_the_top(call):
    x = [0, *(2**k for k in range(32)), *(2 ** (k + 1) - 1 for k in range(32))]
    assert call("leading_zeros", x)[0].tolist() == [32 - value.bit_length() for value in x]
