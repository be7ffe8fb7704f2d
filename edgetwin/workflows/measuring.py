"""Run one component without a firmware folder: for cost budgets, benchmarks and tests."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from edgetwin.arrays import Array, Rows
from edgetwin.component import Component
from edgetwin.device.emulator import Emulator
from edgetwin.device.host_process import host_line
from edgetwin.device.session import Counter, Session
from edgetwin.export.assembly import assemble
from edgetwin.export.image import Image, build_image
from edgetwin.native.toolchain import find_compiler
from edgetwin.targets import Target, find_target, resized

ROOM = 16 * 1024 * 1024  # bytes of flash: a model is measured even if it fits no chip


@dataclass(frozen=True)
class Measurement:
    """On the host, the counts are NaN and the sizes 0."""

    outputs: Rows
    instructions: Array  # per row
    flash_bytes: int
    ram_bytes: int  # state, static data and stack


def measure(
    component: Component, rows: Rows, target: str = "cortex-m4", cc: str | None = None
) -> Measurement:
    """Build `component` for a core or the host, reset it, and call it once per row."""
    interface = component.interface
    core, port_folder = find_target(target)
    core = resized(core, ROOM, ROOM // 16)
    compiler = find_compiler(core.core, cc)
    header = next(name for name in component.files if name.endswith(f"_{interface.name}.h"))
    prefix = header.removesuffix(f"_{interface.name}.h")
    assembly = assemble([component], ["00" * 32], prefix, core, port_folder, compiler)
    image = build_image(assembly.sources, core, compiler)
    with _session(core, image) as session:
        session.paint_stack()
        outputs, counts = session.start(0, interface).step(rows)
        ram_bytes = sum(session.memory_used(interface.name))
    if (footprint := image.footprints.get(interface.name)) is None:
        return Measurement(outputs, counts, 0, 0)
    ram_bytes += footprint.static_ram_bytes
    return Measurement(outputs, counts, footprint.flash_bytes, ram_bytes)


@contextmanager
def _session(target: Target, image: Image) -> Iterator[Session]:
    if target.kind == "host":
        with host_line(image.program) as line:
            yield Session(line, "the host", None)
    else:
        yield Session(Emulator(target, image.contents), target.name, Counter("instructions"))
