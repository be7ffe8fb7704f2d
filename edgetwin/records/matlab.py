"""A program that copies a MAT file's arrays, v5 or v7.3, to a NumPy archive: IN.mat OUT.npz."""

import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.io import matlab

from edgetwin.errors import InputError
from edgetwin.records import limits

Named = Iterator[tuple[str, NDArray[Any]]]


def _variables(path: Path) -> dict[str, Any]:
    """Structures as dictionaries, and cells as lists or arrays of objects."""
    if matlab.matfile_version(path)[0] < 2:
        limits.check_shape(path, sum(math.prod(shape) for _, shape, _ in matlab.whosmat(path)), 1)
        return dict(matlab.loadmat(path, simplify_cells=True))
    import h5py

    with h5py.File(path, "r") as file:
        sizes: list[int] = []
        file.visititems(lambda _, node: sizes.append(getattr(node, "size", 0) or 0))
        limits.check_shape(path, sum(sizes), 1)
        return dict(_from_hdf5(file))


def _from_hdf5(node: Any) -> Any:
    import h5py

    if isinstance(node, h5py.Group):
        # Links may lead to other files, which a recording has no business reading.
        own = [k for k in node if isinstance(node.get(k, getlink=True), h5py.HardLink)]
        fields = {key: _from_hdf5(node[key]) for key in own if not key.startswith("#")}
        stored = [node[key] for key in fields]
        if stored and all(_is_struct_field(field) for field in stored):
            return [
                dict(zip(fields, each, strict=True)) for each in zip(*fields.values(), strict=True)
            ]
        return fields
    if node.external or node.is_virtual or {"MATLAB_empty", "MATLAB_object_decode"} & {*node.attrs}:
        return ""
    values = np.asarray(node[()]).T  # MATLAB stores columns first
    if node.attrs.get("MATLAB_class") == b"char":
        return "".join(map(chr, values.ravel()))
    if values.dtype == object:
        cells = np.empty(values.shape, object)
        for index, reference in np.ndenumerate(values):
            cells[index] = _from_hdf5(node.file[reference])
        return np.atleast_1d(cells.squeeze())
    return values.squeeze()


def _is_struct_field(node: Any) -> bool:
    """In an array of structures, each field is a classless list of references."""
    return getattr(node, "dtype", None) == object and "MATLAB_class" not in node.attrs  # noqa: E721


def _flatten(name: str, value: Any) -> Named:
    if isinstance(value, dict):
        label = value.get("label")
        if "values" in value:  # a signal of Simulink's "structure with time"
            yield from _flatten(
                label if isinstance(label, str) and label else name, value["values"]
            )
            return
        for key, field in value.items():
            if not key.startswith("__"):
                yield from _flatten(f"{name}.{key}" if name else key, field)
    elif isinstance(value, list) or getattr(value, "dtype", None) == object:  # noqa: E721
        cells = list(value.flat) if isinstance(value, np.ndarray) else value
        if all(isinstance(cell, str) or np.size(cell) == 0 for cell in cells):
            texts = np.array([cell if isinstance(cell, str) else "" for cell in cells], dtype=str)
            yield name, texts.reshape(getattr(value, "shape", -1))
        else:
            for number, cell in enumerate(cells, 1):
                yield from _flatten(f"{name}_{number}", cell)
    elif (array := np.asarray(value)).dtype.kind in "biufcU":
        yield name, array


if __name__ == "__main__":
    try:
        arrays: dict[str, Any] = dict(_flatten("", _variables(Path(sys.argv[1]))))
    except InputError as error:
        print(error)
        sys.exit(error.exit_status)
    np.savez(sys.argv[2], allow_pickle=False, **arrays)
