"""Bayesian search with ASHA stopping, then again without the weakest features by SHAP value."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import optuna
from lightgbm import Booster

from edgetwin.diagnose.boosting import SEARCH_SPACE, Settings, model_text
from edgetwin.diagnose.explanation import importance
from edgetwin.diagnose.journal import Journal, Trial, champion
from edgetwin.diagnose.objective import Objective, Point

TUNING_SHARE = 0.6  # of the effort, before any feature is dropped
STALLED = 100  # trials without a better one, after which more would only fit the validation rows
FIRST_RUNG, REDUCTION = 2, 2  # ASHA keeps the better half at steps 2, 4 and 8
STAGE_TRIALS = 4  # after each drop
PATIENCE = 2  # drops in a row that may fail to help
NEGLIGIBLE = 0.003  # features below this share of the SHAP values go with the weakest


@dataclass(frozen=True)
class Effort:
    """The search ends at whichever runs out first."""

    seconds: float
    trials: int | None = None

    def spent(self, trials: Sequence[Trial]) -> float:
        """From 0 to 1."""
        seconds = trials[-1].elapsed if trials else 0.0
        return max(seconds / self.seconds, len(trials) / self.trials if self.trials else 0)


@dataclass(frozen=True, eq=False)
class Proposal:
    """A trial that has been handed out."""

    asked: optuna.Trial
    stage: int
    features: tuple[str, ...]
    settings: dict[str, float]
    may_prune: bool  # the first of a stage is what the others are held against


class Search:
    """Hands out trials, any number at a time, and adds those that end to `journal`.

    It starts at the settings `first`, and never varies those in `fixed`.
    """

    def __init__(
        self,
        objective: Objective,
        first: Settings,
        fixed: Settings,
        effort: Effort,
        journal: Journal,
        data_hash: str,
        advance: Callable[[float], None],
    ) -> None:
        self.objective, self.effort, self.trials = objective, effort, journal.trials
        self.running: set[Proposal] = set()
        self._first, self._fixed, self._journal = first, fixed, journal
        self._data_hash, self._advance = data_hash, advance
        self._study = _resumed(self.trials, fixed, objective.seed)
        self._spent, self._stage = 0.0, max((trial.stage for trial in self.trials), default=-1)
        self._next: tuple[int, tuple[str, ...]] | None = None  # a stage and its features
        self._look_ahead()
        self.start_clock()

    def start_clock(self) -> None:
        """Leave the time since the last trial, such as a cluster's start, out of the budget."""
        self._started = time.monotonic() - (self.trials[-1].elapsed if self.trials else 0)

    def propose(self) -> Proposal | None:
        """The next trial. None if there is no more to try, going by those that have ended."""
        handed_out = len(self.trials) + len(self.running)
        if self._next is None or handed_out >= (self.effort.trials or math.inf):
            return None
        stage, features = self._next
        opens_stage = stage > self._stage
        self._stage = stage
        if opens_stage:
            best = champion(self.trials)
            _enqueue(self._study, best.settings if best else self._first)
        asked = self._study.ask()
        settings = {**self._first, **suggest(asked, self._fixed)}
        proposal = Proposal(asked, stage, features, settings, not opens_stage)
        self.running.add(proposal)
        return proposal

    def record(
        self,
        proposal: Proposal,
        curve: Sequence[Point],
        pruned: bool,
        booster: Booster | None,
        node: str | None = None,
    ) -> None:
        """Take a trial's result. `booster` reaches at least to the best point of `curve`."""
        tell(proposal.asked, curve, pruned)
        trial = Trial(
            number=len(self.trials),
            stage=proposal.stage,
            features=proposal.features,
            settings=proposal.settings,
            curve=tuple(curve),
            pruned=pruned,
            elapsed=time.monotonic() - self._started,
            seed=self.objective.seed,
            data_hash=self._data_hash,
            node=node,
        )
        rival = champion(t for t in self.trials if t.stage == trial.stage)
        if booster is not None and (rival is None or trial.merit > rival.merit):
            trial = trial.model_copy(update={"trees": model_text(booster, trial.best.rounds)})
        self._journal.add(trial)
        self.running.remove(proposal)
        self._look_ahead()

    def _look_ahead(self) -> None:
        spent = self.effort.spent(self.trials)
        self._advance(spent - self._spent)
        self._spent = spent
        if spent >= 1:
            self._next = None
        elif self._stage < 0 or any(trial.stage == self._stage for trial in self.trials):
            self._next = _plan(self.objective, self.trials, spent)


