"""`train`: tune a classifier against its measured cost on the device, score it, and store it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from edgetwin import classifier_model as stored
from edgetwin.classifier_model import HELD_OUT, Classifier, Run
from edgetwin.component import Options
from edgetwin.diagnose.boosting import first_settings
from edgetwin.diagnose.cost import Cost
from edgetwin.diagnose.dataset import Choices, Dataset, extend_dataset, load_dataset
from edgetwin.diagnose.features import feature_titles
from edgetwin.diagnose.fitting import Budget, Fitted, fit
from edgetwin.diagnose.inference import diagnose_runs
from edgetwin.diagnose.journal import Journal, write_trials
from edgetwin.diagnose.metrics import Scores, score
from edgetwin.diagnose.plots import plot_confusion, plot_cost, plot_decisions
from edgetwin.diagnose.runs import Records, Source, record_paths
from edgetwin.diagnose.search import Effort
from edgetwin.diagnose.splits import FOLDS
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


def train(
    records: Records,
    out: str | Path,
    *,
    label: str | None = None,
    run: str | None = None,
    time: str | None = None,
    voltage: Sequence[str] = (),
    current: Sequence[str] = (),
    label_by_folder: bool = False,
    intervals: str | Path | None = None,
    also: Sequence[str] = (),
    ignore: Sequence[str] = (),
    table: bool = False,
    rate: float | None = None,
    normal: str | None = None,
    multi_label: bool | None = None,
    fold: int = FOLDS,
    budget: float = 60.0,
    trials: int | None = None,
    max_instructions: int = 4000,
    max_flash: int = 32_000,
    from_model: str | Path | None = None,
    seed: int = 0,
) -> Training:
    """Train a fault classifier on `records` and write it to the folder `out`.

    The search takes `budget` seconds or `trials` trials, whichever ends first. If it is
    interrupted, the same call resumes it.
    """
    out = Path(out)
    check_writable(out, "classifier")
    amounts = {"budget": budget, "trials": trials, "rate": rate}
    _check_positive({**amounts, "max-instructions": max_instructions, "max-flash": max_flash})
    if not (1 <= fold <= FOLDS and 0 <= seed < 2**31):
        raise InputError(f"--fold must be 1 to {FOLDS}, and --seed 0 to {2**31 - 1}.")
    source = Source(
        record_paths(records), label, run, time, tuple(voltage), tuple(current), label_by_folder,
        Path(intervals) if intervals else None,
    )  # fmt: skip
    choices = Choices(tuple(also), tuple(ignore), table, rate, normal, multi_label, fold, seed)
    earlier, dataset = _read(source, choices, Path(from_model) if from_model else None)

    first = first_settings(dataset.sensing) | (earlier.description.settings if earlier else {})
    allowed = Budget(Effort(budget, trials), Cost(max_instructions, max_flash), device_cost)
    journal = Journal(
        version("edgetwin"), out.resolve(), dataset.digest(), allowed.limit, first, seed
    )
    try:
        fitted = fit(dataset, allowed, first, journal, seed)
        with progress("Scoring and explaining"):
            training = _scored(dataset, fitted, earlier, len(journal.trials))
            with writing_folder(out, "classifier", seed=seed, libraries=_LIBRARIES) as folder:
                _write(folder, dataset, fitted, training, journal, allowed.limit)
    except KeyboardInterrupt:
        log.info("%d trial(s) are saved. The same command resumes the search.", len(journal.trials))
        raise
    journal.discard()
    for warning in training.warnings:
        log.warning("%s", warning)
    return training


_LIBRARIES = ("lightgbm", "optuna")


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


def _scored(dataset: Dataset, fitted: Fitted, earlier: Classifier | None, trials: int) -> Training:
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


def _write(
    folder: Path,
    dataset: Dataset,
    fitted: Fitted,
    training: Training,
    journal: Journal,
    limit: Cost,
) -> None:
    stored.write_classifier(folder, fitted.classifier, dataset.runs)
    (folder / stored.SCORES_FILE).write_bytes(TypeAdapter(Training).dump_json(training, indent=2))
    write_trials(journal.trials, folder / stored.TRIALS_FILE)
    plot_confusion(training.scores, folder / "confusion.png")
    plot_cost(journal.trials, fitted.best, limit, folder / "cost.png")
    plot_decisions(fitted.classifier, fitted.problem.validation, folder / "decisions.png")
