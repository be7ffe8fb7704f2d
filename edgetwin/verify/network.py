"""An imported .tflite model on the device, against LiteRT's reference kernels."""

from pathlib import Path

import numpy as np

from edgetwin.arrays import Array
from edgetwin.errors import InputError
from edgetwin.export.networks.graph import Graph, Tensor, read_graph, rounded
from edgetwin.litert import Values, run_reference
from edgetwin.records.reading import read_matrix
from edgetwin.verify.comparison import Comparison, Replay, Verdict

FLOAT_TOLERANCE = 1e-4  # as a share of each output's range
FLOAT_NOISE = 2.0**-20  # of a float32 result, relative to its size: a few roundings
ROWS = 1000
FEW_ROWS = 30  # fewer do not show an output's range
MAX_WORK = 10_000_000  # in multiplications; a large network gets fewer seeded rows


def check(replay: Replay) -> Comparison:
    """Bit for bit where the model is quantised; within 1e-4 of each output's range where not."""
    graph = read_graph(replay.model)

    inputs = _given_inputs(graph, replay.data) if replay.data else _seeded_inputs(graph)
    rows = np.zeros(len(inputs[0]), replay.interface.input_dtype)
    for field, values in zip(replay.interface.inputs, inputs, strict=True):
        rows[field.name] = values
    answers = replay.run(rows)
    device = _real(graph.outputs, [answers[field.name] for field in replay.interface.outputs])
    reference = _real(graph.outputs, run_reference(graph.content, inputs))
    same = (device == reference) | (np.isnan(device) & np.isnan(reference))
    with np.errstate(invalid="ignore"):
        errors = np.where(same, 0.0, np.nan_to_num(np.abs(device - reference), nan=np.inf))
    if _is_integer(graph):
        quantity, tolerance = "output", 0.0
    else:
        quantity, tolerance = "share of an output's range", FLOAT_TOLERANCE
        errors /= _ranges(graph, reference)
    worst = errors.max(axis=1)
    verdict = Verdict("LiteRT", quantity, float(worst.max()), tolerance)
    columns = _columns("output", graph.outputs)
    return Comparison((verdict,), int(np.sum(worst > tolerance)), columns, device, reference)


def _is_integer(graph: Graph) -> bool:
    """Whether floats appear only in converting inputs and outputs."""
    return all(op.output.dtype != "float32" or op.name == "DEQUANTIZE" for op in graph.operators)


def _ranges(graph: Graph, reference: Array) -> Array:
    """Of each output. One that hardly moves is held to float32's own precision instead."""
    if len(reference) < FEW_ROWS:
        seeded = run_reference(graph.content, _seeded_inputs(graph))
        reference = np.vstack([reference, _real(graph.outputs, seeded)])
    finite = np.where(np.isfinite(reference), reference, np.nan)
    low, high = np.fmin.reduce(finite), np.fmax.reduce(finite)
    floor = np.maximum(abs(low), abs(high)) * FLOAT_NOISE / FLOAT_TOLERANCE
    return np.asarray(np.fmax(np.maximum(high - low, floor), 1e-30))


def _columns(role: str, tensors: tuple[Tensor, ...]) -> tuple[str, ...]:
    return tuple(f"{role}_{k}" for k in range(sum(tensor.size for tensor in tensors)))


def _real(tensors: tuple[Tensor, ...], stored: list[Values]) -> Array:
    parts = [
        values if t.dtype == "float32" else t.scale * (values.astype(np.float64) - t.zero)
        for t, values in zip(tensors, stored, strict=True)
    ]
    return np.hstack(parts).astype(np.float64)


def _given_inputs(graph: Graph, data: Path) -> list[Values]:
    """The user's real values, quantised where the model's inputs are."""
    real = read_matrix(data, _columns("input", graph.inputs))
    if (bad := np.flatnonzero(~(np.abs(real) <= np.finfo(np.float32).max).all(axis=1))).size:
        raise InputError(
            f"data row {bad[0] + 1} of {data} holds NaN or infinity, for which a network "
            "has no answer. Remove that row."
        )
    parts = np.split(real, np.cumsum([tensor.size for tensor in graph.inputs])[:-1], axis=1)
    return [
        (
            part if t.dtype == "float32" else np.clip(rounded(part / t.scale) + t.zero, *t.limits())
        ).astype(t.dtype)
        for t, part in zip(graph.inputs, parts, strict=True)
    ]


def _seeded_inputs(graph: Graph) -> list[Values]:
    """Both ends of each input's range, then rows of every size from the whole range down."""
    work = 50 * sum(tensor.size for tensor in (*graph.inputs, *graph.outputs)) + sum(
        op.output.size * (op.inputs[1].shape[1] if op.name == "FULLY_CONNECTED" else 20)
        for op in graph.operators
    )
    count = min(ROWS, max(FEW_ROWS, MAX_WORK // work))
    rng = np.random.default_rng(0)
    inputs = []
    for tensor in graph.inputs:
        low, middle, high = _input_range(graph, tensor)
        unit = rng.uniform(-1, 1, (count, tensor.size))
        unit[count // 2 :] *= 10 ** rng.uniform(-2, 0, (count - count // 2, 1))
        unit[:10] = np.sign(unit[:10])
        unit[0], unit[1], unit[2] = -1, 1, 0
        values = middle + unit * np.where(unit < 0, middle - low, high - middle)
        inputs.append(
            (values if tensor.dtype == "float32" else np.rint(values)).astype(tensor.dtype)
        )
    return inputs


def _input_range(graph: Graph, tensor: Tensor) -> tuple[float, float, float]:
    """Lowest, middle and highest stored value. A float model does not say; it gets ±4."""
    if tensor.dtype != "float32":
        low, high = tensor.limits()
        return low, (low + high) / 2, high
    for operator in graph.operators:
        if operator.name == "QUANTIZE" and operator.inputs[0] is tensor:
            result = operator.output
            first, last = (result.scale * (end - result.zero) for end in result.limits())
            margin = 0.02 * (last - first)
            return first - margin, (first + last) / 2, last + margin
    return -4.0, 0.0, 4.0
