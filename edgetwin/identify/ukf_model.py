"""The swing equation as the filters see it: coordinates, stiffness and islands."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
from scipy.sparse.csgraph import connected_components

from edgetwin.arrays import Array, IntArray, Mask
from edgetwin.filter_setup import FilterSetup
from edgetwin.network import Network
from edgetwin.swing import Swing

Power: TypeAlias = Callable[[float], Array]  # net power of each bus, by time since the last frame

LEAST_DAMPING_RATE = 0.1  # 1/s: a machine's damping is scaled as if d / m were at least this


@dataclass(frozen=True)
class Model:
    """A point is the parameters' coordinates, then every angle, then each machine's speed."""

    network: Network
    swing: Swing
    scale: Array  # (parameters,)

    @classmethod
    def around(cls, network: Network, parameters: Array) -> Self:
        """The model whose coordinates are 1 at `parameters`, but for a damping near zero."""
        swing = Swing.of(network)
        scale = np.maximum(np.abs(parameters), 1e-12)
        count = len(swing.machines)
        damping = count + swing.machines
        scale[damping] = np.maximum(scale[damping], LEAST_DAMPING_RATE * scale[:count])
        return cls(network, swing, scale)

    @classmethod
    def of(cls, setup: FilterSetup) -> Self:
        scale = np.array([parameter.scale for parameter in setup.parameters])
        return cls(setup.network, Swing.of(setup.network), scale)

    @property
    def buses(self) -> int:
        return len(self.swing.buses)

    @property
    def states(self) -> int:
        return self.buses + len(self.swing.machines)

    @cached_property
    def loads(self) -> IntArray:
        return np.setdiff1d(np.arange(self.buses), self.swing.machines)

    @cached_property
    def inverse(self) -> Mask:
        """Which coordinates are scale / value."""
        count = len(self.swing.machines)
        return np.isin(np.arange(len(self.scale)), [*range(count), *(count + self.loads)])

    def coordinates(self, parameters: Array) -> Array:
        ratio = parameters / self.scale
        return np.divide(1, np.abs(ratio), out=ratio, where=self.inverse)

    def parameters(self, coordinates: Array) -> Array:
        return self.scale * np.divide(1, coordinates, out=coordinates.copy(), where=self.inverse)

    def sensitivity(self, coordinates: Array) -> Array:
        """Each parameter's derivative by its coordinate."""
        slope = np.ones_like(coordinates)
        return self.scale * np.divide(-1, coordinates**2, out=slope, where=self.inverse)

    def limited(self, coordinates: Array, factor: float) -> Array:
        """Coordinates kept within `factor` of 1, or of 0 where the parameter may vanish."""
        return np.clip(coordinates, np.where(self.inverse, 1 / factor, -factor), factor)

    @cached_property
    def strength(self) -> Array:
        """(lines,): each line's greatest slope of power against angle."""
        return np.asarray(np.hypot(self.swing.split(self.scale)[2], self.swing.g))

    @cached_property
    def coupling(self) -> Array:
        """(buses,): the summed strength of the lines that act on each bus."""
        return np.asarray(self.strength @ np.abs(self.swing.incidence) * ~self.swing.metered)

    @cached_property
    def rate_terms(self) -> tuple[Array, Array, Array]:
        """Per bus: the three terms of its rate (1/s), base + u (slope + damping |v|).

        u is the coordinate of its inertia, or of a load's damping, and v that of its damping.
        A load's rate bounds its decay, by Gershgorin's circles. A machine's is its decay plus
        twice its greatest angular frequency.
        """
        m, d, _ = self.swing.split(self.scale)
        machines, loads = self.swing.machines, self.loads
        base, slope, damping = np.zeros((3, self.buses))
        base[machines] = slope[machines] = np.sqrt(2 * self.coupling[machines] / m[machines])
        damping[machines] = d[machines] / m[machines]
        ends = np.abs(self.swing.incidence[:, loads])
        slope[loads] = (self.strength * ends.sum(axis=1)) @ ends / d[loads]
        return base, slope * ~self.swing.metered, damping

    @cached_property
    def divisor(self) -> IntArray:
        """(buses,): which parameter divides each bus's equation."""
        count = len(self.swing.machines)
        index = count + np.arange(self.buses)
        index[self.swing.machines] = np.arange(count)
        return index

    def rate(self, coordinates: Array) -> float:
        """How many midpoint steps a second the fastest mode needs. Half as many are stable."""
        base, slope, damping = self.rate_terms
        v = coordinates[len(self.swing.machines) :][: self.buses]
        return float(np.max(base + coordinates[self.divisor] * (slope + damping * np.abs(v))))

    @cached_property
    def groups(self) -> IntArray:
        """(buses,): the first bus that each is joined to, other than through an infinite bus."""
        ends = np.abs(self.swing.incidence)
        _, labels = connected_components(ends.T @ ends, directed=False)
        return np.asarray(np.unique(labels, return_index=True)[1][labels])

    @cached_property
    def islands(self) -> IntArray:
        """(buses,): the first bus of each bus's island, or -1 if an infinite bus is in it."""
        ends = np.abs(self.swing.incidence)
        tied = ends[ends.sum(axis=1) == 1].any(axis=0)
        return np.where(np.isin(self.groups, self.groups[tied]), -1, self.groups)

    @cached_property
    def firsts(self) -> Mask:
        """(buses,): whether it is the first of an island without an infinite bus."""
        return np.asarray(self.islands == np.arange(self.buses))

    def relative(self, angle: Array) -> Array:
        """Angles less that of their island's first bus, or as they are beside an infinite bus."""
        return angle - np.where(self.islands >= 0, angle[..., self.islands], 0)

    def anchors(self, measured: Mask) -> IntArray:
        """(buses,): the first bus of an island where no angle is `measured`; elsewhere -1.

        Nothing tells such an island's common angle, so its uncertainty would grow for ever.
        """
        return np.where(np.isin(self.islands, self.islands[measured]), -1, self.islands)

    def midpoint(self, x: Array, parameters: Array, power: Power, span: float, steps: int) -> Array:
        """States after `span` seconds, by the explicit midpoint rule."""
        slope, h = self.swing.derivative, span / max(steps, 1)
        for step in range(steps):
            halfway = x + h / 2 * slope(x, parameters, power(step * h))
            x = x + h * slope(halfway, parameters, power((step + 0.5) * h))
        return x

    def with_load_speeds(self, x: Array, parameters: Array, power: Array) -> Array:
        """States, followed by each load's speed: all that a sensor can see."""
        if not self.loads.size:
            return x
        speeds = self.swing.derivative(x, parameters, power)[..., self.loads]
        return np.concatenate([x, speeds], axis=-1)

    @cached_property
    def speed_order(self) -> IntArray:
        """The bus of each speed in `with_load_speeds`."""
        return np.concatenate([self.swing.machines, self.loads])

    def channels(self, angle: Array, speed: Array) -> Array:
        """Values per bus, arranged as in `with_load_speeds`."""
        return np.concatenate([angle, speed[..., self.speed_order]], axis=-1)
