"""Program a board so that what it held can be put back.

Backups are HEX files in the user's data folder, so they outlive any firmware folder, and none is
ever deleted. A ledger for each chip says which of them holds each sector's own contents.
"""

import hashlib
import io
import re
from functools import lru_cache
from pathlib import Path

from intelhex import IntelHex
from platformdirs import user_data_path
from pydantic import BaseModel

from edgetwin.device.probe import Board
from edgetwin.errors import DeviceError, InputError
from edgetwin.folder import read_json, sha256, writing_file
from edgetwin.progress import progress


class _Sector(BaseModel, frozen=True):
    """Each name is the stem of a HEX file, which is that file's hash."""

    size: int
    backup: str  # what the board held before we first wrote here
    before: str  # what it held before the latest write
    after: str  # what that write puts here
    finished: bool = False


class _Ledger(BaseModel):
    sectors: dict[int, _Sector] = {}  # by address


def program(board: Board, origin: int, image: bytes) -> Path:
    """Save the sectors under `image`, write it, read it back and run it. Returns the backup."""
    sectors = board.sectors(origin, len(image))
    if sectors[0].start != origin:
        raise InputError(
            f"the image starts at {origin:#010x}, inside a sector, and erasing that would reach "
            f"what lies below. Export with a --flash-offset that starts it at {sectors[0].stop:#x}."
        )
    folder = _folder(board)
    ledger = _read_ledger(folder)
    with progress("Saving what the board holds"):
        before = {sector.start: board.read(sector) for sector in sectors}
    whole = image + b"".join(before.values())[len(image) :]  # the last sector keeps its tail
    after = {s.start: whole[s.start - origin : s.stop - origin] for s in sectors}
    _write(board, before, after, ledger, folder)
    board.run()
    return folder / f"{ledger.sectors[origin].backup}.hex"


def put_back(board: Board) -> int:
    """Restore every sector that edgetwin overwrote, and run the board. Returns the bytes."""
    folder = _folder(board)
    ledger = _read_ledger(folder)
    held = {a: board.read(range(a, a + sector.size)) for a, sector in ledger.sectors.items()}
    if not held or not all(_is_ours(board, a, s, held[a]) for a, s in ledger.sectors.items()):
        state = "has been programmed by something else since" if held else "has nothing to restore"
        raise DeviceError(
            f"the board on probe {board.probe_id} {state}, so nothing was written. "
            f"Any backups are in {folder}, as HEX files that other tools can flash."
        )
    original = {a: _load(folder, s.backup, a, s.size) for a, s in ledger.sectors.items()}
    _write(board, held, original, ledger, folder)
    _write_ledger(folder, _Ledger())
    board.run()
    return sum(map(len, original.values()))


def _is_ours(board: Board, address: int, sector: _Sector, contents: bytes) -> bool:
    """Whether `contents` are what our latest write left, whole or cut short."""
    saved = (_load(_folder(board), n, address, sector.size) for n in (sector.before, sector.after))
    erased = int.from_bytes(board.erased(address, sector.size))
    held, before, after = (int.from_bytes(data) ^ erased for data in (contents, *saved))
    if sector.finished:
        return held == after
    return not held & ~before or not held & ~after  # some of the programmed bits of either


def _write(
    board: Board, held: dict[int, bytes], contents: dict[int, bytes], ledger: _Ledger, folder: Path
) -> None:
    """Record the write in `ledger` before it starts, and again once it has read back."""
    before, after = _save(folder, held), _save(folder, contents)
    for address, data in held.items():
        known = ledger.sectors.get(address)
        backup = known.backup if known and _is_ours(board, address, known, data) else before
        ledger.sectors[address] = _Sector(size=len(data), backup=backup, before=before, after=after)
    _write_ledger(folder, ledger)
    with progress("Programming"):
        board.write(contents)
    with progress("Reading back"):  # pyOCD does not
        for address, data in contents.items():
            if board.read(range(address, address + len(data))) != data:
                raise DeviceError(
                    f"the sector at {address:#010x} does not read back as written. Check the "
                    "board's supply. `edgetwin flash --restore` puts back what it held."
                )
    for address in contents:
        ledger.sectors[address] = ledger.sectors[address].model_copy(update={"finished": True})
    _write_ledger(folder, ledger)


def _folder(board: Board) -> Path:
    return user_data_path("edgetwin") / "backups" / re.sub(r"\W", "_", board.serial)


def _save(folder: Path, contents: dict[int, bytes]) -> str:
    records, text = IntelHex(), io.StringIO()
    for address, data in contents.items():
        records.frombytes(data, offset=address)
    records.write_hex_file(text, byte_count=32)
    name = hashlib.sha256(encoded := text.getvalue().encode()).hexdigest()[:16]
    with writing_file(folder / f"{name}.hex") as staging:
        staging.write_bytes(encoded)
    return name


def _load(folder: Path, name: str, address: int, size: int) -> bytes:
    path = folder / f"{name}.hex"
    if not path.is_file() or not sha256(path).startswith(name):
        raise InputError(f"the backup {path} is missing or damaged, so nothing was written.")
    return bytes(_records(path).tobinstr(address, size=size))


@lru_cache(maxsize=4)  # one file holds many sectors, and its name fixes its contents
def _records(path: Path) -> IntelHex:
    return IntelHex(str(path))


def _read_ledger(folder: Path) -> _Ledger:
    path = folder / "ledger.json"
    return read_json(_Ledger, path) if path.exists() else _Ledger()


def _write_ledger(folder: Path, ledger: _Ledger) -> None:
    with writing_file(folder / "ledger.json") as staging:
        staging.write_text(ledger.model_dump_json(indent=2), "utf-8")
