"""Rough parameters from a smoothed motion alone."""

import numpy as np

from edgetwin.arrays import Array
from edgetwin.identify.collocation import Motion
from edgetwin.identify.loss import swing_rows
from edgetwin.identify.record import Record


def typical_parameters(record: Record, motion: Motion) -> Array:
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
    force = np.std(swing.electrical_power(angle, a), axis=0) + np.std(power, axis=0)
    # A bus that was not measured has its neighbours' angle so far, and its lines carry nothing.
    likely = swing.springs(a) * np.minimum(np.std(angle, axis=0), 0.3)
    force = np.where(force > 1e-3 * likely, force, likely) + 1e-6
    m = force / (np.std(acceleration, axis=0) + 1e-6)
    d = force / (np.sqrt(np.mean(speed**2, axis=0)) + 1e-6)
    d[swing.machines] *= 0.3
    return np.concatenate([m[swing.machines], d, lines])


def regressed_parameters(record: Record, motion: Motion, typical: Array) -> Array:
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
    return np.asarray(typical * np.clip(np.where(ratio > 0, ratio, 0.3), 0.02, 50))
