"""Compile and link C with Zig (from its wheel) or a GCC that the user names."""

import ctypes
import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version
from importlib.resources import files as package_files
from pathlib import Path

from edgetwin.errors import DeviceError
from edgetwin.native.cache import cached, digest
from edgetwin.targets import CORES, CoreName

# Fused multiply-add would give a float network other bits on each target.
_FLAGS = ("-std=c99", "-O2", "-g0", "-ffp-contract=off", "-ffunction-sections", "-fdata-sections")
_BARE_METAL = ("-ffreestanding", "-fomit-frame-pointer", "-fno-unwind-tables", "-DET_OWN_IMAGE")
ZIG = Path(str(package_files("ziglang"))) / "zig"


@dataclass(frozen=True)
class Compiler:
    """A C compiler, set to one core."""

    name: str  # with its version
    command: tuple[str, ...]
    core: CoreName

    def compile(self, files: Mapping[str, str]) -> dict[str, Path]:
        """An object for each C file among `files`, by that file's stem."""
        headers = {name: text for name, text in files.items() if not name.endswith(".c")}
        flags = (*_FLAGS, *(("-fPIC",) if self.core == "host" else _BARE_METAL))

        def build(name: str) -> Path:
            arguments = (*flags, "-c", f"./{name}")
            return self._product(arguments, {**headers, name: files[name]}, {}, ".o")

        names = sorted(name for name in files if name.endswith(".c"))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return dict(zip((name[:-2] for name in names), pool.map(build, names), strict=True))

    def link(self, objects: Mapping[str, Path], *, shared: bool = False) -> Path:
        """A program, or a shared library, for the host."""
        arguments = ("-s", "-shared") if shared else ("-s",)
        return self._product(arguments, {}, objects, ".so" if shared else ".exe")

    def link_image(self, objects: Mapping[str, Path], script: str, entry: str) -> Path:
        """A bare-metal ELF file. The script sees each object as `<its key>.o`."""
        arguments = (
            "-O2",
            "-nostartfiles",
            "-Wl,--gc-sections",
            f"-Wl,-e,{entry}",
            "-T",
            "link.ld",
        )
        return self._product(arguments, {"link.ld": script}, objects, ".elf")

    def _product(
        self,
        arguments: Sequence[str],
        files: Mapping[str, str],
        objects: Mapping[str, Path],
        suffix: str,
    ) -> Path:
        def make(scratch: Path) -> Path:
            for name, text in files.items():
                (scratch / name).write_text(text, "utf-8")
            for name, path in objects.items():
                shutil.copyfile(path, scratch / f"{name}.o")
            inputs = [f"{name}.o" for name in objects]
            _run([*self.command, *arguments, *inputs, "-o", f"product{suffix}"], scratch)
            return scratch / f"product{suffix}"

        made_from = [(name, path.name) for name, path in objects.items()]
        key = digest(self.name, self.command, arguments, dict(files), made_from)
        return cached(key, suffix, make)


def find_compiler(core: CoreName, cc: str | None = None) -> Compiler:
    """Zig, or the GCC named `cc`, for `core`."""
    if cc is None:
        return Compiler(
            f"zig {version('ziglang')}", (str(ZIG), "cc", *CORES[core].zig.split()), core
        )
    if (path := shutil.which(cc)) is None:
        raise DeviceError(f"there is no compiler {cc!r} on PATH. Install it, or leave out --cc.")
    path = str(Path(path).absolute())
    name = _run([path, "--version"], Path.cwd()).partition("\n")[0]
    return Compiler(name, (path, *CORES[core].gcc.split()), core)


def host_library(files: Mapping[str, str]) -> ctypes.CDLL:
    """`files`, built for this machine and loaded."""
    compiler = find_compiler("host")
    return ctypes.CDLL(str(compiler.link(compiler.compile(files), shared=True)))


def _run(command: Sequence[str], folder: Path) -> str:
    environment = {**os.environ, "ZIG_LOCAL_CACHE_DIR": str(folder / "zig")}
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        lines = "\n".join(line[:200] for line in done.stderr.splitlines()[:12])
        raise DeviceError(f"{Path(command[0]).name} failed:\n{lines}")
    return done.stdout
