import os
import subprocess
import sys

import pytest
from intelhex import IntelHex

from edgetwin.folder import open_folder
from edgetwin.targets import BOARDS


def export(cli, model, out, *options, target="cortex-m4", status=0):
    return cli("export", model, "--target", target, "--out", out, *options, status=status)


def test_two_exports_that_share_a_new_cache_at_once_are_byte_identical(tree_model, tmp_path):
    command = [sys.executable, "-m", "edgetwin", "export", tree_model, "--target", "cortex-m4"]
    environment = {**os.environ, "EDGETWIN_CACHE": str(tmp_path / "cache")}
    both = [subprocess.Popen([*command, "--out", tmp_path / n], env=environment) for n in "ab"]
    assert [process.wait() for process in both] == [0, 0]
    assert open_folder(tmp_path / "a") == open_folder(tmp_path / "b")


def test_an_unchanged_export_is_not_rebuilt(cli, tree_model, tmp_path):
    export(cli, tree_model, tmp_path / "fw")
    before = (tmp_path / "fw" / "image.bin").stat()
    assert "up to date" in export(cli, tree_model, tmp_path / "fw").err
    assert (tmp_path / "fw" / "image.bin").stat().st_ino == before.st_ino


def test_hex_and_bin_hold_the_same_image_at_the_flash_offset(cli, tree_model, tmp_path):
    export(cli, tree_model, tmp_path, "--flash-offset", "0x8000", target="nucleo-f429zi")
    records = IntelHex(str(tmp_path / "image.hex"))
    image = (tmp_path / "image.bin").read_bytes()
    assert records.minaddr() == 0x08008000 and records.tobinstr() == image
    assert image[3] == 0x20 and image[6:8] == b"\x00\x08"  # it starts with stack and reset vectors


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--flash", "2k"], "bytes of flash, and cortex-m4 has 2,048"),
        (["--ram", "1k"], "bytes of RAM"),
        (["--prefix", "a-b"], "cannot begin a C name"),
        (["--target", "cortex-m44"], "Did you mean 'cortex-m4'"),
        (["--flash", "lots"], "not a size"),
    ],
)
def test_a_bad_request_is_a_short_error_and_writes_nothing(
    cli, tree_model, tmp_path, options, message
):
    assert message in export(cli, tree_model, tmp_path / "fw", *options, status=2).err
    assert not list(tmp_path.iterdir())


def test_a_missing_model_or_compiler_is_named(cli, tree_model, tmp_path):
    assert "no.txt does not exist" in export(cli, "no.txt", tmp_path, status=2).err
    assert "no compiler 'icc9'" in export(cli, tree_model, tmp_path, "--cc", "icc9", status=3).err
    assert "both give a classifier" in export(cli, tree_model, tmp_path, tree_model, status=2).err


def test_a_users_board_needs_only_a_toml_file_and_a_port(cli, tree_model, tmp_path):
    (tmp_path / "port.c").write_text((BOARDS / "emulated_core.c").read_text())
    board = 'name = "mine"\ncore = "cortex-m0plus"\nport = ["port.c"]\n'
    board += "flash = { origin = 0, size = 65536 }\nram = { origin = 0x20000000, size = 8192 }\n"
    (tmp_path / "mine.toml").write_text(board)
    export(cli, tree_model, tmp_path / "fw", target=tmp_path / "mine.toml")
    assert IntelHex(str(tmp_path / "fw" / "image.hex")).minaddr() == 0
    assert "no [chip] table" in cli("flash", tmp_path / "fw", status=2).err
    (tmp_path / "mine.toml").write_text(board.replace("core", "cores"))
    error = export(cli, tree_model, tmp_path / "fw", target=tmp_path / "mine.toml", status=2).err
    assert "unknown key 'cores'. Did you mean 'core'?" in error
