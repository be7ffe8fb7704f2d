"""Bayesian search with ASHA stopping, then again without the weakest features by SHAP value."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import optuna
from lightgbm import Booster

from edgetwin.diagnose.boosting import SEARCH_SPACE, Settings, model_text
from edgetwin.diagnose.explanation import importance
from edgetwin.diagnose.journal import Journal, Trial, champion
from edgetwin.diagnose.objective import Objective, Point

TUNING_SHARE = 0.6  # of the effort, before any feature is dropped
STALLED = 100  # trials without a better one, after which more would only fit the validation rows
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


def suggest(trial: optuna.Trial) -> dict[str, float]:
    """A point of the search space."""
    return {
        name: trial.suggest_int(name, int(span.low), int(span.high), log=span.log)
        if span.whole
        else trial.suggest_float(name, span.low, span.high, log=span.log)
        for name, span in SEARCH_SPACE.items()
    }


def search(
    objective: Objective,
    first: Settings,
    effort: Effort,
    journal: Journal,
    data_hash: str,
    advance: Callable[[float], None],
) -> Trial | None:
    """Add trials to `journal`, starting at the settings `first`, and return the best."""
    trials = journal.trials
    study = _resumed(trials, objective.seed)
    started = time.monotonic() - (trials[-1].elapsed if trials else 0)
    current = objective
    advance(effort.spent(trials))
    while (spent := effort.spent(trials)) < 1 and (plan := _plan(objective, trials, spent)):
        stage, features = plan
        if features != current.problem.training.names:
            current = replace(objective, problem=objective.problem.only(features))
        opens_stage = not trials or stage > trials[-1].stage
        if opens_stage:
            _enqueue(study, best.settings if (best := champion(trials)) else first)
        settings, curve, pruned, booster = _attempt(
            study, current, first, may_prune=not opens_stage
        )
        trial = Trial(
            number=len(trials),
            stage=stage,
            features=features,
            settings=settings,
            curve=curve,
            pruned=pruned,
            elapsed=time.monotonic() - started,
            seed=objective.seed,
            data_hash=data_hash,
        )
        rival = champion(t for t in trials if t.stage == stage)
        if booster is not None and (rival is None or trial.merit > rival.merit):
            trial = trial.model_copy(update={"trees": model_text(booster, trial.best.rounds)})
        journal.add(trial)
        advance(effort.spent(trials) - spent)
    return champion(trials)


def _plan(
    objective: Objective, trials: Sequence[Trial], spent: float
) -> tuple[int, tuple[str, ...]] | None:
    """The next trial's stage and features; None once dropping has stopped helping."""
    if not trials:
        return 0, objective.problem.training.names
    stage, features = trials[-1].stage, trials[-1].features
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


def _attempt(
    study: optuna.Study, objective: Objective, first: Settings, may_prune: bool
) -> tuple[dict[str, float], tuple[Point, ...], bool, Booster | None]:
    asked = study.ask()
    settings = {**first, **suggest(asked)}
    curve, pruned, booster = [], False, None
    for point, grown in objective.curve(settings):
        curve.append(point)
        booster = grown
        if pruned := _lags(asked, point) and may_prune:
            break
    _tell(study, asked, curve, pruned)
    return settings, tuple(curve), pruned, booster


def _resumed(trials: Sequence[Trial], seed: int) -> optuna.Study:
    """A study that has lived through `trials`."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        direction="maximize",
        # A resumed search must not draw its first random points again.
        sampler=optuna.samplers.TPESampler(n_startup_trials=6, seed=seed + len(trials)),
        pruner=optuna.pruners.SuccessiveHalvingPruner(min_resource=2, reduction_factor=2),
    )
    for trial in trials:
        _enqueue(study, trial.settings)
        asked = study.ask()
        suggest(asked)
        for point in trial.curve:
            _lags(asked, point)
        _tell(study, asked, trial.curve, trial.pruned)
    return study


def _enqueue(study: optuna.Study, settings: Settings) -> None:
    spans = SEARCH_SPACE.items()
    study.enqueue_trial({k: int(settings[k]) if span.whole else settings[k] for k, span in spans})


def _lags(asked: optuna.Trial, point: Point) -> bool:
    asked.report(point.merit, point.step)
    return asked.should_prune()


def _tell(study: optuna.Study, asked: optuna.Trial, curve: Sequence[Point], pruned: bool) -> None:
    if pruned or not curve:
        study.tell(asked, state=optuna.trial.TrialState.PRUNED)
    else:
        study.tell(asked, max(point.merit for point in curve))
