import pytest

from tests.searches import BY_RUN, log_of_faults, needs_extra

pytestmark = [pytest.mark.slow, needs_extra("wandb")]


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """Gives what the one offline run would send, as its records."""
    import wandb
    from wandb.proto.wandb_internal_pb2 import Record

    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for name in ("DIR", "DATA_DIR", "CACHE_DIR", "CONFIG_DIR"):
        monkeypatch.setenv(f"WANDB_{name}", str(tmp_path))

    def records():
        """The file is a 7-byte header, then LevelDB's log: blocks of 32 kB, of fragments."""
        (file,) = tmp_path.glob("wandb/offline-run-*/*.wandb")
        content, at, pending, found = file.read_bytes(), 7, b"", []
        while at + 7 <= len(content):
            size, kind = int.from_bytes(content[at + 4 : at + 6], "little"), content[at + 6]
            pending, at = pending + content[at + 7 : at + 7 + size], at + 7 + size
            if kind in (1, 4):
                found.append(Record.FromString(pending))
                pending = b""
            at += -at % 2**15 if -at % 2**15 < 7 else 0
        return found

    yield records
    wandb.teardown()


def models_in(records):
    artifacts = (record.artifact for record in records if record.artifact.type == "model")
    return {a.name: {entry.path for entry in a.manifest.contents} for a in artifacts}


def test_train_logs_each_trial_and_the_model_without_its_samples(cli, offline, tmp_path):
    words = "--trials", 3, "--wandb", "--out", tmp_path / "my model"
    cli("train", log_of_faults(tmp_path), *BY_RUN, *words)
    records = offline()
    items = [item for record in records for item in record.history.item]
    numbers = [i.value_json for i in items if "lightgbm/trial" in (i.key, *i.nested_key)]
    assert numbers == ["0", "1", "2"]
    files = models_in(records)["my_model"]
    assert {"edgetwin.json", "trees.txt", "trials.jsonl"} <= files and "runs.npz" not in files
    assert not {r.WhichOneof("record_type") for r in records} & {"output_raw", "stats"}


def test_compare_logs_an_artifact_for_each_model_that_exports(cli, offline, tmp_path):
    words = "--families", "lightgbm,lightgbm-focal", "--budget", 0.3, "--out", tmp_path / "c"
    cli("compare", log_of_faults(tmp_path), *BY_RUN, *words, "--wandb")
    assert set(models_in(offline())) == {"lightgbm", "lightgbm-focal"}


def test_bad_input_marks_the_run_as_failed_without_a_traceback(cli, offline, tmp_path):
    words = "--label", "missing", "--wandb", "--out", tmp_path / "m"
    assert "Traceback" not in cli("train", log_of_faults(tmp_path), *words, status=2).err
    assert [r.exit.exit_code for r in offline() if r.HasField("exit")] == [1]
