"""A UART, through pyserial."""

from collections.abc import Iterator
from contextlib import contextmanager

import serial
from serial.tools.list_ports import comports

from edgetwin.errors import DeviceError


class SerialLine:
    """A `Line` over an open port."""

    def __init__(self, port: serial.SerialBase) -> None:
        self._port = port

    def write(self, data: bytes) -> None:
        self._port.write(data)
        self._port.flush()  # the reply's time-out starts once the request has left

    def read(self, timeout: float) -> bytes:
        return bytes(self._port.read(max(1, self._port.in_waiting)))


@contextmanager
def serial_line(name: str, baud: int, timeout: float) -> Iterator[SerialLine]:
    """Open a port by its name or pyserial URL. Each read waits up to `timeout` seconds."""
    try:
        port = serial.serial_for_url(name, baud, timeout=timeout, write_timeout=5, exclusive=True)
    except (OSError, ValueError) as error:
        raise DeviceError(
            f"cannot open the port {name}: {error}. `edgetwin doctor` lists the ports; close any "
            "terminal that holds it, and on Linux join the group that owns it."
        ) from error
    try:
        with port:
            yield SerialLine(port)
    except serial.SerialException as error:
        raise DeviceError(f"lost the port {name}: {error}. Check the cable.") from error


def port_of_probe(probe: str) -> str:
    """The serial port that belongs to the same USB device as a debug probe."""
    wanted = probe.upper().lstrip("0")  # pyOCD gives a J-Link's id without the zeros that USB shows
    for port in comports():
        if port.serial_number and port.serial_number.upper().lstrip("0") == wanted:
            return str(port.device)
    raise DeviceError(f"probe {probe} shows no serial port. Plug the board in, or give --port.")
