"""The record of a search's trials, written as they end so that a killed search can resume."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import BaseModel, ValidationError

from edgetwin.diagnose.objective import Point, Reading
from edgetwin.folder import cache_folder, writing_file

FEATURE_PRICE = 2e-5  # of merit, so that a feature that changes nothing is dropped


class Tried(BaseModel, frozen=True):
    """One line of trials.jsonl, for any family of models."""

    number: int
    settings: Mapping[str, float | str]
    curve: tuple[Reading, ...]
    pruned: bool
    elapsed: float  # s of search when it ended
    seed: int
    data_hash: str


class Trial(Tried, frozen=True):
    """The same for trees."""

    settings: dict[str, float]
    curve: tuple[Point, ...]  # empty if not one round fitted the device
    stage: int  # how often features have been dropped
    features: tuple[str, ...]
    node: str | None = None  # the id of the Ray node that ran it
    trees: str | None = None  # kept while searching, if it was the best of its stage so far

    @property
    def best(self) -> Point:
        return max(self.curve, key=lambda point: point.merit)

    @property
    def merit(self) -> float:
        return self.best.merit - FEATURE_PRICE * len(self.features)


def champion(trials: Iterable[Trial]) -> Trial | None:
    """The best trial whose trees were kept."""
    return max((t for t in trials if t.trees), key=lambda trial: trial.merit, default=None)


def write_trials(trials: Iterable[Tried], path: Path) -> None:
    """Write the trials without their trees."""
    lines = (trial.model_dump_json(exclude={"trees"}) + "\n" for trial in trials)
    path.write_text("".join(lines), "utf-8")


class Journal:
    """The trials of the search that `identity` describes, kept in the cache until it ends."""

    def __init__(self, *identity: object) -> None:
        key = hashlib.sha256(repr(identity).encode()).hexdigest()[:32]
        self.path = cache_folder() / "studies" / f"{key}.jsonl"
        self.trials: list[Trial] = []
        lines = self.path.read_bytes().splitlines() if self.path.exists() else []
        for line in lines:
            try:
                self.trials.append(Trial.model_validate_json(line))
            except ValidationError:
                break  # the line that was being written at the kill
        with writing_file(self.path) as staging:
            staging.write_bytes(b"".join(line + b"\n" for line in lines[: len(self.trials)]))

    def add(self, trial: Trial) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(trial.model_dump_json() + "\n")
        self.trials.append(trial)

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
