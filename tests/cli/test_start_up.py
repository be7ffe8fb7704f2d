import subprocess
import sys

from edgetwin import api
from edgetwin.cli.main import COMMANDS

PROBE = """
import sys
from edgetwin.cli.main import main
for words in {commands!r}:
    main(words, standalone_mode=False)
print(*{{name.partition(".")[0] for name in sys.modules}}, file=sys.stderr)
"""


def imported_by(*commands):
    words = [[str(word) for word in command] for command in commands]
    done = subprocess.run(
        [sys.executable, "-c", PROBE.format(commands=words)],
        capture_output=True,
        text=True,
        check=True,
    )
    return set(done.stderr.splitlines()[-1].split())


def test_help_imports_no_numerical_library():
    modules = imported_by(["--help"], *([name, "--help"] for name in COMMANDS))
    assert "click" in modules and not modules & {"numpy", "pandas", "pydantic", "matplotlib"}


def test_the_way_of_a_tree_model_never_imports_tensorflow(tree_model, tmp_path):
    (tmp_path / "r.csv").write_text("t,v\n0,1\n1,2\n")
    modules = imported_by(
        ["inspect", tmp_path / "r.csv", "--json"],
        ["export", tree_model, "--target", "cortex-m4", "--out", tmp_path / "fw"],
        ["flash", tmp_path / "fw"],
        ["verify", tmp_path / "fw"],
    )
    assert "lightgbm" in modules and not modules & {"tensorflow", "numba", "pyocd"}


def test_every_command_has_its_function_in_the_api():
    assert sorted(COMMANDS) == sorted(api.__all__)
    assert all(getattr(api, name).__name__ == name for name in COMMANDS)
