"""A session with whatever a firmware folder was last flashed to."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from edgetwin.device.link import REPLY_SECONDS, Line
from edgetwin.device.location import Location, emulated_flash, recall
from edgetwin.device.session import Counter, Session
from edgetwin.errors import DeviceError
from edgetwin.firmware_folder import Firmware


@contextmanager
def connect(firmware: Firmware, port: str | None = None) -> Iterator[Session]:
    """Greet the device on `port`, or else the one last flashed. An emulator boots its flash."""
    if port is None:
        location = recall(firmware)
        place, (opening, counter) = location.place, _way_to(firmware, location)
    else:
        from edgetwin.device.serial_line import serial_line

        place, counter = f"the device on {port}", Counter("cycles")
        opening = serial_line(port, firmware.target.baud, REPLY_SECONDS)
    with opening as line:
        yield Session(line, place, counter)


def _way_to(
    firmware: Firmware, location: Location
) -> tuple[AbstractContextManager[Line], Counter | None]:
    target, flash = location.target, emulated_flash(firmware.folder)
    if location.device == "probe":
        from edgetwin.device.serial_line import port_of_probe, serial_line

        port = port_of_probe(location.probe or "")
        return serial_line(port, target.baud, REPLY_SECONDS), Counter("cycles")
    if not flash.is_file():
        raise DeviceError(f"{flash} is missing. Run `edgetwin flash {firmware.folder}`.")
    if location.device == "qemu":
        from edgetwin.device.board_emulators import qemu_counter, qemu_line

        return qemu_line(target, flash), qemu_counter(target)
    if location.device == "renode":
        from edgetwin.device.board_emulators import renode_line

        return renode_line(target, flash, firmware.folder / "port"), None
    if target.kind == "host":
        from edgetwin.device.host_process import host_line

        return host_line(flash), None
    from edgetwin.device.emulator import Emulator

    return nullcontext(Emulator(target, flash.read_bytes())), Counter("instructions")
