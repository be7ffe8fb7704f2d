"""The `network` component: from a .tflite file, or from an identified model's trajectory."""

from collections.abc import Mapping
from pathlib import Path

from edgetwin.component import Component, Field, Harness, Interface, Options
from edgetwin.dense import read_dense
from edgetwin.errors import InputError
from edgetwin.export.networks.fixed import generate_fixed
from edgetwin.export.networks.graph import Graph, Tensor, Unsupported, read_graph
from edgetwin.export.networks.lowering import lower, parameters
from edgetwin.litert import RefusedByLitert, load_reference
from edgetwin.native.sources import render


def compile_network(path: Path, options: Options) -> Component:
    """The model's own tensors in and out; with `portable`, 8-bit ones travel as int16_t."""
    graph = read_graph(path)
    name = f"{options.prefix}_network"
    dtypes = {
        tensor: "int16" if options.portable and tensor.dtype != "float32" else tensor.dtype
        for tensor in (*graph.inputs, *graph.outputs)
    }
    types = {t: "float" if dtype == "float32" else f"{dtype}_t" for t, dtype in dtypes.items()}
    try:
        program = lower(graph, name, options, types)
        load_reference(graph.content)  # after `lower`, which refuses what would make LiteRT abort
    except (Unsupported, RefusedByLitert) as error:
        raise InputError(
            f"{path} cannot be compiled: {error}. Convert the model again, to float, int8 or 16x8."
        ) from error
    interface = _interface(graph, dtypes)
    fields = (*interface.inputs, *interface.outputs)
    ends = list(zip((f.name for f in fields), (*graph.inputs, *graph.outputs), strict=True))
    values = {"name": name, "ends": ends, "types": types, "program": program}
    files = {
        f"{name}.h": render("network_public.h.j2", **values),
        f"{name}.c": render("network_public.c.j2", **values),
        **program.runtime(),
    }
    harness = Harness(f"{name}_run({', '.join(f.name for f in fields)});")
    return Component(interface, path, files, harness, ("ai-edge-litert",))


def compile_trajectory(folder: Path, options: Options) -> Component | None:
    """The network that fits the identified record; None if the folder has none."""
    if not (folder / "trajectory.json").exists():
        return None
    network = read_dense(folder / "trajectory.json")
    name = f"{options.prefix}_network"
    code = generate_fixed(network, f"{name}_layers")
    values = {"name": name, "network": network, "code": code}
    files = {
        f"{name}.h": render("network_identified.h.j2", **values),
        f"{name}.c": render("network_identified.c.j2", **values),
        **code.files,
    }
    interface = Interface(
        name="network",
        check="network_identified",
        inputs=(Field(name="input", dtype="int32", count=len(network.inputs)),),
        outputs=(
            Field(name="output", dtype="int32", count=len(network.outputs)),
            Field(name="limited", dtype="uint16"),
        ),
        details={
            "network": "trajectory",
            "input_bits": list(code.input_bits),
            "output_bits": list(code.output_bits),
        },
    )
    return Component(interface, folder, files, Harness(f"limited[0] = {name}_run(input, output);"))


def _interface(graph: Graph, dtypes: Mapping[Tensor, str]) -> Interface:
    def fields(role: str, tensors: tuple[Tensor, ...]) -> tuple[Field, ...]:
        return tuple(
            Field.model_validate({"name": name, "dtype": dtypes[tensor], "count": tensor.size})
            for name, tensor in zip(parameters(role, tensors), tensors, strict=True)
        )

    inputs, outputs = fields("input", graph.inputs), fields("output", graph.outputs)
    return Interface(name="network", check="network", inputs=inputs, outputs=outputs)
