import os
import subprocess

import numpy as np
import pytest

from edgetwin.dense import read_dense
from edgetwin.litert import run_float
from tests.networks import store_network

# These runtimes need NumPy 1, so they live in an environment of their own.
STOCK_PYTHON = os.environ.get("EDGETWIN_STOCK_PYTHON")
STOCK_RUNTIMES = {
    "tflite-runtime": """
from tflite_runtime.interpreter import Interpreter
model = Interpreter(path)
model.allocate_tensors()
def run(row):
    model.set_tensor(model.get_input_details()[0]["index"], row[None])
    model.invoke()
    return model.get_tensor(model.get_output_details()[0]["index"])[0]
""",
    "tflite-micro": """
from tflite_micro import runtime
model = runtime.Interpreter.from_file(path)
def run(row):
    model.set_input(row[None], 0)
    model.invoke()
    return model.get_output(0)[0].copy()
""",
}


def trained_outputs(layers, rows):
    values = (rows - [101, 0, -5e6]) / [1, 1e-4, 2e6]
    for weights, bias in layers[:-1]:
        values = np.tanh(values @ weights + bias)
    return (values @ layers[-1][0] + layers[-1][1]) * [0.1, 1] + [60, 0]


def share(outputs, expected):
    return (abs(outputs - expected) / np.ptp(expected, axis=0)).max()


def test_all_three_files_hold_the_trained_network_in_real_units(tmp_path):
    report, layers, rows = store_network(tmp_path)
    expected = trained_outputs(layers, rows)
    assert share(read_dense(tmp_path / "trajectory.json")(rows), expected) < 1e-10
    assert (
        share(run_float((tmp_path / "trajectory_float.tflite").read_bytes(), rows), expected) < 1e-4
    )
    error = share(
        run_float((tmp_path / "trajectory_quantised.tflite").read_bytes(), rows), expected
    )
    assert error <= report.quantised_error < 2 * error
    assert read_dense(tmp_path / "trajectory.json").quantised_error == report.quantised_error


def test_refitting_beats_plain_rounding_of_the_weights(tmp_path):
    report, layers, rows = store_network(tmp_path)
    steps = [abs(weights).max() / 127 for weights, _ in layers]
    plain = [(np.rint(w / step) * step, b) for (w, b), step in zip(layers, steps, strict=True)]
    assert (
        report.quantised_error
        < share(trained_outputs(plain, rows), trained_outputs(layers, rows)) / 4
    )


@pytest.mark.skipif(not STOCK_PYTHON, reason="EDGETWIN_STOCK_PYTHON names no environment")
@pytest.mark.slow
@pytest.mark.parametrize("kind", ["float", "quantised"])
@pytest.mark.parametrize("runtime", STOCK_RUNTIMES)
def test_stock_runtimes_run_both_files(tmp_path, runtime, kind):
    report, layers, rows = store_network(tmp_path)
    np.save(tmp_path / "rows.npy", rows.astype(np.float32))
    script = (
        f"import numpy as np\npath = 'trajectory_{kind}.tflite'\n{STOCK_RUNTIMES[runtime]}\n"
        "np.save('outputs.npy', [run(row) for row in np.load('rows.npy')])"
    )
    subprocess.run([STOCK_PYTHON, "-c", script], cwd=tmp_path, check=True)
    allowed = 1e-4 if kind == "float" else 1.5 * report.quantised_error
    assert share(np.load(tmp_path / "outputs.npy"), trained_outputs(layers, rows)) < allowed
