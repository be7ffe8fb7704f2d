"""One control step of the virtual synchronous generator and its circuit, compiled by Numba.

Per unit throughout; `step` is the angle that the nominal wave turns through in one step.
"""

import cmath
import math
from typing import Any

import numpy as np
from numba import njit

from edgetwin.arrays import Array

NOISES = 10  # three voltages, three output currents, three filter currents, the DC voltage

_REALS = (
    # settings
    "step seconds inertia damping setpoint droop voltage_gain current_gain active_resistance "
    "current_limit inductance resistance estimator_gain dc_storage dc_reach source harmonics "
    "drift noise voltage_step voltage_range current_step current_range "
    # state
    "angle delta speed emf q_mean grid_angle grid_speed dc_energy dc_integral"
)
_VECTORS = "unbalance applied pending estimate current_mean last_current"
TWIN = np.dtype(
    [
        *((name, np.float64) for name in _REALS.split()),
        *((name, np.complex128) for name in _VECTORS.split()),
        *((name, np.bool_) for name in ("estimated", "riding")),
    ],
    align=True,
)
_B = cmath.exp(2j * math.pi / 3)
_Q_MEAN = 0.1  # bandwidth, of the nominal frequency
_CURRENT_MEAN = 0.6  # any slower, and active damping would undamp the swing on a strong grid
_DC_BANDWIDTH = 60.0  # rad/s


@njit  # type: ignore[untyped-decorator]
def _sense(
    x: complex, zero: float, gains: Array, noise: Array, spread: float, lsb: float, limit: float
) -> tuple[float, float, float]:
    """Three sensors and their ADC."""
    a = (x.real + zero) * gains[0] + spread * noise[0]
    b = ((x * _B * _B).real + zero) * gains[1] + spread * noise[1]
    c = ((x * _B).real + zero) * gains[2] + spread * noise[2]
    return (
        min(max(np.rint(a / lsb) * lsb, -limit), limit),
        min(max(np.rint(b / lsb) * lsb, -limit), limit),
        min(max(np.rint(c / lsb) * lsb, -limit), limit),
    )


@njit  # type: ignore[untyped-decorator]
def _vector(phases: tuple[float, float, float]) -> complex:
    return (phases[0] + phases[1] * _B + phases[2] * (_B * _B)) * (2 / 3)


@njit  # type: ignore[untyped-decorator]
def _size(x: complex) -> float:
    return math.sqrt(x.real * x.real + x.imag * x.imag)


@njit  # type: ignore[untyped-decorator]
def _advance_plant(t: Any, matrix: Array, state: Array, inputs: Array) -> None:
    """The source, the circuit and the DC link, over one step."""
    t.grid_speed += t.drift
    turn = t.step * (1 + t.grid_speed)
    wave = cmath.rect(1.0, t.grid_angle + turn / 2)
    t.grid_angle = (t.grid_angle + turn) % (2 * math.pi)
    fifth = wave * wave * wave * wave * wave
    distortion = 0.8 * fifth.conjugate() + 0.6 * fifth * wave * wave
    e = t.source * wave + t.unbalance * wave.conjugate() + t.harmonics * distortion

    for k in range(6):
        inputs[k] = state[k]
    inputs[6], inputs[7], inputs[8], inputs[9] = t.applied.real, t.applied.imag, e.real, e.imag
    for row in range(11):
        total = 0.0
        for k in range(10):
            total += matrix[row, k] * inputs[k]
        state[row] = total

    # The stored energy goes with the square of the DC voltage; a PI source holds it.
    drawn = (inputs[6] * (inputs[0] + state[0]) + inputs[7] * (inputs[1] + state[1])) / 2
    lack = 1 - t.dc_energy
    t.dc_integral += t.seconds * _DC_BANDWIDTH**2 * t.dc_storage * lack
    supplied = t.dc_integral + 2 * _DC_BANDWIDTH * t.dc_storage * lack
    t.dc_energy = max(t.dc_energy + t.seconds * (supplied - drawn) / t.dc_storage, 0.01)


