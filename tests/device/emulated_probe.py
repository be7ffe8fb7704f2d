"""A debug probe on an emulated STM32F429, on which unmodified pyOCD runs its flash algorithm."""

import struct
from collections import defaultdict

import unicorn
from pyocd.core import exceptions
from pyocd.probe.debug_probe import DebugProbe
from unicorn import arm_const as arm

FLASH, FLASH_SIZE, RAM, RAM_SIZE = 0x08000000, 0x200000, 0x20000000, 0x30000
CONTROLLER, ROM_TABLE, SCS = 0x40023C00, 0xE00FF000, 0xE000E000
AIRCR, DHCSR, DCRSR, DCRDR, DEMCR = 0xE000ED0C, 0xE000EDF0, 0xE000EDF4, 0xE000EDF8, 0xE000EDFC
SECTOR_KB = [16] * 4 + [64] + [128] * 7
CORE_REGISTERS = {
    **{n: arm.UC_ARM_REG_R0 + n for n in range(13)},
    **{13: arm.UC_ARM_REG_SP, 14: arm.UC_ARM_REG_LR, 17: arm.UC_ARM_REG_SP},
}


def coresight_ids(base, part, kind):
    ids = {0xFE0: part & 0xFF, 0xFE4: 0xB0 | part >> 8, 0xFE8: 0x0B, 0xFD0: 4}
    ids |= {0xFF0: 0x0D, 0xFF4: kind << 4, 0xFF8: 0x05, 0xFFC: 0xB1}
    return {base + offset: value for offset, value in ids.items()}


class Chip:
    """Flash that programming can only clear bits of, its controller, and the core's debug unit."""

    def __init__(self, device_id=0x419, protection=0xAA, serial=1, cores=1):
        self.cores, self.programmed = cores, set()
        self.flash = bytearray(b"\xff" * FLASH_SIZE)
        self.erased, self.halts, self.stuck_bit = [], 0, None
        self.halted, self.was_reset, self.debug, self.keys = False, False, {}, []
        self.words = defaultdict(int, {0xE0042000: 0x10010000 | device_id, 0xE000ED00: 0x410FC241})
        self.words |= {CONTROLLER + 0x10: 1 << 31, CONTROLLER + 0x14: protection << 8 | 0xED}
        self.words |= {0x1FFF7A10: serial, ROM_TABLE: (SCS - ROM_TABLE) % 2**32 | 3}
        self.words |= coresight_ids(ROM_TABLE, 0x4C4, 1) | coresight_ids(SCS, 0x00C, 14)
        self.core = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
        self.core.ctl_set_cpu_model(arm.UC_CPU_ARM_CORTEX_M4)
        self.core.mem_map(RAM, RAM_SIZE)
        for base, size in ((FLASH, FLASH_SIZE), (0x40000000, 0x100000)):
            self.core.mmio_map(
                base, size,
                lambda _, offset, _size, at: self.read(at + offset), base,
                lambda _, offset, _size, value, at: self.write(at + offset, value), base,
            )  # fmt: skip

    def read(self, address):
        if FLASH <= address < FLASH + FLASH_SIZE:
            return struct.unpack_from("<I", self.flash, address - FLASH)[0]
        if RAM <= address < RAM + RAM_SIZE:
            return struct.unpack("<I", self.core.mem_read(address, 4))[0]
        if address == DHCSR:
            reset, self.was_reset = self.was_reset, False
            return self.words[DHCSR] & 0xF | 1 << 16 | self.halted << 17 | reset << 25
        return self.words[address]

    def write(self, address, value):
        if FLASH <= address < FLASH + FLASH_SIZE:
            if self.words[CONTROLLER + 0x10] & 1:
                value = self.read(address) & value | (address == self.stuck_bit)
                struct.pack_into("<I", self.flash, address - FLASH, value)
                self.programmed.add(address - FLASH)
        elif RAM <= address < RAM + RAM_SIZE:
            self.core.mem_write(address, struct.pack("<I", value))
        elif CONTROLLER <= address < CONTROLLER + 0x20:
            self.control_flash(address - CONTROLLER, value)
        else:
            self.words[address] = value
            self.control_core(address, value)

    def control_flash(self, register, value):
        control = CONTROLLER + 0x10
        if register == 0x04:
            self.keys = [*self.keys[-1:], value]
            if self.keys == [0x45670123, 0xCDEF89AB]:
                self.words[control] = 0
        elif register == 0x10 and not self.words[control] >> 31:
            self.words[control] = value & ~(1 << 16)
            if value >> 16 & 1:
                assert value & 0b110 == 0b010, "only sectors may be erased"
                sector = value >> 3 & 31
                start, size = sum(SECTOR_KB[:sector]) * 1024, SECTOR_KB[sector] * 1024
                self.flash[start : start + size] = b"\xff" * size
                self.erased.append(sector)

    def control_core(self, address, value):
        if address == DCRSR and value >> 16:
            self.debug[value & 0x7F] = self.words[DCRDR]
        elif address == DCRSR:
            self.words[DCRDR] = self.debug.get(value & 0x7F, 1 << 24)
        elif address == AIRCR and value & 5:
            self.was_reset, self.halted = True, bool(self.words[DEMCR] & 1)
            self.debug[15] = FLASH
        elif address == DHCSR and value & 2:
            self.halted, self.halts = True, self.halts + 1
        elif address == DHCSR and self.halted:
            self.resume()

    def resume(self):
        """Run code in RAM up to the breakpoint that it returns to; code in flash just runs."""
        if not (self.debug.get(15, 0) >> 28 == 2 and self.debug.get(14, 0) >> 28 == 2):
            self.halted = False
            return
        for number, register in CORE_REGISTERS.items():
            if number in self.debug and number != 17:
                self.core.reg_write(register, self.debug[number])
        self.core.emu_start(self.debug[15] | 1, self.debug[14] & ~1)
        self.debug |= {0: self.core.reg_read(arm.UC_ARM_REG_R0), 15: self.debug.pop(14) & ~1}


