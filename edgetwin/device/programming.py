"""Program a board so that what it held can be put back.

Backups are HEX files in the user's data folder, so they outlive any firmware folder, and none is
ever deleted. A ledger for each probe says which of them holds each sector's own contents.
"""

import hashlib
import io
import re
from pathlib import Path

from intelhex import IntelHex
from platformdirs import user_data_path
from pydantic import BaseModel

from edgetwin.device.probe import Board
from edgetwin.errors import DeviceError, InputError
from edgetwin.folder import read_json, sha256, writing_file
from edgetwin.progress import progress


class _Sector(BaseModel, frozen=True):
    size: int
    backup: str  # the stem of its file: that file's hash
    written: str | None  # the hash of what we put there; None while that is unfinished

    def is_ours(self, contents: bytes) -> bool:
        return self.written in (None, _hash(contents))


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
        backup = _save(folder, before)
    for address, contents in before.items():
        known = ledger.sectors.get(address)
        original = known.backup if known and known.is_ours(contents) else backup
        ledger.sectors[address] = _Sector(size=len(contents), backup=original, written=None)
    whole = image + b"".join(before.values())[len(image) :]  # the last sector keeps its tail
    after = {s.start: whole[s.start - origin : s.stop - origin] for s in sectors}
    _write(board, after, ledger, folder)
    for address, contents in after.items():
        sector = ledger.sectors[address]
        ledger.sectors[address] = sector.model_copy(update={"written": _hash(contents)})
    _write_ledger(folder, ledger)
    board.run()
    return folder / f"{ledger.sectors[origin].backup}.hex"


def put_back(board: Board) -> int:
    """Restore every sector that edgetwin overwrote, and run the board. Returns the bytes."""
    folder = _folder(board)
    ledger = _read_ledger(folder)
    held = {a: board.read(range(a, a + sector.size)) for a, sector in ledger.sectors.items()}
    ours = {a: sector for a, sector in ledger.sectors.items() if sector.is_ours(held[a])}
    if not ours or len(ours) < len(held):
        state = "has been programmed by something else since" if held else "has nothing to restore"
        raise DeviceError(
            f"the board on probe {board.probe_id} {state}, so nothing was written. "
            f"Any backups are in {folder}, as HEX files that other tools can flash."
        )
    saved = {name: _load(folder, name) for name in {sector.backup for sector in ours.values()}}
    original = {a: saved[s.backup].tobinstr(a, size=s.size) for a, s in ours.items()}
    _save(folder, held)
    unfinished = {a: sector.model_copy(update={"written": None}) for a, sector in ours.items()}
    _write(board, original, _Ledger(sectors=unfinished), folder)
    _write_ledger(folder, _Ledger())
    board.run()
    return sum(map(len, original.values()))


def _write(board: Board, contents: dict[int, bytes], ledger: _Ledger, folder: Path) -> None:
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


def _folder(board: Board) -> Path:
    return user_data_path("edgetwin") / "backups" / re.sub(r"\W", "_", board.probe_id)


def _hash(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()[:16]


def _save(folder: Path, contents: dict[int, bytes]) -> str:
    records, text = IntelHex(), io.StringIO()
    for address, data in contents.items():
        records.frombytes(data, offset=address)
    records.write_hex_file(text, byte_count=32)
    name = _hash(encoded := text.getvalue().encode())
    with writing_file(folder / f"{name}.hex") as staging:
        staging.write_bytes(encoded)
    return name


def _load(folder: Path, name: str) -> IntelHex:
    path = folder / f"{name}.hex"
    if not path.is_file() or not sha256(path).startswith(name):
        raise InputError(f"the backup {path} is missing or damaged, so nothing was written.")
    return IntelHex(str(path))


def _read_ledger(folder: Path) -> _Ledger:
    path = folder / "ledger.json"
    return read_json(_Ledger, path) if path.exists() else _Ledger()


def _write_ledger(folder: Path, ledger: _Ledger) -> None:
    with writing_file(folder / "ledger.json") as staging:
        staging.write_text(ledger.model_dump_json(indent=2), "utf-8")
