from types import SimpleNamespace

import numpy as np
import pytest
from pyocd.probe import aggregator

from edgetwin.device import serial_line
from edgetwin.device.programming import program, put_back
from tests.device.emulated_probe import DHCSR, FLASH, Chip, EmulatedProbe


@pytest.fixture
def plug(monkeypatch, tmp_path):
    """Connect emulated probes, and no others. Each chip holds someone's firmware."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setattr(aggregator, "PROBE_CLASSES", {"emulated": EmulatedProbe})

    def connect(*chips):
        for chip in chips:
            chip.flash[:100_000] = np.random.default_rng(0).bytes(100_000)
        probes = [EmulatedProbe(f"00{n}AB", chip) for n, chip in enumerate(chips)]
        monkeypatch.setattr(EmulatedProbe, "connected", probes)
        return probes

    return connect


@pytest.fixture
def export(cli, tree_model, tmp_path):
    def make(*options, target="nucleo-f429zi"):
        cli("export", tree_model, "--target", target, "--out", tmp_path / "fw", *options)
        return tmp_path / "fw"

    return make


def test_flash_erases_one_sector_and_restore_undoes_any_number_of_flashes(cli, plug, export):
    plug(chip := Chip())
    original = bytes(chip.flash)
    cli("flash", export())
    firmware = export("--optimize", "size")
    cli("flash", firmware)
    image = (firmware / "image.bin").read_bytes()
    assert chip.flash.startswith(image) and chip.flash[0x4000:] == original[0x4000:]
    assert chip.erased == [0, 0] and not chip.halted
    cli("flash", firmware, "--restore")
    assert chip.flash == original
    assert "nothing to restore" in cli("flash", firmware, "--restore", status=3).err


def test_restore_leaves_alone_firmware_that_was_flashed_since(cli, plug, export):
    plug(chip := Chip())
    cli("flash", firmware := export())
    chip.flash[:4] = b"mine"
    newer = bytes(chip.flash)
    assert "something else" in cli("flash", firmware, "--restore", status=3).err
    cli("flash", firmware)
    cli("flash", firmware, "--restore")
    assert chip.flash == newer


def test_boards_that_share_a_probe_each_get_their_own_firmware_back(cli, plug, export):
    (probe,) = plug(Chip())
    chips, firmware = [Chip(serial=1), Chip(serial=2)], export()
    for probe.chip, mark in zip(chips, (b"first", b"other"), strict=True):
        probe.chip.flash[:5] = mark
        cli("flash", firmware)
    for probe.chip in chips:
        cli("flash", firmware, "--restore")
    assert [chip.flash[:5] for chip in chips] == [b"first", b"other"]


def test_a_flash_offset_leaves_the_bootloader_alone(cli, plug, export):
    plug(chip := Chip())
    bootloader = bytes(chip.flash[:0x8000])
    assert "inside a sector" in cli("flash", export("--flash-offset", "20k"), status=2).err
    cli("flash", firmware := export("--flash-offset", "32k"))
    assert chip.erased == [2]
    assert chip.flash.startswith(bootloader + (firmware / "image.bin").read_bytes())


@pytest.mark.parametrize(
    ("chips", "message"),
    [
        ([], "no debug probe"),
        ([{}, {}], "several probes"),
        ([{"device_id": 0x413}], "wrong chip"),
        ([{"protection": 0x55}], "locked"),
    ],
)
def test_each_obstacle_has_its_message_and_the_chip_is_not_even_halted(
    cli, plug, export, chips, message
):
    probes = plug(*(Chip(**settings) for settings in chips))
    assert message in cli("flash", export(), status=3).err
    assert not any(probe.chip.erased or probe.chip.halts for probe in probes)


def test_a_wrong_chip_that_was_halted_is_not_started(cli, plug, export):
    plug(chip := Chip(device_id=0x413))
    chip.write(DHCSR, 3)  # as a debugger leaves it at a breakpoint
    assert "wrong chip" in cli("flash", export(), status=3).err
    assert chip.halted


def test_a_dual_core_chip_with_the_same_id_is_a_wrong_chip(cli, plug, export):
    plug(chip := Chip(cores=2))
    chip.words[0x5C001000] = 0x450
    assert "it has 2 cores" in cli("flash", export(target="nucleo-h743zi"), status=3).err
    assert not chip.halts


def test_a_refusal_that_writes_nothing_leaves_the_board_running(cli, plug, export):
    plug(chip := Chip())
    cli("flash", export(), "--restore", status=3)
    assert chip.halts and not chip.halted


@pytest.mark.parametrize("used", [0, 100])
def test_restore_does_not_program_blank_pages_which_ecc_would_spoil(cli, plug, export, used):
    plug(chip := Chip())
    chip.flash[used:0x4000] = b"\xff" * (0x4000 - used)
    original = bytes(chip.flash)
    cli("flash", firmware := export())
    chip.programmed.clear()
    cli("flash", firmware, "--restore")
    assert chip.flash == original and max(chip.programmed, default=0) < 0x1000


def test_a_cut_write_is_restored_on_flash_that_erases_to_zeros(plug):
    flash, original = bytearray(b"its own program!"), b"its own program!"

    def cut_short(contents):
        flash[:] = contents[0][:3].ljust(16, b"\0")
        board.write = lambda contents: flash.__setitem__(slice(None), contents[0])
        raise OSError

    board = SimpleNamespace(serial="1", write=cut_short, run=lambda: None)
    board.sectors, board.read = lambda *_: [range(16)], lambda _: bytes(flash)
    board.erased = lambda _, size: bytes(size)
    with pytest.raises(OSError):
        program(board, 0, b"harness")
    put_back(board)
    assert flash == original


@pytest.mark.parametrize(("probe", "usb"), [("066DFF48", "066dff48"), ("683512", "000683512")])
def test_a_probes_serial_port_is_found_by_its_id(monkeypatch, probe, usb):
    ports = [SimpleNamespace(serial_number=n, device=f"port {n}") for n in (None, "7", usb)]
    monkeypatch.setattr(serial_line, "comports", lambda: ports)
    assert serial_line.port_of_probe(probe) == f"port {usb}"


def test_a_probe_is_chosen_by_its_id(cli, plug, export):
    first, second = plug(Chip(), Chip())
    assert "000AB" in cli("flash", export(), "--probe", "77", status=3).err
    cli("flash", export(), "--probe", "001ab")
    assert (first.chip.erased, second.chip.erased) == ([], [0])
    assert "001AB" in cli("doctor").out


def test_a_missing_pack_gives_the_command_that_installs_it(cli, plug, export):
    plug(Chip(device_id=0x469))
    error = cli("flash", export(target="nucleo-g474re"), status=3).err
    assert "pyocd pack install stm32g474retx" in error


def test_a_cable_pulled_midway_loses_nothing(cli, plug, export):
    (probe,) = plug(chip := Chip())
    original, firmware = bytes(chip.flash), export()
    probe.unplugged = lambda: bool(chip.erased)
    assert "Check the cable" in cli("flash", firmware, status=3).err
    assert chip.flash != original
    probe.unplugged = lambda: False
    cli("flash", firmware)
    cli("flash", firmware, "--restore")
    assert chip.flash == original


def test_a_bit_that_does_not_program_fails_the_read_back_and_is_not_run(cli, plug, export):
    plug(chip := Chip())
    chip.stuck_bit = FLASH  # the stack pointer's lowest bit, which is 0 in every image
    assert "does not read back" in cli("flash", export(), status=3).err
    assert chip.halted


def test_a_script_in_the_working_folder_is_not_run(cli, plug, export, tmp_path, monkeypatch):
    plug(Chip())
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pyocd_user.py").write_text("open('ran', 'w').close()")
    cli("flash", export())
    assert not (tmp_path / "ran").exists()