class EmulatedProbe(DebugProbe):
    """A serial-wire debug port with a memory access port for each core."""

    connected = ()
    vendor_name, product_name = "Emulated", "probe"
    supported_wire_protocols = (DebugProbe.Protocol.DEFAULT, DebugProbe.Protocol.SWD)
    wire_protocol = DebugProbe.Protocol.SWD
    capabilities = frozenset({DebugProbe.Capability.MANAGED_AP_SELECTION})
    unique_id = is_open = None

    def __init__(self, unique_id, chip):
        super().__init__()
        self.unique_id, self.chip, self.is_open = unique_id, chip, False
        self.csw, self.tar, self.power, self.unplugged = 0x23000052, 0, 0, lambda: False

    @classmethod
    def get_all_connected_probes(cls, unique_id=None, is_explicit=False):
        return list(cls.connected)

    def open(self):
        self.is_open = True

    def close(self):
        self.is_open = False

    def nothing(self, *arguments):
        pass

    connect = disconnect = set_clock = reset = assert_reset = nothing

    def is_reset_asserted(self):
        return False

    def write_dp(self, addr, data):
        if addr == 4:
            self.power = data & 0x50000000

    def read_dp(self, addr, now=True):
        value = {0: 0x2BA01477, 4: self.power | self.power << 1}.get(
            addr, 0
        )  # requests are granted
        return value if now else lambda: value

    def read_ap(self, addr, now=True):
        addr = addr & 0xFF if addr >> 24 < self.chip.cores else None
        fixed = {0x00: self.csw, 0x04: self.tar, 0xF8: ROM_TABLE | 3, 0xFC: 0x24770011}
        value = self.chip.read(self.next_address()) if addr == 0x0C else fixed.get(addr, 0)
        return value if now else lambda: value

    def write_ap(self, addr, data):
        addr &= 0xFF
        if addr == 0x00:
            self.csw = data | 1 << 6  # DeviceEn
        elif addr == 0x04:
            self.tar = data
        elif addr == 0x0C:
            mask = ((1 << (8 << (self.csw & 3))) - 1) << 8 * (self.tar & 3)
            address = self.next_address()
            kept = 0 if mask == 0xFFFFFFFF else self.chip.read(address) & ~mask
            self.chip.write(address, data & mask | kept)

    def read_ap_multiple(self, addr, count=1, now=True):
        values = [self.read_ap(addr) for _ in range(count)]
        return values if now else lambda: values

    def write_ap_multiple(self, addr, values):
        for value in values:
            self.write_ap(addr, value)

    def next_address(self):
        if self.unplugged():
            raise exceptions.ProbeDisconnected("no such device")
        address, self.tar = self.tar & ~3, self.tar + (1 << (self.csw & 3))
        return address
