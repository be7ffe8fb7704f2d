import numpy as np
import pytest

from benchmarks.model_zoo import converted_network, random_network
from edgetwin.component import Options
from edgetwin.errors import InputError
from edgetwin.export.networks.component import compile_network
from edgetwin.litert import ModelWriter
from edgetwin.workflows.measuring import measure
from tests.compiled import STRICT_COMPILERS, compare, passes, sanitiser_report, warnings
from tests.models import needs


def compiled(content, folder, **options):
    (folder / "model.tflite").write_bytes(content)
    return compile_network(folder / "model.tflite", Options(**options))


def random_rows(component, count=200):
    dtype = component.interface.input_dtype
    return np.frombuffer(np.random.default_rng(0).bytes(count * dtype.itemsize), dtype)


@pytest.mark.parametrize("seed", range(12))
def test_random_graphs_match_litert(tmp_path, seed):
    options = {"optimize": ["speed", "size"][seed % 2], "portable": seed % 4 == 1}
    assert passes(compare(compiled(random_network(seed), tmp_path, **options)))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_models_from_tensorflows_converter_match_litert(tmp_path, seed):
    assert passes(compare(compiled(converted_network(seed), tmp_path)))


@pytest.mark.parametrize(
    "name, instructions, flash",
    [
        ("trajectory_int8", 3000, 10500),
        ("predictor_int8", 3500, 10750),
        ("trajectory_16x8", 3500, 7750),
        ("predictor_16x8", 4200, 8000),
    ],
)
def test_the_benchmark_networks_are_exact_and_keep_their_cost(data, name, instructions, flash):
    component = compile_network(data / "nets" / f"{name}.tflite", Options())
    assert compare(component).verdicts[0].error == 0
    measured = measure(component, random_rows(component))
    assert measured.instructions.max() <= instructions and measured.flash_bytes <= flash


@pytest.mark.slow
def test_a_large_network_needs_little_flash_beyond_its_constants(data):
    component = compile_network(data / "nets/public/ad01_int8.tflite", Options())
    weights, neurons = 264_192, 1672
    assert passes(compare(component))
    assert measure(component, random_rows(component, 1)).flash_bytes < weights + 12 * neurons + 3000


def test_nan_gives_the_same_bits_on_every_target(data):
    component = compile_network(data / "nets/predictor_float.tflite", Options())
    rows = random_rows(component).copy()
    rows["input"][:20, :2] = np.inf, -np.inf
    answers = {measure(component, rows, core).outputs.tobytes() for core in ("host", "cortex-m4")}
    assert len(answers) == 1


def test_a_float_network_does_not_compile_with_fast_math(tmp_path, monkeypatch):
    monkeypatch.setitem(STRICT_COMPILERS, "fast", [*STRICT_COMPILERS["clang C++"], "-ffast-math"])
    assert "Add -fno-fast-math" in warnings(compiled(random_network(2), tmp_path), "fast", tmp_path)


def test_other_operators_are_refused_by_name(data):
    with pytest.raises(InputError, match="DEPTHWISE_CONV_2D"):
        compile_network(data / "nets/public/micro_speech_quantized.tflite", Options())


def test_dynamic_range_quantisation_is_refused_by_name(tmp_path):
    writer = ModelWriter()
    entry, weights = writer.tensor("float32", (1, 4)), writer.constant(np.eye(4, dtype=np.int8), 1)
    result = writer.operator("FULLY_CONNECTED", [entry, weights], writer.tensor("float32", (1, 4)))
    with pytest.raises(InputError, match=r"operator 0, FULLY_CONNECTED.*dynamic-range"):
        compiled(writer.content([entry], [result]), tmp_path)


