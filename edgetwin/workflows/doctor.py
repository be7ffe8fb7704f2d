"""`doctor`: the compilers, emulators, probes and ports that this machine has."""

import shutil
from dataclasses import dataclass
from importlib.metadata import version

from serial.tools.list_ports import comports

from edgetwin.device.board_emulators import PROGRAMS
from edgetwin.device.probe import connected_probes
from edgetwin.errors import DeviceError
from edgetwin.native.toolchain import host_library


@dataclass(frozen=True)
class Finding:
    """One thing that was looked for."""

    name: str
    found: bool
    required: bool
    detail: str  # its version or place; else what it is for, and how to get it


def doctor() -> list[Finding]:
    """Look for each tool, and try the compiler."""
    programs = {
        "arm-none-eabi-gcc": "For --cc. Install the package gcc-arm-none-eabi.",
        **{name: f"For flash --emulator. {remedy}" for name, remedy in PROGRAMS.items()},
    }
    probes = [f"{probe.unique_id} ({probe.description})" for probe in connected_probes()]
    ports = [f"{port.device} ({port.description})" for port in comports() if port.vid]
    return [
        _compiler(),
        Finding("built-in emulator", True, True, f"Unicorn {version('unicorn')}"),
        *(
            Finding(name, bool(path := shutil.which(name)), False, path or remedy)
            for name, remedy in programs.items()
        ),
        _connected("debug probes", probes, "Plug in a board; Linux needs pyOCD's udev rules."),
        _connected("USB serial ports", ports, "A board's ST-LINK provides one."),
    ]


def _compiler() -> Finding:
    try:
        host_library({"doctor.c": "int answer(void) { return 0; }\n"})
    except (DeviceError, OSError) as error:
        return Finding("compiler", False, True, f"{error} Reinstall the package ziglang.")
    return Finding("compiler", True, True, f"Zig {version('ziglang')}")


def _connected(name: str, found: list[str], remedy: str) -> Finding:
    return Finding(name, bool(found), False, "; ".join(found) or remedy)
