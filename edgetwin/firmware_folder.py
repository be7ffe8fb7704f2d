"""The firmware folder: what `export` writes and `flash`, `verify` and `hil` read."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from edgetwin.component import Interface
from edgetwin.folder import open_folder, read_json
from edgetwin.targets import Target

DESCRIPTION = "firmware.json"
REPORT = "report.html"  # `verify` adds it
LOOP_RESULTS = "hil"  # `hil` adds it


class Footprint(BaseModel, frozen=True):
    """Where a component lies in the image, and what it takes when linked alone."""

    start: int  # address of its code and constants
    stop: int
    flash_bytes: int  # with the compiler's helpers that it calls
    static_ram_bytes: int


class Part(BaseModel, frozen=True):
    """One component of the image."""

    interface: Interface
    model: str  # its copy, relative to the folder
    model_hash: str
    files: tuple[str, ...]  # in library/
    footprint: Footprint | None  # None on the host


class Description(BaseModel, frozen=True):
    """The contents of firmware.json."""

    target: Target
    compiler: str
    prefix: str
    optimize: str
    build_hash: str  # of every source, model and setting; the device reports it
    image_flash_bytes: int | None
    image_ram_bytes: int | None  # static, harness included
    parts: tuple[Part, ...]


@dataclass(frozen=True)
class Firmware:
    """A firmware folder whose files match their hashes."""

    folder: Path
    description: Description

    @property
    def target(self) -> Target:
        return self.description.target

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.description.parts

    @property
    def image(self) -> Path:
        """What `flash` programs: the flash's contents from its origin, or the host's program."""
        return self.folder / "image.bin"


def open_firmware(folder: str | Path) -> Firmware:
    """The firmware folder at `folder`."""
    folder = Path(folder)
    open_folder(folder, "firmware")
    return Firmware(folder, read_json(Description, folder / DESCRIPTION))
