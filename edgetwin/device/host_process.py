"""The host build of the harness, as a process of its own so that a crash cannot take us along."""

import os
import select
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edgetwin.errors import DeviceError


class _Pipes:
    """A `Line` over a process's standard input and output."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self._process = process
        self._to, self._from = process.stdin.fileno(), process.stdout.fileno()

    def write(self, data: bytes) -> None:
        with suppress(BrokenPipeError):  # the read that follows reports the crash
            os.write(self._to, data)

    def read(self, timeout: float) -> bytes:
        if not select.select([self._from], [], [], timeout)[0]:
            return b""
        if data := os.read(self._from, 4096):
            return data
        raise DeviceError(f"the host build crashed, with status {self._process.wait()}.")


@contextmanager
def host_line(program: Path) -> Iterator[_Pipes]:
    """Start `program`, and yield the line to it."""
    pipe = subprocess.PIPE
    try:
        process = subprocess.Popen([program.absolute()], stdin=pipe, stdout=pipe)
    except OSError as error:
        raise DeviceError(
            f"cannot run {program}: {error.strerror}. Export it again on this machine."
        ) from error
    with process:
        try:
            yield _Pipes(process)
        finally:
            process.kill()
