"""What the curvature of the loss leaves out of the error bars.

The noise is itself an estimate. And where the record says little, a valley of the loss can bend
away, and other minima can fit as well.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from edgetwin.arrays import Array
from edgetwin.identify.collocation import Motion, Solution, solve
from edgetwin.identify.loss import Weighting, swing_rows
from edgetwin.identify.polynomials import refined
from edgetwin.identify.record import Record
from edgetwin.identify.unknowns import Unknowns

_TIGHT, _BENT, _LOOSE, _HOPELESS = 0.01, 0.05, 0.15, 0.5  # relative standard deviations
_REACH = 3.5  # standard deviations
_MOST_WORK = 4000  # profiles or restarts × windows × buses²
_RESTARTS = 6
_SLOW_COMPONENTS, _ABSORBED = 20, 4  # of a residual; and how many the fit itself takes up


def inflation(record: Record, solution: Solution) -> float:
    """The factor on the covariance for noise that was learnt from the record."""
    swing, counts = record.swing, solution.noise.used.sum(axis=1)
    fresh = sum(not basis.window.joined for basis in solution.motion.bases)
    unknowns = len(solution.parameters) + fresh * (len(swing.buses) + len(swing.machines))
    # The fit takes a share of the noise with it, and a channel that looks quiet by chance both
    # gets too much weight and promises too much: by about 4 / its degrees of freedom.
    kept = max(1 - unknowns / counts.sum(), 0.25)
    few = (1 + 4 / (kept * np.median(counts[counts > 0]))) / kept
    return float(few * max(_power_excess(record, solution), 1))


def _power_excess(record: Record, solution: Solution) -> float:
    """The variance of a measured power's slowest errors, as a multiple of what was assumed.
    They hide among the power's own swings, and show only in the swing residual."""
    noisy, swing, parameters = record.power_density > 0, record.swing, solution.parameters
    if not noisy.any():
        return 0.0
    weighting, frequencies, residuals = Weighting(record, solution.noise, parameters, 1), [], []
    for basis, own in zip(solution.motion.bases, solution.motion.coefficients, strict=True):
        physics = weighting.physics(basis)
        residual = swing_rows(swing, basis, physics.at(parameters)[0], own, parameters)[0]
        frequencies.append(physics.frequency[:, 0])
        residuals.append(residual.reshape(len(noisy), -1)[noisy])
    slowest = np.hstack(residuals)[:, np.argsort(np.hstack(frequencies))[:_SLOW_COMPONENTS]]
    return float(np.sum(slowest**2, axis=1).max() / (_SLOW_COMPONENTS - _ABSORBED))


def other_minima(record: Record, best: Solution, typical: Array) -> Iterator[Solution]:
    """Descents from `best` with its looser parameters drawn anew, near their `typical` size."""
    scale = Unknowns.around(record.swing, best.parameters, record.duration)
    spread = np.sqrt(np.diag(best.covariance)) / scale.unit
    if spread.max() < _LOOSE or not record.moves:
        return
    random, size = np.random.default_rng(0), np.maximum(typical, np.abs(best.parameters))
    for _ in range(min(_affordable(record, best), _RESTARTS)):
        # False minima lie at small values, where the motion is quick enough to follow the noise.
        drawn = size * np.exp(random.normal(0.7, 1, len(size)))
        guess = np.where(spread > _BENT, drawn, best.parameters)
        here = solve(best.motion, Weighting(record, best.noise, guess, 1), 10, 0.1)
        yield solve(here.motion, Weighting(record, best.noise, here.parameters, 1), 10, 0.1)


def rival_std(record: Record, best: Solution, rivals: Sequence[tuple[Array, float]]) -> Array:
    """(parameters,): standard deviations that reach each rival, given with its rise in χ².

    Noise offers a fit as many frequencies to choose from as there are frames, so `best` must win
    by more than that choice could gain.
    """
    most = 9 + 2 * np.log(len(record.measurements.time))
    reaches = [
        np.abs(parameters - best.parameters) / np.sqrt(max(rise, 4))
        for parameters, rise in rivals
        if rise < most
    ]
    return np.asarray(np.max([np.zeros(len(best.parameters)), *reaches], axis=0))


def _affordable(record: Record, solution: Solution) -> int:
    return _MOST_WORK // (len(solution.motion.bases) * len(record.swing.buses) ** 2)


def profiled_std(record: Record, solution: Solution) -> Array:
    """(parameters,): the standard deviation that the rise in χ² implies; 0 where not needed."""
    scale = Unknowns.around(record.swing, solution.parameters, record.duration)
    covariance = solution.covariance / np.outer(scale.unit, scale.unit)
    spread, found = np.sqrt(np.diag(covariance)), np.zeros(len(scale.unit))
    if spread.max() < _BENT or not record.moves:
        return found
    suspects = [k for k in np.argsort(-spread) if _TIGHT < spread[k] < _HOPELESS]
    for index in suspects[: max(_affordable(record, solution), 2)]:
        valley = covariance[index] / spread[index] ** 2
        for sign in (1, -1):
            move = sign * _REACH * spread[index] * valley
            found = np.maximum(found, _climb(record, solution, scale, index, move))
    return found


def _climb(record: Record, best: Solution, scale: Unknowns, index: int, move: Array) -> Array:
    """(parameters,): standard deviations, from how far unknown `index` can go along `move` before
    χ² has risen by `_REACH` squared, and from how far the others follow it on the way."""
    here, parameters, distance = best, scale.parameters(np.clip(move, -2, 2)), abs(move[index])
    passed = []
    for _ in range(4):
        alone = np.sign(move) * distance * (np.arange(len(move)) == index)
        parameters = np.where(alone, scale.parameters(alone), parameters)
        here = _held(here.motion, Weighting(record, best.noise, parameters, 1), index)
        passed.append((here.parameters, rise := here.cost - best.cost))
        shortfall = _REACH / np.sqrt(max(rise, 1))
        parameters, distance = here.parameters, distance * shortfall
        if shortfall < 1.05 or distance > _REACH * _HOPELESS:
            break
    std = rival_std(record, best, passed)
    std[index] = distance * scale.unit[index] / _REACH
    return std


def _held(motion: Motion, weighting: Weighting, index: int) -> Solution:
    """The best fit with one parameter held. Its motion may be faster, and windows that are too
    long for it would pass for a rise in χ²."""
    for _ in range(4):
        solution = solve(motion, weighting, 15, 0.1, held=index)
        motion = refined(solution.motion, weighting, 1e-4)
        if len(motion.bases) == len(solution.motion.bases):
            break
    return solution
