"""`train`: tune a classifier against its measured cost on the device, score it, and store it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np
from pydantic import TypeAdapter

from edgetwin import classifier_model as stored
from edgetwin.classifier_model import HELD_OUT, Classifier, Run
from edgetwin.component import Options
from edgetwin.diagnose.boosting import first_settings
from edgetwin.diagnose.cost import Cost
from edgetwin.diagnose.dataset import Choices, Dataset, extend_dataset, load_dataset
from edgetwin.diagnose.extras import require
from edgetwin.diagnose.features import feature_titles
from edgetwin.diagnose.fitting import Budget, Fitted, Recipe, fit, prepare
from edgetwin.diagnose.inference import diagnose_runs
from edgetwin.diagnose.journal import Journal
from edgetwin.diagnose.metrics import Scores, score
from edgetwin.diagnose.plots import plot_confusion, plot_cost, plot_decisions
from edgetwin.diagnose.runs import Records, Source, record_paths
from edgetwin.diagnose.search import Effort, Runner, run_here
from edgetwin.diagnose.search_record import write_search
from edgetwin.diagnose.splits import FOLDS
from edgetwin.diagnose.tracking import tracking
from edgetwin.errors import InputError
from edgetwin.export.classifier import classifier_component, input_rows
from edgetwin.folder import check_writable, writing_folder
from edgetwin.progress import log, progress
from edgetwin.workflows.measuring import measure


@dataclass(frozen=True)
class Training:
    """What `train` found; scores.json holds the same."""

    scores: Scores  # on data that played no part in training or tuning
    previous: Scores | None  # of the model that was extended, on that same data
    held_out_rows: int
    held_out_runs: tuple[str, ...]
    cost: Cost  # measured on cortex-m4
    features: dict[str, float]  # those on the device, with their share of the SHAP values
    trials: int
    warnings: tuple[str, ...]  # why the scores may not be trusted


class DataOptions(TypedDict, total=False):
    """How to read and split records. Each is the command line's option of that name."""

    label: str | None
    run: str | None
    time: str | None
    voltage: Sequence[str]
    current: Sequence[str]
    label_by_folder: bool
    intervals: str | Path | None
    also: Sequence[str]
    ignore: Sequence[str]
    table: bool
    rate: float | None
    normal: str | None
    multi_label: bool | None
    fold: int


def train(
    records: Records,
    out: str | Path,
    *,
    budget: float = 60.0,
    trials: int | None = None,
    max_instructions: int = 4000,
    max_flash: int = 32_000,
    from_model: str | Path | None = None,
    seed: int = 0,
    ray: str | None = None,
    wandb: bool = False,
    **data: Unpack[DataOptions],
) -> Training:
    """Train a fault classifier on `records` and write it to the folder `out`.

    The search takes `budget` seconds or `trials` trials, whichever ends first. If it is
    interrupted, the same call resumes it. `ray` is a cluster's address, or "local" to start one.
    """
    out = Path(out)
    check_writable(out, "classifier")
    allowed = checked_budget(budget, trials, max_instructions, max_flash)
    source, choices = chosen_data(records, seed, data)
    runner = choose_runner(ray)
    with tracking("train", wandb) as tracker:
        earlier, dataset = _read(source, choices, Path(from_model) if from_model else None)
        first = first_settings(dataset.sensing) | (earlier.description.settings if earlier else {})
        journal = Journal(
            version("edgetwin"), out.resolve(), dataset.digest(), allowed.limit, first, seed
        )
        objective, _ = prepare(dataset, allowed, seed)
        with _resumable(journal):
            fitted = fit(
                dataset, objective, replace(allowed, runner=runner), Recipe(first), journal
            )
            with progress("Scoring and explaining"):
                training = assessed(dataset, fitted, earlier, len(journal.trials))
                write_training(out, dataset, fitted, training, journal, allowed.limit)
        if tracker:
            tracker.log("lightgbm", training.scores, training.cost, journal.trials)
            tracker.log_model(out)
    for warning in training.warnings:
        log.warning("%s", warning)
    return training


@contextmanager
def _resumable(journal: Journal) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        log.info("%d trial(s) are saved. The same command resumes the search.", len(journal.trials))
        raise
    journal.discard()


