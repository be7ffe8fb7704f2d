"""Requests and replies over a line that may drop, repeat or damage bytes."""

import random
import time
from typing import Protocol

from edgetwin import wire
from edgetwin.errors import DeviceError
from edgetwin.wire import Command, Frame, Status

REPLY_SECONDS = 0.5
SILENT_TRIES = 8  # so a device that has stopped is reported after 4 s
DAMAGED_TRIES = 60  # at 1 damaged byte in 1,000, an exchange fails less than half of its tries


class Line(Protocol):
    """Bytes to and from a device."""

    def write(self, data: bytes) -> None: ...

    def read(self, timeout: float) -> bytes:
        """What has arrived, after waiting up to `timeout` seconds for the first byte."""
        ...


class Link:
    """One request at a time, sent again under the same sequence number until it is answered."""

    def __init__(self, line: Line) -> None:
        self._line = line
        self._sequence = random.getrandbits(16)  # an earlier session's last reply may still come
        self._pending = b""
        self._greeted = False
        self.retries = 0

    def request(self, command: Command, body: bytes = b"") -> bytes:
        """The body of the device's reply."""
        self._sequence = (self._sequence + 1) & 0xFFFF
        encoded = wire.encode(Frame(command, self._sequence, body))
        silent = damaged = 0
        while silent < SILENT_TRIES and damaged < DAMAGED_TRIES:
            self._line.write(encoded)
            reply = self._await_reply()
            if reply is None:
                silent += 1
            elif reply.code == Status.DAMAGED:
                silent, damaged = 0, damaged + 1
            else:
                return self._accept(command, reply)
            self.retries += 1
        if damaged >= DAMAGED_TRIES:
            raise DeviceError(
                "the link carries only damaged frames. Check the cable and the baud rate, "
                "and that the device runs an edgetwin image."
            )
        if self._greeted:
            raise DeviceError("the device hangs: it has stopped answering. Reset it and try again.")
        raise DeviceError(
            "the device does not answer. Check the port and the cable, and run `edgetwin flash`."
        )

    def _await_reply(self) -> Frame | None:
        """The reply to the current request, a DAMAGED frame if it must be repeated, or None."""
        deadline = time.monotonic() + REPLY_SECONDS
        while (left := deadline - time.monotonic()) > 0 and (data := self._line.read(left)):
            *complete, rest = (self._pending + data).split(b"\0")
            self._pending = rest[-2 * wire.CHUNK :]
            frames = [wire.decode(encoded) for encoded in complete if encoded]
            for frame in frames:
                if frame and frame.sequence == self._sequence and frame.code in _ANSWERS:
                    return frame
            if any(frame is None or frame.code == Status.DAMAGED for frame in frames):
                return Frame(Status.DAMAGED, self._sequence)
        return None

    def _accept(self, command: Command, reply: Frame) -> bytes:
        if reply.code == Status.NO_SESSION:
            raise DeviceError("the device reset during the run. Check its supply and its watchdog.")
        if reply.code == Status.FAULT:
            address = int.from_bytes(reply.body, "little")
            raise DeviceError(f"the device took a hard fault at {address:#010x}. Flash it again.")
        if reply.code == Status.REFUSED:
            raise DeviceError(f"the device refused a {command.name} request. Flash it again.")
        self._greeted = True
        return reply.body


_ANSWERS = frozenset(Status) - {Status.DAMAGED}
