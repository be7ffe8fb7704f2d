"""The PINN paper's studies for the PINN, the UKF and the ODE fit, each through `identify`.

python -m benchmarks.identification [STUDY ...]
"""

import argparse
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.swing_cases import (
    Case,
    converter,
    paper_system,
    poor_record,
    random_case,
    write_case,
)
from edgetwin import api
from edgetwin.errors import CheckFailed

METHODS = ("pinn", "ukf", "ode")
SYSTEMS = {letter.upper(): paper_system(letter) for letter in "abc"}
HEADLINE_SEEDS, OTHER_SEEDS, BOUND_SEEDS = range(20), range(5), range(1000, 1060)
POOR_SEEDS = range(3000, 3600)
UNSEEN_NETWORKS = range(20)  # the defaults were chosen on seeds from 1,000 up


@dataclass(frozen=True)
class Runs:
    """Rows are runs, columns parameters; NaN where undetermined or where the run failed."""

    error: np.ndarray  # relative
    std: np.ndarray  # relative
    seconds: np.ndarray

    @classmethod
    def of(cls, cases: Iterable[Case], **options) -> "Runs":
        rows = [_identify(case, seed=seed, **options) for seed, case in enumerate(cases)]
        return cls(*map(np.array, zip(*rows, strict=True)))

    def worst(self, over_runs=np.median) -> str:
        """The worst determined parameter's error, and what was left out of that figure."""
        failed = np.isnan(self.seconds)
        errors = np.abs(self.error[~failed])
        some = errors[~np.isnan(errors).all(axis=1)]
        text = percent(over_runs(np.nanmax(some, axis=1))) if len(some) else "none"
        if missing := np.isnan(errors).sum():
            text += f" ({missing / errors.size:.0%} undetermined)"
        return text + (f" ({failed.sum()} failed)" if failed.any() else "")

    def coverage(self) -> float:
        known = ~np.isnan(self.error)
        return float(np.mean(np.abs(self.error[known]) < 1.96 * self.std[known]))


def _identify(case: Case, **options):
    with tempfile.TemporaryDirectory() as folder:
        try:
            result = api.identify(*write_case(case.measurements, Path(folder)), **options)
        except CheckFailed:
            return case.truth * np.nan, case.truth * np.nan, np.nan
    value, std = np.array([(e.value, e.std) for e in result.parameters.values()], float).T
    return value / case.truth - 1, std / case.truth, result.fit_seconds


def percent(share: float) -> str:
    return np.format_float_positional(100 * share, 2, fractional=False, trim="-") + "%"


def _by_method(cases: list[Case], over_runs=np.median) -> list[str]:
    return [Runs.of(cases, method=method).worst(over_runs) for method in METHODS]


def clean() -> Iterator[list[str]]:
    """No noise: the worst parameter, on the worst of 20 seeds of the network's weights."""
    yield ["system", *METHODS]
    for name, case in SYSTEMS.items():
        pinn = Runs.of([case] * len(HEADLINE_SEEDS)).worst(np.max)
        yield [name, pinn, *(Runs.of([case], method=m).worst() for m in METHODS[1:])]


def noise() -> Iterator[list[str]]:
    """Noise as a share of each value: the median of the worst parameter's error."""
    yield ["system", "noise", "seeds", *METHODS]
    for name, case in SYSTEMS.items():
        for uniform in (False, True):
            for level, seeds in ((0.01, OTHER_SEEDS), (0.05, HEADLINE_SEEDS)):
                label = f"{level:.0%} {'uniform' if uniform else 'Gaussian'}"
                cases = [case.noisy(seed, level, uniform=uniform) for seed in seeds]
                yield [name, label, str(len(seeds)), *_by_method(cases)]


def bound() -> Iterator[list[str]]:
    """Noise of 1% of each peak, 60 seeds: the largest ratio of a parameter's RMS error to its
    Cramér–Rao bound, and the share of 95% intervals that hold the truth."""
    yield ["system", "largest bound", *METHODS]
    for name, case in SYSTEMS.items():
        cases, least = [case.noisy(s, additive=0.01) for s in BOUND_SEEDS], case.bound(0.01)
        cells = []
        for method in METHODS:
            runs = Runs.of(cases, method=method)
            ratio = np.sqrt(np.mean(runs.error**2, axis=0)) / least
            cells.append(f"{ratio.max():.2f}, {runs.coverage():.1%}")
        yield [name, percent(least.max()), *cells]


def intervals() -> Iterator[list[str]]:
    """5% Gaussian noise on each value, 60 seeds: the PINN's 95% intervals that hold the truth."""
    yield ["system", "pinn"]
    for name, case in SYSTEMS.items():
        yield [name, f"{Runs.of(case.noisy(seed, 0.05) for seed in BOUND_SEEDS).coverage():.1%}"]


