"""`compare`: several families of models on one split, with the same time for each."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

import numpy as np
from pydantic import TypeAdapter
from threadpoolctl import threadpool_limits

from edgetwin import classifier_model as stored
from edgetwin.classifier_model import HELD_OUT, VALIDATION, Classifier
from edgetwin.compare.contest import Candidate, Contest
from edgetwin.compare.families import BOOSTED, choose_families, libraries, load_family
from edgetwin.compare.leaderboard import (
    LEADERBOARD_FILE,
    Entry,
    Leaderboard,
    examine,
    plot_leaderboard,
    runs_with,
)
from edgetwin.diagnose.boosting import first_settings
from edgetwin.diagnose.dataset import Dataset, load_dataset
from edgetwin.diagnose.extras import environment
from edgetwin.diagnose.fitting import Budget, Recipe, fit, prepare
from edgetwin.diagnose.journal import Journal, Tried
from edgetwin.diagnose.objective import Objective
from edgetwin.diagnose.plots import plot_confusion
from edgetwin.diagnose.runs import Records
from edgetwin.diagnose.search_record import best_reading, write_search
from edgetwin.diagnose.tracking import tracking
from edgetwin.errors import EdgetwinError
from edgetwin.folder import check_writable, writing_folder
from edgetwin.progress import log, progress
from edgetwin.workflows import training
from edgetwin.workflows.training import DataOptions

_ONE_THREAD = {"TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1"}
_COSTED_RUNS, _COSTED_ROWS = 8, 2000  # a perceptron does nearly the same work on every sample

Result = tuple[Entry, Sequence[Tried]]


@dataclass(frozen=True)
class _Field:
    """What all families share."""

    dataset: Dataset
    budget: Budget
    objective: Objective  # LightGBM's, with the features that the device affords
    contest: Contest  # the others'
    folder: Path


def compare(
    records: Records,
    out: str | Path = "comparison",
    *,
    families: Sequence[str] = (),
    budget: float = 60.0,
    max_instructions: int = 4000,
    max_flash: int = 32_000,
    seed: int = 0,
    ray: str | None = None,
    wandb: bool = False,
    **data: Unpack[DataOptions],
) -> Leaderboard:
    """Give each of `families` (default: all that are installed) `budget` seconds on `records`.

    The folder `out` gets the leaderboard and a folder for each model. `export` takes those of
    LightGBM and of the perceptron. `ray` is as for `train`, and serves LightGBM's searches.
    """
    out = Path(out)
    check_writable(out, "comparison")
    allowed = training.checked_budget(budget, None, max_instructions, max_flash)
    source, choices = training.chosen_data(records, seed, data)
    chosen, skipped = choose_families(families)
    allowed = replace(allowed, runner=training.choose_runner(ray))
    for name, reason in skipped.items():
        log.warning("Skipping %s. %s", name, reason)
    with tracking("compare", wandb) as tracker, environment(**_ONE_THREAD):
        with progress("Reading"):
            dataset = load_dataset(source, choices)
        objective, problem = prepare(dataset, allowed, seed)
        contest = Contest(problem, budget, seed, dataset.digest())
        with writing_folder(out, "comparison", seed=seed, libraries=libraries(chosen)) as folder:
            results, failed = _run(_Field(dataset, allowed, objective, contest, folder), chosen)
            board = _ranked(dataset, contest, [entry for entry, _ in results], skipped | failed)
            (folder / LEADERBOARD_FILE).write_bytes(
                TypeAdapter(Leaderboard).dump_json(board, indent=2)
            )
            plot_leaderboard(board.entries, folder / "leaderboard.png")
        if tracker:
            for entry, trials in results:
                tracker.log(entry.name, entry.scores, entry.cost, trials)
                if entry.cost:
                    tracker.log_model(out / entry.name)
    for warning in board.warnings:
        log.warning("%s", warning)
    return board


def _run(field: _Field, families: Sequence[str]) -> tuple[list[Result], dict[str, str]]:
    """A family that fails does not cost the others their results."""
    results: list[Result] = []
    failures: dict[str, str] = {}
    for family in families:
        try:
            results += [_boosted(field, family)] if family in BOOSTED else _others(field, family)
        except EdgetwinError as error:
            if not results and family == families[-1]:
                raise
            log.warning("Skipping %s. %s", family, error)
            failures[family] = str(error)
    return results, failures


def _boosted(field: _Field, name: str) -> Result:
    dataset, budget = field.dataset, field.budget
    log.info("%s:", name)
    recipe = Recipe(first_settings(dataset.sensing), BOOSTED[name], retrain=False)
    journal = Journal(field.folder, name)  # a search resumed would have had more time than the rest
    try:
        fitted = fit(dataset, field.objective, budget, recipe, journal)
    finally:
        journal.discard()
    trials, best = journal.trials, fitted.best
    result = training.assessed(dataset, fitted, None, len(trials))
    training.write_training(field.folder / name, dataset, fitted, result, journal, budget.limit)
    figures = best.best.macro_f1, trials[-1].elapsed, len(trials), fitted.cost
    return Entry(name, name, dict(best.settings), result.scores, *figures), trials


def _others(field: _Field, family: str) -> Iterator[Result]:
    candidates = load_family(family)(field.contest)
    with progress(f"Training {family}"), threadpool_limits(1), closing(candidates):
        for candidate in candidates:
            yield _entered(field, family, candidate), candidate.trials


def _entered(field: _Field, family: str, candidate: Candidate) -> Entry:
    """Score a candidate, and write its folder."""
    dataset, trials, place = field.dataset, candidate.trials, field.folder / candidate.name
    description, scores = examine(dataset, field.contest.problem.training.names, candidate)
    winner = max((t for t in trials if t.curve), key=lambda trial: best_reading(trial).merit)
    figures = best_reading(winner).macro_f1, candidate.seconds, len(trials)
    entry = Entry(candidate.name, family, dict(winner.settings), scores, *figures, None)

    def write_records(folder: Path) -> None:
        (folder / stored.SCORES_FILE).write_bytes(TypeAdapter(Entry).dump_json(entry, indent=2))
        write_search(trials, folder)
        plot_confusion(scores, folder / "confusion.png")

    if candidate.perceptron is None:
        place.mkdir()
        write_records(place)
        return entry
    classifier = Classifier(description, "", candidate.perceptron)
    runs = runs_with(dataset, VALIDATION)
    runs = [
        replace(r, samples=r.samples[-_COSTED_ROWS:])
        for r in runs[:: 1 + len(runs) // _COSTED_RUNS]
    ]
    entry = replace(entry, cost=field.budget.measure(classifier, runs))
    seed = field.contest.seed
    with writing_folder(place, "classifier", seed=seed, libraries=libraries([family])) as folder:
        stored.write_classifier(folder, classifier, dataset.runs)
        write_records(folder)
    return entry


def _ranked(
    dataset: Dataset, contest: Contest, entries: Sequence[Entry], skipped: dict[str, str]
) -> Leaderboard:
    held = runs_with(dataset, HELD_OUT)
    return Leaderboard(
        tuple(sorted(entries, key=lambda entry: -entry.scores.macro_f1)),
        skipped,
        contest.seconds,
        sum(int(np.count_nonzero(run.parts == HELD_OUT)) for run in held),
        tuple(dict.fromkeys(run.name for run in held)),
        contest.data_hash,
        dataset.doubts,
    )
