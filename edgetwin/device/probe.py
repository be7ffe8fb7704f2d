"""A board behind a debug probe, through pyOCD. Nothing is touched until the chip is known."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pyocd.core import exceptions
from pyocd.core.session import Session
from pyocd.flash.eraser import FlashEraser
from pyocd.flash.loader import FlashLoader
from pyocd.probe.aggregator import DebugProbeAggregator

from edgetwin.errors import DeviceError, InputError
from edgetwin.targets import Bits, Chip, Target

_OPTIONS = {
    "auto_unlock": False,  # unlocking erases the whole chip
    "no_config": True,  # a pyocd.yaml or pyocd_user.py in the folder must not change what is done
    "user_script": os.devnull,
    "resume_on_disconnect": False,  # resuming starts a chip that its owner had halted
}


class Board:
    """An identified, unlocked and halted chip."""

    def __init__(self, session: Any, probe_id: str, serial_address: int | None) -> None:
        self._session = session
        session.options["resume_on_disconnect"] = True  # while its flash holds a whole program
        self.probe_id = self.serial = probe_id
        if serial_address is not None:  # one probe may serve many boards
            words = session.target.read_memory_block32(serial_address, 3)
            self.serial = "".join(f"{word:08X}" for word in words)

    def sectors(self, start: int, size: int) -> list[range]:
        """The erase sectors that hold these addresses."""
        sectors: list[range] = []
        address = start
        while address < start + size:
            sector = self._region(address).flash.get_sector_info(address)
            sectors.append(range(sector.base_addr, sector.base_addr + sector.size))
            address = sectors[-1].stop
        return sectors

    def erased(self, address: int, size: int) -> bytes:
        """What this flash reads once it is erased: ones on most chips, zeros on some."""
        return bytes([self._region(address).erased_byte_value]) * size

    def read(self, sector: range) -> bytes:
        return bytes(self._session.target.read_memory_block8(sector.start, len(sector)))

    def write(self, contents: dict[int, bytes]) -> None:
        """Erase and program whole sectors, given by their addresses. The chip stays halted.

        Blank pages are only erased: flash with ECC takes one write, even of the erased value.
        """
        self._session.options["resume_on_disconnect"] = False
        loader = FlashLoader(
            self._session, progress=lambda _: None, chip_erase="sector", smart_flash=False
        )
        for address, data in contents.items():
            size = min(len(data), self._region(address).flash.get_page_info(address).size)
            pages = {address + at: data[at : at + size] for at in range(0, len(data), size)}
            used = [start for start, page in pages.items() if page != self.erased(address, size)]
            for start in used:
                loader.add_data(start, pages[start])
            if not used:
                FlashEraser(self._session, FlashEraser.Mode.SECTOR).erase([address])
        loader.commit()
        self._session.target.reset_and_halt()  # also empties the flash's caches

    def run(self) -> None:
        self._session.options["resume_on_disconnect"] = True
        self._session.target.reset()

    def _region(self, address: int) -> Any:
        region = self._session.target.memory_map.get_region_for_address(address)
        if region is None or not region.is_flash:
            raise DeviceError(
                f"the image reaches {address:#010x}, where this chip has no flash. "
                "Nothing was written. Check the board file's `flash`."
            )
        return region


def connected_probes() -> list[Any]:
    """Every debug probe that pyOCD can see."""
    logging.getLogger("pyocd").setLevel(logging.CRITICAL + 1)  # its failures are raised instead
    return list(DebugProbeAggregator.get_all_connected_probes())


@contextmanager
def open_board(target: Target, probe_id: str | None) -> Iterator[Board]:
    """The chip on the only probe, or the one whose id holds `probe_id`."""
    if target.chip is None:
        raise InputError(
            f"the board file of {target.name} has no [chip] table, which a probe needs."
        )
    probe = _choose_probe(probe_id)
    try:
        _session(probe, target.chip.pyocd, "halt")
    except exceptions.TargetSupportError as error:
        raise DeviceError(
            f"pyOCD needs a pack for {target.chip.pyocd}. "
            f"Run `pyocd pack install {target.chip.pyocd}`, then flash again."
        ) from error
    _check_chip(probe, target)
    try:
        with _session(probe, target.chip.pyocd, "halt") as session:
            session.target.reset_and_halt()  # so that nothing it was driving stays switched on
            yield Board(session, probe.unique_id, target.chip.serial_address)
    except exceptions.FlashFailure as error:
        raise DeviceError(
            f"the chip refused to erase or program ({error}). Check its write protection. "
            "What it held is saved: `edgetwin flash --restore` puts it back."
        ) from error
    except (exceptions.Error, OSError) as error:
        raise DeviceError(
            f"lost probe {probe.unique_id} midway ({error}). Check the cable and flash again. "
            "Whatever was overwritten is saved: `edgetwin flash --restore` puts it back."
        ) from error


def _choose_probe(probe_id: str | None) -> Any:
    probes = connected_probes()
    if not probes:
        raise DeviceError(
            "no debug probe is connected. Plug in the board's ST-LINK port (Linux needs pyOCD's "
            "udev rules), or use --emulator."
        )
    listing = ", ".join(f"{probe.unique_id} ({probe.description})" for probe in probes)
    wanted = (probe_id or "").lower()
    exact = [probe for probe in probes if probe.unique_id.lower() == wanted]
    chosen = exact or [probe for probe in probes if wanted in probe.unique_id.lower()]
    if not chosen:
        raise DeviceError(f"no probe has the id {probe_id!r}. Give one of: {listing}.")
    if len(chosen) > 1:
        raise DeviceError(f"several probes are connected: {listing}. Choose one with --probe ID.")
    return chosen[0]


def _session(probe: Any, chip: str, mode: str) -> Any:
    options = {**_OPTIONS, "project_dir": str(Path.cwd())}  # pyOCD changes to that folder
    return Session(probe, options=options, target_override=chip, connect_mode=mode)


def _check_chip(probe: Any, target: Target) -> None:
    """As a generic core and without halting it: the wrong board may be running a converter."""
    assert target.chip
    try:
        with _session(probe, "cortex_m", "attach") as session:
            if difference := _difference(session, target.chip, target.name):
                raise DeviceError(
                    f"wrong chip on probe {probe.unique_id}: {difference}. Nothing was written. "
                    "Export for that board, or choose another with --probe."
                )
            lock = target.chip.unlocked
            if lock is not None and _read(session, lock) != lock.value:
                raise DeviceError(
                    f"the chip on probe {probe.unique_id} is locked against reading. Unlocking "
                    "erases it, so nothing was done. If its firmware may go, unlock it with the "
                    "maker's tool."
                )
    except (exceptions.Error, OSError) as error:
        raise DeviceError(
            f"probe {probe.unique_id} cannot reach a chip ({error}). Check the board's power and "
            "debug jumpers, and close any other debugger."
        ) from error


def _difference(session: Any, chip: Chip, board: str) -> str | None:
    """What shows that the connected chip is not `chip`."""
    if (identity := _read(session, chip.identity)) != chip.identity.value:
        found = "cannot be read" if identity is None else f"is {identity:#x}"
        return f"its id {found}, and {board} has {chip.identity.value:#x}"
    if chip.cores not in (None, cores := len(session.target.cores)):
        return f"it has {cores} cores, and {board} has {chip.cores}"
    return None


def _read(session: Any, bits: Bits) -> int | None:
    try:
        return int(session.target.read32(bits.address)) & bits.mask
    except exceptions.TransferFaultError:
        return None
