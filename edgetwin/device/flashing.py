"""`flash`: program an emulator or a board with a firmware folder's image."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from edgetwin.device.connection import connect
from edgetwin.device.location import Location, Machine, emulated_flash, remember
from edgetwin.errors import InputError
from edgetwin.firmware_folder import Firmware, open_firmware
from edgetwin.folder import writing_file
from edgetwin.progress import progress


@dataclass(frozen=True)
class Flashed:
    """What was programmed, and where."""

    place: str
    size: int  # bytes
    backup: Path | None = None  # of what a board held before


def flash(
    firmware: str | Path,
    *,
    probe: str | None = None,
    emulator: Machine | None = None,
    restore: bool = False,
) -> Flashed:
    """Program the image; with `restore`, put back what the board held before.

    A core goes to the built-in emulator. A board goes through a debug probe, or to `emulator`.
    """
    opened = open_firmware(firmware)
    target = opened.target
    if target.kind == "board" and emulator is None:
        return _through_probe(opened, probe, restore)
    if probe is not None or restore:
        raise InputError(
            f"--probe and --restore are for a real board, not an emulated {target.name}."
        )
    emulator = emulator or "built-in"
    able = {"built-in": target.kind != "board", "qemu": target.qemu, "renode": target.renode}
    if not able[emulator]:
        others = " or ".join(f"--emulator {name}" for name, can in able.items() if can)
        raise InputError(f"{emulator} cannot run {target.name}. Use {others or 'a debug probe'}.")

    with writing_file(emulated_flash(opened.folder)) as staging:
        shutil.copyfile(opened.image, staging)
        if target.kind == "host":
            staging.chmod(0o755)
    location = Location(device=emulator, target=target)
    remember(opened, location)
    with progress(f"Booting {location.place}"), connect(opened):
        return Flashed(location.place, opened.image.stat().st_size)


def _through_probe(firmware: Firmware, probe_id: str | None, restore: bool) -> Flashed:
    from edgetwin.device.probe import open_board
    from edgetwin.device.programming import program, put_back

    with open_board(firmware.target, probe_id) as board:
        location = Location(device="probe", target=firmware.target, probe=board.probe_id)
        if restore:
            return Flashed(location.place, put_back(board))
        image = firmware.image.read_bytes()
        backup = program(board, firmware.target.flash.origin, image)
    remember(firmware, location)
    return Flashed(location.place, len(image), backup)
