import errno
import json
import subprocess
import sys

import pytest

from edgetwin.errors import InputError
from edgetwin.folder import MANIFEST, open_folder, writing_file, writing_folder


def write(path, text):
    with writing_folder(path, "classifier", seed=3) as folder:
        (folder / "model.txt").write_text(text)


def test_a_folder_records_its_format_seed_versions_and_hashes(tmp_path):
    write(tmp_path / "m", "one")
    manifest = open_folder(tmp_path / "m", "classifier")
    assert (manifest.format_version, manifest.seed) == (1, 3)
    assert "edgetwin" in manifest.versions and list(manifest.files) == ["model.txt"]
    (tmp_path / "m" / "model.txt").write_text("two")
    with pytest.raises(InputError, match=r"model\.txt has changed"):
        open_folder(tmp_path / "m")


def test_a_folder_that_is_not_ours_or_of_another_kind_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(InputError, match="left alone"):
        write(tmp_path, "one")
    write(tmp_path / "m", "one")
    with pytest.raises(InputError, match="left alone"), writing_folder(tmp_path / "m", "firmware"):
        pass
    assert (tmp_path / "thesis.tex").read_text() == "mine"


def test_the_users_own_files_survive_a_rewrite(tmp_path):
    write(tmp_path / "m", "one")
    (tmp_path / "m" / "notes").mkdir()
    (tmp_path / "m" / "notes" / "why.md").write_text("mine")
    write(tmp_path / "m", "two")
    assert (tmp_path / "m" / "notes" / "why.md").read_text() == "mine"
    assert (tmp_path / "m" / "model.txt").read_text() == "two"


def test_an_edit_survives_a_rewrite_under_another_name(tmp_path):
    for edit in ("first edit", "second edit"):
        write(tmp_path / "m", "ours")
        (tmp_path / "m" / "model.txt").write_text(edit)
    write(tmp_path / "m", "ours")
    texts = [path.read_text() for path in sorted((tmp_path / "m").glob("model.*"))]
    assert texts == ["ours", "first edit", "second edit"]


def test_a_newer_format_is_refused_by_name(tmp_path):
    write(tmp_path, "one")
    manifest = json.loads((tmp_path / MANIFEST).read_text())
    (tmp_path / MANIFEST).write_text(json.dumps({**manifest, "format_version": 99}))
    with pytest.raises(InputError, match=r"format 99.*Upgrade"):
        open_folder(tmp_path)


def test_a_full_disk_leaves_the_earlier_result_and_no_litter(tmp_path):
    write(tmp_path / "m", "one")
    (tmp_path / "t.csv").write_text("one")
    for writing in (writing_folder(tmp_path / "m", "classifier"), writing_file(tmp_path / "t.csv")):
        with pytest.raises(InputError, match="No space"), writing as staging:
            (staging / "model.txt" if staging.is_dir() else staging).write_text("tw")
            raise OSError(errno.ENOSPC, "No space left on device")
    assert (tmp_path / "m" / "model.txt").read_text() == (tmp_path / "t.csv").read_text() == "one"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m", "t.csv"]


KILLED = """
import os, sys
from pathlib import Path
from edgetwin.folder import writing_folder
left = int(sys.argv[2])
def count(event, arguments):
    global left
    if event in ("os.rename", "shutil.rmtree") and (left := left - 1) < 0:
        os._exit(9)
with writing_folder(Path(sys.argv[1]), "classifier") as folder:
    (folder / "model.txt").write_text("two")
    sys.addaudithook(count)
"""


@pytest.mark.parametrize("steps", range(4))
def test_a_kill_at_any_step_of_the_swap_leaves_a_whole_folder(tmp_path, steps):
    write(tmp_path / "m", "one")
    assert (
        subprocess.run([sys.executable, "-c", KILLED, tmp_path / "m", str(steps)]).returncode == 9
    )
    open_folder(tmp_path / "m")
    assert (tmp_path / "m" / "model.txt").read_text() in {"one", "two"}
    write(tmp_path / "m", "three")
    assert (tmp_path / "m" / "model.txt").read_text() == "three"
