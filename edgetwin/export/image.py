"""Library, harness and port, compiled and linked into one image that fits the target."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from elftools.elf.elffile import ELFFile

from edgetwin.export.fit import check_fit
from edgetwin.firmware_folder import Footprint
from edgetwin.native.sources import render
from edgetwin.native.toolchain import Compiler
from edgetwin.targets import Target

MIN_STACK_BYTES = 1024


@dataclass(frozen=True)
class Sources:
    """C files by name."""

    library: Mapping[str, Mapping[str, str]]  # for each component
    harness: Mapping[str, str]
    port: Mapping[str, str]


@dataclass(frozen=True)
class Image:
    """A linked harness. For the host it is a program, with no flash to describe."""

    program: Path  # in the build cache
    contents: bytes  # of the flash from its origin, or of the program
    ram_bytes: int | None  # static
    footprints: Mapping[str, Footprint]


def build_image(sources: Sources, target: Target, compiler: Compiler) -> Image:
    """Compile and link, and refuse an image that does not fit."""
    objects = {
        name: {f"{name}-{stem}": path for stem, path in compiler.compile(files).items()}
        for name, files in sources.library.items()
    }
    linked = _objects_around(sources, compiler)
    for own in objects.values():
        linked.update(own)
    if target.kind == "host":
        program = compiler.link(linked)
        return Image(program, program.read_bytes(), None, {})

    script = render("link.ld.j2", target=target, names=list(objects))
    program = compiler.link_image(linked, script, "et_reset")
    whole = _Layout.of(program)
    remedy = "Use a smaller model"
    check_fit(target, "the image", len(whole.contents), "flash", f"{remedy}, try --optimize size")
    check_fit(target, "the image", whole.ram_bytes + MIN_STACK_BYTES, "RAM", remedy)
    footprints = {}
    for name, own in objects.items():
        alone = _Layout.of(compiler.link_image(own, script, "et_image_start"))
        start, stop = whole.sections[f".{name}"]
        footprints[name] = Footprint(
            start=start,
            stop=stop,
            flash_bytes=len(alone.contents),
            static_ram_bytes=alone.ram_bytes,
        )
    return Image(program, whole.contents, whole.ram_bytes, footprints)


def _objects_around(sources: Sources, compiler: Compiler) -> dict[str, Path]:
    """The harness and the port. Only adapters see the library, so the rest stays cached."""
    headers = {name: text for name, text in sources.harness.items() if name.endswith(".h")}
    objects = compiler.compile({**headers, **sources.port})
    objects = {f"port{number}": path for number, path in enumerate(objects.values())}
    rest = dict(sources.harness)
    for name, files in sources.library.items():
        adapter = f"et_adapter_{name}.c"
        public = {file: text for file, text in files.items() if file.endswith(".h")}
        objects |= compiler.compile({**headers, **public, adapter: rest.pop(adapter)})
    return objects | compiler.compile(rest)


@dataclass(frozen=True)
class _Layout:
    contents: bytes
    ram_bytes: int
    sections: Mapping[str, tuple[int, int]]  # name -> first address, and the one past its end

    @classmethod
    def of(cls, program: Path) -> "_Layout":
        with program.open("rb") as file:
            elf = ELFFile(file)
            sections = {
                section.name: (section["sh_addr"], section["sh_addr"] + section["sh_size"])
                for section in elf.iter_sections()
            }
            loaded = sorted(
                (segment["p_paddr"], segment.data())
                for segment in elf.iter_segments("PT_LOAD")
                if segment["p_filesz"]
            )
        contents = b""
        for address, data in loaded:
            contents = contents.ljust(address - loaded[0][0], b"\xff") + data
        ram = [sections[name] for name in (".data", ".bss") if name in sections]
        return cls(contents, sum(stop - start for start, stop in ram), sections)
