"""What an image is built for: the host, an emulated core, or a board described in TOML."""

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Literal, TypeAlias

from pydantic import Field

from edgetwin.errors import InputError, suggestion
from edgetwin.settings import Settings, read_settings

BOARDS = Path(str(files("edgetwin.firmware_export"))) / "boards"
MAX_MEMORY = 128 * 1024 * 1024  # bytes
VECTOR_ALIGNMENT = 1024  # enough for VTOR on any Cortex-M with up to 240 interrupts
CoreName: TypeAlias = Literal[
    "host", "cortex-m0plus", "cortex-m3", "cortex-m4", "cortex-m7", "rv32imc"
]


@dataclass(frozen=True)
class Core:
    """How each compiler, and the built-in emulator, names an instruction set."""

    zig: str
    gcc: str
    unicorn: str = ""  # the constant that selects its CPU model


CORES: dict[CoreName, Core] = {
    "host": Core("-mcpu=baseline", ""),
    "cortex-m0plus": Core(
        "-target thumb-freestanding-eabi -mcpu=cortex_m0plus",
        "-mthumb -mcpu=cortex-m0plus",
        "UC_CPU_ARM_CORTEX_M0",
    ),
    "cortex-m3": Core(
        "-target thumb-freestanding-eabi -mcpu=cortex_m3",
        "-mthumb -mcpu=cortex-m3",
        "UC_CPU_ARM_CORTEX_M3",
    ),
    "cortex-m4": Core(  # without the feature, Zig uses software floats even under eabihf
        "-target thumb-freestanding-eabihf -mcpu=cortex_m4+vfp4d16sp",
        "-mthumb -mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16",
        "UC_CPU_ARM_CORTEX_M4",
    ),
    "cortex-m7": Core(
        "-target thumb-freestanding-eabihf -mcpu=cortex_m7+fp_armv8d16sp",
        "-mthumb -mcpu=cortex-m7 -mfloat-abi=hard -mfpu=fpv5-sp-d16",
        "UC_CPU_ARM_CORTEX_M7",
    ),
    "rv32imc": Core(
        "-target riscv32-freestanding-none -mcpu=generic_rv32+m+c",
        "-march=rv32imc -mabi=ilp32",
        "UC_CPU_RISCV32_SIFIVE_E31",
    ),
}


class Memory(Settings):
    """A range of addresses."""

    origin: int = Field(ge=0, lt=2**32)
    size: int = Field(gt=0, le=MAX_MEMORY)  # bytes


class Bits(Settings):
    """What part of a 32-bit register must read."""

    address: int = Field(ge=0, lt=2**32)
    mask: int = 0xFFFF_FFFF
    value: int


class Chip(Settings):
    """How a debug probe finds the chip and tells it from others."""

    pyocd: str  # pyOCD's name for it
    identity: Bits
    cores: int | None = Field(None, gt=0)  # where a chip with more has the same identity
    unlocked: Bits | None = None
    serial_address: int | None = Field(None, ge=0, lt=2**32)  # of 12 bytes unique to each chip


class Qemu(Settings):
    """A QEMU machine that boots the board's image."""

    machine: str = Field(pattern=r"^[\w.-]+$")
    serial: int = Field(0, ge=0, lt=16)  # which of its UARTs, from 0
    clock_hz: int = Field(gt=0)  # at which that machine's SysTick counts


class Renode(Settings):
    """A Renode platform that boots the board's image."""

    platform: str  # a .repl file beside the board's file
    uart: str = Field(pattern=r"^\w+$")


class Target(Settings):
    """A board file, or the same facts for the host or an emulated core."""

    name: str
    kind: Literal["host", "core", "board"] = "board"
    core: CoreName
    flash: Memory
    ram: Memory
    port: tuple[str, ...] = Field(min_length=1)  # C sources and headers beside the board's file
    baud: int = Field(115_200, gt=0)
    chip: Chip | None = None
    qemu: Qemu | None = None
    renode: Renode | None = None


def target_names() -> list[str]:
    """Every built-in target."""
    return [*CORES, *sorted(file.stem for file in BOARDS.glob("*.toml"))]


def find_target(name: str | Path) -> tuple[Target, Path]:
    """A built-in target or a board file, and the folder that holds its port."""
    spelling = str(name).lower()
    for core in CORES:
        if core == spelling:
            return _core_target(core), BOARDS
    if spelling in target_names():
        name = BOARDS / f"{spelling}.toml"
    elif not spelling.endswith(".toml"):
        hint = suggestion(spelling, target_names())
        raise InputError(f"there is no target {str(name)!r}. {hint} A board file ends in .toml.")
    return read_settings(Target, Path(name)), Path(name).parent


def resized(
    target: Target, flash_bytes: int | None, ram_bytes: int | None, flash_offset: int = 0
) -> Target:
    """`target` with other sizes of memory, and its flash starting `flash_offset` bytes in."""
    flash_size = target.flash.size if flash_bytes is None else flash_bytes
    ram_size = target.ram.size if ram_bytes is None else ram_bytes
    if not (0 < flash_size <= MAX_MEMORY and 0 < ram_size <= MAX_MEMORY):
        raise InputError(f"--flash and --ram must be between 1 and {MAX_MEMORY:,} bytes.")
    if target.kind == "board" and (flash_size > target.flash.size or ram_size > target.ram.size):
        raise InputError(f"--flash and --ram can only lower the sizes that {target.name} has.")
    if flash_offset % VECTOR_ALIGNMENT or not 0 <= flash_offset < flash_size:
        raise InputError(
            f"--flash-offset must be a multiple of {VECTOR_ALIGNMENT} below {flash_size:,}. "
            "Give the start of the first sector after the bootloader."
        )
    flash = Memory(origin=target.flash.origin + flash_offset, size=flash_size - flash_offset)
    ram = Memory(origin=target.ram.origin, size=ram_size)
    return target.model_copy(update={"flash": flash, "ram": ram})


def _core_target(core: CoreName) -> Target:
    return Target(
        name=core,
        kind="host" if core == "host" else "core",
        core=core,
        flash=Memory(origin=0x0800_0000, size=1024 * 1024),
        ram=Memory(origin=0x2000_0000, size=128 * 1024),
        port=("host.c" if core == "host" else "emulated_core.c",),
    )
