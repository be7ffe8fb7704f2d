"""The firmware folder's own sources, built for the host: the bit-for-bit reference."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from edgetwin.device.host_process import host_line
from edgetwin.device.session import Session
from edgetwin.export.harness import port_files
from edgetwin.export.image import Sources, build_image
from edgetwin.firmware_folder import Firmware
from edgetwin.folder import open_folder
from edgetwin.native.toolchain import find_compiler
from edgetwin.progress import progress
from edgetwin.targets import find_target


@contextmanager
def host_session(firmware: Firmware) -> Iterator[Session]:
    """A session with the host build."""

    def read(group: str, names: Iterable[str]) -> dict[str, str]:
        return {name: (firmware.folder / group / name).read_text("utf-8") for name in names}

    listed = (name.partition("/") for name in open_folder(firmware.folder).files)
    host, port_folder = find_target("host")
    sources = Sources(
        library={part.interface.name: read("library", part.files) for part in firmware.parts},
        harness=read("harness", (name for group, _, name in listed if group == "harness")),
        port=port_files(host, port_folder),
    )
    with progress("Compiling the host reference"):
        image = build_image(sources, host, find_compiler("host"))
    with host_line(image.program) as line:
        yield Session(line, "the host build", None)
