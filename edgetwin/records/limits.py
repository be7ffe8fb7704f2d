"""How large a recording may be. Each limit is checked before the memory is spent."""

from pathlib import Path

from edgetwin.errors import InputError

MAX_BYTES = 2 * 1024**3  # of a file, and of its contents once decompressed
MAX_COLUMNS = 10_000
MAX_CELLS = 250_000_000


def check_bytes(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{path} is over the limit of {MAX_BYTES >> 30} GiB. Split it into several runs."
        )


def check_shape(path: Path, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{path} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Save one channel per column and one sample per row."
        )
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"{path} holds about {rows * columns:,} values, and the limit is {MAX_CELLS:,}. "
            "Split it into several runs."
        )
