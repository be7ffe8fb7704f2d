"""The identified system's small-signal modes, with the uncertainty that the fit leaves in them."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares, linear_sum_assignment

from edgetwin.arrays import Array
from edgetwin.identify.fit import Fit
from edgetwin.identify.ukf_model import Model
from edgetwin.measurements import Measurements

_NUDGE = 1e-3  # standard deviations, for the modes' slopes


@dataclass(frozen=True)
class Mode:
    """An oscillation, or with a frequency of 0 a plain decay. A negative decay grows."""

    bus: str  # that moves the most in it
    frequency: float  # Hz
    frequency_std: float
    decay: float  # 1/s: minus the eigenvalue's real part
    decay_std: float
    damping_ratio: float
    damping_ratio_std: float


def find_modes(record: Measurements, fit: Fit) -> tuple[Mode, ...]:
    """The modes about the equilibrium under the record's last powers, least damped first.

    There are none if those powers allow no equilibrium. An island's common angle is free, and is
    no mode. A metered bus's electrical power counts as fixed, since the network file does not say
    how it depends on the angles.
    """
    model = Model.around(record.network, fit.parameters)
    swing = model.swing

    start = np.where(model.firsts, fit.speed.mean(axis=0), model.relative(fit.angle).mean(axis=0))
    point, imbalance = _equilibrium(model, record.power[-1], fit.parameters, start)
    if imbalance > 1e-6:
        return ()

    def slope(parameters: Array) -> Array:
        moved, _ = _equilibrium(model, record.power[-1], parameters, point)
        return swing.linearised(moved * ~model.firsts, parameters)

    eigenvalues, shapes = np.linalg.eig(slope(fit.parameters))
    variances, directions = np.linalg.eigh(fit.covariance / np.outer(model.scale, model.scale))
    nudges = _NUDGE * (directions * np.sqrt(variances.clip(0, 1))).T * model.scale
    nudged = [_matched(eigenvalues, np.linalg.eigvals(slope(fit.parameters + n))) for n in nudges]
    figures = _figures(eigenvalues)
    std = np.linalg.norm([_figures(each) - figures for each in nudged], axis=0) / _NUDGE
    kept = (eigenvalues.imag >= 0) & (np.abs(eigenvalues) > 1e-9 * np.abs(eigenvalues).max())
    leaders = np.abs(shapes[: model.buses]).argmax(axis=0)
    rows = np.stack([figures, std], axis=-1).reshape(len(figures), -1)
    modes = [Mode(swing.buses[leaders[k]], *rows[k].tolist()) for k in np.flatnonzero(kept)]
    return tuple(sorted(modes, key=lambda mode: (mode.damping_ratio, mode.decay)))


def _equilibrium(
    model: Model, power: Array, parameters: Array, start: Array
) -> tuple[Array, float]:
    """The angles at which each island turns at one speed, and the power (p.u.) left unbalanced.

    An island's first angle is 0, so its place holds the island's speed.
    """

    def imbalance(unknowns: Array) -> Array:
        speed = np.where(model.islands >= 0, unknowns[model.islands], 0)
        left = model.swing.residual(unknowns * ~model.firsts, speed, 0, parameters, power)
        return np.where(model.swing.metered, unknowns - start, left)

    found = least_squares(imbalance, start, method="lm", xtol=1e-14, ftol=1e-14, gtol=1e-14)
    return found.x, float(np.abs(found.fun).max())


def _matched(known: NDArray[np.inexact], others: NDArray[np.inexact]) -> NDArray[np.inexact]:
    """`others`, each in the place of its nearest among `known`."""
    return np.asarray(others[linear_sum_assignment(np.abs(known[:, None] - others))[1]])


def _figures(eigenvalues: NDArray[np.inexact]) -> Array:
    """(modes, 3): frequency, decay and damping ratio."""
    decay, size = -eigenvalues.real, np.maximum(np.abs(eigenvalues), 1e-300)
    return np.column_stack([np.abs(eigenvalues.imag) / math.tau, decay, decay / size])
