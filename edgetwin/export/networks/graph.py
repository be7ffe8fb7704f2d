"""A .tflite file as plain tensors and operators."""

import math
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edgetwin.arrays import Array
from edgetwin.errors import InputError
from edgetwin.litert import Values
from edgetwin.model_file import read_model_bytes

MAX_BYTES = 4_000_000
MAX_ELEMENTS = 32_000  # of a tensor that is computed; these live on the stack
MAX_OPERATORS = 2_000
OPERATORS = {  # with the number of operands of each
    "FULLY_CONNECTED": (2, 3),
    "TANH": (1,),
    "LOGISTIC": (1,),
    "RELU": (1,),
    "RELU6": (1,),
    "RELU_N1_TO_1": (1,),
    "SOFTMAX": (1,),
    "ADD": (2,),
    "MUL": (2,),
    "RESHAPE": (1, 2),
    "QUANTIZE": (1,),
    "DEQUANTIZE": (1,),
}
LIMITS = {"RELU": (0.0, math.inf), "RELU6": (0.0, 6.0), "RELU_N1_TO_1": (-1.0, 1.0)}
QUANTISED = ("int8", "uint8", "int16")
_STORED = (*QUANTISED, "int32", "int64", "float16", "float32")


class Unsupported(Exception):
    """Why a model cannot be compiled. The caller adds the file, the operator and the remedy."""


@dataclass(frozen=True, eq=False)
class Tensor:
    """If it is quantised, its real value is scale * (stored - zero)."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    scales: Array  # none, one, or one per row
    zero: int
    data: Values | None  # of a constant

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def scale(self) -> float:
        return float(self.scales[0])

    def limits(self, activation: str = "NONE") -> tuple[int, int]:
        """The stored values that `activation` lets through."""
        info = np.iinfo(self.dtype)
        bounds = np.array(LIMITS.get(activation, (-math.inf, math.inf)), np.float32)
        low, high = rounded(bounds / np.float32(self.scale)) + self.zero
        return int(max(low, info.min)), int(min(high, info.max))


@dataclass(frozen=True)
class Operator:
    """`options` is the schema's table for this operator, or None."""

    name: str
    inputs: tuple[Tensor, ...]
    output: Tensor
    options: Any

    @property
    def activation(self) -> str:
        """The name of the fused activation."""
        code = getattr(self.options, "fusedActivationFunction", 0)
        name = _name(schema.ActivationFunctionType, code)
        if name != "NONE" and name not in LIMITS:
            raise Unsupported(f"it has the fused activation {name}")
        return name


@dataclass(frozen=True)
class Graph:
    """The operators are in the order in which they run."""

    content: bytes
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    operators: tuple[Operator, ...]


def rounded(values: Values) -> Array:
    """To the nearest integer, with ties away from zero, as C's `round`."""
    exact = np.asarray(values, np.float64)
    return np.copysign(np.floor(np.abs(exact) + 0.49999999999999994), exact)


def read_graph(path: Path) -> Graph:
    """The model in the file at `path`, if it holds only operators that can be compiled."""
    content = read_model_bytes(path, MAX_BYTES)
    try:
        if content[4:8] != b"TFL3":
            raise ValueError
        return _graph(content)
    except Unsupported as error:
        raise InputError(f"{path} cannot be compiled: {error}.") from error
    except (struct.error, LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{path} is not a .tflite model, or is damaged. Convert the model again."
        ) from error


def _graph(content: bytes) -> Graph:
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    graph = model.subgraphs[0]
    listed = graph.operators or []
    if len(listed) > MAX_OPERATORS:
        raise Unsupported(f"it has over {MAX_OPERATORS:,} operators. Use a smaller network")
    names = [_operator_name(model.operatorCodes[operator.opcodeIndex]) for operator in listed]
    if foreign := sorted(set(names) - set(OPERATORS)):
        hint = ", and convert it with a fixed batch size" if "SHAPE" in foreign else ""
        raise Unsupported(f"it uses {', '.join(foreign)}. Use only {', '.join(OPERATORS)}{hint}")
    tensors = dict(enumerate(_tensor(t, model.buffers[t.buffer], content) for t in graph.tensors))
    operators = []
    for name, operator in zip(names, listed, strict=True):
        inputs = tuple(tensors[index] for index in operator.inputs if index != -1)
        (index,) = operator.outputs
        if len(inputs) not in OPERATORS[name]:
            raise ValueError
        if name == "DEQUANTIZE" and inputs[0].data is not None:  # weights that are stored smaller
            quantisation = graph.tensors[operator.inputs[0]].quantization
            tensors[index] = _dequantised(inputs[0], inputs[0].data, quantisation)
        else:
            operators.append(Operator(name, inputs, tensors[index], operator.builtinOptions))
    entries, exits = (tuple(tensors[k] for k in end) for end in (graph.inputs, graph.outputs))
    result = Graph(content, entries, exits, tuple(operators))
    _check_flow(result)
    return result


