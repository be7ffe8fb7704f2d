"""Read a model file of another program's making, up to a limit."""

from pathlib import Path

from edgetwin.errors import InputError


def read_model_bytes(path: Path, limit: int) -> bytes:
    """The file's content. No more than `limit` bytes are read of one that is too large."""
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. Check the path.") from error
    if len(content) > limit:
        raise InputError(f"{path} is over the limit of {limit:,} bytes. Use a smaller model.")
    return content
