"""How soon Bayesian search with ASHA reaches the best score of an unpruned random search.

python -m benchmarks.asha [double] [rig]

Both search the space of `train` for the same objective, from no hint, and drop no feature.
Times are CPU seconds, the sampler's own included.
"""

import math
import sys
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import optuna

from benchmarks.diagnosis import FAULTS
from edgetwin import api
from edgetwin.diagnose.boosting import first_settings
from edgetwin.diagnose.dataset import Choices, load_dataset
from edgetwin.diagnose.fitting import prepare
from edgetwin.diagnose.objective import Objective
from edgetwin.diagnose.runs import Source
from edgetwin.diagnose.search import attempt, new_study, suggest, tell
from edgetwin.workflows.training import checked_budget

OUT = Path(__file__).parent / "out" / "asha"
RANDOM_TRIALS = 60
SEEDS = range(5)


def double() -> Source:
    api.simulate("converter_double", OUT / "double.parquet", seed=0)
    return Source((OUT / "double.parquet",), "label", "run")


def rig() -> Source:
    return Source((FAULTS / "inverter_rig" / "dataset CSV.csv",), "FDD")


def trials(objective: Objective, study: optuna.Study) -> Iterator[tuple[float, float]]:
    """The time at which each trial ends, and its merit."""
    started = time.process_time()
    while True:
        asked = study.ask()
        settings = first_settings(objective.estimator.sensing) | suggest(asked, {})
        curve, pruned, _ = attempt(objective, asked, settings, may_prune=True)
        tell(asked, curve, pruned)
        yield time.process_time() - started, max((p.merit for p in curve), default=-math.inf)


def race(objective: Objective, seed: int) -> float:
    """The share of the random search's time; infinite if it is not enough."""
    bayesian = new_study(seed)
    sampler = optuna.samplers.RandomSampler(1000 + seed)  # TPE's first points must not be these
    random = optuna.create_study(
        direction="maximize", sampler=sampler, pruner=optuna.pruners.NopPruner()
    )
    times, merits = np.array(list(islice(trials(objective, random), RANDOM_TRIALS))).T
    count, seconds = next(
        (count, seconds)
        for count, (seconds, merit) in enumerate(trials(objective, bayesian), 1)
        if merit >= merits.max() or seconds > times[-1]
    )
    share = seconds / times[-1] if seconds <= times[-1] else math.inf
    print(
        f"  seed {seed}: random {merits.max():.4f} in {times[-1]:.1f} s (found at "
        f"{times[merits.argmax()]:.1f} s; its median trial {np.median(merits):.4f}); "
        f"ASHA {count} trials, {seconds:.1f} s: {share:.2f}",
        flush=True,
    )
    return share


def main() -> None:
    OUT.mkdir(parents=True, exist_ok=True)
    problems = {problem.__name__: problem for problem in (double, rig)}
    for name in sys.argv[1:] or problems:
        print(name)
        dataset = load_dataset(problems[name](), Choices())
        objective, _ = prepare(dataset, checked_budget(1, None, 4000, 32_000), seed=0)
        print(f"  median share {np.median([race(objective, seed) for seed in SEEDS]):.2f}")


if __name__ == "__main__":
    main()
