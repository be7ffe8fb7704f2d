"""What a recording says about a network's buses, in the units of the swing equation."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from edgetwin.arrays import Array, Mask
from edgetwin.errors import InputError
from edgetwin.network import Network
from edgetwin.recording import Column, Recording


@dataclass(frozen=True)
class Measurements:
    """Arrays are (frames, `Network.moving`). NaN marks what was not measured."""

    network: Network
    time: Array  # s, increasing, perhaps unevenly
    angle: Array  # rad, unwrapped
    speed: Array  # rad/s, deviation from nominal
    setpoint: Array  # p.u.; holds until the next frame
    metered: Array  # p.u. of measured electrical power, which varies smoothly; else 0

    def rows(self, keep: Mask | slice) -> "Measurements":
        """Some of the frames."""
        arrays = self.time, self.angle, self.speed, self.setpoint, self.metered
        return Measurements(self.network, *(array[keep] for array in arrays))

    @property
    def power(self) -> Array:
        """The right side of the swing equation, net of measured electrical power."""
        return self.setpoint - self.metered


def measure(
    recording: Recording, network: Network, start: float | None = None, stop: float | None = None
) -> Measurements:
    """The frames from `start` to `stop` seconds. Of a repeated time stamp, the last counts.

    A frame that lacks a measured power, or holds nothing at all, is a frame that was lost.
    """
    time = recording.time
    keep = np.append(np.diff(time) > 0, True)
    keep &= (time >= (-np.inf if start is None else start - 1e-9)) & (
        time <= (np.inf if stop is None else stop + 1e-9)
    )
    keep[keep] = ~_lost(recording.rows(keep), network)
    if keep.sum() < 2:
        raise InputError(
            f"{recording.source} runs from {time[0]:.6g} s to {time[-1]:.6g} s, and the window "
            f"holds {keep.sum()} of its frames. Check --from and --to."
        )
    window = recording.rows(keep)

    def column(name: Column | None, unit: str, absent: float, gaps: bool = False) -> Array:
        return (
            np.full(len(window), absent) if name is None else window.numbers(name, unit, gaps=gaps)
        )

    buses = network.moving
    angle = np.column_stack([column(b.angle, network.angle_unit, np.nan, True) for b in buses])
    speed = np.column_stack([column(b.speed, network.speed_unit, np.nan, True) for b in buses])
    if network.angle_unit == "deg":
        angle = np.radians(angle)
    for trace in angle.T:
        seen = ~np.isnan(trace)
        trace[seen] = _unwrapped(time[keep][seen], trace[seen])
    if network.frequency is not None and network.speed_unit != "rad/s":
        hertz = speed * network.frequency if network.speed_unit == "pu" else speed
        speed = 2 * np.pi * (hertz - network.frequency)
    _check_speeds(speed, network, recording.source)
    setpoint = [
        column(b.power, "pu", 0) if isinstance(b.power, str) else column(None, "pu", b.power or 0)
        for b in buses
    ]
    metered = [column(b.electrical_power, "pu", 0.0) for b in buses]
    return Measurements(
        network, time[keep], angle, speed, np.column_stack(setpoint), np.column_stack(metered)
    )


def _lost(window: Recording, network: Network) -> Mask:
    """(frames,). An empty set-point among other values stays, to be refused by its place."""

    def empty(columns: Iterable[Column | None]) -> Mask:
        found = [np.isnan(window.numbers(c, gaps=True)) for c in columns if c is not None]
        return np.array(found, bool).reshape(len(found), len(window))

    buses = network.moving
    silent = empty(column for bus in buses for column in (bus.angle, bus.speed)).all(axis=0)
    unset = empty(bus.power for bus in buses if isinstance(bus.power, str)).any(axis=0)
    lost = empty(bus.electrical_power for bus in buses).any(axis=0) | (silent & unset)
    return np.asarray(lost & ~lost.all())  # an empty column, too, is better refused by its name


def _unwrapped(time: Array, angle: Array) -> Array:
    """Add whole turns to follow a running median, so that neither an outlier nor a drift
    across missing frames slips the rest of the trace by a turn."""
    if len(angle) < 3 or np.abs(np.diff(angle)).max() < np.pi:
        return angle
    from scipy.ndimage import median_filter  # slow to import, and seldom needed

    turns = np.angle(np.exp(1j * np.diff(angle)))
    rate = median_filter(turns / np.diff(time), 9, mode="mirror")
    drift = np.append(0, np.cumsum(rate * np.diff(time)))
    cos, sin = (median_filter(f(angle - drift), 5, mode="mirror") for f in (np.cos, np.sin))
    guide = drift + np.unwrap(np.arctan2(sin, cos))
    slips = np.round((guide - angle) / (2 * np.pi))
    return np.asarray(angle + 2 * np.pi * (slips - np.median(slips[:3])))


def _check_speeds(speed: Array, network: Network, source: str) -> None:
    nominal = 2 * np.pi * (network.frequency or 50)
    for bus, trace in zip(network.moving, speed.T, strict=True):
        if np.sum(np.abs(trace) > nominal / 2) > np.sum(np.abs(trace) <= nominal / 2):
            raise InputError(
                f"{source}: read as {network.speed_unit}, column {bus.speed!r} is "
                f"{np.nanmedian(trace) / (2 * np.pi):+.4g} Hz from nominal. Check speed_unit: "
                '"rad/s" is a deviation, while "pu" and "Hz" are absolute.'
            )
