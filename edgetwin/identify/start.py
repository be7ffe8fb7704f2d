"""A start for every method, from the record alone: no guess from the user, and no integrator.

The data are smoothed, linear regression on the swing equation gives rough parameters, and the
equations are then trusted more in stages (generalised profiling; Ramsay et al., 2007).
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from edgetwin.arrays import Array
from edgetwin.identify import polynomials
from edgetwin.identify.collocation import Motion, Solution, solve
from edgetwin.identify.doubt import inflation, other_minima, profiled_std, rival_std
from edgetwin.identify.first_guess import regressed_parameters, typical_parameters
from edgetwin.identify.fit import Fit
from edgetwin.identify.loss import Weighting
from edgetwin.identify.noise import Noise, noise_before_fit, white_level
from edgetwin.identify.record import Record
from edgetwin.identify.unknowns import Unknowns
from edgetwin.measurements import Measurements

_COARSE = 3e-3  # of each channel's range: the least noise that the search assumes
_SEARCH_WORK = 6000  # searches × windows × buses², where a bus is not measured


def starting_fit(measurements: Measurements) -> Fit:
    """Parameters, motion and noise that are close to the best, in a fraction of a second."""
    record = Record(measurements)
    return find_start(record).as_fit(record)


def find_start(record: Record) -> Solution:
    """The best of several searches, with what the others and the profiles add to its doubt."""
    noise = noise_before_fit(record.values, np.maximum(_COARSE * record.ranges, record.floor))
    motion = polynomials.smooth(record, noise)
    typical = typical_parameters(record, motion)
    found = _searches(record, motion, noise, typical)
    best = _likeliest(found)
    if best.leaves_only_noise:  # else the error bars are ruled by the misfit
        found += [_Found.of(record, each) for each in other_minima(record, best.solution, typical)]
        if (other := _likeliest(found)).surprise < best.surprise - 0.5:
            best = _Found.of(record, _sharpen(record, other.solution))
    rivals = [(each.solution.parameters, 2 * (each.surprise - best.surprise)) for each in found]
    doubt = rival_std(record, best.solution, rivals)
    if best.leaves_only_noise:
        doubt = np.maximum(doubt, profiled_std(record, best.solution))
    return replace(best.solution, doubt=doubt, inflation=inflation(record, best.solution))


@dataclass(frozen=True)
class _Found:
    solution: Solution
    surprise: float  # minus the log-likelihood
    leaves_only_noise: bool

    @classmethod
    def of(cls, record: Record, solution: Solution) -> Self:
        fitted = solution.motion.at_frames()
        noise = record.noise(fitted)
        scaled = ((record.values - fitted) / noise.std).transpose(0, 2, 1)
        traces = [scaled[k, b, noise.used[k, :, b]] for k, b in np.ndindex(record.floor.shape)]
        white = all(
            np.std(trace) < 2 * white_level(trace) or np.mean(trace**2) < 0.1
            for trace in traces
            if len(trace) > 2
        )
        surprise = np.nansum(np.log(noise.std).transpose(0, 2, 1) + np.minimum(scaled**2, 20) / 2)
        # A motion can also follow the noise by straining the equations.
        data = np.nansum(((record.values - fitted) * solution.noise.weight) ** 2)
        strain = max(solution.cost - data - noise.used.sum(), 0)
        return cls(solution, float(surprise + strain / 2), white and not strain)


def _likeliest(found: list[_Found]) -> _Found:
    return min(found, key=lambda each: each.surprise)


def _searches(record: Record, motion: Motion, noise: Noise, typical: Array) -> list[_Found]:
    """Search until only noise is left. Where every bus is measured, once nearly always does."""
    m, d, _ = record.swing.split(np.eye(len(typical)))
    hidden = (m + d) @ ~record.measured.any(axis=0) > 0  # the parameters of unmeasured buses
    guess = regressed_parameters(record, motion, typical) if record.measured[0].all() else typical
    random, work = np.random.default_rng(0), len(motion.bases) * len(record.swing.buses) ** 2
    least, most = (4, int(np.clip(_SEARCH_WORK // work, 2, 24))) if hidden.any() else (1, 3)
    found: list[_Found] = []
    for attempt in range(most if record.moves else 1):
        rough = _search(record, motion, noise, guess)
        found.append(
            _Found.of(record, rough if _far_off(record, rough) else _sharpen(record, rough))
        )
        if len(found) >= least and _likeliest(found).leaves_only_noise:
            break
        spread = np.where(hidden, 1.5, 0.5 if hidden.any() else min(attempt, 1))
        guess = typical * np.exp(spread * random.normal(size=len(typical)))
    return found


def _far_off(record: Record, solution: Solution) -> bool:
    """Whether most of some channel is missed by far, which no finer window would mend."""
    missed = np.abs(record.values - solution.motion.at_frames()) > 10 * solution.noise.std
    return bool(np.any(2 * missed.sum(axis=1) > solution.noise.used.sum(axis=1) + 8))


def _sharpen(record: Record, solution: Solution) -> Solution:
    """Learn the noise from the residuals, and cut windows until the motion is resolved."""
    most = 3 * len(solution.motion.bases) + 10
    for turn in range(8):
        noise = record.noise(solution.motion.at_frames())
        before = Weighting(record, solution.noise, solution.parameters, 1)
        motion = polynomials.refined(solution.motion, before, tolerance(record, solution))
        if turn > 1 and not len(solution.motion.bases) < len(motion.bases) <= most:
            break
        solution = solution.then(
            solve(motion, Weighting(record, noise, solution.parameters, 1), 30, 1e-2)
        )
    return solution


def tolerance(record: Record, solution: Solution) -> float:
    """The error in a speed, as a share of its range, that would barely move the estimates."""
    level = record.noise_level(solution.noise)
    unit = Unknowns.around(record.swing, solution.parameters, record.duration).unit
    spread = np.sqrt(np.diag(solution.covariance)) / unit
    worst = spread[spread < 1].max(initial=1e-9)
    return float(np.clip(level * max(0.06, 1e-3 / worst), 1e-6, 1e-3 if level > 1e-3 else 2e-4))


def _search(record: Record, motion: Motion, noise: Noise, guess: Array) -> Solution:
    """From `guess`, trusting the equations more at each stage."""
    solution = solve(motion, Weighting(record, noise, guess, 0), 25, 0.1)
    for before, firmness in pairwise((0, 0.25, 0.5, 0.5, 0.5, 0.5, 1)):
        motion, weighting = solution.motion, Weighting(record, noise, solution.parameters, firmness)
        if firmness == before:  # a repeated stage is for cutting windows
            motion = polynomials.refined(motion, weighting, _COARSE)
            if len(motion.bases) == len(solution.motion.bases):
                continue
        solution = solution.then(solve(motion, weighting, 25, 0.1))
    return solution
