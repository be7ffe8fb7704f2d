"""The built-in emulator: a Unicorn core with flash, RAM, a UART and an instruction counter."""

import ctypes
import struct
from ctypes import c_char_p, c_uint32, c_uint64, c_void_p
from typing import Any

import unicorn
from unicorn import arm_const, riscv_const
from unicorn.unicorn_py3.unicorn import uclib

from edgetwin.errors import DeviceError
from edgetwin.native.toolchain import host_library
from edgetwin.targets import BOARDS, CORES, Memory, Target

HANG_INSTRUCTIONS = 200_000_000  # for one request: over a second of the fastest real core
PERIPHERALS = 0x4000_0000
SYSTEM_CONTROL = 0xE000_E000  # plain memory here; the start-up code writes to it
PAGE = 0x1000
SENT_CAPACITY = 0x1_0000


class _Machine(ctypes.Structure):
    """The `machine` of emulator_glue.c."""

    _fields_ = (
        *((name, c_void_p) for name in ("stop", "get", "set")),
        ("flash", c_char_p),
        ("blocks", c_void_p),
        ("received", c_char_p),
        ("sent", c_void_p),
        *(
            (name, c_uint64)
            for name in ("instructions", "lap", "deadline", "ram_start", "ram_size")
        ),
        *((name, c_uint32) for name in ("origin", "flash_size", "riscv")),
        *((name, c_uint32) for name in ("received_size", "received_next")),
        *((name, c_uint32) for name in ("sent_capacity", "sent_size")),
    )


def boot(target: Target, contents: bytes) -> tuple[Any, int]:
    """A core just out of reset with `contents` in its flash, and the address where it starts."""
    flash, model = target.flash, CORES[target.core].unicorn
    if not 8 <= len(contents) <= flash.size:
        raise DeviceError(f"the flash of {target.name} holds no image. Run `edgetwin flash`.")
    if target.core == "rv32imc":
        core = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
        core.ctl_set_cpu_model(getattr(riscv_const, model))
        entry = flash.origin
    else:
        # UC_MODE_MCLASS would force a Cortex-M33, so that an "M0" accepted M4 code.
        core = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
        core.ctl_set_cpu_model(getattr(arm_const, model))
        stack, entry = struct.unpack_from("<II", contents)
        core.reg_write(arm_const.UC_ARM_REG_SP, stack)
    core.mem_map(*_pages(flash), unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
    core.mem_map(*_pages(target.ram), unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
    core.mem_write(flash.origin, contents)
    core.mem_write(target.ram.origin, b"\xcd" * target.ram.size)  # RAM does not wake as zeros
    return core, entry


class Emulator:
    """A `Line` to an emulated core. The core runs when it is read, until it waits for input."""

    def __init__(self, target: Target, contents: bytes) -> None:
        self.core, self._address = boot(target, contents)
        self._riscv = target.core == "rv32imc"
        self._input = b""
        self._blocks = (c_uint32 * (len(contents) // 2 + 1))()
        self._sent = ctypes.create_string_buffer(SENT_CAPACITY)
        self._machine = _Machine(
            stop=ctypes.cast(uclib.uc_emu_stop, c_void_p),
            get=ctypes.cast(uclib.uc_reg_read, c_void_p),
            set=ctypes.cast(uclib.uc_reg_write, c_void_p),
            flash=contents,
            blocks=ctypes.addressof(self._blocks),
            sent=ctypes.addressof(self._sent),
            origin=target.flash.origin,
            flash_size=len(contents),
            riscv=self._riscv,
            sent_capacity=SENT_CAPACITY,
        )
        self._machine.ram_start, self._machine.ram_size = _pages(target.ram)
        self.core.mem_map(SYSTEM_CONTROL, PAGE, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        self._attach_glue()

    def write(self, data: bytes) -> None:
        self._input += data

    def read(self, timeout: float) -> bytes:
        if not self._input:
            return b""
        machine = self._machine
        machine.received, machine.received_size = self._input, len(self._input)
        machine.received_next = machine.sent_size = 0
        machine.deadline = machine.instructions + HANG_INSTRUCTIONS
        self._input = b""
        try:
            self.core.emu_start(self._address, 0xFFFF_FFFE)
        except unicorn.UcError as error:
            raise DeviceError(
                f"the device took a hard fault near {self._program_counter():#010x}: {error}."
            ) from error
        self._address = self._program_counter() | (not self._riscv)
        if machine.instructions > machine.deadline:
            raise DeviceError(
                f"the device hangs near {self._program_counter():#010x}: "
                f"no answer in {HANG_INSTRUCTIONS:,} instructions."
            )
        return ctypes.string_at(self._sent, machine.sent_size)

    def _program_counter(self) -> int:
        register = riscv_const.UC_RISCV_REG_PC if self._riscv else arm_const.UC_ARM_REG_PC
        return int(self.core.reg_read(register))

    def _attach_glue(self) -> None:
        """Through Unicorn's C interface, since its Python one takes only Python callbacks."""
        glue = host_library({"glue.c": (BOARDS / "emulator_glue.c").read_text("utf-8")})
        on_page, on_block, on_read, on_write = (
            ctypes.cast(function, c_void_p)
            for function in (glue.on_page, glue.on_block, glue.on_read, glue.on_write)
        )
        engine, machine = self.core._uch, ctypes.byref(self._machine)
        hook, everywhere = ctypes.byref(ctypes.c_size_t()), (c_uint64(1), c_uint64(0))
        self.core.ctl_set_tlb_mode(unicorn.UC_TLB_VIRTUAL)
        hooks = (unicorn.UC_HOOK_TLB_FILL, on_page), (unicorn.UC_HOOK_BLOCK, on_block)
        refused = any(uclib.uc_hook_add(engine, hook, *h, machine, *everywhere) for h in hooks)
        if refused or uclib.uc_mmio_map(
            engine, PERIPHERALS, PAGE, on_read, machine, on_write, machine
        ):
            raise DeviceError("this version of Unicorn refuses our hooks. Install unicorn 2.1.")


def _pages(memory: Memory) -> tuple[int, int]:
    start = memory.origin // PAGE * PAGE
    return start, -((start - memory.origin - memory.size) // PAGE) * PAGE
