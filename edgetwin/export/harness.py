"""The harness's sources: the fixed part, an adapter for each component, and the board's port."""

import zlib
from collections.abc import Sequence
from pathlib import Path

from edgetwin import wire
from edgetwin.component import Component
from edgetwin.errors import InputError
from edgetwin.native.sources import ROOT, render
from edgetwin.targets import Target


def harness_files(components: Sequence[Component], prefix: str, baud: int) -> dict[str, str]:
    """The sources that are the same on every target, but for `component_table`."""
    files = {file.name: file.read_text("utf-8") for file in sorted(ROOT.glob("harness/*.[ch]"))}
    crc_table = [zlib.crc32(bytes([octet]), 0xFFFF_FFFF) ^ 0xFFFF_FFFF for octet in range(256)]
    files["et_wire.h"] = render(
        "et_wire.h.j2", wire=wire, baud=baud, crc_table=[f"0x{crc:08X}UL" for crc in crc_table]
    )
    for component in components:
        name = component.interface.name
        files[f"et_adapter_{name}.c"] = render(
            "et_adapter.c.j2",
            name=name,
            prefix=prefix,
            interface=component.interface,
            harness=component.harness,
        )
    return files


def component_table(components: Sequence[Component], hashes: Sequence[str]) -> dict[str, str]:
    """The source that lists the components, and holds the hashes that the device reports."""
    interfaces = [component.interface for component in components]
    rows = [max(i.input_dtype.itemsize, i.output_dtype.itemsize + 4) for i in interfaces]
    text = render(
        "et_components.c.j2",
        names=[interface.name for interface in interfaces],
        hashes=bytes.fromhex("".join(hashes)),
        batch=max(wire.CHUNK, *rows),
    )
    return {"et_components.c": text}


def port_files(target: Target, folder: Path) -> dict[str, str]:
    """The target's port from `folder`, and the start-up code where it needs ours."""
    paths = [folder / name for name in target.port]
    if target.kind != "host":
        paths += [ROOT / "boards" / "et_startup.c", ROOT / "boards" / "et_systick.h"]
    if target.renode is not None:
        paths.append(folder / target.renode.platform)
    try:
        return {path.name: path.read_text("utf-8", errors="replace") for path in paths}
    except OSError as error:
        raise InputError(
            f"board {target.name!r}: cannot read {error.filename}: {error.strerror}. "
            "Paths in a board file are relative to that file."
        ) from error
