"""The manual's commands and examples are run, and its links followed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from edgetwin.verify.loop_scenario import read_scenarios
from tests.models import needs

ROOT = Path(__file__).parents[1]
PAGES = sorted((ROOT / "docs").rglob("*.md"))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.stem)
def test_links_lead_to_files(page):
    for link in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text("utf-8")):
        assert (page.parent / link).exists(), link


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "(?:sh|python)")], ids=lambda page: page.stem
)
def test_a_pages_commands_and_examples_run_in_an_empty_folder(page, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for language, program in {"sh": ["sh", "-e"], "python": [sys.executable]}.items():
        for block in blocks(page, language):
            done = subprocess.run(
                [*program, "-c", block],
                cwd=tmp_path,
                env={**os.environ, "PATH": path},
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, block + done.stdout + done.stderr


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.stem)
def test_commands_that_need_a_users_files_have_only_real_options(cli, page):
    for block in blocks(page, "(?:text|console)"):
        for name, rest in re.findall(r"^(?:\$ )?edgetwin (\w+)([^#\n]*)", block, re.M):
            known = cli(name, "--help").out
            assert all(option in known for option in re.findall(r"--[\w-]+", rest)), rest


def test_the_example_scenario_passes(cli, flashed, demo, tmp_path):
    (tmp_path / "mine.toml").write_text(blocks(ROOT / "docs/in-the-loop.md", "toml")[0])
    assert read_scenarios([tmp_path], None)[0].loop.expect.within_ms == 15
    assert "PASSED" in cli("hil", flashed(demo / "classifier"), tmp_path / "mine.toml").out


@pytest.mark.slow
@needs("qemu-system-arm")
def test_the_example_board_boots_and_verifies(cli, flashed, tree_model, tmp_path):
    for language in ("toml", "c"):
        text = blocks(ROOT / "docs/boards.md", language)[0]
        (tmp_path / f"nucleo-f401re.{language}").write_text(text)
    firmware = flashed(
        tree_model, target=tmp_path / "nucleo-f401re.toml", flash=("--emulator", "qemu")
    )
    (tmp_path / "rows.csv").write_text("0.5,-1,2,0\n-0.5,1,2,3\n")
    assert "PASSED" in cli("verify", firmware, "--data", tmp_path / "rows.csv").out
