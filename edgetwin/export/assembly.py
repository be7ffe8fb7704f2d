"""Components, put together with the harness and a port as the sources of one image."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from edgetwin.component import Component
from edgetwin.export.harness import component_table, harness_files, port_files
from edgetwin.export.image import Sources
from edgetwin.native.cache import digest
from edgetwin.native.toolchain import Compiler
from edgetwin.targets import Target


@dataclass(frozen=True)
class Assembly:
    """An image's sources, and the hash that names their build."""

    sources: Sources
    build_hash: str


def assemble(
    components: Sequence[Component],
    model_hashes: Sequence[str],
    prefix: str,
    target: Target,
    port_folder: Path,
    compiler: Compiler,
) -> Assembly:
    """The hash covers all that can change the image or what `verify` expects of it."""
    library: dict[str, dict[str, str]] = {c.interface.name: dict(c.files) for c in components}
    harness = harness_files(components, prefix, target.baud)
    port = port_files(target, port_folder)
    interfaces = [component.interface.model_dump_json() for component in components]
    build_hash = digest(
        library, harness, port, interfaces, model_hashes, target.model_dump_json(), compiler.name
    )
    harness |= component_table(components, [build_hash, *model_hashes])
    return Assembly(Sources(library, harness, port), build_hash)
