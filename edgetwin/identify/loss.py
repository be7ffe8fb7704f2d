"""The physics-informed loss of one window: data, swing residual and weight decay.

The motion is a weighted sum of functions of time: the units of a network's last hidden layer,
or polynomials. Every term is scaled so that its square is a χ².
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from edgetwin.arrays import Array
from edgetwin.identify.noise import Noise
from edgetwin.identify.quadrature import Grid
from edgetwin.identify.record import Record
from edgetwin.identify.windows import Window
from edgetwin.swing import Swing

# How much more a departure from the equations costs than the same departure from the data.
# The smooth part of the residual must all but vanish, or the estimates scatter more than they
# need to. The rough part is mostly what the functions cannot represent, and would bias them.
_SMOOTH_TRUST, _ROUGH_TRUST = 30.0, 4.0  # the latter without noise; it rises with the noise
_SMOOTH_SHARE = 0.5  # of the number of functions
_LEAST_DECAY = 1e-7  # pins what nothing else does, such as the common angle under speeds alone


@dataclass(frozen=True)
class Basis:
    """A window's functions of time. The first two are the constant and the ramp."""

    grid: Grid
    drive: Array  # (orders, buses)
    at_points: Array  # (3, points, functions): value, first and second derivative
    at_ends: Array  # (2, 2, functions): value and first derivative, at start and stop
    at_frames: Array  # (2, frames, functions)
    decay: float  # weight decay on all but the first two, against the data's weight

    @classmethod
    def of(
        cls, record: Record, grid: Grid, functions: Callable[[Array], Array], decay: float = 0
    ) -> Self:
        """`functions` gives (3, times, functions) for some times in seconds."""
        window, points = grid.window, grid.points
        frames = record.measurements.time[window.frames]
        values = functions(np.concatenate([grid.time, [window.start, window.stop], frames]))
        ends, rest = values[:2, points : points + 2], values[:2, points + 2 :].copy()
        drive = grid.drive(record.measurements)
        return cls(grid, drive, values[:, :points].copy(), ends.copy(), rest, decay)

    @property
    def window(self) -> Window:
        return self.grid.window

    @property
    def size(self) -> int:
        return int(self.at_points.shape[2])


@dataclass(frozen=True)
class Weighting:
    """How far the data are trusted, and how far the equations."""

    record: Record
    noise: Noise
    parameters: Array  # rough ones: they only turn a residual power into a motion
    firmness: float  # 0 trusts data and equations alike, which is nearly convex; 1 is final

    @cached_property
    def information(self) -> Array:
        """(2, buses): Σ 1/σ² per second. A bus with less than most is counted as usual."""
        own = np.sum(self.noise.weight**2, axis=1) / self.record.duration
        usual = [np.median(kind[kind > 0]) if kind.any() else 0.0 for kind in own]
        return np.asarray(np.maximum(own, np.array(usual)[:, None]))

    @cached_property
    def noise_level(self) -> float:
        return self.record.noise_level(self.noise)

    def sharpness(self, window: Window, frequency: Array | float) -> Array:
        """(..., buses): √χ² per second that the data see in 1 rad/s of speed at `frequency`."""
        used, std = self.noise.used[:, window.frames], self.noise.std[:, window.frames]
        angle, speed = np.maximum(self.information, np.sum(used / std**2, axis=1) / window.length)
        return np.asarray(np.sqrt(speed + angle / np.square(frequency)))

    def anchor(self, window: Window) -> Array:
        """(buses,): the same for 1 rad of angle that changes slowly across `window`."""
        return self.sharpness(window, 2 / window.length) * 2 / window.length

    def decay(self, basis: Basis) -> Array:
        """(buses, functions): the weight of each coefficient."""
        share = np.where(np.arange(basis.size) < 2, _LEAST_DECAY, max(basis.decay, _LEAST_DECAY))
        return np.outer(self.anchor(basis.window) * np.sqrt(basis.window.length), share)

    def physics(self, basis: Basis) -> "ResidualWeights":
        """How the swing residual of `basis` is weighed."""
        swing, window = self.record.swing, basis.window
        order = np.arange(basis.grid.orders)[:, None]
        frequency = 2 * (order + 1) / window.length
        # At worst a residual meets only damping, and the drift it starts lasts the whole record.
        slowest = np.where(order < 2, np.minimum(2 / self.record.duration, frequency), frequency)
        keenest = self.sharpness(window, slowest).max(axis=1, keepdims=True)
        rough = np.clip((order / basis.size - _SMOOTH_SHARE) / 0.2, 0, 1)
        firm = self.firmness * (1 - rough)
        rough_trust = min(_ROUGH_TRUST * (self.noise_level / 1e-4) ** 0.4, _SMOOTH_TRUST)
        trust = _SMOOTH_TRUST**firm * rough_trust ** (self.firmness * rough)
        sharpness = trust * keenest**firm * self.sharpness(window, frequency) ** (1 - firm)
        # Buses that move together do not feel the lines between them.
        springs = swing.springs(swing.split(self.parameters)[2]) * (1 - 0.8 * self.firmness)
        return ResidualWeights(self.record, frequency, springs, sharpness, firm)

    def joint(self, window: Window) -> Array:
        """(states,): the weight of a jump in the state at the start of `window`."""
        record, swing = self.record, self.record.swing
        buses, machines = len(swing.buses), swing.machines
        if not window.joined:
            return np.zeros(buses + len(machines))
        keenest = self.sharpness(window, 1 / record.duration).max()
        speed = _SMOOTH_TRUST * keenest * np.sqrt(record.duration)
        doubt = np.repeat([record.step, 1], [buses, len(machines)]) / speed
        if window.impulse is not None:
            rest = np.zeros(len(doubt))
            kick = swing.derivative(rest, self.parameters, window.impulse)
            kick = np.abs(kick - swing.derivative(rest, self.parameters, rest[:buses]))
            spread = np.abs(swing.linearised(rest[:buses], self.parameters)) * record.step
            for term in range(1, 5):
                doubt = doubt + kick
                kick = spread @ kick / (term + 1)
        return np.asarray(1 / doubt)


