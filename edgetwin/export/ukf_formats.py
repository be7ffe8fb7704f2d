"""The device filter's number formats, and the way from real units to its rows and back."""

import math
from typing import Self

import numpy as np
from pydantic import BaseModel

from edgetwin.arrays import Array, IntArray, Rows
from edgetwin.component import Field, Interface
from edgetwin.filter_setup import LONGEST_HORIZON, FilterSetup, Track
from edgetwin.identify.ukf_model import Model
from edgetwin.measurements import Measurements

COORDINATE_BITS = 24
PER_RADIAN = 2.0**32 / math.tau
SPEED_LIMIT = 2**29
POWER_LIMIT = 2**28


def bits_to_hold(size: float, limit: float) -> int:
    """The most fraction bits that keep `size` below `limit`."""
    return math.ceil(math.log2(limit / size)) - 1


class Formats(BaseModel, frozen=True):
    """Fraction bits of each quantity: the integer is the real value times 2 ** bits."""

    tick_bits: int
    power_bits: int
    speed_bits: tuple[int, ...]  # per bus
    rocof_bits: tuple[int, ...]  # per bus
    parameter_bits: tuple[int, ...]
    machines: tuple[int, ...]  # which buses have inertia
    metered: bool  # whether any bus reads its electrical power

    @classmethod
    def choose(cls, setup: FilterSetup) -> Self:
        """Formats for a set-up. Power has room for every line at its limit, at once."""
        model = Model.of(setup)
        flows = (np.abs(model.swing.a) + np.abs(model.swing.g)) @ np.abs(model.swing.incidence)
        m, d, _ = model.swing.split(model.scale)
        reach = np.array([bus.speed_range for bus in setup.buses])
        peak = max(bus.power_peak for bus in setup.buses)
        power = max(8 * peak, flows.max() / 2, (d * reach / 8)[m > 0].max(initial=1e-9))
        longest = max(setup.tuning.longest_gap * setup.period, LONGEST_HORIZON)
        rocof = np.divide(16 * power / math.tau, m, out=np.ones_like(m), where=m > 0)
        return cls(
            tick_bits=min(bits_to_hold(setup.period, 2**24), bits_to_hold(longest, 2**31 - 1)),
            power_bits=bits_to_hold(power, POWER_LIMIT - 1),
            speed_bits=tuple(bits_to_hold(size, SPEED_LIMIT + 1) for size in reach),
            rocof_bits=tuple(bits_to_hold(size, 2**30) for size in rocof),
            parameter_bits=tuple(bits_to_hold(size, 2**27) for size in model.scale),
            machines=tuple(model.swing.machines.tolist()),
            metered=bool(model.swing.metered.any()),
        )

    @classmethod
    def of(cls, interface: Interface) -> Self:
        """The formats of an exported filter."""
        return cls.model_validate(interface.details["formats"])

    @property
    def inputs(self) -> tuple[Field, ...]:
        """`relearn`, unless 0, is the ratio with which the filter starts again before the frame."""
        buses = len(self.speed_bits)
        powers = ("setpoint", "metered") if self.metered else ("setpoint",)
        return (
            Field(name="relearn", dtype="int32"),
            Field(name="elapsed", dtype="uint32"),
            Field(name="angle", dtype="uint32", count=buses),
            *(Field(name=name, dtype="int32", count=buses) for name in ("speed", *powers)),
            Field(name="missing", dtype="uint16", count=buses),
        )

    @property
    def outputs(self) -> tuple[Field, ...]:
        buses, parameters = len(self.speed_bits), len(self.parameter_bits)
        per_bus = "tracked_speed", "rocof", "forecast"
        return (
            Field(name="status", dtype="uint16", count=2),  # of the step, and of the forecast
            Field(name="tracked_angle", dtype="uint32", count=buses),
            *(Field(name=name, dtype="int32", count=buses) for name in per_bus),
            *(
                Field(name=name, dtype="int32", count=parameters)
                for name in ("parameter", "deviation")
            ),
        )


def encode_frames(
    interface: Interface,
    frames: Measurements,
    since: float | None = None,
    relearn: float | None = None,
) -> Rows:
    """The filter's input rows. `since` is the time of the frame before the first, if any.

    A NaN angle or speed is marked as missing. With `relearn`, the filter first starts again with
    its coordinates off by that factor.
    """
    formats = Formats.of(interface)
    rows = np.zeros(len(frames.time), interface.input_dtype)
    rows["relearn"][0] = to_fixed(np.array(relearn or 0.0), COORDINATE_BITS)
    elapsed = np.diff(frames.time, prepend=frames.time[0] if since is None else since)
    rows["elapsed"][:, 0] = np.clip(np.rint(np.ldexp(elapsed, formats.tick_bits)), 0, 2**32 - 1)
    rows["angle"] = to_turns(np.nan_to_num(frames.angle))
    rows["speed"] = to_fixed(np.nan_to_num(frames.speed), formats.speed_bits)
    rows["setpoint"] = to_fixed(frames.setpoint, formats.power_bits)
    if formats.metered:
        rows["metered"] = to_fixed(frames.metered, formats.power_bits)
    rows["missing"] = np.isnan(frames.angle) + 2 * np.isnan(frames.speed)
    return rows


def decode_track(interface: Interface, rows: Rows) -> Track:
    """The filter's output rows in real units."""
    formats = Formats.of(interface)
    return Track(
        angle=from_turns(rows["tracked_angle"]),
        speed=from_fixed(rows["tracked_speed"], formats.speed_bits),
        rocof=from_fixed(rows["rocof"], formats.rocof_bits)[:, list(formats.machines)],
        parameters=from_fixed(rows["parameter"], formats.parameter_bits),
        std=from_fixed(rows["deviation"], formats.parameter_bits),
        status=rows["status"][:, 0].astype(int),
    )


def decode_forecast(interface: Interface, rows: Rows) -> tuple[Array, IntArray]:
    """Each bus's speed (rad/s) one horizon after each frame, and the forecast's status word."""
    speeds = from_fixed(rows["forecast"], Formats.of(interface).speed_bits)
    return speeds, rows["status"][:, 1].astype(int)


def to_turns(angles: Array) -> Array:
    """Radians as the device's angles, in which 2³² is one turn."""
    turns: Array = np.rint(angles * PER_RADIAN) % 2**32
    return turns


def from_turns(angles: Rows) -> Array:
    """The device's angles as radians within ±π."""
    return angles.astype(np.int32) / PER_RADIAN


def to_fixed(values: Array, bits: int | tuple[int, ...]) -> Array:
    clipped: Array = np.clip(np.rint(np.ldexp(values, bits)), -(2**31), 2**31 - 1)
    return clipped


def from_fixed(integers: Rows, bits: int | tuple[int, ...]) -> Array:
    reals: Array = np.ldexp(integers.astype(np.float64), np.negative(bits))
    return reals
