"""From a dataset to the best classifier that fits the device."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
from lightgbm import Booster

from edgetwin.classifier_model import VALIDATION, Classifier, Description, Run
from edgetwin.diagnose.boosting import Settings, boost, model_text
from edgetwin.diagnose.cost import Cost, DeviceCost, Estimator, Size
from edgetwin.diagnose.dataset import Dataset
from edgetwin.diagnose.debounce import candidates, choose_debounce
from edgetwin.diagnose.examples import Problem, draw_problem
from edgetwin.diagnose.explanation import importance
from edgetwin.diagnose.features import column_features, compute_features
from edgetwin.diagnose.inference import score_runs
from edgetwin.diagnose.journal import Journal, Trial, champion
from edgetwin.diagnose.objective import PROBED_ROWS, Objective
from edgetwin.diagnose.search import Effort, Runner, Search, run_here
from edgetwin.errors import InputError
from edgetwin.progress import log, progress

HEADROOM = 0.96  # of the instruction limit: an unseen sample may take a slightly longer path
FEATURE_SHARE = 0.5  # at most, of what the alarm and the range check leave of the budget
_SURVEYED_ROWS = 120_000  # in which the slowest samples are sought
_MOST_FEATURES = 128
_SLOWEST_RUNS = 4
_LEAD_IN = 1500  # samples replayed before a slow one


@dataclass(frozen=True)
class Budget:
    """What a search may spend, here and on the device."""

    effort: Effort
    limit: Cost
    measure: DeviceCost
    runner: Runner = run_here


@dataclass(frozen=True)
class Recipe:
    """How to search, and what to do with the winner."""

    first: Settings  # where to start
    fixed: Settings = field(default_factory=dict)
    retrain: bool = True  # on the validation rows too


@dataclass(frozen=True)
class Fitted:
    """The result of a search."""

    classifier: Classifier
    cost: Cost  # measured
    importance: dict[str, float]  # of the features that the trees use
    problem: Problem
    best: Trial


def prepare(dataset: Dataset, budget: Budget, seed: int) -> tuple[Objective, Problem]:
    """What a search maximises, and the same rows with the strongest features at any cost."""
    limit = replace(budget.limit, instructions=int(budget.limit.instructions * HEADROOM))
    with progress("Computing features"):
        problem, pilot = draw_problem(dataset, seed)
        estimator = _calibrated(dataset, problem, pilot, budget.measure)
        shares = dict(islice(importance(pilot, problem.training).items(), _MOST_FEATURES))
    affordable = problem.only(_affordable(shares, estimator, limit))
    return Objective(affordable, estimator, limit, seed), problem.only(tuple(shares))


def fit(
    dataset: Dataset, objective: Objective, budget: Budget, recipe: Recipe, journal: Journal
) -> Fitted:
    """Search, and cut the winner to what the device affords."""
    problem, limit, seed = objective.problem, objective.limit, objective.seed
    if journal.trials:
        log.info("Resuming the search after %d trial(s).", len(journal.trials))
    with progress("Searching", total=1) as advance:
        start = recipe.first, recipe.fixed
        budget.runner(Search(objective, *start, budget.effort, journal, dataset.digest(), advance))
    best = champion(journal.trials)
    if best is None or best.trees is None:
        raise _too_tight(budget.limit)

    with progress("Training the best model"):
        description = described(dataset, best.features, best.settings)
        runs = _validation_runs(dataset)
        scored = list(score_runs(Classifier(description, best.trees), runs))
        debounce = choose_debounce(description, runs, scored)
        description = description.model_copy(update={"debounce": debounce})
        examples = problem.training.joined(problem.validation).only(best.features)
        growing = boost(dataset.classes, examples, best.settings, seed)
        grown = list(islice(growing, best.best.rounds)) if recipe.retrain else []
        booster = grown[-1] if grown else Booster(model_str=best.trees)
        classifier, cost = _trimmed(description, booster, runs, replace(budget, limit=limit))
    final = Booster(model_str=classifier.trees)
    used = np.compress(final.feature_importance(), best.features)
    shares = {name: share for name, share in importance(final, examples).items() if name in used}
    return Fitted(classifier, cost, shares, problem.only(best.features), best)


def described(dataset: Dataset, features: Sequence[str], settings: Settings) -> Description:
    """A model of `dataset`, with the quickest alarm."""
    return Description(
        columns=dataset.columns,
        sensing=dataset.sensing,
        classes=dataset.classes,
        features=tuple(features),
        debounce=candidates(dataset.sensing)[0],
        settings=dict(settings),
    )


def _classifier(description: Description, booster: Booster, rounds: int) -> Classifier:
    """The first `rounds` rounds. A column that they never read is not watched for its range."""
    sensing = description.sensing
    used = set(np.compress(booster.feature_importance(iteration=rounds), description.features))
    read = {k for name, (k, _) in column_features(sensing).items() if name in used}
    channels = tuple(
        c.model_copy(update={"low": -c.max_count, "high": c.max_count})
        if c.role == "plain" and k not in read
        else c
        for k, c in enumerate(sensing.channels)
    )
    update = {"sensing": sensing.model_copy(update={"channels": channels})}
    return Classifier(description.model_copy(update=update), model_text(booster, rounds))


def _validation_runs(dataset: Dataset) -> list[Run]:
    return [run for run in dataset.runs if np.any(run.parts == VALIDATION)]


def _calibrated(
    dataset: Dataset, problem: Problem, pilot: Booster, measure: DeviceCost
) -> Estimator:
    """An estimator that agrees with the device on the pilot."""
    description = described(dataset, pilot.feature_name(), {})
    classifier = _classifier(description, pilot, pilot.current_iteration())
    measured = measure(classifier, _slowest(classifier, _validation_runs(dataset)))
    size = Size().grown(pilot, 0, problem.validation.thinned(PROBED_ROWS).values)
    return Estimator(dataset.sensing, dataset.classes.scores).agreeing(size, measured)


def _affordable(shares: dict[str, float], estimator: Estimator, limit: Cost) -> tuple[str, ...]:
    """The features that tell most for their cost, and leave the trees their part of the budget."""
    chosen: list[str] = []

    def spent(*more: str) -> float:
        return estimator(Size(features=frozenset([*chosen, *more]))).share_of(limit)

    allowed = max(spent() + FEATURE_SHARE * (1 - spent()), min(map(spent, shares)))
    if spent(*shares) <= allowed:
        return tuple(shares)
    while costs := {k: c for k in shares if k not in chosen and (c := spent(k)) <= allowed}:
        # The offset stops a trifle that is nearly free from outbidding a strong feature.
        floor = spent() - FEATURE_SHARE / 4
        chosen.append(max(costs, key=lambda name: shares[name] / (costs[name] - floor)))
    return tuple(chosen)


def _slowest(classifier: Classifier, runs: Sequence[Run]) -> list[Run]:
    """The stretches of `runs` that lead to the longest paths through the trees."""
    description = classifier.description
    booster = Booster(model_str=classifier.trees)
    ends = np.cumsum([min(len(run), _SURVEYED_ROWS) for run in runs])
    runs = [replace(run, samples=run.samples[:_SURVEYED_ROWS]) for run in runs]
    runs = runs[:: 1 + ends[-1] // (_SURVEYED_ROWS + 1)]
    values = [compute_features(description.sensing, r, description.features).values for r in runs]
    paths = np.asarray(Size().grown(booster, 0, np.concatenate(values)).paths)
    found = list(zip(runs, np.split(paths, np.cumsum(list(map(len, runs)))[:-1]), strict=True))
    found.sort(key=lambda each: -each[1].max())
    return [
        replace(run, samples=run.samples[max(0, path.argmax() - _LEAD_IN) : path.argmax() + 100])
        for run, path in found[:_SLOWEST_RUNS]
    ]


def _trimmed(
    description: Description, booster: Booster, runs: Sequence[Run], budget: Budget
) -> tuple[Classifier, Cost]:
    """As many of the booster's rounds as the device is measured to afford."""
    rounds = booster.current_iteration()
    while rounds:
        classifier = _classifier(description, booster, rounds)
        cost = budget.measure(classifier, _slowest(classifier, runs))
        if (share := cost.share_of(budget.limit)) <= 1:
            return classifier, cost
        rounds = min(rounds - 1, max(1, int(rounds / share**1.5)))
    raise _too_tight(budget.limit)


def _too_tight(limit: Cost) -> InputError:
    return InputError(
        f"No model was found within {limit.instructions:,} instructions and {limit.flash_bytes:,} "
        "bytes of flash. Raise --max-instructions, --max-flash or --budget."
    )
