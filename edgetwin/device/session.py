"""What the harness can be asked: who it is, what its flash holds, and to run rows."""

import struct
import zlib
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from edgetwin import wire
from edgetwin.arrays import Array, Rows
from edgetwin.component import Interface
from edgetwin.device.link import Line, Link
from edgetwin.errors import DeviceError
from edgetwin.wire import Command

CHECKSUM_BYTES = 16_384  # per request: 10 ms at 16 MHz, well inside the reply's time-out
Unit: TypeAlias = Literal["instructions", "cycles"]


@dataclass(frozen=True)
class Counter:
    """What the port's ticks mean where the image runs."""

    unit: Unit
    ticks_each: float = 1.0


@dataclass(frozen=True)
class Identity:
    """The device's answer to HELLO."""

    own_image: bool  # linked by edgetwin, so its flash and stack can be checked
    clock_hz: int
    build_hash: str
    model_hashes: tuple[str, ...]


class Session:
    """A conversation with one harness."""

    def __init__(self, line: Line, place: str, counter: Counter | None) -> None:
        self.link = Link(line)
        self.place = place  # for messages and reports
        reply = self.link.request(Command.HELLO)
        if len(reply) < 7 + wire.HASH_BYTES or reply[0] != wire.VERSION:
            raise DeviceError(f"{place} speaks another version of the protocol. Flash it again.")
        own_image, counter_runs, clock_hz = struct.unpack_from("<x??I", reply)
        build, *models = reply[7:].hex(" ", wire.HASH_BYTES).split()
        self.identity = Identity(own_image, clock_hz, build, tuple(models))
        self.counter = counter if counter_runs else None

    def holds(self, address: int, contents: bytes) -> bool:
        """Whether the flash at `address` has the CRC of `contents`, computed by the device."""
        for offset in range(0, len(contents), CHECKSUM_BYTES):
            piece = contents[offset : offset + CHECKSUM_BYTES]
            reply = self.link.request(
                Command.CHECKSUM, struct.pack("<II", address + offset, len(piece))
            )
            if reply != struct.pack("<I", zlib.crc32(piece)):
                return False
        return True

    def paint_stack(self) -> None:
        """Begin a measurement of the stack's depth."""
        self.link.request(Command.MEMORY)

    def memory_used(self, component: str) -> tuple[int, int]:
        """Bytes of the running component's state, and of stack since it was painted."""
        state, stack = struct.unpack("<II", self.link.request(Command.MEMORY))
        if stack == wire.STACK_OVERFLOW:
            raise DeviceError(
                f"the {component} overflowed the stack of {self.place}. It needs more RAM."
            )
        return state, stack

    def start(self, index: int, interface: Interface) -> "Running":
        """Reset the component at `index`, and make it the one that runs."""
        self.link.request(Command.START, bytes([index]))
        return Running(self, interface)


class Running:
    """A component that has been started, and keeps its state from call to call."""

    def __init__(self, session: Session, interface: Interface) -> None:
        self._session = session
        self._input = interface.input_dtype
        self._reply = np.dtype([("outputs", interface.output_dtype), ("ticks", "<u4")])
        self._batch = max(1, wire.CHUNK // max(self._input.itemsize, self._reply.itemsize))

    def step(self, rows: Rows) -> tuple[Rows, Array]:
        """Each row's outputs, and its count in the session's unit; NaN where there is none."""
        if rows.dtype != self._input:
            raise TypeError(f"rows of {rows.dtype} for a component that takes {self._input}")
        replies = []
        for first in range(0, len(rows), self._batch):
            batch = rows[first : first + self._batch]
            replies.append(self._exchange(len(batch), batch.tobytes()))
        answers = np.frombuffer(b"".join(replies), self._reply)
        counter, ticks = self._session.counter, answers["ticks"]
        counts = np.rint(ticks / (counter.ticks_each if counter else np.nan))
        counts[ticks == wire.NO_COUNT] = np.nan
        return answers["outputs"].copy(), counts

    def _exchange(self, rows: int, data: bytes) -> bytes:
        request = self._session.link.request
        last = (len(data) - 1) // wire.CHUNK * wire.CHUNK
        for offset in range(0, last, wire.CHUNK):
            request(Command.WRITE, struct.pack("<I", offset) + data[offset : offset + wire.CHUNK])
        reply = more = request(Command.RUN, struct.pack("<HI", rows, last) + data[last:])
        expected = rows * self._reply.itemsize
        while more and len(reply) < expected:
            more = request(Command.READ, struct.pack("<I", len(reply)))
            reply += more
        if len(reply) != expected:
            raise DeviceError("the device's rows are not those of this firmware. Flash it again.")
        return reply
