"""Write a .tflite file operator by operator, and run one on LiteRT's reference kernels."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import ArrayLike, NDArray

from edgetwin.arrays import Array
from edgetwin.errors import InputError

Values = NDArray[Any]


class RefusedByLitert(InputError):
    """LiteRT cannot load a model, or cannot run it."""


class ModelWriter:
    """A model of one subgraph. Tensors are known by their indices."""

    def __init__(self) -> None:
        self._graph = schema.SubGraphT(tensors=[], operators=[])
        self._buffers = [schema.BufferT()]
        self._codes: list[tuple[int, int]] = []

    def tensor(
        self, dtype: str, shape: Sequence[int], scale: ArrayLike | None = None, zero: int = 0
    ) -> int:
        """A tensor whose real value is scale * (stored - zero); `scale` may have one per row."""
        index = len(self._graph.tensors)
        kind = getattr(schema.TensorType, dtype.upper())
        tensor = schema.TensorT(shape=list(shape), type=kind, name=f"t{index}")
        if scale is not None:
            scales = np.atleast_1d(np.asarray(scale, np.float32))
            zeros = np.full(len(scales), zero, np.int64)
            tensor.quantization = schema.QuantizationParametersT(scale=scales, zeroPoint=zeros)
        self._graph.tensors.append(tensor)
        return index

    def constant(self, values: Values, scale: ArrayLike | None = None, zero: int = 0) -> int:
        """A tensor that holds `values`."""
        index = self.tensor(values.dtype.name, values.shape, scale, zero)
        self._graph.tensors[index].buffer = len(self._buffers)
        self._buffers.append(_AlignedBuffer(values.tobytes()))
        return index

    def operator(
        self, name: str, inputs: Sequence[int], output: int, version: int = 1, **options: object
    ) -> int:
        """Add the built-in operator `name`, and return its `output`."""
        code = getattr(schema.BuiltinOperator, name), version
        if code not in self._codes:
            self._codes.append(code)
        operator = schema.OperatorT(self._codes.index(code), list(inputs), [output])
        if options:
            table = name.title().replace("_", "") + "Options"
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, table)
            operator.builtinOptions = getattr(schema, f"{table}T")(**options)
        self._graph.operators.append(operator)
        return output

    def content(self, inputs: Sequence[int], outputs: Sequence[int]) -> bytes:
        """The file."""
        self._graph.inputs, self._graph.outputs = list(inputs), list(outputs)
        codes = [
            schema.OperatorCodeT(deprecatedBuiltinCode=min(code, 127), version=v, builtinCode=code)
            for code, v in self._codes
        ]
        model = schema.ModelT(3, codes, [self._graph], "edgetwin", self._buffers)
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())


class _AlignedBuffer(schema.BufferT):  # type: ignore[misc]
    """Runtimes read constants in place, so they must be aligned, which `BufferT` neglects."""

    def Pack(self, builder: Any) -> Any:
        builder.Prep(16, len(self.data))
        data = builder.CreateByteVector(self.data)
        schema.BufferStart(builder)
        schema.BufferAddData(builder, data)
        return schema.BufferEnd(builder)


def load_reference(content: bytes) -> Any:
    """LiteRT's interpreter for the model, ready to run."""
    try:
        with _native_errors_hidden():
            interpreter = Interpreter(
                model_content=content, experimental_op_resolver_type=OpResolverType.BUILTIN_REF
            )
            stated = _extents(interpreter)
            interpreter.allocate_tensors()
            if any(
                stated.get(index, found) != found for index, found in _extents(interpreter).items()
            ):
                raise ValueError("the shapes in the file are not those that its operators give")
    except (ValueError, RuntimeError) as error:
        raise RefusedByLitert(f"LiteRT refuses it: {' '.join(str(error).split())[:200]}") from error
    return interpreter


def run_reference(content: bytes, inputs: Sequence[Values]) -> list[Values]:
    """Each output as (rows, elements), for each input as (rows, elements) of its own type."""
    interpreter = load_reference(content)
    entries, exits = interpreter.get_input_details(), interpreter.get_output_details()
    outputs: list[list[Values]] = [[] for _ in exits]
    for row in zip(*inputs, strict=True):
        for entry, values in zip(entries, row, strict=True):
            interpreter.set_tensor(entry["index"], values.reshape(entry["shape"]))
        try:
            interpreter.invoke()
        except RuntimeError as error:
            raise RefusedByLitert(f"LiteRT cannot run it: {str(error)[:200]}") from error
        for output, tensor in zip(outputs, exits, strict=True):
            output.append(interpreter.get_tensor(tensor["index"]).ravel())
    return [np.array(output) for output in outputs]


def run_float(content: bytes, inputs: Array) -> Array:
    """The same for a model with one float32 input and one output."""
    return run_reference(content, [inputs.astype(np.float32)])[0].astype(np.float64)


def _extents(interpreter: Any) -> dict[int, tuple[int, int]]:
    """Each tensor's size and last axis. LiteRT works these out anew, whatever the file says."""
    shapes = {tensor["index"]: tensor["shape"] for tensor in interpreter.get_tensor_details()}
    return {index: (shape.prod(), shape[-1:].prod()) for index, shape in shapes.items()}


@contextmanager
def _native_errors_hidden() -> Iterator[None]:
    """LiteRT has no log level, and warns of harmless things such as a buffer's alignment."""
    kept, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(nowhere, 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
        os.close(nowhere)