Runner: TypeAlias = Callable[[Search], None]  # carries out a search's trials


def run_here(search: Search) -> None:
    """One trial after another, in this process."""
    objective = search.objective
    while proposal := search.propose():
        if proposal.features != objective.problem.training.names:
            objective = search.objective.only(proposal.features)
        outcome = attempt(objective, proposal.asked, proposal.settings, proposal.may_prune)
        search.record(proposal, *outcome)


def suggest(trial: optuna.Trial, fixed: Settings) -> dict[str, float]:
    """A point of the search space."""
    free = {
        name: trial.suggest_int(name, int(span.low), int(span.high), log=span.log)
        if span.whole
        else trial.suggest_float(name, span.low, span.high, log=span.log)
        for name, span in SEARCH_SPACE.items()
        if name not in fixed
    }
    return {**fixed, **free}


def new_study(seed: int) -> optuna.Study:
    """Bayesian search by TPE, with ASHA stopping."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(n_startup_trials=6, seed=seed),
        pruner=optuna.pruners.SuccessiveHalvingPruner(FIRST_RUNG, REDUCTION),
    )


def attempt(
    objective: Objective, asked: optuna.Trial, settings: Settings, may_prune: bool
) -> tuple[list[Point], bool, Booster | None]:
    """A trial's curve, whether its study's pruner ended it, and its trees."""
    curve, pruned, booster = [], False, None
    for point, grown in objective.curve(settings):
        curve.append(point)
        booster = grown
        if pruned := _lags(asked, point) and may_prune:
            break
    return curve, pruned, booster


def _plan(
    objective: Objective, trials: Sequence[Trial], spent: float
) -> tuple[int, tuple[str, ...]] | None:
    """The next trial's stage and features; None once dropping has stopped helping."""
    if not trials:
        return 0, objective.problem.training.names
    newest = max(trials, key=lambda trial: trial.stage)  # trials may end out of order
    stage, features = newest.stage, newest.features
    own = [trial for trial in trials if trial.stage == stage]
    leader, best = champion(own), champion(trials)
    if leader is None or best is None or len(features) == 1:
        return stage, features
    tuning = stage == 0 and spent < TUNING_SHARE and len(trials) - leader.number < STALLED
    if tuning or len(own) < STAGE_TRIALS:
        return stage, features
    if stage - best.stage >= PATIENCE:
        return None
    shares = importance(Booster(model_str=leader.trees), objective.problem.training)
    kept = [name for name in list(shares)[:-1] if shares[name] >= NEGLIGIBLE]
    return (stage + 1, tuple(name for name in features if name in kept)) if kept else None


def _resumed(trials: Sequence[Trial], fixed: Settings, seed: int) -> optuna.Study:
    """A study that has lived through `trials`."""
    study = new_study(seed + len(trials))  # it must not draw its first random points again
    for trial in trials:
        _enqueue(study, trial.settings)
        asked = study.ask()
        suggest(asked, fixed)
        for point in trial.curve:
            _lags(asked, point)
        tell(asked, trial.curve, trial.pruned)
    return study


def _enqueue(study: optuna.Study, settings: Settings) -> None:
    spans = SEARCH_SPACE.items()
    study.enqueue_trial({k: int(settings[k]) if span.whole else settings[k] for k, span in spans})


def _lags(asked: optuna.Trial, point: Point) -> bool:
    asked.report(point.merit, point.step)
    return asked.should_prune()


def tell(asked: optuna.Trial, curve: Sequence[Point], pruned: bool) -> None:
    """Let a trial's study learn from its result."""
    if pruned or not curve:
        asked.study.tell(asked, state=optuna.trial.TrialState.PRUNED)
    else:
        asked.study.tell(asked, max(point.merit for point in curve))
