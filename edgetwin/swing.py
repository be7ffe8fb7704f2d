"""The swing equation, once, for the simulator, the PINN, the filters and the C tables.

    m δ'' + d δ' + Σ_j [a sin(δ_k − δ_j) + g cos(δ_k − δ_j)] = power

Arrays end in an axis over `Network.moving`, and may have any leading axes. `xp` is the array
library that supplies `sin` and `cos`: NumPy, or TensorFlow.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from edgetwin.arrays import Array, IntArray, Mask
from edgetwin.network import Network


@dataclass(frozen=True)
class Swing:
    """A network's equations as matrices.

    The state is every angle (rad), then each machine's speed deviation (rad/s).
    The parameters are each machine's m, then each bus's d, then each unknown line's a.
    """

    buses: tuple[str, ...]
    machines: IntArray  # which buses have inertia
    incidence: Array  # (lines, buses): +1 at a line's first end, −1 at its second
    a: Array  # (lines,), 0 where unknown
    g: Array  # (lines,)
    unknown_lines: IntArray
    metered: Mask  # (buses,): measured electrical power stands in for the lines
    parameter_names: tuple[str, ...]

    @classmethod
    def of(cls, network: Network) -> Self:
        buses, lines = network.moving, network.lines
        machines = [k for k, bus in enumerate(buses) if bus.kind == "machine"]
        unknown = [j for j, line in enumerate(lines) if line.a == "unknown"]
        ends = [[(b.name == n.between[0]) - (b.name == n.between[1]) for b in buses] for n in lines]
        return cls(
            buses=tuple(bus.name for bus in buses),
            machines=np.array(machines, dtype=int),
            incidence=np.array(ends, dtype=float).reshape(len(lines), len(buses)),
            a=np.array([0.0 if line.a == "unknown" else line.a for line in lines]),
            g=np.array([line.g for line in lines]),
            unknown_lines=np.array(unknown, dtype=int),
            metered=np.array([bus.electrical_power is not None for bus in buses]),
            parameter_names=(
                *(f"m_{buses[k].name}" for k in machines),
                *(f"d_{bus.name}" for bus in buses),
                *("a_{}_{}".format(*lines[j].between) for j in unknown),
            ),
        )

    def split(self, parameters: Any) -> tuple[Any, Any, Any]:
        """m for every bus (0 for a load), d for every bus, and a for every line."""
        count, buses = len(self.machines), len(self.buses)
        m = parameters[..., :count] @ np.eye(buses)[self.machines]
        a = parameters[..., count + buses :] @ np.eye(len(self.a))[self.unknown_lines] + self.a
        return m, parameters[..., count : count + buses], a

    def electrical_power(self, delta: Any, a: Any, xp: Any = np) -> Any:
        """Power (p.u.) that each bus feeds into its lines; 0 for a metered bus."""
        across = delta @ self.incidence.T
        ends = self.incidence * ~self.metered
        return (a * xp.sin(across)) @ ends + (xp.cos(across) * self.g) @ np.abs(ends)

    def stiffness(self, delta: Array, a: Array) -> Array:
        """The slope of `electrical_power`: (..., bus, angle), in p.u. per rad."""
        across = (delta @ self.incidence.T)[..., None, :]
        ends = (self.incidence * ~self.metered).T
        slope: Array = ends * a * np.cos(across) - np.abs(ends) * self.g * np.sin(across)
        return slope @ self.incidence

    def springs(self, a: Array) -> Array:
        """The sum of each bus's line strengths: the most that its own `stiffness` can be."""
        return np.asarray(np.abs(a) @ np.abs(self.incidence) * ~self.metered)

    def residual(
        self, delta: Any, omega: Any, alpha: Any, parameters: Any, power: Any, xp: Any = np
    ) -> Any:
        """Left side minus right side, where `power` is net of any metered electrical power."""
        m, d, a = self.split(parameters)
        return m * alpha + d * omega + self.electrical_power(delta, a, xp) - power

    def derivative(self, state: Array, parameters: Array, power: Array) -> Array:
        """The state's rate of change. Its first `len(buses)` entries are every bus's speed."""
        buses, machines = len(self.buses), self.machines
        m, d, a = self.split(parameters)
        surplus = power - self.electrical_power(state[..., :buses], a)
        omega = state[..., buses:]
        alpha = (surplus[..., machines] - d[..., machines] * omega) / m[..., machines]
        with np.errstate(divide="ignore", invalid="ignore"):  # a machine's d may be zero
            speed = surplus / d
        speed[..., machines] = omega
        return np.concatenate([speed, alpha], axis=-1)

    def linearised(self, delta: Array, parameters: Array) -> Array:
        """The slope of `derivative` in the state, at one set of angles."""
        buses, machines = len(self.buses), self.machines
        m, d, a = self.split(parameters)
        loads, speeds = np.flatnonzero(m == 0), buses + np.arange(len(machines))
        stiffness = self.stiffness(delta, a)
        slope = np.zeros((buses + len(machines),) * 2)
        slope[loads, :buses] = -stiffness[loads] / d[loads, None]
        slope[machines, speeds] = 1
        slope[buses:, :buses] = -stiffness[machines] / m[machines, None]
        slope[speeds, speeds] = -d[machines] / m[machines]
        return slope
