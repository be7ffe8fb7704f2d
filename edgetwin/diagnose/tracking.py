"""`--wandb`: trials, scores and models to Weights & Biases, and nothing else."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from edgetwin.classifier_model import RUNS_FILE
from edgetwin.diagnose.cost import Cost
from edgetwin.diagnose.extras import environment, require
from edgetwin.diagnose.journal import Tried
from edgetwin.diagnose.metrics import Scores
from edgetwin.diagnose.search_record import best_reading
from edgetwin.errors import InputError
from edgetwin.folder import open_folder, writing_folder
from edgetwin.progress import log

# By default it also sends the console, the git state, the command line and the machine's details.
_SETTINGS = {
    "console": "off",
    "silent": True,
    "save_code": False,
    "disable_code": True,
    "disable_git": True,
    "host": "edgetwin",
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_disable_machine_info": True,
    "x_save_requirements": False,
}


@dataclass(frozen=True)
class Tracker:
    """One run of Weights & Biases."""

    run: Any

    def log(self, name: str, scores: Scores, cost: Cost | None, trials: Sequence[Tried]) -> None:
        """One model's search and its held-out scores."""
        import wandb

        judged = [trial for trial in trials if trial.curve]
        self.run.config.update({"seed": trials[0].seed, "data_hash": trials[0].data_hash})
        self.run.define_metric(f"{name}/*", step_metric=f"{name}/trial")
        for trial in judged:
            row = {"trial": trial.number, **trial.settings, **dict(best_reading(trial))}
            self.run.log({f"{name}/{key}": value for key, value in row.items()})
        points = [[t.number, t.pruned, p.step, p.macro_f1, p.loss] for t in judged for p in t.curve]
        columns: list[Any] = ["trial", "pruned", "step", "macro_f1", "loss"]
        self.run.log({f"curves/{name}": wandb.Table(columns, points)})
        self.run.summary[f"{name}/held_out"] = asdict(scores) | (asdict(cost) if cost else {})

    def log_model(self, model: Path) -> None:
        """A new version of the artifact named after the folder `model`, without its samples."""
        manifest = open_folder(model, "classifier")
        name = re.sub(r"[^\w.-]", "_", model.resolve().name, flags=re.ASCII)[:100]
        with TemporaryDirectory() as place:
            copy, libraries = Path(place, "model"), manifest.versions
            with writing_folder(copy, "classifier", seed=manifest.seed, libraries=libraries) as new:
                for file in manifest.files.keys() - {RUNS_FILE}:
                    shutil.copyfile(model / file, new / file)
            self.run.log_artifact(copy, name=name, type="model")


@contextmanager
def tracking(command: str, wanted: bool) -> Iterator[Tracker | None]:
    """A run, begun before the work so that a missing log-in is found early; None if not wanted."""
    if not wanted:
        yield None
        return
    require("wandb", "--wandb")
    with environment(WANDB_ERROR_REPORTING="false"):
        import wandb

        try:
            project = os.environ.get("WANDB_PROJECT", "edgetwin")
            settings = wandb.Settings.model_validate(_SETTINGS)
            with _run(project, command, settings) as run:
                yield Tracker(run)
        except wandb.Error as error:
            raise InputError(
                f"Weights & Biases: {error}\nRun `wandb login`, or set WANDB_MODE=offline."
            ) from error


@contextmanager
def _run(project: str, command: str, settings: Any) -> Iterator[Any]:
    import wandb

    run = wandb.init(project=project, job_type=command, settings=settings, reinit="create_new")
    status = 1
    try:
        yield run
        status = 0
        log.info("Weights & Biases: %s", run.settings.sync_dir if run.offline else run.url)
    finally:
        run.finish(status)  # its own `with` would print a traceback for a user's error
