"""Emulators forgive a missing clock or pin, so the ports' register writes are decoded here.

Each image runs on a core whose peripherals are plain registers with ready flags. A block whose
clock is off ignores writes, as on silicon.
"""

from collections import defaultdict
from dataclasses import dataclass

import pytest

from edgetwin.device.emulator import boot
from tests.models import image_of, summer


def bits(value, high, low):
    return value >> low & (1 << high - low + 1) - 1


def apb(field):
    return 1 if field < 4 else 2 ** (field - 3)


def f4_clocks(r):
    pll, cfgr = r[0x40023804], r[0x40023808]
    assert bits(cfgr, 1, 0) == 2 and bits(cfgr, 7, 4) == 0 and not bits(pll, 22, 22)
    reference = 16e6 / bits(pll, 5, 0)
    vco = reference * bits(pll, 14, 6)
    core = vco / (2 * bits(pll, 17, 16) + 2)
    assert 1e6 <= reference <= 2e6 and 100e6 <= vco <= 432e6 and vco / bits(pll, 27, 24) <= 48e6
    assert core <= 30e6 * (bits(r[0x40023C00], 3, 0) + 1)
    assert core / apb(bits(cfgr, 12, 10)) <= 42e6 and core / apb(bits(cfgr, 15, 13)) <= 84e6
    return core, core / apb(bits(cfgr, 12, 10))


def g4_clocks(r):
    pll, cfgr = r[0x4002100C], r[0x40021008]
    assert bits(cfgr, 1, 0) == 3 and bits(cfgr, 7, 4) == 0 and bits(pll, 1, 0) == 2
    reference = 16e6 / (bits(pll, 7, 4) + 1)
    vco = reference * bits(pll, 14, 8)
    core = vco / (2 * bits(pll, 26, 25) + 2)
    assert 2.66e6 <= reference <= 8e6 and 96e6 <= vco <= 344e6 and bits(pll, 24, 24)
    assert core <= 30e6 * (bits(r[0x40022000], 3, 0) + 1) and bits(r[0x40021088], 3, 2) == 0
    return core, core / apb(bits(cfgr, 10, 8))


def h7_clocks(r):
    source, dividers, d1 = r[0x58024428], r[0x58024430], r[0x58024418]
    assert bits(r[0x58024410], 2, 0) == 3 and bits(source, 1, 0) == 0
    reference = 64e6 / bits(source, 9, 4)
    vco = reference * (bits(dividers, 8, 0) + 1)
    core = vco / (bits(dividers, 15, 9) + 1)
    assert 8e6 <= reference <= 16e6 and bits(r[0x5802442C], 3, 0) == 0b1100 and vco <= 836e6
    assert bits(r[0x58024818], 15, 14) == 3 and bits(d1, 11, 8) == 0 and bits(d1, 3, 0) == 8
    buses = (bits(d1, 6, 4), bits(r[0x5802441C], 6, 4), bits(r[0x5802441C], 10, 8))
    assert all(core / 2 / apb(field) <= 100e6 for field in (*buses, bits(r[0x58024420], 6, 4)))
    assert bits(r[0x52002000], 3, 0) >= 2 and bits(r[0x58024454], 2, 0) == 3
    return core, 64e6


@dataclass
class Board:
    clocks: object  # registers -> the core's and the UART's frequency
    core_hz: float
    control: int  # RCC_CR
    switch: tuple  # RCC_CFGR, and the width of its SW field
    gpio: tuple  # base, enable register, bit
    pins: tuple
    uart: tuple  # base, enable register, bit
    brr: int
    cr1: tuple  # offset, value


BOARDS = {
    "nucleo-f429zi": Board(
        f4_clocks,
        168e6,
        0x40023800,
        (0x40023808, 2),
        (0x40020C00, 0x40023830, 3),
        (8, 9),
        (0x40004800, 0x40023840, 18),
        0x08,
        (0x0C, 0x200C),
    ),
    "nucleo-g474re": Board(
        g4_clocks,
        150e6,
        0x40021000,
        (0x40021008, 2),
        (0x48000000, 0x4002104C, 0),
        (2, 3),
        (0x40004400, 0x40021058, 17),
        0x0C,
        (0x00, 0xD),
    ),
    "nucleo-h743zi": Board(
        h7_clocks,
        400e6,
        0x58024400,
        (0x58024410, 3),
        (0x58020C00, 0x580244E0, 3),
        (8, 9),
        (0x40004800, 0x580244E8, 18),
        0x0C,
        (0x00, 0xD),
    ),
}


def registers_after_start(name):
    board, registers = BOARDS[name], defaultdict(int)

    def read(_core, offset, _size, base):
        address, value = base + offset, registers[base + offset]
        if address == board.control:  # the PLL locks once it is on
            return value & ~(1 << 25) | (value >> 24 & 1) << 25
        if address == board.switch[0]:  # the switch's status follows the switch
            width = board.switch[1]
            return value & ~((1 << width) - 1 << width) | bits(value, width - 1, 0) << width
        return value | 1 << 13 if address in (0x58024804, 0x58024818) else value  # H7's regulator

    def write(_core, offset, _size, value, base):
        address = base + offset
        for block, enable, bit in (board.gpio, board.uart):
            if block <= address < block + 0x400 and not registers[enable] >> bit & 1:
                return
        registers[address] = value

    target, _, image = image_of(summer(), name)
    core, entry = boot(target, image.contents)
    for base, size in ((0x40000000, 0x20000000), (0xE000E000, 0x1000)):
        core.mmio_map(base, size, read, base, write, base)
    core.emu_start(entry, 0, count=20_000)
    return target, registers


@pytest.mark.parametrize("name", BOARDS)
def test_the_port_starts_clocks_pins_uart_and_counter(name):
    board, (target, registers) = BOARDS[name], registers_after_start(name)
    core_hz, uart_hz = board.clocks(registers)
    assert core_hz == board.core_hz
    gpio, uart = board.gpio[0], board.uart[0]
    for pin in board.pins:
        assert bits(registers[gpio], 2 * pin + 1, 2 * pin) == 2
        assert registers[gpio + 0x20 + pin // 8 * 4] >> pin % 8 * 4 & 15 == 7
    assert uart_hz / registers[uart + board.brr] == pytest.approx(target.baud, rel=0.01)
    assert registers[uart + board.cr1[0]] == board.cr1[1]
    assert (registers[0xE000E010], registers[0xE000E014]) == (5, 0xFFFFFF)
    assert registers[0xE000ED08] == target.flash.origin
    assert bits(registers[0xE000ED88], 23, 20) == 15
