"""The tracking filter's set-up: all that the float64 filter and the device filter are built from.

The filter holds each parameter as a coordinate near 1. Inertias and the damping of loads divide
the swing equation, so their coordinate is `scale / value`; a machine's damping multiplies, and
may be zero, so its coordinate is `value / scale`. The equation is then linear in each coordinate.
"""

from dataclasses import dataclass
from enum import IntFlag
from pathlib import Path
from typing import Literal, TypeAlias

from pydantic import BaseModel, field_serializer

from edgetwin.arrays import Array, IntArray
from edgetwin.folder import read_json
from edgetwin.network import Network

FILTER_FILE = "filter.json"
LONGEST_HORIZON = 0.5  # s
ProcessModel: TypeAlias = Literal["rk4", "predictor"]


class Status(IntFlag):
    """The bits of the filter's status word. Each describes the latest frame."""

    WAITING = 1  # no frame has held a measurement yet
    RESTARTED = 2  # angles and speeds were taken afresh from this frame
    SATURATED = 4  # an input or a result met the end of its fixed-point range
    OUTLIER = 8  # a measurement was too far from its prediction, and was given less weight
    OUTSIDE = 16  # the predictor was outside its trained range, so the filter integrated
    INERTIA_ALARM = 256
    DAMPING_ALARM = 512
    MISFIT_ALARM = 1024  # the measurements no longer fit the model


ALARMS = Status.INERTIA_ALARM | Status.DAMPING_ALARM | Status.MISFIT_ALARM


class Parameter(BaseModel, frozen=True):
    """An inertia or a damping, in the units of the network file."""

    name: str
    value: float  # as commissioned
    scale: float
    inverse: bool  # its coordinate is scale / value
    band: tuple[float, float]  # an estimate that is clearly outside raises the alarm

    def coordinate(self, value: float) -> float:
        """What the filter holds for `value`."""
        return self.scale / value if self.inverse else value / self.scale


class Channel(BaseModel, frozen=True):
    """A bus's angle (rad) or speed (rad/s). Sizes are standard deviations."""

    measured: bool
    typical: float  # where it starts when the first frame lacks it
    spread: float  # how far off that start may be
    noise: float  # the least that the filter will assume
    noise_ceiling: float  # the most that it will learn; beyond that lies a misfit
    noise_share: float  # further noise, as a share of the value
    drift: float  # process noise, per root second


class BusSetup(BaseModel, frozen=True):
    """A bus whose angle is a state."""

    angle: Channel
    speed: Channel
    speed_range: float  # rad/s that the device must be able to hold
    power_peak: float  # p.u.: the largest set-point or metered power recorded


class Tuning(BaseModel, frozen=True):
    """How the filter adapts, doubts and recovers."""

    parameter_drift: float = 0.015  # random walk of each coordinate, per root second
    parameter_memory: float = 100.0  # s; bounds that walk's spread at drift * sqrt(memory)
    relearn_spread: float = 0.5  # of a coordinate, as a share of its start
    coordinate_limit: float = 8.0  # a coordinate stays within this factor of 1
    memory_bits: int = 4  # misfit and noise are averaged over 2 ** memory_bits frames
    misfit_level: float = 5.0  # mean squared innovation, in variances, that raises the alarm
    longest_gap: int = 100  # periods; after a longer silence the states restart


class FilterSetup(BaseModel, frozen=True):
    """What commissioning learnt about a network and its sensors."""

    network: Network  # every line's strength is known
    period: float  # s between frames, as a rule
    parameters: tuple[Parameter, ...]  # in the order of `Swing.parameter_names`
    covariance: tuple[tuple[float, ...], ...]  # of the coordinates at the start
    buses: tuple[BusSetup, ...]  # in the order of `Network.moving`
    most_steps: int  # integration steps in one frame; a frame that needs more restarts the states
    horizon: float  # s: how far ahead the forecast looks
    tuning: Tuning = Tuning()
    process_model: ProcessModel = "rk4"  # carries the filter from frame to frame
    forecast_model: ProcessModel = "rk4"
    predictor_errors: tuple[float, float] | None = None  # worst and RMS, as shares of the range

    @field_serializer("network")
    def _as_in_its_file(self, network: Network) -> dict[str, object]:
        return network.model_dump(by_alias=True, exclude_none=True)


@dataclass(frozen=True)
class Track:
    """What a filter, on the desktop or on the device, answers frame by frame."""

    angle: Array  # (frames, buses), rad, modulo a turn
    speed: Array  # (frames, buses), rad/s
    rocof: Array  # (frames, machines), Hz/s
    parameters: Array  # (frames, parameters)
    std: Array  # (frames, parameters)
    status: IntArray  # (frames,): bits of `Status`


def read_filter_setup(folder: Path) -> FilterSetup:
    """The set-up kept in an identified model's folder."""
    return read_json(FilterSetup, folder / FILTER_FILE)
