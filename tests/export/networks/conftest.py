import numpy as np
import pytest

from edgetwin.component import Options
from edgetwin.export.networks.component import compile_network
from edgetwin.litert import run_reference
from edgetwin.workflows.measuring import measure


@pytest.fixture
def both_answers(tmp_path):
    """Each output of a model for these inputs: from our C on an emulated core, and from LiteRT."""

    def run(content, inputs, target="cortex-m4", **options):
        path = tmp_path / "model.tflite"
        path.write_bytes(content)
        component = compile_network(path, Options(**options))
        rows = np.zeros(len(inputs[0]), component.interface.input_dtype)
        for field, values in zip(component.interface.inputs, inputs, strict=True):
            rows[field.name] = values
        answers = measure(component, rows, target).outputs
        ours = [answers[field.name] for field in component.interface.outputs]
        return np.hstack(ours), np.hstack(run_reference(content, inputs))

    return run
