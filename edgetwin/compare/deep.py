"""The deep families, each tuned one setting at a time."""

import time
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from edgetwin.compare import architectures
from edgetwin.compare.contest import Candidate, Choice, Contest, Trials
from edgetwin.compare.descent import OPTIMISERS, SCHEDULERS, Snapshot, descend
from edgetwin.compare.quantise import quantised
from edgetwin.compare.scaler import Scaler
from edgetwin.diagnose.inference import perceptron_scores
from edgetwin.diagnose.objective import STEPS
from edgetwin.identify.quiet_tensorflow import tf
from edgetwin.progress import log

TUNING_SHARE = 0.7  # of the budget; the rest trains the winner for longer


@dataclass(frozen=True)
class Plan:
    """How a family is tuned."""

    steps: Mapping[str, tuple[float | str, ...]]  # in the order of tuning; each starts at its first
    least_seconds: float  # a shorter trial says nothing


_DESCENT = {"scheduler": tuple(SCHEDULERS), "optimiser": tuple(OPTIMISERS)}
PERCEPTRON = Plan(
    {"layers": ("32-16", "24", "64-32", "64-64-32"), **_DESCENT, "batch_size": (256, 64, 1024)}, 1
)
TABNET = Plan({"width": (16, 8, 32), "steps": (3, 2, 5), **_DESCENT, "batch_size": (256, 1024)}, 15)
TABTRANSFORMER = Plan(
    {"width": (8, 16), "blocks": (2, 1, 4), **_DESCENT, "batch_size": (128, 512)}, 15
)


def tune_stepwise(plan: Plan, trials: Trials, run: Callable[[Choice, float], float]) -> int:
    """Try each setting's values with the others at their best so far, then the winner for longer.

    `run` takes settings and seconds, and gives a merit. Returns how many values went untried.
    """
    others = [(name, value) for name, values in plan.steps.items() for value in values[1:]]
    tried = others[: max(int(TUNING_SHARE * trials.left / plan.least_seconds) - 1, 0)]
    seconds = TUNING_SHARE * trials.left / (len(tried) + 1)
    best = {name: values[0] for name, values in plan.steps.items()}
    merit, done = run(best, seconds) if tried else 0, 0
    for name, value in tried:
        if trials.left <= 0:
            break
        done += 1
        if (reached := run(best | {name: value}, seconds)) > merit:
            best, merit = best | {name: value}, reached
    if trials.left > 0 or not tried:
        run(best, trials.left)
    return len(others) - done


def perceptron(contest: Contest) -> Generator[Candidate, None, None]:
    """As the device would run it: in integers, from its .tflite file."""

    def build(settings: Choice, _: Scaler) -> Any:
        widths = [int(width) for width in str(settings["layers"]).split("-")]
        return architectures.perceptron(*_ends(contest), widths)

    winner = _tuned("perceptron", PERCEPTRON, contest, build)
    assert isinstance(winner.scorer, Snapshot)
    network = quantised(
        winner.scorer.weights, winner.scorer.scaler, contest.problem.training.values
    )
    yield replace(winner, scorer=partial(perceptron_scores, network), perceptron=network)


def tabnet(contest: Contest) -> Generator[Candidate, None, None]:
    """TabNet."""

    def build(settings: Choice, _: Scaler) -> Any:
        return architectures.tabnet(*_ends(contest), int(settings["width"]), int(settings["steps"]))

    yield _tuned("tabnet", TABNET, contest, build)


def tabtransformer(contest: Contest) -> Generator[Candidate, None, None]:
    """TabTransformer."""

    def build(settings: Choice, scaler: Scaler) -> Any:
        sample = scaler(contest.problem.training.values)
        width, blocks = int(settings["width"]), int(settings["blocks"])
        return architectures.tabtransformer(sample, _ends(contest)[1], width, blocks)

    yield _tuned("tabtransformer", TABTRANSFORMER, contest, build)


def _ends(contest: Contest) -> tuple[int, int]:
    return len(contest.problem.training.names), contest.problem.classes.scores


def _tuned(
    name: str, plan: Plan, contest: Contest, build: Callable[[Choice, Scaler], Any]
) -> Candidate:
    trials, scaler = Trials(contest, contest.seconds), Scaler.of(contest.problem.training.values)

    def run(settings: Choice, seconds: float) -> float:
        deadline = time.monotonic() + seconds
        tf.keras.utils.set_random_seed(contest.seed)
        model = build(settings, scaler)
        return trials.run(settings, descend(contest, scaler, model, settings, deadline))

    if untried := tune_stepwise(plan, trials, run):
        log.info("The budget left %d of %s's settings untried.", untried, name)
    winner = trials.winner(name)
    if max(len(trial.curve) for trial in winner.trials) < STEPS / 2:
        log.warning("%s hardly trained, so its score says little. Raise --budget.", name)
    return winner