def checked_budget(seconds: float, trials: int | None, instructions: int, flash: int) -> Budget:
    """The options that limit a search, once they make sense."""
    limits = {"max-instructions": instructions, "max-flash": flash}
    _check_positive({"budget": seconds, "trials": trials, **limits})
    return Budget(Effort(seconds, trials), Cost(instructions, flash), device_cost)


def chosen_data(records: Records, seed: int, data: DataOptions) -> tuple[Source, Choices]:
    """The options that describe the data, once they make sense."""
    rest: dict[str, Any] = dict(data)
    columns = [rest.pop(key, None) for key in ("label", "run", "time")]
    voltage, current, also, ignore = (
        tuple(rest.pop(key, ())) for key in ("voltage", "current", "also", "ignore")
    )
    by_folder, intervals = rest.pop("label_by_folder", False), rest.pop("intervals", None)
    choices = Choices(also, ignore, seed=seed, **rest)
    _check_positive({"rate": choices.rate})
    if not (1 <= choices.fold <= FOLDS and 0 <= seed < 2**31):
        raise InputError(f"--fold must be 1 to {FOLDS}, and --seed 0 to {2**31 - 1}.")
    label, run, time = columns
    table = Path(intervals) if intervals else None
    return Source(
        record_paths(records), label, run, time, voltage, current, by_folder, table
    ), choices


def choose_runner(ray: str | None) -> Runner:
    """Where trials run: in this process, or through Ray at the address `ray`."""
    if ray is None:
        return run_here
    require("ray", "--ray")
    from edgetwin.diagnose.ray_cluster import ray_runner

    return ray_runner(ray)


def device_cost(classifier: Classifier, runs: Sequence[Run]) -> Cost:
    """The cost of `classifier` on the emulated Cortex-M4, over `runs` end to end."""
    component = classifier_component(classifier, Options(), Path())
    sensing = classifier.description.sensing
    rows = np.concatenate([input_rows(sensing, run.samples, run.frequency) for run in runs])
    measured = measure(component, rows)
    return Cost(int(measured.instructions.max()), measured.flash_bytes)


def _check_positive(options: dict[str, float | None]) -> None:
    for name, value in options.items():
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"--{name} must be a positive number, not {value}.")


def _read(
    source: Source, choices: Choices, model: Path | None
) -> tuple[Classifier | None, Dataset]:
    with progress("Reading"):
        if model is None:
            return None, load_dataset(source, choices)
        earlier = stored.read_classifier(model)
        kept = stored.read_kept_runs(model)
        return earlier, extend_dataset(earlier.description, kept, source, choices)


def assessed(dataset: Dataset, fitted: Fitted, earlier: Classifier | None, trials: int) -> Training:
    """The result on the held-out rows, beside that of an `earlier` model."""
    runs = [run for run in dataset.runs if np.any(run.parts == HELD_OUT)]
    description, classes = fitted.classifier.description, dataset.classes
    titles = feature_titles(dataset.sensing, fitted.importance)
    previous = None
    if earlier is not None:
        old = earlier.description.classes
        answers = [
            replace(
                d,
                verdict=classes.translated(d.verdict, old),
                alarm=classes.translated(d.alarm, old),
            )
            for d in diagnose_runs(earlier, runs)
        ]
        previous = score(description, runs, answers, HELD_OUT)
    return Training(
        score(description, runs, diagnose_runs(fitted.classifier, runs), HELD_OUT),
        previous,
        sum(int(np.count_nonzero(run.parts == HELD_OUT)) for run in runs),
        tuple(dict.fromkeys(run.name for run in runs)),
        fitted.cost,
        dict(zip(titles, fitted.importance.values(), strict=True)),
        trials,
        dataset.doubts,
    )


def write_training(
    out: Path, dataset: Dataset, fitted: Fitted, training: Training, journal: Journal, limit: Cost
) -> None:
    """Write the model folder `out`."""
    libraries = "lightgbm", "optuna"
    with writing_folder(out, "classifier", seed=fitted.best.seed, libraries=libraries) as folder:
        stored.write_classifier(folder, fitted.classifier, dataset.runs)
        scores = TypeAdapter(Training).dump_json(training, indent=2)
        (folder / stored.SCORES_FILE).write_bytes(scores)
        write_search(journal.trials, folder)
        plot_confusion(training.scores, folder / "confusion.png")
        plot_cost(journal.trials, fitted.best, limit, folder / "cost.png")
        plot_decisions(fitted.classifier, fitted.problem.validation, folder / "decisions.png")
