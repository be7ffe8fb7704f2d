"""Where a firmware folder was last flashed. The record outlives a new export to that folder."""

from pathlib import Path
from typing import Literal, TypeAlias

from pydantic import BaseModel

from edgetwin.errors import DeviceError
from edgetwin.firmware_folder import Firmware
from edgetwin.folder import read_json, writing_file
from edgetwin.targets import Target

Machine: TypeAlias = Literal["built-in", "qemu", "renode"]


class Location(BaseModel, frozen=True):
    """A device that was programmed."""

    device: Machine | Literal["probe"]
    target: Target  # as flashed; the folder may since have been exported for another
    probe: str | None = None  # its unique id

    @property
    def place(self) -> str:
        name = self.target.name
        if self.device == "probe":
            return f"{name} through probe {self.probe}"
        if self.target.kind == "host":
            return "the host"
        machines = {"built-in": "the built-in emulator", "qemu": "QEMU", "renode": "Renode"}
        return f"{name} in {machines[self.device]}"


def device_folder(firmware: Path) -> Path:
    """Holds the location and an emulator's flash."""
    return firmware / "device"


def emulated_flash(firmware: Path) -> Path:
    return device_folder(firmware) / "flash.bin"


def remember(firmware: Firmware, location: Location) -> None:
    with writing_file(device_folder(firmware.folder) / "location.json") as staging:
        staging.write_text(location.model_dump_json(indent=2) + "\n", "utf-8")


def recall(firmware: Firmware) -> Location:
    path = device_folder(firmware.folder) / "location.json"
    if not path.is_file():
        raise DeviceError(
            f"{firmware.folder} has not been flashed. Run `edgetwin flash {firmware.folder}`, "
            "or name a running device with --port."
        )
    return read_json(Location, path)
