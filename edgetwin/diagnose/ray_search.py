"""A search's trials through Ray Tune, which places them and stops them by ASHA.

The rows reach each node once, through Ray's object store. Curves and trees come back inside the
results, so no disk is shared, and the driver's journal has each trial as soon as it ends.
"""

import asyncio
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import ray
from lightgbm import Booster
from pydantic import BaseModel
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import Searcher
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from edgetwin.diagnose.extras import environment
from edgetwin.diagnose.objective import STEPS, Objective, Point
from edgetwin.diagnose.search import FIRST_RUNG, REDUCTION, Proposal, Search
from edgetwin.errors import CheckFailed
from edgetwin.progress import log

RETRIES = 3  # of a trial whose worker has died
GATE_SECONDS = 60  # for which workers wait for the others to start
OVERTIME = 180  # s past the budget, after which no more is waited for


class _Report(BaseModel):
    """A trial so far. Each stands alone, since a retried trial starts again."""

    node: str
    curve: list[Point] = []
    trees: str | None = None  # up to the best point
    ended: bool = False


class _Worker(tune.Trainable):  # type: ignore[misc]
    """Runs one trial after another, and keeps its rows between them."""

    def setup(self, config: dict[str, Any], objective: Objective, gate: Any) -> None:
        ray.get(gate.arrive.remote())
        self._whole = self._objective = objective
        self.reset_config(config)

    def reset_config(self, config: dict[str, Any]) -> bool:
        if (features := tuple(config["features"])) != self._objective.problem.training.names:
            self._objective = self._whole.only(features)
        self._results = self._grow(config)
        return True

    def step(self) -> dict[str, object]:
        try:
            return next(self._results)
        except Exception as error:  # Tune would keep its text from the searcher
            return {"merit": 0.0, "rung": 0, "failure": repr(error), "done": True}

    def _grow(self, config: dict[str, Any]) -> Iterator[dict[str, object]]:
        report, merit = _Report(node=ray.get_runtime_context().get_node_id()), 0.0
        for point, booster in self._objective.curve(config["settings"]):
            if all(point.merit > earlier.merit for earlier in report.curve):
                report.trees = booster.model_to_string(point.rounds)
            report.curve.append(point)
            merit, rung = point.merit, point.step if config["may_prune"] else 0
            yield {"merit": merit, "rung": rung, "report": report.model_dump_json()}
        report.ended = True
        yield {"merit": merit, "rung": 0, "report": report.model_dump_json(), "done": True}


class _Proposer(Searcher):  # type: ignore[misc]
    """Lets Tune draw from a `Search`, and hands out again a trial that has failed.

    Tune's own retries miss a trial that was given to a dead worker before it could start.
    """

    def __init__(self, search: Search) -> None:
        super().__init__(metric="merit", mode="max")
        self._search = search
        self._proposals: dict[str, Proposal] = {}
        self._again: list[Proposal] = []
        self._failures: Counter[Proposal] = Counter()
        self._working = False
        self.gave_up: str | None = None  # why a trial failed its last retry

    def suggest(self, trial_id: str) -> dict[str, object] | str | None:
        if self.gave_up:
            return str(Searcher.FINISHED)
        if (proposal := self._again.pop() if self._again else self._search.propose()) is None:
            return None if self._search.running else str(Searcher.FINISHED)
        self._proposals[trial_id] = proposal
        return {key: getattr(proposal, key) for key in ("settings", "features", "may_prune")}

    def on_trial_result(self, trial_id: str, result: Any) -> None:
        if not self._working:
            self._working = True
            self._search.start_clock()

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        proposal = self._proposals.pop(trial_id)
        if failure := "its worker died" if error or not result else result.get("failure"):
            self._failures[proposal] += 1
            if self._failures[proposal] > RETRIES:
                self.gave_up = failure
            else:
                self._again.append(proposal)
                log.warning("A trial failed on Ray or lost its node, and starts again.")
            return
        report = _Report.model_validate_json(result["report"])
        for point in report.curve:
            proposal.asked.report(point.merit, point.step)
        booster = Booster(model_str=report.trees) if report.trees else None
        self._search.record(proposal, report.curve, not report.ended, booster, report.node)

    def save(self, checkpoint_path: str) -> None:
        """The journal is what resumes a search."""


def _gate(workers: int) -> Any:
    """An actor that holds each worker until all have started.

    Tune gives a waiting trial to the first worker that is free, and cancels the one that was
    starting for it. Trials take less time than a start, so one worker would get them all.
    """

    class Gate:  # defined here, so that its process need not import this module
        def __init__(self) -> None:
            self.waiting, self.open = workers, asyncio.Event()

        async def arrive(self) -> None:
            self.waiting -= 1
            if self.waiting > 0:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self.open.wait(), GATE_SECONDS)
            self.open.set()

    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    return ray.remote(num_cpus=0, scheduling_strategy=here)(Gate).remote()


def run_on_ray(search: Search, folder: Path) -> None:
    """Carry out `search` on the free CPUs of the cluster that this process is connected to."""
    left = search.effort.seconds - (search.trials[-1].elapsed if search.trials else 0)
    workers = int(ray.available_resources().get("CPU", 0))
    if search.effort.trials:
        workers = min(workers, search.effort.trials - len(search.trials))
    queue = environment(TUNE_MAX_PENDING_TRIALS_PG=str(max(workers, 1)))
    proposer = _Proposer(search)
    stopping = {"grace_period": FIRST_RUNG, "reduction_factor": REDUCTION, "max_t": 2 * STEPS - 1}
    with queue, warnings.catch_warnings(action="ignore"):
        try:
            tune.run(
                tune.with_parameters(_Worker, objective=search.objective, gate=_gate(workers)),
                search_alg=proposer,
                scheduler=ASHAScheduler("rung", "merit", "max", **stopping),
                num_samples=-1,
                time_budget_s=max(left, 0) + OVERTIME,
                raise_on_failed_trial=False,
                reuse_actors=True,
                storage_path=str(folder),
                verbose=0,
            )
        except (tune.TuneError, ray.exceptions.RayError) as error:
            raise _stopped(f"Ray stopped: {str(error).strip().splitlines()[-1]}") from error
    if proposer.gave_up:
        raise _stopped(f"A trial failed {RETRIES + 1} times on Ray: {proposer.gave_up}")
    if search.running and not search.trials:
        raise _stopped("No trial ended on Ray within the budget")


def _stopped(reason: str) -> CheckFailed:
    return CheckFailed(
        f"{reason}\nEach node needs a free CPU and this version of edgetwin. Finished trials are "
        "saved, and the same command resumes the search."
    )