def _check_flow(graph: Graph) -> None:
    """Each computed tensor is written once, before it is read."""
    if not graph.inputs or not graph.outputs:
        raise ValueError
    written: set[Tensor] = set()
    steps = [(operator.inputs, operator.output) for operator in graph.operators]
    for inputs, output in (*(((), tensor) for tensor in graph.inputs), *steps):
        unknown = any(tensor.data is None and tensor not in written for tensor in inputs)
        if unknown or output in written or output.data is not None:
            raise ValueError
        if output.dtype != "float32" and (output.dtype not in QUANTISED or len(output.scales) != 1):
            raise Unsupported(
                f"tensor {output.name!r} is {output.dtype}, neither float32 nor quantised with one "
                "scale. Convert the model to float, int8 or 16x8"
            )
        if not 0 < output.size <= MAX_ELEMENTS:
            raise Unsupported(
                f"tensor {output.name!r} has {output.size:,} elements, and the limit is "
                f"{MAX_ELEMENTS:,}. Convert the model with a batch size of 1"
            )
        written.add(output)
    if not written.issuperset(graph.outputs):
        raise ValueError


def _name(enumeration: type, code: int) -> str:
    names = (name for name, value in vars(enumeration).items() if value == code and name.isupper())
    return next(names, f"number {code}")


def _operator_name(code: Any) -> str:
    if code.customCode:
        return f"the custom operator {code.customCode.decode(errors='replace')[:60]!r}"
    return _name(schema.BuiltinOperator, max(code.builtinCode, code.deprecatedBuiltinCode))


def _tensor(tensor: Any, buffer: Any, content: bytes) -> Tensor:
    name = (tensor.name or b"").decode(errors="replace")[:200]
    dtype = _name(schema.TensorType, tensor.type).lower()
    if dtype not in _STORED or tensor.sparsity is not None:
        kind = dtype if tensor.sparsity is None else "sparse"
        raise Unsupported(f"tensor {name!r} is {kind}. Convert the model to float, int8 or 16x8")
    shape = () if tensor.shape is None else tuple(tensor.shape.tolist())
    scales, zeros = np.empty(0), {0}
    if tensor.quantization is not None and tensor.quantization.scale is not None:
        scales = tensor.quantization.scale.astype(np.float64)
        zeros = set(tensor.quantization.zeroPoint.tolist()) or {0}
    zero, *others = zeros
    if others:
        raise Unsupported(f"tensor {name!r} has several zero points. Quantise it symmetrically")
    raw = content[buffer.offset : buffer.offset + buffer.size] if buffer.offset > 1 else buffer.data
    data = None if raw is None or not len(raw) else np.frombuffer(raw, dtype).reshape(shape)
    in_range = dtype not in QUANTISED or np.iinfo(dtype).min <= zero <= np.iinfo(dtype).max
    scaled = np.isfinite(scales).all() and (dtype not in QUANTISED or (scales > 0).all())
    if min(shape, default=1) < 0 or not in_range or not scaled:
        raise ValueError
    if data is not None and not np.isfinite(data).all():
        raise Unsupported(f"tensor {name!r} holds NaN or infinity. Train the network again")
    return Tensor(name, dtype, shape, scales, zero, data)


def _dequantised(tensor: Tensor, data: Values, quantisation: Any) -> Tensor:
    if tensor.dtype != "float16":
        shape = [-1 if axis == quantisation.quantizedDimension else 1 for axis in range(data.ndim)]
        data = tensor.scales.reshape(shape) * (data.astype(np.int64) - tensor.zero)
    return Tensor(tensor.name, "float32", tensor.shape, np.empty(0), 0, data.astype(np.float32))
