"""The converter's circuit, per unit and in the stationary frame, with time in radians.

    bridge u ── Lf, Rf ──┬── v ──┬── breaker ──┬── L, R ──┬── L, R ── source e
                       Rc, C               load G       fault

The state is the filter current, the capacitor voltage and the grid current, each as α and β.
The converter has three wires, so no zero-sequence current flows.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import expm
from scipy.optimize import root

from edgetwin.arrays import Array
from edgetwin.sim.converter_scenario import Converter, Event, Scenario

_I = np.eye(2)
AXES = {name: np.exp(2j * np.pi * k / 3) for k, name in enumerate("abc")}


@dataclass(frozen=True)
class OperatingPoint:
    """Phasors of a balanced steady state, against the source's angle."""

    bridge: complex
    terminal: complex
    state: tuple[complex, complex, complex]
    power: complex


def circuit_matrix(scenario: Scenario, active: Iterable[Event], load: float, closed: bool) -> Array:
    """(11, 10): from state, u and e to the next state, v, output current and zero sequence.

    Exact for u and e that hold for one step.
    """
    converter, grid = scenario.converter, scenario.grid
    capacitance, resistance = _capacitor(converter)
    sag, zero, divider = _faults(active)
    # A fault with the line's own X/R is a plain divider at every frequency, so Thevenin is exact.
    line = grid.inductance * (grid.fault_location * _I + (1 - grid.fault_location) * divider)

    i_f, v_c, i_g, u, e = np.split(np.eye(10), 5)
    i_g, load = i_g * closed, load * closed
    v = (v_c + resistance * (i_f - i_g)) / (1 + resistance * load)
    output = i_g + load * v
    slopes = [
        (u - v - converter.filter_resistance * i_f) / converter.filter_inductance,
        (i_f - output) / capacitance,
        closed * (np.linalg.solve(line, v - divider @ sag @ e) - i_g / grid.x_over_r),
        np.zeros((4, 10)),
    ]
    step = expm(np.vstack(slopes) * 2 * np.pi * converter.frequency / scenario.rate)
    earthed = closed and scenario.sensors.reference == "earth"
    return np.asarray(np.vstack([i_f, v_c, i_g, v, output, earthed * zero @ e]) @ step)


def operating_point(scenario: Scenario) -> OperatingPoint | None:
    """Where the power is at its set-point and the voltage on its droop; None if nowhere."""
    converter, grid = scenario.converter, scenario.grid
    capacitance, resistance = _capacitor(converter)

    def at(v: complex) -> OperatingPoint:
        i_g = (v - grid.voltage) / (grid.inductance * (1j + 1 / grid.x_over_r))
        output, i_c = i_g + grid.load * v, v / (resistance + 1 / (1j * capacitance))
        drop = (output + i_c) * (converter.filter_resistance + 1j * converter.filter_inductance)
        state = output + i_c, v - resistance * i_c, i_g
        return OperatingPoint(v + drop, v, state, v * output.conjugate())

    def mismatch(parts: Array) -> list[float]:
        point = at(complex(*parts))
        regulated = point.terminal if converter.voltage_bandwidth else point.bridge
        wanted = 1 - converter.voltage_droop * point.power.imag
        return [point.power.real - converter.power_setpoint, abs(regulated) - wanted]

    solution = root(mismatch, [1.0, 0.0])
    return at(complex(*solution.x)) if np.abs(solution.fun).max() < 1e-6 else None


def _capacitor(converter: Converter) -> tuple[float, float]:
    """An L filter gets a branch too small to matter, which keeps the same state."""
    if converter.filter_capacitance < 1e-4:
        return 1e-4, 300.0
    return converter.filter_capacitance, converter.capacitor_resistance


def _faults(active: Iterable[Event]) -> tuple[Array, Array, Array]:
    """What sags make of the source and of its zero sequence, and what short circuits leave."""
    gains, admittance = np.ones(3), np.zeros((2, 2))
    for event in active:
        conductance = 1 / max(event.retained, 1e-3) - 1  # against the impedance to the source
        if event.kind == "single_phase_sag":
            gains["abc".index(event.phase or "a")] *= event.retained
        elif event.kind == "three_phase_fault":
            admittance += conductance * _I
        elif event.kind == "line_to_line":
            first, second = (AXES[name] for name in event.phase or "bc")
            axis = np.array([(first - second).real, (first - second).imag]) / np.sqrt(3)
            admittance += conductance * np.outer(axis, axis)
    to_phases = np.array([[axis.real, axis.imag] for axis in AXES.values()])
    sagged = gains[:, None] * to_phases
    divider = np.asarray(np.linalg.inv(_I + admittance), float)
    return 2 / 3 * to_phases.T @ sagged, sagged.mean(axis=0), divider
