import numpy as np
import pytest

from edgetwin.device.board_emulators import qemu_counter, qemu_line
from edgetwin.device.session import Session
from edgetwin.errors import DeviceError
from tests.models import image_of, needs, summer

pytestmark = pytest.mark.slow


@needs("qemu-system-arm", "arm-none-eabi-gcc")
@pytest.mark.parametrize("options", [(), ("--cc", "arm-none-eabi-gcc", "--flash-offset", "32k")])
def test_the_f429_image_verifies_in_qemu_with_the_built_in_emulators_counts(
    cli, flashed, tree_model, tmp_path, options
):
    np.savetxt(rows := tmp_path / "rows.csv", np.random.default_rng(0).normal(size=(300, 4)))
    board = flashed(
        tree_model, target="nucleo-f429zi", export=options, flash=("--emulator", "qemu")
    )
    core = flashed(tree_model, export=options, name="core")
    in_qemu, built_in = (
        cli("verify", firmware, "--data", rows, "--json").json["components"]["classifier"]
        for firmware in (board, core)
    )
    assert in_qemu["instructions"] == built_in["instructions"]
    assert in_qemu["instructions"]["mean"] > 50


@needs("qemu-system-arm")
@pytest.mark.parametrize(
    ("trouble", "message"),
    [
        ("for (;;) {}", "hangs"),
        ("__builtin_trap();", "hard fault at 0x0800"),
        ("*(volatile uint32_t *)0xE000ED0C = 0x05FA0004; for (;;) {}", "reset during"),
    ],
)
def test_trouble_on_a_board_is_named(tmp_path, trouble, message):
    component = summer(extra=trouble)
    target, _, image = image_of(component, "nucleo-f429zi")
    (tmp_path / "flash.bin").write_bytes(image.contents)
    with qemu_line(target, tmp_path / "flash.bin") as line:
        running = Session(line, "QEMU", qemu_counter(target)).start(0, component.interface)
        with pytest.raises(DeviceError, match=message):
            running.step(np.zeros(1, component.interface.input_dtype))


@needs("renode")
@pytest.mark.parametrize("board", ["nucleo-g474re", "nucleo-h743zi"])
def test_the_image_verifies_in_renode_without_claiming_a_count(
    cli, flashed, tree_model, tmp_path, board
):
    np.savetxt(rows := tmp_path / "rows.csv", np.random.default_rng(0).normal(size=(300, 4)))
    firmware = flashed(tree_model, target=board, flash=("--emulator", "renode"))
    result = cli("verify", firmware, "--data", rows, "--json").json["components"]["classifier"]
    assert result["rows"] == 300
    assert result["instructions"]["mean"] is None and result["cycles"]["mean"] is None
