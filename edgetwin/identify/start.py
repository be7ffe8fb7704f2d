"""A start for every method, from the record alone: no guess from the user, and no integrator.

The data are smoothed, linear regression on the swing equation gives rough parameters, and the
equations are then trusted more in stages (generalised profiling; Ramsay et al., 2007).
"""

import numpy as np

from edgetwin.arrays import Array
from edgetwin.identify import polynomials
from edgetwin.identify.collocation import Motion, Solution, solve
from edgetwin.identify.fit import Fit
from edgetwin.identify.loss import Record, Weighting, swing_rows
from edgetwin.identify.noise import FLOOR, Noise, noise_after_fit, noise_before_fit
from edgetwin.identify.unknowns import Unknowns
from edgetwin.measurements import Measurements

_COARSE = 3e-3  # of each channel's range: the least noise that the search assumes
_TRIES_ALL_SEEN, _TRIES_SOME_HIDDEN = 3, 10


def starting_fit(measurements: Measurements) -> Fit:
    """Parameters, motion and noise that are close to the best, in a fraction of a second."""
    record = Record(measurements)
    return find_start(record).as_fit(record)


def find_start(record: Record) -> Solution:
    """The best of a few searches, which end with the first that leaves only noise."""
    noise = noise_before_fit(record.values, _COARSE * record.ranges)
    motion = polynomials.smooth(record, noise)
    typical = _typical(record, motion)
    guess = _regress(record, motion, typical)
    hidden = np.isnan(record.values[0]).all(axis=0).any()
    random = np.random.default_rng(0)
    found = []
    for attempt in range(_TRIES_SOME_HIDDEN if hidden else _TRIES_ALL_SEEN):
        solution = _search(record, motion, noise, guess)
        found.append((_misfit(record, solution), solution))
        if found[-1][0] < 1.5:
            break
        guess = typical * np.exp(random.normal(0, min(attempt, 1.2), len(typical)))
    return sharpen(record, min(found, key=lambda pair: pair[0])[1])


def sharpen(record: Record, solution: Solution, steps: int = 30) -> Solution:
    """Learn the noise from the residuals, and cut windows until the motion is resolved."""
    for turn in range(8):
        fitted = solution.motion.at_frames()
        noise = noise_after_fit(record.values, fitted, FLOOR * record.ranges)
        before = Weighting(record, solution.noise, solution.parameters, 1)
        motion = polynomials.refined(solution.motion, before, tolerance(record, solution))
        if turn > 1 and len(motion.bases) == len(solution.motion.bases):
            break
        solution = solve(motion, Weighting(record, noise, solution.parameters, 1), steps, 1e-2)
    return solution


def tolerance(record: Record, solution: Solution) -> float:
    """The error in a speed, as a share of its range, that would barely move the estimates."""
    used = solution.noise.used.any(axis=1)
    level = float(np.min((np.median(solution.noise.std, axis=1) / record.ranges)[used]))
    unit = Unknowns.around(record.swing, solution.parameters, record.duration).unit
    spread = np.sqrt(np.diag(solution.covariance)) / unit
    worst = spread[spread < 1].max(initial=1e-9)
    return float(np.clip(level * max(0.02, 1e-3 / worst), 1e-6, 1e-3 if level > 1e-3 else 2e-4))


def _search(record: Record, motion: Motion, noise: Noise, parameters: Array) -> Solution:
    for firmness in (0, 0.25, 0.5, 1):
        solution = solve(motion, Weighting(record, noise, parameters, firmness), 25, 0.1)
        motion, parameters = solution.motion, solution.parameters
        if firmness == 0.5:
            for _ in range(3):
                finer = polynomials.refined(
                    motion, Weighting(record, noise, parameters, 1), _COARSE
                )
                if len(finer.bases) == len(motion.bases):
                    break
                solution = solve(finer, Weighting(record, noise, parameters, firmness), 10, 0.1)
                motion, parameters = solution.motion, solution.parameters
    return solution


def _misfit(record: Record, solution: Solution) -> float:
    """The worst channel's typical residual, as a multiple of the noise seen before the fit."""
    noise = solution.noise
    left = np.abs(record.values - solution.motion.at_frames()) / noise.std
    channels = zip(*np.nonzero(noise.used.any(axis=1)), strict=True)
    return max(np.median(left[k, noise.used[k, :, b], b]) / 0.6745 for k, b in channels)


def _typical(record: Record, motion: Motion) -> Array:
    """Parameters of the right order: each term of the equation as large as the others."""
    swing, power = record.swing, record.measurements.power
    pairs = zip(motion.bases, motion.coefficients, strict=True)
    inner = np.concatenate([b.at_points[:, 4:-4] @ own for b, own in pairs], axis=1)
    angle, speed, acceleration = inner
    spread = np.sqrt(np.mean((angle - angle.mean(axis=1, keepdims=True)) ** 2))
    size = max(np.sqrt(np.mean(power**2)), 1e-3)
    known = np.abs(swing.a[swing.a != 0])
    strength = np.median(known) if known.size else size / max(spread, 0.02)
    lines = np.full(len(swing.unknown_lines), strength)
    a = swing.split(np.concatenate([np.zeros(len(swing.parameter_names) - len(lines)), lines]))[2]
    force = np.std(swing.electrical_power(angle, a), axis=0) + np.std(power, axis=0) + 1e-6
    m = force / (np.std(acceleration, axis=0) + 1e-6)
    d = force / (np.sqrt(np.mean(speed**2, axis=0)) + 1e-6)
    d[swing.machines] *= 0.3
    return np.concatenate([m[swing.machines], d, lines])


def _regress(record: Record, motion: Motion, typical: Array) -> Array:
    """Linear least squares on the smooth components of the residual; `typical` where it fails."""
    swing, rows = record.swing, []
    for basis, own in zip(motion.bases, motion.coefficients, strict=True):
        grid = basis.grid
        # Derivatives of smoothed data are worst at a window's ends, which this taper leaves out.
        taper = (1 - grid.window.scaled(grid.time) ** 2) ** 2
        weight = np.ones_like(basis.drive)
        residual, _, slope = swing_rows(swing, basis, weight, own, typical)
        mix = ((grid.tests * taper) @ np.linalg.pinv(grid.tests))[:8]
        both = np.column_stack([slope * typical, residual]).reshape(*weight.T.shape, -1)
        rows.append((mix @ both).reshape(-1, len(typical) + 1))
    table = np.vstack(rows)
    ratio = 1 - np.linalg.lstsq(table[:, :-1], table[:, -1], rcond=1e-6)[0]
    has_angle = ~np.isnan(record.values[0]).all(axis=0)
    if not has_angle.all():
        return typical
    return np.asarray(typical * np.clip(np.where(ratio > 0, ratio, 0.3), 0.02, 50))