@njit  # type: ignore[untyped-decorator]
def _control(t: Any, measured: complex, output: complex, i_f: complex) -> tuple[complex, complex]:
    """Set the bridge's next voltage. Returns the power, and that voltage in the rotor's frame."""
    rotor = cmath.rect(1.0, t.angle)
    to_rotor = rotor.conjugate()
    current = i_f * to_rotor

    # The terminal voltage without its sensors: the bridge's, less the filter's drop.
    drop = t.inductance * (i_f - t.last_current) / t.step + t.resistance * i_f
    midway = complex(1 - t.step**2 / 8, t.step / 2)
    t.estimate += t.estimator_gain * ((t.applied - drop) * midway * to_rotor - t.estimate)
    t.last_current = i_f
    v = t.estimate if t.estimated else measured * to_rotor
    power = v * (output * to_rotor).conjugate()

    # Voltage droop and active damping ask for a voltage; the current loop limits what that draws.
    t.q_mean += _Q_MEAN * t.step * (power.imag - t.q_mean)
    t.current_mean += _CURRENT_MEAN * t.step * (current - t.current_mean)
    target = 1 - t.droop * t.q_mean
    wanted = target + t.emf - t.active_resistance * (current - t.current_mean)
    feedforward = v + complex(t.resistance, t.inductance) * current
    reference = current + (wanted - feedforward) / t.current_gain
    excess = _size(reference) / t.current_limit
    bridge = feedforward + t.current_gain * (reference / max(excess, 1.0) - current)
    bridge /= max(_size(bridge) / (t.dc_reach * math.sqrt(t.dc_energy)), 1.0)

    # The voltage loop unwinds while the current is limited.
    error = -t.emf if excess > 1 or t.riding else target - _size(v)
    t.emf = min(max(t.emf + t.voltage_gain * error, -0.3), 0.3)

    # 2H dω/dt = P_ref − P − D (ω − 1). Ride-through takes the power out, so the angle holds.
    # At the current limit the set-point falls with the voltage, or the rotor would slip.
    surplus = t.setpoint - power.real
    if t.riding:
        surplus = 0.0
    elif excess > 1:
        surplus = t.setpoint * min(_size(v), 1.0) ** 2 - power.real
    t.speed += t.seconds * surplus / (2 * t.inertia)
    t.speed /= 1 + t.seconds * t.damping / (2 * t.inertia)

    # The answer takes effect one step from now, and is centred half a step after that.
    lead = 1.5 * t.step
    t.applied = t.pending
    t.pending = bridge * rotor * complex(1 - lead**2 / 2, lead - lead**3 / 6)
    return power, bridge


@njit(cache=True)  # type: ignore[untyped-decorator]
def advance(twin: Any, matrix: Array, state: Array, gains: Array, noise: Array, out: Array) -> None:
    """Take a step for each row of `noise`, and write its SIGNALS, per unit, to `out`."""
    t = twin[0]
    inputs = np.empty(10)
    for n in range(len(noise)):
        _advance_plant(t, matrix, state, inputs)
        t.delta += t.step * t.speed
        t.angle = (t.angle + t.step * (1 + t.speed)) % (2 * math.pi)
        v, output = complex(state[6], state[7]), complex(state[8], state[9])
        amperes = t.noise, t.current_step, t.current_range
        volts = _sense(v, state[10], gains, noise[n], t.noise, t.voltage_step, t.voltage_range)
        outputs = _sense(output, 0.0, gains[3:], noise[n, 3:], *amperes)
        filters = _sense(complex(state[0], state[1]), 0.0, gains[6:], noise[n, 6:], *amperes)
        speed = t.speed
        power, bridge = _control(t, _vector(volts), _vector(outputs), _vector(filters))
        dc = math.sqrt(t.dc_energy)
        modulation = bridge / (t.dc_reach * dc * math.sqrt(3) / 2)
        row = (
            *volts, *outputs, 1 + (speed + t.speed) / 2, power.real, modulation.real,
            modulation.imag, t.angle, t.setpoint, dc + t.noise * noise[n, 9], power.imag, t.delta,
            _size(v), _size(output),
        )  # fmt: skip
        for k in range(len(row)):
            out[n, k] = row[k]
