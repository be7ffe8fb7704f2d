"""QEMU and Renode, booting a board's own image. Each is reached through a pseudo-terminal."""

import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from edgetwin.device.link import REPLY_SECONDS
from edgetwin.device.serial_line import SerialLine, serial_line
from edgetwin.device.session import Counter
from edgetwin.errors import DeviceError
from edgetwin.targets import Target

PROGRAMS = {
    "qemu-system-arm": "Install the package qemu-system-arm (Homebrew: qemu).",
    "renode": "Install Renode from renode.io, or conda-forge's renode-cli.",
}
ICOUNT_SHIFT = 5  # each instruction takes 2^5 ns: several ticks, so that counts are exact
START_SECONDS = 90


def qemu_counter(target: Target) -> Counter:
    assert target.qemu
    return Counter("instructions", 2**ICOUNT_SHIFT * 1e-9 * target.qemu.clock_hz)


@contextmanager
def qemu_line(target: Target, flash: Path) -> Iterator[SerialLine]:
    """Boot `flash` in QEMU, and yield the line to the board's UART."""
    assert target.qemu
    contents = flash.read_bytes()
    # The first two vectors also go to the boot address, as a bootloader would hand over.
    files = {"flash.bin": contents, "vectors.bin": contents[:8]}
    command = [
        *("qemu-system-arm", "-machine", target.qemu.machine, "-kernel", "vectors.bin"),
        *("-device", f"loader,file=flash.bin,addr={target.flash.origin:#x},force-raw=on"),
        *("-icount", f"shift={ICOUNT_SHIFT}", "-display", "none", "-monitor", "none"),
        *(["-serial", "null"] * target.qemu.serial + ["-serial", "pty"]),
    ]
    with (
        _running(command, files, r"redirected to (\S+)") as (_, ready),
        serial_line(ready[1], target.baud, REPLY_SECONDS) as line,
    ):
        yield line


@contextmanager
def renode_line(target: Target, flash: Path, port_folder: Path) -> Iterator[SerialLine]:
    """Boot `flash` in Renode, and yield the line to the board's UART."""
    assert target.renode
    script = f"""
        mach create
        machine LoadPlatformDescription $ORIGIN/board.repl
        emulation CreateUartPtyTerminal "line" $ORIGIN/uart
        connector Connect sysbus.{target.renode.uart} line
        sysbus LoadBinary $ORIGIN/flash.bin {target.flash.origin:#x}
        cpu VectorTableOffset {target.flash.origin:#x}
        start
    """
    files = {
        "flash.bin": flash.read_bytes(),
        "board.repl": (port_folder / Path(target.renode.platform).name).read_bytes(),
        "boot.resc": re.sub(r"(?m)^ +", "", script).encode(),
    }
    # With --console it opens no monitor socket, which would listen on every interface.
    command = ["renode", "--console", "--disable-gui", "--plain", "boot.resc"]
    with (
        _running(command, files, "Machine started") as (folder, _),
        serial_line(str(folder / "uart"), target.baud, REPLY_SECONDS) as line,
    ):
        yield line


@contextmanager
def _running(
    command: Sequence[str], files: dict[str, bytes], ready: str
) -> Iterator[tuple[Path, re.Match[str]]]:
    """Run `command` in a folder with `files`, and yield once its output matches `ready`."""
    if shutil.which(command[0]) is None:
        raise DeviceError(f"{command[0]} is not on PATH. {PROGRAMS[command[0]]}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, content in files.items():
            (folder / name).write_bytes(content)
        log = folder / "output.txt"
        with (
            log.open("wb") as output,
            subprocess.Popen(
                command, cwd=folder, stdin=subprocess.PIPE, stdout=output, stderr=output
            ) as process,
        ):
            try:
                deadline = time.monotonic() + START_SECONDS
                while not (found := re.search(ready, text := log.read_text(errors="replace"))):
                    if process.poll() is not None or "error" in text or time.monotonic() > deadline:
                        raise DeviceError(f"{command[0]} did not start:\n{text[-600:].strip()}")
                    time.sleep(0.02)
                yield folder, found
            finally:
                process.kill()