@pytest.mark.parametrize(
    "dtype, inputs, bias, options, message",
    [
        ("int8", 4, "int64", {}, "int8 inputs and a bias of int64"),
        ("int16", 600, "int32", {}, "overflow LiteRT's 32 bits"),
        ("int16", 600, None, {"quantizedBiasType": 2}, "overflow LiteRT's 32 bits"),
    ],
)
def test_a_layer_that_litert_would_get_wrong_is_refused(
    tmp_path, dtype, inputs, bias, options, message
):
    writer = ModelWriter()
    entry, result = writer.tensor(dtype, (1, inputs), 1), writer.tensor(dtype, (1, 2), 1e5)
    weights = writer.constant(np.full((2, inputs), 127, np.int8), 1)
    biases = writer.constant(np.ones(2, bias), 1) if bias else -1
    writer.operator("FULLY_CONNECTED", [entry, weights, biases], result, **options)
    with pytest.raises(InputError, match=message):
        compiled(writer.content([entry], [result]), tmp_path)


def test_an_operator_that_litert_loads_but_cannot_run_is_refused(tmp_path):
    writer = ModelWriter()
    entry, result = (writer.tensor("int16", (1, 4), 1e-4) for _ in range(2))
    writer.operator("RELU_N1_TO_1", [entry], result)
    with pytest.raises(InputError, match="RELU_N1_TO_1: it maps int16"):
        compiled(writer.content([entry], [result]), tmp_path)


def test_shapes_that_litert_would_overrule_are_refused(tmp_path):
    writer = ModelWriter()
    entry, folded, result = (writer.tensor("float32", (1, 8)) for _ in range(3))
    writer.operator("RESHAPE", [entry, writer.constant(np.array([2, 4], np.int32))], folded)
    writer.operator("SOFTMAX", [folded], result, beta=1)
    with pytest.raises(InputError, match="shapes in the file"):
        compiled(writer.content([entry], [result]), tmp_path)


@pytest.mark.parametrize(
    "dtype, scales", [("float16", None), ("int8", 0.1), ("int8", [0.1, 0.2, 0.7])]
)
def test_weights_that_are_stored_smaller_are_widened_at_export(tmp_path, dtype, scales):
    writer = ModelWriter()
    stored = writer.constant(np.linspace(-9, 9, 12).astype(dtype).reshape(3, 4), scales)
    entry, weights = writer.tensor("float32", (1, 4)), writer.tensor("float32", (3, 4))
    writer.operator("DEQUANTIZE", [stored], weights, 3)
    result = writer.operator(
        "FULLY_CONNECTED", [entry, weights, -1], writer.tensor("float32", (1, 3))
    )
    assert passes(compare(compiled(writer.content([entry], [result]), tmp_path)))


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_a_damaged_file_is_refused_or_compiles_but_never_aborts(tmp_path, capfd, seed):
    writer, dtype = ModelWriter(), ["int8", "int16", "float32"][seed]
    scale, share = [(0.02, (2**-8, -128)), (1e-4, (2**-15, 0)), (None, ())][seed]
    entry, sums, total = (writer.tensor(dtype, (1, 4), scale) for _ in range(3))
    weights = writer.constant(np.eye(4, dtype="int8" if scale else dtype), scale and 0.1)
    writer.operator("FULLY_CONNECTED", [entry, weights, -1], sums, fusedActivationFunction=1)
    writer.operator("ADD", [entry, sums], total, fusedActivationFunction=0)
    result = writer.operator("SOFTMAX", [total], writer.tensor(dtype, (1, 4), *share), beta=1)
    content, refused = writer.content([entry], [result]), 0
    rng = np.random.default_rng(seed)
    for place in range(len(content)):
        damaged = bytearray(content)
        damaged[place] = rng.choice([0, 1, 255, rng.integers(256)])
        try:
            compiled(damaged if place % 9 else content[:place], tmp_path)
        except InputError:
            refused += 1
    assert len(content) / 9 < refused < len(content)
    assert capfd.readouterr().err == ""


@pytest.mark.slow
@needs("arm-none-eabi-gcc", "gcc")
@pytest.mark.parametrize("seed", range(15))
def test_random_graphs_build_cleanly_and_run_under_sanitisers(tmp_path, seed):
    options = {"optimize": ["speed", "size"][seed % 2], "portable": seed % 4 == 1}
    component = compiled(random_network(seed), tmp_path, **options)
    for compiler in STRICT_COMPILERS:
        assert warnings(component, compiler, tmp_path) == "", compiler
    assert not sanitiser_report(component, random_rows(component), tmp_path)
