"""`export`: models to a firmware folder with a C library and a harness image."""

import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from intelhex import IntelHex

from edgetwin.component import Component, Optimize, Options
from edgetwin.errors import InputError
from edgetwin.export.assembly import assemble
from edgetwin.export.image import Image, Sources, build_image
from edgetwin.export.models import compile_models, copy_model, model_hash
from edgetwin.firmware_folder import (
    DESCRIPTION,
    LOOP_RESULTS,
    REPORT,
    Description,
    Firmware,
    Part,
    open_firmware,
)
from edgetwin.folder import check_writable, withdraw_folder, writing_folder
from edgetwin.native.sources import render
from edgetwin.native.toolchain import find_compiler
from edgetwin.progress import log, progress
from edgetwin.targets import Target, find_target, resized


def export(
    models: str | Path | Sequence[str | Path],
    *,
    target: str | Path,
    out: str | Path,
    optimize: Optimize = "speed",
    prefix: str = "twin",
    portable: bool = False,
    probabilities: bool = False,
    network: Literal["predictor", "trajectory"] = "predictor",
    cc: str | None = None,
    flash_bytes: int | None = None,
    ram_bytes: int | None = None,
    flash_offset: int = 0,
) -> Firmware:
    """Compile model folders, LightGBM text models and .tflite files for `target`.

    `flash_bytes` and `ram_bytes` replace the target's own sizes. `flash_offset` links the image
    that many bytes into the flash, past a bootloader. `cc` names a GCC to use in place of Zig.
    """
    paths = [Path(models)] if isinstance(models, str | Path) else [Path(m) for m in models]
    out = Path(out)
    if not paths:
        raise InputError("there is nothing to export. Give at least one model.")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,30}", prefix) or prefix.lower() == "et":
        raise InputError(
            f"--prefix {prefix!r} cannot begin a C name. Use up to 31 letters, digits and "
            "underscores, starting with a letter; 'et' is the runtime's."
        )
    check_writable(out, "firmware")
    chosen, port_folder = find_target(target)
    chosen = resized(chosen, flash_bytes, ram_bytes, flash_offset)
    compiler = find_compiler(chosen.core, cc)
    bounded = None if chosen.kind == "host" else chosen
    options = Options(prefix, optimize, portable, probabilities, network, bounded)
    with progress("Generating C"):
        components = compile_models(paths, options)
    hashes = [model_hash(component.model) for component in components]
    assembly = assemble(components, hashes, prefix, chosen, port_folder, compiler)
    with suppress(InputError):
        if (existing := open_firmware(out)).description.build_hash == assembly.build_hash:
            log.info("%s is up to date.", out)
            return existing
    with progress(f"Compiling for {chosen.name}"):
        image = build_image(assembly.sources, chosen, compiler)

    libraries = {"ziglang"} if cc is None else set()
    libraries.update(name for component in components for name in component.libraries)
    with writing_folder(out, "firmware", libraries=libraries) as folder:
        _write_sources(folder, assembly.sources, components, prefix)
        _write_image(folder, image, chosen)
        description = Description(
            target=chosen,
            compiler=compiler.name,
            prefix=prefix,
            optimize=optimize,
            build_hash=assembly.build_hash,
            image_flash_bytes=None if chosen.kind == "host" else len(image.contents),
            image_ram_bytes=image.ram_bytes,
            parts=tuple(
                _keep_model(folder, component, digest, image)
                for component, digest in zip(components, hashes, strict=True)
            ),
        )
        (folder / DESCRIPTION).write_text(description.model_dump_json(indent=2) + "\n", "utf-8")
    (out / REPORT).unlink(missing_ok=True)  # verdicts on the earlier build
    withdraw_folder(out / LOOP_RESULTS)
    return Firmware(out, description)


def _keep_model(folder: Path, component: Component, digest: str, image: Image) -> Part:
    """Copy the model in, so that `verify` has its reference wherever the folder goes."""
    copy = f"models/{digest[:12]}{'' if component.model.is_dir() else component.model.suffix}"
    copy_model(component.model, folder / copy)
    return Part(
        interface=component.interface,
        model=copy,
        model_hash=digest,
        files=tuple(sorted(component.files)),
        footprint=image.footprints.get(component.interface.name),
    )


def _write_sources(
    folder: Path, sources: Sources, components: Sequence[Component], prefix: str
) -> None:
    library = {name: text for files in sources.library.values() for name, text in files.items()}
    c_files = sorted(name for name in library if name.endswith(".c"))
    library["CMakeLists.txt"] = render("CMakeLists.txt.j2", prefix=prefix, sources=c_files)
    examples = {
        f"{c.interface.name}.c": render(
            "example.c.j2", prefix=prefix, interface=c.interface, harness=c.harness
        )
        for c in components
    }
    groups: dict[str, Mapping[str, str]] = {
        "library": library,
        "examples": examples,
        "harness": sources.harness,
        "port": sources.port,
    }
    for group, files in groups.items():
        (folder / group).mkdir()
        for name, text in files.items():
            (folder / group / name).write_bytes(text.encode())


def _write_image(folder: Path, image: Image, target: Target) -> None:
    (folder / "image.bin").write_bytes(image.contents)
    if target.kind != "host":
        shutil.copyfile(image.program, folder / "image.elf")
        records = IntelHex()
        records.frombytes(image.contents, offset=target.flash.origin)
        records.write_hex_file(str(folder / "image.hex"), byte_count=32)