@dataclass(frozen=True)
class ResidualWeights:
    """The weight of each component of a window's swing residual, as the parameters change.

    A residual power counts by the motion that it would cause. With fixed weights, a fit could
    loosen the equations, and follow the noise, just by shrinking inertia and damping.
    """

    record: Record
    frequency: Array  # (orders, 1), rad/s
    springs: Array  # (buses,), p.u./rad
    sharpness: Array  # (orders, buses)
    firm: Array  # (orders, 1): 1 reckons with the least impedance, 0 with the likely one

    def at(self, parameters: Array) -> tuple[Array, Array]:
        """(orders, buses), and the slope of its logarithm: (parameters, orders, buses)."""
        swing, duration, firm = self.record.swing, self.record.duration, self.firm
        m, d, _ = swing.split(parameters)
        least = d**2 + (m / duration) ** 2
        likely = d**2 + (m * self.frequency) ** 2 + (self.springs / self.frequency) ** 2
        slack = least**firm * likely ** (1 - firm) / self.sharpness**2
        variance = slack + self.record.power_density**2
        in_m = m * (firm / duration**2 / least + (1 - firm) * self.frequency**2 / likely)
        in_d = d * (firm / least + (1 - firm) / likely)
        has_m, has_d, _ = swing.split(np.eye(len(parameters))[:, None])
        return variance**-0.5, -(has_m * in_m + has_d * in_d) * slack / variance


@dataclass(frozen=True)
class WindowLoss:
    """One window's terms. Coefficients are (functions, buses), and flatten bus by bus."""

    swing: Swing
    basis: Basis
    data: Array  # (buses, functions + 1, functions + 1): triangular; data and decay, squeezed
    physics: ResidualWeights
    joint: Array  # (states,)

    @classmethod
    def of(cls, basis: Basis, weighting: Weighting) -> Self:
        record, window, size = weighting.record, basis.window, basis.size
        buses = len(record.swing.buses)
        used, std = weighting.noise.used[:, window.frames], weighting.noise.std[:, window.frames]
        weight = (used / std).reshape(-1, buses).T
        measured = np.where(used, record.values[:, window.frames], 0).reshape(-1, buses).T
        rows = np.zeros((buses, size + 1 + weight.shape[1], size + 1))
        rows[:, range(size), range(size)] = weighting.decay(basis)
        rows[:, size + 1 :, :size] = weight[..., None] * basis.at_frames.reshape(-1, size)
        rows[:, size + 1 :, size] = weight * measured
        data = np.asarray(np.linalg.qr(rows, mode="r"))
        return cls(record.swing, basis, data, weighting.physics(basis), weighting.joint(window))

    def state_rows(self, end: int) -> Array:
        """(states, coefficients): the state at the start (0) or the stop (1)."""
        value, rate = self.basis.at_ends[:, end]
        each = np.eye(len(self.swing.buses))
        rows = np.concatenate([each[..., None] * value, each[self.swing.machines, :, None] * rate])
        return rows.reshape(len(rows), -1)


def swing_rows(
    swing: Swing, basis: Basis, weight: Array, coefficients: Array, parameters: Array
) -> tuple[Array, Array, Array]:
    """The weighted swing residual, bus by bus, and its slopes in coefficients and parameters."""
    tests, (value, rate, bend) = basis.grid.tests, basis.at_points
    delta, omega, alpha = basis.at_points @ coefficients
    buses, count = len(swing.buses), len(parameters)
    # The residual is linear in the parameters, so unit vectors give its exact slope.
    probes = np.vstack([np.eye(count), np.zeros(count)])[:, None]
    probed = tests @ swing.residual(delta, omega, alpha, probes, 0.0)
    in_parameters = probed[:-1] - probed[-1]
    residual = probed[-1] + np.tensordot(parameters, in_parameters, 1) - basis.drive

    m, d, a = swing.split(parameters)
    stiffness = swing.stiffness(delta, a)
    slope = np.zeros((buses, len(tests), buses, basis.size))
    bus, other = np.nonzero(stiffness.any(axis=0))
    slope[bus, :, other] = tests @ (stiffness[:, bus, other].T[..., None] * value)
    own = m[:, None, None] * (tests @ bend) + d[:, None, None] * (tests @ rate)
    slope[range(buses), :, range(buses)] += own
    slope *= weight.T[..., None, None]
    return (
        (weight * residual).T.ravel(),
        slope.reshape(weight.size, -1),
        (weight * in_parameters).T.reshape(weight.size, count),
    )