def windows() -> Iterator[list[str]]:
    """Shorter windows: the worst parameter's error; with noise, its median over 5 seeds."""
    yield ["system", "window", "noise", *METHODS]
    for name, whole in SYSTEMS.items():
        for frames in (20, 50):
            case = whole.frames(slice(frames))
            for label, cases in (
                ("none", [case]),
                ("1% Gaussian", [case.noisy(seed, 0.01) for seed in OTHER_SEEDS]),
            ):
                yield [name, f"{frames / 100} s", label, *_by_method(cases)]


def collocation() -> Iterator[list[str]]:
    """Collocation points for each network, without noise: the PINN's worst parameter."""
    counts = (32, 48, 72, 200, 1000)
    yield ["system", "window", *map(str, counts)]
    for name, whole in SYSTEMS.items():
        for frames in (20, 50, 200):
            cases = [whole.frames(slice(frames))]
            yield [
                name,
                f"{frames / 100} s",
                *(Runs.of(cases, collocation=n).worst() for n in counts),
            ]


def partial() -> Iterator[list[str]]:
    """Part of the measurements: the worst parameter's error; with noise of 1% of each peak, its
    median over 5 seeds."""
    yield ["system", "measured", "noise", "largest bound at 1%", *METHODS]
    half, even = np.random.default_rng(0).random((2, 200, 4)) < 0.5, np.arange(4) % 2 == 1
    for name, whole in SYSTEMS.items():
        for label, case in (
            ("half, at random", whole.without(*half)),
            ("buses 1 and 3", whole.without(even, even)),
            ("angles", whole.without(speed=True)),
            ("speeds", whole.without(angle=True)),
        ):
            least = percent(case.bound(0.01).max())
            yield [name, label, "none", least, *_by_method([case])]
            if name == "A":
                cases = [case.noisy(seed, additive=0.01) for seed in OTHER_SEEDS]
                yield [name, label, "1%", least, *_by_method(cases)]


def networks() -> Iterator[list[str]]:
    """Twenty random networks of 2 to 14 buses, without noise: the worst parameter's error."""
    yield ["method", "median network", "worst network", "undetermined or failed"]
    cases = [random_case(seed) for seed in UNSEEN_NETWORKS]
    for method in METHODS:
        worst = np.array([np.abs(Runs.of([case], method=method).error).max() for case in cases])
        lost = np.isnan(worst).sum()
        yield [method, percent(np.nanmedian(worst)), percent(np.nanmax(worst)), str(lost)]


def power() -> Iterator[list[str]]:
    """One converter with noise on its measured power, 20 seeds: the median error of its inertia,
    and the share of 95% intervals that hold the truth."""
    yield ["noise, p.u.", *METHODS]
    for level in (0.001, 0.02, 0.1):
        cases = [converter(level, seed) for seed in HEADLINE_SEEDS]
        runs = [Runs.of(cases, method=method) for method in METHODS]
        cells = (f"{percent(np.median(np.abs(r.error[:, 0])))}, {r.coverage():.0%}" for r in runs)
        yield [str(level), *cells]


def poor() -> Iterator[list[str]]:
    """Short, quiet and partial records: the PINN's intervals, by how much was determined."""
    yield ["determined", "records", "intervals", "hold the truth", "largest error, in std"]
    runs = [Runs.of([poor_record(seed)]) for seed in POOR_SEEDS]
    errors = [np.abs(each.error / each.std)[0] for each in runs]
    shares = np.array([np.mean(~np.isnan(each)) for each in errors])
    for label, chosen in (
        ("half or less", shares <= 0.5),
        ("more than half", (shares > 0.5) & (shares < 1)),
        ("all", shares == 1),
    ):
        pooled = np.concatenate([errors[k] for k in np.flatnonzero(chosen)])
        pooled = pooled[~np.isnan(pooled)]
        figures = f"{np.mean(pooled < 1.96):.1%}", f"{pooled.max():.1f}"
        yield [label, str(chosen.sum()), str(len(pooled)), *figures]


def print_table(rows: Iterable[list[str]]) -> None:
    for number, row in enumerate(rows):
        print(
            "| " + " | ".join(row) + " |" + ("" if number else "\n" + "|---" * len(row) + "|"),
            flush=True,
        )


if __name__ == "__main__":
    every = clean, noise, bound, intervals, windows, collocation, partial, networks, power, poor
    studies = {study.__name__: study for study in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="STUDY", help=", ".join(studies))
    for chosen in parser.parse_args().names or studies:
        print(f"\n{' '.join(studies[chosen].__doc__.split())}\n")
        print_table(studies[chosen]())
