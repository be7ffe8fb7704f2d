"""The exception family. A message names the file, the place and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class EdgetwinError(Exception):
    """A failure that the user can act on; the command line prints it without a traceback."""

    exit_status = 1


class CheckFailed(EdgetwinError):
    """The work ran, and its result must not be trusted."""


class InputError(EdgetwinError):
    """A file or an option is wrong."""

    exit_status = 2


class DeviceError(EdgetwinError):
    """Trouble with the device, the link to it, or the toolchain."""

    exit_status = 3


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to `wrong`, or else lists the known names."""
    names = {name.casefold(): name for name in known}
    if close := get_close_matches(wrong.casefold(), names, n=1):
        return f"Did you mean {names[close[0]]!r}?"
    listed = ", ".join(list(names.values())[:20])
    return f"Choose from: {listed}{', ...' if len(names) > 20 else '.'}"
