"""A component: one model as C, and how the harness calls it. `export` makes, `verify` checks."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
from pydantic import BaseModel, JsonValue

from edgetwin.targets import Target

Name: TypeAlias = Literal["classifier", "network", "ukf"]
Optimize: TypeAlias = Literal["speed", "size"]


@dataclass(frozen=True)
class Options:
    """What the user chose for the generated code."""

    prefix: str = "twin"  # begins every public symbol and file name
    optimize: Optimize = "speed"
    portable: bool = False  # no 8-bit type, and no assumption about the size of char
    probabilities: bool = False  # tree models also give class probabilities
    network: Literal["predictor", "trajectory"] = "predictor"  # of an identified model
    target: Target | None = None  # whose memory the code must fit


class Field(BaseModel, frozen=True):
    """An array that crosses the link. The harness holds it as `static <type> <name>[count]`."""

    name: str
    dtype: Literal["int8", "uint8", "int16", "uint16", "int32", "uint32", "float32"]
    count: int = 1

    @property
    def c_type(self) -> str:
        return "float" if self.dtype == "float32" else f"{self.dtype}_t"


class Interface(BaseModel, frozen=True):
    """What a firmware folder remembers of a component."""

    name: Name
    check: str  # the module of `edgetwin.verify` whose `check` knows its desktop reference
    inputs: tuple[Field, ...]
    outputs: tuple[Field, ...]
    details: dict[str, JsonValue] = {}  # scales and whatever else that check needs

    @property
    def input_dtype(self) -> np.dtype[np.void]:
        """One row of input as it crosses the link. Every field has the shape (count,)."""
        return _row_dtype(self.inputs)

    @property
    def output_dtype(self) -> np.dtype[np.void]:
        return _row_dtype(self.outputs)


@dataclass(frozen=True)
class Harness:
    """C fragments for the harness. They see the component's header and each `Field` by name."""

    call: str  # statements; only these are counted
    state: str = ""  # one declaration without storage class, such as "twin_ukf_state state"
    reset: str = ""  # statements that start a run
    collect: str = ""  # statements after `call` that copy results into output fields


@dataclass(frozen=True)
class Component:
    """A model compiled to C."""

    interface: Interface
    model: Path  # the file or folder it came from; the firmware folder keeps a copy
    files: Mapping[str, str]  # name -> text; includes "<prefix>_<name>.h" and the runtime it uses
    harness: Harness
    libraries: tuple[str, ...] = ()  # distributions whose versions shaped the code


def _row_dtype(fields: tuple[Field, ...]) -> np.dtype[np.void]:
    return np.dtype([(f.name, np.dtype(f.dtype).newbyteorder("<"), (f.count,)) for f in fields])
