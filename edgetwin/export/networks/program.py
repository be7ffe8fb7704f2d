"""A network as C: constant tables, and a list of kernel calls on buffers that share the stack."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from edgetwin.export.networks.graph import Tensor
from edgetwin.litert import Values
from edgetwin.native.sources import runtime

GROUP = 4  # kernels take inputs and neurons in fours
C_BYTES = {"int8_t": 1, "uint8_t": 1, "int16_t": 2, "float": 4}
_INCLUDED = {  # by each runtime header, directly or not
    "et_float_ops.h": ("et_hints.h",),
    "et_softmax.h": ("et_quantised.h", "et_dsp.h", "et_fixed.h", "et_hints.h"),
}
_INCLUDED_OTHERWISE = ("et_dsp.h", "et_fixed.h", "et_hints.h")


@dataclass(eq=False)
class Buffer:
    """An array of `size` values, with room up to a whole group."""

    ctype: str
    size: int
    filled: bool = False  # the room after `size` has been written too
    name: str = ""  # constants and parameters have theirs from the start

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class RowOf:
    """Where row `k` of a buffer starts."""

    buffer: Buffer
    stride: int


Argument: TypeAlias = Buffer | RowOf | str | int


@dataclass
class Program:
    """Grows as each operator is compiled."""

    symbol: str
    byte_weights: bool = False
    headers: set[str] = field(default_factory=set)
    definitions: dict[str, None] = field(default_factory=dict)  # lines at file scope, in order
    tables: dict[tuple[str, tuple[str, ...]], str] = field(default_factory=dict)  # -> its name
    values: dict[Tensor, Buffer] = field(default_factory=dict)
    _statements: list[tuple[str, tuple[Buffer, ...]]] = field(default_factory=list)

    def table(self, ctype: str, cells: Iterable[object]) -> str:
        """The name of a constant array. Equal ones are stored once."""
        key = ctype, tuple(map(float_literal if ctype == "float" else str, cells))
        return self.tables.setdefault(key, f"{self.symbol}_table{len(self.tables)}")

    def output(self, tensor: Tensor, size: int | None = None, filled: bool = False) -> Buffer:
        """A new buffer that holds `tensor`."""
        self.values[tensor] = Buffer(held_as(tensor), size or tensor.size, filled)
        return self.values[tensor]

    def read(self, tensor: Tensor, indices: Values | None = None) -> Buffer:
        """`tensor`, or the elements of it that `indices` picks."""
        if tensor.data is not None:
            data = tensor.data.ravel() if indices is None else tensor.data.ravel()[indices.ravel()]
            cells = padded(data, GROUP).tolist()
            return Buffer(held_as(tensor), len(data), True, self.table(held_as(tensor), cells))
        if indices is None or np.array_equal(indices.ravel(), np.arange(tensor.size)):
            return self.values[tensor]
        picked = Buffer(held_as(tensor), indices.size)
        index = f"{self.table('uint16_t', indices.ravel().tolist())}[k]" if indices.any() else "0"
        self.loop(indices.size, f"{{}}[k] = {{}}[{index}];", picked, self.values[tensor])
        return picked

    def fill(self, buffer: Buffer) -> Buffer:
        """`buffer`, made ready for a kernel that reads up to a whole group."""
        if not buffer.filled:
            for index in range(buffer.size, groups(buffer.size) * GROUP):
                self._statements.append((f"{{}}[{index}] = 0;", (buffer,)))
            buffer.filled = True
        return buffer

    def call(self, header: str, kernel: str, *arguments: Argument, rows: int = 1) -> None:
        """Call a kernel of the runtime, once for each of `rows`."""
        self.headers.add(header)
        words, buffers = [], []
        for argument in arguments:
            if isinstance(argument, RowOf):
                words.append("{}" if rows == 1 else f"{{}} + k * {argument.stride}u")
                buffers.append(argument.buffer)
            elif isinstance(argument, Buffer):
                words.append("{}")
                buffers.append(argument)
            else:
                words.append(str(argument))
        statement = f"{kernel}({', '.join(words)});"
        if rows == 1:
            self._statements.append((statement, tuple(buffers)))
        else:
            self.loop(rows, statement, *buffers)

    def loop(self, count: int, statement: str, *buffers: Buffer) -> None:
        """Run `statement` for k below `count`; each `{}` in it stands for one of `buffers`."""
        self._statements.append((f"for (k = 0; k < {count}u; ++k) {{{{ {statement} }}}}", buffers))

    def body(self) -> list[str]:
        """Declarations, then statements."""
        slots = self._slots()
        names = {buffer: f"t{n}" for n, slot in enumerate(slots) for buffer in slot}
        arrays = [f"{s[0].ctype} {names[s[0]]}[{_length(s)}] ET_WORD_ALIGNED;" for s in slots]
        lines = [text.format(*(names.get(b, b) for b in used)) for text, used in self._statements]
        return [*arrays, "uint32_t k;", *lines]

    def stack_bytes(self) -> int:
        """Of the arrays that `body` declares."""
        return sum(_length(slot) * C_BYTES[slot[0].ctype] for slot in self._slots())

    def runtime(self) -> dict[str, str]:
        """The runtime headers that the kernels need."""
        included = (_INCLUDED.get(header, _INCLUDED_OTHERWISE) for header in self.headers)
        return runtime(*sorted(self.headers.union(["et_hints.h"], *included)))

    def _slots(self) -> list[list[Buffer]]:
        """The buffers that each array holds in turn, each once the last is no longer needed."""
        last = {
            b: step for step, (_, used) in enumerate(self._statements) for b in used if not b.name
        }
        slots: list[list[Buffer]] = []
        placed = set()
        for step, (_, used) in enumerate(self._statements):
            for buffer in (b for b in used if not b.name and b not in placed):
                free = (s for s in slots if s[-1].ctype == buffer.ctype and last[s[-1]] < step)
                if (slot := next(free, None)) is None:
                    slots.append(slot := [])
                slot.append(buffer)
                placed.add(buffer)
        return slots


def _length(slot: list[Buffer]) -> int:
    return GROUP * groups(max(buffer.size for buffer in slot))


def held_as(tensor: Tensor) -> str:
    """The C type of a tensor's elements inside the network."""
    return "float" if tensor.dtype == "float32" else "int16_t"


def groups(count: int) -> int:
    """How many groups hold `count` values."""
    return -(-count // GROUP)


def padded(values: Values, *multiples: int) -> Values:
    """`values` with zeros added, up to a multiple of each of `multiples` along its axes."""
    return np.pad(values, [(0, -n % m) for n, m in zip(values.shape, multiples, strict=True)])


def float_literal(value: object) -> str:
    """A C constant that reads back as the same float32."""
    return np.format_float_scientific(np.float32(str(value)), trim="0") + "f"
