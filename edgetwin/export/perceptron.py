"""A classifier's perceptron as C, through the compiler of .tflite files."""

from pathlib import Path
from tempfile import TemporaryDirectory

from edgetwin.classifier_model import PERCEPTRON_FILE, Perceptron
from edgetwin.component import Options
from edgetwin.export.networks.graph import read_graph
from edgetwin.export.networks.lowering import lower
from edgetwin.native.sources import render


def generate_perceptron(perceptron: Perceptron, symbol: str, options: Options) -> dict[str, str]:
    """`<symbol>.h`, with `static void <symbol>(const int32_t *features, int32_t *scores)`."""
    with TemporaryDirectory() as folder:
        (path := Path(folder, PERCEPTRON_FILE)).write_bytes(perceptron.content)
        graph = read_graph(path)
    program = lower(graph, symbol, options, dict.fromkeys(graph.inputs + graph.outputs, "int16_t"))
    program.headers.add("et_dsp.h")
    values = {"program": program, "spans": perceptron.spans, "scores": graph.outputs[0].size}
    return {f"{symbol}.h": render("classifier_perceptron.h.j2", **values), **program.runtime()}
