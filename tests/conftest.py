import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner
from filelock import FileLock

from edgetwin.cli.main import main
from tests.models import train_trees

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The folder of reference data beside the checkout, read in place."""
    if not DATA.is_dir():
        pytest.skip("the reference data is not beside this checkout")
    return DATA


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(scope="session")
def cli():
    """Run a command as a user would, and assert its exit status. A traceback fails the test."""

    def run(*words, status=0):
        result = CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return Outcome(result.exit_code, result.stdout, result.stderr)

    return run


@pytest.fixture(scope="session")
def tree_model(tmp_path_factory):
    """A small three-class LightGBM text model."""
    return train_trees(tmp_path_factory.mktemp("trees") / "model.txt", seed=0)


@pytest.fixture
def flashed(cli, tmp_path):
    """Export models and flash them; gives the firmware folder."""

    def make(*models, target="cortex-m4", export=(), flash=(), name="firmware"):
        cli("export", *models, "--target", target, "--out", tmp_path / name, *export)
        cli("flash", tmp_path / name, *flash)
        return tmp_path / name

    return make


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The folder of one run of `edgetwin demo`, which all workers share. Read it only."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with FileLock(base / "demo.lock"):
        if not (base / "demo.log").exists():
            command = [sys.executable, "-m", "edgetwin", "demo", base / "demo"]
            done = subprocess.run(command, capture_output=True, text=True)
            (base / "demo.log").write_text(f"{done.stdout}{done.stderr}status {done.returncode}")
    assert (log := (base / "demo.log").read_text()).endswith("status 0"), log
    return base / "demo"
